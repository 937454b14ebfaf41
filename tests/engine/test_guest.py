"""Tipstaff in a host application: it keeps off the event loop and out of the application's threads."""

import asyncio
import dataclasses
import multiprocessing
import queue
import sqlite3
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from contextvars import ContextVar

import pytest
from pydantic import BaseModel

from tests.support.fake_secrets import GITHUB
from tests.support.recording import records
from tests.support.wire import Wire
from tipstaff import Governor, ToolDenied, hookimpl
from tipstaff._base import bulk, threads
from tipstaff._engine import drivers
from tipstaff._engine.running import Running
from tipstaff._state import postgres, sqlite
from tipstaff.integration import AgentRun, Roster, Terms

OPEN = {"tier": "autonomous", "rules": [{"ask": "pay"}]}
SQLITE = "sqlite:///state.db"
TEXT = "Some words.\n" * 2000 + GITHUB
HANG = 20


class Page(BaseModel):
    text: str


@dataclasses.dataclass(slots=True)
class Slotted:
    text: str


@pytest.fixture
def off_loop(monkeypatch):
    """For each time that a result or an error is checked, whether that was away from the event loop."""
    seen = []

    def spy(owner, name):
        real = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *a: (seen.append(not threads.loop_is_running()), real(*a))[1])

    spy(Running, "succeeded"), spy(Running, "failed"), spy(drivers._Flow, "feed")
    return seen


@contextmanager
def stuck(state, sink=lambda record: None):
    """A governor whose calls of the tool `stuck` cannot be judged until the event is set."""
    freed = threading.Event()

    @hookimpl
    def tipstaff_rules(call):
        if call.tool == "stuck":
            freed.wait(HANG)

    @hookimpl
    def tipstaff_audit(record):
        sink(record)

    with closing(Governor.from_dict(OPEN, state=state, providers=[tipstaff_rules, tipstaff_audit])) as made:
        try:
            yield made, freed
        finally:
            freed.set()


def many(governor, tool, ran, count):
    calls = (governor.acall(tool, lambda n: ran.append(n), {"n": n}, session=f"s{n}") for n in range(count))
    return asyncio.gather(*calls, return_exceptions=True)


@pytest.mark.parametrize(
    "large",
    [TEXT, TEXT.encode(), [{"n": n} for n in range(500)] + [GITHUB], Page(text=TEXT), (Slotted(TEXT),)],
    ids=lambda value: type(value).__name__,
)
async def test_only_a_large_result_leaves_the_loop(off_loop, large):
    governor = Governor.from_dict(OPEN)
    for result in "small", [{"n": 1}], Page(text="small"), None:
        assert await governor.acall("read", lambda n, result=result: result, {"n": repr(result)}) == result
    assert GITHUB not in str(await governor.acall("read", lambda: large, {}))
    assert off_loop == [False] * 4 + [True]


async def test_only_a_large_error_or_chunk_leaves_the_loop(off_loop):
    governor = Governor.from_dict(OPEN)

    def fail(size):
        raise ValueError("It failed.") from OSError(TEXT[-size:])

    @governor.tool
    async def read():
        yield "small\n"
        yield TEXT

    for size in 50, len(TEXT):
        with pytest.raises(ValueError):
            await governor.acall("fail", fail, {"size": size})
    assert GITHUB not in "".join([chunk async for chunk in read()])
    assert off_loop == [False, True, False, True]


async def test_large_rows_are_judged_off_the_loop_with_the_callers_context():
    user, seen = ContextVar("user"), []

    @hookimpl
    def tipstaff_rules(call):
        seen.append((threads.loop_is_running(), user.get()))

    governor = Governor.from_dict(OPEN, providers=[tipstaff_rules])
    user.set("ann")
    for count in 2, 2000:
        assert await governor.acall("save", lambda rows: len(rows), {"rows": [{"n": 1}] * count}) == count
    assert seen == [(True, "ann"), (False, "ann")]


def test_weighing_ends_at_once_for_shared_and_circular_values():
    shared, circle = [], []
    for _ in range(40):
        shared = [shared, shared]
    circle.append(circle)
    assert min(bulk.weight(shared), bulk.weight(circle)) > bulk.LARGE


async def test_a_stream_that_never_waits_lets_other_tasks_run(monkeypatch):
    monkeypatch.setattr(bulk, "_TURN_SECONDS", -1)
    events = []

    @Governor.from_dict(OPEN).tool
    async def read():
        asyncio.get_running_loop().call_soon(events.append, "another task")
        yield "a\n"

    async for chunk in read():
        events.append(chunk)
    assert events == ["another task", "a\n"]


async def test_with_postgresql_frozen_calls_are_denied_and_the_application_goes_on(postgres_url, monkeypatch):
    monkeypatch.setattr("tipstaff._state.postgres_connection.ANSWER_SECONDS", 0.5)
    monkeypatch.setattr(postgres, "LOCK_SECONDS", 0.5)
    monkeypatch.setattr(threads, "PATIENCE_SECONDS", 0)
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(1))
    ran = []
    with Wire(postgres_url) as wire:
        governor = Governor.from_dict(OPEN, state=f"{wire.url}&connect_timeout=2")
        await governor.acall("read", str, {})
        wire.freeze()
        calls = many(governor, "write", ran, 300)
        await asyncio.sleep(0)
        assert await asyncio.to_thread(calls.done) is False
        assert {each.decision.source for each in await calls} == {"state"}
        assert wire.connections <= 2 * threads.STORE.threads  # Most gave up without a try of their own.
        wire.thaw()
        assert await governor.acall("read", lambda: "back", {}) == "back"
        governor.close()
    assert ran == []


async def test_a_listing_on_a_locked_store_waits_once_and_never_on_the_loop(app, monkeypatch):
    monkeypatch.setattr(sqlite, "LOCK_SECONDS", 0.2)
    monkeypatch.setattr(threads, "PATIENCE_SECONDS", 0)
    terms = Terms(governor := Governor.from_dict(OPEN, state=SQLITE))
    await governor.acall("read", str, {})
    store, on_loop = governor._engine.store, []
    entry, swap, writes = store.entry, store.swap, []
    store.swap = lambda *change: (writes.append(change), swap(*change))[1]
    store.entry = lambda *key: (on_loop.append(threads.loop_is_running()), entry(*key))[1]
    with closing(sqlite3.connect("state.db", isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        tools = [Roster().governance(terms, f"tool{number}") for number in range(50)]
        assert await AgentRun(terms).shown(tools) == tools
        await asyncio.wrap_future(threads.submit(store, threads.NOTES, str))
    assert on_loop == [False] * 50 and len(writes) == 1
    Roster().governance(terms, "later")
    governor.close()
    assert [key.partition("\t")[2] for key, _ in store.entries("tool")] == ["later"]


async def test_a_call_that_gets_no_verdict_in_time_is_denied_and_never_runs(app, monkeypatch):
    monkeypatch.setattr(drivers, "DENY_SECONDS", 0.05)
    ran, log, count = [], queue.SimpleQueue(), threads.STORE.threads + 5
    with stuck(SQLITE, log.put) as (governor, freed):
        refusals = await many(governor, "stuck", ran, count)
        assert all(isinstance(each, ToolDenied) and each.decision.source == "state" for each in refusals)
        assert [log.get(timeout=HANG)["verdict"] for _ in refusals] == ["deny"] * count
        freed.set()
        late = [log.get(timeout=HANG) for _ in range(2 * count)]
    assert [each["outcome"] for each in late if each["kind"] == "outcome"] == ["cancelled"] * count
    assert ran == []


async def test_one_stuck_store_holds_up_no_other(app):
    ran, count = [], threads.STORE.threads + 5
    with stuck(SQLITE) as (governor, freed), stuck("sqlite:///other.db") as (other, _):
        calls = many(governor, "stuck", ran, count)
        assert await asyncio.create_task(other.acall("read", lambda: "ok", {})) == "ok"
        assert ran == []
        freed.set()
        assert await calls == [None] * count


@pytest.mark.parametrize("text", ["small", "word " * 14_000], ids=len)
async def test_calls_that_wait_for_one_session_hold_up_no_other(postgres_url, text):
    governor, worker = (Governor.from_dict(OPEN, state=postgres_url) for _ in range(2))
    ran = []
    with closing(governor), closing(worker):
        with worker._engine.store.transaction("", "busy"):
            calls = asyncio.gather(
                *(
                    governor.acall("write", lambda n, t: ran.append(n), {"n": n, "t": text}, session="busy")
                    for n in range(40)
                )
            )
            free = governor.acall("read", lambda t: t, {"t": text}, session="free")
            assert await asyncio.create_task(free) == text
            assert ran == []
        await calls
    assert sorted(ran) == list(range(40))


async def test_approvers_that_wait_use_up_no_thread_that_a_verdict_needs(app):
    count, ran = threads.STORE.threads + 5, []
    asked, answered = threading.Semaphore(0), threading.Event()
    governor = Governor.from_dict(
        OPEN, state=SQLITE, approver=lambda _: asked.release() or answered.wait(HANG)
    )
    calls = many(governor, "pay", ran, count)
    assert await asyncio.to_thread(lambda: all(asked.acquire(timeout=HANG) for _ in range(count)))
    assert (await governor.acall("read", lambda: "ok", {}), ran) == ("ok", [])
    answered.set()
    assert await calls == [None] * count


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_gets_threads_of_its_own(app):
    governor = Governor.from_dict(OPEN, state=SQLITE)

    def call(name):
        asyncio.run(governor.acall(name, (app / name).touch, {}))

    call("parent")
    (child := multiprocessing.get_context("fork").Process(target=call, args=["child"])).start()
    child.join(HANG)
    assert (app / "child").exists()


@pytest.mark.slow
def test_a_stuck_thread_does_not_keep_the_program_alive(app):
    program = f"""
import asyncio, threading, tipstaff
judging = threading.Event()
@tipstaff.hookimpl
def tipstaff_rules():
    judging.set()
    threading.Event().wait()
governor = tipstaff.Governor.from_dict({OPEN}, state={SQLITE!r}, providers=[tipstaff_rules])
async def main():
    task = asyncio.create_task(governor.acall("t", print, {{}}))
    await asyncio.to_thread(judging.wait)
asyncio.run(main())
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, timeout=HANG)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")


class Agreeable(str):
    __hash__ = str.__hash__

    def __eq__(self, other):
        return True


class Incomparable:
    def __eq__(self, other):
        raise ValueError


class Fresh(float):
    """Each copy of it is a new float."""


@pytest.mark.parametrize(
    "beside", ["text", b"bytes", float("nan"), Fresh("nan"), (Incomparable(),)], ids=range(5)
)
@pytest.mark.parametrize(
    ("judged", "then"), [("ann", "eve"), (1, True), (1, 1.0), ("ann", Agreeable("eve")), ("ann", "ann")]
)
async def test_arguments_that_change_after_they_were_judged_never_reach_the_tool(app, beside, judged, then):
    to, ran, log = [judged], [], []

    def sink(record):
        to[0] = then
        log.append(record)

    with stuck(SQLITE, sink) as (governor, _), suppress(ToolDenied):
        await governor.acall("send", lambda to, beside: ran.append(to), {"to": to, "beside": beside})
    if then is judged:
        assert ran == [[judged]]
    else:
        assert ran == []
        assert [each.get("verdict") or each["outcome"] for each in log] == ["allow", "cancelled", "deny"]
        assert "changed the arguments" in log[-1]["reason"]


@pytest.mark.parametrize(
    "changed", [[{"a": 1}, {"b": True}], [{"a": 1}, {"c": 1}], [{"a": 1, "b": 1}, {}], [{"a": 1}]], ids=str
)
async def test_rows_that_change_after_they_were_judged_never_reach_the_tool(app, changed):
    rows, ran = [{"a": 1}, {"b": 1}], []
    with stuck(SQLITE, lambda _: rows.__setitem__(slice(None), changed)) as (governor, _):
        with pytest.raises(ToolDenied):
            await governor.acall("save", lambda rows: ran.append(rows), {"rows": rows})
        assert ran == []


async def cancelled_at(reached, freed, call):
    task = asyncio.ensure_future(call)
    assert await asyncio.to_thread(reached.wait, HANG)
    task.cancel()
    await asyncio.wait([task])
    freed.set()


async def test_a_stream_that_is_cancelled_while_it_marks_its_session_has_an_outcome(app, monkeypatch):
    reached, freed, log, ran = threading.Event(), threading.Event(), queue.SimpleQueue(), []
    monkeypatch.setattr(Running, "mark_session", lambda _: reached.set() or freed.wait(HANG))
    with stuck(SQLITE, log.put) as (governor, _):

        @governor.tool
        async def read():
            yield ran.append("read")

        await cancelled_at(reached, freed, anext(read()))
        assert (log.get(timeout=HANG)["verdict"], log.get(timeout=HANG)["outcome"]) == ("allow", "cancelled")
    assert ran == []


async def test_an_ask_that_is_cancelled_while_it_is_judged_is_in_the_log_after_closing(app):
    reached, freed, ran = threading.Event(), threading.Event(), []

    @hookimpl
    def tipstaff_rules(call):
        reached.set()
        freed.wait(HANG)

    governor = Governor.from_dict(OPEN, state=SQLITE, providers=[tipstaff_rules], approver=ran.append)
    await cancelled_at(reached, freed, governor.acall("pay", lambda: ran.append("pay"), {}))
    governor.close()
    assert (records(governor, "approval", "ran"), ran) == ([("cancelled", False)], [])


async def test_closing_waits_for_the_sinks_to_hear_of_a_late_denial(app, monkeypatch):
    monkeypatch.setattr(drivers, "DENY_SECONDS", 0.05)
    heard, ran = [], []

    def slow_sink(record):
        if record.get("verdict") == "deny":
            time.sleep(0.3)
            heard.append(record["source"])

    with stuck(SQLITE, slow_sink) as (governor, _):
        await many(governor, "stuck", ran, 1)
    assert (heard, ran) == (["state"], [])


async def test_calls_inside_calls_never_run_out_of_threads(app):
    ran = []
    with stuck(SQLITE) as (governor, _):

        async def nest(n, depth):
            if depth:
                await governor.acall("nest", nest, {"n": n, "depth": depth - 1}, session=f"s{n % 2}")
            else:
                governor.call("last", lambda n: ran.append(n), {"n": n}, session=f"s{n % 2}")

        await asyncio.gather(*(nest(n, 3) for n in range(24)))
    assert sorted(ran) == list(range(24))
