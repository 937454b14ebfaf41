"""Each test on arguments says yes, no or doubt. Doubt never allows, and always denies."""

import dataclasses
import enum
from decimal import Decimal
from pathlib import Path

import pydantic
import pytest

from tipstaff import Governor

ABSENT = object()


class Env(enum.Enum):
    PROD = "prod"


def answer(test, value, key="when"):
    args = {} if value is ABSENT else {"x": value}
    verdicts = []
    for policy in (
        {"rules": [{"allow": "t", key: {"x": test}}]},
        {"rules": [{"deny": "t", key: {"x": test}}]},
    ):
        governor = Governor.from_dict(policy)
        governor.session("s", context=args if key == "context" else {})
        verdicts.append(governor.check("t", args if key == "when" else {}, session="s").step)
    return {("allow", "deny"): "yes", ("default", "default"): "no", ("default", "deny"): "doubt"}[
        tuple(verdicts)
    ]


ROWS = [
    ("prod", {"yes": ["prod", ["prod"], Env.PROD], "no": ["dev", "production", 7, True],
              "doubt": ["PROD", " prod\n", None, [], ABSENT, {"a": 1}, b"prod", object()]}),
    ({"eq": 250}, {"yes": [250, 250.0, "250", "2.5e2", Decimal(250)], "no": [251, "251"],
                   "doubt": [" 250", "2_50", "many", True, float("nan"), "\uff12\uff15\uff10"]}),
    ("1.10", {"yes": ["1.10"], "no": ["1.1", 2], "doubt": [1.1]}),
    (True, {"yes": [True], "no": [False], "doubt": ["true", "false", 1, 0, "no"]}),
    ("true", {"yes": ["true"], "no": [False], "doubt": [True]}),
    (["a", "b"], {"yes": ["a", ["b", "a"]], "no": ["c"], "doubt": ["B", ["a", None]]}),
    ({"in": [1, 2]}, {"yes": [2, "1"], "no": [3], "doubt": ["x"]}),
    ({"gt": 100}, {"yes": [101, "100.5"], "no": [100, "100", -5],
                   "doubt": ["inf", float("inf"), "1e999", "100.00000000000000000001", "9" * 5000, False]}),
    ({"gte": 1, "lt": 5}, {"yes": [1, 4.9], "no": [0.9, 5, [0, 9]], "doubt": [None]}),
    ({"lte": 5}, {"yes": [5], "no": [5.1], "doubt": [""]}),
    ({"glob": "v1.*"}, {"yes": ["v1.2", "v1.\n"], "no": ["v2.1", "xv1.2", 3], "doubt": ["V1.2", " v1.2", {}]}),
    ({"glob": ["a*", "b?"]}, {"yes": ["ax", "bx"], "no": ["bxx"], "doubt": ["Bx"]}),
    ({"glob": "*@acme.example"}, {
        "yes": ["a@acme.example", '"Doe, J" <j@acme.example>; b@acme.example,'],
        "no": ["a@acme.example.other.example", "Acme <a@other.example>"],
        "doubt": ["b@other.example a@acme.example", "a@acme.example <b@other.example>", "A@ACME.example",
                  "b%other.example@acme.example", '"b@other.example"@acme.example', "", 5]}),
    ({"regex": r"ORD-\d+"}, {"yes": ["ORD-1"], "no": ["ORD-"], "doubt": ["x ORD-1", "ord-1", "ORD-1\n", "\ud800"]}),
    ({"regex": "^git "}, {"yes": ["git log"], "no": ["a git log"], "doubt": [" git log"]}),
    ({"regex": "(a+)+$"}, {"yes": ["aaa"], "no": ["a" * 5000 + "b"], "doubt": ["A"]}),
    ({"regex": r"\.md$"}, {"yes": ["a.md"], "no": ["a.mdx", 5], "doubt": ["a.MD", {}]}),
    ({"regex": r"5\$"}, {"yes": ["5$"], "no": ["5"], "doubt": ["15$"]}),
    ({"regex": "^ a"}, {"yes": [" a"], "no": ["a"], "doubt": [None]}),
    ({"glob": " a*"}, {"yes": [" ab"], "no": ["ab"]}),
    ({"gte": 5, "lte": 5}, {"yes": [5, [[5], [5]]], "no": [6]}),
    ({"eq": 10**20 + 1}, {"yes": [str(10**20 + 1)], "no": [str(10**20)]}),
    ("007", {"yes": ["007"], "no": ["7"], "doubt": [7]}),
    ({"host": ["example.com", "*.example.org"]}, {"yes": ["a.example.org"], "doubt": ["http://a b/"]}),
    ({"not": "dev"}, {"yes": ["prod"], "no": ["dev", ["dev"]], "doubt": ["DEV", None, ABSENT, []]}),
    ({"not": {"gt": 1, "lt": 5}}, {"yes": [7], "no": [3], "doubt": ["x"]}),
    ({"not": {"not": "a"}}, {"yes": ["a"], "no": ["b"], "doubt": ["A"]}),
    ({"host": "example.com"}, {"yes": ["https://example.com/a"], "no": ["https://a.example"], "doubt": [5]}),
    ({"sql": ["read", "write"]}, {"yes": ["delete from t"], "no": ["drop table t"], "doubt": ["selec", 5]}),
    ({"not": {"sql": "read"}}, {"yes": ["drop table t"], "no": ["select 1"], "doubt": ["((("]}),
    ({"path": "./a/**"}, {"yes": ["a/b", Path("a/c")], "no": ["b", "a/../b"], "doubt": ["a/\0", 5]}),
    ({"command": "git *", "not": {"command": "git push *"}},
     {"yes": ["git log"], "no": ["git push && ls"], "doubt": [None, 5]}),
]  # fmt: skip


@pytest.mark.parametrize(("test", "expected"), ROWS, ids=[str(row[0]) for row in ROWS])
def test_each_value_is_a_yes_a_no_or_in_doubt(test, expected, app):
    got = {kind: [answer(test, value) for value in values] for kind, values in expected.items()}
    assert got == {kind: [kind] * len(values) for kind, values in expected.items()}


def test_a_line_with_an_unreadable_item_is_in_doubt_and_one_in_the_context_is_read(app):
    assert answer({"command": "ls"}, ["ls", None]) == "doubt"
    assert [answer({"command": "ls"}, line, "context") for line in ("ls", "pwd")] == ["yes", "no"]
    rules = [{"allow": "t", "when": {"x": {"command": program}}} for program in ("ls", "pwd")]
    assert Governor.from_dict({"rules": rules}).check("t", {"x": ["ls", "pwd", 5]}).verdict == "ask"


def test_a_list_with_one_match_denies_and_does_not_allow():
    assert answer("a", ["a", "b"]) == "doubt"


def test_the_context_is_tested_in_the_same_way():
    got = [answer({"not": "manager"}, value, "context") for value in ("clerk", "manager", "Manager", ABSENT)]
    assert got == ["yes", "no", "doubt", "doubt"]


@pytest.mark.parametrize("value", [ABSENT, None, [], [None]])
def test_an_optional_argument_that_is_absent_is_harmless(value):
    args, when = {} if value is ABSENT else {"x": value}, {"x": {"eq": "a", "optional": True}}
    governor = Governor.from_dict({"rules": [{"allow": "t", "when": when}, {"deny": "t", "when": when}]})
    assert governor.check("t", args).verdict == "allow"
    assert governor.check("t", {"x": "a"}).verdict == "deny"


def test_dotted_names_reach_into_mappings_lists_models_and_the_context():
    class Order(pydantic.BaseModel):
        total: int

    @dataclasses.dataclass
    class Basket:
        total: int

    rule = {"allow": "t", "when": {"order.total": {"lt": 10}}, "context": {"user.role": "clerk"}}
    governor = Governor.from_dict({"rules": [rule]})
    orders = [
        {"total": 5},
        Order(total=5),
        Basket(5),
        [{"total": 5}],
        [{"total": 5}, {"total": 50}],
        [{"total": 5}, {}],
    ]
    with governor.session("s", context={"user": {"role": "clerk"}}):
        assert [governor.check("t", {"order": order}).verdict for order in orders] == ["allow"] * 4 + [
            "ask"
        ] * 2


def test_all_tests_of_a_rule_must_hold():
    governor = Governor.from_dict({"tier": "autonomous", "rules": [{"deny": "t", "when": {"a": 1, "b": 2}}]})
    calls = [{"a": 1, "b": 2}, {"a": 1, "b": 3}, {"a": 1}, {"a": 0}]
    assert [governor.check("t", args).verdict for args in calls] == ["deny", "allow", "deny", "allow"]


def test_rules_share_a_shell_line_only_where_their_other_tests_hold():
    rules = [{"allow": "Bash(ls *)"}, {"allow": "Bash(make *)", "when": {"timeout": {"lt": 60}}}]
    governor = Governor.from_dict({"rules": rules})
    verdicts = [governor.check("Bash", {"command": "ls && make", "timeout": n}).verdict for n in (5, 500)]
    assert verdicts == ["allow", "ask"]


def test_a_command_given_as_words_or_with_separate_arguments_meets_a_deny():
    governor = Governor.from_dict({"tier": "autonomous", "rules": [{"deny": "run(git push *)"}]})
    calls = [{"command": ["git", "push"]}, {"command": "git", "args": ["push"]}, {"command": ["git", "log"]}]
    assert [governor.check("run", args).verdict for args in calls] == ["deny", "deny", "allow"]


def test_a_file_moved_into_a_folder_is_judged_where_it_lands(app):
    (app / "config").mkdir()
    governor = Governor.from_dict(
        {"tier": "autonomous", "rules": [{"deny": "move_file(./config/prod.yaml)"}]}
    )
    moves = [{"source_path": source, "destination_path": "config"} for source in ("x/prod.yaml", "x/a.yaml")]
    assert [governor.check("move_file", args).verdict for args in moves] == ["deny", "allow"]


def test_a_specifier_that_means_nothing_for_the_tool_is_in_doubt():
    governor = Governor.from_dict({"rules": [{"allow": "a(x)"}, {"deny": "b(x)"}]})
    assert [governor.check(tool, {"n": "x"}).verdict for tool in "ab"] == ["ask", "deny"]


def test_moving_a_folder_meets_a_deny_inside_it(app):
    (app / "hr").mkdir()
    governor = Governor.from_dict({"tier": "autonomous", "rules": [{"deny": "move_file(./hr/pay.csv)"}]})
    moves = [{"source_path": source, "destination_path": "out"} for source in ("hr", "docs")]
    assert [governor.check("move_file", args).verdict for args in moves] == ["deny", "allow"]


@pytest.mark.parametrize(
    ("pattern", "matched", "missed"),
    [
        ("Read_File", ["read_file", "READ_FILE"], ["read_files", "mcp__fs__read_file"]),
        ("a*b*c", ["abc", "a1b2c", "abbc"], ["ac", "abcd", "acb"]),
        ("ab*ba", ["abba", "abxba"], ["aba"]),
        ("*_file", ["_file", "read_file"], ["file"]),
        ("a?[b]", ["a?[b]"], ["axb"]),
        ("mcp__github", ["mcp__github__merge", "mcp__github"], ["mcp__github2__merge"]),
    ],
)
def test_tool_names(pattern, matched, missed):
    governor = Governor.from_dict({"rules": [{"allow": pattern}]})
    assert [name for name in matched + missed if governor.check(name, {})] == matched


def test_a_bare_name_limits_a_servers_tool():
    governor = Governor.from_dict({"tier": "autonomous", "rules": [{"deny": "merge"}, {"ask": "close_*"}]})
    tools = ["mcp__github__merge", "mcp__github__close_issue", "mcp__merge__open"]
    assert [governor.check(tool, {}).verdict for tool in tools] == ["deny", "ask", "allow"]


@pytest.mark.parametrize(
    ("regex", "covered", "not_covered"),
    [
        ("^dev|test", ["dev", "dev-2", "test"], ["prod-latest", "testing"]),
        ("dev|test$", ["dev", "latest"], ["not-dev-but-prod"]),
        ("^dev|test$", ["dev", "test"], ["prod-latest", "dev-to-prod"]),
        ("^dev|^test", ["dev-2", "test-2"], ["latest"]),
        ("^(dev|test)-", ["dev-2", "test-2"], ["latest-2"]),
        (r"^a[(]|b", ["a(x", "b"], ["xbx"]),
        (r"^a\(|b", ["a(x"], ["xbx"]),
        (r"^a[|]b|^\Q|\E", ["a|bx", "|x"], ["xbx"]),
        (r"a\Q$", ["a$"], ["xa$x"]),
    ],
)
def test_each_branch_of_a_regex_needs_its_own_anchor_to_allow_a_partial_match(regex, covered, not_covered):
    governor = Governor.from_dict({"rules": [{"allow": "t", "when": {"v": {"regex": regex}}}]})
    assert [v for v in covered + not_covered if governor.check("t", {"v": v}).verdict == "allow"] == covered
