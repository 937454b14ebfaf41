"""A console whose database goes back in time lifts nothing, and gets its records again."""

import shutil
import time

import pytest

from tests.support.org import Org, eventually, step
from tests.support.slow import slow_except
from tipstaff._console import lineage
from tipstaff._org import bundle, keys, outbox
from tipstaff._state.prune import prune

LATER = ["bot"], {"wipe": "deny"}


def numbers(console):
    return sorted(record["args"]["n"] for record in console.records("call") if "n" in record["args"])


def events(console):
    return [record["event"] for record in console.records("event")]


def is_undecided(console):
    return "/recovery" in console.admin.get("/rules").text


def tighten(console, governor):
    console.post("/api/admin/pause", agent="bot")
    console.rule("wipe", "deny")
    eventually(lambda: step(governor, "wipe", agent="other") == "org_deny")


def restarted(serve, console, restore, **options):
    console.stop()
    restore()
    return serve(port=console.port, **options)


def hand_back(console, text):
    return console.device.post("/api/policy", json={"bundle": text}).raise_for_status()


@pytest.mark.parametrize("how", slow_except(["stopped", "running", "renewed at start"], "running"))
def test_a_restore_lifts_nothing_and_the_lost_records_come_again(app, serve, console, join, how):
    governor = join(console, state=f"sqlite:///{app}/agent.db")

    def work(span):
        for n in span:
            step(governor, "search", {"n": n})
        eventually(lambda: span[-1] in numbers(console))

    work(range(110))
    restore = console.back_up()
    tighten(console, governor)
    work(range(110, 210))
    if how == "running":
        restore()
    else:
        console = restarted(serve, console, restore, lifetime=3600 if how == "stopped" else 36_000)

    def is_whole():
        assert governor.check("search", {}, agent="bot").step == "paused"
        assert governor.check("wipe", {}, agent="other").step == "org_deny"
        return len(numbers(console)) >= 210 and console.agent("other")["current"] and is_undecided(console)

    step(governor, "search")
    eventually(is_whole)
    assert (console.policy(), numbers(console)) == (LATER, list(range(210)))
    assert events(console).count("policy_recovered") == 1


def test_an_agent_that_starts_after_the_restore_hands_back_its_stored_bundle(app, serve, console, join):
    state, restore = f"sqlite:///{app}/agent.db", console.back_up()
    tighten(console, first := join(console, state=state))
    first.close()
    console = restarted(serve, console, restore, lifetime=36_000)
    newcomer = join(console, report=False)
    assert step(newcomer, "search", agent="bot") == "ran"
    assert step(join(console, state=state, report=False), "search", agent="bot") == "paused"
    eventually(lambda: step(newcomer, "search", agent="bot") == "paused")


@pytest.mark.slow
def test_a_lost_database_is_filled_again_on_postgres(app, serve, console, join, postgres_url, hurried):
    governor = join(console)
    step(governor, "search", {"n": 1})
    tighten(console, governor)
    eventually(lambda: numbers(console) == [1])
    console.stop()
    other, console = serve(state=postgres_url), serve(port=console.port, state=postgres_url)
    eventually(lambda: (other.policy(), numbers(other)) == (LATER, [1]))
    assert is_undecided(other)


def test_the_later_policy_holds_whole_but_never_undoes_a_change_made_since(serve, console):
    old = console.rule("old", "deny")
    restore = console.back_up()
    console.admin.delete(f"/api/admin/tool-policy/{old['id']}")
    for tool, action in (
        ("post", "allow"),
        ("pay", "ask"),
        ("wipe", "deny"),
        *((f"t{n}", "ask") for n in range(9)),
    ):
        console.rule(tool, action)
    later, held = console.device.get("/api/policy").text, console.policy()
    hand_back(console := restarted(serve, console, restore), later)
    assert console.policy() == held

    console = restarted(serve, console, restore)
    console.post("/api/admin/pause", agent="bot")
    for tool, action in (("pay", "deny"), ("wipe", "allow")):
        console.rule(tool, action)
    hand_back(console, later)
    del held[1]["post"]
    assert console.policy() == (["bot"], {**held[1], "old": "deny", "pay": "deny"})
    assert "Use the agents&#39; policy" in console.admin.get("/recovery").text


@pytest.mark.slow
@pytest.mark.parametrize("order", [1, -1])
def test_the_latest_of_several_lost_bundles_wins_in_any_order(serve, console, order):
    restore, texts = console.back_up(), []
    for verb, agent in (("pause", "a"), ("pause", "b"), ("resume", "a")):
        console.post(f"/api/admin/{verb}", agent=agent)
        texts.append(console.device.get("/api/policy").text)
    console = restarted(serve, console, restore)
    for text in texts[::order]:
        hand_back(console, text)
    assert console.policy()[0] == ["b"]


def test_a_device_cannot_bring_back_an_old_bundle_or_one_of_a_retired_key(app, serve, console, monkeypatch):
    monkeypatch.setattr(lineage, "_ISSUED_KEPT", 2)
    texts = []
    for tool in "abcd":
        texts.append(console.device.get("/api/policy").text)
        console.rule(tool, "deny")
    document, retired = bundle.read_unverified(texts[0])[0], keys.load_private(app / "org/org.key")
    keys.generate(app / "next")
    shutil.copy(app / "next/org.key", app / "org/next.key")
    for text in texts:
        hand_back(console, text)
    (app / "org/org.key").unlink()
    console = serve()
    stolen = bundle.sign(document.model_copy(update={"serial": 2**40}), [retired])
    for text in (stolen, Org(app / "stranger").signed(serial=2**40), "", "\u202e{"):
        assert hand_back(console, text).text == console.device.get("/api/policy").text
    assert (console.policy(), is_undecided(console)) == (([], dict.fromkeys("abcd", "deny")), False)


@pytest.mark.slow
def test_a_restore_that_lost_no_change_asks_nothing(serve, console, join):
    governor, restore = join(console), console.back_up()
    step(governor, "search", agent="bot")
    for verb in ("pause", "resume"):
        console.post(f"/api/admin/{verb}", agent="other")
    console.agent(current=True)
    console = restarted(serve, console, restore)
    console.agent(current=True)
    assert not is_undecided(console)


def test_a_restart_signs_nothing_so_an_agent_of_the_first_release_keeps_its_later_bundle(serve, console):
    served = console.device.get("/api/policy").text
    assert restarted(serve, console, dict).device.get("/api/policy").text == served


@pytest.mark.slow
def test_only_about_what_was_lost_is_sent_again(serve, console, join, monkeypatch):
    monkeypatch.setattr(outbox, "_BATCH", 8)
    governor = join(console)
    for n in range(200):
        step(governor, "search", {"n": n})
    eventually(lambda: len(numbers(console)) == 200)
    restore = console.back_up()
    for n in range(200, 210):
        step(governor, "search", {"n": n})
    eventually(lambda: len(numbers(console)) == 210)
    fleet, sent = console.console.org.fleet, []
    take = fleet.take
    monkeypatch.setattr(fleet, "take", lambda group: sent.extend(group[0].report.records) or take(group))
    restore()
    step(governor, "search", {"n": 210})
    eventually(lambda: numbers(console) == list(range(211)))
    assert min(record["args"]["n"] for record in sent if record["kind"] == "call") > 100


@pytest.mark.slow
def test_pruned_records_are_not_sent_again(console, join):
    step(governor := join(console), "search", {"n": 0})
    eventually(lambda: [record for record in console.records("call") if record["outcome"]])
    assert prune(console.store, time.time(), "ops")
    for n in (1, 2):
        step(governor, "search", {"n": n})
        eventually(lambda n=n: n in numbers(console))
    assert numbers(console) == [1, 2]
