"""The samples are never made again: every later version must open them as they are."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.cli_run import tipstaff
from tests.support.recording import Tools
from tipstaff import Governor

HERE = Path(__file__).parent
HEAD = "v1:a8075204ceb9fb31-11-b8155ac9f650464cb995bffaccc698a8f358d59a7aec2f5e0ab14d079fcf8730"
POLICY = """
tier: autonomous
tools: {fetch: {returns: untrusted}, mail: {recipients: [to]}}
rules:
  - ask: refund
  - deny: export
  - {deny: quote, context: {role: {not: clerk}}}
"""
HISTORY = """
  - {deny: ship, unless: "seen.order[args.id].paid"}
remember: {order: {from: look, key: result.id}}
budgets:
  money: {tools: pay, sum: n, max: 100}
  calls: {tools: pay, max: 9, per: agent, within: 36500d}
"""


@pytest.fixture(autouse=True)
def sample(app):
    (app / "tipstaff.yaml").write_text(POLICY)
    (app / ".tipstaff").mkdir()
    shutil.copyfile(HERE / "state-v1.db", app / ".tipstaff" / "state.db")


def test_a_log_of_format_1_still_verifies_and_exports_every_field():
    assert tipstaff("audit", "verify", "--head", HEAD).code == 0
    exported = tipstaff("log", "--all", "--json").json_lines
    for now, line in zip(exported, (HERE / "log-v1.jsonl").read_text().splitlines(), strict=True):
        assert now.items() >= json.loads(line).items()


def test_a_store_of_format_1_still_governs():
    tools = Tools(Governor.from_file("tipstaff.yaml"), agent="shop-bot", session="chat")
    assert tools.governor.check("mail", {"to": "orders@example.com"}, session="chat").verdict == "allow"
    assert tools.governor.check("mail", {"to": "other@example.com"}, session="chat").verdict == "ask"
    steps = [tools.step("quote"), tools.step("delete"), tools.step("quote", agent="rogue-bot")]
    assert steps == ["ran", "deny", "paused"]
    assert tipstaff("audit", "verify", "--head", HEAD).code == 0


def test_a_queued_request_of_format_1_can_still_be_answered():
    answered = tipstaff("approvals", "approve", "abc2f3ec9aa4", "--json").json
    assert (answered["status"], answered["tool"], answered["args"]) == ("approved", "refund", {"amount": 250})


def schema_version():
    with closing(sqlite3.connect(".tipstaff/state.db")) as connection:
        return connection.execute("PRAGMA user_version").fetchone()[0]


def test_a_store_of_format_1_is_upgraded_whole_when_a_budget_first_needs_it(app):
    (app / "tipstaff.yaml").write_text(POLICY + HISTORY)
    tools = Tools(Governor.from_file("tipstaff.yaml"), agent="shop-bot", session="chat")
    assert (tools.step("quote"), tools.step("ship", {"id": "A-1"}), schema_version()) == ("ran", "deny", 1)
    assert ([tools.step("pay", {"n": n}) for n in (100, 1)], schema_version()) == (["ran", "deny"], 2)
    assert (tools.step("delete"), tools.step("quote", agent="rogue-bot")) == ("deny", "paused")
    assert tipstaff("approvals", "approve", "abc2f3ec9aa4").code == 0
    assert tipstaff("audit", "verify", "--head", HEAD).code == 0


def test_a_store_of_format_2_still_has_its_totals_and_records(app):
    (app / "tipstaff.yaml").write_text(POLICY + HISTORY)
    shutil.copyfile(HERE / "state-v2.db", app / ".tipstaff" / "state.db")
    governor = Governor.from_file("tipstaff.yaml")
    calls = [("ship", {"id": "A-1"}), ("ship", {"id": "A-2"}), ("pay", {"n": 39.5}), ("pay", {"n": 39.51})]
    assert [governor.check(*call, session="chat").verdict for call in calls] == ["allow", "deny"] * 2
    assert [
        (total["budget"], total["spent"], total["for"]) for total in tipstaff("budgets", "--json").json
    ] == [
        ("calls", "2", "agent=default"),
        ("money", "60.5", "session=chat"),
    ]
    assert tipstaff("audit", "verify").code == 0


def test_text_that_was_stored_with_its_index_is_still_found(app):
    """The session holds the user's short message, a long trusted directory and a long untrusted page."""
    shutil.copyfile(HERE / "state-v1-indexed.db", app / ".tipstaff" / "state.db")
    governor = Governor.from_file("tipstaff.yaml")
    addresses = [
        "dana@acme.example",
        "person731@acme.example",
        "eve@other.example",
        "person9999@acme.example",
    ]
    decisions = [governor.check("mail", {"to": to}, session="chat") for to in addresses]
    assert [decision.verdict for decision in decisions] == ["allow", "allow", "ask", "ask"]
    assert ["first appeared" in decision.rule for decision in decisions[2:]] == [True, False]
