"""Each check in `test_docs.py` can fail."""

import os
import sys
from pathlib import Path

import pytest

from tests.support import documented
from tests.support.pages import blocks, check, commands, matches, unprinted
from tipstaff._policy.settings import PolicySettings

HELLO, FAILS = "$ python -c 'print(1)'\n", "$ python -c 'exit(1)'\n"


def fenced(kind, text, note=None):
    return (f"<!-- {note} -->\n" if note else "") + f"```{kind}\n{text}```\n"


@pytest.fixture
def run(app, monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    return lambda page: [check(each) for block in blocks(page) if block.is_run for each in commands(block)]


def test_a_true_page_passes(run):
    page = fenced("console", f"{HELLO}1\n{FAILS}", "exit: 0 1") + fenced("console", "$ true\n", "not run")
    assert len(run(page)) == 2


@pytest.mark.parametrize(
    ("page", "fault"),
    [
        (fenced("console", FAILS), "exit code 1, not 0"),
        (fenced("console", HELLO, "exit: 1"), "exit code 0, not 1"),
        (fenced("console", "$ python -c '1/0'\n", "exit: 1"), "Traceback"),
        (fenced("console", HELLO + FAILS, "exit: 0"), "one exit code for each"),
        (fenced("console", f"{HELLO}2\n"), "The page shows"),
        (fenced("console", "$ true\n"), "mark this block"),
        (fenced("console", "tipstaff log\n"), "starts with"),
        (fenced("sh", HELLO), "not a console block"),
        (fenced("console", HELLO, "exits: 1"), "unknown note"),
    ],
)
def test_a_false_page_fails(run, page, fault):
    with pytest.raises(AssertionError, match=fault):
        run(page)


@pytest.mark.parametrize(
    ("shown", "printed", "same"),
    [
        ("a\nb", "a  \nb\n", True),
        ("a", "a\nb", False),
        ("a b", "a  b", False),
        ("a.c", "abc", False),
        ("a ... d", "a b c d", True),
        ("a ... d", "a b\nc d", False),
        ("a\n  ...\nd", "a\nb\nc\nd", True),
        ("a\n...", "b\na", False),
        ("2030-01-02 03:04:05 0123456789ab", "2031-11-12 13:14:15 ba9876543210", True),
        ("3 calls", "4 calls", False),
        ("/app/a", "{app}/a", True),
        ("/app/a", "/other/a", False),
    ],
)
def test_shown_output_is_matched_whole(shown, printed, same, app):
    assert matches(shown, printed.format(app=app)) is same


def test_a_comment_on_what_is_printed_must_be_true():
    source = "print(a)  # prints 1\nprint(b)  # for you; prints 2\nprint(c)  # anything\n"
    assert unprinted(source, "1\n22\n3\n") == ["2"]


def test_nested_keys_and_subcommands_are_listed():
    nested = {"rules.examples.misses", "skills.*.path", "classification.detect.*.results", "org.id"}
    assert nested < set(documented.keys(PolicySettings))
    assert {"tipstaff resume", "tipstaff state accept-loss"} < set(documented.command_names())


def test_a_key_counts_only_in_its_place_in_a_policy():
    page = fenced("yaml", "agents: {bot: {tier: mode}}  # version: 1\nrules: [{ask: a}]\n")
    policies = documented.policies(page + fenced("yaml", "# org.yaml\norg: acme\n"))
    keys = ["agents.*.tier", "rules.ask", "tier", "agents.tier", "mode", "version", "org"]
    assert [key for key in keys if documented.sets_key(policies, key)] == keys[:2]


def test_a_key_counts_only_as_code_under_its_heading():
    text = documented.section("# A\n`one`, `two: 2`, three, `four.five`, `x: six`\n## B\n`seven`\n", "A")
    keys = ["a.one", "a.two", "three", "four", "five", "six", "seven"]
    assert [key for key in keys if documented.names_key(text, key)] == keys[:2]


def test_a_command_counts_only_as_code():
    page = "`tipstaff a --x`, tipstaff c, `tipstaff d-e`\n" + fenced("sh", "tipstaff b  # tipstaff f\n")
    assert [name for name in "abcdef" if documented.names_command(page, f"tipstaff {name}")] == ["a", "b"]


def test_a_name_counts_only_as_code():
    page = "``a `b` c``, a Session and a `Rule`.\n" + fenced("python", "Answer('Call')  # Decision\n")
    assert documented.python_names(page) == {"a", "b", "c", "Rule", "Answer"}
