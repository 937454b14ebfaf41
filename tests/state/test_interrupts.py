"""Ctrl-C, or a timeout's signal, at any bytecode of a call leaves no lock, transaction or connection held."""

import random
import sqlite3
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import count

import pytest

from tests.support.cli_run import tipstaff
from tests.support.recording import Tools, records
from tipstaff import Governor
from tipstaff._state import postgres
from tipstaff._state.opening import default_url, open_store

# Where locks are taken. The rest of a call is sampled more thinly.
STATE_CODE = ("/_state/", "/_fork.py", "/_interrupts.py", "/contextlib.py", "/threading.py")
# Not interrupted: the locks and finalizers of these are beyond Tipstaff's reach.
NOT_OURS = ("/logging/", "/opentelemetry/", "importlib", "weakref", "/_pytest/", "/tests/")


def traced(work, on_step):
    """Run `work`, and call `on_step` with the file's name before each bytecode."""

    def step(frame, event, _):
        if event == "opcode":
            on_step(frame.f_code.co_filename)
        return step

    def enter(frame, *_):
        if not any(part in frame.f_code.co_filename for part in NOT_OURS):
            frame.f_trace, frame.f_trace_opcodes = step, True
            return step
        return None

    before = sys.gettrace()
    sys._getframe().f_trace_opcodes = True  # Python 3.12 reports no bytecodes without it.
    sys.settrace(enter)
    try:
        work()
    finally:
        sys.settrace(before)


def interrupted(work, position, error):
    """Whether `work` was long enough to be interrupted. `error` keeps its traceback, as a REPL's does."""
    steps = count()

    def on_step(_):
        if next(steps) == position:
            raise error

    try:
        traced(work, on_step)
    except type(error) as raised:
        assert raised is error
    return next(steps) > position


def bytecodes(work):
    """The file of each bytecode that `work` runs."""
    traced(work, (files := []).append)
    return files


def positions(work, number):
    files = min((bytecodes(work) for _ in range(3)), key=len)
    weights = [10 if any(part in name for part in STATE_CODE) else 1 for name in files]
    return random.Random(0).choices(range(len(files)), weights, k=number)


@pytest.fixture
def elsewhere():
    """Runs a function in another thread, which a lock that this one holds would stop."""
    thread = ThreadPoolExecutor(1)
    yield lambda *work: thread.submit(*work).result(60)
    thread.shutdown(wait=False)


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "number"), [("memory", 1000), ("sqlite", 2000), ("postgres", 1000)])
def test_the_call_after_an_interrupted_one_runs(kind, number, app, elsewhere, request, monkeypatch):
    monkeypatch.setattr(postgres, "CONNECTIONS", 1)  # So that one lost connection shows.
    url = {"memory": "memory", "sqlite": default_url(app)}.get(kind) or request.getfixturevalue(
        "postgres_url"
    )
    policy = {"tier": "autonomous", "spin": {"exempt": ["*"]}}
    tools = Tools(Governor.from_dict(policy, state=url), session="s")
    numbers = count()

    def call():
        return tools.step("work", {"n": next(numbers)})

    for _ in range(100):
        call()
    if kind == "sqlite":  # Closing the last connection flushes the file, which is slow.
        request.addfinalizer((other := sqlite3.connect(app / ".tipstaff/state.db")).close)
        other.execute("SELECT * FROM tipstaff_chains").fetchall()
    hits = 0
    for position in positions(call, number):
        error = (KeyboardInterrupt, TimeoutError)[position % 2]()
        hits += interrupted(call, position, error)
        assert elsewhere(call) == "ran", position
    assert hits > 0.9 * number
    assert {args["n"] for _, args in tools.ran} <= {args["n"] for (args,) in records(tools.governor, "args")}
    assert kind == "memory" or tipstaff("audit", "verify", "--state", url).code == 0


@pytest.mark.slow
def test_an_interrupt_while_a_transaction_fails_does_not_leave_it_open(store, elsewhere):
    def fail():
        try:
            with store.transaction("bot", "s"):
                raise ZeroDivisionError
        except ZeroDivisionError:
            pass

    def go_on():
        with store.transaction("bot", "s"):
            pass

    elsewhere(go_on)
    ours = [position for position, name in enumerate(bytecodes(fail)) if "/tipstaff/" in name]
    for position in ours[-250:]:
        interrupted(fail, position, _kept := KeyboardInterrupt())
        elsewhere(go_on)


def test_an_interrupt_while_the_store_is_made_does_not_leave_it_locked(app, elsewhere):
    unused = [open_store(f"sqlite:///{app}/{number}.db") for number in range(103)]
    stores = []

    def make():
        stores.append(unused.pop())
        stores[-1].set_paused("bot", True, "ann")

    for position in positions(make, 100):
        interrupted(make, position, _kept := KeyboardInterrupt())
        with closing(sqlite3.connect(stores[-1].files[0], timeout=0)) as other:
            other.execute("BEGIN IMMEDIATE")
        elsewhere(stores[-1].set_paused, "bot", False, "ann")
        stores[-1].close()
