"""What skills and plugins say: which tools an agent may reach for, and a plugin's baseline."""

from collections.abc import Iterable, Iterator, Sequence

from tipstaff._finding import ALLOW, ASK, DENY, Finding
from tipstaff._permission.case import Case
from tipstaff._policy.skills import Plugin, Skill
from tipstaff._rules.rule import CompiledRule

_BASELINE_PRIORITY = 5


def findings(case: Case) -> list[Finding]:
    plugin = case.policy.plugins.get(case.call.plugin) if case.call.plugin else None
    return [*_of_agent(case), *(_of_plugin(case, plugin) if plugin else ())]


def _of_agent(case: Case) -> Iterator[Finding]:
    name, policy = case.call.agent, case.policy
    if (agent := policy.agent(name)) is None:
        yield _undeclared(policy.document.place("agents"), policy.unknown_agent(name))
    elif agent.skills and (lists := _entries(case, agent.skills)) is not None and not _covered(case, lists):
        place = policy.document.place("agents", name if name in policy.agents else "*", "skills")
        names = ", ".join(skill.name for skill in agent.skills)
        what = "these arguments" if any(lists) else "this tool"
        yield _undeclared(place, f"the agent's skills ({names}) do not declare {what}")


def _of_plugin(case: Case, plugin: Plugin) -> Iterator[Finding]:
    if plugin.allowed is not None and not case.covered_by(plugin.allowed):
        yield _undeclared(plugin.source, f"outside the allowed_tools of the plugin {plugin.name}")
    if plugin.autonomy is None:
        return
    verdict = ASK
    if plugin.autonomy == "autonomous":
        lists = _entries(case, plugin.skills) or []
        if plugin.allowed is not None:
            lists.append(case.naming(plugin.allowed).allows)
        entries = (entry for each in lists for entry in case.could_match(each))
        if not case.covering(list(filter(case.is_spelt_out, entries))):
            return
        verdict = ALLOW
    rule = f"the plugin {plugin.name} is {plugin.autonomy}"
    yield Finding(verdict, "plugin", plugin.source, rule, priority=_BASELINE_PRIORITY)


def _entries(case: Case, skills: Iterable[Skill]) -> list[Sequence[CompiledRule]] | None:
    """Each skill's entries for this tool, within its plugins' bounds. None where no skill has a list."""
    lists = [(skill, tools) for skill in skills if (tools := skill.tools()) is not None]
    if not lists:
        return None
    return [
        entries
        for skill, tools in lists
        if (entries := case.naming(tools).allows) and all(map(case.covered_by, skill.bounds))
    ]


def _covered(case: Case, lists: Iterable[Sequence[CompiledRule]]) -> bool:
    return bool(case.covering([entry for each in lists for entry in case.could_match(each)]))


def _undeclared(source: str, rule: str) -> Finding:
    return Finding(DENY, "undeclared", source, rule)
