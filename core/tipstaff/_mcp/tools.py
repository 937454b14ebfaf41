"""The server's tools as it last listed them, each with its `Governance`."""

import asyncio
import json
import logging
import time
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from tipstaff._base.printable import printable
from tipstaff._engine.consent import UNASKED
from tipstaff._engine.refusals import refusal
from tipstaff._errors import TipstaffError, announce
from tipstaff._finding import DENY
from tipstaff._integration.governance import Governance, check_servers
from tipstaff._integration.in_thread import in_thread
from tipstaff._integration.terms import Terms
from tipstaff._mcp.content import data_part, stable_part
from tipstaff._mcp.listing import Unlisted, all_tools, tools_in
from tipstaff._mcp.messages import Json, envelope, is_new, part
from tipstaff._mcp.upstream import Upstream
from tipstaff._policy.policy import Policy
from tipstaff._reading.profile import Profile

_FRESH_SECONDS = 60


class Served(NamedTuple):
    definition: Json
    text: str
    """The definition in a form to compare, since `True == 1`."""
    governance: Governance

    @property
    def schema(self) -> Json:
        return part(self.definition, "inputSchema")

    def profile(self, args: Mapping[str, Any]) -> Profile:
        engine, tool, _ = self.governance._enrolments[-1]
        return engine.current_policy().profile_of(tool.name, args, tool.profiles, tool.aliases)

    def returns_untrusted(self) -> bool:
        engine, tool, _ = party = self.governance._enrolments[-1]
        return engine.judge_by_name(tool, party.session(None)).case.reading.profile.returns == "untrusted"

    def require_no_new_deny(self, args: Mapping[str, Any]) -> None:
        """Between a call's rounds. It is counted and paid for already, so no count is held against it."""
        engine, tool, _ = party = self.governance._enrolments[-1]
        judgement = engine.judge(tool, args, party.session(None))
        deny = judgement.obstacles[0] if judgement.effect is DENY else None
        if deny and not deny.overrun and deny.step not in ("spin", "rate_limit"):
            raise refusal(judgement, UNASKED)


class Tools:
    def __init__(self, terms: Terms, upstream: Upstream) -> None:
        self._terms, self._upstream = terms, upstream
        self._served: dict[str, Served] = {}
        self._turn = asyncio.Lock()
        self.changes = 0
        """How often the server has said that its tools changed."""
        self._listed_after, self._listed_at = -1, 0.0
        self._refreshing: asyncio.Task[None] | None = None
        self._shown: dict[str, str] | None = None

    @property
    def policy(self) -> Policy:
        return self._terms.governor._engine.policy

    async def all(self, params: Json | None) -> dict[str, Served]:
        """`params` are those of the client's request that needs them. Raises `Unlisted`."""
        if self._listed_after != self.changes:
            await self._list(params, unless_current=True)
        elif time.monotonic() > self._listed_at + _FRESH_SECONDS:  # A server may change and not say so.
            self._listed_at = time.monotonic()
            self._refreshing = asyncio.create_task(self._refresh(params))
        return self._served

    async def find(self, name: str, params: Json) -> Served | None:
        was_current = self._listed_after == self.changes
        if name not in await self.all(params) and was_current:
            await self._list(params)
        return self._served.get(name)

    async def still_has(self, served: Served, params: Json) -> bool:
        await self.all(params)
        return self._text_of(served.definition["name"]) == served.text

    async def return_untrusted(self, params: Json) -> bool:
        """Whether any of them does, or may."""
        try:
            served = await self.all(params)
        except Unlisted:
            return True
        return await in_thread(None, lambda: any(each.returns_untrusted() for each in served.values()))

    def unlisted(self, name: str) -> Governance:
        """Only for recording a refusal."""
        return Governance(self._terms, name, listed=False)

    async def shown(self, page: Json, params: Json | None, changes: int) -> Json:
        """A page of the client's own listing, with only what may run. It was asked for after `changes`."""
        listed = [(tool, _text(tool)) for tool in tools_in(page)]
        if part(params).get("cursor") is None and not page.get("nextCursor"):
            async with self._turn:
                await self._adopt(tools_in(page), changes)
        elif self._listed_after != self.changes or any(
            self._text_of(t["name"]) != text for t, text in listed
        ):
            await self._list(params)
        self._shown = shown = await in_thread(None, self._visible)
        # The next edit of the policy may change the list, and another agent's is not the same.
        uncached = {"ttlMs": 0, "cacheScope": "private"} if is_new(params) else {}
        return page | uncached | {"tools": [tool for tool, text in listed if shown.get(tool["name"]) == text]}

    async def would_show_others(self) -> bool:
        """Whether the client's list has gone out of date since this was last asked."""
        if (before := self._shown) is None:
            return False
        self._shown = await in_thread(None, self._visible)
        return self._shown != before

    def _visible(self) -> dict[str, str]:
        return {name: each.text for name, each in self._served.items() if each.governance.is_visible()}

    def _text_of(self, name: str) -> str | None:
        return served.text if (served := self._served.get(name)) else None

    async def _refresh(self, params: Json | None) -> None:
        with suppress(TipstaffError):
            await self._list(params)

    async def _list(self, params: Json | None, *, unless_current: bool = False) -> None:
        async with self._turn:
            if not (unless_current and self._listed_after == self.changes):
                changes = self.changes
                await self._adopt(await all_tools(self._upstream, envelope(params)), changes)

    async def _adopt(self, definitions: list[Json], changes: int) -> None:
        self._served = await in_thread(None, self._governed, definitions)
        self._listed_after, self._listed_at = changes, time.monotonic()

    def _governed(self, definitions: list[Json]) -> dict[str, Served]:
        distinct = {_text(tool): tool for tool in definitions}
        namesakes, served = Counter(tool["name"].casefold() for tool in distinct.values()), {}
        for text, tool in distinct.items():
            if namesakes[(name := tool["name"]).casefold()] > 1:
                announce(
                    f"two tools have the name {name!r:.200}, which rules cannot tell apart; both are refused"
                )
            elif self._text_of(name) == text:
                served[name] = self._served[name]
            elif governance := self._governance(tool):
                served[name] = Served(tool, text, governance)
        check_servers(each.governance for each in served.values())
        return served

    def _governance(self, tool: Json) -> Governance | None:
        try:
            return Governance(
                self._terms,
                tool["name"],
                schema=part(tool, "inputSchema"),
                description=str(tool.get("description") or ""),
                annotations=part(tool, "annotations"),
                stable_part=stable_part,
                data_part=data_part,
                definition=tool,
            )
        except Exception as error:
            cause = printable(f"{tool['name']!r:.200} cannot be governed, and is refused: {error}")
            logging.getLogger("tipstaff").error("The tool %s", cause)
            return None


def _text(definition: Json) -> str:
    return json.dumps(definition, sort_keys=True)
