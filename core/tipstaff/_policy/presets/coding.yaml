# A coding agent may read and edit this folder, run tests and builds, and commit. For the rest, a person is asked.
#
# RUNNING CODE NEEDS A CONTAINER. A test, a build or a script can do whatever its user can, and the agent can edit
# them all. This policy stops the agent's mistakes. It does not stop code that is written to get round it.
version: 1
tier: supervised    # Where no rule matches, ask.
denial_scope: asks  # Repeated refusals never lock out what a rule allows.

rules:
  # File tools, and shell commands whose whole effect is known: cat, grep, sed, mv, git diff, ...
  - allow: "*"
    only: {writes: &folders [./**, /tmp/**], reads: &shown [~/.claude/plans/*.md]}  # What may be written may be read.

  # Programs that run the project's code. Add your own, and delete those that you do not use.
  - allow: [Bash, execute, shell]
    reason: &why The agent may run the project's code.
    when:
      command: &runs
        command: [
          python *, python3 *, pytest *, ruff *, mypy *, black *, isort *, flake8 *, pylint *, pyright *, coverage *,
          "*venv/bin/* *", source *venv/bin/activate, . *venv/bin/activate, pip list *, pip show *, pip freeze,
          PYTHONPATH=* pytest *, PYTHONPATH=* python* *, PYTHONPATH=* *venv/bin/* *, export PYTHONPATH=*,
          uv run pytest *, uv run python *, uv run ruff *, uv run mypy *, poetry run pytest *,
          node *, tsc *, eslint *, npm test *, npm run *, npm ls *, npm list *, bun test *, bun run *,
          pnpm test *, pnpm run *, pnpm build *, pnpm lint *, yarn test *, yarn run *, yarn build *, yarn lint *,
          npx tsc *, npx eslint *, npx prettier *, npx jest *, npx vitest *,
          cargo build *, cargo check *, cargo test *, cargo run *, cargo clippy *, cargo fmt *,
          go build *, go test *, go run *, go vet *, gofmt *, make *, cmake *, gcc *, mvn test *,
          ./* *, scripts/* *, node_modules/.bin/* *, bash *.sh *, sh *.sh *,
          ps, ps aux, ps ax, ps -e, ps -ef, pgrep *,  # Other forms of ps can print a process's environment.
          # `**` is one word. A start point for the branch could bring back an older policy, as `git stash` could.
          git init, git add *, git commit *, git switch -c **, git checkout -b **]
  - {allow: terminal, reason: *why, when: {commands: *runs}}

  # These ask even where a program above would run them, as in `python -m pip install`.
  - ask: [Bash, execute, shell]
    reason: &person Installing, publishing, the network and sudo need a person.
    when:
      command: &asks
        optional: true
        command: [
          pip install *, pip download *, pip uninstall *, python setup.py install *, playwright install *,
          pipx *, uv pip *, uv add *, uv sync *, poetry add *, poetry install *, poetry publish *, twine *,
          npm install *, npm run deploy*, npm run publish*, pnpm run deploy*, pnpm run publish*, yarn run deploy*,
          yarn run publish*, bun run deploy*, bun run publish*, make install *, make deploy*, make publish*,
          cmake --install *, go run *@*, git push *, curl *, wget *, ssh *, http.server *, sudo *]
  - {ask: terminal, reason: *person, when: {commands: *asks}}

  # Planning and sub-agents. These touch no file.
  - allow: [TodoWrite, TaskCreate, TaskUpdate, TaskGet, TaskList, write_todos, Task, Agent, AskUserQuestion,
            EnterPlanMode, ExitPlanMode, ToolSearch, BashOutput, TaskOutput, KillShell, KillBash, TaskStop,
            ReportFindings, ListAgents, CronList, ListMcpResourcesTool, mcp__filesystem__list_allowed_directories]
  - {allow: [Write, Edit], when: {file_path: {path: ~/.claude/plans/*.md}}}  # Where Claude Code keeps its plans.
  # Its memory and its saved outputs, one file at a time. Later sessions obey the memory, so a write asks.
  - allow: [Read, Grep]
    only: {reads: &saved [~/.claude/projects/*/memory/*.md, ~/.claude/projects/*/*/tool-results/*]}

classification:
  # Any other file or host that a call is seen to name, as in `black ../other`, needs a person too.
  labels:
    project: {paths: *folders, action: allow}
    shown: {paths: *shown, action: allow}
    saved: {paths: *saved, action: allow}
    # docs: {hosts: [docs.python.org], action: allow}  # With the rule `allow: WebFetch(domain:docs.python.org)`.
  unlabelled: ask
  in_doubt: allow  # A script may open a file whose name it works out.

tools:
  mcp__filesystem: {root: .}  # The MCP filesystem server's name, and the folder that it serves.

# How to ask a person. The first way that is available is used; with none, the call is denied.
approvals: {via: [framework, terminal]}
