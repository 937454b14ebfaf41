"""All that a rule's conditions may look at."""

from typing import NamedTuple

from tipstaff._call import Call
from tipstaff._reading.reading import Reading


class Environment(NamedTuple):
    call: Call
    """The tool's name, the agent and the session's context."""
    reading: Reading
    """The arguments with their meaning, and the root where a pattern's relative path starts."""
