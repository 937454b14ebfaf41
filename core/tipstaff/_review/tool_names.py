"""The names that an imported policy uses: Claude Code's tools, and their like in deepagents and LangChain."""

READERS = ("Read", "Grep", "Glob")
EDITORS = ("Edit", "Write", "MultiEdit", "NotebookEdit")
AGENTS = ("Agent", "Task")
TOOLS = (*READERS, *EDITORS, *AGENTS, "LS", "Bash", "Monitor", "WebFetch", "WebSearch", "Skill")
UNPROMPTED = (
    *AGENTS,
    *("TodoWrite", "TaskCreate", "TaskGet", "TaskList", "TaskUpdate", "TaskStop", "ToolSearch"),
    *("AskUserQuestion", "EnterPlanMode", "ExitPlanMode", "ReportFindings"),
    *("ListAgents", "CronList", "ListMcpResourcesTool"),
)

SHELLS = {"command": ("execute", "shell"), "commands": ("terminal",)}
"""By the argument that holds the line."""
OTHERS = {
    "Read": ("read_file",),
    "Glob": ("ls", "list_directory"),
    "Edit": ("edit_file",),
    "Write": ("write_file",),
    "TodoWrite": ("write_todos",),
}
"""Names ignore letter case, so `grep`, `glob` and `task` need no entry."""
