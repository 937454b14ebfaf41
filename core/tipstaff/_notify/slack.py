"""A Slack incoming webhook.

Users' text goes only into `plain_text` objects, where Slack makes no mention, link or formatting.
"""

import json
import re
from collections.abc import Sequence
from html import escape
from typing import Any
from urllib.parse import quote

from tipstaff._base.digest import digest
from tipstaff._base.printable import printable
from tipstaff._notify.post import check_url, post
from tipstaff._notify.target import REQUESTED, Event, NotSent, Target, cut

Block = dict[str, Any]

_TEXT_CHARACTERS = 2800
"""The room in one section. Slack allows 3,000, and the rest is for the note of what was cut."""
_SHARED_CHARACTERS = 500
"""The same, where several events share a message."""
_PLAIN_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")
_ERROR_CODE = re.compile(rb"[a-z]+(_[a-z]+)+")


class Slack(Target):
    interval = 1.0
    batch = 8  # A request takes four blocks, and a message may have fifty.

    def __init__(self, url: str, place: str) -> None:
        check_url(url)
        self._url, self.name, self.key = url, f"Slack ({place})", f"slack {digest(url)}"

    def send(self, events: Sequence[Event]) -> None:
        status, pause, start = post(self._url, {}, json.dumps(message(events)).encode())
        if not 200 <= status < 300:
            code = f" {start.decode()}" if _ERROR_CODE.fullmatch(start) else ""
            # Any other refusal, such as of a revoked URL or an archived channel, would only be repeated.
            raise NotSent(f"HTTP {status}{code}", retry=status in (408, 429) or status >= 500, pause=pause)


def message(events: Sequence[Event]) -> dict[str, Any]:
    room = _TEXT_CHARACTERS if len(events) == 1 else _SHARED_CHARACTERS
    blocks = []
    for event in events:
        blocks += (
            _request(event["data"], room) if event["type"] == REQUESTED else _outcome(event["data"], room)
        )
    return {
        "text": "; ".join(map(_preview, events)),
        "blocks": blocks,
        "mrkdwn": False,
        "unfurl_links": False,
        "unfurl_media": False,
    }


def _preview(event: Event) -> str:
    """The text of a pop-up. Slack looks for links in it, so it holds only names that cannot be one."""
    data = event["data"]
    tool = data["tool"] if _PLAIN_NAME.fullmatch(data["tool"]) else "a call"
    agent = data["agent"] if _PLAIN_NAME.fullmatch(data["agent"]) else "an agent"
    return f"{_heading(event)}: {tool} for {agent}"


def _heading(event: Event) -> str:
    return "Approval needed" if event["type"] == REQUESTED else str(event["data"]["status"]).capitalize()


def _request(data: dict[str, Any], room: int) -> list[Block]:
    head = [f"Approval needed: {_subject(data)}"]
    if data["replaces"]:
        head.append(f"This is a person's edit of request {_text(data['replaces'], 64)}.")
    return [
        _plain("\n".join(head)),
        _plain(_listing("Arguments", _arguments(data), room)),
        _plain(_listing("Reasons", data["reasons"], room // 2)),
        _link(data["url"]) if data["url"] else _plain(f"tipstaff approvals show {_text(data['id'], 64)}"),
    ]


def _arguments(data: dict[str, Any]) -> list[str]:
    return [
        f"{_name(name)} = {json.dumps(value, ensure_ascii=False)}" for name, value in data["args"].items()
    ]


def _outcome(data: dict[str, Any], room: int) -> list[Block]:
    """Names those whose answers decided it."""
    side = {"approved": True, "rejected": False}.get(data["status"])
    people = ", ".join(
        _name(each["by"]) for each in data["answers"] if each["approved"] is side and each["by"]
    )
    by = f" by {_text(people, 400)}" if people else ""
    scope = " for the session" if data["for_session"] else ""
    line = _plain(f"{data['status'].capitalize()}{scope}{by}: {_subject(data)}")
    return (
        [line, _plain(_listing("As edited", _arguments(data), room))] if side and data["edited"] else [line]
    )


def _subject(data: dict[str, Any]) -> str:
    tool, agent = (_text(_name(data[key]), 120) for key in ("tool", "agent"))
    return f"{tool} for {agent} (request {_text(data['id'], 64)})"


def _name(name: str) -> str:
    """In quotes unless it is one word, so that it cannot pass for the words around it."""
    return name if re.fullmatch(r"[\w.@-]+", name) else json.dumps(name, ensure_ascii=False)


def _listing(title: str, items: Sequence[str], room: int) -> str:
    """One line for each. They share the room, so that a long one cannot push the others out of sight."""
    shown, lines = items[: room // 70], {}
    for done, index in enumerate(sorted(range(len(shown)), key=lambda index: len(shown[index]))):
        lines[index] = f"• {_text(shown[index], room // (len(shown) - done) - 3)}"
        room -= _size(lines[index]) + 1
    more = [f"[cut: {len(items) - len(shown):,} more]"] if len(items) > len(shown) else []
    return "\n".join(
        [f"{title}:" if items else f"{title}: none", *map(lines.__getitem__, sorted(lines)), *more]
    )


def _text(text: str, room: int) -> str:
    """On one line, with Slack's three control characters escaped, and no longer than `room`."""
    keep = min(len(text), room)
    while _size(shown := escape(printable(cut(text, keep)), quote=False)) > room and keep:
        keep -= max(1, min(keep, (_size(shown) - room) // 10))  # One character's escape takes at most ten.
    return shown


def _size(text: str) -> int:
    """An emoji counts twice, in case Slack counts as JavaScript does."""
    return len(text.encode("utf-16-le")) // 2


def _plain(text: str) -> Block:
    return {"type": "section", "text": {"type": "plain_text", "text": text, "emoji": False}}


def _link(url: str) -> Block:
    address = escape(quote(url, safe=":/?#[]@&=%+,;"), quote=False)
    text = f"<{address}|Open the request>"
    return {"type": "section", "text": {"type": "mrkdwn", "text": text, "verbatim": True}}
