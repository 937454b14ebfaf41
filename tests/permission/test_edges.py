"""Corners of the ladder where one condition alone makes the difference."""

import pytest

from tests.support.org import signed_org
from tests.support.recording import Tools
from tipstaff import Governor, PolicyError


def test_a_person_is_not_told_the_fallback_beside_a_rule():
    asked = []
    policy = {"tier": "supervised", "rules": [{"ask": "t"}]}
    Tools(Governor.from_dict(policy, approver=lambda request: not asked.extend(request.reasons))).call("t")
    assert asked == ["ask: t, at policy.rules[0].ask"]


def test_a_deny_with_a_specifier_hides_no_tool():
    assert Governor.from_dict({"rules": [{"deny": "Bash(git push *)"}]}).visible(["Bash"]) == ["Bash"]


def test_an_org_allow_lifts_the_overlays_deny_and_overrides_a_plain_ask(app):
    (app / ".tipstaff").mkdir()
    (app / ".tipstaff/agents.yaml").write_text("global_deny_tools: [t]")
    org = signed_org(app / "org", {"tool_denies": [{"tool": "t", "action": "allow"}]})
    trace = Governor.from_dict({"org": org, "global_ask_tools": ["t"]}).check("t", {}).trace
    assert [(entry.step, entry.effect) for entry in trace] == [
        ("org_allow", "decided"),
        ("ask", "overridden"),
        ("default", "overridden"),
        ("deny", "lifted"),
    ]


def test_an_undeclared_call_names_the_entry_and_what_was_missing():
    policy = {
        "skills": {"s": {"allowed_tools": ["Bash(ls)"]}},
        "agents": {"bot": {"skills": "s"}, "*": {"skills": "s"}},
    }
    governor = Governor.from_dict(policy)
    decisions = [
        governor.check("Bash", {"command": "make"}, agent="bot"),
        governor.check("Read", {}, agent="x"),
    ]
    assert [(decision.source, decision.rule) for decision in decisions] == [
        ("policy.agents.bot.skills", "the agent's skills (s) do not declare these arguments"),
        ("policy.agents.*.skills", "the agent's skills (s) do not declare this tool"),
    ]


@pytest.mark.parametrize(
    ("scope", "shown", "fetch"),
    [
        ({"deny_network": True}, ["Bash", "Read"], "deny"),
        ({"allowed_paths": ["./docs/**"]}, ["Bash", "Read", "WebFetch"], "ran"),
        ({"allowed_tools": ["Read", "WebFetch"]}, ["Read", "WebFetch"], "ran"),
    ],
)
def test_each_limit_of_a_scope_hides_and_stops_only_its_own_tools(scope, shown, fetch):
    governor = Governor.from_dict({"tier": "autonomous"})
    governor.session().scope(**scope)
    assert governor.visible(["Bash", "Read", "WebFetch"]) == shown
    assert Tools(governor).step("WebFetch", {"url": "https://example.com/"}) == fetch


@pytest.mark.parametrize("scope", [{"deny_network": "no"}, {"allowed_tools": [print]}])
def test_a_scope_of_the_wrong_type_is_an_error(scope):
    with pytest.raises(PolicyError, match="session scope"):
        Governor.from_dict({}).session().scope(**scope)


@pytest.mark.parametrize(
    ("rule", "verdict"),
    [
        ({"allow": "WebFetch(domain:docs.example)"}, "allow"),
        ({"allow": "Web*", "when": {"url": {"host": ["docs.example"]}}}, "allow"),
        ({"allow": "get", "when": {"url": {"host": ["docs.example"]}}}, "ask"),
        ({"allow": "WebFetch(domain:docs.example)", "context": {"role": "admin"}}, "ask"),
        ({"allow": "WebFetch(domain:docs.example)", "when": {"prompt": "title"}}, "ask"),
        ({"allow": "WebFetch(domain:*)"}, "ask"),
        ({"allow": "WebFetch(domain:docs.example)", "agents": "other"}, "ask"),
        ({"allow": "Read(docs.example)"}, "ask"),
        ({"ask": "WebFetch(domain:docs.example)"}, "ask"),
    ],
)
def test_only_an_allow_that_names_a_host_spares_it_the_crossover_ask(rule, verdict):
    governor = Governor.from_dict(
        {"tier": "autonomous", "rules": [rule], "tools": {"mail": {"returns": "untrusted"}}}
    )
    governor.call("mail", str, {})
    assert governor.check("WebFetch", {"url": "https://docs.example/a"}).verdict == verdict


def test_a_named_host_spares_no_other():
    rule = {"allow": "get", "when": {"url": {"host": "docs.example"}, "depth": 1}}
    governor = Governor.from_dict(
        {"tier": "autonomous", "rules": [rule], "tools": {"mail": {"returns": "untrusted"}}}
    )
    governor.call("mail", str, {})
    verdicts = [
        governor.check("get", {"url": f"https://{host}.example/", "depth": 1}).verdict
        for host in ("docs", "other")
    ]
    assert verdicts == ["allow", "ask"]


@pytest.mark.parametrize(
    ("rule", "args", "verdict"),
    [
        ({"when": {"line": {"command": "ls"}}}, {}, "ask"),
        ({"when": {"line": {"command": "ls"}}}, {"line": "# nothing"}, "ask"),
        ({"when": {"line": {"command": "ls", "optional": True}}}, {}, "allow"),
        ({"when": {"line": {"command": "ls"}, "n": 1}}, {"line": "ls; pwd", "n": 2}, "ask"),
        ({"when": {"line": {"command": "ls", "regex": "^ls$"}}}, {"line": "ls; ls"}, "ask"),
        ({"allow": "t(x)"}, {"line": "x"}, "ask"),
        ({"when": {"line": {"command": "ls"}}, "agents": ["other", "default"]}, {"line": "ls; pwd"}, "allow"),
    ],
)
def test_beside_another_shell_rule_an_allow_still_needs_all_its_tests(rule, args, verdict):
    rules = [{"allow": "t", **rule}, {"allow": "t", "when": {"line": {"command": "pwd"}}}]
    assert Governor.from_dict({"rules": rules}).check("t", args).verdict == verdict


def test_a_specifier_in_doubt_leaves_a_denys_other_tests_standing():
    governor = Governor.from_dict({"rules": [{"deny": "t(x)", "when": {"n": 1}}]})
    assert [governor.check("t", {"n": n}).verdict for n in (1, 2)] == ["deny", "ask"]
