import pytest
from pydantic_ai import FunctionToolset

from tests.contract.pydantic_ai_driver import agent
from tests.support.slow import slow_except
from tipstaff_pydantic_ai import GovernorCapability, govern


@pytest.fixture(params=slow_except(["tools", "toolset", "capability", "all three"], "tools", "capability"))
def build(request):
    """Makes an agent on a script, with its tools governed in each of the ways."""

    def uses(way):
        return request.param in (way, "all three")

    def build(governor, turns, tools, *capabilities, **options):
        toolset = FunctionToolset(govern(tools, governor) if uses("tools") else tools)
        toolsets = [govern(toolset, governor) if uses("toolset") else toolset]
        whole = GovernorCapability(governor) if uses("capability") else None
        return agent(turns, (), whole, *capabilities, toolsets=toolsets, **options)

    return build
