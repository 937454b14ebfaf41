"""Tells the console about this process, and brings back reviewers' answers."""

import json
import logging
import os
import random
import threading
import time
import weakref
from collections.abc import Callable
from typing import Any

from tipstaff._approvals.queue import Queue
from tipstaff._approvals.ticket import GRACE_SECONDS, Ticket
from tipstaff._base.limits import MB
from tipstaff._base.printable import printable
from tipstaff._errors import TipstaffError
from tipstaff._org.keeper import Keeper
from tipstaff._org.link import JSON, Link
from tipstaff._org.outbox import Outbox
from tipstaff._org.relay import Relay
from tipstaff._org.source import OrgSource
from tipstaff._org.tool_lists import ToolLists, cut, whole
from tipstaff._state.store import EVERY_AGENT, Store

log = logging.getLogger("tipstaff.org")

REPORT_BYTES = 16 * MB
HEARTBEAT_SECONDS = 10

_PART_BYTES = REPORT_BYTES // 4
_TICK_SECONDS = 0.4
_RESEND_SECONDS = 300
_UNTOLD: tuple[object, float] = None, 0.0


class Reporter:
    def __init__(
        self, source: "weakref.ref[OrgSource]", keeper: Keeper, store: Store, link: Link, url: str
    ) -> None:
        self._source, self._keeper, self._store, self._link, self._url = source, keeper, store, link, url
        self._relay = Relay(Queue(store, self._announce), keeper, _PART_BYTES)
        self._outbox = Outbox(store, f"{keeper.org}\t{url}", _PART_BYTES)
        self._id = f"{os.getpid()}-{os.urandom(2).hex()}"
        self._tools = ToolLists()
        self._told = _UNTOLD
        self._last_report = 0.0
        self._nudged, self._progress = threading.Event(), threading.Condition()
        self._tried, self._is_failing = float("-inf"), False

    def run(self, stopped: threading.Event, hush: Callable[[], float]) -> None:
        """`hush` gives the longest time to keep quiet after a new bundle. Stopping needs a `nudge` too."""
        delay, fault, serial = 0.0, None, self._keeper.policy().serial
        while True:
            self._nudged.wait(delay * random.uniform(0.75, 1.25))
            if self._keeper.policy().serial != serial:
                # The console is handing this bundle to the rest of the fleet, which comes before our news.
                self._nudged.wait(hush() * random.uniform(0.4, 1))
                serial = self._keeper.policy().serial
            self._nudged.clear()
            is_last, began = stopped.is_set(), time.monotonic()
            try:
                while self._report(is_last):
                    pass
                delay, fault = _TICK_SECONDS, None
            except Exception as error:
                if str(error) != fault:
                    fault = str(error)
                    unforeseen = not isinstance(error, TipstaffError)
                    log.warning("cannot report to %s: %s", self._url, printable(fault), exc_info=unforeseen)
                self._told = _UNTOLD  # The console may have forgotten this process meanwhile.
                delay = min(delay * 2 + _TICK_SECONDS, 5)
            with self._progress:
                self._tried, self._is_failing = began, fault is not None
                self._progress.notify_all()
            if is_last:
                return self._link.close()

    def nudge(self) -> None:
        self._nudged.set()

    def catch_up(self, since: float) -> None:
        """Wait for a report that began no earlier than that, unless the console cannot be reached."""
        with self._progress:
            if self._tried < since and not self._is_failing:
                self.nudge()
                self._progress.wait_for(
                    lambda: self._tried >= since, since + GRACE_SECONDS - time.monotonic()
                )

    def _announce(self, ticket: Ticket) -> None:
        if (source := self._source()) and source.announce:
            source.announce(ticket)

    def _report(self, is_last: bool) -> bool:
        """Send one report if there is anything to say. True if more records may be waiting."""
        now, policy = time.monotonic(), self._keeper.policy()
        agents = self._tools.current(self._source(), policy, now)
        paused = set(self._store.paused())
        state = {
            "serial": policy.serial,
            "problem": (problem := policy.problem or self._keeper.fault) and cut(problem),
            "agents": agents,
            "paused": [name for name in agents if name in paused or EVERY_AGENT in paused],
        }
        is_news = state != self._told[0] or now - self._told[1] > _RESEND_SECONDS
        records, requests = self._outbox.news(), self._relay.news()
        is_due = is_last or now - self._last_report > HEARTBEAT_SECONDS
        if not (is_news or is_due or records["records"] or any(requests.values())):
            return False
        said = state if is_news else {**state, "agents": dict.fromkeys(agents)}
        reply = self._post(**said, **records, **requests, stopping=is_last)
        self._last_report = now
        if reply.get("lost"):
            self._told = _UNTOLD
        elif is_news:
            self._told = state, now
        has_more = self._outbox.take(reply)
        if reply["refused"]:
            log.warning("the console refused %s malformed audit records", reply["refused"])
        self._relay.take(reply)
        return has_more

    def _post(self, **report: Any) -> Any:
        sender = {
            "org": self._keeper.org,
            "device": whole(self._keeper.device),
            "process": self._id,
        }
        body = json.dumps({"version": 1, **sender, **report}).encode()
        return json.loads(self._link.request("POST", self._url, JSON, body).body)
