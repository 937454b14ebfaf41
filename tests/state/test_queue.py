"""The approval queue, on every store."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from tests.support.watch import HANG, Watch
from tipstaff._approvals import lookout
from tipstaff._approvals.queue import Queue
from tipstaff._approvals.quorum import ANYONE
from tipstaff._approvals.request import Answer, ApprovalRequest, Unanswered
from tipstaff._approvals.ticket import NotWaiting, Ticket
from tipstaff._approvals.waiting import Wait
from tipstaff._errors import StateError
from tipstaff._state.opening import open_store

REQUEST = ApprovalRequest("refund", {"amount": 250}, "bot", "s", {"role": "clerk"}, ("Over 100.",), "digest")
YES = Answer(True, for_session=True, args={"amount": 99}, by="ann")


@pytest.fixture
def queue(store, monkeypatch):
    monkeypatch.setattr(lookout, "POLL_SECONDS", 0.01)
    return Queue(store)


@pytest.fixture
def next_ticket(store, queue):
    watch = Watch(store)
    return lambda: watch.until(queue.waiting)[0]


def ask(queue, request, *, timeout, keep):
    [answer] = Wait(queue, request, timeout, keep).result().answers
    return answer


def pending(queue, request=REQUEST, keep=60):
    with pytest.raises(Unanswered) as raised:
        ask(queue, request, timeout=0, keep=keep)
    assert raised.value.status == "pending"
    return raised.value.heard.requests[-1]


def test_a_waiting_call_gets_its_answer(queue, next_ticket):
    with ThreadPoolExecutor() as threads:
        asked = threads.submit(ask, queue, REQUEST, timeout=20, keep=60)
        ticket = next_ticket()
        assert ticket.request == REQUEST
        queue.answer(ticket.id, YES)
    assert (asked.result(), queue.waiting()) == (YES, [])


async def test_a_task_gets_its_answer_and_a_cancelled_one_withdraws(queue, next_ticket):
    asked = asyncio.create_task(Wait(queue, REQUEST, 20, 60).aresult())
    queue.answer((await asyncio.to_thread(next_ticket)).id, YES)
    assert (await asked).answers == (YES,)
    asked = asyncio.create_task(Wait(queue, REQUEST, 20, 60).aresult())
    await asyncio.to_thread(next_ticket)
    asked.cancel()
    with pytest.raises(asyncio.CancelledError):
        await asked
    assert queue.waiting() == []


def test_a_request_is_withdrawn_when_its_time_is_up(queue):
    with pytest.raises(Unanswered, match="timeout"):
        ask(queue, REQUEST, timeout=0.05, keep=60)
    assert queue.waiting() == []


def test_a_caller_that_gives_up_leaves_the_request_for_one_that_is_pending(queue):
    id = pending(queue)
    with pytest.raises(Unanswered, match="timeout"):
        ask(queue, REQUEST, timeout=0.05, keep=60)
    assert [ticket.id for ticket in queue.waiting()] == [id]


def test_a_later_identical_call_uses_the_answer_once(queue):
    id = pending(queue)
    assert pending(queue) == id
    queue.answer(id, YES)
    assert ask(queue, REQUEST, timeout=0, keep=60) == YES
    assert pending(queue) != id
    with pytest.raises(NotWaiting):
        queue.answer(id, YES)


def test_an_answer_fits_no_other_call(queue):
    queue.answer(pending(queue), YES)
    changes = [{name: "other"} for name in ("agent", "session", "tool", "digest")] + [{"reasons": ("New.",)}]
    assert len({pending(queue, replace(REQUEST, **change)) for change in changes}) == 5


def test_one_of_many_identical_calls_uses_the_answer(queue):
    def try_it(_):
        try:
            return ask(queue, REQUEST, timeout=0, keep=60)
        except Unanswered:
            return None

    queue.answer(pending(queue), YES)
    with ThreadPoolExecutor(6) as threads:
        assert list(filter(None, threads.map(try_it, range(6)))) == [YES]
    assert len(queue.waiting()) == 1


def test_when_people_answer_at_once_one_wins_and_the_rest_are_told_who(queue):
    def answer(name):
        try:
            return queue.answer(id, Answer(name < "c", by=name)).answer.by, "won"
        except NotWaiting as late:
            return late.answer.by, "told"

    id = pending(queue)
    with ThreadPoolExecutor(4) as threads:
        results = sorted(threads.map(answer, "abcd"))
    winner = ask(queue, REQUEST, timeout=0, keep=60).by
    assert [answer("e"), *results] == [(winner, "told")] * 4 + [(winner, "won")]


def test_requests_and_answers_expire(queue, monkeypatch):
    other = replace(REQUEST, digest="other")
    unanswered, answered = pending(queue), pending(queue, other)
    queue.answer(answered, YES)
    later = time.time() + 61
    monkeypatch.setattr(time, "time", lambda: later)
    with pytest.raises(NotWaiting, match="expired"):
        queue.answer(unanswered, YES)
    assert pending(queue, other) != answered


def test_an_answer_that_names_nobody_is_the_programs(queue):
    assert queue.answer(pending(queue), Answer(True)).answer.by == "program"


def test_a_wait_rides_out_a_server_restart(postgres_server, postgres_url):
    store = open_store(postgres_url)
    queue, watch = Queue(store), Watch(store)
    with ThreadPoolExecutor() as threads:
        asked = threads.submit(ask, queue, REQUEST, timeout=20, keep=60)
        ticket = watch.until(queue.waiting)[0]
        # The request can be read a moment before its caller learns that it was stored.
        assert watch.swapped.wait(HANG)
        postgres_server.stop()
        assert watch.read_failed.wait(HANG)
        postgres_server.start()
        queue.answer(ticket.id, YES)
    assert asked.result() == YES


def test_arguments_that_json_cannot_hold_are_described():
    request = replace(REQUEST, args={"data": b"\xff", "ratio": float("nan"), "by": {(1, 2): ("a",)}})
    stored = Ticket.loads(Ticket.new(request, 1, ANYONE).dumps())
    assert stored.request.args == {"data": "b'\\xff'", "ratio": "nan", "by": {"(1, 2)": ["a"]}}


@pytest.mark.parametrize(
    ("text", "cause"), [('{"version": 3}', "format 3"), ("[]", "damaged"), ("{", "damaged")]
)
def test_an_unreadable_ticket_is_refused(text, cause):
    with pytest.raises(StateError, match=cause):
        Ticket.loads(text)
