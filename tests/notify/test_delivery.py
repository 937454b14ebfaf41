"""Each target gets each event once and in order, whatever the others, the store or the process do."""

import json
import subprocess
import sys
import threading

import pytest

from tests.support.org import eventually
from tests.support.receiver import HANG, event, senders, webhook
from tipstaff import StateError, hookimpl
from tipstaff._notify import notifier, outbox

BOTH = [("approval.requested", "r1", "waiting"), ("approval.resolved", "r1", "approved")]


@pytest.fixture
def policy(app):
    def write(*notify, **more):
        (app / "tipstaff.yaml").write_text(
            json.dumps({"approvals": {"via": "queue", "notify": notify}, **more})
        )
        return "tipstaff.yaml"

    return write


class Listener:
    def __init__(self, then=lambda event: None):
        self.events, self._then = [], then

    @hookimpl
    def tipstaff_approval(self, event):
        self.events.append(event)
        self._then(event)


def test_workers_that_share_a_store_send_each_event_once(worker, receive, policy):
    file = policy(webhook(one := receive()), webhook(two := receive()))
    workers = [worker(file=file) for _ in range(4)]
    for type in ("requested", "resolved"):
        for each in workers * 3:
            each.announce(event(type))
    workers[0].settle()
    assert one.events() == two.events() == BOTH
    assert len({got.headers["webhook-id"] for got in one.posts}) == 2


def test_a_store_that_fails_holds_nothing_back(worker, receive, monkeypatch):
    def fail(*args):
        raise StateError("the disk is full")

    sender = worker(webhook(receiver := receive()))
    monkeypatch.setattr(sender.engine.store, "swap", fail)
    for _ in range(2):
        sender.announce(event())
        sender.settle()
    assert receiver.events() == BOTH[:1]


def test_an_outcome_follows_its_request_and_other_requests_pass(worker, receive, monkeypatch):
    monkeypatch.setattr(outbox, "RETRY_SECONDS", (600,))
    sender = worker(webhook(receiver := receive(500)))
    sender.announce(event(), event(id="r2"))
    receiver.wait(2)
    sender.announce(event("resolved"))
    sender.settle()
    assert receiver.events() == [BOTH[0], ("approval.requested", "r2", "waiting"), *BOTH]


def test_an_outcome_waits_for_a_request_that_another_worker_sends(worker, receive, policy, monkeypatch):
    monkeypatch.setattr(outbox, "_ORDER_SECONDS", 60)
    file = policy(webhook(receiver := receive()))
    asker, answerer = worker(file=file), worker(file=file)
    answerer.announce(event("resolved"))
    asker.announce(event())
    asker.settle()
    assert receiver.events() == BOTH


def test_a_request_is_not_announced_after_its_outcome(worker, receive, monkeypatch):
    monkeypatch.setattr(outbox, "_ORDER_SECONDS", 0)
    sender = worker(webhook(receiver := receive()))
    for type in ("resolved", "requested"):
        sender.announce(event(type))
        sender.settle()
    assert receiver.events() == BOTH[1:]


def test_another_worker_sends_what_one_failed_to(worker, receive, policy, monkeypatch, caplog):
    monkeypatch.setattr(outbox, "RETRY_SECONDS", (600,))
    file = policy(webhook(receiver := receive(503)))
    first, second = worker(file=file), worker(file=file)
    first.announce(event())
    eventually(lambda: "is tried again" in caplog.text)
    first.close()
    assert "may not have arrived" in caplog.text
    second.announce(event())
    second.settle()
    assert receiver.events() == BOTH[:1] * 2


def test_a_hanging_target_holds_up_no_other_and_closing_gives_up_on_it(worker, receive, monkeypatch, caplog):
    monkeypatch.setattr(notifier, "CLOSE_SECONDS", 0.1)
    monkeypatch.setattr(outbox, "_STUCK_SECONDS", 0)
    hanging, sound = receive(HANG), receive()
    stuck = Listener(lambda event: hanging.released.wait())
    sender = worker(webhook(hanging), webhook(sound), providers=[stuck])
    sender.announce(event())
    eventually(lambda: stuck.events and hanging.posts)
    sender.announce(event("resolved"))
    sound.wait(2)
    sender.close()
    assert sound.events() == BOTH
    assert (len(hanging.posts), len(stuck.events)) == (1, 1)
    assert "for the provider 'Listener' is held up" in caplog.text
    assert "for the provider 'Listener' may not have arrived" in caplog.text


def test_the_backlog_is_bounded(worker, monkeypatch, caplog):
    monkeypatch.setattr(outbox, "BACKLOG", 2)
    go = threading.Event()
    sender = worker(providers=[slow := Listener(lambda event: go.wait())])
    sender.announce(*(event(id=id) for id in ("r1", "r2", "r3")))
    go.set()
    sender.settle()
    assert [each["data"]["id"] for each in slow.events] == ["r1", "r2"]
    assert "request r3 for the provider 'Listener' is dropped" in caplog.text


def test_a_hook_gets_its_own_copy_of_what_a_webhook_gets(worker, receive):
    vandal, reader = Listener(lambda event: event["data"]["args"].clear()), Listener()
    sender = worker(webhook(receiver := receive()), providers=[vandal, reader])
    sender.announce(sent := event())
    sender.settle()
    assert reader.events == [receiver.posts[0].verified()]
    assert sent["data"]["args"] == reader.events[0]["data"]["args"] == {"amount": 1200}


@pytest.mark.parametrize(
    ("fault", "said"), [(lambda event: 1 / 0, "ZeroDivisionError"), (lambda event: sys.exit(), "SystemExit")]
)
def test_a_hook_that_raises_is_logged_and_still_gets_the_next_event(worker, caplog, fault, said):
    sender = worker(providers=[broken := Listener(fault)])
    sender.announce(event(), event("resolved"))
    sender.settle()
    assert [each["type"] for each in broken.events] == ["approval.requested", "approval.resolved"]
    assert said in caplog.text


def test_a_reload_keeps_what_is_queued_and_adds_no_thread(worker, receive, policy, quick_retries):
    receiver, before = receive(HANG), senders()
    sender = worker(file=policy(webhook(receiver)))
    for number in range(1, 6):
        policy(webhook(receiver), denial_limit=number)
        sender.announce(event(id=f"r{number}"))
    assert len(senders() - before) == 1
    policy()
    assert not sender.engine.current_policy().notifier
    receiver.released.set()
    sender.settle()
    assert {id for _, id, _ in receiver.events()} == {"r1", "r2", "r3", "r4", "r5"}


SCRIPT = """
import json, multiprocessing, os, sys
from tipstaff import Governor
engine = Governor.from_file("tipstaff.yaml")._engine
def announce(id):
    event = json.loads(sys.argv[1])
    event["data"]["id"] = id
    engine.policy.notifier.announce(engine.store, event)
"""


def run(code):
    done = subprocess.run(
        [sys.executable, "-W", "ignore::DeprecationWarning", "-c", SCRIPT + code, json.dumps(event())],
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stderr) == (0, "")


def test_a_script_that_ends_at_once_still_sends_all(receive, policy, monkeypatch):
    monkeypatch.setenv("SLACK", (slack := receive()).url)
    policy(webhook(receiver := receive()), {"slack_env": "SLACK"})
    run("for number in range(6): announce(f'r{number}')")
    assert [id for _, id, _ in receiver.events()] == [f"r{number}" for number in range(6)]
    assert sum(got.body.count(b"approvals show") for got in slack.posts) == 6


@pytest.mark.slow
def test_forked_workers_send_their_own_events_and_not_their_parents(receive, policy):
    policy(webhook(receiver := receive()))
    run("""
announce("parent")
child = multiprocessing.get_context("fork").Process(target=announce, args=["worker"])
child.start()
child.join()
if not os.fork():
    announce("child")
    sys.exit()
os.wait()
""")
    assert sorted(id for _, id, _ in receiver.events()) == ["child", "parent", "worker"]


def test_with_nobody_to_tell_nothing_is_started_or_imported(policy):
    policy()
    run("""
import threading
announce("r1")
assert not engine.policy.notifier and threading.active_count() == 1 and "httpx" not in sys.modules
""")
