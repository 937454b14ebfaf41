"""A limit that looks as if it holds for a tool, and does not, gets a warning as the tool is governed."""

import warnings

import pytest

from tipstaff import Governor
from tipstaff.integration import ToolGate, check_servers

LABEL = {"classification": {"labels": {"staff": {"paths": ["./ws/hr/**"], "action": "block"}}}}
ROOT = {"tools": {"mcp__fs": {"root": "./ws"}}}


def denying(*entries):
    return {"rules": [{"deny": list(entries)}]}


def warned(policy, *tools, **options):
    """Each tool is its name, and then its arguments."""
    governor = Governor.from_dict({"tier": "autonomous", **policy})
    with warnings.catch_warnings(record=True, action="always") as caught:
        gates = [
            ToolGate(governor, name, schema={"properties": {each: {} for each in arguments}}, **options)
            for name, *arguments in map(str.split, tools)
        ]
        check_servers(gates)
    return [str(each.message) for each in caught]


@pytest.mark.parametrize(
    ("rule", "tool", "advice"),
    [
        ("Read(./a/**)", "read_file file_path", "add read_file(./a/**), or a safety gate"),
        ("Edit(./a/**)", "write_file file_path text", "add write_file(./a/**), or a safety gate"),
        ("Bash(git push:*)", "run_shell command", "add run_shell(git push:*)"),
    ],
)
def test_a_pasted_rule_says_which_tool_it_misses(rule, tool, advice):
    [warning] = warned(denying(rule), tool)
    assert warning.endswith(advice)
    assert warned(denying(rule, advice.removeprefix("add ").partition(",")[0]), tool) == []


def test_a_pasted_rule_that_holds_or_is_about_something_else_says_nothing():
    rules = denying("Read(./a/**)", "Edit(./b/**)", "Bash(git push *)")
    own = (
        "Read file_path",
        "Write file_path",
        "Edit file_path",
        "Grep path",
        "Bash command",
        "Monitor command",
    )
    assert warned(rules, *own, "refund amount") == []
    gate = {"safety_gates": {"add": [{"path": "./a/**"}]}}
    assert warned(denying("Read(./a/**)") | gate, "read_file file_path") == []


def test_a_whole_server_gets_one_warning_for_a_pasted_rule():
    [warning] = warned(
        denying("Read(./a/**)") | ROOT, "read_text_file path", "get_file_info path", server="fs"
    )
    assert "add mcp__fs(./a/**)" in warning


@pytest.mark.parametrize(
    "limit",
    [
        LABEL,
        denying("mcp__fs__write_file(./ws/hr/**)"),
        {"rules": [{"ask": "write_file", "when": {"path": {"path": "./ws/hr/**"}}}]},
    ],
)
def test_the_filesystem_server_needs_its_root_where_paths_are_limited(limit):
    tools = ("read_text_file path", "write_file path content")
    [warning] = warned(limit, *tools, server="fs")
    assert "mcp__fs: {root:" in warning
    assert warned(limit | ROOT, *tools, server="fs") == warned({}, *tools, server="fs") == []


@pytest.mark.parametrize("policy", [denying("mcp__fs__write_file"), ROOT])
def test_a_server_without_a_name_escapes_no_rule_in_silence(policy):
    [warning] = warned(policy, "write_file path", "read_text_file path", annotations={})
    assert "without `server=`" in warning
    assert warned(policy, "write_file path") == warned({}, "write_file path", annotations={}) == []


@pytest.mark.parametrize(
    ("pattern", "count"), [("/hr/**", 1), ("./hr/**", 1), ("./ws/hr/**", 0), ("./new/**", 0)]
)
def test_a_pattern_that_starts_in_the_wrong_folder_is_told_the_right_one(app, pattern, count):
    (app / "ws/hr").mkdir(parents=True)
    gate = {"safety_gates": {"add": [{"path": pattern}]}}
    found = warned(gate | ROOT, "read_text_file path", "write_file path", server="fs")
    assert [each.rpartition("; ")[2] for each in found] == ["write ./ws/hr/**"] * count
