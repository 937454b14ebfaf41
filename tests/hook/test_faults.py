"""Claude Code's hooks fail open, so each fault of ours must end in a block."""

import json

import pytest

from tests.support.claude_code import DONE, answer, decision, said
from tests.support.fake_secrets import GITHUB

OPEN = "tier: autonomous\n"


def assert_blocks_everything(code, cause):
    use = code.use("Bash", command="ls")
    prompt, before, after = (
        code.prompt("Hello"),
        code.before(use),
        code.after(use, DONE | {"stdout": "Profit"}),
    )
    failed = code.send("PostToolUseFailure", **use, error="Exit code 1")
    assert [each["decision"] for each in (prompt, after, failed)] == ["block"] * 3
    assert decision(before) == "deny" and cause in prompt["reason"] and cause in " ".join(code.told)
    assert said(after, "updatedToolOutput").keys() == DONE.keys() and "Profit" not in str(after)


@pytest.mark.parametrize(
    ("policy", "flags", "cause"),
    [
        (None, [], "tipstaff init"),
        ("rulez: []", [], "did you mean 'rules'"),
        ("rules: [", [], "not valid YAML"),
        ("# Being rewritten", [], "the policy is empty"),
        ("agents: {coder: {}}", ["--agent", "codr"], "did you mean 'coder'"),
        (OPEN + "providers: {require: [gone]}", [], "gone"),
        (OPEN, ["--polcy", "x"], "--polcy"),
        (OPEN, ["--agent"], "--agent"),
        (OPEN, ["cursor"], "the command is"),
    ],
)
def test_a_bad_policy_or_flag_blocks(claude, policy, flags, cause):
    assert_blocks_everything(claude(policy, *flags), cause)


@pytest.mark.parametrize(
    ("variable", "value", "cause"),
    [
        ("TIPSTAFF_STATE", "memory", "lost after each event"),
        ("TIPSTAFF_STATE", "sqlite:///tipstaff.yaml", "tipstaff.yaml"),
        ("TIPSTAFF_STATE", "redis://", "no known kind"),
        ("CLAUDE_PROJECT_DIR", "gone", "gone"),
    ],
)
def test_a_bad_store_or_project_blocks(claude, monkeypatch, variable, value, cause):
    code = claude(OPEN + "#" * 200)
    monkeypatch.setenv(variable, value)
    assert_blocks_everything(code, cause)


@pytest.mark.parametrize("error", [ValueError(GITHUB), SystemExit(0), MemoryError()])
def test_any_exception_blocks_without_being_quoted(claude, monkeypatch, error):
    def fail(*_):
        raise error

    monkeypatch.setattr("tipstaff._policy.policy.Policy.require", fail)
    assert_blocks_everything(code := claude(OPEN), type(error).__name__)
    assert GITHUB not in " ".join(code.told)


@pytest.mark.parametrize(
    "data",
    [
        b"",
        b"{",
        b"[]",
        b"null",
        b"\xff",
        b"[" * 100_000,
        b"{}",
        b'{"hook_event_name": []}',
        b'{"hook_event_name": "Stop"}',
    ],
    ids=lambda data: repr(data[:30]),
)
def test_what_is_no_known_event_exits_with_2(claude, capsys, data):
    claude(OPEN)
    reply, code = answer(data)
    assert (code, reply["continue"]) == (2, False) and "Tipstaff blocked" in capsys.readouterr().err


def test_an_oversized_event_is_not_read_to_its_end(claude, monkeypatch):
    monkeypatch.setattr("tipstaff._hook.event.EVENT_BYTES", 1000)
    reply, code = answer(claude(OPEN).event("UserPromptSubmit", prompt="x" * 1000))
    assert code == 2 and "larger than" in reply["stopReason"]


@pytest.mark.parametrize("field", ["session_id", "cwd", "tool_name", "tool_input", "tool_use_id"])
@pytest.mark.parametrize("value", [..., None, "", 7])
def test_a_missing_or_wrong_field_denies(claude, field, value):
    code = claude(OPEN)
    event = json.loads(code.event("PreToolUse", **code.use("Bash", command="ls"))) | {field: value}
    reply, _ = answer(json.dumps({name: each for name, each in event.items() if each is not ...}).encode())
    assert decision(reply) == "deny" and field in said(reply, "permissionDecisionReason")


def test_a_result_that_cannot_be_checked_is_withheld(claude):
    code = claude(OPEN)
    deep = json.loads("[" * 200 + json.dumps(GITHUB) + "]" * 200)
    assert GITHUB not in str(code.call("mcp__a__b", {}, deep))
    assert code.story() == [("allow", True, None, "withheld")]


def test_a_policy_that_breaks_while_the_tool_runs_withholds_its_result(claude, app):
    code = claude(OPEN)
    code.before(use := code.use("Bash", command="ls"))
    (app / "tipstaff.yaml").write_text("rulez: []")
    assert "withheld" in said(code.after(use), "updatedToolOutput")["stdout"]
    assert code.batch(use)["decision"] == "block"


@pytest.mark.parametrize(
    "policy",
    [
        "rulez: []",
        OPEN
        + "rules: [{deny: Bash, when: {command: {path: a}}}]\napprovals: {notify: [{slack_env: NO_SUCH}]}",
    ],
)
def test_the_user_is_told_once_in_each_session(claude, policy):
    counts = []
    for code in claude(policy), claude(None), claude(None, session_id="s2"):
        code.before(code.use("Read", file_path="a"))
        counts.append(len(code.told))
    assert counts[0] == counts[2] > 0 == counts[1]


def test_an_empty_overlay_blocks(claude, app, monkeypatch):
    monkeypatch.setattr("tipstaff._files.watched.REWRITE_SECONDS", 0)
    (app / ".tipstaff").mkdir()
    (app / ".tipstaff/agents.yaml").touch()
    assert_blocks_everything(claude(OPEN), "the overlay is empty")
