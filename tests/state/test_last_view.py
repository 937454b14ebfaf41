"""A call that starts from the session as its process last saw it gets the verdict of one that reads it anew."""

import random

import pytest

from tests.support.recording import Tools, records
from tipstaff import Answer, Governor, hookimpl
from tipstaff._state.opening import default_url

POLICY = {
    "rules": [
        {"allow": ["look", "browse", "post"]},
        {"allow": "refund", "context": {"admin": True}},
        {"deny": "wipe"},
    ],
    "tools": {"browse": {"returns": "untrusted"}, "post": {"url": "url"}},
    "budgets": {"few": {"tools": "refund", "max": 3}},
}
CHANGES = [
    lambda governor, _: governor.session("s", context={"admin": True}),
    lambda governor, _: governor.session("s", context={"admin": 1}),
    lambda governor, _: governor.session("s", context={"admin": False}),
    lambda governor, _: governor.session("s").scope(deny_tools="look"),
    lambda governor, _: governor.session("s").scope(),
    lambda governor, _: governor.session("s").trust("Post it to https://example.com/0"),
    lambda governor, _: governor.session("s").end(),
    lambda governor, number: governor._engine.store.set_paused("bot", number < 0.3, "ann"),
]


def story(url, seed, reads_anew):
    """Two workers take turns at random on one session. Gives all that was asked, run and logged."""

    def approver(request):
        asked.append((request.tool, request.args))
        return Answer(chance.random() < 0.5, by="ann")

    chance, asked, steps = random.Random(seed), [], []
    workers = [Governor.from_dict(POLICY, state=url, approver=approver) for _ in range(2)]
    for worker in workers if reads_anew else ():
        worker._engine.store.last_view = lambda _: None
    for _ in range(250):
        worker = chance.choice(workers)
        if chance.random() < 0.3:
            chance.choice(CHANGES)(worker, chance.random())
        else:
            tool = chance.choice(["look", "browse", "post", "refund", "wipe", "other"])
            args = {"url": f"https://example.com/{chance.randrange(2)}"}
            steps.append(Tools(worker, agent="bot", session="s").step(tool, args))
    return steps, asked, records(workers[0], "tool", "verdict", "step", "context", "trace", "approval")


@pytest.mark.parametrize("seed", range(2))
def test_two_workers_on_one_session_decide_as_if_each_call_read_it(tmp_path, seed):
    steps, *_ = plain = story(default_url(tmp_path / "plain"), seed, reads_anew=True)
    assert repr(story(default_url(tmp_path / "quick"), seed, reads_anew=False)) == repr(plain)
    assert {"ran", "paused", "deny"} < set(steps)


def test_a_context_of_one_is_not_taken_for_true(tmp_path):
    policy = {"rules": [{"allow": "refund", "if": "context.admin == true"}]}
    ours, theirs = (Governor.from_dict(policy, state=default_url(tmp_path)) for _ in range(2))
    ours.session("s", context={"admin": True})
    assert (tools := Tools(ours, session="s")).step("refund") == "ran"
    theirs.session("s", context={"admin": 1})
    assert tools.step("refund") != "ran"


def test_a_fault_that_comes_from_the_last_view_is_not_final(tmp_path):
    @hookimpl
    def tipstaff_rules(call):
        if call.tool == "report":
            call.context["tenant"]

    url = default_url(tmp_path)
    tools = Tools(
        Governor.from_dict({"tier": "autonomous"}, state=url, providers=[tipstaff_rules]), session="s"
    )
    assert (tools.step("login"), tools.step("report")) == ("ran", "error")
    Governor.from_dict({}, state=url).session("s", context={"tenant": "acme"})
    assert tools.step("report") == "ran"
