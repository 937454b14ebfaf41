"""Setting and removing the org's rules."""

import json
from collections.abc import Collection, Sequence
from typing import Any

from pydantic import ValidationError

from tipstaff._console.access import digest
from tipstaff._console.entries import Data
from tipstaff._console.messages import Rule
from tipstaff._console.publisher import Published, Publisher, checked
from tipstaff._console.refusal import Refusal
from tipstaff._console.rule_id import rule_id
from tipstaff._console.rule_words import described
from tipstaff._org import specifiers
from tipstaff._org.document import OrgDocument, Row

Rules = dict[str, Row]
"""By their ids."""


def by_id(document: OrgDocument) -> Rules:
    return {rule_id(row): row for row in document.tool_denies}


def version(row: Row) -> str:
    """Its id, and then what differs with any change to it. A form carries this as what the admin saw."""
    return f"{rule_id(row)}.{digest(row.as_json())[:16]}"


def valid_row(rule: Data, org: str) -> Row:
    row = checked(Row, rule)
    if row.scope == "org" and row.scopeId not in (None, org):
        raise Refusal(422, f"scope 'org' covers everyone, so {row.scopeId!r} needs another scope")
    try:
        json.dumps(row.when, ensure_ascii=False).encode()
        Rule(**dict(row))
    except UnicodeEncodeError:
        raise Refusal(422, "a condition holds half of a character, which cannot be signed") from None
    except ValidationError as error:
        raise Refusal(422, "{loc[0]}: {msg}".format_map(error.errors()[0])) from None
    return row


def new_row(rule: Data, org: str, advice: str = specifiers.ADVICE) -> Row:
    row = valid_row(rule, org)
    try:
        specifiers.check(row.tool, advice)
    except ValueError as error:
        raise Refusal(422, str(error)) from None
    return row


def set_rule(publisher: Publisher, rule: Data, by: str) -> tuple[Row, Published]:
    row = new_row(rule, publisher.org)
    detail = row.model_dump(exclude_none=True)
    return row, publisher.edit(by, "rule_set", detail, lambda document: _with(by_id(document), [row]))


def remove_rule(publisher: Publisher, id: str, by: str) -> Published:
    detail: Data = {}

    def change(document: OrgDocument) -> dict[str, Any]:
        if id not in (rules := by_id(document)):
            raise Refusal(404, "there is no such rule; someone may have removed it already")
        detail.clear()
        detail.update(rules.pop(id).model_dump(exclude_none=True))
        return _with(rules, [])

    return publisher.edit(by, "rule_removed", detail, change)


def as_seen(rules: Rules, seen: Collection[str], absent: Sequence[Row] = ()) -> list[Row]:
    """The rules of those versions. Refuses if one has changed, or another stands where `absent` would."""
    versions = {rule_id(row): "" for row in absent} | {each.partition(".")[0]: each for each in seen}
    for id, expected in versions.items():
        if (version(row) if (row := rules.get(id)) else "") != expected:
            gone = "The rule has been removed, or its tool, scope or conditions have changed"
            now = f"The rule is now: {described(row)}" if row else gone
            raise Refusal(409, f"nothing was changed, as someone got there first. {now}")
    return [rules[id] for id, expected in versions.items() if expected]


def swap(publisher: Publisher, old: Sequence[Row], new: Sequence[Row], by: str) -> None:
    """Put `new` in the place of `old`, unless another change came first. The reverse swap undoes it."""

    def change(document: OrgDocument) -> dict[str, Any]:
        as_seen(rules := by_id(document), [*map(version, old)], new)
        for id in {*map(rule_id, old)} - {*map(rule_id, new)}:
            del rules[id]
        return _with(rules, new)

    added, removed = ([row.model_dump(exclude_none=True) for row in rows] for rows in (new, old))
    first, *others = added or removed
    more = {"with": others, "replaces": removed if added else []}
    detail = first | {key: rows for key, rows in more.items() if rows}
    publisher.edit(by, "rule_set" if new else "rule_removed", detail, change)


def _with(rules: Rules, new: Sequence[Row]) -> dict[str, Any]:
    rules = rules | {rule_id(row): row for row in new}
    return {"tool_denies": list(rules.values())}
