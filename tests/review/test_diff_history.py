"""`diff` and `lint` on `if`, `unless`, `remember` and `budgets`."""

import json
import time
from itertools import count

import pytest

from tests.support.cli_run import tipstaff
from tests.support.recording import Tools
from tests.support.review import rules, write
from tipstaff import Governor

pytestmark = pytest.mark.filterwarnings("ignore:.*a restart refills")

OPEN = "tier: autonomous\n"
SAFE = {"result": "equal or tighter", "widenings": [], "undecided": []}
BIG, LATE, OWN = "args.n > 9", "now.getHours() >= 18", "seen.order[args.id].owner == context.user"
ORDER = {"from": ["get", "list"], "key": "result.id"}


def rule(verdict, tool="t", **keys):
    return json.dumps({verdict: tool, **{key.rstrip("_"): value for key, value in keys.items()}})


def budget(name="b", top=OPEN, **keys):
    return top + f"budgets: {json.dumps({name: {'tools': 't', 'max': 4, **keys}})}\n"


def remembering(*lines, top=OPEN, **keys):
    return rules(*lines, top=top + f"remember: {json.dumps({'order': ORDER | keys})}\n")


@pytest.fixture
def diff(app):
    def compare(old, new):
        ran = tipstaff("diff", write("old.yaml", old), write("new.yaml", new), "--json")
        assert ran.code == (0 if ran.json == SAFE else 1)
        for shown in ran.json["widenings"]:
            assert [verdict_on(side, shown) for side in ("old", "new")] == [
                shown[side]["verdict"] for side in ("old", "new")
            ]
        return ran.json

    return compare


def verdict_on(side, shown):
    """What someone gets who tries the call that `diff` has shown."""
    if shown["untrusted"]:
        return shown[side]["verdict"]
    governor = Governor.from_file(f"{side}.yaml", state="memory", approver=lambda request: True)
    governor.session("s", context=shown["context"])
    for number, call in enumerate(shown["after"]):
        result = number if shown["result"] == "a new result each time" else shown["result"]
        Tools(governor).call(call["tool"], call["args"], result, agent=call["agent"], session="s")
    return governor.check(shown["tool"], shown["args"], shown["agent"], "s").verdict


EQUALS = {
    "expression moved": (
        remembering(rule("deny", unless=OWN), rule("ask", if_=LATE)),
        remembering(rule("ask", "T", if_=LATE + "\n", priority=1), rule("deny", unless=OWN, reason="No.")),
    ),
    "deny for allow": (
        rules("allow: t", rule("deny", if_=BIG), top="tier: restricted"),
        rules(rule("allow", unless=BIG), top="tier: restricted"),
    ),
    "remember": (
        remembering(fields=["a", "b"], within="1h"),
        remembering(fields=["b", "a"], within="60m", **{"from": ["LIST", "get"]}),
    ),
    "budget": (
        budget(tools=["t", "u"], max=4, per=["agent", "args.a"], within="1d", when={"a": [1, 2]}),
        budget(tools=["U", "t"], max="4.0", per=["args.a", "agent"], within="24h", when={"a": [2, 1]}),
    ),
    "budget's reason": (budget(), budget(reason="Enough.", per="session", over="deny")),
}


@pytest.mark.parametrize("name", EQUALS)
def test_another_spelling_passes_both_ways(diff, name):
    one, other = EQUALS[name]
    assert (diff(one, other), diff(other, one)) == (SAFE, SAFE)


# In each pair the second is strictly the tighter, and a call can show it.
SHOWN = {
    "if on an allow": (rules("allow: t"), rules(rule("allow", if_=BIG))),
    "unless on an allow": (rules("allow: t"), rules(rule("allow", unless=BIG))),
    "deny added": (remembering(), remembering(rule("deny", unless=OWN))),
    "if off a deny": (rules(rule("deny", if_="has(args.n)"), top=OPEN), rules("deny: t", top=OPEN)),
    "doubt": (
        rules("allow: t", top="tier: restricted"),
        rules(rule("allow", if_=BIG), rule("allow", unless=BIG), top="tier: restricted"),
    ),
    "share of a line": (
        rules("allow: Bash(ls)", "allow: Bash(pwd)"),
        rules("allow: Bash(ls)", rule("allow", "Bash(pwd)", if_=BIG)),
    ),
    "budget added": (OPEN, budget()),
    "count": (budget(max=7), budget(max=6)),
    "count of none": (budget(max=1), budget(max=0)),
    "sum": (budget(sum="a.n", max=900, per="context.user"), budget(sum="a.n", max=500, per="context.user")),
    "fraction": (budget(sum="n", max=0.2), budget(sum="n", max=0.1)),
    "keyed count": (budget(max=5, per=["context.u", "args.a"]), budget(per=["context.u", "args.a"])),
    "over": (budget(over="ask"), budget()),
    "tools": (budget(), budget(tools=["t", "u"])),
    "glob": (budget(tools="ta"), budget(tools="t*")),
    "agents": (budget(agents="ci-a"), budget(agents="ci-*")),
    "every agent": (budget(agents="ci"), budget()),
}
# No call on an empty store is found for these.
TOLD = {
    "window": (budget(within="1h"), budget(within="1d"), "shorter `within`"),
    "no window": (budget(within="1w"), budget(), "shorter `within`"),
    "when": (budget(when={"n": {"gt": 9}}), budget(when={"n": {"gt": 5}}), "by its `when`"),
    "no when": (budget(when={"n": 1}), budget(), "by its `when`"),
    "specifier": (budget(tools="t(git push)"), budget(), "by its `tools`"),
    "many calls": (budget(max=2000), budget(max=1000), "raised from 1000 to 2000"),
    "clock": (OPEN, rules(rule("deny", if_=LATE), top=OPEN), "against `now`"),
    "second clause": (
        rules(rule("allow", if_=BIG)),
        rules(rule("allow", if_=BIG, unless="args.m > 9")),
        "only by its text",
    ),
}


@pytest.mark.parametrize("name", SHOWN)
def test_a_tightening_passes_and_its_reverse_shows_a_call(diff, name):
    loose, tight = SHOWN[name]
    assert diff(loose, tight) == SAFE
    back = diff(tight, loose)
    assert (back["result"], back["undecided"]) == ("looser", [])


@pytest.mark.parametrize("name", TOLD)
def test_a_tightening_passes_and_its_reverse_is_named(diff, name):
    loose, tight, said = TOLD[name]
    assert diff(loose, tight) == SAFE
    [text] = diff(tight, loose)["undecided"]
    assert said in text


NEITHER_WAY = {
    "edited text": (rules(rule("allow", if_=BIG)), rules(rule("allow", if_="args.n > 8")), "by its text"),
    "if for unless": (rules(rule("allow", if_=BIG)), rules(rule("allow", unless=BIG)), "by its text"),
    "space in a literal": (
        rules(rule("allow", if_="args.a == '''x\ny'''")),
        rules(rule("allow", if_="args.a == '''x y'''")),
        "by its text",
    ),
    "renamed": (budget("b"), budget("c"), "is its new name, its totals start afresh"),
    "per": (budget(per="agent"), budget(per="all"), "another `per`"),
    "sum": (budget(sum="n"), budget(sum="m"), "another `sum`"),
    "sum or count": (budget(sum="n"), budget(), "another `sum`"),
    "sibling": (budget(tools="Bash"), budget(tools="Ba*h"), ""),
    "remember added": (OPEN, remembering(), "`remember.order` is"),
    "from": (remembering(), remembering(**{"from": "get"}), "`remember.order` has changed"),
    "key": (remembering(), remembering(key="args.id"), "`remember.order` has changed"),
    "fields": (remembering(), remembering(fields="owner"), "`remember.order` has changed"),
    "within": (remembering(within="1m"), remembering(within="2m"), "`remember.order` has changed"),
    "redaction": (
        remembering(rule("ask", if_=OWN), top="tier: restricted\nclassification: {detect: {email: allow}}\n"),
        remembering(rule("ask", if_=OWN), top="tier: restricted\nclassification: {detect: {email: ask}}\n"),
        "what is redacted in `seen`",
    ),
}


@pytest.mark.parametrize("name", NEITHER_WAY)
def test_what_cannot_be_shown_passes_neither_way(diff, name):
    one, other, said = NEITHER_WAY[name]
    for found in (diff(one, other), diff(other, one)):
        assert found != SAFE
        assert said in " ".join(found["undecided"])


def test_an_ask_in_doubt_loosens_a_restricted_tier(diff):
    [shown] = diff("tier: restricted", rules(rule("ask", if_=BIG), top="tier: restricted"))["widenings"]
    assert (shown["args"], shown["new"]["verdict"]) == ({}, "ask")


def test_an_allow_names_its_host_only_where_its_expression_holds(diff):
    named = "WebFetch(domain:a.example)"
    old, new = (
        rules("allow: WebFetch", rule("allow", named, if_=BIG)),
        rules("allow: WebFetch", rule("allow", named)),
    )
    assert [shown["untrusted"] for shown in diff(old, new)["widenings"]] == [True]
    assert diff(new, old) == SAFE


@pytest.mark.parametrize("hour", [3, 21])
def test_no_call_is_shown_that_depends_on_the_hour(diff, monkeypatch, hour):
    monkeypatch.setattr(time, "time", lambda: 20_000 * 86_400.0 + hour * 3600)
    late = rule("deny", if_=LATE)
    assert diff(rules(late), rules(late, "allow: t"))["result"] == "undecided"
    assert diff(rules(late), rules(late, "allow: u"))["result"] == "looser"


def test_no_window_passes_during_a_probe(diff, monkeypatch):
    old, new = (write(f"{max}.yaml", budget(max=max, within="1s")) for max in (4, 5))
    monkeypatch.setattr(time, "time", count(2e9).__next__)
    assert tipstaff("diff", old, new, "--json").json["result"] == "looser"


def test_an_unchanged_budget_does_not_hide_a_widening(diff):
    top = budget(top="", sum="n", per=["context.user", "args.id"])
    [shown] = diff(top, rules("allow: t", top=top))["widenings"]
    assert (shown["args"], shown["context"]) == ({"n": 0, "id": "other"}, {"user": "other"})


def test_what_one_probe_spends_does_not_reach_the_next(diff):
    def policy(extra):
        budgets = {name: {"tools": name, "max": 2 + extra, "per": "all"} for name in "tu"}
        return (
            OPEN + f"budgets: {json.dumps(budgets | {'both': {'tools': ['t', 'u'], 'max': 3, 'per': 'all'}})}"
        )

    assert [shown["old"]["source"] for shown in diff(policy(0), policy(1))["widenings"]] == [
        "budget:t",
        "budget:u",
    ]


def test_a_looser_rule_does_not_stand_in_for_a_raised_budget(diff):
    found = diff(rules("deny: t", top=budget(max=1)), budget(max=2))
    assert [shown["old"]["rule"] for shown in found["widenings"]] == ["deny: t"]
    assert found["undecided"] == ["the budget b at old.yaml:2 is raised from 1 to 2"]


def test_a_removed_budget_does_not_stand_in_for_a_changed_rule(diff):
    old, new = (rule("deny", when={"a": {"regex": text, "optional": True}}) for text in ("(a|b)", "[ab]"))
    found = diff(rules(old, top=budget(max=0)), rules(new, top=OPEN))
    assert [shown["old"]["source"] for shown in found["widenings"]] == ["budget:b"]
    assert "nor is one ruled out" in found["undecided"][0]


def test_a_raised_budget_is_shown_with_the_calls_before_it(app):
    ran = tipstaff("diff", write("old.yaml", budget(max=5)), write("new.yaml", budget(max=6)))
    assert ran.out.splitlines()[:3] == [
        "looser: t {}",
        "  after  t {}, 5 times",
        "  gives  a new result each time",
    ]
    assert "at budget:b)" in ran.out


def test_many_expressions_on_one_tool_are_decided(diff):
    kept = [rule(("allow", "ask", "deny")[n % 3], if_=f"args.n == {n}", unless=BIG) for n in range(60)]
    assert diff(rules(*kept), rules(*kept[1:], rule("deny", if_=LATE))) == SAFE


@pytest.mark.parametrize(
    ("lines", "is_idle"),
    [
        ((rule("deny", if_=BIG), rule("allow")), False),
        ((rule("deny", if_=BIG), rule("allow", unless=BIG)), False),
        ((rule("deny", if_=BIG), rule("allow", if_=LATE)), False),
        ((rule("deny", if_=BIG, unless=BIG),), False),
        ((rule("deny", if_=BIG), rule("allow", if_=BIG)), True),
        ((rule("deny", if_=BIG), rule("deny", unless=BIG), rule("allow")), True),
        ((rule("allow", if_=BIG, unless=BIG),), True),
    ],
)
def test_lint_calls_a_rule_shadowed_only_where_every_outcome_shadows_it(app, lines, is_idle):
    write("tipstaff.yaml", rules(*lines))
    assert ("never decides" in tipstaff("lint").out) == is_idle
