"""Calls that a framework or its integration turned away before any tool ran. They never reach the ladder."""

from typing import NoReturn

from tipstaff._arguments.snapshot import Snapshot
from tipstaff._audit.record import new_id
from tipstaff._base.digest import digest
from tipstaff._base.session_state import Run
from tipstaff._decision import ToolDenied
from tipstaff._engine import records, refusals
from tipstaff._engine.engine import Engine
from tipstaff._finding import PERMISSION
from tipstaff._reading.tool import Tool


def count_invalid(engine: Engine, tool: Tool, args: object, problem: str, session: str) -> None:
    """Count an invalid call for the spin guard. Raises `ToolDenied` once it has become a loop."""
    try:
        policy, now = engine.current_policy(), engine.clock()
        call = Snapshot(args).digest(f"invalid {tool.agent!r} {tool.name!r} ")
        observing = policy.observes_under(policy.org.current() if policy.org else None)
        with engine.store.transaction(tool.agent, session) as transaction:
            state = transaction.view.session
            loop = None if observing else policy.spin.finding(tool.names, call, state.runs, now)
            if loop is None:
                watch = policy.spin.watch(tool.names, Run(new_id(), call, None, now), state.runs)
                runs = policy.spin.started(state.runs, watch.run)
                runs = policy.spin.finished(runs, watch.ended(digest(problem), problem, raised=True))
                return transaction.save(state._replace(runs=runs))
            decision = refusals.lone_decision(loop)
            transaction.append(record := records.unjudged(tool, args, session, policy, decision, now))
        engine.publish(record)
        refusal = ToolDenied(refusals.message(tool.name, loop.reason, refusals.ADVICE[loop.step]), decision)
    except Exception as error:
        refusal = refusals.fault(tool.name, error, engine.policy)
    raise refusal


def refuse(
    engine: Engine, tool: Tool, args: object, reason: str, session: str, source: str = "ungoverned"
) -> NoReturn:
    try:
        decision = refusals.error_decision(PERMISSION, source, reason)
        record = records.unjudged(tool, args, session, engine.current_policy(), decision, engine.clock())
        engine.store.log.append(record)
        engine.publish(record)
        refusal = ToolDenied(refusals.message(tool.called or tool.name, reason), decision)
    except Exception as error:
        refusal = refusals.fault(tool.name, error, engine.policy)
    raise refusal
