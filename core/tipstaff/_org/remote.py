"""A bundle at a URL. Background threads do the talking, so no call after start-up waits on the network."""

import atexit
import json
import logging
import os
import random
import threading
import time
import weakref
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from urllib.parse import urljoin

from tipstaff._base.locks import ForkSafeLock
from tipstaff._errors import StateError
from tipstaff._org import bundle as bundles
from tipstaff._org.keeper import Keeper
from tipstaff._org.link import JSON, TOKEN_VARIABLE, WANTED_HEADER, Link, check_token
from tipstaff._org.policy import OrgPolicy
from tipstaff._org.reporter import Reporter
from tipstaff._org.settings import OrgSettings
from tipstaff._org.source import OrgSource
from tipstaff._state.store import Store

log = logging.getLogger("tipstaff.org")

CONSOLE_HEADER = "Tipstaff-Console"
"""On a console's answers. It means that the server holds requests and takes reports."""
CROWD_HEADER = "Tipstaff-Crowd"
"""How many agents the console is handing this bundle to."""
HELD_HEADER = "Tipstaff-Held"
"""Which bundle the agent holds."""

_LONG_POLL_SECONDS = 25
_FIRST_RETRY_SECONDS = 0.25
_CLOSING_SECONDS = 2
_HUSH_SECONDS_PER_AGENT = 0.012
_LONGEST_HUSH_SECONDS = 3


class UrlSource(OrgSource):
    _is_closed = False

    def __init__(self, keeper: Keeper, settings: OrgSettings, store: Store) -> None:
        super().__init__(keeper)
        self._settings, self._store, self._starting = settings, store, ForkSafeLock()
        self._start()

    def current(self) -> OrgPolicy:
        # A closed Governor still takes calls, and must not go on deaf to a pause.
        if self._is_closed and not self._crew.is_own_thread():
            with self._starting:
                if self._is_closed:
                    self._start()
        return self.keeper.policy()

    def catch_up(self, since: float) -> None:
        if reporter := self._crew.reporter:
            reporter.catch_up(since)

    def page_of(self, request: str) -> str | None:
        return urljoin(self._settings.bundle, f"../approvals/{request}") if self._crew.reporter else None

    def close(self) -> None:
        self._crew.stop()
        self._crew.join()
        self._is_closed = True

    def _start(self) -> None:
        self._crew = crew = _Crew(weakref.ref(self), self.keeper, self._settings, self._store)
        weakref.finalize(self, crew.stop)
        crew.start()
        if not crew.tried.wait((timeout := self._settings.timeout) + 0.5):
            crew.deliver(bundles.Rejected(f"the server is too slow: no answer within {timeout:g} s"))
        self._is_closed = False


class _Crew:
    """The threads of one source. They hold it weakly, so they end when its Governor is collected."""

    def __init__(
        self, source: "weakref.ref[OrgSource]", keeper: Keeper, settings: OrgSettings, store: Store
    ) -> None:
        self._source, self._keeper, self._settings, self._store = source, keeper, settings, store
        self._token = os.environ.get(TOKEN_VARIABLE, "").strip()
        if self._token:
            check_token(settings.bundle, self._token)
        self.tried = threading.Event()

    def start(self) -> None:
        self._stopped = threading.Event()
        self._link = Link(self._settings.bundle, self._token, self._settings.timeout)
        self._threads: list[threading.Thread] = []
        self.reporter: Reporter | None = None
        self._etag: str | None = None
        self._long_polls = False
        self._hush = 0.0
        _crews.add(self)
        self._spawn("refresh", self._refresh)

    def restart_in_child(self) -> None:
        """A fork copies no threads, and the connections that it copies are the parent's."""
        self._threads, self.tried, self.reporter = [], threading.Event(), None
        self._link = Link(self._settings.bundle, self._token, self._settings.timeout)
        if not self._stopped.is_set():
            self.start()

    def stop(self) -> None:
        self._stopped.set()
        self._link.hang_up()
        if self.reporter:
            self.reporter.nudge()

    def join(self) -> None:
        deadline = time.monotonic() + _CLOSING_SECONDS
        for thread in self._threads:
            if thread is not threading.current_thread():
                thread.join(max(0, deadline - time.monotonic()))

    def is_own_thread(self) -> bool:
        return threading.current_thread() in self._threads

    def deliver(self, news: str | bundles.Rejected | None) -> bool:
        """Hand the keeper a bundle, a fault, or None for no change. True if all is well."""
        try:
            self._keeper.update(news)
        except StateError as error:
            log.warning("the org bundle cannot be checked against the store: %s", error)
            return False
        # "No change" is no good to a keeper that has just stopped trusting the bundle's key.
        return self._keeper.fault is None and self._keeper.policy().serial is not None

    def _spawn(self, name: str, work: Callable[[], None]) -> None:
        thread = threading.Thread(target=work, name=f"tipstaff-org-{name}", daemon=True)
        thread.start()
        self._threads.append(thread)

    def _refresh(self) -> None:
        retry = _FIRST_RETRY_SECONDS
        while not self._stopped.is_set():
            began = time.monotonic()
            try:
                if self._keeper.held is None:
                    self.deliver(None)  # Reads the stored bundle, of which the server must hear first.
                news = self._fetch()
                if self._stopped.is_set():
                    break
                well = self.deliver(news)
            except Exception:
                log.exception("the org bundle cannot be loaded")
                well = False
            self.tried.set()
            if well:
                retry = _FIRST_RETRY_SECONDS
                self._stopped.wait(self._rest(news is not None, time.monotonic() - began))
            else:
                self._etag = None
                # The jitter keeps a fleet from returning all at once.
                self._stopped.wait(min(retry, self._settings.refresh) * random.uniform(0.7, 1))
                retry = min(retry * 2, 60)
        self._link.close()

    def _rest(self, had_news: bool, took: float) -> float:
        """Seconds until the next request."""
        if not self._long_polls:
            return self._settings.refresh
        if had_news:
            # Asking again at once would hold up the agents that are still waiting for this same bundle.
            return random.uniform(0.2, 0.35)
        # A server that answers without waiting must not be asked in a tight loop.
        return max(0, 1 - took)

    def _fetch(self) -> str | bundles.Rejected | None:
        wait = _LONG_POLL_SECONDS if self._long_polls and self._etag else 0
        headers = {"If-None-Match": self._etag} if self._etag else {}
        if wait:
            headers["Prefer"] = f"wait={wait}"
        if held := self._keeper.held:
            headers[HELD_HEADER] = str(bundles.BundleId.of(held.document, held.text))
        try:
            reply = self._link.request("GET", self._settings.bundle, headers, wait=wait)
            if held and WANTED_HEADER in reply.headers:
                body = json.dumps({"bundle": held.text}).encode()
                reply = self._link.request("POST", self._settings.bundle, JSON, body)
        except bundles.Rejected as fault:
            return fault
        is_console = CONSOLE_HEADER in reply.headers
        if is_console and self._settings.report and self._token and not self.reporter:
            self._start_reporting()
        if reply.status == 304 and self._etag:
            return None
        self._etag = reply.headers.get("etag")
        self._long_polls = is_console and self._etag is not None
        with suppress(ValueError, OverflowError):
            crowd = int(reply.headers.get(CROWD_HEADER, ""))
            self._hush = min(crowd * _HUSH_SECONDS_PER_AGENT, _LONGEST_HUSH_SECONDS)
        return bundles.decode(reply.body)

    def _start_reporting(self) -> None:
        url = urljoin(self._settings.bundle, "report")
        link = Link(url, self._token, self._settings.timeout)
        self.reporter = Reporter(self._source, self._keeper, self._store, link, url)
        self._spawn("report", partial(self.reporter.run, self._stopped, lambda: self._hush))


_crews: "weakref.WeakSet[_Crew]" = weakref.WeakSet()


def _after_fork() -> None:
    for crew in list(_crews):
        crew.restart_in_child()


@atexit.register
def _send_last_batches() -> None:
    crews = list(_crews)
    for crew in crews:
        crew.stop()
    for crew in crews:
        crew.join()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
