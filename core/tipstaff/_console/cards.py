"""Requests as one reviewer sees them, on a page or through the API."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from tipstaff._approvals.quorum import NotCounted, folded, is_same
from tipstaff._approvals.standing import Standing
from tipstaff._approvals.ticket import NotWaiting, Ticket, as_data
from tipstaff._console import messages as m
from tipstaff._console.access import Person
from tipstaff._console.desk import Desk, answer_of
from tipstaff._console.refusal import Refusal


class Card(NamedTuple):
    standing: Standing
    objection: str | None
    """Why this reviewer's approval would not count."""
    successor: str | None = None
    """The request that took its place after an edit."""

    def shortages(self, tokens: Sequence[Person]) -> Iterator[str]:
        """Says where the console's tokens cannot give the approvals that a group still owes."""
        ticket = self.standing.ticket
        for group, number in ticket.quorum.missing(ticket.approvals) if ticket.status == "waiting" else ():
            if group is None:
                continue
            members = [token for token in tokens if folded(group) in map(folded, token.groups)]
            able = sum(not _objection(ticket, each) for each in members)
            if not members:
                yield f"No token has the group {group}, so this cannot be approved here."
            elif able < number:
                yield f"This needs {number} more of {group}, and the group's tokens can give {able}."

    def message(self) -> m.Approval:
        standing, ticket = self.standing, self.standing.ticket
        return m.Approval.model_construct(
            **as_data(ticket.shown),
            id=ticket.id,
            created=ticket.created,
            expires=ticket.expires,
            device=standing.device,
            status=ticket.status,
            progress=list(standing.progress()),
            prospects=list(standing.prospects()),
            needs=[{"group": need.group, "count": need.number} for need in ticket.quorum.needs],
            answers=[
                {"by": each.by, "approved": each.approved, "groups": each.groups} for each in ticket.counted
            ],
            objection=self.objection,
            paused=standing.is_paused,
            replaced_by=self.successor,
            record=ticket.outcome and ticket.outcome.record,
            ran=ticket.outcome and ticket.outcome.ran,
        )


class Board:
    """One look at all of a desk's requests."""

    def __init__(self, desk: Desk, person: Person) -> None:
        self._person, standings = person, desk.standings()
        self._by_id = {each.ticket.id: each for each in standings}
        self._by_former_id = {id: each for each in standings for id in each.ticket.former}
        self.waiting = [id for id, each in self._by_id.items() if each.ticket.status == "waiting"]
        """Ids, oldest first."""

    def others(self, shown: Iterable[str]) -> Sequence[Standing]:
        """Those that are answered or over and not among `shown`, newest first."""
        left_out = {*self.waiting, *shown}
        return [each for id, each in reversed(self._by_id.items()) if id not in left_out]

    def card(self, id: str) -> Card | None:
        standing, successor = self._by_id.get(id), self._by_former_id.get(id)
        if standing is None and successor:
            standing = successor._replace(ticket=_before_edit(successor.ticket, id))
        if standing is None:
            return None
        is_edited = standing.ticket.status == "edited"
        objection = _objection(standing.ticket, self._person)
        return Card(standing, objection, successor.ticket.id if successor and is_edited else None)


def find_card(desk: Desk, id: str, person: Person) -> Card | None:
    with suppress(Refusal):
        ticket = (standing := desk.find(id)).ticket
        if ticket.id == id and ticket.status != "edited":
            return Card(standing, _objection(ticket, person))
    return Board(desk, person).card(id)


def _objection(ticket: Ticket, person: Person) -> str | None:
    """Tries the approval on a copy, so that the card and the desk cannot disagree."""
    try:
        with suppress(NotWaiting):
            ticket.with_answer(answer_of(m.Reply(approved=True), person))
    except NotCounted as objection:
        return str(objection)
    return None


def _before_edit(ticket: Ticket, id: str) -> Ticket:
    """What an earlier id stood for. A card's arguments must never change while someone reads them."""
    versions = [ticket.request.args]
    for answer in ticket.answers:
        if answer.args is not None and not is_same(answer.args, versions[-1], {}):
            versions.append(answer.args)
    args = dict(zip(ticket.former, versions, strict=False)).get(id, ticket.request.args)
    return Ticket(
        id, replace(ticket.request, args=args), ticket.created, quorum=ticket.quorum, ending="edited"
    )
