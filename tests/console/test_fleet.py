"""What the console says of each agent is what its processes would do."""

import subprocess
import sys
import time
from contextlib import contextmanager

import pytest

from tests.support.cli_run import tipstaff
from tests.support.console import DEVICE
from tests.support.org import eventually, step
from tipstaff._console import roster

SCRIPT = """
import sys, tipstaff
governor = tipstaff.Governor.from_dict({policy!r})
for tool in sys.argv[1:]:
    governor.call(tool, dict, {{}}, agent="bot")
sys.stdin.read()
"""


def started(join, console, device="laptop-7", policy=None, **more):
    governor = join(console, policy, device=device, **more)
    step(governor, "search", agent="bot")
    eventually(lambda: device in devices(console))
    return governor


def devices(console, field="status"):
    return {device["name"]: device[field] for device in console.agent()["devices"]}


def tools(console):
    return sorted((tool["tool"], tool["verdict"]) for tool in console.get("/api/tools", agent="bot"))


def cut_off(console, join, monkeypatch):
    """An agent on the device `gone`, whose token is then revoked."""
    monkeypatch.setenv("TIPSTAFF_DEVICE_TOKEN", console.token("theirs", "device"))
    governor = started(join, console, "gone")
    monkeypatch.setenv("TIPSTAFF_DEVICE_TOKEN", DEVICE)

    def revoke():
        console.admin.delete("/api/admin/tokens/theirs").raise_for_status()
        console.rule("unrelated", "deny")  # Ends the request that was already waiting.
        eventually(lambda: governor._engine.policy.org.keeper.fault)

    return governor, revoke


@contextmanager
def process(console, *tools):
    policy = {"tier": "autonomous", "org": console.section(device="laptop-7", timeout=20)}
    command = [sys.executable, "-c", SCRIPT.format(policy=policy), *tools]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as running:
        yield running


@pytest.mark.slow
def test_a_pause_is_not_confirmed_while_a_cut_off_device_runs_tools(console, join, monkeypatch, hurried):
    (gone, revoke), here = cut_off(console, join, monkeypatch), started(join, console)
    assert console.console.org.fleet.using("theirs") == ["bot on gone"]
    revoke()
    console.token("theirs", "device")
    console.post("/api/admin/pause", agent="bot")
    agent = console.agent(unconfirmed=["gone"])
    assert (agent["state"], agent["current"], agent["paused"]) == ("unconfirmed", False, True)
    assert (step(here, "search", agent="bot"), step(gone, "search", agent="bot")) == ("paused", "ran")
    assert devices(console) == {"laptop-7": "online", "gone": "silent"}
    assert devices(console, "revoked") == {"laptop-7": False, "gone": True}


@pytest.mark.slow
def test_a_device_that_was_paused_before_it_went_silent_confirms_only_that_pause(console, join, monkeypatch):
    gone, revoke = cut_off(console, join, monkeypatch)
    console.post("/api/admin/pause", agent="bot")
    console.agent(state="paused")
    revoke()
    assert (console.agent()["state"], step(gone, "search", agent="bot")) == ("paused", "paused")
    console.post("/api/admin/resume", agent="bot")
    assert console.agent().items() >= {"state": "paused", "causes": ["the org's pause"]}.items()
    console.post("/api/admin/pause", agent="bot")
    assert console.agent()["state"] == "unconfirmed"


def test_a_silent_device_stays_in_sight_for_weeks_and_a_stopped_one_raises_no_alarm(
    console, join, monkeypatch
):
    console.report(device="vanished", agents={"bot": None}, stopping=False)
    started(join, console, "done").close()
    later = time.time() + 20 * 86_400
    monkeypatch.setattr("tipstaff._console.fleet.time", type("Clock", (), {"time": lambda: later}))
    console.report(device="other", agents={"other": None})
    assert console.agent()["state"] == "silent"
    console.post("/api/admin/pause", agent="*")
    assert devices(console) == {"vanished": "silent", "done": "stopped"}
    assert console.agent()["unconfirmed"] == ["vanished"]


def test_a_stopped_device_whose_token_is_revoked_would_start_unpaused(app, console, join, monkeypatch):
    state = f"sqlite:///{app}/agent.db"
    monkeypatch.setenv("TIPSTAFF_DEVICE_TOKEN", console.token("theirs", "device"))
    started(join, console, state=state).close()
    console.post("/api/admin/pause", agent="bot")
    assert console.agent()["state"] == "paused"
    console.admin.delete("/api/admin/tokens/theirs")
    assert console.agent()["state"] == "unconfirmed"
    assert step(join(console, state=state), "search", agent="bot") == "ran"


@pytest.mark.slow
def test_each_cause_of_a_pause_is_told(app, console, join):
    state = f"sqlite:///{app}/agent.db"
    governor = started(join, console, state=state)
    started(join, console, "other")
    console.agent(state="running", causes=[])
    assert tipstaff("pause", "bot", "--state", state).code == 0
    console.agent(state="partly_paused", causes=["tipstaff pause"], paused=False)
    console.post("/api/admin/pause", agent="*")
    console.post("/api/admin/pause", agent="BOT")
    console.agent(state="paused", causes=["Pause all", "its own switch", "tipstaff pause"], current=True)
    for name in ("*", "bot"):
        console.post("/api/admin/resume", agent=name)
    assert tipstaff("resume", "bot", "--state", state).code == 0
    console.agent(state="running", causes=[])
    assert step(governor, "search", agent="bot") == "ran"


@pytest.mark.slow
def test_an_agent_that_its_policy_or_a_bad_key_stops_is_not_called_running(app, console, serve, join):
    started(join, console, policy={"agents": {"bot": {"enabled": False}}})
    assert console.agent(state="paused")["causes"][0].startswith("enabled: false in ")
    stranger = join(console, public_key=str(serve(folder=app / "other").folder / "org.pub"))
    assert step(stranger, "search", agent="lost") == "org_deny"
    console.agent("lost", state="paused", causes=["the lack of a valid bundle"])


def test_two_processes_on_one_device_each_show_their_verdicts(console, join):
    started(join, console)
    strict = started(join, console, policy={"rules": [{"deny": "search"}]})
    eventually(lambda: tools(console) == [("search", "allow"), ("search", "deny")])
    assert devices(console, "processes") == {"laptop-7": 2}
    strict.close()
    assert tools(console) == [("search", "allow")]


@pytest.mark.slow
def test_a_removed_tool_goes_once_the_agent_is_restarted_however_it_ended(console, monkeypatch, hurried):
    monkeypatch.setenv("TIPSTAFF_DEVICE_TOKEN", DEVICE)
    with process(console, "search", "wipe", "post") as first:
        console.agent()
        eventually(lambda: len(tools(console)) == 3)
        first.kill()
    console.agent(state="silent")
    assert {tool["live"] for tool in console.get("/api/tools", agent="bot")} == {False}
    with process(console, "search", "post"):
        eventually(lambda: tools(console) == [("post", "allow"), ("search", "allow")])
    with process(console, "search"):
        pass
    assert (tools(console), console.agent()["state"]) == ([("search", "allow")], "stopped")


@pytest.mark.slow
def test_a_process_that_goes_silent_beside_a_running_one_stays_in_sight(console, join, hurried):
    started(join, console)
    console.report(process="hung", agents={"bot": None}, serial=1)
    eventually(lambda: devices(console) == {"laptop-7": "silent"})
    console.post("/api/admin/pause", agent="bot")
    eventually(lambda: devices(console, "causes") == {"laptop-7": ["the org's pause"]})
    assert (console.agent()["unconfirmed"], devices(console, "silent")) == (
        ["laptop-7"],
        {"laptop-7": ["hung"]},
    )


@pytest.mark.slow
def test_a_silent_process_of_the_first_release_is_told_from_the_rest(console, join, hurried):
    started(join, console)
    console.report(agents={"bot": None}, serial=1)
    page, _ = console.signed_in()
    eventually(lambda: "Only process (unnamed);" in page.get("/agent", params={"name": "bot"}).text)


def test_stopped_processes_give_way_first_when_an_agent_has_too_many(console, monkeypatch, hurried):
    monkeypatch.setattr(roster, "_PROCESSES_KEPT", 2)
    console.report(device="first", agents={"bot": None})
    for number in range(3):
        console.report(device=f"job-{number}", agents={"bot": None}, stopping=True)
    assert set(devices(console)) == {"first", "job-2"}


def test_a_governor_that_is_used_after_it_was_closed_obeys_a_pause(console, join):
    governor = started(join, console)
    governor.close()
    console.post("/api/admin/pause", agent="bot")
    assert step(governor, "search", agent="bot") == "paused"
    eventually(lambda: devices(console) == {"laptop-7": "online"})
