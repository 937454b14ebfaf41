"""Setting and removing the org's rules."""

import json
from hashlib import sha256
from typing import Any

from tipstaff._base.limits import POLICY_RULES
from tipstaff._console.entries import Data
from tipstaff._console.publisher import Published, Publisher, checked
from tipstaff._console.refusal import Refusal
from tipstaff._org.document import OrgDocument, Row
from tipstaff._org.policy import reach


def rule_id(row: Row) -> str:
    """The same for rules that differ only in action or reason, of which the newer replaces the older."""
    name, _, specifier = row.tool.partition("(")
    subject = [name.casefold(), specifier, reach(row.scope, row.scopeId), row.when]
    return sha256(json.dumps(subject, sort_keys=True).encode()).hexdigest()[:16]


def set_rule(publisher: Publisher, rule: Data, by: str) -> tuple[Row, Published]:
    row = checked(Row, rule)
    if row.scope == "org" and row.scopeId not in (None, publisher.org):
        raise Refusal(422, f"scope 'org' covers everyone, so {row.scopeId!r} needs another scope")
    id = rule_id(row)

    def change(document: OrgDocument) -> dict[str, Any]:
        rows = {rule_id(other): other for other in document.tool_denies} | {id: row}
        if len(rows) > POLICY_RULES:
            raise Refusal(409, f"the policy is at its limit of {POLICY_RULES:,} rules")
        return {"tool_denies": list(rows.values())}

    return row, publisher.edit(by, "rule_set", row.model_dump(exclude_none=True), change)


def remove_rule(publisher: Publisher, id: str, by: str) -> Published:
    detail: Data = {}

    def change(document: OrgDocument) -> dict[str, Any]:
        rows = {rule_id(row): row for row in document.tool_denies}
        if id not in rows:
            raise Refusal(404, "there is no such rule; someone may have removed it already")
        detail.clear()
        detail.update(rows.pop(id).model_dump(exclude_none=True))
        return {"tool_denies": list(rows.values())}

    return publisher.edit(by, "rule_removed", detail, change)
