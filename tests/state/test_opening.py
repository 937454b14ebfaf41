import stat
import subprocess
import traceback

import psycopg
import pytest

from tests.support.passages import passages
from tests.support.postgres import PASSWORD
from tests.support.records import call_record
from tipstaff._audit import trail
from tipstaff._base.session_state import Passage, SessionState
from tipstaff._errors import StateError
from tipstaff._state import memory
from tipstaff._state.opening import default_url, open_store


def test_the_store_is_private_and_ignored_by_git_and_the_users_files_are_kept(app):
    (folder := app / ".tipstaff").mkdir()
    (folder / "agents.yaml").write_text("{}")
    (folder / ".gitignore").write_text("notes.txt")
    (folder / "notes.txt").touch()
    store = open_store(default_url(app))
    store.set_paused("bot", True, "ann")
    assert [stat.S_IMODE(path.stat().st_mode) for path in folder.glob("state.db*")] == [0o600] * 3
    subprocess.run(["git", "init", "-q"], check=True)
    untracked = subprocess.check_output(["git", "ls-files", "--others", "--exclude-standard"], text=True)
    assert untracked == ".tipstaff/agents.yaml\n"


@pytest.mark.parametrize("name", ["a b/ü?#%20.db", "empty.db"])
def test_a_relative_path_stays_put_when_the_working_folder_changes(app, monkeypatch, name):
    (app / "empty.db").touch()
    store = open_store(f"sqlite:///{name}")
    monkeypatch.chdir(app.parent)
    assert store.paused() == []
    store.set_paused("bot", True, "ann")
    assert (store.files[0], store.paused()) == (str(app / name), ["bot"])


@pytest.mark.parametrize("url", ["", "sqlite:///", "sqlite:///:memory:", "sqlite://x.db", "state.db"])
def test_a_url_of_no_known_form_is_refused(url):
    with pytest.raises(StateError, match="use 'memory', 'sqlite:///path' or 'postgresql://"):
        open_store(url)


@pytest.mark.parametrize(
    "form",
    [
        "postgresql://tipstaff:{secret}@{server}/postgres",
        "postgresql://tipstaff@{server}/postgres?password={secret}",
        "postgresql://tipstaff:x@{secret}@{server}/postgres",
        "postgresql://tipstaff:1/{secret}@{server}/postgres",
        "postgresql://tipstaff:{secret}%zz@{server}/postgres",
        "postgresql://tipstaff:{secret}@{server}/postgres?nonsense=1",
        "postgresql://tipstaff:{secret}/postgres",
        "postgresql+psycopg://tipstaff:{secret}@{server}/postgres",
        "password={secret} host=127.0.0.1",
    ],
)
def test_no_error_shows_a_password(postgres_server, form):
    secret = PASSWORD[::-1]
    with pytest.raises(StateError) as raised:
        open_store(form.format(secret=secret, server=f"127.0.0.1:{postgres_server.port}")).paused()
    assert secret not in "".join(traceback.format_exception(raised.value))


def test_reading_creates_nothing_on_a_server(postgres_url):
    assert open_store(postgres_url).view("bot", "s").paused is False
    with psycopg.connect(postgres_url) as connection:
        assert (
            connection.execute("SELECT * FROM pg_tables WHERE schemaname = current_schema").fetchall() == []
        )


def test_memory_is_bounded_over_many_sessions_and_keeps_what_is_unsafe_to_drop(monkeypatch):
    monkeypatch.setattr(memory, "ACTIVE_SESSIONS", 10)
    monkeypatch.setattr(trail, "TRAIL_RECORDS", 20)
    store = open_store("memory")
    for number in range(100):
        with store.transaction("bot", f"s{number}") as transaction:
            transaction.save(SessionState(remembered=("x",), untrusted="fetch" if number == 0 else None))
            transaction.add_passages([Passage("user", "", "hello")])
            transaction.append(call_record(args={"n": number}))
    assert [n for n in range(100) if passages(store, f"s{n}")] == list(range(90, 100))
    assert (len(store._views), store.view("bot", "s0").session) == (11, SessionState(untrusted="fetch"))
    assert [record["args"]["n"] for record in store.log.after(None).records] == list(range(80, 100))


def test_memory_bounds_the_passages_of_all_sessions_together(monkeypatch):
    monkeypatch.setattr(memory, "ALL_SESSION_BYTES", 35_000)
    store = open_store("memory")
    for number in range(10):
        with store.transaction("bot", f"s{number}") as transaction:
            transaction.add_passages([Passage("read", "fetch", "x" * 10_000)])
    assert [n for n in range(10) if passages(store, f"s{n}")] == [7, 8, 9]
