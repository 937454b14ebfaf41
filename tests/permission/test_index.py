"""Many rules on one tool are looked up in an index. It must give what testing every rule gives."""

import os
import tempfile
import warnings
from contextlib import ExitStack, chdir, contextmanager
from functools import partial
from pathlib import Path
from random import Random
from unittest.mock import patch

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from tests.support.cases import Provider
from tests.support.org import eventually, runs, signed_org, step
from tests.support.slow import slow_except
from tipstaff import Governor, Rule, RuleSet
from tipstaff._base.limits import SHELL_BYTES
from tipstaff._reading import path_index
from tipstaff._reading.shell import pattern_index
from tipstaff._rules import checks, filing, sieve
from tipstaff._rules.rule import CompiledRule

PROFILES = {"move": {"reads": "from", "writes": "to", "folders": ["from", "to"]}, "fetch": {"url": "url"}}
LINKS = {"link": "a/b", "a/up": "..", "B": "c", "a/b/out": "../../../outside", "gone": "no", "loop": "loop"}

LITERALS = ["a", "A", " a", "ab", "7", "07", "7.0", "true", "Straße", "STRASSE", "", 7, 7.5, 0, True, False]
GLOBS = ["a*", "*B", "A?", "7*", "[ab]*", "*[ab]", "straß*", "*@a.example", " a*"]
HOSTS = ["a.example", "*.a.example", "*.example", "b.example", "*", "127.0.0.1"]
OTHER_TESTS = [
    {"gt": 5},
    {"regex": "^a"},
    {"not": "a"},
    {"in": [7, 0], "lt": 5},
    {"glob": "a*", "path": "./a"},
]
ODD = [None, [], ["a", None], ["b", 7], {"k": 1}, "7e0", "no", "b@a.example", "ab ", 7.0, float("nan"), b"a"]
URLS = ["https://x.a.example/", "A.example", "http://127.1"]

STARTS = [".", ".", ".", "..", "../app", "../outside", "~", "{top}/app", "{top}/alias"]
NAMES = ["a", "a", "b", "B", "c", "link", "up", "out", "gone", "loop", "..", "é", "e\u0301", "x.md", "\u200c"]
TAILS = ["**", "**", "*", "*.md", "**/b", "**/b/**", "*/b/*", "[ab]/**", "{a,c}", "e*", "X.*"]

PROGRAMS = ["git", "git", "git", "GIT", "rm", "tool", "tool"]
WORDS = ["push", "push", "log", "a/b", "-f", "-rf", "-C", "--force", "--to=a", "'a b'"]
STARRED = ["*", "*", "*", "*", "pu*", "a/*", "--for*", "-r*", "~/a", "*sh"]
OTHER_PATTERNS = ["gi*", "sudo git *", "git push:*", "> ./a/**", "> ./link/*", "> ./c/x.md"]
ODD_WORDS = ["$X", '"$X"', "pu$X", "*.md", "./a//b", "./-f", "Push", "~/a", "pushy", "'x push'", "-C a"]
ENDINGS = [""] * 12 + ["> a/b/x.md", "> $X", "> B/x.md", "'"]

EXTRAS = [{}] * 16 + [{"context": {"user": "ann"}}, {"context": {"user": "bo"}}, {"if": "args.y > 1"}]


class Maker(Random):
    """Hypothesis picks the seed. Its own lists repeat their items too often to fill a large policy."""

    def words(self, options, most):
        return self.choices(options, k=self.randint(0, most))

    def one_or_list(self, make):
        size = self.choice([0, 0, 0, 0, 2, 10])
        return [make() for _ in range(size)] if size else make()

    def test(self, operator, make):
        return {operator: self.one_or_list(make)} | ({"optional": True} if self.random() < 0.1 else {})

    def arguments(self, **args):
        return {name: value for name, value in args.items() if self.random() < 0.9}

    def values(self):
        literal, value = partial(self.choice, LITERALS), partial(self.choice, [*LITERALS, *ODD, *URLS])
        glob, host = partial(self.choice, GLOBS), partial(self.choice, HOSTS)
        tests = [self.one_or_list(literal), self.test("in", literal), self.test("glob", glob)]
        rules = [
            ("pay", {"x": self.choice([*tests, self.test("host", host), self.choice(OTHER_TESTS)])}),
            ("p*", {"x": literal(), "y": self.choice(["a", "a", 7])}),
            (f"fetch(domain:{host()})", {}),
        ]
        args = self.arguments(x=value(), y=self.choice(["a", "b", 7]), url=self.choice([*URLS, 7]))
        return rules, [("pay", args), ("fetch", args)]

    def path_pattern(self):
        return "/".join([self.choice(STARTS), *self.words(NAMES, 2), *self.words(TAILS, 1)])

    def path(self):
        path = "/".join([self.choice([*STARTS, "./.claude/worktrees/w"]), *self.words(NAMES, 3)])
        return self.choice([path] * 20 + [7, "/", [path, "c"]])

    def paths(self):
        test = self.test("path", self.path_pattern)
        rules = [("move", {"to": test}), ("Read", {"file_path": test})]
        rules += [(f"{tool}({self.path_pattern()})", {}) for tool in ("move", "Read")]
        calls = [("move", self.arguments(to=self.path(), **{"from": self.path()}))]
        calls += [(tool, self.arguments(file_path=self.path())) for tool in ("Read", "Write")]
        return rules, [*calls, ("Grep", self.arguments(path=self.path()))]

    def command_pattern(self):
        pattern = " ".join([self.choice(PROGRAMS), *self.words(WORDS, 2), *self.words(STARRED, 2)])
        return self.choice(OTHER_PATTERNS) if self.random() < 0.15 else pattern

    def command(self):
        program = self.choice(
            [*PROGRAMS * 3, *["tool -x a"] * 4, "sudo git", "/usr/bin/git", "$X", "X=1 git"]
        )
        return " ".join([program, *self.words([*WORDS, *ODD_WORDS], 3), self.choice(ENDINGS)])

    def commands(self):
        rules = [("Bash", {"command": self.test("command", self.command_pattern)})]
        rules += [(f"Bash({self.command_pattern()})", when) for when in ({}, {}, {"y": self.choice("ab")})]
        lines = [self.command()] * 12 + [f"{self.command()} && {self.command()}"] * 4 + [["git", "push"], 7]
        args = self.arguments(command=self.choice(lines), y="a")
        return rules, [("Bash", args), ("Bash", args), ("Monitor", args)]

    def lone(self):
        """A rule that is tested on every call, among many that the index leaves out."""
        tests = [{"only": {"reads": ["./**"]}}] * 2 + [{"when": {"y": "b"}, "if": "args.z > 1"}]
        rules = [{"allow": f"Bash(job{n} *)"} for n in range(12)]
        rules.insert(self.randint(0, 12), {"allow": "Bash", **self.choice(tests)})
        lines = ["ls", "", "ls && job1", ["ls"], ["ls", None], [None], ["ls", 7], [["ls"], None], 7]
        calls = [("Bash", self.arguments(command=line, y=self.choice("ab"))) for line in lines]
        return {"policy": {"rules": rules}, "calls": calls, "links": [], "asked one by one": 0}

    def world(self, kind):
        if kind == "lone":
            return self.lone()
        verdicts = self.choice([["allow"], ["allow"], ["deny"], ["deny"], ["ask", "allow"]])
        make, rules = getattr(self, kind), []
        for tool, when in (self.choice(make()[0]) for _ in range(50)):
            rules.append(
                {self.choice(verdicts): tool, **self.choice(EXTRAS)} | ({"when": when} if when else {})
            )
        gates = [{"path": self.path_pattern(), "verdict": "ask"} for _ in range(10 * (kind == "paths"))]
        if gates:
            rules.append({"allow": "*", "only": {"writes": [self.path_pattern() for _ in range(10)]}})
        return {
            "policy": {"rules": rules, "tools": PROFILES, "safety_gates": {"add": gates}},
            "calls": [self.choice(make()[1]) for _ in range(15 if gates else 40)],
            "links": self.sample(sorted(LINKS), 4) if kind != "values" else [],
            "asked one by one": self.choice([0, 32]),
        }


@contextmanager
def plain_scan():
    with ExitStack() as stack:
        for module in sieve, checks, path_index:
            stack.enter_context(patch.object(module, "FEW", 10**9))
        yield


def placed(data, top):
    if isinstance(data, str):
        return data.replace("{top}", str(top))
    if isinstance(data, dict):
        return {key: placed(value, top) for key, value in data.items()}
    return [placed(each, top) for each in data] if isinstance(data, list | tuple) else data


def outcomes(world, app):
    """All that is said of each call. The links are made only once the indexes are built."""
    governor = Governor.from_dict(world["policy"], root=app)
    governor.session("s", context={"user": "ann"})
    for tool, args in dict(world["calls"]).items():
        governor.check(tool, args, session="s")
    for name in world["links"]:
        (app / name).symlink_to(LINKS[name])
    decisions = [(call, governor.check(*call, session="s")) for call in world["calls"]]
    said = [(repr(call), each.verdict, each.reason, each.trace) for call, each in decisions]
    for name in world["links"]:
        (app / name).unlink()
    return said, governor.visible(dict(world["calls"]), session="s")


def compare(world):
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        top = Path(folder).resolve()
        for name in "app/a/b", "app/c", "outside":
            (top / name).mkdir(parents=True)
            (top / name / "x.md").touch()
        (top / "alias").symlink_to("app")
        world, app = placed(world, top), top / "app"
        with chdir(app), patch.dict(os.environ, HOME=str(app / "a")):
            with patch.object(path_index, "_ASKED_ONE_BY_ONE", world["asked one by one"]):
                indexed = outcomes(world, app)
            with plain_scan():
                plain = outcomes(world, app)
    assert indexed == plain


def search(kind, examples):
    @settings(max_examples=examples, phases=[Phase.generate])
    @given(st.integers())
    def agree(seed):
        compare(Maker(seed).world(kind))

    agree()


@pytest.mark.parametrize("examples", [5, pytest.param(60, marks=pytest.mark.slow)])
@pytest.mark.parametrize("kind", ["values", "paths", "commands", "lone"])
def test_the_index_gives_the_verdict_the_reason_and_the_trace_of_a_plain_scan(kind, examples):
    search(kind, examples)


def without_doubt(owner):
    find = owner.find
    return patch.object(owner, "find", lambda self, *given: find(self, *given[:-1], False))


BROKEN = {
    "values: no doubt": without_doubt(filing.Values),
    "values: no near misses": patch.object(sieve._Group, "passing_any", sieve._Group.passing_all),
    "paths: no links": patch.object(path_index, "resolved", lambda path, written, root: written),
    "paths: no links in a listing": patch.object(path_index, "_listed", lambda folder, branch: ()),
    "paths: no folding": patch.object(path_index, "fold", str),
    "paths: no whole folders": without_doubt(filing.Paths),
    "commands: no doubt": without_doubt(filing.Commands),
    "commands: no options' values": patch.object(
        pattern_index, "may_be_values", lambda each: [False] * len(each)
    ),
    "commands: no tidying": patch.object(pattern_index, "_readings", lambda word: (word.casefold(),)),
}


@pytest.mark.parametrize("fault", slow_except(list(BROKEN), "values: no doubt"))
def test_the_comparison_catches_a_broken_index(fault):
    with BROKEN[fault], pytest.raises(AssertionError):
        search(fault.partition(":")[0], 60)


SHAPES = {
    "value": lambda n: ("pay", {"to": f"v{n}"}, {"to": f"v{n}"}),
    "shared test": lambda n: ("pay", {"unit": "eur", "to": [n, f"v{n}"]}, {"unit": "eur", "to": n}),
    "command": lambda n: (f"Bash(git sub{n} *)", None, {"command": f'git sub{n} -m "$X"'}),
    "path": lambda n: (f"Read(./data/d{n}/**)", None, {"file_path": f"data/d{n}/x"}),
}


class Kept(Provider):
    def __init__(self, *rules):
        self.rules = RuleSet(rules)


def governor_with(layer, verdict, entries, folder):
    policy, providers = {"rules": [], "denial_limit": None}, []
    if layer == "policy":
        policy["rules"] = [{verdict: tool} | ({"when": when} if when else {}) for tool, when in entries]
    elif layer == "org":
        rows = [{"tool": tool, "action": verdict, "when": when} for tool, when in entries]
        policy["org"] = signed_org(folder / f"org{len(entries)}", {"tool_denies": rows})
    else:
        providers = [Kept(*(Rule(verdict, tool, when=when) for tool, when in entries))]
    return Governor.from_dict(policy, root=folder, providers=providers)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("layer", "verdict"), [("policy", "allow"), ("org", "deny"), ("provider", "ask")])
def test_a_call_looks_at_no_more_rules_where_there_are_more(shape, layer, verdict, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    counts = []
    tool = SHAPES[shape](0)[0].partition("(")[0]
    for size in 20, 200:
        governor = governor_with(layer, verdict, [SHAPES[shape](n)[:2] for n in range(size)], tmp_path)
        building, using = set(), set()
        for looked_at in building, using:
            with patch.object(CompiledRule, "__getattribute__", noting(looked_at)):
                assert governor.check(tool, SHAPES[shape](7)[2]).verdict == verdict
                assert (runs(governor, tool, SHAPES[shape](7)[2]) is True) == (verdict == "allow")
                assert runs(governor, tool, SHAPES[shape](999)[2]).step == "default"
                assert governor.visible([tool]) == [tool]
        counts.append(len(using & building))  # A bundle that was just written may be read again.
    assert counts[0] == counts[1] <= 4


def noting(rules):
    return lambda rule, name: rules.add(rule) or object.__getattribute__(rule, name)


@pytest.mark.parametrize("is_settled", [True, False])
def test_a_folder_that_becomes_a_link_moves_its_rule_at_once(is_settled, app):
    for name in "data/d7", "vault":
        (app / name).mkdir(parents=True)
    governor = Governor.from_dict({"rules": [{"deny": [f"Read(./data/d{n}/**)" for n in range(40)]}]})
    eventually(lambda: path_index.is_settled(path_index.stamp("data")))
    # Where the folder's clock has not ticked since its last change, its stamp may well stay the same.
    with ExitStack() as stack:
        if not is_settled:
            stack.enter_context(patch.multiple(path_index, is_settled=lambda _: False, stamp=lambda _: (1,)))
        assert runs(governor, "Read", {"file_path": "vault/key"}).step == "default"
        (app / "data/d7").rmdir()
        (app / "data/d7").symlink_to("../vault")
        assert runs(governor, "Read", {"file_path": "vault/key"}).rule == "deny: Read(./data/d7/**)"


def test_a_line_that_is_too_long_fails_only_the_rules_that_read_it():
    tests = [{"kind": f"k{n}", "line": {"command": f"job{n} *"}} for n in range(20)]
    args = {"kind": "other", "line": "x " * SHELL_BYTES}
    for verdict, expected in ("deny", "default"), ("allow", "error"):
        policy = {"rules": [{verdict: "plan", "when": when} for when in tests]}
        with plain_scan():
            assert Governor.from_dict(policy).check("plan", args).step == expected
        assert Governor.from_dict(policy).check("plan", args).step == expected


@pytest.mark.parametrize("others", [0, 3, 12])
@pytest.mark.parametrize("arguments", [["command"], ["command", "then"]])
def test_only_covers_no_line_with_a_gap_however_many_allows_there_are(others, arguments, app):
    rules = [{"allow": "run", "only": {"reads": ["./**"]}}]
    rules += [{"allow": f"run(job{n} *)"} for n in range(others)]
    governor = Governor.from_dict({"rules": rules, "tools": {"run": {"command": arguments}}})
    assert governor.check("run", {"command": ["ls"]}).verdict == "allow"
    assert governor.check("run", {"command": ["ls", None]}).verdict == "ask"


def test_a_long_list_of_a_skill_a_plugin_or_a_scope_still_bounds_the_arguments(app):
    entries = [f"Bash(job{n} *)" for n in range(30)]
    policy = {
        "tier": "autonomous",
        "skills": {"ops": {"allowed_tools": entries[:20]}},
        "plugins": {"kit": {"allowed_tools": entries[5:]}},
        "agents": {"bot": {"skills": ["ops"]}},
    }
    governor, who = Governor.from_dict(policy), {"agent": "bot", "plugin": "kit", "session": "s"}
    governor.session("s").scope(allowed_tools=entries[:15])
    lines = ["job7 a && job8 b", "job25", "job1", "job17"]
    steps = [step(governor, "Bash", {"command": line}, **who) for line in lines]
    assert steps == ["ran", "undeclared", "undeclared", "deny"]
    assert governor.visible(["Bash", "Read"], **who) == ["Bash"]
