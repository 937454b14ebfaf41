"""`diff` against brute force: it may call a change safe only where no call of a small world gets looser."""

import os
from functools import partial
from itertools import combinations_with_replacement, product
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.recording import Tools
from tests.support.slow import slow_except
from tipstaff import Governor
from tipstaff._files.document import Document
from tipstaff._reading.profile import Profile
from tipstaff._reading.reading import Reading
from tipstaff._reading.tool import Tool
from tipstaff._review.diff import compare
from tipstaff._review.logic.conditions import Conditions, Meaning
from tipstaff._review.logic.formula import Argument, Kind
from tipstaff._review.logic.standing import Assumption, Ladder, Standing
from tipstaff._review.logic.theory import Literal, is_possible
from tipstaff._review.sandbox import Sandbox
from tipstaff._rules.checks import Command, whole
from tipstaff._rules.values import is_empty_range

EXAMPLES = int(os.environ.get("DIFF_EXAMPLES", 25))
RANK = {"deny": 0, "ask": 1, "allow": 2}

WORLDS = {
    "values": (
        [5, "5", "x", "X", True, ["x", "y"], [5, "x"], {"glob": "x*"}, {"glob": "?y"}, {"regex": "x+"}]
        + [{bound: limit} for bound in ("gt", "gte", "lt", "lte") for limit in (5, 6)],
        [4, 5, 5.0, 5.5, 6, 7, "5", "5.0", " 5", "6", "x", "X", " x", "xx", "xy", "y", "z", True, False, {}],
    ),
    "paths": (
        [
            {"path": f"./{tail}"}
            for tail in (
                "**",
                "*",
                "a",
                "a/**",
                "a/*",
                "a/b",
                "A/**",
                "a/*.md",
                "**/*.md",
                "{a,b}/?",
                "link/**",
            )
        ],
        [
            ".",
            "a",
            "b",
            "a/b",
            "A/b",
            "a/b/c",
            "a/x.md",
            "a/b/x.md",
            "x.md",
            "b/c",
            "link/c",
            "a/out/c",
            "/c",
            5,
        ],
    ),
    "hosts": (
        [{"host": host} for host in ("*", "a.example", "*.a.example", "b.a.example", "*.example")],
        ["a.example", "b.a.example", "c.a.example", "c.example", "c.test", "http://a b/"],
    ),
    "commands": (
        [
            {"command": pattern}
            for pattern in (
                *("*", "git *", "git log", "git log *", "git log -p *", "git * main", "git l*", "git -c *"),
                *("ls *", "sudo *", "sudo ls *", "find *", "find * -delete", "> ./a/**", "> ./a/b"),
            )
        ],
        [
            *(
                "git log",
                "git log -p",
                "git log main -p",
                "git push main",
                "git ls",
                "git -c a=b log",
                "GIT log",
            ),
            *("ls", "ls; git log", "sudo ls", "sudo x", "find a", "find a -delete", "ls > a/b", "ls > a/c"),
            *("git $x", "$x", "pwd", 5),
        ],
    ),
    "sql": (
        [{"sql": kinds} for kinds in ("read", "write", "schema", ["read", "write"])],
        ["select 1", "delete from t", "drop table t", "select 1; delete from t", "?"],
    ),
}


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    folder = tmp_path_factory.mktemp("laws").resolve()
    (folder / "a").mkdir()
    (folder / "link").symlink_to("a")
    (folder / "a" / "out").symlink_to("../b")
    return str(folder)


def as_test(test):
    return test if isinstance(test, dict) else {"in": test}


def conditions(world):
    plain = st.sampled_from(WORLDS[world][0])
    negated = plain.map(lambda test: {"not": test})
    both = st.builds(lambda one, other: {**as_test(one), **as_test(other)}, plain, plain | negated)
    test = st.one_of(plain, plain, negated, both.filter(lambda test: not is_empty_range(test)))
    return st.one_of(test, test, test.map(lambda test: {**as_test(test), "optional": True}))


def rule(names, **extras):
    verdict = st.sampled_from(["allow", "allow", "ask", "deny"])
    rest = st.fixed_dictionaries({}, optional={"immune": st.just(True), **extras})
    return st.builds(lambda verdict, name, rest: {verdict: name, **rest}, verdict, names, rest)


TIER = st.sampled_from(["restricted", "supervised", "autonomous"])
TOP = {
    "tier": TIER,
    "auto_approve": st.booleans(),
    "mode": st.sampled_from(["enforce", "enforce", "observe"]),
}


@st.composite
def edits(draw, rules, top):
    """Two policies that share most of their rules and keys, as two versions of one file do."""
    keys = draw(st.fixed_dictionaries({}, optional=top))
    changed = {name: draw(top[name]) for name in draw(st.lists(st.sampled_from(sorted(top)), max_size=1))}
    kept = draw(st.lists(rules, max_size=3))
    old, new = (kept + draw(st.lists(rules, max_size=2)) for _ in range(2))
    return {**keys, "rules": old}, {**keys, **changed, "rules": draw(st.permutations(new))}


def check(old, new, calls, root):
    def ranks(policy):
        engine = Governor.from_dict(policy, root)._engine
        judged = (engine.judge(tool._replace(root=root), args, "", context={}) for tool, args in calls)
        return [(RANK[each.winner.verdict], RANK[each.effect]) for each in judged]

    pairs = list(zip(calls, ranks(old), ranks(new), strict=True))
    for before, after, flip in ((old, new, 1), (new, old, -1)):
        report = compare(Document(before, "old"), Document(after, "new"), root)
        looser = [
            call for call, *sides in pairs if any(flip * (b - a) > 0 for a, b in zip(*sides, strict=True))
        ]
        assert not (looser and report.result == "equal or tighter"), (before, after, looser[0])
        for probe, was, now in report.widenings:
            if not (probe.untrusted or probe.after):
                tool = probe.tool
                verdicts = [
                    Governor.from_dict(each, root).check(
                        tool.name, probe.args, tool.agent, plugin=tool.plugin
                    )
                    for each in (before, after)
                ]
                assert [each.verdict for each in verdicts] == [was.decision.verdict, now.decision.verdict]


@pytest.mark.parametrize("world", slow_except(WORLDS, "values"))
@settings(max_examples=EXAMPLES)
@given(data=st.data())
def test_no_change_of_tests_is_called_safe_wrongly(world, root, data):
    check(*data.draw(edits(rules_on(world), TOP)), calls_in(world), root)


def rules_on(world):
    when = st.fixed_dictionaries({"a": conditions(world)}, optional={"b": st.sampled_from([1, 2])})
    tested = st.builds(lambda rule, when: {**rule, "when": when}, rule(st.just("t")), when)
    return st.one_of(tested, tested, tested, rule(st.just("t")))


def calls_in(world):
    singles = WORLDS[world][1]
    values = [None, *singles, *map(list, zip(singles, singles[3:], strict=False)), [singles[0], None], [None]]
    return [(Tool("t", "default"), {"a": a, "b": b}) for a in values for b in (1, 2)]


# Each expression is the argument that it names, which a call makes true, false or in doubt.
EXPRESSION = st.sampled_from(["args.p", "args.q"])
WITH_CLAUSES = st.builds(
    lambda rule, clauses: rule | clauses,
    rule(st.just("t"), when=st.sampled_from(["ls", "pwd"]).map(lambda each: {"a": {"command": each}})),
    st.fixed_dictionaries({}, optional={"if": EXPRESSION, "unless": EXPRESSION}),
)
OUTCOMES = [
    (Tool("t", "default"), {"a": a, "p": p, "q": q})
    for a, p, q in product(["ls", "pwd", "ls; pwd", "id", None], *[[True, False, None]] * 2)
]


@pytest.mark.slow
@settings(max_examples=2 * EXAMPLES)
@given(edits(WITH_CLAUSES, TOP))
def test_no_change_of_expressions_is_called_safe_wrongly(root, pair):
    check(*pair, OUTCOMES, root)


NEEDS = [{"count": 1}, {"count": 2}, {"group": "a"}, {"group": "a", "count": 2}, {"group": "b"}]
TEAMS = [team for size in (1, 2) for team in combinations_with_replacement(["", "a", "b", "ab"], size)]
WITH_APPROVERS = st.builds(
    lambda rule, need: rule | {"approvers": need} if "ask" in rule else rule,
    rule(st.sampled_from(["t", "t*"]), when=st.fixed_dictionaries({"a": conditions("values")})),
    st.sampled_from(NEEDS),
)
ASKS = st.builds(lambda need: {"ask": "t", "approvers": need}, st.sampled_from(NEEDS))


@pytest.mark.slow
@settings(max_examples=2 * EXAMPLES)
@given(edits(st.one_of(WITH_APPROVERS, WITH_APPROVERS, ASKS, rules_on("values")), TOP))
def test_no_change_of_approvers_is_called_safe_or_weaker_wrongly(root, pair):
    def teams_that_can_run(policy, calls):
        """Each member of a team is the letters of their groups."""
        engine = Governor.from_dict(policy, root)._engine
        for tool, args in calls:
            judged = engine.judge(tool, args, "", context={})
            needs = [ask.approvers for ask in judged.obstacles if ask.approvers]
            able = {t for t in TEAMS if all(sum((group or "") in m for m in t) >= n for group, n in needs)}
            yield set() if judged.effect == "deny" else able if needs else {*TEAMS, "nobody named"}

    old, new = pair
    report = compare(Document(old, "old"), Document(new, "new"), root)
    if report.result == "equal or tighter":
        before, after = (teams_that_can_run(each, calls_in("values")) for each in pair)
        assert all(map(set.issuperset, before, after))
    for probe, was, now in report.widenings:
        if was.decision.verdict == now.decision.verdict == was.effect == now.effect == "ask":
            [before], [after] = (teams_that_can_run(each, [(probe.tool, probe.args)]) for each in pair)
            assert after - before


BUDGET = {
    "name": ["b", "c"],
    "tools": ["t", "u", ["t", "u"], "*"],
    "when": [{}, {"n": {"gt": 1}}, {"n": {"gt": 0}}, {"n": {"gt": 1, "optional": True}}],
    "agents": [None, "a", ["a", "b"], "?"],
    "sum": [None, "n", "m"],
    "max": [0, 2, 3],
    "per": ["session", "agent", "all", "args.k", ["agent", "args.k"]],
    "within": [None, "30s", "5m"],
    "over": ["deny", "ask"],
}


def with_budget(keys):
    budget = {key: value for key, value in keys.items() if key != "name" and value is not None}
    return {"tier": "autonomous", "spin": {"exempt": "*"}, "budgets": {keys["name"]: budget}}


def is_ever_looser(old, new, root):
    """Two stores fill up under the old policy, and one goes over to the new. Both count what that one runs."""
    pick, now = Random(0).choice, 1_900_000_000
    stays, moves = governors = [
        Governor.from_dict(old, root, approver=lambda request: True) for _ in range(2)
    ]
    stays._engine.clock = moves._engine.clock = lambda: now
    for number in range(60):
        if number == 20:
            moves._engine._load(Document(new, "new"), b"new")
        now += pick([0, 0, 5, 40])
        tool, args = pick("ttuv"), {"n": pick([0, 1, 2, 2, None]), "m": pick([0, 1]), "k": pick("xxy")}
        who = {"agent": pick(["a", "a", "b", "cc"]), "session": pick("sst")}
        was, verdict = (each.check(tool, args, **who).verdict for each in governors)
        if RANK[verdict] > RANK[was]:
            return True
        for each in governors if verdict != "deny" else ():
            assert Tools(each).step(tool, args, **who) == "ran"
    return False


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*a restart refills")
@pytest.mark.parametrize("key", BUDGET)
def test_no_change_of_a_budget_is_called_safe_wrongly(key, root):
    pick, loosenings = Random(key).choice, 0
    for _ in range(EXAMPLES):
        keys = {name: pick(values) for name, values in BUDGET.items()}
        other = pick([value for value in BUDGET[key] if value != keys[key]])
        old, new = with_budget(keys), with_budget(keys | {key: other})
        if is_ever_looser(old, new, root):
            loosenings += 1
            assert compare(Document(old, "old"), Document(new, "new"), root).result != "equal or tighter", new
    assert loosenings


def is_true(formula, reading, member=None):
    """A member holds one part of the argument for each way of splitting it."""
    kind, about = formula.kind, formula.about
    if kind in (Kind.ALL, Kind.ANY):
        return (all if kind is Kind.ALL else any)(is_true(part, reading, member) for part in formula.parts)
    if kind is Kind.TEST:
        check, certainly = about[0].check, about[1]
        return (check.covers if certainly else check.may_match)([member[check.split]]) == formula.truth
    if not isinstance(about, Argument):
        outcome = reading.args[about[1].removeprefix("args.")]
        return (outcome is None if about[0] == "in doubt" else outcome is True) == formula.truth
    given = reading.args.get(about.name)
    values = given if isinstance(given, list) else [given]
    if kind is Kind.FACT:
        return (None in values) == formula.truth
    present = [value for value in values if value is not None]
    splits = list(splitters(formula.parts[0])) or [whole]
    members = product(*(split(present, about.name, reading) if present else () for split in splits))
    held = (is_true(formula.parts[0], reading, dict(zip(splits, each, strict=True))) for each in members)
    return all(held) if kind is Kind.EACH else any(held)


def splitters(formula):
    if formula.kind is Kind.TEST:
        return {formula.about[0].split}
    return set().union(*(splitters(part) for part in formula.parts if part.needs_member))


@pytest.mark.slow
@pytest.mark.parametrize("world", WORLDS)
@settings(max_examples=EXAMPLES)
@given(data=st.data())
def test_the_formula_for_a_verdict_holds_of_just_the_calls_that_get_it(world, root, data):
    policy = data.draw(
        st.fixed_dictionaries({"rules": st.lists(rules_on(world), min_size=1, max_size=4)}, optional=TOP)
    )
    check_formulas(policy, calls_in(world), root)


@pytest.mark.slow
@pytest.mark.parametrize("verdict", RANK)
@pytest.mark.parametrize("tier", ["restricted", "supervised"])
def test_the_formula_knows_each_outcome_of_an_expression(verdict, tier, root):
    shares_the_line = {"allow": "t", "when": {"a": {"command": "pwd"}}}
    for if_, unless, when in product(
        [{}, {"if": "args.p"}],
        [{}, {"unless": "args.p"}, {"unless": "args.q"}],
        [{}, {"when": {"a": {"command": "ls"}}}],
    ):
        rules = [{verdict: "t", **if_, **unless, **when}, shares_the_line]
        check_formulas({"tier": tier, "rules": rules}, OUTCOMES, root)


def check_formulas(policy, calls, root):
    sandbox = Sandbox(Document(policy, "policy"), root, alone=True)
    findings = Standing(sandbox, "default", None).findings("t", Meaning(Profile(), False), Conditions(root))
    reaches = partial(Ladder(sandbox).reaches, findings, Assumption())
    formulas = [[reaches(rank, in_effect=in_effect) for rank in (1, 2)] for in_effect in (False, True)]
    for tool, args in calls:
        judged = sandbox.judge(tool._replace(root=root), args, "")
        ranks = [sum(is_true(formula, judged.case.reading) for formula in each) for each in formulas]
        assert ranks == [RANK[judged.winner.verdict], RANK[judged.effect]], args


NAMES = st.sampled_from(["a", "ab", "a*", "*b", "*", "*a*b", "mcp__s", "mcp__s__a", "mcp__*__a*", "Bash"])
ENTRIES = st.lists(NAMES | st.sampled_from(["Bash(git *)", "Bash(git log)", "Bash(ls)"]), max_size=2)
AGENT = st.fixed_dictionaries(
    {},
    optional={
        "tier": TIER,
        "enabled": st.booleans(),
        "deny_tools": ENTRIES,
        "ask_tools": ENTRIES,
        "skills": st.just("s"),
    },
)
PLUGIN = st.fixed_dictionaries(
    {}, optional={"allowed_tools": ENTRIES, "denied_tools": ENTRIES, "autonomy": TIER, "skills": st.just("s")}
)
STRUCTURE = {
    **TOP,
    "agents": st.fixed_dictionaries({}, optional={"x": AGENT, "*": AGENT}),
    "skills": st.fixed_dictionaries({"s": st.fixed_dictionaries({}, optional={"allowed_tools": ENTRIES})}),
    "plugins": st.fixed_dictionaries({}, optional={"p": PLUGIN}),
    "tiers": st.fixed_dictionaries(
        {
            "restricted": st.fixed_dictionaries(
                {"overrides": st.dictionaries(NAMES, st.just("allow"), max_size=1)}
            )
        }
    ),
}


@pytest.mark.slow
@settings(max_examples=2 * EXAMPLES)
@given(edits(rule(NAMES, agents=st.sampled_from(["x", "x*", "*y"])), STRUCTURE))
def test_no_change_of_names_agents_or_plugins_is_called_safe_wrongly(root, pair):
    names = [
        "a",
        "b",
        "ab",
        "ac",
        "acb",
        "cab",
        "c",
        "mcp__s",
        "mcp__s__a",
        "mcp__s__b",
        "mcp__t__ab",
        "mcp__t__u__a",
    ]
    called = [
        *((name, {}) for name in names),
        *(("Bash", {"command": c}) for c in ("git log", "git a; ls", "ls")),
    ]
    calls = [
        (Tool(name, agent, plugin), args)
        for (name, args), agent, plugin in product(called, ["x", "xy", "y", "z"], [None, "p"])
    ]
    check(*({"skills": {"s": {}}, **policy} for policy in pair), calls, root)


@pytest.mark.parametrize("world", WORLDS)
def test_no_pair_of_answers_that_a_value_gives_is_called_impossible(world, root):
    tests, values = WORLDS[world]
    known = Conditions(root)
    leaves = [
        leaf for test in tests for item in as_test(test).items() for leaf in known._leaves_of(*item, True)
    ]
    reading = Reading({}, Profile(), root=root, tool_root=root)
    literals = [Literal(*each) for each in product(dict.fromkeys(leaves), (True, False), (True, False))]
    given_by = [
        {each for each in literals if each.holds(value, reading)} for value in values if ";" not in str(value)
    ]
    if world == "commands":
        given_by = [
            {each for each in literals if _answers(each, Command(part, root))}
            for value in values
            for part in reading.script(str(value)).parts
        ]
    pairs = {pair for held in given_by for pair in product(held, repeat=2)}
    assert len(pairs) > len(literals)
    assert [
        [(each.leaf.operand, *each[1:]) for each in pair] for pair in pairs if not is_possible(pair)
    ] == []


def _answers(literal, part):
    pattern = literal.leaf.check.pattern
    return (pattern.covers if literal.certainly else pattern.may_match)(part) == literal.truth
