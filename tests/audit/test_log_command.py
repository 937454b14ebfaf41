import json
import re
import signal
import subprocess
import sys
import time
import tracemalloc
from contextlib import redirect_stdout

import pytest

from tests.support.cli_run import tipstaff
from tests.support.fake_secrets import GITHUB
from tests.support.recording import Tools
from tests.support.records import call_record, outcome_record
from tipstaff import Governor
from tipstaff._cli import log as log_command
from tipstaff._permission.ladder import STEPS
from tipstaff._state.opening import default_url, open_store


@pytest.fixture
def log(app):
    (app / "tipstaff.yaml").write_text("tier: autonomous\nmode: observe\nrules: [{deny: export}]\n")
    return open_store(default_url(app)).log


def test_each_call_is_one_row_that_says_whether_it_ran(log):
    tools = Tools(Governor.from_file("tipstaff.yaml"), agent="bot", session="s")
    tools.call("quote", {"item": "tea"})
    tools.call("export")
    tipstaff("pause", "bot", "--by", "ann")
    tools.call("quote")
    assert [line[21:] for line in tipstaff("log").out.splitlines()] == [
        "AGENT  SESSION  TOOL     VERDICT  WHY                  OUTCOME                 ARGUMENTS",
        """bot    s        quote    allow    the tier's default   ran: ok                 {"item": "tea"}""",
        "bot    s        export   deny     a deny rule          ran: ok (observe mode)  {}",
        '                [pause]                                by ann                  {"agent": "bot"}',
        "bot    s        quote    deny     the agent is paused  refused                 {}",
    ]


def test_a_call_that_lacks_its_requester_is_explained(log, app):
    (app / "tipstaff.yaml").write_text("rules: [{ask: pay}]\napprovals: {requester: context.user}")
    Tools(Governor.from_file("tipstaff.yaml")).call("pay")
    assert re.search(r"deny +no requester +refused", tipstaff("log").out)


def test_a_call_that_nobody_could_approve_is_explained(log, app):
    (app / "tipstaff.yaml").write_text("rules: [{ask: pay, when: {n: {gt: 1}}, reason: Large payment.}]")
    Tools(Governor.from_file("tipstaff.yaml")).call("pay", {"n": 5})
    _, row, note = tipstaff("log").out.splitlines()
    assert re.search(r"deny +an ask rule +refused \(nobody to ask\)", row)
    assert note.strip() == (
        "There is nobody to ask, and this call needs a person's approval because of the argument `n`. "
        "Large payment."
    )
    [line] = tipstaff("log", "--json").json_lines
    assert (line["step"], line["approval"]) == ("firm_ask", "unavailable")


@pytest.mark.parametrize(
    "step", [*STEPS, "auto_approve", "error", "label", "outward", "detect", "marker", "spin"]
)
def test_every_step_is_put_in_words(log, step):
    log.append(call_record(step=step))
    why = re.split("  +", tipstaff("log").out.splitlines()[1])[5]
    assert " " in why and "_" not in why


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"step": "firm_ask", "source": "floor:crossover"}, "untrusted content"),
        ({"step": "firm_ask", "source": "floor:pipe-to-shell"}, "the floor"),
        ({"step": "floor", "source": "safety_gate:ssh"}, "a safety gate"),
        ({"step": "firm_ask", "source": "tipstaff.yaml:4", "rule": "safety gate ./a"}, "a safety gate"),
        ({"step": "deny", "source": "budget:mails"}, "over a budget"),
        ({"step": "deny", "source": "session scope"}, "the session's scope"),
        ({"step": "of_a_later_release", "approval": "novel"}, "of_a_later_release  started (novel)"),
        ({"approval": "approved", "approver": "ann"}, "started (approved by ann)"),
        ({"approval": "edited", "approver": "ann"}, "started (edited by ann)"),
        ({"approval": "remembered"}, "started (approved for the session)"),
        ({"ran": False, "approval": "rejected", "approver": "ann"}, "refused (rejected by ann)"),
        ({"ran": False, "approval": "timeout", "approver": "ann"}, "refused (no answer in time)"),
        ({"ran": False, "approval": "cancelled"}, "refused (the caller stopped waiting)"),
        ({"ran": False, "approval": "pending"}, "not run (a person was asked)"),
        ({"ran": False, "approver": "ann"}, "refused (after an answer by ann)"),
    ],
)
def test_who_decided_and_how_the_asking_ended(log, fields, words):
    log.append(call_record(**fields))
    assert words in tipstaff("log").out


def test_a_redacted_result_is_said_to_be(log, app):
    (app / "tipstaff.yaml").write_text("tier: autonomous")
    tools = Tools(Governor.from_file("tipstaff.yaml"))
    for result in GITHUB, "plain":
        tools.call("quote", result=result)
    assert re.findall(r"ran: .*?(?=  )", tipstaff("log").out) == ["ran: ok, redacted", "ran: ok"]


def test_an_edited_call_shows_both_versions(log):
    log.append(call_record(args={"n": 5}, original_args={"n": 50}, approval="edited", approver="ann"))
    _, row, *notes = tipstaff("log").out.splitlines()
    assert row.endswith('{"n": 5}')
    assert notes == ['    before the edit: {"n": 50}', '    after the edit:  {"n": 5}']


def test_an_edit_is_seen_where_the_arguments_are_cut(log):
    text = {"text": "x" * 2000}
    log.append(call_record(args={**text, "n": 5}, original_args={**text, "n": 50, "cc": "bob"}))
    assert tipstaff("log").out.splitlines()[2:] == [
        '    before the edit: {"n": 50, "cc": "bob"}',
        '    after the edit:  {"n": 5}',
    ]


def test_json_lines_hold_whole_records_with_their_outcomes(log):
    first, second = call_record(), call_record(verdict="deny")
    log.take_in([first, second, outcome := outcome_record(first)])
    assert tipstaff("log", "--json").json_lines == [
        {"version": 1, **first, "outcome": outcome},
        {"version": 1, **second, "outcome": None},
    ]


@pytest.mark.parametrize(
    ("options", "ids"),
    [
        ("--agent b", "b"),
        ("--session t", "c"),
        ("--tool WRITE_*", "c"),
        ("--verdict DENY", "b"),
        ("--since 90m", "bc"),
        ("--until 30m --since 2001-01-01", "ab"),
        ("-n 2", "bc"),
        ("-n 0", ""),
        ("--all --agent bot", "ac"),
    ],
)
def test_filters(log, options, ids):
    log.append(call_record(id="a", time=time.time() - 7200))
    log.append(call_record(id="b", time=time.time() - 3600, agent="b", verdict="deny"))
    log.append(call_record(id="c", session="t", tool="write_file"))
    assert "".join(line["id"] for line in tipstaff("log", "--json", *options.split()).json_lines) == ids


@pytest.mark.parametrize("options", ["--since soon", "--until 5", "--verdict maybe", "--all -n 5", "-n -1"])
def test_bad_options_are_refused(log, options):
    assert tipstaff("log", *options.split())[:2] == (2, "")


def test_an_empty_log_says_so_and_creates_nothing(log, app):
    assert (tipstaff("log").out[:20], tipstaff("log", "--json").out) == ("No matching records ", "")
    assert not (app / ".tipstaff").exists()


@pytest.mark.parametrize("options", [[], ["--json"]])
def test_control_characters_never_reach_the_terminal(log, options):
    text = "\x1b]0;x\x07\r\n\x9b\x7f\u202e\ud800"
    log.append(
        call_record(agent=text, session=text, tool=text, args={text: text}, approval=text, approver=text)
    )
    *_, row = lines = tipstaff("log", *options).out.removesuffix("\n").split("\n")
    assert (len(lines), row.isprintable()) == (2 - len(options), True)


def test_control_characters_are_escaped_under_a_row_too(log):
    text = "\x1b]0;x\x07\r\n\x9b\u202e"
    log.append(call_record(verdict="deny", reason=text, original_args={text: text}))
    lines = tipstaff("log").out.removesuffix("\n").split("\n")
    assert (len(lines), all(map(str.isprintable, lines))) == (5, True)


def test_the_latest_are_shown_unless_all_are_asked_for(log):
    log.take_in([call_record() for _ in range(60)])
    latest, everything = tipstaff("log", "--json"), tipstaff("log", "--json", "--all")
    assert (len(everything.json_lines), latest.json_lines) == (60, everything.json_lines[10:])
    assert "--all shows every record" in latest.err


def test_exporting_takes_no_more_memory_for_a_longer_log(log, app, monkeypatch):
    monkeypatch.setattr(log_command, "_BATCH", 50)

    def peak(more):
        log.take_in([call_record() for _ in range(more)])
        with open(app / "export", "w") as file, redirect_stdout(file):
            tracemalloc.start()
            log_command.log(everything=True, as_json=True)
            return tracemalloc.get_traced_memory()[1], tracemalloc.stop()

    assert peak(600)[0] * 1.5 > peak(2400)[0]


def test_following_prints_each_new_call_and_a_late_outcome(log):
    def read():
        line = json.loads(follower.stdout.readline())
        return line["id"], line["outcome"] and line["outcome"]["outcome"]

    log.append(call_record(id="old", verdict="deny"))
    command = [sys.executable, "-m", "tipstaff", "log", "--follow", "--json", "--agent", "bot"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as follower:
        try:
            assert read() == ("old", None)
            quick, slow = call_record(id="quick"), call_record(id="slow")
            log.take_in([call_record(agent="other"), quick, outcome_record(quick), slow])
            assert [read(), read()] == [("quick", "ok"), ("slow", None)]
            log.append(outcome_record(slow, outcome="error"))
            assert read() == ("slow", "error")
        finally:
            follower.send_signal(signal.SIGTERM)
        assert follower.communicate() == (b"", b"")
