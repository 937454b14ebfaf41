import pytest

from tests.support.office import Office
from tipstaff import Governor


@pytest.fixture
def office():
    return Office()


@pytest.fixture
def policy(app):
    (path := app / "tipstaff.yaml").write_text(
        "tier: autonomous\nrules: [{deny: refund, when: {amount: {gt: 100}}}]"
    )
    return path


@pytest.fixture
def governor(policy):
    return Governor.from_file(policy, state="memory")
