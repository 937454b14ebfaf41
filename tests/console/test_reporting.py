import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict

import pytest

from tests.support.console import DEVICE
from tests.support.org import eventually, step
from tests.support.records import call_record
from tests.support.watch import Watch
from tipstaff import Governor, hookimpl
from tipstaff._approvals.queue import Queue
from tipstaff._audit.record import event
from tipstaff._org.bundle import Rejected
from tipstaff._org.link import Link

QUEUE = {
    "rules": [{"ask": "refund", "reason": "Money leaves."}],
    "approvals": {"via": ["queue"], "timeout": 30},
}


def numbers(console):
    return sorted(record["args"]["n"] for record in console.records("call"))


def test_an_agent_reports_its_serial_and_the_verdict_of_its_own_engine(console, join):
    rules = [{"deny": "wipe", "immune": True}, {"deny": "refund", "when": {"amount": {"gt": 100}}}]
    governor = join(console, {"rules": rules})
    for tool in ("wipe", "refund"):
        step(governor, tool, {"amount": 1}, agent="bot")
        serial = console.rule(tool, "allow", "agent", "bot")["serial"]
    eventually(lambda: [agent["current"] for agent in console.get("/api/agents")] == [True])
    [agent] = console.get("/api/agents")
    assert [(device["name"], device["serial"]) for device in agent["devices"]] == [("laptop-7", serial)]
    refund, wipe = console.get("/api/tools", agent="bot")
    assert (wipe["verdict"], wipe["step"], wipe["limits"]) == ("deny", "deny", [])
    assert (refund["verdict"], refund["step"]) == ("allow", "org_allow")
    assert ["amount" in limit for limit in refund["limits"]] == [True]


def test_an_agent_that_has_stopped_is_behind_after_a_change(console, join):
    governor = join(console)
    step(governor, "search", agent="bot")
    governor.close()
    assert [agent["current"] for agent in console.get("/api/agents")] == [True]
    console.rule("search", "deny")
    assert [agent["current"] for agent in console.get("/api/agents")] == [False]


@pytest.mark.slow
def test_decisions_survive_an_outage_and_a_restart_of_both_sides(app, serve, join):
    console, state = serve(), f"sqlite:///{app}/agent.db"
    governor = join(console, state=state)
    step(governor, "search", {"n": 0})
    eventually(lambda: numbers(console) == [0])
    console.stop()
    assert [step(governor, "search", {"n": n}) for n in range(1, 600)] == ["ran"] * 599
    governor.close()
    join(console, state=state)
    console = serve(port=console.port)
    eventually(lambda: len(numbers(console)) >= 600)
    assert numbers(console) == list(range(600))
    assert {record["device"] for record in console.records("call")} == {"laptop-7"}


@pytest.mark.slow
def test_a_batch_whose_receipt_is_lost_is_not_counted_twice(console, join, monkeypatch):
    request, batches = Link.request, []

    def lose_the_first_receipt(link, method, url, headers, body=None, wait=0):
        reply = request(link, method, url, headers, body, wait)
        if b'"n": 1' in (body or b""):
            batches.append(body)
            if len(batches) == 1:
                raise Rejected("the connection broke")
        return reply

    monkeypatch.setattr(Link, "request", lose_the_first_receipt)
    step(join(console), "search", {"n": 1})
    eventually(lambda: len(batches) == 2)
    assert numbers(console) == [1]


def test_a_short_script_reports_before_it_exits(console, monkeypatch):
    monkeypatch.setenv("TIPSTAFF_DEVICE_TOKEN", DEVICE)
    policy = {"tier": "autonomous", "org": console.section(timeout=20)}
    script = f"import tipstaff; tipstaff.Governor.from_dict({policy!r}).call('search', dict, {{'n': 7}})"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stderr, numbers(console)) == (0, "", [7])


def test_reports_that_arrive_together_each_get_their_own_receipt(console):
    def report(n):
        verdict = {
            "tool": f"tool{n}",
            "verdict": "allow",
            "step": "tier",
            "source": "",
            "rule": "",
            "limits": [],
        }
        records = [call_record(args={"n": n}), *[None] * n]
        fields = {"device": f"device{n}", "agents": {"bot": [verdict]}, "from_a_later_version": True}
        return console.report(records=records, **fields).json()["refused"]

    with ThreadPoolExecutor(20) as pool:
        assert list(pool.map(report, range(20))) == list(range(20))
    assert numbers(console) == list(range(20))
    tools = {(tool["device"], tool["tool"]) for tool in console.get("/api/tools", agent="bot")}
    assert tools == {(f"device{n}", f"tool{n}") for n in range(20)}


def test_reporting_can_be_turned_off(console, join):
    governor = join(console, report=False)
    step(governor, "search")
    governor.close()
    assert (console.get("/api/agents"), console.records("call")) == ([], [])


def test_a_malformed_record_does_not_hold_up_the_rest_and_a_devices_event_is_marked_as_its_own(console):
    deep = {}
    for _ in range(200):
        deep = {"a": deep}
    records = [
        {"kind": "call"},
        7,
        event("pause", "x", deep=deep),
        {**event("resume", "admin"), "device": None},
    ]
    assert console.report(records=records).json()["refused"] == 3
    assert console.records("event")[-1].items() >= {"event": "resume", "device": "laptop-7"}.items()


@pytest.fixture
def refund():
    """Starts a call that waits for a reviewer."""
    with ThreadPoolExecutor() as pool:
        yield lambda governor, amount=250: pool.submit(
            step, governor, "refund", {"amount": amount}, agent="bot"
        )


@pytest.mark.parametrize(("approved", "outcome"), [(True, "ran"), (False, "ask")])
@pytest.mark.slow
def test_a_reviewer_answers_an_agent_that_has_no_access_to_the_database(
    console, join, refund, approved, outcome
):
    call = refund(join(console, QUEUE))
    [request] = console.relayed()
    assert (request["agent"], request["tool"], request["args"]) == ("bot", "refund", {"amount": 250})
    assert "Money leaves." in request["reasons"][0]
    path = f"/api/approvals/{request['id']}"
    assert console.device.post(path, json={"approved": True}).status_code == 403
    reviewer = console.client(console.token("reviewer-1", "reviewer"))
    assert reviewer.post(path, json={"approved": approved}).status_code == 204
    assert console.admin.post(path, json={"approved": not approved}).status_code == 409
    assert call.result() == outcome
    assert eventually(lambda: console.records("call"))[-1]["approver"] == "reviewer-1"
    assert console.get("/api/approvals") == []


def test_a_withdrawn_request_cannot_be_answered(console):
    question = {
        "tool": "a",
        "args": {},
        "agent": "b",
        "session": "s",
        "context": {},
        "reasons": [],
        "digest": "",
    }
    assert console.report(waiting={"0" * 12: 60}).json()["missing"] == ["0" * 12]
    console.report(waiting={"0" * 12: 60}, requests={"0" * 12: question})
    assert len(console.get("/api/approvals")) == 1
    console.report(withdrawn=["0" * 12])
    assert console.admin.post(f"/api/approvals/{'0' * 12}", json={"approved": True}).status_code == 404


def test_an_answer_to_other_arguments_does_not_count(app, console, join, caplog):
    policy, state = {**QUEUE, "approvals": {"via": ["queue"], "timeout": 0}}, f"sqlite:///{app}/state.db"
    unheard = join(console, policy, state, report=False)
    step(unheard, "refund", {"amount": 9000}, session="s")
    [request] = unheard.approvals.pending()
    harmless = {**asdict(request), "args": {"amount": 1}}
    console.report(waiting={request.id: 60}, requests={request.id: harmless})
    console.report(waiting={request.id: 60}, requests={request.id: asdict(request)}, withdrawn=[request.id])
    assert console.get("/api/approvals")[0]["args"] == {"amount": 1}
    console.post(f"/api/approvals/{request.id}", approved=True)
    assert step(join(console, policy, state), "refund", {"amount": 9000}, session="s") != "ran"
    eventually(lambda: "the org did not sign it for that call" in caplog.text)


def test_without_an_org_the_console_serves_the_local_queue_and_log(app, serve, refund):
    state = f"sqlite:///{app}/state.db"
    console, governor = serve(org=None, state=state), Governor.from_dict(QUEUE, state=state)
    watch = Watch(governor._engine.store)
    call = refund(governor)
    [request] = watch.until(lambda: console.get("/api/approvals"))
    assert "Money leaves." in console.admin.get("/", follow_redirects=True).text
    console.post(f"/api/approvals/{request['id']}", approved=True)
    assert call.result() == "ran"
    assert [record["approver"] for record in console.records("call")] == ["admin"]
    assert console.admin.get("/api/policy").status_code == 404
    governor.close()


def test_an_approval_of_an_org_ask_outlasts_a_newer_bundle(console, join):
    console.rule("pay", "ask")
    governor = join(console, {"approvals": {"via": ["queue"], "timeout": 0}})
    watch = Watch(store := governor._engine.store)
    step(governor, "pay")
    [request] = console.relayed()
    console.post("/api/admin/pause", agent="other")
    eventually(lambda: step(governor, "search", agent="other") == "paused")
    console.post(f"/api/approvals/{request['id']}", approved=True)
    watch.until(lambda: not Queue(store).waiting())
    assert step(governor, "pay") == "ran"


def test_a_provider_that_fails_does_not_stop_the_reports(console, monkeypatch):
    class Broken:
        @hookimpl
        def tipstaff_rules(self, call):
            raise RuntimeError("a secret of the provider's")

    monkeypatch.setenv("TIPSTAFF_DEVICE_TOKEN", DEVICE)
    governor = Governor.from_dict({"org": console.section(timeout=20)}, providers=[Broken()])
    assert step(governor, "search", {"n": 1}, agent="bot") == "error"
    governor.close()
    [tool] = console.get("/api/tools", agent="bot")
    assert (numbers(console), tool["verdict"], tool["step"]) == ([1], "deny", "error")
    assert "secret" not in str(tool)


def test_the_arguments_before_an_edit_are_kept_and_shown_as_text(console):
    record = call_record(args={"to": "ann"}, original_args={"to": "<b>eve</b>"})
    assert console.report(records=[record]).json()["refused"] == 0
    assert console.get("/api/activity")["records"][0]["original_args"] == record["original_args"]
    page = console.signed_in()[0].get("/record", params={"id": record["id"]}).text
    assert "&lt;b&gt;eve" in page.partition("Arguments before the edit")[2]
