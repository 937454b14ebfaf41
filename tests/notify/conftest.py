import pytest

from tests.support.org import eventually
from tests.support.receiver import SECRET, Receiver, senders
from tipstaff import Governor
from tipstaff._notify import outbox
from tipstaff._notify.notifier import finish_sending


@pytest.fixture(autouse=True)
def secret(monkeypatch):
    monkeypatch.setenv("APPROVALS_SECRET", SECRET)


@pytest.fixture
def quick_retries(monkeypatch):
    monkeypatch.setattr(outbox, "RETRY_SECONDS", (0.01,))


@pytest.fixture
def receive():
    made = []

    def start(*replies, **options):
        made.append(Receiver(*replies, **options))
        return made[-1]

    yield start
    for receiver in made:
        receiver.close()


class Worker:
    """A Governor's notifier, given events directly."""

    def __init__(self, governor):
        self.engine, self._others = governor._engine, senders()

    def announce(self, *events):
        for event in events:
            self.engine.current_policy().notifier.announce(self.engine.store, event)

    def settle(self):
        eventually(lambda: not senders() - self._others)

    def close(self):
        finish_sending(self.engine.store)


@pytest.fixture
def worker(app, receive):
    made = []

    def start(*notify, file=None, policy=None, **options):
        data = {"approvals": {"via": ["queue"], "notify": list(notify)}, **(policy or {})}
        made.append(Worker(Governor.from_file(file) if file else Governor.from_dict(data, **options)))
        return made[-1]

    yield start
    for each in made:
        each.close()
        each.engine.close()
