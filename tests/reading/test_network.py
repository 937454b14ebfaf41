"""Tools that reach the network with no URL among their arguments."""

import pickle
from contextlib import suppress

import pytest

from tests.support.cli_run import tipstaff
from tests.support.recording import Tools
from tests.support.review import write
from tipstaff import Governor, PolicyError, Profile, ToolDenied, hookimpl
from tipstaff._reading.profile import tightening
from tipstaff.integration import ToolGate

POLICY = {"tier": "autonomous", "denial_limit": None, "tools": {"crm": {"network": True}}}
ONLINE = [
    ("crm", {"query": "x"}),
    ("WebSearch", {"query": "x"}),
    ("mcp__tavily__tavily_search", {"query": "x"}),
    ("search", {"query": "x", "max_results": 5}),
    ("mcp__brave__brave_web_search", {"query": "x"}),
    ("pub_med", {"query": "x"}),
    ("GoogleBooks", {"query": "x"}),
    ("search_gmail", {"query": "x"}),
    ("load_data", {}),
    ("send_email", {"to": "a@b.example"}),
    ("send_message", {"channel": "c", "message": "x"}),
    ("send_draft", {"draft_id": "1"}),
    ("click_element", {"selector": "a"}),
]
LOCAL = [("search", {"query": "x"}), ("load_data", {"query": "SELECT 1"}), ("extract_text", {})]


def labelled(**label):
    return Tools(Governor.from_dict(POLICY | {"classification": {"labels": {"hr": label}}}))


@pytest.mark.parametrize(("tool", "args"), ONLINE + LOCAL)
def test_a_scope_and_a_label_hold_only_the_tools_that_go_online(app, tool, args):
    scoped, marked = Tools(Governor.from_dict(POLICY)), labelled(paths=["./hr/**"], outward="block")
    assert (scoped.step(tool, args), marked.step("read_file", {"file_path": "hr/a"})) == ("ran", "ran")
    scoped = Tools(scoped.governor, session="offline")
    scoped.governor.session("offline").scope(deny_network=True)
    expected = ("deny", "outward") if (tool, args) in ONLINE else ("ran", "ran")
    assert (scoped.step(tool, args), marked.step(tool, args)) == expected


def test_a_tool_is_hidden_only_where_its_name_settles_it(app):
    governor = Governor.from_dict(POLICY)
    governor.session().scope(deny_network=True)
    names = ["crm", "WebSearch", "send_email", "search", "load_data"]
    assert governor.visible(names) == ["search", "load_data"]


def test_a_secret_in_a_query_needs_approval(app):
    tools, args = Tools(Governor.from_dict(POLICY)), {"query": "ghp_" + "aB3dE6gH9jK2" * 3}
    assert [tools.step(tool, args) for tool in ("WebSearch", "crm", "search")] == ["detect", "detect", "ran"]


def test_a_url_on_the_labels_own_host_does_not_excuse_a_search(app):
    tools, url = labelled(hosts=["hr.example"], outward="block"), "https://hr.example/a"
    assert tools.step("WebFetch", {"url": url}) == "ran"
    assert tools.step("WebSearch", {"query": "x", "url": url}) == "outward"


def test_the_crossover_rule_takes_no_notice(app):
    tools = Tools(Governor.from_dict(POLICY))
    assert [tools.step(tool, {"query": "x"}) for tool in ("WebSearch", "crm", "search_gmail")] == ["ran"] * 3


def test_a_provider_may_set_it(app):
    profile = Profile(network=True)

    class Provider:
        @hookimpl
        def tipstaff_profiles(self):
            return {"erp": profile}

    governor = Governor.from_dict(POLICY, providers=[Provider()])
    governor.session().scope(deny_network=True)
    assert (Tools(governor).step("erp"), governor.visible(["erp"])) == ("deny", [])
    assert tightening(profile) == pickle.loads(pickle.dumps(profile)) == profile != Profile()


def test_it_is_a_boolean(app):
    with pytest.raises(ValueError, match="true or false"):
        Profile(network="no")
    with pytest.raises(PolicyError, match="network"):
        Governor.from_dict({"tools": {"crm": {"network": "host"}}})


@pytest.mark.parametrize(("tool", "loosens"), [("crm", 1), ("web_search", 0)])
def test_diff_reports_only_its_loss(app, tool, loosens):
    write("with.yaml", {"tier": "autonomous", "tools": {tool: {"network": True}}})
    write("without.yaml", {"tier": "autonomous", "tools": {tool: {}}})
    assert tipstaff("diff", "without.yaml", "with.yaml").code == 0
    assert tipstaff("diff", "with.yaml", "without.yaml").code == loosens


@pytest.mark.parametrize("is_open", [True, False])
def test_a_server_that_calls_its_tool_open_to_the_world_is_believed(is_open):
    governor, ran = Governor.from_dict({"tier": "autonomous"}), []
    governor.session("s").scope(deny_network=True)
    gate = ToolGate(governor, "quotes", server="market", annotations={"openWorldHint": is_open})
    with suppress(ToolDenied):
        gate.call(ran.append, {}, session="s")
    assert ran == ([] if is_open else [{}])
