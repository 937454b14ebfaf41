"""The journal behind a framework's pause, with the smallest framework that replays."""

import pytest

from tests.support.recording import outcomes, records
from tipstaff import Answer, Governor, ToolDenied
from tipstaff.integration import ToolGate

ASKS = "approvals: {via: framework}\ntier: supervised\n"


class Suspend(Exception):
    pass


class Replay:
    """One pass of a call, given the answers so far."""

    key = "call-1"

    def __init__(self, answers, unique):
        self.answers, self.unique = list(answers), unique

    def ask(self, request):
        if not self.answers:
            raise Suspend
        return self.answers.pop(0)


@pytest.fixture
def host(app):
    class Host:
        policy, ran, unique = app / "tipstaff.yaml", [], True
        policy.write_text(ASKS)
        governor = Governor.from_file(policy)

        def replay(self, *answers, tool=None):
            # A new Governor each time, as after a restart.
            gate = ToolGate(Governor.from_file(self.policy), "pay", session="s", signals=(Suspend,))
            try:
                gate.call(tool or self.ran.append, {"n": 1}, pause=Replay(answers, self.unique))
            except Suspend:
                return "paused"
            except ToolDenied as denied:
                return str(denied)
            return "ran"

    return Host()


def test_an_approved_call_runs_once_however_often_it_is_replayed(host):
    assert [host.replay(), host.replay(), host.replay(True)] == ["paused", "paused", "ran"]
    assert "already run once" in host.replay(True)
    assert "already run once" in host.replay(False)
    assert (host.ran, records(host.governor, "approval")) == ([{"n": 1}], [("pending",), ("approved",)])


def test_a_rejection_is_recorded_once_and_holds_though_the_policy_now_allows(host):
    host.replay()
    host.policy.write_text("tier: autonomous")
    assert ["rejected" in host.replay(False) for _ in range(3)] == [True] * 3
    assert (host.ran, records(host.governor, "approval")) == ([], [("pending",), ("rejected",)])


def test_a_deny_that_came_during_the_pause_holds_and_spends_no_approval(host):
    host.replay()
    host.policy.write_text("tier: restricted")
    assert "does not permit" in host.replay(True)
    host.policy.write_text(ASKS)
    assert host.replay(True) == "ran"


def test_a_reason_that_came_during_the_pause_pauses_again(host):
    host.replay()
    host.policy.write_text(ASKS + "rules: [{ask: pay, immune: true}]")
    assert [host.replay(True), host.replay(True), host.replay(True, Answer(True, args={"n": 2}))] == [
        "paused",
        "paused",
        "ran",
    ]
    assert host.ran == [{"n": 2}]


def test_a_tool_that_pauses_itself_keeps_its_approval(host):
    def pausing(args):
        raise Suspend

    assert [host.replay(), host.replay(True, tool=pausing), host.replay(True)] == ["paused", "paused", "ran"]
    assert outcomes(host.governor) == [None, "suspended", "ok"]


@pytest.mark.parametrize("answer", [True, False])
def test_where_keys_are_shared_a_later_call_is_judged_afresh(answer, host):
    host.unique = False
    host.replay()
    host.replay(answer)
    assert host.replay() == "paused"
    host.replay(answer)
    host.policy.write_text("tier: autonomous")
    assert (host.replay(), len(host.ran)) == ("ran", 1 + 2 * answer)


def test_a_call_that_never_paused_leaves_no_mark(host):
    host.policy.write_text("tier: autonomous")
    assert [host.replay(), host.replay()] == ["ran", "ran"]
    assert list(host.governor._engine.store.entries("pause")) == []
