from importlib.metadata import version

# Agent Framework's MCP client needs the second major of the SDK.
collect_ignore = ["test_mcp.py"] if version("mcp").startswith("1.") else []
