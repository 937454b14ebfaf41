"""A process whose store is lost refuses calls, until the store is back or an operator accepts the loss."""

import gc
import multiprocessing
import shutil
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

import psycopg
import pytest

from tests.support.cli_run import tipstaff
from tests.support.recording import Tools
from tipstaff import Governor, TipstaffError

FOLDER = Path(".tipstaff")
FILE = FOLDER / "state.db"


def governed(**options):
    Path("tipstaff.yaml").write_text("tier: autonomous\nspin: {exempt: ['*']}\n")
    return Tools(Governor.from_file("tipstaff.yaml", **options), agent="bot")


def elsewhere(*arguments):
    """A command in a process that never had the store."""
    subprocess.run([sys.executable, "-m", "tipstaff", *arguments], check=True, capture_output=True)


def assert_refused(tools):
    before = len(tools.ran)
    outcome = tools.call("work")
    assert len(tools.ran) == before
    for decision in (outcome.decision, tools.governor.check("work", {}, agent="bot")):
        assert (decision.verdict, decision.step) == ("deny", "error")
        assert "tipstaff state accept-loss" in decision.reason


def assert_runs_once_accepted(tools, *state):
    assert_refused(tools)
    assert tipstaff("audit", "verify", *state).code == 1
    assert tipstaff("state", "accept-loss", "--by", "ann", *state).code == 0
    assert tools.step("work") == "ran"
    code, out, _ = tipstaff("audit", "verify", *state)
    assert (code, "intact" in out, "accepted by ann" in out) == (0, False, True)


def back_up(source, target):
    with closing(sqlite3.connect(source)) as old, closing(sqlite3.connect(target)) as new:
        old.backup(new)


@pytest.fixture
def paused(app):
    tools = governed()
    assert tools.step("work") == "ran"
    back_up(FILE, "backup.db")
    tools.governor.pause("bot")
    return tools


LOSSES = {
    "folder deleted": lambda: shutil.rmtree(FOLDER),
    "folder moved": lambda: FOLDER.rename("away"),
    "files deleted": lambda: [path.unlink() for path in FOLDER.glob("state.db*")],
}


@pytest.mark.parametrize("made_again", [False, True])
@pytest.mark.parametrize("lose", LOSSES.values(), ids=LOSSES)
def test_a_paused_agent_does_not_run_when_its_store_is_lost(lose, made_again, paused):
    lose()
    if made_again:
        elsewhere("pause", "other")
    assert_runs_once_accepted(paused)


@pytest.mark.parametrize("restore", ["as a file", "through SQLite"])
def test_an_older_copy_of_the_store_is_a_loss_too(restore, paused):
    if restore == "as a file":
        shutil.rmtree(FOLDER)
        FOLDER.mkdir()
        shutil.copy("backup.db", FILE)
    else:
        back_up("backup.db", FILE)
    for name in "ab":  # The chain grows past the length that it had.
        tipstaff("pause", name)
    assert_runs_once_accepted(paused)


def test_only_the_main_file_is_deleted(paused):
    FILE.unlink()
    with pytest.raises(subprocess.CalledProcessError) as other:
        elsewhere("pause", "other")
    assert b"without its -wal and -shm files" in other.value.stderr
    assert_runs_once_accepted(paused)


def test_only_the_main_file_is_replaced(paused):
    Path("backup.db").replace(FILE)
    assert "without its -wal and -shm files" in paused.call("work").decision.reason
    for side in FOLDER.glob("state.db-*"):
        side.unlink()
    assert_runs_once_accepted(paused)


def test_a_store_that_is_put_back_needs_no_command(paused):
    FOLDER.rename("away")
    assert_refused(paused)
    with suppress(TipstaffError):
        paused.governor.session("s").trust("Hello")
    Path("away").rename(FOLDER)
    assert paused.step("work") == "paused"
    assert "is intact" in tipstaff("audit", "verify").out


def test_pauses_can_be_put_back_before_the_loss_is_accepted(paused):
    shutil.rmtree(FOLDER)
    paused.governor.pause("bot")
    assert_refused(paused)
    assert tipstaff("state", "accept-loss", "--json").json == {"paused": ["bot"]}
    assert (paused.step("work"), paused.step("work", agent="other")) == ("paused", "ran")


def test_an_acceptance_covers_no_later_loss(paused):
    shutil.rmtree(FOLDER)
    tipstaff("state", "accept-loss")
    assert paused.step("work") == "ran"
    back_up(FILE, "accepted.db")
    paused.governor.pause("bot")
    back_up("accepted.db", FILE)
    assert_runs_once_accepted(paused)


def test_the_loss_is_logged_once_and_cannot_be_pruned_unnoticed(paused):
    shutil.rmtree(FOLDER)
    tipstaff("pause", "other")
    for _ in range(3):
        assert_refused(paused)
    assert "lost with an earlier store" in tipstaff("audit", "prune", "--before", "0s").err
    tipstaff("state", "accept-loss", "--by", "ann")
    events = [record["event"] for record in tipstaff("log", "--json").json_lines]
    assert events == ["pause", "state-lost", "accept-loss"]
    assert [loss["by"] for loss in tipstaff("audit", "verify", "--json").json["losses"]] == ["ann"]


def test_a_process_that_only_governed_a_tool_had_the_store(app):
    tools = governed()
    tools.governor.tool(lambda: None, name="work")
    assert tipstaff("audit", "verify").out.startswith("No log")
    elsewhere("pause", "bot")
    shutil.rmtree(FOLDER)
    assert_runs_once_accepted(tools)


def test_a_process_that_only_checked_had_the_store(app):
    tools = governed()
    elsewhere("pause", "bot")
    assert tools.governor.check("work", {}, agent="bot").step == "paused"
    shutil.rmtree(FOLDER)
    assert_runs_once_accepted(tools)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_new_threads_children_and_governors_of_the_process_refuse_too(app):
    governed().governor.pause("bot")
    gc.collect()
    shutil.rmtree(FOLDER)
    elsewhere("pause", "other")
    child = multiprocessing.get_context("fork").Process(target=lambda: assert_refused(governed()))
    child.start()
    child.join(60)
    assert child.exitcode == 0
    tools = governed()
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(assert_refused, [tools] * 8))
        tipstaff("state", "accept-loss")
        list(threads.map(tools.call, ["work"] * 8))
    assert len(tools.ran) == 8


def test_a_store_that_is_lost_while_a_person_is_asked_admits_nothing(app):
    def approve(request):
        shutil.rmtree(FOLDER)
        return True

    tools = governed(approver=approve)
    tools.step("work")
    Path("tipstaff.yaml").write_text("tier: supervised\n")
    assert_refused(tools)


@pytest.mark.parametrize("backup", [False, True])
def test_the_repair_of_a_corrupt_store_needs_no_command_and_is_logged(backup, paused):
    paused.governor.close()
    FILE.write_bytes(b"junk" * 5000)
    assert "is corrupt" in paused.call("work").decision.reason
    FILE.rename("corrupt.db")
    if backup:
        shutil.copy("backup.db", FILE)
    assert paused.step("work") == "ran"
    assert "may be incomplete" in tipstaff("audit", "verify").out
    shutil.rmtree(FOLDER)
    assert_refused(paused)


def test_pruning_all_that_a_process_wrote_is_no_loss(app, durable_url):
    tools = governed(state=durable_url)
    tools.step("work")
    tipstaff("audit", "prune", "--before", "0s", "--state", durable_url)
    assert tools.step("work") == "ran"


@pytest.mark.parametrize("how", ["dropped", "made again", "emptied"])
def test_a_schema_on_a_server(how, app, postgres_url):
    tools = governed(state=postgres_url)
    tools.step("work")
    tools.governor.pause("bot")
    with psycopg.connect(postgres_url, autocommit=True) as server:
        (name,) = server.execute("SELECT current_schema").fetchone()
        if how == "emptied":
            server.execute("TRUNCATE tipstaff_entries, tipstaff_records, tipstaff_chains")
        else:
            server.execute(f"DROP SCHEMA {name} CASCADE; CREATE SCHEMA {name}")
    if how == "made again":
        elsewhere("pause", "other", "--state", postgres_url)
    assert_runs_once_accepted(tools, "--state", postgres_url)
