"""What agents have reported about themselves.

A list of tools is stored under its own digest, so that it is written only when it is new.
"""

import json
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from tipstaff._audit.log import Mark, check_record
from tipstaff._audit.record import event
from tipstaff._console import kill_switch
from tipstaff._console.access import Person, digest
from tipstaff._console.entries import Entries
from tipstaff._console.messages import ReportedVerdict, ToolVerdict, is_shallow
from tipstaff._console.publisher import Publisher
from tipstaff._console.reports import Agent, Report
from tipstaff._console.roster import REMEMBERED_SECONDS, Process, Roster
from tipstaff._org.document import OrgDocument
from tipstaff._org.reporter import HEARTBEAT_SECONDS
from tipstaff._state.store import EVERY_AGENT, Store

_DAY = 86_400


class Delivery(NamedTuple):
    report: Report
    token: str
    """The name of the one that it came with."""


class Filed(NamedTuple):
    refused: int
    """How many records were malformed. Those must not hold up the rest."""
    last: Mark | None
    has_lost: bool
    """Whether the record that the last receipt named is gone."""


class Fleet:
    def __init__(self, store: Store, publisher: Publisher) -> None:
        self._publisher = publisher
        self._log, self._roster, self._tools = store.log, Roster(store), Entries(store, "tools")
        self._unwritten: list[Process] = []
        self._written = 0.0
        self.tokens: Callable[[], Iterable[Person]] = tuple
        """The console sets this."""

    def take(self, deliveries: Sequence[Delivery]) -> list[Filed]:
        """One thread at a time may call it."""
        now, filed = time.time(), []
        records: list[Any] = []
        sightings = list(self._unwritten)
        for report, token in deliveries:
            # The stamp keeps a device from passing an event off as the console's own.
            sound = [{**record, "device": report.device} for record in report.records if _is_sound(record)]
            records += sound
            has_lost = report.follows is not None and self._log.has_lost(Mark(**dict(report.follows)))
            filed.append(
                Filed(len(report.records) - len(sound), _mark(sound[-1]) if sound else None, has_lost)
            )
            sightings += (self._sighting(report, agent, token, now) for agent in report.agents)
        # Agents send their tools with any news. A bare sign of life can wait for company.
        if sightings and (
            any(seen.tools or seen.has_stopped for seen in sightings)
            or now - self._written > HEARTBEAT_SECONDS / 2
        ):
            self._roster.add(sightings, now)
            sightings, self._written = [], now
        self._unwritten = sightings
        self._log.take_in(records)
        return filed

    def agents(self, document: OrgDocument, only: str | None = None) -> list[Agent]:
        """Those that have reported, and those that the policy names. With `only`, the one of that name."""
        reported = self._roster.agents(now := time.time())
        switch = kill_switch.KillSwitch(document, self._publisher.lineage.paused_since, self._revoked(), now)
        named = [row.scopeId for row in document.tool_denies if row.scope == "agent" and row.scopeId]
        names = {name.casefold(): name for name in (*named, *document.paused) if name != EVERY_AGENT}
        names |= {key: processes[0].agent for key, processes in reported.items()}
        keys = sorted(names) if only is None else names.keys() & {only.casefold()}
        return [switch.standing(names[key], reported.get(key, ())) for key in keys]

    def verdicts(self, agent: str) -> list[ReportedVerdict]:
        """A stopped process's count only while no other is known, so a tool that was removed goes away."""
        processes = self._roster.agents(now := time.time()).get(agent.casefold(), [])
        processes = [process for process in processes if not process.has_stopped] or processes[:1]
        lists = {key: self._tools.get(key) for key in {process.tools for process in processes} if key}
        is_revoked = self._revoked()
        return [
            ReportedVerdict(
                device=process.device,
                process=process.id,
                serial=process.serial,
                live=process.is_heard(now, is_revoked),
                **tool,
            )
            for process in processes
            if process.tools
            for tool in (lists[process.tools] or {}).get("tools", ())
        ]

    def tools(self) -> list[ToolVerdict]:
        """Those of every agent. A list that several share is given once."""
        lists = (self._tools.get(key) for key in {each.tools for each in self.processes()} if key)
        return [ToolVerdict(**tool) for listed in lists if listed for tool in listed["tools"]]

    def using(self, token: str) -> list[str]:
        """Who last reported with that token, each as `agent on device`."""
        return sorted({f"{each.agent} on {each.device}" for each in self.processes() if each.token == token})

    def absent(self, agent: str, device: str | None) -> list[Process]:
        """The agent's processes that are silent or stopped, on one device or on all."""
        processes = self._roster.agents(now := time.time()).get(agent.casefold(), ())
        is_revoked = self._revoked()
        on_device = (process for process in processes if device in (None, process.device))
        return [process for process in on_device if not process.is_heard(now, is_revoked)]

    def forget(self, processes: Sequence[Process], by: str) -> None:
        devices = sorted({process.device for process in processes})
        self._log.append(event("devices_forgotten", by, agent=processes[0].agent, devices=devices))
        self._roster.forget(processes, time.time())

    def processes(self) -> list[Process]:
        """Each agent's newest comes first."""
        return [process for listed in self._roster.agents(time.time()).values() for process in listed]

    def _revoked(self) -> Callable[[Process], bool]:
        made = {token.name: token.created or 0 for token in self.tokens()}
        # A token that was made after the report only has the name of the one that was used.
        return lambda each: each.token is not None and made.get(each.token, float("inf")) > each.seen

    def _sighting(self, report: Report, agent: str, token: str, now: float) -> Process:
        tools = report.agents[agent]
        return Process(
            agent,
            report.device,
            report.process,
            since=now,
            seen=now,
            serial=report.serial,
            problem=report.problem,
            token=token,
            has_stopped=report.stopping,
            tools=self._store_tools(tools, now) if tools else None,
            halts=kill_switch.halts(report, agent),
        )

    def _store_tools(self, tools: list[ToolVerdict], now: float) -> str:
        rows = [tool.model_dump() for tool in tools]
        key, until = digest(json.dumps(rows))[:32], now + REMEMBERED_SECONDS
        self._tools.update(
            key, lambda old: old if old and old["until"] > until else {"tools": rows, "until": until + _DAY}
        )
        return key


def _mark(record: Any) -> Mark:
    return Mark(record["id"], record["call" if record["kind"] == "outcome" else "id"], record["time"])


def _is_sound(record: Any) -> bool:
    try:
        check_record(record)
    except ValueError:
        return False
    return is_shallow(record)
