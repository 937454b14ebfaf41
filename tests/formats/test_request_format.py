"""Each sample holds store entries by kind and key. They are never made again."""

import json
import time
from pathlib import Path

import pytest

from tests.support.console import ADMIN, DEVICE, Served
from tests.support.recording import Tools
from tests.support.team import BIG, manager, shop
from tipstaff import Answer, Governor

FIRST_POLICY = {"rules": [{"ask": "refund"}], "approvals": {"via": ["queue"], "timeout": 0}}


def restore(store, name, kind):
    """The sample's requests, with their times moved so that they were made just now."""
    [(key, text)] = json.loads(Path(__file__).with_name(name).read_text())[kind].items()
    data = json.loads(text)
    age = time.time() - data["created"]
    moved = {
        field: data[field] + age for field in ("created", "expires", "until", "kept_until") if field in data
    }
    assert store.swap(kind, key, None, json.dumps(data | moved))
    return key, data


@pytest.fixture
def tools():
    return Tools(Governor.from_dict(FIRST_POLICY), session="chat")


@pytest.mark.parametrize("asks_again_first", [False, True])
def test_a_request_of_format_1_takes_an_answer_that_runs_its_call_once(tools, asks_again_first):
    _, stored = restore(tools.governor._engine.store, "request-v1.json", "approval")
    if asks_again_first:
        assert stored["id"] in str(tools.call("refund", {"amount": 250}))
    [request] = tools.governor.approvals.pending()
    assert (request.id, request.args) == (stored["id"], {"amount": 250})
    tools.governor.approvals.answer(request.id, Answer(True, by="ann"))
    assert [tools.step("refund", {"amount": 250}) for _ in range(2)] == ["ran", "ask"]


def test_a_worker_of_the_first_release_meets_only_its_own_format(tools):
    key, stored = restore(store := tools.governor._engine.store, "request-v1.json", "approval")
    tools.call("refund", {"amount": 1})
    tools.governor.approvals.answer(stored["id"], manager("ann"))
    [(same_key, text)] = store.entries("approval")
    answer = {"approved": True, "for_session": False, "args": None, "note": None, "by": "ann"}
    assert (same_key, json.loads(text).keys(), json.loads(text)["answer"]) == (key, stored.keys(), answer)


def test_a_consoles_request_of_format_1_can_be_answered(app, monkeypatch):
    monkeypatch.setenv("TIPSTAFF_DEVICE_TOKEN", DEVICE)
    console, state = Served(app / "org"), f"sqlite:///{app}/state.db"
    id, _ = restore(console.store, "request-v1.json", "console-approval")
    assert [request["id"] for request in console.get("/api/approvals")] == [id]
    assert console.client(ADMIN).post(f"/api/approvals/{id}", json={"approved": True}).status_code == 204
    restore(Governor.from_dict(FIRST_POLICY, state=state)._engine.store, "request-v1.json", "approval")
    governor = Governor.from_dict({**FIRST_POLICY, "org": console.section()}, state=state)
    step = Tools(governor, session="chat").step("refund", {"amount": 250})
    governor.close()
    console.stop()
    assert step == "ran"


def test_a_request_of_format_2_keeps_its_edit_and_its_first_approval():
    tools = shop()
    _, stored = restore(tools.governor._engine.store, "request-v2.json", "approval-open")
    tools.governor.approvals.answer(stored["id"], manager("bob"))
    assert (tools.step("refund", BIG), tools.ran) == ("ran", [("refund", {"amount": 1500})])
