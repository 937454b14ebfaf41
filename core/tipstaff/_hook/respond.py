"""From an event to its reply. Claude Code's hooks fail open, so here every fault becomes a block."""

import json
import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING

from tipstaff._base.printable import printable
from tipstaff._errors import PolicyError, StateError, TipstaffError
from tipstaff._hook.event import AFTER, BATCH, BEFORE, FAILED, PROMPT, Event, read_event
from tipstaff._hook.notices import Notices
from tipstaff._hook.options import Options, enter_project, read_options
from tipstaff._hook.reply import BLOCKS, Reply, block, stop

if TYPE_CHECKING:
    from tipstaff._state.store import Store

# Claude Code gives up on a hook after 600 seconds, or after 30 on a prompt, and then carries on without it.
_SECONDS, _PROMPT_SECONDS, _WAIT_SECONDS, _CLOSING_SECONDS = 590, 25, 570, 10
_BLOCKED = {
    PROMPT: "Tipstaff blocked this prompt",
    BEFORE: "Tipstaff denied this call",
    AFTER: "The tool ran, but Tipstaff withheld its result",
    FAILED: "The tool failed, and Tipstaff could not record that",
    BATCH: "Tipstaff stopped the agent",
}
_ADVICE = "A person must put this right, outside Claude Code; the agent should stop and tell them."


def respond(
    argv: Sequence[str],
    read: Callable[[int], bytes],
    send: Callable[[str, int], object],
    alarm: Callable[[int], object],
) -> None:
    """`send` takes the reply and the exit code. `alarm` interrupts this function after so many seconds."""
    alarm(_PROMPT_SECONDS)
    try:
        event = read_event(read)
    except BaseException as error:
        print(reason := _reason("Tipstaff blocked this event", error), file=sys.stderr)
        send(json.dumps(stop(reason)), BLOCKS)
        return
    if event.name != PROMPT:
        alarm(_SECONDS)
    store: Store | None = None
    with Notices() as notices, ExitStack() as closing:
        try:
            options = read_options(argv)
            event.check()
            enter_project(options)
            from tipstaff._state.memory import MemoryStore
            from tipstaff._state.opening import store_beside

            closing.callback((store := store_beside(options.policy)).close)
            if isinstance(store, MemoryStore):
                raise StateError("a state in memory is lost after each event; use SQLite or PostgreSQL")
            reply = _answer(event, options, store, closing)
        except BaseException as error:
            print(reason := _reason(_BLOCKED[event.name], error), file=sys.stderr)
            reply = block(event, reason)
            if event.name != PROMPT:  # There the reason itself is shown to the user.
                notices.add(_reason("Tipstaff is blocking the agent", error))
            if isinstance(error, StateError | KeyboardInterrupt):
                store = None  # It may make us wait again.
        if message := notices.news(store, event.fields.get("session_id")):
            reply["systemMessage"] = message
        send(json.dumps(reply), 0)
        alarm(_CLOSING_SECONDS)
        with suppress(Exception):
            closing.close()


def _answer(event: Event, options: Options, store: "Store", closing: ExitStack) -> Reply:
    from tipstaff._hook.entries import entries_of

    entries = entries_of(store, event, options) if event.name in (BATCH, PROMPT) else []
    if event.name == BATCH and (stops := [each.fields["stop"] for each in entries if "stop" in each.fields]):
        return stop(stops[0])
    left = [each for each in entries if each.is_started]
    if event.name == BATCH and not left:  # As it nearly always is, which spares loading the policy.
        return {}

    from tipstaff._engine.brief import BriefEngine
    from tipstaff._files.watched import empty_policy
    from tipstaff._hook import after, before, prompts
    from tipstaff._policy.overlay import empty_overlay
    from tipstaff._reading.tool import tool_of
    from tipstaff._state.opening import policy_root

    root = policy_root(options.policy)
    closing.callback((engine := BriefEngine(options.policy, root, store, None, ())).close)
    # This process has no earlier version to keep in force.
    if problem := empty_policy(engine.file) or empty_overlay(engine.overlay):
        raise PolicyError(problem)
    engine.policy.require(tool_of("", options.agent, None).agent)
    if event.name == BEFORE:
        return before.admit(engine, event, options, _WAIT_SECONDS)
    if event.name in (AFTER, FAILED):
        return after.finish(engine, event, options)
    after.give_up_on(engine, event, options, left)
    if event.name == PROMPT:
        prompts.hear(engine, event, options)
    return {}


def _reason(what: str, error: BaseException) -> str:
    """The model may read this, and an unexpected error's text may quote the very output that is withheld."""
    if isinstance(error, TipstaffError | KeyboardInterrupt | ImportError | OSError):
        cause = str(error)
    else:
        cause = f"an unexpected {type(error).__name__}"
    return printable(f"{what}, because its hook failed ({cause[:2000]}). {_ADVICE}")
