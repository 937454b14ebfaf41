"""What the commands that read the log make of the hook's calls."""

import json

import pytest

from tests.support.cli_run import tipstaff

OPEN = "tier: autonomous\n"


@pytest.fixture(autouse=True)
def in_the_project(app, monkeypatch):
    monkeypatch.chdir(app)


def test_a_call_that_was_asked_about_counts_once(claude):
    code = claude(OPEN + "approvals: {via: framework}\ntools: {mcp__web__page: {returns: untrusted}}")
    code.call("mcp__web__page", {})
    for to, approves in ("a", True), ("b", False), ("b", True):
        code.call("mcp__mail__send_email", {"to": f"{to}@other.example"}, approves=approves)
    assert json.loads(tipstaff("replay", "--json").out)["calls"] == 4
    assert "asked about 3 calls; 0 did not run" in tipstaff("suggest").out
    assert "No findings" in tipstaff("lint").out


@pytest.mark.parametrize(
    ("lock", "why"), [("version: 1\nservers: {shop: {}}", "not as pinned"), ("[", "a broken lock")]
)
def test_the_log_names_the_lock(lock, why, claude, app):
    (app / "tipstaff.lock").write_text(lock)
    claude(OPEN).call("mcp__shop__refund", {})
    assert why in tipstaff("log").out
