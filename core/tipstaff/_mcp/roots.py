"""Keeps the client's roots from a server whose folder the policy names, since it would serve them instead."""

from tipstaff._engine.engine import Engine
from tipstaff._mcp.messages import CAPABILITIES_KEY, Json, part

LIST_ROOTS, ROOTS_CHANGED = "roots/list", "notifications/roots/list_changed"


class Roots:
    def __init__(self, engine: Engine, server: str) -> None:
        self._engine, self._prefix = engine, f"{server}__".casefold()
        self.were_told = False
        """A `root` that the policy gains afterwards does not bring the server back."""

    @property
    def are_hidden(self) -> bool:
        return any(
            (entry.root or entry.mounts) and f"{name}__".casefold().startswith(self._prefix)
            for name, entry in self._engine.policy.settings.tools.items()
        )

    def may_tell(self) -> bool:
        self.were_told |= (may := not self.are_hidden)
        return may

    def withhold(self, params: Json) -> None:
        """Take the offer of roots, and any answer that lists them, out of a client's request."""
        for offered in part(params, "capabilities"), part(params, "_meta", CAPABILITIES_KEY):
            if "roots" in offered and self.are_hidden:
                del offered["roots"]
        for key in list(answers := part(params, "inputResponses")):
            if "roots" in part(answers, key) and not self.may_tell():
                del answers[key]
