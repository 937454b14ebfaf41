"""What a person has been asked about one call, and what they have said."""

import re
from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from typing import Any, NamedTuple

from tipstaff._approvals.request import Answer, ApprovalRequest
from tipstaff._approvals.suspension import Round
from tipstaff._approvals.ways import Way
from tipstaff._arguments.snapshot import Snapshot
from tipstaff._base.digest import digest
from tipstaff._engine.judgement import Judgement
from tipstaff._engine.records import as_json, masked
from tipstaff._finding import Finding

_LINE = re.compile(r":\d+\Z")
_ROUNDS = 5
_REMEMBERED = 200


class Question(NamedTuple):
    way: Way
    request: ApprovalRequest
    keys: Sequence[str]
    shown: Mapping[str, Any]
    """The masked arguments again, out of the approver's reach."""
    mask: Callable[[str], str]


class Consent:
    def __init__(self) -> None:
        self.rounds = 0
        self.refusal: str | None = None
        """How the asking ended, if not in approval."""
        self.detail: str | None = None
        self.by: str | None = None
        self.edited = False
        self.for_session = False
        self._call: str | None = None
        self._keys: set[str] = set()

    def hear(self, question: Question, answer: Answer, call: str) -> None:
        """`call` is the `subject` of the call as the person left it."""
        self.by = answer.by or question.way.name
        if not answer.approved:
            # By itself, since the sentence that quotes it can make a password look like prose.
            self.refusal, self.detail = "rejected", answer.note and question.mask(answer.note)
            return
        self._keys = set(question.keys) | (self._keys if call == self._call else set())
        self._call, self.for_session = call, answer.for_session

    def status(self, judgement: Judgement) -> str | None:
        """How every ask is answered, or None if one is still open."""
        keys = set(map(_key, judgement.obstacles))
        if self._call == subject(judgement) and keys <= self._keys:
            return "edited" if self.edited else "approved"
        if _remembered(judgement, keys) <= set(judgement.case.view.session.remembered):
            return "remembered"
        return None

    def question(self, way: Way, judgement: Judgement, shown: Round) -> Question:
        self.rounds += 1
        if self.rounds > _ROUNDS:
            raise ValueError(f"the call was still not settled after {_ROUNDS} questions")
        call = judgement.case.call
        request = ApprovalRequest(
            call.tool,
            as_json(masked(judgement, call.args)),
            call.agent,
            call.session,
            as_json(masked(judgement, call.context)),
            tuple(shown.reasons),
            subject(judgement),
            judgement.case.policy.settings.approvals.timeout,
        )
        return Question(way, request, shown.keys, deepcopy(request.args), judgement.mask)


def round_for(judgement: Judgement) -> Round:
    asks = judgement.obstacles
    return Round([_explained(ask, judgement.mask) for ask in asks], list(map(_key, asks)))


def remember(judgement: Judgement, known: tuple[str, ...]) -> tuple[str, ...]:
    added = _remembered(judgement, set(map(_key, judgement.obstacles)))
    return (*known, *sorted(added.difference(known)))[-_REMEMBERED:]


def _key(ask: Finding) -> str:
    """Without the rule's line, which moves when the policy is edited above it."""
    return digest(repr((ask.step, ask.immune, ask.rule, ask.reason, _LINE.sub("", ask.source))))


def subject(judgement: Judgement) -> str:
    """What an answer is about. It passes to no other session, user or folder."""
    call, reading = judgement.case.call, judgement.case.reading
    folder = reading.base if reading.files or reading.scripts else None
    return Snapshot(call.context).digest(f"{(call.session, call.plugin, folder)!r} {judgement.digest} ")


def _remembered(judgement: Judgement, keys: set[str]) -> set[str]:
    call = subject(judgement)
    return {digest(f"{call} {key}") for key in keys}


def _explained(ask: Finding, mask: Callable[[str], str]) -> str:
    rule = ask.rule if ask.step == "default" else f"{ask.rule}, at {ask.source}"
    return mask(f"{ask.reason} ({rule})" if ask.reason else rule)
