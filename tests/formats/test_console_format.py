"""The samples are never made again: every later version must open them as they are."""

import json
import shutil
from contextlib import closing
from math import inf
from pathlib import Path

import pytest

from tests.support.cli_run import tipstaff
from tests.support.console import Served
from tests.support.records import call_record
from tipstaff._org.outbox import Outbox
from tipstaff._state.opening import open_store

HERE = Path(__file__).parent


@pytest.mark.parametrize("name", ["console-v1.json", "console-v1-with-processes.json"])
def test_a_consoles_policy_agents_and_tools_still_open(app, monkeypatch, name):
    sample = json.loads((HERE / name).read_text())
    for age in ("REMEMBERED_SECONDS", "ONLINE_SECONDS"):
        monkeypatch.setattr(f"tipstaff._console.roster.{age}", inf)
    (app / "earlier.pub").write_text(sample["public_key"])
    with closing(open_store(f"sqlite:///{app}/console.db")) as store:
        for kind, entries in sample["entries"].items():
            assert all(store.swap(kind, key, None, text) for key, text in entries.items())
    console = Served(app)
    try:
        console.report(device="other", agents={"new-bot": None})
        assert console.policy() == (["rogue-bot"], {"wipe": "deny"})
        assert [agent["name"] for agent in console.get("/api/agents")] == ["bot", "new-bot", "rogue-bot"]
        tools = {(tool["device"], tool["tool"]) for tool in console.get("/api/tools", agent="bot")}
        assert tools == {("laptop-7", "search"), ("laptop-7", "post")}
    finally:
        console.stop()


@pytest.mark.parametrize("kind", ["org-report", "org-sent"])
def test_an_agent_goes_on_reporting_from_its_stored_place(app, kind):
    with closing(open_store(f"sqlite:///{app}/state.db")) as store:
        store.log.append(call_record())
        cursor = store.log.end()
        text = cursor if kind == "org-report" else json.dumps({"version": 1, "sent": [[0, cursor, None]]})
        store.swap(kind, "acme\turl", None, text)
        store.log.append(unsent := call_record())
        assert Outbox(store, "acme\turl", 10_000).news()["records"] == [unsent]


def holds(now, before):
    """Whether an answer has all that an earlier one had. Objects may have gained fields."""
    if isinstance(before, dict):
        return all(name in now and holds(now[name], value) for name, value in before.items())
    if isinstance(before, list):
        return len(now) == len(before) and all(map(holds, now, before))
    return now == before


def test_a_console_database_of_the_first_release_gives_the_answers_that_it_gave_then(app, monkeypatch):
    for age in ("REMEMBERED_SECONDS", "ONLINE_SECONDS"):
        monkeypatch.setattr(f"tipstaff._console.roster.{age}", inf)
    shutil.copyfile(HERE / "console-v1.db", app / "console.db")
    shutil.copyfile(HERE / "console-v1.pub", app / "earlier.pub")
    before = json.loads((HERE / "console-v1-api.json").read_text())
    console = Served(app)
    try:
        now = {path: console.admin.get(path).json() for path in before}
        statuses = [
            console.client(f"tipstaff_of-{who}").get("/api/agents").status_code for who in ("ann", "bob")
        ]
    finally:
        console.stop()
    # The console has a new key here, so it signs the policy again, and no agent has that bundle yet.
    assert now["/api/activity"]["records"].pop(0)["event"] == "bundle_renewed"
    policy = before["/api/admin/tool-policy"]
    assert now["/api/admin/tool-policy"]["serial"] > policy.pop("serial")
    del policy["expires"], before["/api/agents"][1]["current"]

    assert [path for path in before if not holds(now[path], before[path])] == []
    assert statuses == [200, 401]
    assert tipstaff("audit", "verify", "--state", f"sqlite:///{app}/console.db").code == 0
