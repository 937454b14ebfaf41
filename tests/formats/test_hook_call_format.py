"""The sample is the entry of a call that waits in Claude Code's prompt while Tipstaff is upgraded."""

import json
from pathlib import Path

import pytest

from tests.support.claude_code import ClaudeCode, said
from tipstaff._base.digest import digest
from tipstaff._state.opening import store_beside

USE = {"tool_name": "WebFetch", "tool_input": {"url": "https://hr.example/pay"}, "tool_use_id": "toolu_1"}


@pytest.mark.parametrize(
    ("version", "shown", "story"),
    [(1, "[REDACTED:tipstaff:hr]", [("ask", True, "approved", "ok")]), (99, "upgrade Tipstaff", [])],
)
def test_an_entry_of_format_1_is_finished_and_a_later_one_withholds(app, monkeypatch, version, shown, story):
    monkeypatch.setenv("CLAUDE_PROJECT_DIR", str(app))
    (policy := app / "tipstaff.yaml").write_text("tier: supervised")
    fields = json.loads(Path(__file__).with_name("hook-call-v1.json").read_text()) | {"version": version}
    kind = "hook-call\t" + digest(json.dumps([str(policy.resolve()), None, "s1"]))
    (store := store_beside(policy)).swap(kind, digest("toolu_1"), None, json.dumps(fields))
    store.close()
    code = ClaudeCode(app)
    assert shown in said(code.after(USE, {"result": "Profit"}), "updatedToolOutput")["result"]
    assert code.story() == story
