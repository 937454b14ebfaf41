"""`tipstaff hook claude-code`: one process for each of Claude Code's events.

`process` and `respond` turn every fault into a block. They need only the standard library until they have
read the event. `before` admits a call and `after` finishes it, joined by an entry in the store.
"""
