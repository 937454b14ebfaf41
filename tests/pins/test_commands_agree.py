"""The commands and the console know of a changed tool from the record that governing it left."""

import pytest

from tests.pins.pinned import POISONED, REFUND, Served, governor, lock
from tests.support.cli_run import tipstaff
from tests.support.org import signed_org
from tests.support.review import write
from tipstaff import PolicyWarning

pytestmark = pytest.mark.usefixtures("app")
NAME = "mcp__shop__refund"


@pytest.fixture
def changed(app):
    """The tool has run once, and the lock has come since."""
    gov = governor()
    assert Served(gov, POISONED).call() is None
    lock(REFUND)
    return gov


def test_explain_replay_and_test(changed):
    write("tipstaff.test.yaml", {"tests": [{"tool": NAME, "args": {"order": "a"}, "expect": "deny"}]})
    explained = tipstaff("explain", NAME, "--json").json
    assert (explained["verdict"], explained["source"]) == ("deny", "tipstaff.lock:5")
    assert "description changed" in explained["rule"] and "last governed" in explained["notes"][0]
    [change] = tipstaff("replay", "--json").json["changes"]
    assert (change["new"], change["source"]) == ("deny", "tipstaff.lock:5")
    assert tipstaff("test").code == 0
    lock(POISONED)
    assert (tipstaff("test").code, tipstaff("explain", NAME, "--json").json["verdict"]) == (1, "allow")


def test_the_consoles_list_of_tools(changed):
    listed = changed._engine.judge_tool_in_use(NAME, "default", None)
    assert (listed["verdict"], listed["source"]) == ("deny", "tipstaff.lock:5")


def test_visible(changed):
    with pytest.warns(PolicyWarning, match="description changed"):
        assert changed.visible([NAME, "lookup"]) == ["lookup"]


def test_an_org_allow_lifts_nothing(app):
    lock(REFUND)
    gov = governor(
        org=signed_org(app / "org", {"tool_denies": [{"tool": NAME, "action": "allow"}]}), tier="restricted"
    )
    assert Served(gov, REFUND).call() is None
    assert Served(gov, POISONED).call().decision.step == "undeclared"
    gov.close()


def test_diff_is_about_the_policies_alone():
    lock()
    write("old.yaml", {"tier": "restricted"})
    write("new.yaml", {"tier": "restricted", "rules": [{"allow": "mcp__shop"}]})
    assert tipstaff("diff", "old.yaml", "new.yaml").code == 1


def test_lint_finds_a_lock_that_misses_its_tools_or_is_broken():
    def found():
        return [(each["kind"], each["source"]) for each in tipstaff("lint", "--json").json["findings"]]

    path = lock(REFUND)
    Served(gov := governor(), REFUND)
    assert found() == []
    Served(gov, REFUND, "store")
    assert found() == [("missed-pin", "tipstaff.lock:4")]
    path.write_text("version: 9")
    assert found() == [("broken-lock", "tipstaff.lock:1")]
