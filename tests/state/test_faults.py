"""A store that fails refuses the call, names the cause, and recovers without a restart."""

import asyncio
import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing, contextmanager
from pathlib import Path

import psycopg
import pytest

from tests.support.cli_run import tipstaff
from tests.support.postgres import PASSWORD
from tests.support.recording import Tools, records
from tipstaff import Governor
from tipstaff._state import postgres, sqlite
from tipstaff._state.verify import verify

POLICY = "tier: autonomous\nspin: {exempt: ['*']}\n"


def governed(folder, **options):
    (folder / "tipstaff.yaml").write_text(POLICY)
    return Tools(Governor.from_file(folder / "tipstaff.yaml", **options), agent="bot")


def refusal(tools, **args):
    """Why the call was refused, having checked that the tool did not run."""
    before = len(tools.ran)
    decision = tools.call("work", args).decision
    assert (len(tools.ran), decision.verdict, decision.step) == (before, "deny", "error")
    return decision.reason


def assert_recovered(tools):
    assert tools.step("work") == "ran"
    assert verify(tools.governor._engine.store.database).breaks == []
    assert records(tools.governor, "ran").count((True,)) == len(tools.ran)


@pytest.fixture
def tools(app):
    tools = governed(app)
    assert tools.step("work") == "ran"
    return tools


@pytest.fixture
def file(app):
    return app / ".tipstaff" / "state.db"


@pytest.fixture
def short_waits(monkeypatch):
    for module in (sqlite, postgres):
        monkeypatch.setattr(module, "LOCK_SECONDS", 0.2)


@pytest.fixture
def own_folder():
    """A folder whose modes bind this process, which they never do for root."""
    with tempfile.TemporaryDirectory() as name:
        governed(Path(name), state="memory").step("work")  # Imports all that a call needs.
        root = os.geteuid() == 0
        if root:
            for path in (name, f"{name}/tipstaff.yaml"):
                os.chown(path, 65534, -1)
            os.seteuid(65534)
        try:
            yield Path(name)
        finally:
            if root:
                os.seteuid(0)


@contextmanager
def locked(file):
    with closing(sqlite3.connect(file)) as other:
        other.execute("BEGIN IMMEDIATE")
        yield


def test_a_locked_database(tools, file, short_waits):
    with locked(file):
        assert "is locked" in refusal(tools)
        assert tools.governor.check("work", {}).verdict == "allow"
    assert_recovered(tools)


async def test_waiting_for_a_lock_leaves_the_event_loop_free(tools, file):
    with locked(file):
        call = asyncio.create_task(tools.governor.acall("work", lambda: "done", {}))
        await asyncio.sleep(0.1)
        assert not call.done()
    assert await call == "done"


def test_a_full_database(tools):
    database = tools.governor._engine.store.database
    database.rows("PRAGMA max_page_count = 1")  # Holds this connection's file at its present size.
    assert "disk is full" in refusal(tools, text="word " * 2000)
    assert_recovered(tools)


def test_a_disk_that_takes_no_more_bytes(tools, app):
    script = """
import resource
from tests.support.recording import Tools
from tipstaff import Governor
tools = Tools(Governor.from_file("tipstaff.yaml"), agent="bot")
tools.call("work")
limits = resource.getrlimit(resource.RLIMIT_FSIZE)
resource.setrlimit(resource.RLIMIT_FSIZE, (40_000, limits[1]))
print(tools.call("work").decision.reason)
resource.setrlimit(resource.RLIMIT_FSIZE, limits)
print(tools.step("work"), len(tools.ran))
"""
    path = {"PYTHONPATH": str(Path(__file__).parents[2])}
    done = subprocess.run(
        [sys.executable, "-c", script], env=os.environ | path, capture_output=True, text=True
    )
    reason, after = done.stdout.splitlines()
    assert ("full or failing" in reason, after) == (True, "ran 2")
    assert verify(tools.governor._engine.store.database).breaks == []


def test_a_read_only_database(own_folder):
    tools = governed(own_folder)
    tools.step("work")
    tools.governor._engine.store.close()
    (file := own_folder / ".tipstaff" / "state.db").chmod(0o400)
    assert "is read-only" in refusal(tools)
    assert len(records(tools.governor)) == 1
    file.chmod(0o600)
    assert_recovered(tools)


def test_a_read_only_policy_folder_names_the_way_out(own_folder):
    tools = governed(own_folder)
    own_folder.chmod(0o500)
    assert "TIPSTAFF_STATE" in refusal(tools)
    own_folder.chmod(0o700)
    assert_recovered(tools)


@pytest.mark.parametrize(
    "spoil", [lambda good: b"junk" * 5000, lambda good: good[:4096].ljust(len(good), b"x")]
)
def test_a_corrupt_database(tools, file, spoil):
    tools.governor._engine.store.close()
    good = file.read_bytes()
    file.write_bytes(spoil(good))
    assert "is corrupt" in refusal(tools)
    assert tipstaff("audit", "verify").code == 2
    for side in file.parent.glob("state.db-*"):
        side.unlink()
    file.write_bytes(good)
    assert_recovered(tools)


def test_a_database_that_is_overwritten_while_in_use(tools, file):
    overwrite = "import sys; open(sys.argv[1], 'r+b').write(b'junk' * 1000)"
    subprocess.run([sys.executable, "-c", overwrite, file], check=True)
    assert ["is corrupt" in refusal(tools) for _ in range(2)] == [True, True]
    shutil.rmtree(file.parent)
    tools.ran.clear()
    assert_recovered(tools)


def test_a_pause_arrives_after_this_process_lost_its_locks(tools, file):
    file.read_bytes()
    for command in (["pause", "other"], ["pause", "bot"]):
        subprocess.run([sys.executable, "-m", "tipstaff", *command], check=True, capture_output=True)
    assert tools.step("work") == "paused"
    assert tipstaff("audit", "verify").code == 0


def test_a_corrupt_session_refuses_only_its_own_calls(tools, app):
    tools.step("work", session="spoilt")
    with tools.governor._engine.store.database.writing() as connection:
        connection.execute("UPDATE tipstaff_sessions SET state = '{', touched = 0 WHERE name = 'spoilt'")
    restarted = governed(app)
    assert [restarted.step("work", session=name) for name in ("sound", "spoilt")] == ["ran", "error"]


def test_a_newer_schema_is_refused_by_name(app, durable_url):
    tools = governed(app, state=durable_url)
    tools.step("work")
    store = tools.governor._engine.store
    with store.database.writing() as connection:
        connection.execute(
            "PRAGMA user_version = 3" if store.files else "UPDATE tipstaff_schema SET version = 3"
        )
    for _ in ("on an open connection", "on a new one"):
        assert "schema version 3, and this Tipstaff reads up to version 2" in refusal(tools)


def test_another_programs_database_is_left_alone(app):
    with closing(sqlite3.connect(app / "shop.db")) as other:
        other.execute("CREATE TABLE orders (id)")
    before = (app / "shop.db").read_bytes()
    assert "belongs to another program" in refusal(governed(app, state="sqlite:///shop.db"))
    assert (app / "shop.db").read_bytes() == before


def test_a_server_that_restarts_mid_run(app, postgres_server, postgres_url):
    tools = governed(app, state=postgres_url)
    tools.step("work")
    postgres_server.stop()
    reason = refusal(tools)
    assert "cannot be reached" in reason and PASSWORD not in reason
    postgres_server.start()
    assert_recovered(tools)


def test_a_restart_between_calls_refuses_none(app, postgres_server, postgres_url):
    tools = governed(app, state=postgres_url)
    tools.step("work")
    postgres_server.stop()
    postgres_server.start()
    assert_recovered(tools)


def test_a_locked_table_on_the_server(app, postgres_url, short_waits):
    tools = governed(app, state=postgres_url)
    tools.step("work")
    with psycopg.connect(postgres_url) as other:
        other.execute("LOCK TABLE tipstaff_records")
        assert "is locked" in refusal(tools)
    assert_recovered(tools)


def test_a_writer_that_holds_one_chain_holds_up_no_other(app, postgres_url, short_waits):
    tools = governed(app, state=postgres_url)
    tools.step("work")
    store = tools.governor._engine.store
    with store.database.writing() as slow:
        store.log.write(
            slow, [{"kind": "event", "id": "1", "time": time.time(), "event": "slow", "by": "ann"}]
        )
        assert tools.step("work") == "ran"
    assert len(store.log.heads()) == 2
    assert_recovered(tools)
