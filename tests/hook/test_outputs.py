"""A replacement keeps its tool's shape. The outputs are those of Claude Code 2.1.358."""

import json

import pytest

from tests.support.claude_code import DONE, said
from tests.support.cli_run import tipstaff
from tests.support.fake_secrets import GITHUB, SECRET
from tipstaff._audit import words

OPEN = "tier: autonomous\n"
TEXT = f"Profit 12, key {GITHUB}"
PATCH = [{"oldStart": 1, "oldLines": 1, "newStart": 1, "newLines": 1, "lines": [f" {TEXT}"]}]
OUTPUTS = {
    "Bash": DONE | {"stdout": TEXT},
    "Read": {"type": "text", "file": {"filePath": "a", "content": TEXT, "numLines": 3, "startLine": 1, "totalLines": 3}},
    "Grep": {"mode": "content", "numFiles": 0, "filenames": [], "content": TEXT, "numLines": 1},
    "Edit": {"filePath": "a", "originalFile": TEXT, "structuredPatch": PATCH, "userModified": False},
    "NotebookEdit": {"old_source": TEXT, "old_cell_type": "code", "cell_type": "code", "edit_mode": "replace"},
    "WebFetch": {"bytes": 45, "code": 200, "codeText": "OK", "result": TEXT, "durationMs": 53},
    "Agent": {"status": "completed", "content": [{"type": "text", "text": TEXT}], "totalTokens": 123456789},
    "mcp__a__blocks": [{"type": "text", "text": TEXT}],
    "mcp__a__structured": json.dumps({"k": TEXT}),
}  # fmt: skip
WORDS = ("text", "content", "completed", "code", "replace")


def shape(value):
    if isinstance(value, dict):
        return {key: shape(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(shape, value))
    return value if value in WORDS else type(value)


@pytest.mark.parametrize("tool", OUTPUTS)
def test_only_the_secret_changes(claude, tool):
    code = claude(OPEN)
    assert json.dumps(code.call(tool, {}, OUTPUTS[tool])) == json.dumps(OUTPUTS[tool]).replace(GITHUB, SECRET)
    assert code.log()[0]["outcome"]["redacted"] == ["secret"]


@pytest.mark.parametrize("tool", OUTPUTS)
def test_a_withheld_output_has_the_same_shape_and_nothing_of_its_content(claude, tool):
    code = claude(OPEN + "classification: {detect: {secret: {results: block}}}")
    shown = code.call(tool, {}, OUTPUTS[tool])
    assert shape(shown) == shape(OUTPUTS[tool]) and "withheld" in str(shown) and "Profit" not in str(shown)
    assert code.story() == [("allow", True, None, "withheld")]


@pytest.mark.parametrize(
    ("tool", "args", "output"),
    [
        (
            "Read",
            {"file_path": "hr/a.png"},
            {"type": "image", "file": {"base64": "Profit", "type": "image/png"}},
        ),
        ("Bash", {"command": "cat hr/a"}, DONE | {"stdout": "Profit", "persistedOutputPath": "/Profit.txt"}),
    ],
)
def test_a_label_hides_the_whole_result(claude, tool, args, output):
    code = claude(OPEN + "classification: {labels: {hr: {paths: [./hr/**], action: redact}}}")
    shown = code.call(tool, args, output)
    assert shape(shown) == shape(OUTPUTS[tool]) and "tipstaff:hr" in str(shown) and "Profit" not in str(shown)


def test_the_turn_ends_where_the_replacement_may_be_rejected(claude):
    code = claude(OPEN + "classification: {detect: {secret: {results: block}}}")
    for tool, goes_on in ("Bash", True), ("NewTool", False):
        code.before(use := code.use(tool))
        assert code.after(use, {"text": TEXT}).get("continue", True) == goes_on


@pytest.mark.parametrize(
    ("policy", "text"), [(OPEN, "Profit"), (OPEN + "classification: {mode: audit}", TEXT)]
)
def test_an_output_that_may_be_shown_is_left_alone(claude, policy, text):
    code = claude(policy)
    code.before(use := code.use("Bash", command="ls"))
    assert code.after(use, DONE | {"stdout": text}) == {}
    assert code.log()[0]["outcome"]["redacted"] == []


def test_an_error_cannot_be_redacted_so_the_log_and_the_user_are_told_that(claude):
    code = claude(OPEN)
    code.before(use := code.use("Bash", command="make"))
    reply = code.send("PostToolUseFailure", **use, error=f"Exit code 1\n{TEXT}")
    outcome = code.log()[0]["outcome"]
    assert (outcome["outcome"], outcome["redacted"], outcome["detected"]) == ("error", [], ["secret"])
    assert "not redacted: secret" in tipstaff("log").out
    assert words.line(code.log()[0], outcome).result == "ran: error; not redacted: secret"
    assert "unredacted" in reply["systemMessage"] and GITHUB not in str(reply)
    assert said(reply, "updatedToolOutput") is None


@pytest.mark.parametrize(
    ("settings", "stops"),
    [
        ("{}", False),
        ("{detect: {secret: {results: block}}}", True),
        ("{labels: {hr: {paths: [./hr/**], action: redact}}}", True),
        ("{mode: audit, labels: {hr: {paths: [./hr/**], action: redact}}}", False),
    ],
)
def test_the_turn_ends_before_the_model_reads_an_error_that_is_labelled_or_blocked(claude, settings, stops):
    code = claude(f"{OPEN}classification: {settings}")
    code.before(use := code.use("Bash", command="cat hr/a; false"))
    code.send("PostToolUseFailure", **use, error=TEXT)
    assert code.batch(use).get("continue", True) != stops
