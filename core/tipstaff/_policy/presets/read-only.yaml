# The agent may look at this folder, and change nothing. Relative paths start at this file.
version: 1
tier: restricted    # Whatever no rule allows is denied. Write `supervised` to be asked instead.
denial_scope: asks  # Repeated refusals never lock out what a rule allows.

rules:
  # File tools, and shell commands whose whole effect is known: cat, grep, find, sed -n, git log, ...
  - allow: "*"
    only: {reads: [./**]}

  # Planning and sub-agents. These touch no file.
  - allow: [TodoWrite, TaskCreate, TaskUpdate, TaskGet, TaskList, write_todos, Task, Agent, AskUserQuestion,
            EnterPlanMode, ExitPlanMode, ToolSearch, BashOutput, TaskOutput, KillShell, KillBash, TaskStop,
            ReportFindings, ListAgents, CronList, ListMcpResourcesTool, mcp__filesystem__list_allowed_directories]

tools:
  mcp__filesystem: {root: .}  # The MCP filesystem server's name, and the folder that it serves.

# How to ask a person. The first way that is available is used; with none, the call is denied.
approvals: {via: [framework, terminal]}

# Already on: credential files are guarded, secrets in results are redacted, and loops are stopped.
