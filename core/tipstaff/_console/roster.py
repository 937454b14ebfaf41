"""Which processes run each agent, as last heard. One entry holds all, so that reports share a write."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import NamedTuple

from tipstaff._console.entries import Data, Entries
from tipstaff._org.reporter import HEARTBEAT_SECONDS
from tipstaff._state.store import Store

ONLINE_SECONDS = 3 * HEARTBEAT_SECONDS
REMEMBERED_SECONDS = 30 * 86_400

_AGENTS_KEPT = 5000
_PROCESSES_KEPT = 1000
_KEY, _FIRST_RELEASE_KEY = "processes", "all"


class Process(NamedTuple):
    agent: str
    device: str
    id: str
    since: float
    seen: float
    serial: int | None
    problem: str | None
    token: str | None = None
    """The name of the one that it reported with."""
    has_stopped: bool = False
    tools: str | None = None
    """The key of its list of tools."""
    halts: tuple[str, ...] = ()
    """What makes it refuse every call."""

    def is_online(self, now: float) -> bool:
        return not self.has_stopped and now - self.seen < ONLINE_SECONDS

    def is_heard(self, now: float, is_revoked: Callable[["Process"], bool]) -> bool:
        return self.is_online(now) and not is_revoked(self)


Agents = dict[str, list[Process]]
"""By case-folded name, each with its newest process first."""


class Roster:
    def __init__(self, store: Store) -> None:
        self._entries = Entries(store, "roster")

    def agents(self, now: float) -> Agents:
        return _arranged(self._read(self._entries.get(_KEY)), now)

    def add(self, sightings: Iterable[Process], now: float) -> None:
        def change(old: Data | None) -> Data:
            known = {_identity(process): process for process in self._read(old)}
            for new in sightings:
                last = known.get(key := _identity(new), new)
                if new.seen >= last.seen:
                    unchanged = last if new.tools is None else new
                    known[key] = new._replace(since=last.since, tools=unchanged.tools, halts=unchanged.halts)
            return _stored(_arranged(known.values(), now))

        self._entries.update(_KEY, change)

    def forget(self, processes: Iterable[Process], now: float) -> None:
        """One that has reported again since it was read stays."""
        gone = set(processes)
        self._entries.update(_KEY, lambda old: _stored(_arranged(set(self._read(old)) - gone, now)))

    def _read(self, data: Data | None) -> list[Process]:
        if data is None:
            return _of_the_first_release(self._entries.get(_FIRST_RELEASE_KEY))
        return [Process(**{**fields, "halts": tuple(fields["halts"])}) for fields in data["processes"]]


def _identity(process: Process) -> tuple[str, str, str]:
    return process.agent.casefold(), process.device, process.id


def _stored(agents: Agents) -> Data:
    return {"processes": [process._asdict() for processes in agents.values() for process in processes]}


def _arranged(processes: Iterable[Process], now: float) -> Agents:
    devices: defaultdict[tuple[str, str], list[Process]] = defaultdict(list)
    for process in sorted(processes, key=lambda process: -process.seen):
        if now - process.seen < REMEMBERED_SECONDS:
            devices[process.agent.casefold(), process.device].append(process)
    agents: Agents = {}
    for (key, _), on_device in devices.items():
        agents.setdefault(key, []).extend(_not_replaced(on_device, now))
    return {key: _within_limit(agents[key]) for key in list(agents)[:_AGENTS_KEPT]}


def _not_replaced(processes: list[Process], now: float) -> list[Process]:
    """Those of one device that still count. If all have stopped, the last one stands for the device."""
    started = {process.token: process.since for process in sorted(processes, key=lambda each: each.since)}
    started[None] = max(started.values())
    # A killed process cannot say so. One that is started afterwards with its token is taken for its restart.
    return [
        process
        for process in processes
        if process.is_online(now) or not (process.has_stopped or started[process.token] > process.seen)
    ] or processes[:1]


def _within_limit(processes: list[Process]) -> list[Process]:
    kept = sorted(processes, key=lambda process: (process.has_stopped, -process.seen))[:_PROCESSES_KEPT]
    return sorted(kept, key=lambda process: -process.seen)


def _of_the_first_release(data: Data | None) -> list[Process]:
    """That release could not tell processes apart, and kept a few lists of tools for each device."""
    processes = []
    for agent in data["agents"].values() if data else ():
        for held in agent["devices"].values():
            name, seen, serial, problem = (
                held["device"][key] for key in ("name", "seen", "serial", "problem")
            )
            process = Process(agent["name"], name, "", seen, seen, serial, problem)
            lists = enumerate(reversed(held["tools"]))
            processes += [process._replace(id=str(n or ""), tools=each["key"]) for n, each in lists] or [
                process
            ]
    return processes
