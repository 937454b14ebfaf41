version: 1
tier: supervised
auto_approve: false
mode: enforce
rules:
  - allow: [read_file, "Bash(git log:*)", "WebFetch(domain:example.com)"]
  - allow: query
    when: {statement: {sql: read}}
  - allow: send
    when: {to: {glob: "*@acme.example"}, cc: {glob: "*@acme.example", optional: true}}
  - ask: refund
    when: {amount: {gt: 100}}
    immune: true
    examples: {matches: [{amount: 101}], misses: [{amount: 100}]}
  - deny: refund
    context: {role: {not: manager}}
    agents: [shop-bot]
    priority: 20
    reason: Managers give refunds.
tiers:
  intern: {default: deny, overrides: {search: allow}}
global_deny_tools: wipe
global_ask_tools: [deploy]
agents:
  shop-bot: {tier: autonomous, enabled: true, deny_tools: [], ask_tools: [], skills: [pay]}
  new-bot: {tier: intern}
  "*": {}
skills:
  pay: {allowed_tools: [refund, quote]}
plugins:
  payments: {skills: [pay], allowed_tools: [refund, quote], denied_tools: [export], autonomy: autonomous}
tools:
  query: {sql: statement}
  send: {recipients: [to, cc]}
trusted_values: ["*@acme.example"]
safety_gates:
  add: [{path: ./keys/**, access: any, verdict: deny}]
  remove: [dotenv]
classification:
  mode: enforce
  labels:
    confidential: {paths: [./hr/**], action: block}
  detect: {secret: redact, credit_card: redact}
spin: {repeats: 3, window: 10, exempt: [poll]}
denial_limit: 3
denial_window: 300
approvals: {via: [framework], timeout: 300, expires: 3600}
providers: {require: [], disable: []}
