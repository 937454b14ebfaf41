"""Where a Governor gets the org's policy from."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

from tipstaff._files.watched import Stamp, is_settled, stamp

if TYPE_CHECKING:
    from tipstaff._approvals.ticket import Ticket
    from tipstaff._org.keeper import Keeper
    from tipstaff._org.policy import OrgPolicy
    from tipstaff._org.settings import OrgSettings

GovernedTool = tuple[str, str, str | None]
"""A tool's name, agent and plugin."""


class OrgSource:
    def __init__(self, keeper: Keeper) -> None:
        self.keeper = keeper
        self.settings: OrgSettings | None = None
        """As the policy file gives them, which a pin may override."""
        self.files: tuple[str, ...] = ()
        """The files that no governed tool may write."""
        # The engine sets these two, so that a console can show verdicts without a ladder of its own.
        self.tools: Callable[[], Iterable[GovernedTool]] | None = None
        self.judge: Callable[[str, str, str | None], Mapping[str, Any]] | None = None
        self.announce: Callable[[Ticket], None] | None = None
        """Is given each request that a console's answer has settled."""

    def current(self) -> OrgPolicy:
        return self.keeper.policy()

    def catch_up(self, since: float) -> None:
        """Wait a moment for the answers that a console held at that time of the monotonic clock."""

    def page_of(self, request: str) -> str | None:
        """Where a console shows the queued request."""
        return None

    def close(self) -> None:
        """End any background work."""


class FileSource(OrgSource):
    """Looks at the bundle and the keys on every call, and reads them when they have changed."""

    def __init__(self, keeper: Keeper, path: str, key_files: Iterable[str]) -> None:
        super().__init__(keeper)
        self._path, self._watched = path, (path, *key_files)
        self._stamps: list[Stamp] | None = None

    def current(self) -> OrgPolicy:
        if [*map(stamp, self._watched)] != self._stamps:
            self._read()
        return self.keeper.policy()

    def _read(self) -> None:
        from tipstaff._org.bundle import Rejected, read_file

        with self.keeper.updating:
            stamps = [*map(stamp, self._watched)]
            settled = all(map(is_settled, stamps))
            try:
                self.keeper.update(read_file(self._path))
            except Rejected as fault:
                self.keeper.update(fault)
            self._stamps = stamps if settled else None
