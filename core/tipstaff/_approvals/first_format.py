"""Requests in format 1. They keep their own kind of entry, so that an older worker meets no other format."""

import json
from typing import Any

from tipstaff._approvals.quorum import ANYONE

FIRST_KIND = "approval"


def is_first_format(text: str) -> bool:
    return text.startswith('{"version": 1,')


def upgraded(expires: float, answer: object, used: bool, **rest: Any) -> dict[str, Any]:
    """It did not say who waits, and any identical call could use its answer."""
    rest |= {"kept_until": expires, "answers": [answer] if answer else [], "ending": "used" if used else None}
    return {**rest, "quorum": ANYONE.to_data(), "former": (), "outcome": None}


def answered(text: str, answer: dict[str, Any], expires: float) -> str:
    fields = {name: value for name, value in answer.items() if name != "groups"}
    return json.dumps({**json.loads(text), "answer": fields, "expires": expires})
