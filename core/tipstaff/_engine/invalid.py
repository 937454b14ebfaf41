"""Calls that a framework or its integration turned away before any tool ran. They never reach the ladder."""

from tipstaff._arguments.snapshot import Snapshot
from tipstaff._audit.record import new_id
from tipstaff._base.digest import digest
from tipstaff._base.session_state import Run
from tipstaff._decision import Decision, ToolDenied, TraceEntry
from tipstaff._engine import records, refusals
from tipstaff._engine.engine import Engine, Tool
from tipstaff._engine.judgement import PERMISSION, SPIN


def count_invalid(engine: Engine, tool: Tool, args: object, problem: str, session: str) -> ToolDenied | None:
    """The refusal, once the call has become a loop."""
    setup, now = engine.setup(), engine.clock()
    guard, call = setup.policy.spin, Snapshot(args).digest(f"invalid {tool.agent!r} {tool.name!r} ")
    org = setup.org.current() if setup.org else None
    is_enforced = setup.policy.settings.mode == "enforce" or (org is not None and "observe" in org.forbid)
    with engine.store.transaction(tool.agent, session) as transaction:
        state = transaction.view.session
        loop = guard.finding(tool.names, call, state.runs, now) if is_enforced else None
        if loop is None:
            transaction.save(
                state._replace(runs=guard.started(state.runs, Run(new_id(), call, digest(problem), now)))
            )
            return None
        decision = Decision(
            SPIN, loop, (TraceEntry(SPIN, loop.step, loop.verdict, loop.source, loop.rule, "decided"),)
        )
        transaction.append(record := records.unjudged(tool, args, session, setup, decision, now))
    setup.sinks.send(record)
    return refusals.denied(tool.name, loop, decision, setup)


def refuse(engine: Engine, tool: Tool, args: object, reason: str, session: str) -> ToolDenied:
    setup = engine.setup()
    decision = refusals.error_decision(PERMISSION, "ungoverned", reason)
    engine.store.log.append(record := records.unjudged(tool, args, session, setup, decision, engine.clock()))
    setup.sinks.send(record)
    return ToolDenied(refusals.message(tool.called or tool.name, reason), decision)
