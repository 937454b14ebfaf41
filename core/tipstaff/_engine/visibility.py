"""Which tools a model is shown. Hiding is a courtesy: a call to a hidden tool is still judged."""

from tipstaff._base.session_state import SessionState, View
from tipstaff._call import Call
from tipstaff._engine.engine import Engine, Tool
from tipstaff._finding import ASK, DENY, Finding
from tipstaff._permission.case import Case
from tipstaff._permission.declared import add_undeclared
from tipstaff._permission.tally import CONDITIONAL, Tally
from tipstaff._policy.overlay import Overlay
from tipstaff._reading.profile import Profile
from tipstaff._reading.reading import Reading

_NO_STATE = View(False, SessionState())


def is_visible(engine: Engine, tool: Tool, session: str) -> bool:
    """False where no arguments could get the tool past the policy."""
    try:
        return not _lasting_denies(engine, tool, session)
    except Exception:  # A call to the tool meets the same fault, and reports it.
        return is_declared(engine, tool)


def is_declared(engine: Engine, tool: Tool) -> bool:
    """False where the agent's skills or a plugin's lists leave the tool out. It needs no store."""
    setup = engine.setup()
    policy = setup.policy
    call = Call(tool.name, {}, tool.agent, "", {}, tool.plugin)
    reading = Reading({}, Profile(), root=policy.root)
    case = Case(
        call,
        reading,
        _NO_STATE,
        lambda _: (),
        policy,
        Overlay(),
        None,
        setup.gates,
        (),
        0,
        True,
        tool.aliases,
    )
    denies = (policy.plugin_denies, *policy.agent_or_unlisted(tool.agent).skill_denies)
    if any(rule.specifier is None for index in denies for rule in case.naming(index).limits):
        return False
    add_undeclared(case, tally := Tally())
    return not tally.findings or policy.settings.mode == "observe"


def _lasting_denies(engine: Engine, tool: Tool, session: str) -> list[Finding]:
    judgement = engine.judge(tool, {}, session, best_arguments=True)
    tally = judgement.tally
    # A pause or an outage passes, and the refusal tells the model more than a missing tool would.
    org = judgement.case.org
    lasting = [f for f in tally.findings if f.step != "paused" and not (org and f.rule == org.problem)]
    denies = [finding for finding in lasting if finding.verdict is DENY]
    if judgement.observing:
        return [finding for finding in denies if finding.immune]
    may_ask = any(finding.verdict is ASK and why == CONDITIONAL for finding, why in tally.aside)
    if may_ask or len(denies) < len(lasting):
        return [finding for finding in denies if finding.step != "tier"]
    return denies
