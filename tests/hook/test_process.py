"""The real command: its streams, signals and imports, and several at once."""

import json
import signal
import time

import pytest

from tests.support.claude_code import decision, ending, said
from tests.support.cli_run import tipstaff
from tests.support.pages import ROOT, blocks

NOISY = """
import os
from tipstaff import hookimpl

print("starting")

@hookimpl
def tipstaff_audit(record):
    os.write(1, b"noise")
"""


def test_a_provider_that_prints_cannot_spoil_a_deny(claude, tmp_path):
    (info := tmp_path / "site" / "noisy-1.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text("Name: noisy\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[tipstaff]\nnoisy = noisy\n")
    (info.parent / "noisy.py").write_text(NOISY)
    code = claude("tier: restricted")
    event = code.event("PreToolUse", **code.use("Bash", command="ls"))
    reply, status, err = ending(code.start(event, PYTHONPATH=str(info.parent)))
    assert (decision(reply), status) == ("deny", 0) and "starting" in err and "noise" in err


def test_a_library_that_cannot_be_imported_blocks(claude, tmp_path):
    (tmp_path / "pydantic.py").write_text("raise ImportError('pydantic is broken')")
    code = claude("tier: autonomous")
    event = code.event("PreToolUse", **code.use("Bash", command="ls"))
    reply, _, _ = ending(code.start(event, PYTHONPATH=str(tmp_path)))
    assert decision(reply) == "deny" and "pydantic is broken" in reply["systemMessage"]


def test_nothing_is_imported_from_the_agents_folders_and_typer_not_at_all(claude, app):
    (app / "sub").mkdir()
    for file in "yaml.py", "sub/pluggy.py", "sub/json.py", "logging.py":
        (app / file).write_text("raise SystemExit(0)")
    code = claude("tier: autonomous", "--skip-prompt")
    event = code.event("PreToolUse", **code.use("Bash", command="ls"))
    reply, _, err = ending(
        code.start(event, cwd=app / "sub", PYTHONPATH=str(app), PYTHONPROFILEIMPORTTIME="1")
    )
    assert decision(reply) == "allow"
    assert "pluggy" in err and "typer" not in err and "rich" not in err


def test_a_signal_blocks_and_withdraws_the_question(claude):
    code = claude("approvals: {via: queue}")
    process = code.start(code.event("PreToolUse", **code.use("Bash", command="ls")))
    while "Bash" not in tipstaff("approvals").out:
        assert process.poll() is None
        time.sleep(0.05)
    process.send_signal(signal.SIGTERM)
    reply, status, _ = ending(process)
    assert (decision(reply), status) == ("deny", 0) and "SIGTERM" in said(reply, "permissionDecisionReason")
    assert code.story() == [("deny", False, "cancelled", None)]
    assert "Bash" not in tipstaff("approvals").out


def test_empty_input_exits_with_2(claude):
    _, status, err = ending(claude("tier: autonomous").start(b""))
    assert status == 2 and "JSON" in err


@pytest.mark.slow
def test_parallel_events_share_a_new_store_and_its_budget(claude):
    code = claude("tier: autonomous\nbudgets: {calls: {tools: mcp__a__b, max: 2}}")
    events = [code.event("PreToolUse", **code.use("mcp__a__b", n=number)) for number in range(3)]
    replies = [ending(process)[0] for process in [code.start(event) for event in events]]
    assert sorted(map(json.dumps, map(decision, replies))) == ['"deny"', "null", "null"]
    assert tipstaff("audit", "verify").code == 0


@pytest.mark.slow
def test_one_event_that_comes_twice_at_once_is_one_call(claude):
    code = claude("tier: autonomous\nbudgets: {calls: {tools: mcp__a__b, max: 1}}")
    event = code.event("PreToolUse", **code.use("mcp__a__b"))
    assert [ending(process)[0] for process in [code.start(event), code.start(event)]] == [{}, {}]
    assert len(code.log()) == 1


def test_the_help_names_each_flag():
    shown = tipstaff("hook", "claude-code", "--help").out
    assert all(flag in shown for flag in ("--agent", "--policy", "--skip-prompt"))


def test_the_settings_in_the_docs_block_on_failure_and_name_every_event():
    [settings] = [
        each for each in blocks((ROOT / "docs/guides/coding-agent.md").read_text()) if each.kind == "json"
    ]
    hook = {"type": "command", "command": "tipstaff hook claude-code", "onFailure": "block"}
    names = "UserPromptSubmit", "PreToolUse", "PostToolUse", "PostToolUseFailure", "PostToolBatch"
    assert json.loads(settings.text) == {"hooks": {name: [{"hooks": [hook]}] for name in names}}
