"""`tipstaff hook claude-code`: one process for each of Claude Code's events.

`process` and `respond` turn every fault into a block. They, and what they import at the top, need only the
standard library. `before` admits a call and `after` finishes it, joined by an entry in the store.
"""
