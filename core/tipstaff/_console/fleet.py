"""What agents have reported about themselves.

One entry, the roster, holds every agent's devices, so that a group of reports costs one write. A list of
tools is stored under its own digest, so that it is written only when it is new.
"""

import json
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

from tipstaff._audit.log import check_record
from tipstaff._console.access import digest
from tipstaff._console.entries import Data, Entries
from tipstaff._console.messages import ReportedVerdict, ToolVerdict, is_shallow
from tipstaff._console.reports import Agent, Device, Report
from tipstaff._org.document import OrgDocument
from tipstaff._org.reporter import HEARTBEAT_SECONDS
from tipstaff._state.store import EVERY_AGENT, Store

ONLINE_SECONDS = 3 * HEARTBEAT_SECONDS

_DAY = 86_400
_REMEMBERED_SECONDS = 30 * _DAY
_AGENTS_KEPT = 5000
# Each process of one agent on one device may have tools of its own.
_LISTS_KEPT = 4
_ROSTER = "all"


class _Sighting(NamedTuple):
    agent: str
    device: Data
    tools: Data | None


class Fleet:
    def __init__(self, store: Store) -> None:
        self._log = store.log
        self._roster, self._tools = Entries(store, "roster"), Entries(store, "tools")
        self._unwritten: list[_Sighting] = []
        self._written = 0.0

    def take(self, reports: Sequence[Report]) -> list[int]:
        """Says how many records of each report were malformed. Those must not hold up the rest.

        One thread at a time may call it.
        """
        now, refused = time.time(), []
        records: list[Any] = []
        sightings = list(self._unwritten)
        for report in reports:
            # The stamp keeps a device from passing an event off as the console's own.
            sound = [{**record, "device": report.device} for record in report.records if _is_sound(record)]
            records += sound
            refused.append(len(report.records) - len(sound))
            device = {"name": report.device, "seen": now, "serial": report.serial, "problem": report.problem}
            for agent, tools in report.agents.items():
                listed = {**self._store_tools(tools, now), "serial": report.serial} if tools else None
                sightings.append(_Sighting(agent, device, listed))
        # Agents send their tools with any news. A bare sign of life can wait for company.
        if sightings and (
            any(seen.tools for seen in sightings) or now - self._written > HEARTBEAT_SECONDS / 2
        ):
            self._roster.update(_ROSTER, lambda old: _with_sightings(old, sightings, now))
            sightings, self._written = [], now
        self._unwritten = sightings
        self._log.take_in(records)
        return refused

    def agents(self, document: OrgDocument) -> list[Agent]:
        """Those that have reported, and those that the policy names."""
        named = [row.scopeId for row in document.tool_denies if row.scope == "agent" and row.scopeId]
        known: dict[str, Data] = {
            name.casefold(): {"name": name, "devices": {}} for name in (*named, *document.paused)
        }
        known.pop(EVERY_AGENT, None)
        paused = {name.casefold() for name in document.paused}
        agents = []
        for key, agent in sorted((known | self._reported()).items()):
            devices = [Device(**held["device"]) for held in _present(agent, ONLINE_SECONDS)]
            agents.append(
                Agent(
                    name=agent["name"],
                    paused=key in paused,
                    seen=devices[0].seen if devices else None,
                    current=bool(devices) and all(device.serial == document.serial for device in devices),
                    devices=devices,
                )
            )
        return agents

    def verdicts(self, agent: str) -> list[ReportedVerdict]:
        reported = self._reported().get(agent.casefold())
        devices = _present(reported, ONLINE_SECONDS) if reported else []
        lists = {key: self._tools.get(key) for key in {t["key"] for held in devices for t in held["tools"]}}
        verdicts = {}
        for held in devices:
            name = held["device"]["name"]
            for listed in held["tools"]:
                for tool in (lists[listed["key"]] or {}).get("tools", ()):
                    verdicts[name, tool["tool"]] = ReportedVerdict(
                        device=name, serial=listed["serial"], **tool
                    )
        return list(verdicts.values())

    def _reported(self) -> dict[str, Data]:
        roster = self._roster.get(_ROSTER)
        return roster["agents"] if roster else {}

    def _store_tools(self, tools: list[ToolVerdict], now: float) -> Data:
        rows = [tool.model_dump() for tool in tools]
        key, until = digest(json.dumps(rows))[:32], now + _REMEMBERED_SECONDS
        self._tools.update(
            key, lambda old: old if old and old["until"] > until else {"tools": rows, "until": until + _DAY}
        )
        return {"key": key, "names": digest(json.dumps([tool.tool for tool in tools]))[:16], "seen": now}


def _present(agent: Data, seconds: float) -> list[Data]:
    """The devices that reported within so many seconds, newest first, or else the last one that did."""
    devices = sorted(agent["devices"].values(), key=lambda held: -held["device"]["seen"])
    return [held for held in devices if time.time() - held["device"]["seen"] < seconds] or devices[:1]


def _with_sightings(old: Data | None, sightings: Sequence[_Sighting], now: float) -> Data:
    agents = old["agents"] if old else {}
    for name, device, tools in sightings:
        agent = agents.setdefault(name.casefold(), {"name": name, "devices": {}})
        held = agent["devices"].setdefault(device["name"], {"device": device, "tools": []})
        if device["seen"] >= held["device"]["seen"]:
            held["device"] = device
        if tools:
            others = [t for t in held["tools"] if t["names"] != tools["names"] and now - t["seen"] < _DAY]
            held["tools"] = [*others, tools][-_LISTS_KEPT:]
    last_seen = {}
    for key, agent in agents.items():
        devices = _present(agent, 20 * ONLINE_SECONDS)
        agent["devices"] = {held["device"]["name"]: held for held in devices}
        last_seen[key] = devices[0]["device"]["seen"]
    newest = sorted(agents, key=lambda key: -last_seen[key])[:_AGENTS_KEPT]
    return {"agents": {key: agents[key] for key in newest if now - last_seen[key] < _REMEMBERED_SECONDS}}


def _is_sound(record: Any) -> bool:
    try:
        check_record(record)
    except ValueError:
        return False
    return is_shallow(record)
