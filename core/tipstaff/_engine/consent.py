"""What people have said about one call so far, and what their answers cover."""

import re
from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from decimal import Decimal
from typing import Any, NamedTuple

from tipstaff._approvals.queue import Queue
from tipstaff._approvals.quorum import NotCounted, Quorum, name_digest
from tipstaff._approvals.request import Answer, ApprovalRequest, Heard, Unanswered
from tipstaff._approvals.suspension import Round
from tipstaff._approvals.ways import Way
from tipstaff._arguments.snapshot import Snapshot, as_json
from tipstaff._base.digest import digest
from tipstaff._decision import reason_of, with_cause
from tipstaff._engine.judgement import Judgement
from tipstaff._engine.records import masked
from tipstaff._finding import ASK, BECAUSE, DENY, Finding
from tipstaff._permission.case import Case
from tipstaff._permission.requester import requester_of
from tipstaff._permission.rules import limit_behind

_LINE = re.compile(r":\d+\Z")
_ROUNDS = 5
_REMEMBERED = 200
_BRIEF_RULE = 80
_OUTDATED = "Since the question, its context or its reasons have changed, or it has been refused"


class Question(NamedTuple):
    way: Way
    request: ApprovalRequest
    asks: Sequence[str]
    """The key of each ask that the request shows."""
    shown: Mapping[str, Any]
    """The masked arguments again, out of the approver's reach."""
    mask: Callable[[str], str]
    quorum: Quorum


class Consent(NamedTuple):
    rounds: int = 0
    """How many questions have been answered."""
    about: str | None = None
    """The `subject` of the call that was approved."""
    asks: frozenset[str] = frozenset()
    """The key of each ask that was approved for that call."""
    by: str | None = None
    edited: bool = False
    for_session: bool = False
    refusal: str | None = None
    """How the asking ended, if not in approval."""
    detail: str | None = None
    """What else the model is told of that, or of the latest edit."""
    heard: Heard = Heard()
    """Every answer so far, whether it counted or not."""
    objection: str | None = None
    """Why the last answer did not count."""

    def status(self, judgement: Judgement) -> str | None:
        """How every ask of the judgement is answered, or None if one is still open."""
        if self.about == subject(judgement.case) and all(map(self._covers, judgement.obstacles)):
            return "edited" if self.edited else "approved"
        if any(ask.overrun or ask.approvers for ask in judgement.obstacles):
            return None
        return "remembered" if _session_keys(judgement) <= _remembered(judgement).keys() else None

    def _covers(self, ask: Finding) -> bool:
        """A budget's ask is answered only while its total is no higher than the one that was shown."""
        if ask.overrun is None:
            return _key(ask) in self.asks
        key = _key(ask).partition(" ")[0]
        shown = (each.partition(" ") for each in self.asks)
        return any(same == key and Decimal(total) >= ask.overrun.total for same, _, total in shown)

    def is_missing(self, judgement: Judgement) -> bool:
        """Whether the call needs an approval that has been neither given nor refused."""
        return judgement.effect is ASK and self.refusal is None and self.status(judgement) is None

    def refuses(self, judgement: Judgement) -> bool:
        """Whether the gates or the asking have ended the call."""
        return judgement.effect is DENY or self.refusal is not None

    def question(self, way: Way, judgement: Judgement, shown: Round) -> Question:
        if self.rounds >= _ROUNDS:
            raise ValueError(f"the call was still not settled after {_ROUNDS} questions")
        request = _request(judgement, shown)
        return Question(
            way, request, shown.keys, deepcopy(request.args), judgement.mask, quorum_for(judgement)
        )

    def hearing(self, heard: Heard) -> "Consent":
        answers, requests = self.heard
        return self._replace(heard=Heard(answers + heard.answers, requests + heard.requests))

    def uncounted(self, objection: NotCounted) -> "Consent":
        return self._replace(rounds=self.rounds + 1, objection=f"The last answer was refused, as {objection}")

    def answered(self, question: Question, answer: Answer, about: str) -> "Consent":
        """Add a person's answer. After an edit it is `about` the edited call, and not the original."""
        heard = self._replace(rounds=self.rounds + 1, by=answer.by or question.way.name, objection=None)
        # Masked by itself, since the sentence that quotes it can make a password look like prose.
        note = answer.note and f"Their note: {question.mask(answer.note)}"
        if not answer.approved:
            return heard._replace(refusal="rejected", detail=note)
        is_edit = about != question.request.digest
        return heard._replace(
            about=about,
            asks=frozenset(question.asks).union(self.asks if about == self.about else ()),
            edited=self.edited or is_edit,
            detail=note if is_edit else self.detail,
            for_session=answer.for_session,
        )

    def unanswered(self, ending: Unanswered) -> "Consent":
        detail = f"Its request is {ending.heard.requests[-1]}" if ending.status == "pending" else None
        if ending.status == "outdated":
            detail = self.objection or _OUTDATED
        return self.hearing(ending.heard)._replace(refusal=ending.status, detail=detail)

    def remembered(self, judgement: Judgement) -> tuple[str, ...]:
        """What is approved for the whole session, with this call and its asks added."""
        new = sorted(_session_keys(judgement).difference(_remembered(judgement)))
        added = (f"{key} {self.by:.200}" for key in new)
        return (*judgement.case.view.session.remembered, *added)[-_REMEMBERED:]


UNASKED = Consent()


def subject(case: Case) -> str:
    """What an answer is about: this agent, tool and arguments, in this session, context and folder."""
    call, reading = case.call, case.reading
    folder = reading.base if reading.files or reading.scripts else None
    # An answer from before the policy named a requester may be that person's own.
    requester = case.policy.settings.approvals.requester or ""
    return Snapshot(call.context).digest(f"{(call.session, call.plugin, folder)!r} {case.digest} {requester}")


def round_for(judgement: Judgement, objection: str | None = None) -> Round:
    """The reasons to show a person, and the key of each ask."""
    asks = judgement.obstacles
    reasons = [_explained(ask, judgement) for ask in asks]
    return Round([*reasons, objection] if objection else reasons, list(map(_key, asks)))


def brief_reasons(judgement: Judgement) -> list[str]:
    """For a prompt with little room. A long rule gives way to its place, and the cause comes before it."""
    reasons = []
    for ask in judgement.obstacles:
        is_long = len(ask.rule) > _BRIEF_RULE and limit_behind(ask, judgement.case)
        place = ask.source if is_long else f"{ask.rule}, at {ask.source}"
        notes = ask.detail if ask.step == "default" else "; ".join(filter(None, (place, ask.detail)))
        said = with_cause(judgement.mask(reason_of(ask)), ASK, judgement.cause(ask))
        reasons.append(f"{said} ({judgement.mask(notes)})" if notes else said)
    return reasons


def quorum_for(judgement: Judgement) -> Quorum:
    needs = dict.fromkeys(ask.approvers for ask in judgement.obstacles if ask.approvers)
    requester = requester_of(judgement.case)
    return Quorum(tuple(needs), requester and name_digest(requester), judgement.case.spans_conversations)


def remembered_by(judgement: Judgement) -> str:
    """Who approved these asks for the session. Empty where that was not kept."""
    names = _remembered(judgement)
    return ", ".join(sorted({names[key] for key in _session_keys(judgement)} - {""}))


def is_with_a_person(judgement: Judgement, queue: Queue) -> bool:
    """Whether an identical call has already put these asks to a person, so that this one asks nothing new."""
    settings = judgement.case.policy.settings
    if judgement.effect is not ASK:
        return False
    if settings.denial_scope == "asks" and UNASKED.status(judgement):
        return True
    return "queue" in settings.approvals.via and queue.holds(_request(judgement, round_for(judgement)))


def _request(judgement: Judgement, shown: Round) -> ApprovalRequest:
    call = judgement.case.call
    return ApprovalRequest(
        call.tool,
        as_json(masked(judgement, call.args)),
        call.agent,
        call.session,
        as_json(masked(judgement, call.context)),
        tuple(shown.reasons),
        subject(judgement.case),
        judgement.case.policy.settings.approvals.timeout,
    )


def _key(ask: Finding) -> str:
    """Identifies an ask, without its rule's line, which moves when the policy is edited above it."""
    key = digest(repr((ask.step, ask.immune, ask.rule, ask.reason, _LINE.sub("", ask.source))))
    return f"{key} {ask.overrun.total}" if ask.overrun else key


def _remembered(judgement: Judgement) -> dict[str, str]:
    """The name of the approver for each of the session's keys."""
    return dict(each.partition(" ")[::2] for each in judgement.case.view.session.remembered)


def _session_keys(judgement: Judgement) -> set[str]:
    about = subject(judgement.case)
    return {digest(f"{about} {_key(ask)}") for ask in judgement.obstacles if not ask.overrun}


def _explained(ask: Finding, judgement: Judgement) -> str:
    rule = ask.rule if ask.step == "default" else f"{ask.rule}, at {ask.source}"
    rule += f"; {ask.detail}" if ask.detail else ""
    text = judgement.mask(f"{ask.reason} ({rule})" if ask.reason else rule)
    # The queue knows a request by all that comes before the cause.
    text, cause = text.replace(BECAUSE, f",{BECAUSE[1:]}"), judgement.cause(ask)
    return f"{text}{BECAUSE}{cause.text}" if cause.text and cause.adds_to_rule else text
