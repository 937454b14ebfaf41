version: 1
tier: supervised
auto_approve: false
mode: enforce

rules:
  - allow: [read_file, list_directory]
  - allow: write_file
    when: {file_path: {path: ./notes/**}}
  - allow: "*"
    only: {reads: [./**], writes: [./src/**]}
  - allow: terminal(git status *)
  - ask: refund
    when: {amount: {gt: 100}}
    immune: true
    approvers: {group: managers, count: 2}
  - deny: refund
    context: {role: {not: manager}}
  - deny: mcp__github__delete_*
    agents: [checkout-bot]
    priority: 20
    reason: Repositories are deleted by people.
  - deny: cancel_order
    if: agent != "auditor"
    unless: seen.order[args.order_id].customer == context.customer

remember:
  order: {from: [get_order, list_orders], key: result.order_id, fields: [customer, total], within: 10m}
budgets:
  mails: {tools: send_email, max: 3, reason: Three mails are enough for one conversation.}
  refunds:
    tools: [refund]
    when: {currency: EUR}
    agents: [checkout-bot]
    sum: amount
    max: 499.99
    per: [context.customer, agent]
    within: 1d
    over: ask
    approvers: {count: 1}

tiers:
  restricted: {default: deny, overrides: {search: allow}}

global_deny_tools: []
global_ask_tools: []
agents:
  checkout-bot: {tier: autonomous, enabled: true, deny_tools: [], ask_tools: [], skills: [pay]}
  "*": {tier: supervised}

skills:
  review: ./skills/review               # a folder with a SKILL.md
  pay: {allowed_tools: [refund, quote]}
plugins:
  payments: {skills: [pay], allowed_tools: [refund, quote], denied_tools: [terminal], autonomy: autonomous}

tools:                                  # what each tool's arguments mean
  run: {command: cmd}
  load: {reads: [src], root: ./data}
  save: {writes: [dest]}
  fetch: {url: url, returns: untrusted}
  query: {sql: statement, harmless_functions: [my_score]}
  file_system: {operation: op}
  send_email: {recipients: [to, cc]}
  cancel_order: {targets: [order_id]}
  find_contact: {returns: trusted}
  publish: {acts: true}                 # changes something, with no argument that says what
trusted_values: ["*@acme.example"]

safety_gates:                           # each default gate has an id
  add: [{path: ./keys/**, access: any, verdict: deny, named_only: false}]
  remove: [dotenv]

classification:
  mode: enforce                         # enforce, audit or off
  labels:
    confidential: {paths: [./hr/**], action: block}
    internal: {paths: [./reports/**], action: redact}
  detect: {secret: redact, credit_card: redact}
  exempt: {paths: [./locales/**], values: [hunter2]}

spin: {repeats: 3, window: 10, exempt: [poll_job]}
denial_limit: 3
denial_window: 300
denial_scope: asks
approvals:
  via: [framework, terminal, queue]
  timeout: 300
  requester: context.user
  notify: [{webhook: "https://ops.acme.example/hook", secret_env: APPROVALS_SECRET}, {slack_env: SLACK_URL}]
providers: {require: [], disable: []}
org: {id: acme, bundle: ./org.bundle, public_key: ./org.pub, device: laptop-7}
