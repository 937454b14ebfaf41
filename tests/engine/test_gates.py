"""How the three gates combine, and what the audit record says of them."""

import pytest

from tests.support.org import signed_org
from tests.support.recording import Tools, records
from tipstaff import Answer, Governor

LABELS = {
    "labels": {
        "secret": {"paths": ["./hr/**"], "action": "block"},
        "draft": {"paths": ["./new/**"], "action": "ask"},
    }
}
KEY = "ghp_" + "Zx9Qw2Lm7Tb4Rk1Vn8Yc3Hs6Jd0Fg5Pa2Ue7"


def rejecting(policy):
    asked = []
    governor = Governor.from_dict(policy, approver=lambda request: bool(asked.append(len(request.reasons))))
    return Tools(governor), asked


@pytest.mark.parametrize(
    ("policy", "path", "gate", "reasons"),
    [
        ({"tier": "restricted"}, "hr/a", "permission", []),
        ({"tier": "supervised"}, "hr/a", "classification", []),
        ({"tier": "supervised"}, "new/a", "permission", [2]),
        ({"tier": "autonomous"}, "new/a", "classification", [1]),
        ({"auto_approve": True}, "new/a", "classification", [1]),
    ],
)
def test_the_first_deny_ends_the_call_and_asks_are_put_together(policy, path, gate, reasons, app):
    tools, asked = rejecting({**policy, "classification": LABELS})
    assert (tools.call("read_file", {"file_path": path}).decision.gate, asked, tools.ran) == (
        gate,
        reasons,
        [],
    )


def test_observe_mode_holds_only_what_is_immune_whichever_step_is_credited(app):
    rules = [{"deny": "*", "priority": 0}, {"deny": "a", "immune": True}, {"ask": "b", "immune": True}]
    tools, asked = rejecting({"mode": "observe", "rules": rules, "classification": LABELS})
    steps = [tools.step("a"), tools.step("b"), tools.step("read_file", {"file_path": "hr/a"})]
    assert (steps, asked) == (["deny", "deny", "ran"], [1])


def test_an_org_can_forbid_observe_mode(app):
    tools, _ = rejecting(
        {"mode": "observe", "tier": "restricted", "org": signed_org(app / "org", {"forbid": ["observe"]})}
    )
    assert (tools.step("t"), records(tools.governor, "mode")) == ("tier", [("enforce",)])


@pytest.mark.parametrize(
    ("policy", "path", "effects"),
    [
        ({"rules": [{"allow": "read_file"}]}, "a", []),
        ({"rules": [{"allow": ["read_file", "read_*"]}]}, "a", ["decided", "agreed", "overridden"]),
        ({"auto_approve": True}, "a", ["decided", "overridden"]),
        ({"classification": LABELS}, "new/a", ["decided", "agreed"]),
        ({"tier": "autonomous", "classification": {**LABELS, "mode": "audit"}}, "hr/a", ["decided", "noted"]),
    ],
)
def test_a_record_holds_the_trace_wherever_more_than_one_thing_had_a_say(policy, path, effects, app):
    tools = Tools(Governor.from_dict(policy))
    tools.call("read_file", {"file_path": path})
    assert [row[-1] for row in records(tools.governor)[0]["trace"]] == effects


def test_a_record_says_what_an_org_allow_lifted(app):
    org = signed_org(app / "org", {"tool_denies": [{"tool": "t", "action": "allow"}]})
    tools = Tools(Governor.from_dict({"org": org, "global_deny_tools": "t"}))
    assert (tools.step("t"), records(tools.governor)[0]["trace"][-1][-1]) == ("ran", "lifted")


def test_a_rejection_names_who_gave_it_and_keeps_a_password_from_the_model():
    password = "v8Kq" + "Zr2mXw9Lp4Tn"
    answer = Answer(False, note=f"{password} is the old one", by="reviewer")
    tools = Tools(Governor.from_dict({}, approver=lambda request: answer))
    assert password not in str(tools.call("login", {"password": password}))
    assert records(tools.governor, "approver") == [("reviewer",)]


def test_a_failing_approver_is_named_with_its_error():
    refusal = Tools(Governor.from_dict({}, approver=lambda request: 1 / 0)).call("t")
    assert "the approver failed: ZeroDivisionError" in refusal.decision.reason


def test_an_edit_may_change_a_type_add_an_argument_and_reach_beside_a_secret():
    def edit(request):
        return Answer(True, args={"flag": True, "new": 1, "auth": {**request.args["auth"], "user": "b"}})

    tools = Tools(Governor.from_dict({}, approver=edit))
    tools.call("t", {"flag": 1, "auth": {"user": "a", "token": KEY}})
    assert repr(tools.ran) == repr([("t", {"flag": True, "new": 1, "auth": {"user": "b", "token": KEY}})])


def test_answers_to_two_questions_about_one_call_add_up(app):
    (path := app / "tipstaff.yaml").write_text("rules: [{ask: 't*'}]")
    edits = ["rules: [{ask: t}]", "rules: [{ask: t}, {ask: 't*'}]"]
    governor = Governor.from_file(path, approver=lambda request: bool(path.write_text(edits.pop(0))))
    assert (Tools(governor).step("t"), edits) == ("ran", [])


def test_the_model_is_told_when_a_deny_meets_a_line_only_because_it_cannot_be_read():
    tools = Tools(Governor.from_dict({"tier": "autonomous", "rules": [{"deny": "Bash(git push *)"}]}))
    lines = ["git commit -m 'don't crash'", "$PYTHON -m pytest", "git push; $PYTHON"]
    told = [str(tools.call("Bash", {"command": line})) for line in lines]
    assert (["Check its quoting" in each for each in told], tools.ran) == ([True, True, False], [])
