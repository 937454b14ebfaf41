"""Reads back all that a store keeps of a session's text."""

KINDS = ("user", "trusted", "approved", "fields", "records", "untrusted", "read", "leads")


def passages(store, session):
    """Oldest first. Any passage may hold the empty value."""
    return store.holders(session, [(kind, "") for kind in KINDS], False)
