"""What every receiver of events has in common."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

Event = dict[str, Any]
REQUESTED, RESOLVED = "approval.requested", "approval.resolved"


class NotSent(Exception):
    """The message says why, and holds no URL or secret.

    `pause` is how long the receiver wants to be left alone. `is_gone` says that it wants nothing more.
    """

    def __init__(self, why: str, *, retry: bool, pause: float = 0, is_gone: bool = False) -> None:
        super().__init__(why)
        self.retry, self.pause, self.is_gone = retry, pause, is_gone


class Target(ABC):
    name: str
    """For the log."""
    key: str
    """The same in every process that sends to this receiver. It is stored, so it holds no secret."""
    interval = 0.0
    """The least time between two messages."""
    batch = 1
    """How many events one message can hold."""

    @abstractmethod
    def send(self, events: Sequence[Event]) -> None:
        """Make one attempt. Raises `NotSent`."""


def cut(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[:limit]}… [cut: {len(text) - limit:,} more characters]"
