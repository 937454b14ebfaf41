import gc
import os

import pytest
from hypothesis import HealthCheck, settings

from tests.support.office import Office
from tests.support.postgres import postgres_server, postgres_url
from tests.support.stores import durable, durable_url, store
from tipstaff._files import watched

__all__ = ["durable", "durable_url", "postgres_server", "postgres_url", "store"]

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
watched.STILL_SECONDS = 0  # Many tests edit a policy in place, and each would wait.


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """The frameworks' modules hold millions of objects. Searching them for garbage takes a second each time."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.set_threshold(10_000)
        gc.enable()


@pytest.fixture(autouse=True)
def clean_environment(monkeypatch):
    for name in [name for name in os.environ if name.startswith("TIPSTAFF_")]:
        monkeypatch.delenv(name)


@pytest.fixture
def app(tmp_path, monkeypatch):
    """A scratch working folder `w/app`, with the home folder at `home/u`."""
    folder, home = tmp_path / "w" / "app", tmp_path / "home" / "u"
    folder.mkdir(parents=True)
    home.mkdir(parents=True)
    monkeypatch.chdir(folder)
    monkeypatch.setenv("HOME", str(home))
    return folder


@pytest.fixture
def office(app):
    return Office()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"CI allows no skips: {report.longrepr}"
    return report
