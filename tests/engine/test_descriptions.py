"""What governing a tool learns reaches `check`, the commands and the console."""

import json
import warnings

import pytest

from tests.support.cli_run import tipstaff
from tests.support.fake_secrets import GITHUB
from tests.support.recording import Tools
from tipstaff import Governor, PolicyWarning, ToolDenied
from tipstaff.integration import ToolGate, bind_schema, check_servers

POLICY = """\
tier: autonomous
rules:
  - {deny: refund, when: {amount: {gt: 100, optional: true}}}
  - deny: [load(./ws/hr/**), mcp__shop__close]
"""
REFUND = {"type": "object", "properties": {"amount": {"type": "integer", "default": 500}}}
TOOLS = """\
from langchain_core.tools import StructuredTool

tools = [StructuredTool.from_function(lambda: "", name="wipe", description="", metadata={"destructiveHint": True})]
"""
AFTER_A_PAGE = """\
tests:
  - calls:
      - {tool: WebSearch, expect: allow}
      - {tool: mcp__shop__wipe, expect: ask}
"""
CALLS = {
    "annotations": ("wipe", {"annotations": {"destructiveHint": True}}, {}, "ask"),
    "default": ("refund", {"schema": REFUND}, {}, "deny"),
    "root": ("load", {"root": "ws"}, {"path": "hr/a"}, "deny"),
    "other name": ("finish", {"own_name": "close"}, {}, "deny"),
}


@pytest.fixture
def governor(app):
    (app / "tipstaff.yaml").write_text(POLICY)
    return Governor.from_file("tipstaff.yaml")


@pytest.mark.parametrize(("name", "learnt", "args", "verdict"), CALLS.values(), ids=CALLS)
def test_check_and_every_command_agree_with_the_real_call(app, governor, name, learnt, args, verdict):
    other_process, ran = Governor.from_file("tipstaff.yaml"), []
    tool = f"mcp__shop__{name}"
    assert other_process.check(tool, args, agent="bot").verdict == "allow"
    gate = ToolGate(governor, name, server="shop", agent="bot", session="s", **learnt)
    governor.call("WebSearch", str, {}, session="s")
    with pytest.raises(ToolDenied):
        gate.call(ran.append, bind_schema(args, learnt.get("schema", {})))
    assert ran == []

    checked = [each.check(tool, args, agent="bot", session="s").verdict for each in (governor, other_process)]
    explained = [
        tipstaff("explain", *who, "--args", json.dumps(args), "--session", "s", "--json")
        for who in ([tool], [name, "--agent", "bot"])
    ]
    assert checked + [each.json["verdict"] for each in explained] == [verdict] * 4
    calls = [{"tool": "WebSearch", "expect": "allow"}, {"tool": tool, "args": args, "expect": verdict}]
    (app / "tipstaff.test.yaml").write_text(json.dumps({"tests": [{"calls": calls}]}))
    tested = tipstaff("test")
    assert (tested.code, tool in tested.err, explained[0].err) == (0, False, "")
    assert tipstaff("replay", "--json").json["same"] == 2


def test_the_console_is_told_of_a_deny_on_the_servers_name_for_a_renamed_tool(governor):
    ToolGate(governor, "finish", server="shop", own_name="close")
    assert governor._engine.judge_tool_in_use("mcp__shop__finish", "default", None)["verdict"] == "deny"
    assert governor.visible(["mcp__shop__finish"]) == []


def test_where_nothing_was_governed_a_command_says_so_or_takes_the_tools(app, governor, monkeypatch):
    monkeypatch.syspath_prepend(app)
    (app / "shop_tools.py").write_text(TOOLS)
    (app / "tipstaff.test.yaml").write_text(AFTER_A_PAGE)
    for command in (["test"], ["explain", "mcp__shop__wipe"]):
        assert "not yet seen the schema of mcp__shop__wipe. The policy" in tipstaff(*command).err
        informed = tipstaff(*command, "--tools", "shop_tools:tools", "--server", "shop")
        assert (informed.code, "mcp__shop__wipe" in informed.err) == (0, False)
    assert "Give --tools" in tipstaff("diff", "tipstaff.yaml", "tipstaff.yaml").err


def test_diff_sees_a_tool_that_is_allowed_by_one_name_and_was_denied_by_another(app, governor):
    (app / "old.yaml").write_text("tier: restricted\nrules: [{allow: finish}, {deny: close}]\n")
    (app / "new.yaml").write_text("tier: restricted\nrules: [{allow: finish}]\n")
    ToolGate(governor, "finish", own_name="close")
    [widening] = tipstaff("diff", "old.yaml", "new.yaml", "--json").json["widenings"]
    assert (widening["tool"], widening["new"]["verdict"]) == ("finish", "allow")


def test_a_functions_defaults_count_and_its_secrets_are_not_stored(app, governor):
    @governor.tool
    def refund(amount: int = 500, token: str = GITHUB, notify: bool = False): ...

    assert [governor.check("refund", args).verdict for args in ({}, {"amount": 5})] == ["deny", "allow"]
    assert tipstaff("explain", "refund", "--json").json["verdict"] == "deny"
    assert GITHUB not in repr(list(governor._engine.store.entries("tool")))


def test_a_name_that_is_handed_to_call_is_not_taken_for_another_programs_tool(app, governor):
    ToolGate(Governor.from_file("tipstaff.yaml"), "load", root="ws")
    assert Tools(governor).step("load", {"path": "hr/a"}) == "ran"
    assert governor.check("load", {"path": "hr/a"}).verdict == "allow"


def test_without_a_server_a_tools_own_name_limits_it_and_allows_nothing():
    rules = [{"allow": ["look", "mcp__shop__look", "shop_close"]}, {"deny": "mcp__shop__close"}]
    governor = Governor.from_dict({"tier": "restricted", "rules": rules})
    for name in ("look", "close"):
        ToolGate(governor, f"shop_{name}", own_name=f"mcp__shop__{name}")
    assert [governor.check(f"shop_{name}", {}).step for name in ("look", "close")] == ["tier", "deny"]


@pytest.mark.parametrize(
    ("names", "profiles", "count"),
    [
        (["get_note", "share_note", "fetch"], {}, 1),
        (["get_note", "share_note"], {"mcp__notes__get_note": {"returns": "untrusted"}}, 0),
        (["read_text_file", "write_file", "list_allowed_directories"], {}, 0),
    ],
)
def test_a_server_whose_tools_have_no_profile_gets_one_warning(names, profiles, count):
    governor = Governor.from_dict({"tools": profiles})
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", PolicyWarning)
        for _ in range(2):
            check_servers(ToolGate(governor, name, server="notes") for name in names)
    assert ["`tipstaff lint` drafts" in str(each.message) for each in caught] == [True] * count


SERVERS = """\
from langchain_core.tools import StructuredTool
from tipstaff_{} import govern


def close() -> str:
    "Close it."


shop, bank = [close], [StructuredTool.from_function(close, name="pay")]
governed = govern(shop, "tipstaff.yaml", server="shop")
"""


@pytest.mark.parametrize("framework", ["langchain", "llamaindex", "autogen"])
@pytest.mark.filterwarnings("ignore::tipstaff.PolicyWarning")
def test_imported_tools_keep_the_names_of_their_servers(app, monkeypatch, framework):
    (app / "tipstaff.yaml").write_text("rules: [{allow: [mcp__shop__close, mcp__bank__pay]}]")
    (app / f"{(module := f'served_by_{framework}')}.py").write_text(SERVERS.format(framework))
    monkeypatch.syspath_prepend(app)
    shop, bank, governed = (["--tools", f"{module}:{name}"] for name in ("shop", "bank", "governed"))
    found = tipstaff("lint", *governed).out
    assert "'mcp__bank__pay'" in found and "no tool is called 'mcp__shop__close'" not in found
    assert "unknown-tool" not in tipstaff("lint", *shop, "--server", "shop", *bank, "--server", "bank").out
    assert "one for each" in tipstaff("lint", *shop, "--server", "shop", "--server", "bank").err
