import runpy
from pathlib import Path

import pytest

from tests.contract.driver import FRAMEWORKS

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.mark.parametrize(
    "framework", [name for name in ("llamaindex", "autogen", "pydantic_ai") if name in FRAMEWORKS]
)
def test_the_example_allows_asks_and_denies(framework, app, capsys):
    runpy.run_path(str(EXAMPLES / f"{framework}_agent.py"), run_name="__main__")
    allowed, question, *rest = capsys.readouterr().out.splitlines()
    assert "400" in question
    assert [allowed, *rest] == [
        "Refunded 20 on A1.",
        "Refunded 400 on B2.",
        "Tipstaff denied the call to refund. Finance makes large refunds. "
        "It is refused because of the argument `amount`. The same call will be refused again.",
        "Two refunds are made; the third is for finance.",
    ]
