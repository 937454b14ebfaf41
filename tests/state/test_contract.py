"""What every store promises."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.passages import passages
from tests.support.records import call_record
from tipstaff._base.session_state import Passage, Run, Scope, SessionState, View
from tipstaff._state import retention
from tipstaff._state.session_json import dump_state, load_state
from tipstaff._state.store import EVERY_AGENT

NEW = View(False, SessionState())
FULL = SessionState(
    runs=(Run("a", "call", None, 1.5), Run("b", "call", "result", 2.0)),
    denials=(("key", 3.25),),
    remembered=("digest",),
    context={"role": "manager", "teams": ["a", {"b": [1, None, True]}], "odd": "\0\ud800é"},
    scope=Scope(allowed_tools=(), deny_tools=("x",), allowed_paths=None, deny_network=True),
    untrusted="fetch",
    folders={"shell": None},
    labels_read=("internal",),
    labelled_copies={"/a": "internal"},
    heard=("message",),
    receipts=("receipt",),
    lookups=3,
    shelves={"order": "recipe"},
    incomplete=("order",),
)
ODD_NAMES = ["", "a\0b", "a\ud800", "a\\u0000b", "%?_'\"", "é" * 5000, "é" * 5000 + "x", "A", "a"]


def save(store, state=None, passages=(), session="s"):
    with store.transaction("bot", session) as transaction:
        if state is not None:
            transaction.save(state)
        transaction.add_passages(passages)


def test_an_unused_store_is_empty(store):
    assert store.view("bot", "s") == NEW
    assert (passages(store, "s"), store.paused(), store.entry("k", "a")) == ((), [], None)
    assert (list(store.entries("k")), list(store.log.scan())) == ([], [])


def test_a_saved_state_is_seen_by_its_session_alone(store):
    save(store, FULL)
    assert (store.view("other-bot", "s"), store.view("bot", "t")) == (View(False, FULL), NEW)


def test_every_field_survives_being_stored():
    loaded = load_state(dump_state(FULL))
    assert loaded == FULL
    assert (type(loaded.scope), type(loaded.runs[0])) == (Scope, Run)


def test_an_unchanged_session_gives_the_very_same_view(store):
    save(store, FULL)
    earlier = store.view("bot", "s")
    with store.transaction("bot", "s") as transaction:
        assert transaction.view is earlier


def test_a_state_can_go_back_to_empty(store):
    save(store, FULL)
    save(store, SessionState())
    assert store.view("bot", "s") == NEW


def test_a_failed_transaction_writes_nothing(store):
    with pytest.raises(ZeroDivisionError), store.transaction("bot", "s") as transaction:
        transaction.save(FULL)
        transaction.append(call_record())
        transaction.add_passages([Passage("user", "", "hello")])
        raise ZeroDivisionError
    assert (store.view("bot", "s"), passages(store, "s"), list(store.log.scan())) == (NEW, (), [])


def test_threads_take_turns_on_a_session(store):
    def count(_):
        with store.transaction("bot", "s") as transaction:
            seen = transaction.view.session.context.get("n", 0)
            time.sleep(0.0005)
            transaction.save(SessionState(context={"n": seen + 1}))
            transaction.append(call_record(args={"n": seen}))

    with ThreadPoolExecutor(16) as threads:
        list(threads.map(count, range(100)))
    assert [row.record["args"]["n"] for row in store.log.scan()] == list(range(100))


def test_any_text_names_a_session_an_agent_or_an_entry(store):
    for name in ODD_NAMES:
        save(store, SessionState(untrusted=name), [Passage("read", name, name)], session=name)
        assert not store.view(name, name).paused
        store.set_paused(name, True, name)
        assert store.swap("k", name, None, name)
    for name in ODD_NAMES:
        assert store.view(name, name) == View(True, SessionState(untrusted=name))
        assert passages(store, name) == (Passage("read", name, name),)
    assert store.paused() == sorted(ODD_NAMES)
    assert dict(store.entries("k")) == {name: name for name in ODD_NAMES}


def test_a_pause_reaches_one_agent_or_all_and_is_recorded(store):
    def paused():
        return [agent for agent in ("a", "b") if store.view(agent, "s").paused]

    store.set_paused("a", True, "ann")
    assert paused() == ["a"]
    store.set_paused(EVERY_AGENT, True, "ann")
    store.set_paused("a", False, "bob")
    assert paused() == ["a", "b"]
    with store.transaction("b", "s") as transaction:
        assert transaction.view.paused
    store.set_paused(EVERY_AGENT, False, "bob")
    assert paused() == []
    assert [(r["event"], r["by"], r["detail"]["agent"]) for r, _ in store.log.scan()] == [
        ("pause", "ann", "a"),
        ("pause", "ann", "*"),
        ("resume", "bob", "a"),
        ("resume", "bob", "*"),
    ]


def test_ending_a_session_forgets_it(store):
    for session in ("s", "t"):
        save(store, FULL, [Passage("user", "", "hello")], session)
    store.end_session("s")
    assert (store.view("bot", "s"), passages(store, "s")) == (NEW, ())
    assert (store.view("bot", "t").session, len(passages(store, "t"))) == (FULL, 1)


def test_passages_come_oldest_first_and_once(store):
    first, second = Passage("user", "", "one"), Passage("trusted", "find", "one")
    save(store, passages=[first, second])
    save(store, passages=[first])
    assert passages(store, "s") == (first, second)


def test_passages_are_bounded_and_the_users_words_go_last(store, monkeypatch):
    monkeypatch.setattr(retention, "PASSAGE_BYTES", 10_000)
    words = Passage("user", "", "mail ann@example.com")
    pages = [Passage("untrusted", "fetch", f"{number:1000}") for number in range(30)]
    for passage in [words, *pages, Passage("trusted", "find", "x" * 6000)]:
        save(store, passages=[passage])
        assert sum(map(retention.size_of, passages(store, "s"))) <= 10_000
    first, *rest = passages(store, "s")
    assert len(rest) >= 5
    assert (first, rest) == (words, pages[-len(rest) :])


def test_an_idle_session_drops_only_what_is_safe(store, monkeypatch):
    start = time.time()
    for session in ("idle", "busy"):
        save(store, FULL, [Passage("user", "", "hello")], session)
    for later in (retention.IDLE_SECONDS - 100, retention.IDLE_SECONDS + 100):
        monkeypatch.setattr(time, "time", lambda later=later: start + later)
        save(store, session="busy")
    assert (store.view("bot", "idle").session, passages(store, "idle")) == (FULL.when_idle(), ())
    assert (store.view("bot", "busy").session, len(passages(store, "busy"))) == (FULL, 1)


def test_a_swap_needs_the_old_text(store):
    steps = [("x", "a"), (None, ""), (None, "b"), ("", "b"), ("a", None), ("b", None), (None, None)]
    assert [store.swap("k", "key", old, new) for old, new in steps] == [0, 1, 0, 1, 0, 1, 1]
    assert store.entry("k", "key") is None


def test_one_of_many_swaps_wins(store):
    with ThreadPoolExecutor(8) as threads:
        won = list(threads.map(lambda n: store.swap("k", "key", None, str(n)), range(8)))
    assert [str(n) for n in range(8) if won[n]] == [store.entry("k", "key")]


def test_an_expired_entry_is_no_entry(store):
    store.swap("k", "live", None, "a", time.time() + 100)
    store.swap("k", "gone", None, "a", time.time() - 1)
    assert (store.entry("k", "gone"), list(store.entries("k"))) == (None, [("live", "a")])
    assert (store.swap("k", "gone", "a", "b"), store.swap("k", "gone", None, "b")) == (False, True)
    assert store.entry("k", "gone") == "b"


def test_entries_of_different_kinds_are_apart_and_none_is_a_pause(store):
    store.swap("k", "bot", None, "a")
    store.swap("pause", "bot", None, "b")
    assert (list(store.entries("k")), store.paused()) == ([("bot", "a")], [])


def test_a_closed_store_can_be_used_again(store):
    save(store, FULL)
    store.close()
    assert store.view("bot", "s").session == FULL
