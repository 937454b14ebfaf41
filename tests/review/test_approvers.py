"""The review commands on policies with `approvers` and a `requester`."""

from contextlib import suppress

import pytest

from tests.support.cli_run import tipstaff
from tests.support.fake_secrets import GITHUB
from tests.support.review import rules, write
from tipstaff import Answer, Governor, ToolDenied

pytestmark = pytest.mark.usefixtures("app")

SAFE = {"result": "equal or tighter", "widenings": [], "undecided": []}
TWO = "{group: managers, count: 2}"
REQUESTER = "approvals: {requester: context.user}\n"
OPEN, OBSERVE = "tier: autonomous\n", "mode: observe\n"


def ask(approvers=TWO, above=None, tool="refund", more=""):
    when = "" if above is None else f", when: {{amount: {{gt: {above}}}}}"
    return f"{{ask: {tool}, approvers: {approvers}{when}{more}}}"


def budget(more, top=OPEN):
    return top + f"budgets: {{daily: {{tools: refund, sum: amount, max: 100, {more}}}}}\n"


def over(approvers, top=OPEN):
    return budget(f"over: ask, approvers: {approvers}", top)


def diff(old, new, *options):
    return tipstaff("diff", write("old.yaml", old), write("new.yaml", new), *options)


# In each pair the second is the weaker.
WEAKENINGS = {
    "removed": (rules(ask()), rules("{ask: refund, immune: true}")),
    "any named person removed": (rules(ask("{count: 1}")), rules("{ask: refund, immune: true}")),
    "lower count": (rules(ask()), rules(ask("{group: managers}"))),
    "group removed": (rules(ask()), rules(ask("{count: 2}"))),
    "narrowed beside an ask": tuple(rules(ask(above=n), "ask: refund", top=OPEN) for n in (100, 500)),
    "narrowed under the tier": (rules(ask(above=100)), rules(ask(above=500))),
    "rule removed": (rules(ask(), "{ask: refund, immune: true}"), rules("{ask: refund, immune: true}")),
    "fewer tools": (rules(ask(tool="'re*'")), rules(ask())),
    "fewer agents": (rules(ask()), rules(ask(more=", agents: bot"))),
    "one of two": (rules(ask(), ask("{group: legal}")), rules(ask())),
    "two groups make no count": (
        rules(ask("{count: 2}"), ask("{group: a}"), ask("{group: b}")),
        rules(ask("{group: a}"), ask("{group: b}")),
    ),
    "observed": tuple(rules(ask(each), top=OBSERVE) for each in (TWO, "{count: 2}")),
    "with a requester": tuple(rules(ask(each), top=REQUESTER) for each in (TWO, "{count: 2}")),
    "budget's removed": (over(TWO), budget("over: ask")),
    "budget's count": (over(TWO), over("{group: managers}")),
    "budget's group": (over(TWO, OPEN + REQUESTER), over("{count: 2}", OPEN + REQUESTER)),
    "budget removed under the tier": (over(TWO, ""), "{}"),
    "budget's beside a rule's": tuple(rules(ask("{group: a}"), top=over(n)) for n in (TWO, "{count: 1}")),
    "requester removed": (REQUESTER, "{}"),
    "requester of a rule": tuple(rules(ask(above=5), top=OPEN + top) for top in (REQUESTER, "")),
}


@pytest.mark.parametrize("name", WEAKENINGS)
def test_diff_shows_a_call_for_a_weakening_and_passes_its_reverse(name):
    strong, weak = WEAKENINGS[name]
    ran = diff(strong, weak, "--json")
    assert (ran.code, ran.json["result"], ran.json["undecided"]) == (1, "looser", [])
    for shown in ran.json["widenings"]:
        assert (shown["old"]["verdict"], shown["new"]["verdict"]) == ("ask", "ask")
        assert shown["old"]["summary"] != shown["new"]["summary"]
    assert diff(weak, strong, "--json").json == SAFE


@pytest.mark.parametrize(
    "pair",
    [
        (rules(ask()), rules(ask("{group: staff, count: 2}"))),
        (over(TWO), over("{group: staff, count: 3}")),
        (REQUESTER, REQUESTER.replace("user", "owner.id")),
        (over(TWO, OPEN + OBSERVE), budget("over: deny", OPEN + OBSERVE)),
    ],
)
def test_diff_finds_a_swap_looser_both_ways(pair):
    assert [diff(*each, "--json").json["result"] for each in (pair, pair[::-1])] == ["looser"] * 2


@pytest.mark.parametrize(
    "pair",
    [
        (rules(ask(), ask("{group: legal}", 5)), rules(ask("{group: legal}", 5), ask())),
        (rules(ask(tool="[refund, pay]")), rules(ask(tool="pay"), ask())),
        tuple(
            rules(*(ask(more=f", when: {{to: {each}}}") for each in values)) for values in (["[a, b]"], "ab")
        ),
        (rules(ask()), rules(ask(), ask("{count: 2}", 5), "ask: refund")),
        (rules(ask()), rules(ask("{group: Managers, count: 2}"))),
        (rules(ask(), "deny: refund"), rules("deny: refund")),
    ],
)
def test_diff_passes_another_spelling_both_ways(pair):
    assert [diff(*each, "--json").json for each in (pair, pair[::-1])] == [SAFE] * 2


def test_diff_passes_a_deny_in_place_of_approvers():
    assert diff(rules(ask()), rules("deny: refund"), "--json").json == SAFE
    assert diff(over(TWO), budget("over: deny"), "--json").json == SAFE


def test_diff_names_the_ask_whose_approvers_are_lost():
    first = ask("{group: legal}", more=", priority: 1")
    assert diff(rules(first, ask()), rules(first)).out.splitlines()[:3] == [
        "looser: refund {}",
        "  was    ask, needing 1 of legal and 2 of managers "
        "(ask: refund, approvers: 2 of managers, at old.yaml:4)",
        "  now    ask, needing 1 of legal (ask: refund, approvers: 1 of legal, at new.yaml:3)",
    ]


@pytest.mark.parametrize(
    ("old", "new", "verdicts"),
    [
        (rules("deny: t"), rules("ask: t"), ("deny", "ask")),
        (rules("ask: t"), rules("allow: t"), ("ask", "allow")),
        (budget("over: deny"), budget("over: ask"), ("deny", "ask")),
        ("safety_gates: {add: [{path: ./k/**}]}", "", ("deny", "ask")),
        ("denial_limit: 2", "denial_limit: 3", ("deny", "ask")),
    ],
)
def test_diff_gives_its_calls_a_requester(old, new, verdicts):
    [shown] = diff(REQUESTER + old, REQUESTER + new, "--json").json["widenings"]
    assert (shown["old"]["verdict"], shown["new"]["verdict"], shown["context"]) == (
        *verdicts,
        {"user": "pat"},
    )


def test_diff_sees_a_widening_for_calls_with_no_requester_alone():
    allow = "{allow: t, context: {user: {eq: ann, optional: %s}}}"
    ran = diff(*(rules(allow % each, top=REQUESTER) for each in ("false", "true")), "--json")
    assert [(shown["context"], shown["new"]["verdict"]) for shown in ran.json["widenings"]] == [({}, "allow")]


def notify(*targets):
    return {"approvals": {"via": "queue", "notify": targets}}


SLACK, HOOK = {"slack_env": "CHAT"}, {"webhook": "https://ops.example/a", "secret_env": "KEY"}


def test_diff_reports_each_place_that_is_newly_told_or_no_longer_told():
    assert diff(notify(SLACK, HOOK), notify(HOOK, SLACK), "--json").json == SAFE
    ran = diff(notify(SLACK, HOOK), notify(HOOK | {"webhook": "https://ops.example/private"}), "--json")
    assert (ran.code, "private" in ran.out) == (1, False)
    assert [text.partition(",")[0] for text in ran.json["undecided"]] == [
        "`approvals.notify` gains a webhook at ops.example",
        "`approvals.notify` loses the Slack webhook in CHAT",
        "`approvals.notify` loses a webhook at ops.example",
    ]


def lint(policy):
    write("tipstaff.yaml", policy)
    return [each["kind"] for each in tipstaff("lint", "--json").json["findings"]]


def test_lint_knows_that_approvers_add_to_a_plainer_ask_and_come_before_an_allow():
    assert lint(rules("{ask: '*', immune: true}", ask(), ask("{group: legal}", 5))) == []
    assert lint(rules("allow: refund", ask())) == ["never-wins"]
    assert lint(rules(ask(), top="approvals: {via: framework}")) == ["needs-queue"]


def test_lint_finds_the_same_with_a_requester():
    gate = "safety_gates: {add: [{path: ./k/a, verdict: ask}]}"
    policy = rules("deny: Read(./hr/**)", "ask: Bash", "allow: Read(./k/a)", top=gate)
    assert lint(REQUESTER + policy) == lint(policy) == ["way-round", "never-wins"]


def test_approve_in_a_test_stands_for_the_right_people():
    once = "budgets: {once: {tools: refund, max: 1}}\n"
    write("tipstaff.yaml", rules(ask(), ask("{group: legal, count: 3}"), top=REQUESTER + once))
    calls = [
        {"tool": "refund", "expect": "ask"},
        {"tool": "refund", "expect": "ask", "approve": True},
        {"tool": "refund", "expect": "deny"},
    ]
    nameless = {"tool": "refund", "expect": "deny"}
    write("tipstaff.test.yaml", {"tests": [{"context": {"user": "pat"}, "calls": calls}, nameless]})
    assert tipstaff("test").out.splitlines()[-1] == "2 passed, 0 failed, 0 rules not reached."


def record(policy, *calls, context=None):
    managers = [Answer(True, by=name, groups=["managers"]) for name in ("ann", "bob")]
    governor = Governor.from_file(write("tipstaff.yaml", policy), approver=lambda request: managers)
    governor.session("s", context=context or {})
    for tool, args in calls:
        with suppress(ToolDenied):
            governor.call(tool, lambda **args: "done", args, session="s")
    governor.close()


def replayed(*new):
    changes = tipstaff("replay", *new, "--json").json["changes"]
    return [(each["tool"], each["old"], each["new"]) for each in changes]


CROSSING = rules("allow: [fetch, send_email]")
CROSSING_CALLS = ("fetch", {"url": "https://a.example"}), ("send_email", {"to": "eve@evil.example"})


@pytest.mark.parametrize("context", [{}, {"user": "pat"}, {"user": GITHUB}])
def test_replay_under_the_same_policy_changes_nothing(context):
    record(REQUESTER + CROSSING + f"  - {ask()}", ("refund", {}), *CROSSING_CALLS, context=context)
    assert replayed() == []


def test_replay_shows_what_a_new_requester_would_deny():
    record(CROSSING, ("refund", {}), *CROSSING_CALLS)
    changes = tipstaff("replay", write("new.yaml", REQUESTER + CROSSING), "--json").json["changes"]
    assert sorted((each["tool"], each["new"], each["source"]) for each in changes) == [
        ("refund", "deny", "new.yaml:1"),
        ("send_email", "deny", "new.yaml:1"),
    ]


def test_replay_does_not_know_a_requester_that_the_log_cut():
    policy = rules("allow: look", top="approvals: {requester: context.user.id}")
    record(policy, ("refund", {}), ("look", {}), context={"user": {"id": "pat", "notes": "a " * 9000}})
    assert replayed() == [("refund", "ask", "unknown")]


def suggested():
    advice = tipstaff("suggest", "--json").json
    return [each["rule"]["allow"] for each in advice["suggestions"]], [each["why"] for each in advice["left"]]


@pytest.mark.parametrize(
    ("policy", "source"), [(rules(ask()), "tipstaff.yaml:3"), (over(TWO, ""), "budget:daily")]
)
def test_suggest_drafts_no_allow_over_approvers(policy, source):
    record(policy, *((tool, {"amount": n}) for tool in ("refund", "quote") for n in (200, 300)))
    assert suggested() == (["quote"], [f"refund: no allow lifts the ask at {source}"])


@pytest.mark.parametrize("recorded_under", ["{}", REQUESTER + OBSERVE])
def test_suggest_drafts_an_allow_for_calls_that_name_no_requester(recorded_under):
    record(recorded_under, ("quote", {"amount": 1}), ("quote", {"amount": 2}))
    write("tipstaff.yaml", REQUESTER)
    assert suggested() == (["quote"], [])


def test_explain_says_who_must_approve_and_who_may_not():
    write("tipstaff.yaml", rules(ask(), top=over("{count: 3}", REQUESTER)))
    options = "explain", "refund", "--args", '{"amount": 500}', "--json"
    assert tipstaff(*options, "--context", '{"user": "pat"}').json["notes"] == [
        "3 different people must approve (budget:daily)",
        "2 of managers must approve (tipstaff.yaml:5)",
        "pat is the requester, and may not approve",
    ]
    nameless = tipstaff(*options).json
    assert (nameless["verdict"], nameless["notes"]) == ("deny", [])
    assert "context.user" in nameless["rule"]
