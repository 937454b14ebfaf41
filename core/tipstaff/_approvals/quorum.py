"""Whose answers count, and when there are enough. Every way of asking is held to this one piece of code."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from tipstaff._approvals.request import Answer, plain
from tipstaff._base.digest import digest
from tipstaff._errors import TipstaffError
from tipstaff._finding import Approvers

Args = Mapping[str, Any]


class NotCounted(TipstaffError):
    """An approval may not count. The request stays open."""


@dataclass(frozen=True, slots=True)
class Quorum:
    needs: tuple[Approvers, ...] = ()
    """All of them must be met."""
    requester: str | None = None
    """A `name_digest`, since the policy may mask the name itself."""
    once: bool = False
    """The session may span conversations, so an answer must not outlast its call."""

    def __bool__(self) -> bool:
        return bool(self.needs or self.requester)

    @property
    def offers_session(self) -> bool:
        """Whether an approval may hold for the rest of the session."""
        return not (self.needs or self.once)

    @property
    def takes_one_name(self) -> bool:
        """Whether one person of no group can meet it."""
        return all(need == (None, 1) for need in self.needs)

    def settled(self, answers: Sequence[Answer], shown: Args) -> Answer | None:
        """The answers as one, or None while more are needed. `shown` are the arguments before any edit."""
        if rejection := next((answer for answer in answers if not answer.approved), None):
            return rejection
        if not (counted := self.counted(answers, shown)) or self.missing(counted):
            return None
        return replace(
            next((answer for answer in counted if answer.args is not None), counted[0]),
            for_session=self.offers_session and all(answer.for_session for answer in counted),
            by=", ".join(answer.by for answer in counted if answer.by) or None,
        )

    def counted(self, answers: Sequence[Answer], shown: Args) -> list[Answer]:
        """The approvals since the last edit. Raises `NotCounted` if there is one that may not count."""
        counted: list[Answer] = []
        for answer in (answer for answer in answers if answer.approved):
            if counted and not is_same(counted[-1].args, answer.args, shown):
                counted = []
            if self and (problem := self._objection(answer, counted)):
                raise NotCounted(problem)
            counted.append(answer)
        return counted

    def missing(self, counted: Sequence[Answer]) -> list[Approvers]:
        """How many more of each group must approve."""
        left = ((need, need.number - sum(_is_among(each, need) for each in counted)) for need in self.needs)
        return [need._replace(number=number) for need, number in left if number > 0]

    def to_data(self) -> dict[str, Any]:
        data = {"needs": [need._asdict() for need in self.needs], "requester": self.requester}
        return {**data, "once": True} if self.once else data

    @classmethod
    def from_data(cls, data: Mapping[str, Any]) -> "Quorum":
        needs = tuple(Approvers(**need) for need in data["needs"])
        return cls(needs, data["requester"], data.get("once", False))

    def _objection(self, answer: Answer, counted: Sequence[Answer]) -> str | None:
        if not (name := (answer.by or "").strip()):
            return "an approval of this request must say who gave it"
        if name_digest(name) == self.requester:
            return f"{name:.80} made the request, so someone else must approve it"
        if self.needs and not any(_is_among(answer, need) for need in self.needs):
            groups = " or ".join(dict.fromkeys(str(need.group) for need in self.needs))
            return f"{name:.80} is not in the group {groups}, so cannot approve this request"
        if any(folded(name) == folded(each.by or "") for each in counted):
            return f"{name:.80} has approved already, and another person must"
        return None


ANYONE = Quorum()


def name_digest(name: str) -> str:
    return digest(folded(name))


def is_same(args: Args | None, others: Args | None, shown: Args) -> bool:
    """None stands for the arguments that were shown. As JSON, 1 is not true."""
    texts = (json.dumps(plain(shown if each is None else each), sort_keys=True) for each in (args, others))
    return args is others or len(set(texts)) == 1


def _is_among(answer: Answer, need: Approvers) -> bool:
    return need.group is None or folded(need.group) in map(folded, answer.groups)


def folded(name: str) -> str:
    return name.strip().casefold()
