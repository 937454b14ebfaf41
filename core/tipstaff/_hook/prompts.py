"""`UserPromptSubmit`: trusts the user's words. The event also fires for text that is not theirs, unmarked."""

import re
import time
from collections.abc import Mapping
from typing import Any

from tipstaff._base.digest import digest
from tipstaff._engine.engine import Engine
from tipstaff._engine.session import Session
from tipstaff._hook import tools
from tipstaff._hook.event import Event
from tipstaff._hook.options import Options
from tipstaff._state.store import Store

_KIND = "hook-scheduled"
_SCHEDULERS = ("CronCreate", "ScheduleWakeup")
_SCHEDULED_SECONDS = 400 * 24 * 3600  # A cron line can name a day that is a year off.
_WRAPPER = re.compile(r"^<(\w+-[\w-]+|channel)[\s>]", re.MULTILINE)
"""How Claude Code wraps others' text, as in `<task-notification>` and `<agent-message from=...>`."""


def hear(engine: Engine, event: Event, options: Options) -> None:
    tools.enrol(engine, tools.USUAL, options)
    if _is_the_users(engine.store, event):
        # Later text of the same turn has the same id, so the engine goes by both.
        Session(engine, event.session).trust(event.fields["prompt"], message_id=event.fields.get("prompt_id"))


def note_if_scheduled(store: Store, tool: str, args: Mapping[str, Any]) -> None:
    """A prompt that the model schedules comes back as bare text, perhaps in another session."""
    if tool in _SCHEDULERS and (lines := _lines(str(args.get("prompt", "")))):
        key = digest(max(lines, key=len))
        store.swap(_KIND, key, store.entry(_KIND, key), "", time.time() + _SCHEDULED_SECONDS)


def _is_the_users(store: Store, event: Event) -> bool:
    """A wrong no can only lead to an ask."""
    text = event.fields["prompt"]
    if event.fields.get("agent_id") or _WRAPPER.search(text.lstrip()):
        return False
    scheduled = {key for key, _ in store.entries(_KIND)}
    return not scheduled or scheduled.isdisjoint(map(digest, _lines(text)))


def _lines(text: str) -> list[str]:
    return [" ".join(words) for line in text.split("\n") if (words := line.split())]
