"""Compares the engine with a model of the ladder, and checks the laws that follow from it."""

from collections import Counter
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.permission.model import EXPRESSIONS, approvers, by_the_ladder, is_approved, model, overrun
from tests.support.cases import Provider
from tests.support.org import Org
from tests.support.recording import Tools
from tipstaff import Answer, Governor, Rule
from tipstaff._permission.ladder import STEPS

TOOLS = ["pay", "PAY", "post", "read"]
STRICTNESS = {"allow": 0, "ask": 1, "deny": 2}


def mostly(usual, other, one_in=5):
    return st.sampled_from(range(one_in)).flatmap(lambda n: other if n == one_in - 1 else st.just(usual))


def fields(**strategies):
    return st.fixed_dictionaries(strategies)


def rule(verdicts=("allow", "ask", "deny"), of_the_org=False):
    expression = st.none() if of_the_org else mostly(None, st.sampled_from(sorted(EXPRESSIONS)), 4)
    return fields(
        verdict=st.sampled_from(verdicts),
        tool=patterns,
        big=rarely,
        immune=rarely,
        priority=st.sampled_from([0, 100, 999]),
        **dict.fromkeys(("if", "unless"), expression),
    )


rarely = mostly(False, st.just(True))
patterns = st.sampled_from(["pay", "post", "read", "p*", "*d"])
overs = st.sampled_from(["ask", "deny"])
lists = st.lists(patterns, max_size=2)
needs = st.sampled_from(
    [{"count": 1}, {"count": 2}, {"group": "a"}, {"group": "a", "count": 2}, {"group": "b"}]
)


def with_approvers(sections, key, one_in=3):
    def add(section, need):
        return {**section, "approvers": need} if need and section[key] == "ask" else section

    return st.builds(add, sections, mostly(None, needs, one_in))


budget = fields(tools=patterns, sum=st.just("amount"), max=st.just(100), over=overs)
worlds = fields(
    rules=st.lists(with_approvers(rule(), "verdict"), max_size=4),
    requester=mostly(None, st.sampled_from(["known", "unknown"])),
    provider=mostly([], st.lists(rule(), max_size=2), 3),
    org=st.sampled_from(["none", "valid"] * 6 + ["missing"]),
    org_rules=st.lists(rule(("allow", "allow", "allow", "ask", "deny"), of_the_org=True), max_size=2),
    forbid=mostly([], st.lists(st.sampled_from(["auto_approve", "observe"]), unique=True)),
    paused=mostly(None, st.sampled_from(["switch", "disabled", "org"]), 12),
    listed=mostly(True, st.just(False), 15),
    skill=mostly(None, lists, 10),
    plugin=fields(
        allowed=mostly(None, lists, 3),
        denied=mostly([], lists, 8),
        autonomy=st.sampled_from([None, "autonomous", "autonomous", "supervised", "restricted"]),
    ),
    scope=fields(allowed_tools=mostly(None, lists, 8), deny_tools=mostly([], lists, 8), deny_network=rarely),
    tier=st.sampled_from([None, "restricted", "supervised", "autonomous"]),
    auto_approve=mostly(False, st.just(True), 3),
    observe=rarely,
    denial_scope=st.sampled_from(["tool", "asks"]),
    budget=mostly(None, with_approvers(budget, "over"), 3),
)
ARGUMENTS = [
    {},
    {"amount": 5},
    {"amount": 500},
    {"amount": 5, "url": "https://example.com/"},
    {"amount": 5, "file_path": "guarded/a"},
    {"amount": 5, "command": "rm -rf /"},
]
CALLS = [
    {"tool": tool, "args": args, "plugin": plugin, "refused": False}
    for tool in TOOLS
    for args in ARGUMENTS
    for plugin in (None, "crm")
]


@pytest.fixture(scope="module")
def org(tmp_path_factory):
    return Org(tmp_path_factory.mktemp("laws") / "org")


def build(world, org, **more):
    def when(rule):
        return {"when": {"amount": {"gt": 100}}} if rule["big"] else {}

    def options(rule, if_="if"):
        clauses = {key: text for key, text in ((if_, rule["if"]), ("unless", rule["unless"])) if text}
        keys = {key: rule[key] for key in ("immune", "priority", "approvers") if key in rule}
        return {**keys, **when(rule), **clauses}

    plugin = world["plugin"]
    agent = {"enabled": world["paused"] != "disabled" or not world["listed"], "skills": ["work"]}
    policy = {
        "tier": world["tier"],
        "auto_approve": world["auto_approve"],
        "mode": "observe" if world["observe"] else "enforce",
        "rules": [{rule["verdict"]: rule["tool"], **options(rule)} for rule in world["rules"]],
        "agents": {"bot" if world["listed"] else "other": agent},
        "skills": {"work": {} if world["skill"] is None else {"allowed_tools": world["skill"]}},
        "plugins": {"crm": {"denied_tools": plugin["denied"], "autonomy": plugin["autonomy"]}},
        "safety_gates": {"add": [{"path": "./guarded/**", "access": "any", "verdict": "ask"}]},
        "budgets": {"b": world["budget"]} if world["budget"] else {},
        "denial_limit": None,
        "denial_scope": world["denial_scope"],
        "approvals": {"requester": "context.user"} if world["requester"] else {},
        **more,
    }
    if plugin["allowed"] is not None:
        policy["plugins"]["crm"]["allowed_tools"] = plugin["allowed"]
    if world["org"] != "none":
        rows = [
            {
                "tool": rule["tool"],
                "action": rule["verdict"],
                **(when(rule) if rule["verdict"] != "allow" else {}),
            }
            for rule in world["org_rules"]
            if rule["verdict"] != "allow" or "*" not in rule["tool"]
        ]
        org.publish(tool_denies=rows, forbid=world["forbid"], paused=["bot"] * (world["paused"] == "org"))
        policy["org"] = org.section(**({"bundle": "nowhere.bundle"} if world["org"] == "missing" else {}))
    provider = Provider(
        *(Rule(rule["verdict"], rule["tool"], **options(rule, "if_")) for rule in world["provider"])
    )
    asked = []
    governor = Governor.from_dict(
        policy, providers=[provider], approver=lambda request: asked.append(1) is None and False
    )
    if world["paused"] == "switch" or (world["paused"] == "disabled" and not world["listed"]):
        governor.pause("bot")
    return governor, asked


def decide(governor, world, call):
    context = {"user": "pat"} if world["requester"] == "known" else {}
    governor.session("s", context=context).scope(**world["scope"])
    return governor.check(call["tool"], call["args"], agent="bot", session="s", plugin=call["plugin"])


def happens(governor, asked, call):
    asked.clear()
    ran = (
        Tools(governor).step(call["tool"], call["args"], agent="bot", session="s", plugin=call["plugin"])
        == "ran"
    )
    return "allow" if ran else "ask" if asked else "deny"


@pytest.mark.slow
def test_the_engine_agrees_with_the_model_at_every_step(org):
    seen, met = Counter(), set()

    @settings(max_examples=200)
    @given(worlds, st.sampled_from(CALLS))
    def compare(world, repeated):
        governor, asked = build(world, org, denial_limit=1)
        for call in CALLS:
            governor.session("s").end()
            decision = decide(governor, world, call)
            verdict, step, effect = model(world, call)
            assert (decision.verdict, decision.step) == (verdict, step), call
            seen[step, verdict != effect] += 1
            met.add((decision.source == "budget:b", "in doubt" in decision.trace[0].rule, verdict))
            if call is repeated or (world["observe"] and call["tool"] == "pay"):
                assert happens(governor, asked, call) == effect, call
                if not world["observe"]:
                    # A refusal that is only the budget's does not count.
                    is_the_ladders = by_the_ladder(world, call)[0] == effect != "allow"
                    is_nameless = model({**world, "requester": None}, call)[0] != verdict
                    counts = (is_the_ladders or is_nameless) and step not in ("paused", "undeclared")
                    # Under a lock, each call without a shell line is counted with the same operation.
                    others = [
                        args for args in ARGUMENTS if ("command" in args) == ("command" in call["args"])
                    ]
                    for later in ({**call, "args": args, "refused": counts} for args in others):
                        again = decide(governor, world, later)
                        assert (again.verdict, again.step) == model(world, later)[:2], later
                        seen[again.step, False] += 1

    compare()
    assert {step for step, _ in seen} == {*STEPS, "auto_approve"}
    assert {"undeclared", "deny", "tier"} <= {step for step, observed in seen if observed}
    assert met >= {
        (by_budget, not by_budget, each) for by_budget in (True, False) for each in ("ask", "deny")
    }


@settings(max_examples=40)
@given(
    worlds,
    st.lists(with_approvers(rule(["ask"]), "verdict", 1), min_size=1, max_size=3),
    st.dictionaries(st.sampled_from(["ann", "bob"]), st.sampled_from([["a"], ["b"], ["a", "b"]]), min_size=1),
)
def test_a_call_that_asks_runs_just_when_every_approvers_is_met(org, world, asks, people):
    world = {**world, "rules": [*world["rules"], *asks]}
    governor, asked = build(world, org)
    governor._engine.approver = lambda request: [Answer(True, by=by, groups=people[by]) for by in people]
    for call in (call for call in CALLS[::5] if model(world, call)[2] == "ask"):
        governor.session("s").end()
        decide(governor, world, call)
        assert (happens(governor, asked, call) == "allow") == is_approved(approvers(world, call), people), (
            call
        )


budgets = st.fixed_dictionaries(
    {"tools": st.sampled_from(["pay", "p*"]), "max": st.sampled_from([0, 0.3, 1, 2, 3]), "over": overs},
    optional={
        "sum": st.just("amount"),
        "per": st.lists(
            st.sampled_from(["session", "agent", "all", "args.to"]), min_size=1, max_size=2, unique=True
        ),
        "within": st.sampled_from(["30s", "90s"]),
        "when": st.just({"currency": "EUR"}),
        "agents": st.just(["a"]),
    },
)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*a restart refills")
@settings(max_examples=80)
@given(st.lists(budgets, min_size=1, max_size=2), st.booleans(), st.integers(0, 999))
def test_budgets_agree_with_the_model_over_a_run_of_calls(budgets, approves, seed):
    named = {f"b{number}": budget for number, budget in enumerate(budgets)}
    policy = {"tier": "autonomous", "budgets": named, "spin": {"exempt": "*"}}
    governor, pick = Governor.from_dict(policy, approver=lambda request: approves), Random(seed).choice
    ran, now = [], 1_900_000_000
    governor._engine.clock = lambda: now
    for _ in range(25):
        now += pick([0, 0, 10, 30, 100])
        args = {
            "amount": pick([0, 0.1, 0.1, 0.2, 1, 2, -1, None]),
            "to": pick(["x", " X", "y", ["x", "y"], ["x", "X"], None]),
            "currency": pick(["EUR", "EUR", "USD", None]),
        }
        args = {name: value for name, value in args.items() if value is not None}
        who = {"agent": pick("aab"), "session": pick("sst")}
        call = {"tool": pick(["pay", "pay", "post"]), "args": args, "time": now, **who}
        verdict = max((overrun(each, call, ran) or "allow" for each in budgets), key=STRICTNESS.get)
        assert governor.check(call["tool"], args, **who).verdict == verdict, (call, ran)
        runs = verdict == "allow" or (verdict == "ask" and approves)
        assert (Tools(governor).step(call["tool"], args, **who) == "ran") == runs
        ran += [call] * runs


@pytest.mark.slow
@settings(max_examples=40)
@given(worlds, st.randoms())
def test_the_order_and_priority_of_rules_never_change_a_verdict(org, world, random):
    def shuffled(rules):
        return [{**rule, "priority": random.randrange(200)} for rule in random.sample(rules, len(rules))]

    other = {**world, **{key: shuffled(world[key]) for key in ("rules", "provider", "org_rules")}}
    answers = []
    for each in (world, other):
        governor, _ = build(each, org)
        answers.append([(d.verdict, d.step) for d in (decide(governor, each, call) for call in CALLS)])
    assert answers[0] == answers[1]


@pytest.mark.slow
@settings(max_examples=40)
@given(worlds, rule(["deny"]), st.sampled_from(["rules", "provider", "org_rules"]))
def test_a_new_deny_never_loosens(org, world, deny, layer):
    strictness = []
    for each in (world, {**world, layer: [*world[layer], deny]}):
        governor, _ = build(each, org)
        strictness.append([STRICTNESS[decide(governor, each, call).verdict] for call in CALLS])
    assert all(after >= before for before, after in zip(*strictness, strict=True))
