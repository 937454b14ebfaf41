"""What agents have reported about themselves."""

import time
from collections import defaultdict
from typing import Any

from tipstaff._audit.log import check_record
from tipstaff._console.access import digest
from tipstaff._console.entries import Data, Entries
from tipstaff._console.messages import Agent, Device, Report, ReportedVerdict, ToolVerdict, is_shallow
from tipstaff._org.document import OrgDocument
from tipstaff._org.reporter import HEARTBEAT_SECONDS
from tipstaff._state.store import EVERY_AGENT, Store

ONLINE_SECONDS = 3 * HEARTBEAT_SECONDS

_REMEMBERED_SECONDS = 30 * 86_400
_TOOLS_KEPT = 5000


class Fleet:
    def __init__(self, store: Store) -> None:
        self._log = store.log
        self._presence, self._tools = Entries(store, "agent"), Entries(store, "tools")

    def take(self, report: Report) -> int:
        """File a report, and say how many of its records were malformed. Those must not hold up the rest."""
        for agent, tools in report.agents.items():
            if tools is not None:
                self._note_tools(report, agent, tools)
            self._note_presence(report, agent)
        # The stamp keeps a device from passing an event off as the console's own.
        records = [{**record, "device": report.device} for record in report.records if _is_sound(record)]
        if records:
            self._log.take_in(records)  # type: ignore[arg-type]
        return len(report.records) - len(records)

    def agents(self, document: OrgDocument) -> list[Agent]:
        """Those that have reported, and those that the policy names."""
        named = [row.scopeId for row in document.tool_denies if row.scope == "agent" and row.scopeId]
        names = {name.casefold(): name for name in (*named, *document.paused) if name != EVERY_AGENT}
        devices = defaultdict(list)
        for _, data in self._presence.items():
            names[data["agent"].casefold()] = data["agent"]
            devices[data["agent"].casefold()].append(Device.model_construct(**data["device"]))
        paused = {name.casefold() for name in document.paused}
        agents = []
        for key, name in sorted(names.items()):
            newest = sorted(devices[key], key=lambda device: -device.seen)
            present = [device for device in newest if time.time() - device.seen < ONLINE_SECONDS] or newest[
                :1
            ]
            agents.append(
                Agent(
                    name=name,
                    paused=key in paused,
                    seen=newest[0].seen if newest else None,
                    current=bool(present) and all(device.serial == document.serial for device in present),
                    devices=present,
                )
            )
        return agents

    def verdicts(self, agent: Agent) -> list[ReportedVerdict]:
        return [
            ReportedVerdict.model_construct(device=device.name, **tool["verdict"])
            for device in agent.devices
            for tool in (self._tools.get(_key(agent.name, device.name)) or {}).get("tools", ())
        ]

    def _note_presence(self, report: Report, agent: str) -> None:
        now = time.time()
        device = {"name": report.device, "serial": report.serial, "problem": report.problem}

        def change(old: Data | None) -> Data | None:
            # A busy agent reports twice a second, and most of that is no news.
            if old and device.items() <= old["device"].items() and now - old["device"]["seen"] < 5:
                return old
            return {"agent": agent, "device": {**device, "seen": now}, "until": now + _REMEMBERED_SECONDS}

        self._presence.update(_key(agent, report.device), change)

    def _note_tools(self, report: Report, agent: str, tools: list[ToolVerdict]) -> None:
        now = time.time()
        fresh = [{"seen": now, "verdict": {**tool.model_dump(), "serial": report.serial}} for tool in tools]
        names = {tool.tool for tool in tools}

        def change(old: Data | None) -> Data:
            # Another process of the same agent may have other tools, so those stay for a day.
            others = [
                tool
                for tool in (old["tools"] if old else ())
                if tool["verdict"]["tool"] not in names and now - tool["seen"] < 86_400
            ]
            return {"tools": (fresh + others)[:_TOOLS_KEPT], "until": now + _REMEMBERED_SECONDS}

        self._tools.update(_key(agent, report.device), change)


def _key(agent: str, device: str) -> str:
    return digest(agent.casefold())[:32] + digest(device)[:32]


def _is_sound(record: Any) -> bool:
    try:
        check_record(record)
    except ValueError:
        return False
    return is_shallow(record)
