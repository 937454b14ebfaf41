"""Globs such as `*delete*` overlap in more ways than `diff` could try."""

from itertools import permutations
from random import Random

import pytest

from tests.support.slow import slow_except
from tipstaff import Governor
from tipstaff._files.document import Document
from tipstaff._review.diff import compare, names, rules

RANK = {"deny": 0, "ask": 1, "allow": 2}
MIXED = [{("deny", "ask", "allow")[n % 3]: f"*verb{n:02}*"} for n in range(12)]
DENIES = [{"deny": f"*verb{n:02}*"} for n in range(12)]


def policy(*added, tier="supervised", kept=MIXED):
    return {"tier": tier, "rules": [*kept, *added]}


def compared(old, new, root):
    return compare(Document(old, "old"), Document(new, "new"), str(root))


# In each pair the second is strictly the tighter.
PAIRS = {
    "deny": (policy(kept=DENIES), policy({"deny": "*zap*"}, kept=DENIES)),
    "deny among all kinds": (policy(), policy({"deny": "*zap*"})),
    "ask": (policy(), policy({"ask": "*zap*"})),
    "allow": (policy({"allow": "*zap*"}), policy()),
    "all denies": (policy(kept=[]), policy(kept=DENIES)),
    "tier and glob": (policy({"allow": "*get*"}, tier="autonomous"), policy({"allow": "*get_user*"})),
    "bound": tuple(policy({"deny": "*zap*", "when": {"n": {"gt": n}}}) for n in (5, 4)),
    "command": (policy({"deny": "Bash(rm -r *)"}), policy({"deny": "Bash(rm *)"})),
    "only": tuple(policy({"allow": "*", "only": {"reads": [path]}}) for path in ("./**", "./a/**")),
}


@pytest.mark.parametrize("name", slow_except(PAIRS, "deny", "ask", "allow", "command"))
def test_a_change_among_many_globs_is_decided_in_few_steps(name, tmp_path, monkeypatch):
    monkeypatch.setattr(rules, "STEPS", rules.STEPS // 20)
    loose, tight = PAIRS[name]
    assert compared(loose, tight, tmp_path).result == "equal or tighter"
    report = compared(tight, loose, tmp_path)
    assert (report.result, report.undecided) == ("looser", [])
    was, now = (Governor.from_dict(each, tmp_path).check for each in (tight, loose))
    for probe, _, _ in report.widenings:
        assert RANK[was(probe.tool.name, probe.args).verdict] < RANK[now(probe.tool.name, probe.args).verdict]


def test_globs_on_agents_that_only_limit_are_not_tried_in_every_set(tmp_path):
    kept = [{"deny": "t", "agents": f"*team{n}*"} for n in range(7)]
    old, new = policy(kept=kept), policy({"deny": "t", "agents": "*guest*"}, kept=kept)
    assert compared(old, new, tmp_path).result == "equal or tighter"


GLOBS = ["*a*", "*b*", "*c*", "*ab*", "a*", "*c", "*", "ab", "b", "mcp__s", "mcp__*__b", "mcp__s__ab", "*s*"]
BARE = ["x", *("".join(each) for size in (1, 2, 3) for each in permutations("abc", size)), "xab", "xcx"]
TOOLS = [prefix + name for prefix in ("", "mcp__s__", "mcp__x__", "mcp__a__") for name in BARE]


@pytest.mark.parametrize("seed", slow_except(range(6), 4))
def test_leaving_out_overlaps_changes_no_result(seed, tmp_path, monkeypatch):
    rng = Random(seed)

    def rule():
        tests = {"when": {"n": {"gt": rng.choice([1, 2])}}} if rng.random() < 0.3 else {}
        return {rng.choice(list(RANK)): rng.choice(GLOBS), "immune": rng.random() < 0.2, **tests}

    def ranks(policy):
        check = Governor.from_dict(policy, tmp_path).check
        return [RANK[check(tool, {"n": n}).verdict] for tool in TOOLS for n in (1, 2, 3)]

    for _ in range(10):
        kept, tiers = [rule() for _ in range(3)], rng.choices(["restricted", "supervised", "autonomous"], k=2)
        old, new = (
            policy(*(rule() for _ in range(rng.randint(0, 2))), kept=kept, tier=tier)
            for tier in (tiers[0], tiers[rng.random() < 0.3])
        )
        monkeypatch.setattr(names.Names, "_is_crowded", lambda *_: True)
        result = compared(old, new, tmp_path).result
        assert result == "looser" or not any(map(int.__lt__, ranks(old), ranks(new))), (old, new)
        with monkeypatch.context() as plain:
            plain.setattr(rules.RuleComparison, "_is_settled", lambda *_: False)
            assert compared(old, new, tmp_path).result in (result, "undecided"), (old, new)
