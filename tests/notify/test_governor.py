"""From a governed call to the receiver."""

import asyncio
import json
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.cli_run import tipstaff
from tests.support.org import eventually
from tests.support.receiver import DROP, HANG, webhook
from tipstaff import Answer, Governor, PolicyWarning, ToolDenied, hookimpl
from tipstaff._notify import notifier

SCRIPT = """
from tipstaff import ToolDenied, Governor

governor = Governor.from_file("tipstaff.yaml")
try:
    governor.call("refund", lambda amount: print("ran"), {"amount": 1200}, session="s1")
except ToolDenied:
    print("refused")
"""


def write(app, *notify, timeout=60, **rule):
    policy = {
        "rules": [{"ask": "refund", "reason": "a large refund", **rule}],
        "approvals": {"via": "queue", "timeout": timeout, "notify": notify},
        "classification": {"patterns": {"badge": r"B-\d{6}"}},
    }
    (app / "tipstaff.yaml").write_text(json.dumps(policy))


def script():
    return subprocess.Popen([sys.executable, "-c", SCRIPT], stdout=subprocess.PIPE, text=True)


def output(process):
    return process.communicate()[0].strip()


@pytest.fixture
def shop(app, receive):
    """Gives a Governor, its tool `refund`, and the list of the refunds made."""
    made = []

    def start(*notify, providers=(), **options):
        write(app, *notify, **options)
        made.append(governor := Governor.from_file("tipstaff.yaml", providers=providers))
        ran = []

        @governor.tool
        def refund(amount, note=""):
            ran.append(amount)

        return governor, refund, ran

    yield start
    for governor in made:
        governor.close()


def waiting(governor):
    return eventually(governor.approvals.pending)[0].id


def test_every_target_hears_of_a_request_and_its_approval(shop, receive, monkeypatch):
    heard, key = [], "ghp" + "_" + "a1B2c3D4e5F6" * 3

    @hookimpl
    def tipstaff_approval(event):
        heard.append(event)

    monkeypatch.setenv("SLACK", (slack := receive()).url)
    governor, refund, ran = shop(
        webhook(receiver := receive()),
        {"slack_env": "SLACK"},
        providers=[tipstaff_approval],
        approvers={"group": "managers", "count": 2},
    )
    with ThreadPoolExecutor() as pool:
        pool.submit(refund, 1200, f"<!channel> {key}")
        id = waiting(governor)
        for name in ("ann", "bo"):
            governor.approvals.answer(id, Answer(True, by=name, groups=["managers"]))
    eventually(lambda: len(heard) == len(receiver.posts) == len(slack.posts) == 2)
    assert ran == [1200]
    assert receiver.events() == [("approval.requested", id, "waiting"), ("approval.resolved", id, "approved")]
    asked, resolved = (got.verified()["data"] for got in receiver.posts)
    assert [each["data"] for each in heard] == [asked, resolved]
    assert (asked["tool"], asked["args"]["amount"]) == ("refund", 1200)
    assert "a large refund" in asked["reasons"][0] and "2 of managers" in asked["reasons"][0]
    assert resolved["answers"] == [{"by": "ann", "approved": True}, {"by": "bo", "approved": True}]
    assert b"&lt;!channel&gt;" in slack.posts[0].body and b"Approved by ann, bo" in slack.posts[1].body
    assert not any(key.encode() in got.body for got in receiver.posts + slack.posts)


def test_an_edit_is_announced_masked_as_a_new_request(shop, receive):
    key = "B-123456"
    governor, refund, ran = shop(webhook(receiver := receive()), approvers={"count": 2})
    with ThreadPoolExecutor() as pool:
        pool.submit(refund, 1200)
        first = waiting(governor)
        governor.approvals.answer(first, Answer(True, by="ann", args={"amount": 900, "note": key}))
        edited = receiver.wait(2)[1].verified()["data"]
        governor.approvals.answer(edited["id"], Answer(False, by="bo"))
    receiver.wait(3)
    assert ran == []
    assert (edited["replaces"], edited["args"]["amount"]) == (first, 900)
    assert receiver.events()[1:] == [
        ("approval.requested", edited["id"], "waiting"),
        ("approval.resolved", edited["id"], "rejected"),
    ]
    assert not any(key.encode() in got.body for got in receiver.posts)


@pytest.mark.slow
def test_processes_that_wait_on_one_request_announce_it_once(shop, receive):
    governor, _, _ = shop(webhook(receiver := receive()))
    processes = [script() for _ in range(3)]
    try:
        id = waiting(governor)
        eventually(lambda: len(governor._engine.queue.find(id).waiters) == 3)
        governor.approvals.answer(id, Answer(True, by="ann"))
        # One call uses the approval, and the other two ask again.
        again = eventually(
            lambda: [each.id for each in governor._engine.queue.waiting() if len(each.waiters) == 2]
        )[0]
        receiver.wait(3)
    finally:
        for process in processes:
            process.terminate()
            process.communicate()
    assert sorted(receiver.events()) == sorted(
        [
            ("approval.requested", id, "waiting"),
            ("approval.resolved", id, "approved"),
            ("approval.requested", again, "waiting"),
        ]
    )


@pytest.mark.parametrize("reply", [HANG, DROP, 500])
async def test_a_broken_receiver_does_not_touch_the_verdict(shop, receive, monkeypatch, reply):
    monkeypatch.setattr(notifier, "CLOSE_SECONDS", 0.1)
    governor, _, ran = shop(webhook(receiver := receive(usual=reply)))

    @governor.tool
    async def refund(amount, note=""):
        ran.append(amount)

    call = asyncio.create_task(refund(1200))
    await asyncio.to_thread(receiver.wait, 1)
    await governor.approvals.aanswer(waiting(governor), Answer(True, by="ann"))
    await call
    assert ran == [1200]
    assert reply != HANG or len(receiver.posts) == 1  # The first attempt has not even timed out.


@pytest.mark.slow
def test_a_script_that_does_not_wait_and_the_command_line_each_send_their_part(app, receive):
    write(app, webhook(receiver := receive()), timeout=0)
    assert [output(script()), output(script())] == ["refused"] * 2
    ((_, id, _),) = receiver.events()
    subprocess.run(
        [sys.executable, "-m", "tipstaff", "approvals", "approve", id], check=True, capture_output=True
    )
    both = [("approval.requested", id, "waiting"), ("approval.resolved", id, "approved")]
    assert receiver.events() == both
    assert output(script()) == "ran"
    assert receiver.events() == both


def test_the_waiting_agent_sends_the_outcome_where_the_command_line_lacks_the_secret(
    shop, receive, monkeypatch
):
    governor, refund, ran = shop(webhook(receiver := receive()))
    monkeypatch.delenv("APPROVALS_SECRET")
    with ThreadPoolExecutor() as pool:
        pool.submit(refund, 1200)
        assert tipstaff("approvals", "reject", id := waiting(governor)).code == 0
    governor.close()
    assert ran == []
    assert receiver.events() == [("approval.requested", id, "waiting"), ("approval.resolved", id, "rejected")]


def test_a_timeout_is_announced(shop, receive):
    governor, refund, ran = shop(webhook(receiver := receive()), timeout=0.1)
    with pytest.raises(ToolDenied):
        refund(1200)
    governor.close()
    assert ran == []
    assert [(type, status) for type, _, status in receiver.events()] == [
        ("approval.requested", "waiting"),
        ("approval.resolved", "expired"),
    ]


def test_a_missing_variable_warns_a_governor_and_fails_no_review(app, receive, monkeypatch):
    monkeypatch.delenv("APPROVALS_SECRET")
    write(app, webhook(receive()))
    with pytest.warns(PolicyWarning, match="tipstaff.yaml:1: .* APPROVALS_SECRET is not set"):
        Governor.from_file("tipstaff.yaml").close()
    with warnings.catch_warnings(action="error"):
        for command in (["lint"], ["diff", "tipstaff.yaml", "tipstaff.yaml"]):
            ran = tipstaff(*command)
            assert ran.code == 0 and "APPROVALS_SECRET" not in ran.out + ran.err
