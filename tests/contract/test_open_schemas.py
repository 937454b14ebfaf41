"""A rule is reported as dead only where the gates never see the argument that it tests."""

import pytest

from tests.contract.driver import load
from tests.contract.open_schemas import tools
from tipstaff import Governor, PolicyWarning

POLICY = {"rules": [{"allow": "k", "when": {"z": 1}}]}


CLOSED = ("llamaindex adapter", "langchain validated", "langchain adapter")


@pytest.mark.filterwarnings("error::tipstaff.PolicyWarning")
@pytest.mark.parametrize("kind", [kind for kind in tools([]) if kind not in CLOSED])
async def test_a_rule_on_an_argument_beyond_the_schema_matches_with_no_warning(kind):
    driver, ran = load(kind.split()[0]), []
    await driver.run(
        driver.govern([tools(ran)[kind]], Governor.from_dict(POLICY)), [[("k", {"a": 1, "z": 1})]]
    )
    assert ran == [1]


@pytest.mark.parametrize("kind", CLOSED)
def test_a_schema_that_names_every_argument_still_warns(kind):
    with pytest.warns(PolicyWarning, match="no argument 'z'"):
        load(kind.split()[0]).govern([tools([])[kind]], Governor.from_dict(POLICY))
