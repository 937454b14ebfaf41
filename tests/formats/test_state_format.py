"""The samples are never made again: every later version must open them as they are."""

import json
import shutil
from pathlib import Path

import pytest

from tests.support.cli_run import tipstaff
from tests.support.recording import Tools
from tipstaff import Governor

HERE = Path(__file__).parent
HEAD = "v1:a8075204ceb9fb31-11-b8155ac9f650464cb995bffaccc698a8f358d59a7aec2f5e0ab14d079fcf8730"
POLICY = """
tier: autonomous
rules: [{ask: refund}, {deny: export}, {deny: quote, context: {role: {not: clerk}}}]
tools: {fetch: {returns: untrusted}, mail: {recipients: [to]}}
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
