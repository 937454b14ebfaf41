"""The hook and the gateway as members of an org: its pause, its queue, its list of tools and its log."""

import socket

import pytest
import yaml

from tests.gateway.wired import Office, Puppet, Wire, refusal, tool
from tests.support.claude_code import ClaudeCode, decision, ending
from tests.support.cli_run import tipstaff
from tests.support.console import DEVICE
from tests.support.org import eventually
from tipstaff._console.access import Person
from tipstaff._console.messages import Reply

ANN = Person("ann", "reviewer", ())
QUEUED = {"tier": "supervised", "approvals": {"via": "queue", "timeout": 0}}


def member(console, policy=None, **section):
    org = console.section(**{"device": "laptop-7", "timeout": 20, **section})
    return yaml.safe_dump({"tier": "autonomous", **(policy or {}), "org": org})


def listed(console):
    return [row["tool"] for row in console.get("/api/tools", agent="bot")]


@pytest.fixture
def claude(app, monkeypatch):
    monkeypatch.setenv("CLAUDE_PROJECT_DIR", str(app))
    monkeypatch.setenv("TIPSTAFF_DEVICE_TOKEN", DEVICE)

    def make(policy):
        (app / "tipstaff.yaml").write_text(policy)
        return ClaudeCode(app, ["--agent", "bot"])

    return make


def test_the_console_gets_every_call_and_tool_of_the_hook_and_its_pause_holds_at_once(console, claude):
    code = claude(member(console))
    code.call("mcp__notes__get", {})
    code.call("Bash", {"command": "ls"})
    assert listed(console) == ["Bash", "mcp__notes__get"]
    assert [row["outcome"]["outcome"] for row in console.records("call")] == ["ok", "ok"]
    assert [(device["status"], device["processes"]) for device in console.agent()["devices"]] == [
        ("stopped", 1)
    ]

    console.post("/api/admin/pause", agent="bot")
    event = code.event("PreToolUse", **code.use("Bash", command="pwd"))
    reply, _, _ = ending(code.start(event, TIPSTAFF_DEVICE_TOKEN=DEVICE))
    assert (decision(reply), console.agent()["state"]) == ("deny", "paused")
    assert sorted(row["step"] for row in console.records("call")) == ["paused", "tier", "tier"]


def test_the_console_lists_for_a_preset_what_real_calls_get(console, claude, app):
    tipstaff("init", "--preset", "coding")
    org = yaml.safe_dump({"org": console.section(device="laptop-7", timeout=20)})
    code = claude((app / "tipstaff.yaml").read_text() + org)
    code.prompt("Hello")
    listed = {row["tool"]: row["verdict"] for row in console.get("/api/tools", agent="bot")}
    assert {tool for tool in listed if listed[tool] != "allow"} == {"Skill", "WebFetch", "WebSearch"}
    assert decision(code.before(code.use("Skill", skill="review"))) == listed["Skill"] == "ask"


def test_a_reviewers_answer_reaches_a_later_event_once(console, claude):
    code = claude(member(console, QUEUED))
    code.call("Deploy", {})
    console.console.desk.answer(console.relayed()[0]["id"], Reply(approved=True), ANN)
    assert code.ran == []
    for _ in range(2):
        code.call("Deploy", {})
    assert code.ran == [{}]


@pytest.mark.slow
def test_one_event_waits_for_a_silent_server_and_the_next_go_by_the_stored_bundle(console, claude):
    console.rule("Deploy", "deny")
    claude(member(console)).prompt("Hello")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}/api/policy"
        code = claude(member(console, bundle=url, timeout=1.1))
        code.call("Deploy", {"n": 1})
        silent.setblocking(False)
        assert waiting_visitors(silent) >= 1
        code.call("Deploy", {"n": 2})
        code.call("Build", {"n": 3})
        assert (waiting_visitors(silent), code.ran) == (0, [{"n": 3}])
    claude(member(console)).prompt("Back at the office")
    assert len(console.records("call")) == 3


def waiting_visitors(server):
    count = 0
    try:
        while True:
            server.accept()[0].close()
            count += 1
    except BlockingIOError:
        return count


@pytest.mark.slow
def test_the_gateway_obeys_the_console_and_offers_no_approval_for_its_default_session(console, app):
    office, server = Office(app), Puppet(app, [tool("refund")])
    office.write(member(console, QUEUED))
    with Wire(office, "--agent", "bot", *server.command, TIPSTAFF_DEVICE_TOKEN=DEVICE) as client:
        client.greet({})
        assert "pending" in refusal(client.call("refund"))
        id = console.relayed()[0]["id"]
        page = console.signed_in()[0].get("/approvals").text
        assert "Approve once" in page and "Approve for the session" not in page
        console.console.desk.answer(id, Reply(approved=True, for_session=True), ANN)
        for _ in range(2):
            client.call("refund")
        assert server.calls == [("refund", {})]

        console.post("/api/admin/pause", agent="bot")
        console.agent(state="paused")
        assert "paused" in refusal(client.call("refund"))
    eventually(lambda: console.agent()["devices"][0]["status"] == "stopped")
    assert listed(console) == ["mcp__shop__refund"]
