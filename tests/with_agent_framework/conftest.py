from importlib.metadata import version

import pytest

from tests.support.office import Office

# Agent Framework's MCP client needs the second major of the SDK.
collect_ignore = ["test_mcp.py"] if version("mcp").startswith("1.") else []


@pytest.fixture
def office(app):
    return Office()
