"""Whether an agent is really paused: the org's word, set beside what each device last said."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from tipstaff._console.reports import Agent, Device, Report, State
from tipstaff._console.roster import Process
from tipstaff._org.document import OrgDocument
from tipstaff._state.store import EVERY_AGENT

ORG, ALL, BY_NAME = "the org's pause", "Pause all", "its own switch"
_LOCAL, _NO_BUNDLE = "tipstaff pause", "the lack of a valid bundle"


def halts(report: Report, agent: str) -> tuple[str, ...]:
    """What makes the process refuse each of the agent's calls, as its own engine says."""
    found = [_LOCAL] if agent in report.paused else []
    for tool in report.agents[agent] or ():
        if tool.step == "paused":
            by_hand = _LOCAL if tool.source == "kill switch" else f"{tool.rule} in {tool.source}"
            found.append(ORG if tool.source.startswith("org:") else by_hand)
        elif tool.step == "org_deny" and tool.rule == report.problem:
            found.append(_NO_BUNDLE)
    return tuple(dict.fromkeys(found))


class KillSwitch(NamedTuple):
    document: OrgDocument
    paused_since: Mapping[str, int]
    is_revoked: Callable[[Process], bool]
    now: float

    def standing(self, name: str, processes: Sequence[Process]) -> Agent:
        paused = {each.casefold() for each in self.document.paused}
        orders = {
            cause: key for cause, key in ((ALL, EVERY_AGENT), (BY_NAME, name.casefold())) if key in paused
        }
        since = min((self.paused_since.get(key, 0) for key in orders.values()), default=None)
        on_device = defaultdict(list)
        for process in processes:
            on_device[process.device].append(process if since is None else _under_orders(process, since))
        devices = list(map(self._device, on_device.values()))
        # A stopped device asks for the bundle when it starts, unless its token no longer lets it.
        counted = [device for device in devices if device.status != "stopped" or device.revoked]
        telling = counted or devices[:1]
        causes = [
            cause for each in telling for cause in each.causes if cause != ORG or (counted and not orders)
        ]
        return Agent(
            name=name,
            paused=BY_NAME in orders,
            seen=processes[0].seen if processes else None,
            current=bool(telling) and all(device.serial == self.document.serial for device in telling),
            devices=devices,
            state=_state(bool(orders), counted, bool(causes)),
            causes=list(dict.fromkeys((*orders, *causes))),
            unconfirmed=[device.name for device in counted if orders and not device.paused],
        )

    def _is_heard(self, process: Process) -> bool:
        return process.is_heard(self.now, self.is_revoked)

    def _device(self, processes: list[Process]) -> Device:
        """Its worst process speaks for it."""
        oldest, is_revoked = processes[-1], any(map(self.is_revoked, processes))
        is_online = all(map(self._is_heard, processes))
        return Device(
            name=oldest.device,
            seen=processes[0].seen if is_online else oldest.seen,
            serial=min((process.serial for process in processes), key=lambda serial: serial or 0),
            problem=next((process.problem for process in processes if process.problem), None),
            status="stopped" if oldest.has_stopped else "online" if is_online else "silent",
            revoked=is_revoked,
            processes=len(processes),
            silent=[each.id for each in processes if not (each.has_stopped or self._is_heard(each))],
            paused=all(process.halts for process in processes),
            causes=list(dict.fromkeys(cause for process in processes for cause in process.halts)),
        )


def _under_orders(process: Process, since: int) -> Process:
    """Its word on an earlier pause confirms nothing, since it may have heard the resume that followed."""
    if (process.serial or 0) >= since:
        return process
    return process._replace(halts=tuple(halt for halt in process.halts if halt != ORG))


def _state(is_ordered: bool, counted: list[Device], has_cause: bool) -> State:
    if all(device.paused for device in counted):
        return "paused" if is_ordered or has_cause else "stopped"
    if is_ordered:
        return "unconfirmed"
    if has_cause:
        return "partly_paused"
    return "running" if any(device.status == "online" for device in counted) else "silent"
