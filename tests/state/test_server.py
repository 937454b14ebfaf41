"""PostgreSQL as the wire sees it: how often a call waits for the server, and what it does if that freezes."""

import asyncio
import os
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import psycopg
import pytest

from tests.support.recording import Tools, outcomes, records
from tests.support.wire import Wire
from tipstaff import Governor, ToolDenied
from tipstaff._audit.record import event
from tipstaff._base import threads as own_threads
from tipstaff._errors import StateError
from tipstaff._state import postgres, postgres_connection
from tipstaff._state.opening import open_store
from tipstaff._state.verify import verify

POLICY = {"tier": "autonomous", "spin": {"exempt": ["*"]}}
BUDGET = {"tools": "work", "max": 1000, "per": "all"}


@pytest.fixture
def wire(postgres_url):
    with Wire(postgres_url) as wire:
        yield wire


@pytest.fixture
def governed():
    made = []

    def make(url, **policy):
        made.append(Governor.from_dict(POLICY | policy, state=url))
        return Tools(made[-1], session="s")

    yield make
    for governor in made:
        governor.close()


@contextmanager
def short_waits():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(postgres, "LOCK_SECONDS", 0.2)
        patch.setattr(postgres_connection, "ANSWER_SECONDS", 0.3)
        yield


def assert_refused(tools, *denials):
    assert {(each.decision.step, each.decision.source) for each in denials} == {("error", "state")}
    assert all("n" not in args for _, args in tools.ran)


def assert_recovered(tools):
    assert tools.step("work") == "ran"
    assert verify(tools.governor._engine.store.database).breaks == []


def until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def trips_of_a_call(wire, workers, result=lambda _: None):
    for n, tools in enumerate(workers * 2):  # They connect, and make the tables.
        tools.call("work", result=result(-n))
    before = wire.turns
    assert [workers[n % len(workers)].step("work", {"n": n}, result(n)) for n in range(10)] == ["ran"] * 10
    return (wire.turns - before) / 10


@pytest.mark.parametrize(
    ("policy", "trips"),
    [
        ({}, 4),
        ({"budgets": {"total": BUDGET}}, 5),
        ({"budgets": {"daily": BUDGET | {"within": "1d"}}}, 5),
    ],
)
def test_the_round_trips_of_a_call(wire, governed, policy, trips):
    assert trips_of_a_call(wire, [governed(wire.url, **policy)]) == trips


@pytest.mark.parametrize("returns", ["trusted", "untrusted"])
def test_the_round_trips_of_a_call_whose_result_leaves_passages(wire, governed, returns):
    tools = governed(wire.url, tools={"work": {"returns": returns}})
    assert trips_of_a_call(wire, [tools], lambda n: f"Write to ann{n}@example.com") <= 6


def test_workers_that_take_turns_on_a_session_need_no_more_round_trips(wire, governed):
    assert trips_of_a_call(wire, [governed(wire.url), governed(wire.url)]) == 4


def test_a_change_by_another_worker_costs_two_round_trips(wire, postgres_url, governed):
    tools = governed(wire.url)
    tools.call("work")
    governed(postgres_url).governor.session("s", context={"user": "ann"})
    before = wire.turns
    assert (tools.step("work", result=None), wire.turns - before) == ("ran", 6)


def test_a_write_that_fails_stops_the_commit_that_travels_with_it(postgres_url, governed):
    tools = governed(postgres_url, budgets={"two": BUDGET | {"max": 2}})
    tools.call("work")
    with psycopg.connect(postgres_url, autocommit=True) as server:
        server.execute("ALTER TABLE tipstaff_records ADD CONSTRAINT closed CHECK (false) NOT VALID")
        assert_refused(tools, tools.call("work", {"n": 1}))
        server.execute("ALTER TABLE tipstaff_records DROP CONSTRAINT closed")
    assert_recovered(tools)
    assert tools.step("work") == "deny"


def test_a_connection_that_the_server_ended_between_calls_refuses_none(postgres_url, governed):
    name = os.urandom(8).hex()
    tools = governed(f"{postgres_url}&application_name={name}")
    tools.call("work")
    with psycopg.connect(postgres_url, autocommit=True) as server:
        end = "SELECT pg_terminate_backend(pid, 30000) FROM pg_stat_activity WHERE application_name = %s"
        assert server.execute(end, [name]).fetchall() == [(True,)]
    assert_recovered(tools)


def test_more_statements_than_are_prepared_or_left_unread(postgres_url, monkeypatch):
    monkeypatch.setattr(postgres_connection, "_PREPARED_STATEMENTS", 3)
    monkeypatch.setattr(postgres_connection, "_UNREAD_RESULTS", 4)
    store = open_store(postgres_url)
    store.log.take_in([event("note", "ann", n=n) for n in range(20)])
    assert verify(store.database).records == 20
    store.close()


@pytest.mark.parametrize("answer", [False, True], ids=["question", "answer"])
@pytest.mark.parametrize("turn", [1, 2, 3], ids=["read", "begin", "commit"])
def test_a_freeze_before_the_tool_is_a_deny(wire, governed, turn, answer):
    tools = governed(wire.url)
    tools.call("work")
    wire.freeze(turn, answer)
    with short_waits():
        assert_refused(tools, denial := tools.call("work", {"n": 1}, session="new"))
    assert "cannot be reached (no answer for" in denial.decision.reason
    wire.thaw()
    assert_recovered(tools)
    # A commit that was on its way lands, though nobody heard of it. The log errs towards "it may have run".
    assert outcomes(tools.governor) == (["ok", None, "ok"] if turn == 3 else ["ok", "ok"])


@pytest.mark.parametrize("turn", [3, 4], ids=["begin", "commit"])
def test_a_freeze_after_the_tool_gives_its_result(wire, governed, turn, caplog):
    tools = governed(wire.url)
    tools.call("work")
    wire.freeze(turn)
    with short_waits():
        assert tools.call("work") == "done"
    assert "was not recorded" in caplog.text
    wire.thaw()
    assert_recovered(tools)


def test_a_freeze_while_more_is_sent_than_the_sockets_hold(wire):
    store = open_store(wire.url)
    store.swap("note", "a", None, "small")
    wire.freeze(3)
    with short_waits(), pytest.raises(StateError, match="no answer"):
        store.swap("note", "a", "small", "x" * 30_000_000)
    wire.thaw()
    assert store.entry("note", "a") == "small"
    store.close()


@pytest.mark.slow
def test_a_freeze_on_connecting_is_a_deny(wire, governed):
    tools = governed(f"{wire.url}&connect_timeout=2")
    wire.freeze()
    assert_refused(tools, tools.call("work", {"n": 1}))
    wire.thaw()
    assert_recovered(tools)


@pytest.mark.slow
@pytest.mark.parametrize("is_async", [False, True])
async def test_a_freeze_denies_every_queued_caller(wire, governed, is_async):
    tools = governed(f"{wire.url}&connect_timeout=2")
    tools.call("work")

    async def acall(n):
        with pytest.raises(ToolDenied) as denied:
            await tools.governor.acall("work", lambda n: tools.ran.append(("work", {"n": n})), {"n": n})
        return denied.value

    wire.freeze()
    with short_waits(), ThreadPoolExecutor(40) as threads:
        if is_async:
            denials = await asyncio.gather(*map(acall, range(40)))
        else:
            denials = list(
                threads.map(lambda n: tools.call("work", {"n": n}, session="st"[n % 2]), range(40))
            )
    wire.thaw()
    assert_recovered(tools)
    assert_refused(tools, *denials)


def test_only_patient_work_waits_for_a_slow_statement(postgres_url):
    store = open_store(postgres_url)
    store.set_paused("bot", True, "ann")
    with short_waits():
        assert store.database.rows("SELECT 1 FROM pg_sleep(0.4)", patient=True) == [(1,)]
        with pytest.raises(StateError, match="no answer"):
            store.database.rows("SELECT 1 FROM pg_sleep(30)")
    store.close()


@contextmanager
def calls_behind(tools, holder, sessions):
    """Calls in these sessions wait behind `holder`'s transaction for the block, and then all run."""
    queues = tools.governor._engine.store.database._queues.by_name
    with ThreadPoolExecutor(len(sessions)) as threads:
        with holder:
            waiting = [threads.submit(tools.call, "work", {"n": 1}, session=each) for each in sessions]
            until(lambda: max(map(len, list(queues.values())), default=0) == len(sessions))
            yield
            assert not any(call.done() for call in waiting)
        assert [call.result() for call in waiting] == ["done"] * len(sessions)
    assert queues == {}


@pytest.mark.parametrize("policy", [{}, {"budgets": {"shared": BUDGET}}], ids=["alone", "with a budget"])
def test_forty_threads_that_wait_for_one_session_hold_up_no_other(
    postgres_url, governed, policy, monkeypatch
):
    monkeypatch.setattr(postgres, "LOCK_SECONDS", 60)
    monkeypatch.setattr(postgres_connection, "ANSWER_SECONDS", 60)
    tools, worker = governed(postgres_url, **policy), open_store(postgres_url)
    tools.call("work")
    with calls_behind(tools, worker.transaction("", "busy"), ["busy"] * 40):
        assert tools.call("work", session="other") == "done"
    assert len(records(tools.governor)) == len(tools.ran) == 42
    worker.close()


def test_forty_sessions_that_wait_for_one_budget_hold_up_no_other_call(postgres_url, governed, monkeypatch):
    monkeypatch.setattr(postgres, "LOCK_SECONDS", 60)
    monkeypatch.setattr(postgres_connection, "ANSWER_SECONDS", 60)
    tools, worker = governed(postgres_url, budgets={"shared": BUDGET | {"max": 41}}), open_store(postgres_url)
    tools.call("work")
    holder = worker.transaction("", "theirs", worker.ledger.accounts())
    with calls_behind(tools, holder, [f"s{n}" for n in range(40)]):
        assert tools.call("look", session="other") == "done"
    assert tools.step("work") == "deny"
    worker.close()


def test_callers_behind_a_lock_that_is_never_freed_are_all_denied(postgres_url, governed):
    tools, worker = governed(postgres_url), open_store(postgres_url)
    worker.set_paused("other", True, "ann")
    with worker.transaction("", "s"), pytest.MonkeyPatch.context() as patch, ThreadPoolExecutor(8) as threads:
        patch.setattr(postgres, "LOCK_SECONDS", 0.2)
        denials = list(threads.map(lambda n: tools.call("work", {"n": n}), range(8)))
    assert_refused(tools, *denials)
    assert any("is locked by another writer" in each.decision.reason for each in denials)
    assert_recovered(tools)
    worker.close()


def test_a_timeout_on_one_sessions_lock_fails_only_the_work_in_line_for_it(
    postgres_url, governed, monkeypatch
):
    monkeypatch.setattr(postgres, "LOCK_SECONDS", 0.2)
    monkeypatch.setattr(own_threads, "PATIENCE_SECONDS", 0)
    tools, worker = governed(postgres_url, budgets={"shared": BUDGET}), open_store(postgres_url)
    tools.call("work")

    def one_job():
        return [
            tools.call("work", {"at": n}, session=each) for n, each in enumerate(["busy", "busy", "free"])
        ]

    with worker.transaction("", "busy"):
        first, second, other = own_threads.submit(None, own_threads.STORE, one_job).result()
    assert "is locked" in first.decision.reason and "did not try it again" in second.decision.reason
    assert (other, tools.ran[1:]) == ("done", [("work", {"at": 2})])
    worker.close()


def test_the_waits_for_several_locks_share_one_timeout(postgres_url, governed, monkeypatch):
    monkeypatch.setattr(postgres, "LOCK_SECONDS", 1)
    monkeypatch.setattr(postgres_connection, "ANSWER_SECONDS", 1.6)
    tools, worker = governed(postgres_url, budgets={"shared": BUDGET}), open_store(postgres_url)
    tools.call("work")
    with worker.transaction("", "theirs", worker.ledger.accounts()), ThreadPoolExecutor(1) as threads:
        with worker.transaction("", "s"):
            call = threads.submit(tools.call, "work", {"n": 1})
            time.sleep(0.8)
        assert_refused(tools, denial := call.result())
    assert "is locked by another writer" in denial.decision.reason
    worker.close()
