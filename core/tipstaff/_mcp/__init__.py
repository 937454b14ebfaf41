"""The MCP gateway: it relays messages between a client and one server, and governs the calls."""
