"""A provider's `tipstaff_approval`."""

from collections.abc import Callable, Sequence

from tipstaff._classification.redaction import without_secrets
from tipstaff._notify.target import Event, NotSent, Target


class Hook(Target):
    def __init__(self, provider: str, function: Callable[[Event], object]) -> None:
        self._function, self.name, self.key = function, f"the provider {provider!r}", f"hook {provider}"

    def send(self, events: Sequence[Event]) -> None:
        (event,) = events
        try:
            self._function(event)
        except BaseException as error:  # Even `sys.exit`, which would end only this thread.
            raise NotSent(without_secrets(str(error) or type(error).__name__), retry=False) from None
