from concurrent.futures import ThreadPoolExecutor

from tests.support.org import Org
from tests.support.recording import Tools
from tipstaff import Governor

DENY_BIG = {"tier": "autonomous", "rules": [{"deny": "pay", "when": {"amount": {"gt": 100}}}]}
BIG, SMALL = {"amount": 500}, {"amount": 5}


def locked(governor, **who):
    tools = Tools(governor, **who)
    assert [tools.step("pay", BIG) for _ in range(3)] + [tools.step("pay", SMALL)] == ["deny"] * 3 + [
        "rate_limit"
    ]
    return tools


def test_the_count_is_for_one_session_agent_and_tool():
    tools = locked(Governor.from_dict(DENY_BIG), agent="a", session="s")
    others = [tools.step("pay", SMALL, agent="b"), tools.step("pay", SMALL, session="t"), tools.step("quote")]
    assert others == ["ran"] * 3
    assert tools.step("PAY", SMALL) == "rate_limit"


def test_counts_expire_and_refusals_by_the_limit_do_not_renew_them():
    governor = Governor.from_dict({**DENY_BIG, "denial_window": 60})
    now = [1000.0]
    governor._engine.clock = lambda: now[0]
    tools = locked(governor)
    now[0] += 59
    assert [tools.step("pay", SMALL) for _ in range(3)] == ["rate_limit"] * 3
    now[0] += 2
    assert tools.step("pay", SMALL) == "ran"


def test_the_limit_can_be_changed_or_turned_off():
    for limit, expected in ((1, ["deny"] + ["rate_limit"] * 4), (None, ["deny"] * 5)):
        tools = Tools(Governor.from_dict({**DENY_BIG, "denial_limit": limit}))
        assert [tools.step("pay", BIG) for _ in range(5)] == expected


def test_checks_pauses_and_loops_are_not_counted():
    governor = Governor.from_dict(DENY_BIG)
    tools = Tools(governor)
    assert [governor.check("pay", BIG).step for _ in range(5)] == ["deny"] * 5
    governor.pause("default")
    assert [tools.step("pay", SMALL) for _ in range(4)] == ["paused"] * 4
    governor.resume("default")
    assert [tools.step("pay", SMALL) for _ in range(7)] == ["ran"] * 3 + ["spin"] * 4
    assert tools.step("pay", {"amount": 6}) == "ran"


def test_a_person_is_not_asked_again_after_three_rejections():
    asked = []
    tools = Tools(Governor.from_dict({}, approver=lambda request: bool(asked.append(request))))
    assert [tools.step("pay", {"n": n}) for n in range(4)] == ["default"] * 3 + ["rate_limit"]
    assert len(asked) == 3


def test_a_shell_is_locked_only_for_the_refused_program_and_subcommand(app):
    tools = Tools(Governor.from_dict({"tier": "autonomous", "rules": [{"deny": "Bash(git push --force *)"}]}))
    lines = [f"cd d{n} && git push --force" for n in range(3)] + ["git push", "git status", "cd d1"]
    assert [tools.step("Bash", {"command": line}) for line in lines] == ["deny"] * 3 + [
        "rate_limit",
        "ran",
        "ran",
    ]


def test_an_unapproved_line_locks_only_the_commands_that_no_rule_allowed(app):
    tools = Tools(Governor.from_dict({"rules": [{"allow": "Bash(ls *)"}]}))
    lines = ["ls; make", "make; ls", "ls && make", "make", "ls"]
    assert [tools.step("Bash", {"command": line}) for line in lines] == ["default"] * 3 + [
        "rate_limit",
        "ran",
    ]


def test_other_company_on_the_line_does_not_dodge_the_count(app):
    tools = Tools(Governor.from_dict({}))
    lines = [f"cd a; git push; {other}" for other in ("ls", "pwd", "id", "date")] + ["cd a; ls"]
    assert [tools.step("Bash", {"command": line}) for line in lines] == ["default"] * 3 + [
        "rate_limit",
        "default",
    ]


def test_an_operation_is_counted_apart():
    policy = {"tier": "autonomous", "tools": {"fs": {"operation": "op"}}, "rules": [{"deny": "fs(delete)"}]}
    tools = Tools(Governor.from_dict(policy))
    steps = [tools.step("fs", {"op": op}) for op in ("delete", "DELETE", "delete", "delete", "read")]
    assert steps == ["deny"] * 3 + ["rate_limit", "ran"]


def test_counts_clear_when_the_policy_the_org_or_the_scope_changes(app):
    org, path = Org(app / "org"), app / "tipstaff.yaml"
    org.publish()
    text = "org: {id: acme, bundle: org/org.bundle, public_key: org/org.pub}\ntier: autonomous\n"
    path.write_text(text + "rules: [{deny: pay, when: {amount: {gt: 100}}}]\n")
    governor = Governor.from_file(path)
    changes = [
        lambda: path.write_text(text + "rules: [{deny: pay, when: {amount: {gt: 200}}}]\n"),
        lambda: org.publish(tool_denies=[{"tool": "other", "action": "deny"}]),
        lambda: governor.session().scope(deny_tools=["other"]),
    ]
    for change in changes:
        tools = locked(governor)
        change()
        assert tools.step("pay", SMALL) == "ran"


def test_parallel_refusals_are_all_counted():
    tools = Tools(Governor.from_dict(DENY_BIG))
    with ThreadPoolExecutor(20) as pool:
        steps = list(pool.map(lambda _: tools.step("pay", BIG), range(20)))
    assert sorted(steps) == ["deny"] * 3 + ["rate_limit"] * 17
