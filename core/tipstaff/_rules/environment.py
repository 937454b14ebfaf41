"""All that a rule's conditions may look at."""

from typing import Any, NamedTuple, Protocol

from tipstaff._call import Call
from tipstaff._reading.reading import Reading


class Doubt(ValueError):
    """An expression has read something that cannot be known. The message says what."""


class Seen(Protocol):
    """The session's records. Both methods raise `Doubt` where one that was lost could change the answer."""

    def find(self, name: str, key: object) -> dict[str, Any] | None: ...
    def all(self, name: str) -> dict[Any, dict[str, Any]]: ...


class Moment(NamedTuple):
    """What only `if` and `unless` look at."""

    now: float
    seen: Seen
    outcomes: dict[str, bool | str]
    """By its text, what each expression has given for this call: true, false, or the cause of its doubt."""


class Environment(NamedTuple):
    call: Call
    """The tool's name, the agent and the session's context."""
    reading: Reading
    """The arguments with their meaning, and the root where a pattern's relative path starts."""
    moment: Moment | None = None
    """None where no rule in force can have an expression."""
