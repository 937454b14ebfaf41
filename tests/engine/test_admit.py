"""What changes between a verdict and its record is caught as the call is admitted."""

from types import SimpleNamespace

import pytest

from tests.support.pausing import Replay, Suspend
from tests.support.recording import Tools, records
from tipstaff import Answer, Governor, StateError, ToolDenied, hookimpl
from tipstaff.integration import ToolGate


def racing(policy, change, state, approver=None):
    """A provider is asked after the state is read, so it can change the state at the worst moment."""
    changes = [change]

    def tipstaff_rules():
        if changes:
            changes.pop()(tools)

    provider = SimpleNamespace(tipstaff_rules=hookimpl(tipstaff_rules))
    tools = Tools(Governor.from_dict(policy, providers=[provider], state=state, approver=approver))
    return tools


@pytest.mark.parametrize("state", ["memory", "sqlite:///state.db"])
@pytest.mark.parametrize(
    ("change", "step"),
    [
        (lambda tools: tools.governor.pause("default"), "paused"),
        (lambda tools: tools.governor.session().scope(deny_tools="send"), "deny"),
        (lambda tools: tools.call("browse"), "firm_ask"),
        (lambda tools: [tools.call("send", {"to": "x"}) for _ in range(3)], "spin"),
        (lambda tools: [tools.call("send", {"to": "bad"}) for _ in range(3)], "rate_limit"),
        (lambda tools: tools.call("other"), "ran"),
    ],
)
def test_a_change_since_the_verdict_governs_the_call(change, step, state, app):
    policy = {
        "tier": "autonomous",
        "rules": [{"deny": "send", "when": {"to": "bad"}}],
        "tools": {"browse": {"returns": "untrusted"}, "send": {"recipients": "to"}},
    }
    tools = racing(policy, change, state)
    tools.call("send", {"to": "x"})
    ran, last_step = records(tools.governor, "ran", "step")[-1]
    assert ("ran" if ran else last_step) == step
    assert len(tools.ran) == sum(ran for (ran,) in records(tools.governor, "ran"))


def test_a_loop_that_ends_meanwhile_leaves_the_ask_standing():
    answers, changes = [True, True, True, False], []

    def tipstaff_rules():
        if changes:
            changes.pop()()

    provider = SimpleNamespace(tipstaff_rules=hookimpl(tipstaff_rules))
    tools = Tools(Governor.from_dict({}, providers=[provider], approver=lambda request: answers.pop(0)))
    assert [tools.step("t") for _ in range(3)] == ["ran"] * 3
    changes.append(lambda: tools.governor.session().trust("Go on."))
    assert (tools.step("t"), answers) == ("default", [])


def test_an_approver_that_never_stops_editing_is_cut_off():
    rules = [{"ask": "t", "when": {"n": number}} for number in range(10)]
    governor = Governor.from_dict(
        {"rules": rules}, approver=lambda r: Answer(True, args={"n": r.args["n"] + 1})
    )
    assert Tools(governor).step("t", {"n": 0}) == "error"


@pytest.mark.parametrize(("tool", "is_returned"), [("plain", True), ("browse", False)])
def test_a_store_that_fails_after_the_run_costs_only_an_untrusted_result(tool, is_returned, monkeypatch):
    governor = Governor.from_dict({"tier": "autonomous", "tools": {"browse": {"returns": "untrusted"}}})

    def broken(*_):
        raise StateError("the disk is full")

    def run():
        monkeypatch.setattr(governor._engine.store, "transaction", broken)
        return "page"

    try:
        result = governor.call(tool, run, {})
    except ToolDenied as denied:
        result = denied.decision.reason
    assert result == ("page" if is_returned else "the disk is full")


def test_invalid_calls_count_for_the_spin_guard_alone():
    governor = Governor.from_dict({"tier": "restricted"})
    gate = ToolGate(governor, "made_up", listed=False)
    for _ in range(3):
        gate.invalid({"a": 1}, "no such tool")
    with pytest.raises(ToolDenied, match="Repeating it will not help"):
        gate.invalid({"a": 1}, "no such tool")
    assert records(governor, "tool", "step") == [("made_up", "spin")]


def test_a_restarted_shell_starts_where_the_framework_says(app):
    (app / "notes").mkdir()
    policy = {
        "tools": {"sh": {"command": "line", "persistent": True}},
        "rules": [{"allow": ["sh(cd *)", "sh(echo *)", "sh(> ./notes/**)"]}],
    }
    gate, ran = ToolGate(Governor.from_dict(policy), "sh"), []
    for line in ("cd notes", "echo a > x"):
        gate.call(ran.append, {"line": line}, shell=("first", str(app)))
    with pytest.raises(ToolDenied):
        gate.call(ran.append, {"line": "echo b > x"}, shell=("second", str(app)))
    assert len(ran) == 2


def test_a_question_in_a_terminal_or_a_queue_leaves_no_journal_behind():
    governor = Governor.from_dict({}, approver=lambda request: True)
    pause = SimpleNamespace(key="call-1", unique=True, ask=pytest.fail)
    assert [ToolGate(governor, "t").call(dict, {}, pause=pause) for _ in range(2)] == [{}, {}]


def test_a_pending_call_is_recorded_as_an_ask_and_names_its_request():
    tools = Tools(Governor.from_dict({"approvals": {"via": "queue", "timeout": 0}}))
    assert all("Its request is" in str(tools.call("t")) for _ in range(5))
    assert set(records(tools.governor, "verdict", "approval", "ran")) == {("ask", "pending", False)}


def test_the_model_hears_that_an_edit_came_before_a_deny():
    policy = {"rules": [{"deny": "t", "when": {"n": 2}}]}
    tools = Tools(Governor.from_dict(policy, approver=lambda request: Answer(True, args={"n": 2})))
    assert ["edited" in str(tools.call("t", {"n": n})) for n in (1, 2)] == [True, False]


def test_a_replay_whose_loop_ends_meanwhile_still_runs_only_once():
    changes, ran = [], []

    def tipstaff_rules():
        if changes:
            changes.pop()()

    provider = SimpleNamespace(tipstaff_rules=hookimpl(tipstaff_rules))
    governor = Governor.from_dict({"approvals": {"via": "framework"}}, providers=[provider])
    gate = ToolGate(governor, "t", signals=(Suspend,))
    with pytest.raises(Suspend):
        gate.call(ran.append, {}, pause=Replay([], True))
    for number in range(3):
        gate.call(ran.append, {}, pause=SimpleNamespace(key=str(number), unique=True, ask=lambda _: True))
    assert governor.check("t", {}).step == "spin"

    def end_the_loop():
        with governor._engine.store.transaction("default", governor.session().id) as transaction:
            transaction.save(transaction.view.session._replace(runs=()))

    changes += [end_the_loop, lambda: None]
    gate.call(ran.append, {}, pause=Replay([True], True))
    with pytest.raises(ToolDenied, match="already run once"):
        gate.call(ran.append, {}, pause=Replay([True], True))
    assert len(ran) == 4
