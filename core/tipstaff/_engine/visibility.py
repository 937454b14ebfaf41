"""Which tools a model is shown. Hiding is a courtesy: a call to a hidden tool is still judged."""

from tipstaff._arguments.snapshot import Snapshot
from tipstaff._call import Call
from tipstaff._engine.engine import Engine
from tipstaff._permission import by_name, pins
from tipstaff._permission.case import Case
from tipstaff._reading.profile import Profile
from tipstaff._reading.reading import Reading
from tipstaff._reading.tool import Tool


def is_visible(engine: Engine, tool: Tool, session: str) -> bool:
    """False where no arguments could get the tool past the policy."""
    if not is_as_pinned(engine, tool):
        return False
    try:
        return not engine.judge_by_name(tool, session, briefly=True).is_hopeless
    except Exception:  # A call to the tool meets the same fault, and reports it.
        return is_declared(engine, tool)


def is_as_pinned(engine: Engine, tool: Tool) -> bool:
    """False where the lock refuses the tool. No call may ever show that, so the user is warned here."""
    if refusal := pins.finding(tool, engine.lock):
        if problem := engine.lock.current().problem:
            engine.current_policy().warn("every MCP server's tools are hidden and refused", problem)
        else:
            engine.current_policy().warn(refusal.source, f"{tool.name} is hidden and refused: {refusal.rule}")
    return refusal is None


def is_declared(engine: Engine, tool: Tool) -> bool:
    """False where the agent's skills or a plugin's lists leave the tool out. It needs no store."""
    policy, call = engine.current_policy(), Call(tool.name, {}, tool.agent, "", {}, tool.plugin)
    reading, agent = Reading({}, Profile(), root=engine.root), policy.agent_or_unlisted(tool.agent)
    return by_name.is_declared(Case(tool, call, Snapshot({}), reading, policy, agent))
