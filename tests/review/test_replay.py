from contextlib import suppress

import pytest

from tests.support.cli_run import tipstaff
from tests.support.fake_secrets import GITHUB
from tests.support.review import record, rules, write
from tipstaff import Governor, ToolDenied
from tipstaff._review import replay as replaying

pytestmark = pytest.mark.usefixtures("app")


def changes(policy):
    ran = tipstaff("replay", write("new.yaml", policy), "--json")
    assert ran.code == bool(ran.json["changes"])
    return [(each["tool"], each["old"], each["new"], each["count"]) for each in ran.json["changes"]]


def test_changed_verdicts_are_grouped_with_examples():
    write("tipstaff.yaml", rules("allow: refund"))
    record(*(("refund", {"amount": amount}) for amount in (5, 500, 900)), ("wipe", {}), approve=False)
    before = tipstaff("log", "--json").out
    write("new.yaml", rules("allow: [refund, wipe]", "{ask: refund, when: {amount: {gt: 100}}}"))
    ran = tipstaff("replay", "new.yaml")
    assert (ran.code, ran.out.splitlines()) == (
        1,
        [
            "allow -> ask: 2 calls to refund by default",
            '  ask: refund when {"amount": {"gt": 100}}, at new.yaml:4',
            '    {"amount": 500}',
            '    {"amount": 900}',
            "",
            "ask -> allow: 1 call to wipe by default",
            "  allow: wipe, at new.yaml:3",
            "    {}",
            "",
            "4 calls replayed: 1 same, 1 looser, 2 tighter, 0 unknown.",
        ],
    )
    assert tipstaff("log", "--json").out == before


def test_the_same_policy_changes_nothing_whatever_the_sessions_did():
    policy = rules("allow: [poll, fetch, mail, write_file]", top="tools: {mail: {recipients: to}}")
    governor = Governor.from_file(write("tipstaff.yaml", policy))
    governor.session("scoped").scope(deny_tools=["poll"])
    calls = [
        *[("poll", {}, "a")] * 4,
        *[("other", {}, "b")] * 4,
        ("poll", {}, "scoped"),
        ("fetch", {"url": "https://a.example"}, "c"),
        ("mail", {"to": "eve@evil.example"}, "c"),
        ("write_file", {"file_path": "a", "text": GITHUB}, "d"),
        ("write_file", {"file_path": "tipstaff.yaml"}, "d"),
    ]
    for tool, args, session in calls:
        with suppress(ToolDenied):
            governor.call(tool, lambda **args: "same", args, session=session)
    governor.pause("default")
    with pytest.raises(ToolDenied):
        governor.call("poll", dict, {})
    ran = tipstaff("replay", "--json")
    assert (ran.code, ran.json) == (
        0,
        {
            "calls": 14,
            "same": 14,
            "looser": 0,
            "tighter": 0,
            "unknown": 0,
            "held_by_session": 5,
            "changes": [],
        },
    )


def test_context_agent_and_observe_mode_are_replayed():
    policy = rules("{deny: t, agents: bot, context: {role: guest}}", top="mode: observe")
    governor = Governor.from_file(write("tipstaff.yaml", policy))
    for role in ("guest", "admin"):
        governor.session(role, context={"role": role})
        governor.call("t", dict, {}, agent="bot", session=role)
    assert changes(policy.replace("observe", "enforce")) == []
    assert changes(policy.replace("guest", "admin")) == [("t", "deny", "ask", 1), ("t", "ask", "deny", 1)]


@pytest.mark.parametrize("body", [GITHUB, "x" * 20_000], ids=["masked", "cut"])
def test_a_missing_argument_is_unknown_only_where_it_matters(body):
    write("tipstaff.yaml", rules("allow: note"))
    record(("note", {"title": "a", "body": body}))
    on_body = "{ask: note, when: {body: {glob: '*z'}}}"
    assert changes(rules("allow: note", on_body)) == [("note", "allow", "unknown", 1)]
    assert changes(rules("allow: note", top="classification: {detect: {secret: block}}"))[0][2] == "unknown"
    assert changes(rules("{allow: note, when: {title: a}}")) == []
    assert changes(rules("{deny: note, when: {title: a}}", on_body)) == [("note", "allow", "deny", 1)]


def test_the_groups_are_bounded(monkeypatch):
    monkeypatch.setattr(replaying, "GROUPS", 2)
    write("tipstaff.yaml", "tier: autonomous")
    record(*((f"t{number}", {}) for number in range(5)))
    assert changes("{}") == [
        ("*", "various", "various", 3),
        ("t0", "allow", "ask", 1),
        ("t1", "allow", "ask", 1),
    ]


def test_a_person_sees_a_progress_bar(monkeypatch, capsys):
    from tipstaff._audit.log import Query
    from tipstaff._cli.history import recorded_calls

    policy = write("tipstaff.yaml", "{}")
    record(("t", {}))
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    assert len(list(recorded_calls(policy, None, Query()))) == 1
    assert "Reading the log" in capsys.readouterr().err


def test_it_says_when_there_was_nothing_to_replay(app):
    write("tipstaff.yaml", "{}")
    record(("t", {}))
    said = tipstaff("replay", "--agent", "absent").out.splitlines()[-1]
    assert said == "Nothing was checked: the log of tipstaff.yaml holds no such call."
