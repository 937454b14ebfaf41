"""Claude Code's tools, as the engine knows them."""

from collections.abc import Iterable

from tipstaff._approvals.ways import Handover
from tipstaff._arguments.snapshot import Snapshot
from tipstaff._engine.catalogue import KnownTool
from tipstaff._engine.engine import Engine
from tipstaff._engine.life import Attempt
from tipstaff._hook.event import Event
from tipstaff._hook.options import Options
from tipstaff._hook.outputs import is_served
from tipstaff._reading.tool import Tool, tool_of

USUAL = (
    "Bash",
    "Read",
    "Write",
    "Edit",
    "NotebookEdit",
    "Glob",
    "Grep",
    "WebFetch",
    "WebSearch",
    "Agent",
    "Skill",
)
INTERACTIVE = ("AskUserQuestion", "ExitPlanMode")
"""An allow can answer their question in the person's place, and an answer changes their input."""
_ALIASES = {"Agent": ("Task",), "Task": ("Agent",)}
_PROMPTING_MODES = (
    "default",
    "manual",
    "acceptEdits",
    "plan",
    "auto",
    "dontAsk",
    "bypassPermissions",
    "bubble",
)
"""In each of these a hook's ask reaches a person, or else is a refusal. `bubble` is a fork's."""


def tool_named(name: str, options: Options) -> Tool:
    return tool_of(name, options.agent, None)._replace(aliases=_ALIASES.get(name, ()))


def attempt_of(engine: Engine, event: Event, options: Options) -> Attempt:
    # A server stays where it was started, however the agent's shell moves.
    tool = tool_named(event.tool, options)._replace(
        root=None if is_served(event.tool) else event.fields["cwd"]
    )
    handover = Handover(prompts=event.fields.get("permission_mode", "default") in _PROMPTING_MODES)
    return Attempt(engine, tool, event.args, event.session, handover=handover)


def digest_of(attempt: Attempt) -> str:
    return Snapshot(attempt.args).call_digest(attempt.tool.agent, attempt.tool.name)


def enrol(engine: Engine, names: Iterable[str], options: Options) -> None:
    """Make the tools known to `explain`, `lint` and the console. An event gives no more than a name."""
    for name in names:
        engine.enrol(KnownTool(tool_named(name, options)), "")
