import pytest

from tests.support.org import Org
from tipstaff import Governor


@pytest.fixture
def org(app):
    return Org(app / "org")


@pytest.fixture
def governed(app, org):
    """Makes Governors that share one SQLite store, as restarts of one agent do."""
    made = []

    def make(policy=None, state=f"sqlite:///{app}/state.db", **section):
        data = {"tier": "autonomous", "denial_limit": None, "spin": {"exempt": "*"}, **(policy or {})}
        made.append(Governor.from_dict({**data, "org": org.section(**section)}, root=app, state=state))
        return made[-1]

    yield make
    for governor in made:
        governor.close()
