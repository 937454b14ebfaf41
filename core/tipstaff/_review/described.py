"""Gives a command what `govern` learnt of each tool, and says which tools it knows nothing of."""

from collections.abc import Iterable
from contextlib import closing, suppress
from itertools import cycle
from pathlib import Path

from tipstaff._base.names import bare_name
from tipstaff._base.printable import printable
from tipstaff._engine.catalogue import KnownTool, recorded_tools
from tipstaff._engine.engine import Engine
from tipstaff._engine.governor import store_for
from tipstaff._engine.judgement import Judgement
from tipstaff._errors import StateError, TipstaffError, suggestion
from tipstaff._permission.case import Case
from tipstaff._reading.tool import tool_of
from tipstaff._reading.values import MISSING
from tipstaff._review.recorded import counted_by_budgets
from tipstaff._state.opening import default_url, policy_root

_NAMED = 10


def imported(references: list[str] | None, servers: list[str] | None) -> list[KnownTool]:
    if not references:
        if servers:
            raise TipstaffError("--server describes the --tools, so it needs that option")
        return []
    from tipstaff._review.tools import imported_tools

    named: list[str | None] = [*servers] if servers else [None]
    if len(named) not in (1, len(references)):
        raise TipstaffError("give one --server for all the --tools, or one for each")
    return [known for pair in zip(references, cycle(named)) for known in imported_tools(*pair)]


def governed_under(policy: Path, state: str | None = None) -> list[KnownTool]:
    """The tools that the policy's state has recorded, where it can be reached."""
    with suppress(StateError), closing(store_for(state, default_url(policy_root(policy)))) as store:
        return recorded_tools(store)
    return []


def describe(sandbox: Engine, given: list[KnownTool], policy: Path, state: str | None = None) -> None:
    sandbox.catalogue.given, sandbox.catalogue.recorded = given, governed_under(policy, state)


def not_governed(engine: Engine, judged: Iterable[Judgement]) -> str | None:
    """What to say of the calls whose verdict a tool's description could have changed."""
    names = dict.fromkeys(each.case.call.tool for each in judged if _may_differ(engine, each.case))
    unknown = [name for name in names if not engine.catalogue.find(tool_of(name, None, None))]
    if not unknown:
        return None
    governed = [each.tool.name for each in (*engine.catalogue.given, *(engine.catalogue.recorded or ()))]
    served = {bare.casefold(): name for name in governed if (bare := bare_name(name))}
    full = served.get(unknown[0].casefold())
    hint = f"; did you mean {full!r}?" if full else suggestion(unknown[0], governed)
    listed = ", ".join(unknown[:_NAMED]) + (" and more" if unknown[_NAMED:] else "")
    return printable(
        f"Tipstaff has not yet seen the schema of {listed}{hint or '.'} The policy applies, but a tool's "
        "own defaults, root or annotations may change the verdict. Give --tools, or run the agent once."
    )


def _may_differ(engine: Engine, case: Case) -> bool:
    """It may have annotations, a root or defaults. Beside tools that are known, its name may be wrong."""
    rules = [rule for each in case.layers for rule in (*each.allows, *each.limits)]
    tested = {name for rule in rules for name in (*rule.when, *rule.names_read("args"))}
    tested |= counted_by_budgets(case, "args")
    has_gap = any(case.reading.value(name) is MISSING for name in tested)
    others = engine.catalogue.given or engine.catalogue.recorded
    return bool(bare_name(case.call.tool) or case.reading.profile._paths or has_gap or others)
