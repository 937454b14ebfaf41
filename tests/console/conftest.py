import pytest

from tests.support.console import DEVICE, Served
from tipstaff import Governor


@pytest.fixture
def serve(app):
    started = []

    def start(**options):
        started.append(Served(options.pop("folder", app / "org"), **options))
        return started[-1]

    yield start
    for served in started:
        served.stop()


@pytest.fixture
def console(serve):
    return serve()


@pytest.fixture
def hurried(monkeypatch):
    """A process counts as silent after two seconds."""
    monkeypatch.setattr("tipstaff._org.reporter.HEARTBEAT_SECONDS", 0.1)
    monkeypatch.setattr("tipstaff._console.fleet.HEARTBEAT_SECONDS", 0.1)
    monkeypatch.setattr("tipstaff._console.roster.ONLINE_SECONDS", 2)


@pytest.fixture
def join(app, serve, monkeypatch):
    """Makes an agent's Governor that belongs to a console."""
    monkeypatch.setenv("TIPSTAFF_DEVICE_TOKEN", DEVICE)
    made = []

    def make(console, policy=None, state="memory", **section):
        data = {"tier": "autonomous", "denial_limit": None, "spin": {"exempt": "*"}, **(policy or {})}
        org = console.section(**{"device": "laptop-7", "timeout": 20, **section})
        made.append(Governor.from_dict({**data, "org": org}, root=app, state=state))
        return made[-1]

    yield make
    for governor in made:
        governor.close()
