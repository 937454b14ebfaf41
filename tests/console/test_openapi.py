import pytest
import schemathesis
from hypothesis import settings
from schemathesis.specs.openapi.checks import positive_data_acceptance

from tests.support.console import ADMIN, Served
from tipstaff._console.access import Brake


@pytest.fixture(scope="module")
def description(tmp_path_factory):
    console = Served(tmp_path_factory.mktemp("org"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Brake, "LONGEST_SECONDS", 0)
        patch.setattr("tipstaff._console.api._LONGEST_WAIT", 0)
        yield schemathesis.openapi.from_url(f"{console.url}/openapi.json")
    console.stop()


schema = schemathesis.pytest.from_fixture("description")


@schema.parametrize()
@settings(max_examples=15)
def test_the_api_keeps_to_its_description(case):
    # A schema cannot say that an allow names one tool, so some requests that fit it are rightly refused.
    case.call_and_validate(
        headers={"Authorization": f"Bearer {ADMIN}"}, excluded_checks=[positive_data_acceptance]
    )
