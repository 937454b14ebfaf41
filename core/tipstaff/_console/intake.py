"""Files agents' reports in groups.

A change makes the whole fleet report at once. With one writer, an admin's next change waits behind one write
at most, and the slower the disk, the more reports share each write.
"""

import asyncio
from dataclasses import dataclass, field

from tipstaff._console.fleet import Delivery, Filed, Fleet

_GATHER_SECONDS = 0.05


@dataclass
class _Group:
    reports: list[Delivery] = field(default_factory=list)
    filing: "asyncio.Task[list[Filed]] | None" = None


class Intake:
    def __init__(self, fleet: Fleet) -> None:
        self._fleet, self._open, self._turn = fleet, _Group(), asyncio.Lock()

    async def take(self, report: Delivery) -> Filed:
        """Returns once the report's records are committed."""
        group, position = self._open, len(self._open.reports)
        group.reports.append(report)
        async with self._turn:
            if group.filing is None:
                await asyncio.sleep(_GATHER_SECONDS)
                self._open = _Group()
                group.filing = asyncio.create_task(asyncio.to_thread(self._fleet.take, group.reports))
            return (await asyncio.shield(group.filing))[position]
