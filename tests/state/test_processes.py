"""One store under several processes."""

import itertools
import multiprocessing
import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from tests.support.cli_run import tipstaff
from tests.support.recording import Tools, records
from tipstaff import Governor, ToolDenied
from tipstaff._base.session_state import SessionState
from tipstaff._state.verify import verify

forking = multiprocessing.get_context("fork")
pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")


def started(work, *args):
    process = forking.Process(target=work, args=args, daemon=True)
    process.start()
    return process


def exit_codes(processes):
    for process in processes:
        process.join(60)
    return [process.exitcode for process in processes]


@pytest.mark.slow
def test_every_call_that_ran_is_logged_when_writers_are_killed(app, durable_url):
    (app / "tipstaff.yaml").write_text("tier: autonomous\n")
    governor = Governor.from_file("tipstaff.yaml", state=durable_url)
    (ran := app / "ran").touch()

    def work(name):
        def note(mark):
            os.write(descriptor, f"{mark}\n".encode())

        descriptor = os.open(ran, os.O_WRONLY | os.O_APPEND)
        for number in range(10**6):
            governor.call("note", note, {"mark": f"{name}-{number}"}, session=f"s{number % 3}")
            time.sleep(0.0002)

    for turn in range(3):
        names = [f"w{turn}{number}" for number in range(4)]
        writers = [started(work, name) for name in names]
        while not all(f"{name}-15\n" in ran.read_text() for name in names):
            assert all(writer.is_alive() for writer in writers)
            time.sleep(0.01)
        for writer in writers:
            writer.kill()
        assert exit_codes(writers) == [-signal.SIGKILL] * 4
    logged = [args["mark"] for (args,) in records(governor, "args")]
    marks = ran.read_text().split()
    assert set(marks) <= set(logged)
    assert len(marks) <= len(logged) <= len(marks) + 12
    assert tipstaff("audit", "verify", "--state", durable_url).code == 0


def test_processes_that_start_together_make_one_store_and_lose_no_update(durable):
    barrier = forking.Barrier(4)

    def count():
        barrier.wait()
        for _ in range(25):
            with durable.transaction("bot", "s") as transaction:
                transaction.save(
                    SessionState(context={"n": transaction.view.session.context.get("n", 0) + 1})
                )

    assert exit_codes([started(count) for _ in range(4)]) == [0] * 4
    assert durable.view("bot", "s").session.context == {"n": 100}


def paying(url):
    budget = {"tools": "pay", "sum": "n", "max": 500, "per": "all", "within": "1d"}
    return Governor.from_dict({"tier": "autonomous", "budgets": {"daily": budget}}, state=url)


@pytest.mark.slow
@pytest.mark.parametrize("exists", [False, True])
def test_processes_that_start_together_upgrade_the_store_once_and_keep_a_budget_exactly(
    app, durable_url, exists
):
    def work(name):
        def pay(n):
            with open("paid", "a") as file:
                file.write(f"{n}\n")

        governor = paying(durable_url)
        barrier.wait()
        for number in range(30):
            try:
                governor.call("pay", pay, {"n": 7}, session=f"{name}{number}")
            except ToolDenied as refusal:
                assert refusal.decision.source == "budget:daily"

    if exists:
        assert Tools(paying(durable_url)).step("look") == "ran"
    barrier = forking.Barrier(4)
    assert exit_codes([started(work, name) for name in "abcd"]) == [0] * 4
    assert (app / "paid").read_text().split() == ["7"] * 71


@pytest.mark.parametrize("statements", range(7))
def test_a_kill_during_the_upgrade_leaves_the_store_as_it_was(durable_url, statements):
    def work():
        def add_tables(connection, add=database.add_tables):
            def execute(sql, *values, execute=connection.execute):
                cursor = execute(sql, *values)
                if next(count) == statements:
                    os.kill(os.getpid(), signal.SIGKILL)
                return cursor

            add(SimpleNamespace(execute=execute, upgraded=False))
            os.kill(os.getpid(), signal.SIGKILL)

        count, database.add_tables = itertools.count(), add_tables
        tools.call("pay", {"n": 500})

    tools = Tools(paying(durable_url))
    database = tools.governor._engine.store.database
    assert (tools.step("look"), exit_codes([started(work)])) == ("ran", [-signal.SIGKILL])
    with database.writing() as connection:
        assert database.version(connection) == 1
    assert [tools.step("pay", {"n": n}) for n in (500, 1)] == ["ran", "deny"]
    assert verify(database).records == 5


def test_a_forked_worker_outlives_its_parents_connections(durable):
    durable.set_paused("before", True, "ann")
    opened, closed = forking.Event(), forking.Event()

    def work():
        durable.set_paused("early", True, "ann")
        opened.set()
        closed.wait(30)
        durable.set_paused("late", True, "ann")

    worker = started(work)
    assert opened.wait(30)
    durable.close()
    closed.set()
    assert exit_codes([worker]) == [0]
    assert durable.paused() == ["before", "early", "late"]


def test_forking_while_threads_write(durable):
    def write(name):
        for number in range(20):
            durable.set_paused(f"{name}-{number}", True, "ann")

    with ThreadPoolExecutor(2) as threads:
        writes = [threads.submit(write, name) for name in "ab"]
        workers = [started(write, name) for name in "cd"]
    assert ([write.result() for write in writes], exit_codes(workers)) == ([None, None], [0, 0])
    assert (len(durable.paused()), verify(durable.database).records) == (80, 80)


def test_checking_creates_nothing_yet_sees_the_first_pause(app):
    (app / "tipstaff.yaml").write_text("tier: autonomous\n")
    tools = Tools(Governor.from_file("tipstaff.yaml"), agent="bot")
    assert tools.governor.check("work", {}, agent="bot").verdict == "allow"
    assert os.listdir(app) == ["tipstaff.yaml"]
    assert exit_codes([started(tipstaff, "pause", "bot")]) == [0]
    assert (tools.step("work"), tools.step("work", agent="other")) == ("paused", "ran")
    assert exit_codes([started(tipstaff, "resume", "bot")]) == [0]
    assert tools.step("work") == "ran"
