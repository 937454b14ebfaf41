"""`tipstaff explain`: the verdict for one call, and what each layer had to say."""

import json
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tipstaff._budgets.overruns import standing
from tipstaff._cli.opening import open_governor
from tipstaff._cli.options import (
    DEFAULT_POLICY,
    JsonOption,
    PolicyOption,
    ServerOption,
    ToolsOption,
    say,
    say_aside,
    say_json,
)
from tipstaff._cli.stored import read_time
from tipstaff._decision import Decision, TraceEntry
from tipstaff._engine import refusals
from tipstaff._engine.catalogue import KnownTool
from tipstaff._engine.judgement import Judgement
from tipstaff._errors import TipstaffError
from tipstaff._files.durations import read_duration
from tipstaff._permission.requester import requester_of
from tipstaff._permission.rules import allows_in_doubt, ordinary_allows
from tipstaff._policy.checks.only import why_never_covered
from tipstaff._reading.sql_functions import is_harmful
from tipstaff._reading.values import parts_of
from tipstaff._review.described import imported, not_governed
from tipstaff._review.flow import flow
from tipstaff._rules.rule import uncovered_commands

if TYPE_CHECKING:
    from tipstaff._reading.shell.script import Part

app = typer.Typer()

_RULE_WIDTH = 160
_MISSES_SHOWN = 20
_IN_OBSERVE_MODE = {
    "allow": "observe mode: this is recorded, and the tool runs all the same",
    "ask": "observe mode: an immune ask still holds, so a person is asked",
    "deny": "observe mode: this refusal still holds",
}


@app.command()
def explain(
    tool: Annotated[str, typer.Argument(help="The tool's name, as rules see it.")],
    args: Annotated[str, typer.Option(help="The arguments, as a JSON object.")] = "{}",
    agent: Annotated[str | None, typer.Option(help="The agent that calls.")] = None,
    session: Annotated[
        str | None, typer.Option(help="A session, for its scope, context and history.")
    ] = None,
    plugin: Annotated[str | None, typer.Option(help="The plugin that supplies the tool.")] = None,
    context: Annotated[str | None, typer.Option(help="A context to use instead, as a JSON object.")] = None,
    at: Annotated[
        str | None, typer.Option(metavar="TIME", help="When to judge: an ISO time, or +2h.")
    ] = None,
    root: Annotated[str | None, typer.Option(help="The tool's own folder for relative paths.")] = None,
    tools: ToolsOption = None,
    server: ServerOption = None,
    policy: PolicyOption = DEFAULT_POLICY,
    as_json: JsonOption = False,
) -> None:
    """Show the verdict for a call, the rule that decides it, and what that overrode."""
    arguments, given_context = (
        _object("--args", args),
        None if context is None else _object("--context", context),
    )
    given = imported(tools, server)
    moment = None if at is None else _moment(at)
    engine = open_governor(policy)._engine
    if moment is not None:
        engine.clock = lambda: moment
    engine.catalogue.given = given
    notes: list[str] = []
    try:
        known = engine.catalogue.described(tool, agent, plugin)
        if known.tool.name.casefold() != tool.casefold():
            notes.append(f"rules and the log know this tool as {known.tool.name}")
        governed = known.tool._replace(root=root or known.tool.root)
        judgement = engine.judge(
            governed, known.bound(arguments), engine.session(session), context=given_context
        )
        say_aside(not_governed(engine, [judgement]))
        decision = judgement.decision()
        trace = [*decision.trace, *_missed(judgement)]
        if judgement.case.unpinned and governed.fingerprint:
            notes.append(
                "the lock is compared with the tool as it was last governed, and not with its server"
            )
        notes += map(judgement.mask, _who_approves(judgement))
        notes += map(judgement.mask, _expressions_and_budgets(judgement))
        if judgement.case.observing and decision.verdict != "allow":
            notes.append(_IN_OBSERVE_MODE[judgement.effect])
        if uncovered := _uncovered(judgement):
            notes.append(f"no allow covers: {judgement.mask(', '.join(uncovered))}")
        notes += map(judgement.mask, _unknown_functions(judgement))
        notes += map(judgement.mask, _why_no_only(judgement, known._replace(tool=governed)))
    except Exception as error:
        decision = refusals.fault(tool, error, engine.policy).decision
        trace = list(decision.trace)
    finally:
        engine.close()
    if as_json:
        fields = ("verdict", "gate", "step", "source", "rule", "reason")
        entries = [entry._asdict() for entry in trace]
        say_json(
            {
                "tool": tool,
                **{name: getattr(decision, name) for name in fields},
                "trace": entries,
                "notes": notes,
            }
        )
    else:
        _show(tool, decision, trace, notes)


def _moment(text: str) -> float:
    wait = read_duration(text[1:]) if text.startswith("+") else None
    return read_time(text, "--at") if wait is None else time.time() + wait


def _object(option: str, text: str) -> dict[str, Any]:
    try:
        value = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise TipstaffError(f"{option} is not valid JSON: {error}") from None
    if not isinstance(value, dict):
        raise TipstaffError(f"""{option} needs a JSON object, such as '{{"file_path": "notes/a.md"}}'""")
    return value


def _missed(judgement: Judgement) -> Iterator[TraceEntry]:
    """The rules that name the tool and did not match: the usual answer to "but I allowed it"."""
    matched = {
        each.rule for each in (*judgement.findings, *judgement.aside, *allows_in_doubt(judgement.case))
    }
    for layer in judgement.case.layers:
        for rule in (*layer.limits, *layer.allows):
            if rule.tests_arguments and (found := rule.finding).rule not in matched:
                source, text = layer.source or found.source, judgement.mask(found.rule)
                yield TraceEntry(found.gate, found.step, found.verdict, source, text, "no match")


def _who_approves(judgement: Judgement) -> Iterator[str]:
    for ask in judgement.obstacles:
        if ask.approvers:
            yield f"{ask.approvers} must approve ({ask.source})"
    if judgement.effect == "ask" and (requester := requester_of(judgement.case)):
        yield f"{requester} is the requester, and may not approve"


def _expressions_and_budgets(judgement: Judgement) -> Iterator[str]:
    """What the trace does not show: each expression that had a result, and each budget that has room."""
    case = judgement.case
    for layer in case.layers:
        for rule in (*layer.limits, *layer.allows):
            for clause in rule.clauses:
                if type(outcome := clause.known(case.environment)) is bool:
                    yield f"`{clause.keyword}` is {str(outcome).lower()} at {layer.source or rule.source}"
    for tally in case.tallies:
        if not tally.is_over:
            yield f"the budget {tally.charge.budget.name} has room: {standing(tally)}"


def _uncovered(judgement: Judgement) -> list[str]:
    """The parts of a shell line that kept the tool's allows from matching."""
    case, allows = judgement.case, list(ordinary_allows(judgement.case))
    if not allows or judgement.winner.verdict == "allow" or case.covering(allows):
        return []
    return list(dict.fromkeys(map(_written, uncovered_commands(allows, case.environment))))


def _unknown_functions(judgement: Judgement) -> Iterator[str]:
    reading = judgement.case.reading
    texts = (text for name in reading.profile.sql for text in parts_of(reading.value(name)))
    names = [name for text in texts if isinstance(text, str) for name in reading.unknown_functions(text)]
    names = [name for name in names if not is_harmful(name)]
    if names and judgement.winner.verdict != "allow":
        entry = flow({judgement.case.call.tool: {"harmless_functions": list(dict.fromkeys(names))}})[1:-1]
        yield f"an unknown SQL function may do anything; if it only computes, put `{entry}` under `tools:`"


def _why_no_only(judgement: Judgement, known: KnownTool) -> Iterator[str]:
    """What each `only` leaves uncovered, but for the commands that another allow covers."""
    case, allows = judgement.case, ordinary_allows(judgement.case)
    if case.covering(list(allows)):
        return
    env, lacking = case.environment, uncovered_commands(allows, case.environment)
    parts = [part for script in case.reading.scripts for part in script.parts]
    covered = tuple(f"`{name}`: " for name in {p.operation for p in parts} - {p.operation for p in lacking})
    for rule in allows:
        if rule.only and (reasons := rule.only.why_not(env)):
            if not case.reading._is_known and (never := why_never_covered(case.policy, *known[:2])):
                reasons = [never]
            start = f"the `only` at {rule.source} does not cover it"
            yield from (f"{start}: {why}" for why in reasons if not why.startswith(covered))


def _written(part: "Part") -> str:
    from tipstaff._reading.shell.syntax import HOLE

    if part.kind == "redirect":
        return "`> " + " ".join(place.written if place else "?" for place in part.places) + "`"
    if part.kind != "command":
        is_named = part.operation not in (">", "unknown")
        return f"`{part.operation}` (what it runs cannot be known)" if is_named else "an unknown program"
    words = part.spellings[0].words if part.spellings else [part.operation]
    return f"`{' '.join(words).replace(HOLE, '?'):.80}`"


def _brief(rule: str) -> str:
    """Its source says where the rest is, and --json has it whole."""
    is_long = len(rule) > _RULE_WIDTH and rule.startswith(("allow: ", "ask: ", "deny: "))
    return rule[:_RULE_WIDTH].rsplit(" ", 1)[0] + " ..." if is_long else rule


def _show(tool: str, decision: Decision, trace: list[TraceEntry], notes: list[str]) -> None:
    say(f"{decision.verdict}: {tool}")
    say(f"  step    {decision.step} ({decision.gate} gate)")
    say(f"  rule    {_brief(decision.rule)}")
    say(f"  source  {decision.source}")
    say(f"  reason  {decision.reason}")
    for note in notes:
        say(f"  note    {note}")
    missed = [entry for entry in trace if entry.effect == "no match"]
    shown = [entry for entry in trace[1:] if entry.effect != "no match"] + missed[:_MISSES_SHOWN]
    if rows := [(each.effect, each.verdict, each.step, each.source, _brief(each.rule)) for each in shown]:
        widths = [max(len(row[column]) for row in rows) for column in range(4)]
        say()
        for *cells, rule in rows:
            say("  " + "  ".join([*map(str.ljust, cells, widths), rule]))
    if unshown := missed[_MISSES_SHOWN:]:
        say(f"  and {len(unshown):,} more with no match, which --json lists")
