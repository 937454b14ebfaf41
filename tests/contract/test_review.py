"""`--tools` reads each framework's tools through its integration."""

import sys
from types import SimpleNamespace

import pytest

from tests.contract.driver import FRAMEWORKS, load
from tests.support.cli_run import tipstaff
from tests.support.office import Office
from tipstaff import Governor


def lint(tools, app, monkeypatch):
    monkeypatch.setitem(sys.modules, "shop", SimpleNamespace(tools=tools))
    (app / "tipstaff.yaml").write_text("rules: [{ask: refund, when: {amout: {gt: 5}}}]\n")
    return tipstaff("lint", "--tools", "shop:tools", "--json")


@pytest.mark.parametrize("framework", FRAMEWORKS)
@pytest.mark.parametrize("is_governed", [False, True])
def test_lint_finds_a_misspelt_argument(framework, is_governed, app, monkeypatch):
    driver = load(framework)
    tools = [driver.tool(Office().refund)]
    found = lint(
        driver.govern(tools, Governor.from_dict({})) if is_governed else tools, app, monkeypatch
    ).json
    assert (found["tools"], "unknown-argument" in [each["kind"] for each in found["findings"]]) == (1, True)


if "pydantic_ai" in FRAMEWORKS:

    def test_a_pydantic_ai_toolset_is_not_passed_over_in_silence(app, monkeypatch):
        from pydantic_ai import FunctionToolset

        done = lint([Office().lookup, FunctionToolset([Office().refund])], app, monkeypatch)
        assert (done.code, "FunctionToolset lists its tools only in a run" in done.err) == (2, True)
