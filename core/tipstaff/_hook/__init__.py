"""Claude Code's hook: one process for each event."""
