"""After a restore: the admin's choice between the backup's policy and the later one that agents held."""

import json
from collections.abc import Iterator

from fastapi import APIRouter, Request, Response

from tipstaff._console.console import Org
from tipstaff._console.responses import page
from tipstaff._console.routes.base import Admin, Reviewer
from tipstaff._console.routes.forms import Name, confirm, done, page_router
from tipstaff._console.rule_edits import by_id
from tipstaff._console.rule_words import described
from tipstaff._org.document import OrgDocument
from tipstaff._state.store import EVERY_AGENT

_CHANGES_TOLD = 12


def pages(org: Org) -> APIRouter:
    router, publisher = page_router(), org.publisher

    @router.get("/recovery")
    def recovery(request: Request, _: Reviewer) -> Response:
        in_force, choices = publisher.latest.document, publisher.choices(publisher.lineage)
        changes = {name: list(_changes(in_force, chosen)) for name, chosen in choices.items()}
        return page(request, "recovery", changes=changes)

    @router.post("/recovery")
    def choose(request: Request, person: Admin, choice: Name) -> Response:
        changes: list[str] = []

        def check(in_force: OrgDocument, chosen: OrgDocument) -> None:
            changes[:] = _changes(in_force, chosen)
            if changes[_CHANGES_TOLD:]:
                changes[_CHANGES_TOLD:] = [f"And {len(changes) - _CHANGES_TOLD} more."]
            if changes:
                confirm(
                    request, "Replace the policy in force?", *changes, "This has no undo.", button="Replace"
                )

        publisher.settle(choice, person.name, check)
        outcome = " ".join(["Replaced the policy.", *changes]) if changes else "Kept the policy in force."
        return done(request, outcome)

    return router


def _changes(old: OrgDocument, new: OrgDocument) -> Iterator[str]:
    for verb, first, second in (("Resumes", old, new), ("Pauses", new, old)):
        others = {name.casefold() for name in second.paused}
        for name in first.paused:
            if name.casefold() not in others:
                yield f"{verb} {'all agents' if name == EVERY_AGENT else name}."
    before, after = by_id(old), by_id(new)
    for verb, rows, others_rows in (("Removes", before, after), ("Adds", after, before)):
        yield from (
            f"{verb} the rule: {described(row)}." for id, row in rows.items() if others_rows.get(id) != row
        )
    for option in ("forbid", "on_expiry"):
        if (value := getattr(new, option)) != getattr(old, option):
            yield f"Sets {option} to {json.dumps(value)}."
