"""What skills and plugins say: which tools an agent may reach for, and a plugin's baseline."""

from collections.abc import Iterable

from tipstaff._finding import ALLOW, ASK, DENY, Finding
from tipstaff._permission.case import Case
from tipstaff._permission.tally import Tally
from tipstaff._policy.skills import Skill
from tipstaff._rules.rule import CompiledRule

_BASELINE_PRIORITY = 5


def add_undeclared(case: Case, tally: Tally) -> None:
    call, policy = case.call, case.policy
    agent = policy.agent(call.agent)
    if agent is None:
        tally.findings.append(_undeclared(policy.document.place("agents"), policy.unknown_agent(call.agent)))
    elif (
        agent.skills and (entries := _entries(case, agent.skills)) is not None and not case.covering(entries)
    ):
        place = policy.document.place("agents", call.agent if call.agent in policy.agents else "*", "skills")
        names = ", ".join(skill.name for skill in agent.skills)
        what = "these arguments" if entries else "this tool"
        tally.findings.append(_undeclared(place, f"the agent's skills ({names}) do not declare {what}"))
    plugin = call.plugin and policy.plugins.get(call.plugin)
    if plugin and plugin.allowed is not None and not case.covered_by(plugin.allowed):
        tally.findings.append(
            _undeclared(plugin.source, f"outside the allowed_tools of the plugin {plugin.name}")
        )


def add_baseline(case: Case, tally: Tally) -> None:
    call = case.call
    plugin = call.plugin and case.policy.plugins.get(call.plugin)
    if not plugin or plugin.autonomy is None:
        return
    verdict = ASK
    if plugin.autonomy == "autonomous":
        entries = _entries(case, plugin.skills) or []
        if plugin.allowed is not None:
            entries += case.naming(plugin.allowed).allows
        if not case.covering(list(filter(case.is_spelt_out, entries))):
            return
        verdict = ALLOW
    rule = f"the plugin {plugin.name} is {plugin.autonomy}"
    tally.findings.append(Finding(verdict, "plugin", plugin.source, rule, priority=_BASELINE_PRIORITY))


def _entries(case: Case, skills: Iterable[Skill]) -> list[CompiledRule] | None:
    """The skills' entries for this tool, within their plugins' bounds. None where no skill has a list."""
    lists = [(skill, tools) for skill in skills if (tools := skill.tools()) is not None]
    if not lists:
        return None
    return [
        entry
        for skill, tools in lists
        for entry in case.naming(tools).allows
        if all(case.covered_by(bound) for bound in skill.bounds)
    ]


def _undeclared(source: str, rule: str) -> Finding:
    return Finding(DENY, "undeclared", source, rule)
