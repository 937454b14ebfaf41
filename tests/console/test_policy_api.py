import json
import shutil
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.org import Org, eventually, runs, step
from tipstaff._errors import StateError, TipstaffError
from tipstaff._org import bundle, keys

TOOL = "mcp__github__create_issue"


def served_bundle(console, key="org.pub"):
    text = console.device.get("/api/policy").text
    return bundle.verify(text, keys.load_public([console.folder / key]), "acme").document


def test_a_flip_reaches_a_running_agent_by_long_polling_alone(console, join):
    governor = join(console, {"agents": {"*": {"deny_tools": [TOOL]}}}, refresh=3600)

    def source(agent="checkout-bot"):
        return governor.check(TOOL, {}, agent=agent).step

    assert source() == "deny"
    console.rule(TOOL, "allow", "agent", "checkout-bot")
    eventually(lambda: step(governor, TOOL, agent="checkout-bot") == "ran")
    assert source("other-bot") == "deny"
    rule = console.rule(TOOL.upper(), "deny", "agent", "checkout-bot", reason="Not today.")
    eventually(lambda: source() == "org_deny")
    assert "Not today." in runs(governor, TOOL, agent="checkout-bot").reason
    assert [row["action"] for row in console.get("/api/admin/tool-policy")["rules"]] == ["deny"]
    console.admin.delete(f"/api/admin/tool-policy/{rule['id']}").raise_for_status()
    eventually(lambda: source() == "deny")


@pytest.mark.parametrize("agent", ["bot", "*"])
def test_pause_and_resume(console, join, agent):
    governor = join(console, refresh=3600)
    console.post("/api/admin/pause", orgId="acme", agent=agent)
    eventually(lambda: step(governor, "search", agent="bot") == "paused")
    console.post("/api/admin/resume", agent=agent)
    eventually(lambda: step(governor, "search", agent="bot") == "ran")


def test_options_reach_agents(console, join):
    governor = join(console, {"tier": "supervised", "auto_approve": True})
    assert step(governor, "search") == "ran"
    console.admin.put("/api/admin/options", json={"forbid": ["auto_approve"], "on_expiry": "keep_denies"})
    eventually(lambda: step(governor, "search") == "tier")
    assert served_bundle(console).on_expiry == "keep_denies"


@pytest.mark.parametrize(
    ("fields", "status", "message"),
    [
        ({"orgId": "globex"}, 404, "serves org 'acme', not 'globex'"),
        ({"action": "block"}, 422, "body.action: Input should be 'allow', 'ask' or 'deny'"),
        ({"tool": "mcp__github__*"}, 422, "an org allow names one tool"),
        ({"scope": "agent"}, 422, "scope 'agent' needs a scopeId"),
        ({"scopeId": "bot"}, 422, "'bot' needs another scope"),
        ({"scopeID": "bot"}, 422, "body.scopeID"),
        ({"action": "deny", "when": {"x": {"regex": "("}}}, 422, "in the test of 'x'"),
    ],
)
@pytest.mark.slow
def test_a_bad_rule_is_refused_and_changes_nothing(console, fields, status, message):
    before = served_bundle(console)
    response = console.admin.post("/api/admin/tool-policy", json={"tool": TOOL, "action": "allow", **fields})
    assert (response.status_code, served_bundle(console)) == (status, before)
    assert message in response.json()["detail"]


def test_an_unchanged_bundle_is_not_sent_again(console):
    etag = console.device.get("/api/policy").headers["etag"]
    assert console.device.get("/api/policy", headers={"If-None-Match": etag}).status_code == 304


def test_every_change_is_audited_with_its_author(console):
    ops = console.client(console.token("ops", "admin"))
    id = ops.post("/api/admin/tool-policy", json={"tool": "a", "action": "deny"}).json()["id"]
    ops.delete(f"/api/admin/tool-policy/{id}")
    ops.post("/api/admin/pause", json={"agent": "bot"})
    ops.post("/api/admin/pause", json={"agent": "bot"})
    console.admin.delete("/api/admin/tokens/ops")
    events = console.records("event")
    assert [(event["event"], event["by"]) for event in events] == [
        ("bundle_renewed", "console"),
        ("token_issued", "admin"),
        ("rule_set", "ops"),
        ("rule_removed", "ops"),
        ("pause", "ops"),
        ("token_revoked", "admin"),
    ]
    assert events[3]["detail"].items() >= {"tool": "a", "action": "deny", "scope": "org"}.items()


def test_a_change_whose_record_was_not_written_is_recorded_at_the_next_start(serve, monkeypatch):
    console = serve()
    take_in = console.store.log.take_in

    def fail_on_pause(records):
        if records[0]["event"] == "pause":
            raise StateError("the disk is full")
        return take_in(records)

    monkeypatch.setattr(console.store.log, "take_in", fail_on_pause)
    assert console.admin.post("/api/admin/pause", json={"agent": "bot"}).status_code == 503
    assert [event["event"] for event in serve().records("event")].count("pause") == 1


@pytest.mark.slow
def test_the_bundle_is_signed_again_before_it_expires(serve, join):
    console = serve(lifetime=6)
    first = served_bundle(console)
    eventually(lambda: served_bundle(console).serial > first.serial)
    assert served_bundle(console).expires.timestamp() - first.expires.timestamp() < 6


@pytest.mark.slow
@pytest.mark.parametrize("database", ["sqlite", "postgres"])
def test_two_consoles_on_one_database_lose_no_edit_and_repeat_no_serial(serve, join, request, database):
    state = request.getfixturevalue("postgres_url") if database == "postgres" else None
    consoles = [serve(state=state), serve(state=state)]
    governor = join(consoles[0], refresh=3600)
    with ThreadPoolExecutor(8) as pool:
        serials = list(pool.map(lambda n: consoles[n % 2].rule(f"tool{n}", "deny")["serial"], range(24)))
    assert len(set(serials)) == 24
    for console in consoles:
        policy = console.get("/api/admin/tool-policy")
        assert (len(policy["rules"]), policy["serial"]) == (24, max(serials))
    consoles[1].post("/api/admin/pause", agent="bot")
    eventually(lambda: step(governor, "search", agent="bot") == "paused")
    eventually(lambda: consoles[1].records("call"))


def test_agents_keep_their_bundle_while_postgres_is_down(serve, join, postgres_server, postgres_url):
    console = serve(state=postgres_url)
    postgres_server.stop()
    assert step(join(console), "search") == "ran"
    response = console.admin.post("/api/admin/pause", json={"agent": "bot"})
    assert (response.status_code, "postgres" in response.text) == (503, False)
    postgres_server.start()
    eventually(lambda: console.admin.post("/api/admin/pause", json={"agent": "bot"}).is_success)
    eventually(lambda: console.records("call"))


def test_serials_rise_even_after_the_database_is_lost(app, serve):
    first = serve()
    serial = served_bundle(first).serial
    eventually(lambda: time.time() > serial + 1)
    assert served_bundle(serve(state=f"sqlite:///{app}/new.db")).serial > serial


def test_rules_written_straight_into_the_database_are_never_signed(app, console, serve):
    text = console.store.entry("console-policy", "acme")
    planted = Org(app / "intruder").signed(serial=2**40, tool_denies=[{"tool": "shell", "action": "allow"}])
    assert console.store.swap("console-policy", "acme", text, json.dumps({"version": 1, "bundle": planted}))
    assert console.admin.post("/api/admin/pause", json={"agent": "bot"}).status_code == 503
    assert served_bundle(console).tool_denies == []
    with pytest.raises(StateError, match="no signature from a trusted key"):
        serve()


def test_a_database_serves_one_org(console, serve):
    with pytest.raises(TipstaffError, match="belongs to org 'acme', not 'globex'"):
        serve(org="globex")


def test_the_console_signs_with_every_key_in_its_folder(app, serve):
    first = serve()
    first.rule("wipe", "deny")
    first.stop()
    keys.generate(app / "next")
    for suffix in ("key", "pub"):
        shutil.copy(app / f"next/org.{suffix}", app / f"org/next.{suffix}")
    both = serve()
    assert served_bundle(both) == served_bundle(both, "next.pub")
    both.stop()
    (app / "org/org.key").unlink()
    assert [row.tool for row in served_bundle(serve(), "next.pub").tool_denies] == ["wipe"]


def test_resuming_one_agent_shows_that_all_are_still_paused(console):
    console.post("/api/admin/pause", agent="bot")
    assert console.post("/api/admin/pause", agent="*")["paused"] == ["*", "bot"]
    assert console.post("/api/admin/resume", agent="bot")["paused"] == ["*"]


def test_json_that_is_sent_as_a_form_is_told_the_header(console):
    form = {"Content-Type": "application/x-www-form-urlencoded"}
    refused = console.admin.post("/api/admin/pause", content='{"agent": "bot"}', headers=form)
    assert (refused.status_code, "Content-Type: application/json" in refused.text) == (422, True)


def test_a_local_console_says_why_it_has_no_policy(serve):
    refused = serve(org=None).admin.get("/api/policy")
    assert (refused.status_code, "without --org" in refused.text) == (404, True)


def test_a_bundle_tells_how_many_agents_were_waiting_for_it(console):
    headers = {"If-None-Match": console.device.get("/api/policy").headers["ETag"], "Prefer": "wait=25"}
    with ThreadPoolExecutor() as pool:
        polls = [pool.submit(console.device.get, "/api/policy", headers=headers) for _ in range(3)]
        eventually(lambda: console.console.org.feed._waiting == 3)
        console.post("/api/admin/pause", agent="*")
    assert [poll.result().headers["Tipstaff-Crowd"] for poll in polls] == ["3"] * 3
