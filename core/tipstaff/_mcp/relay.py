"""Which messages pass as they are, and which go through the gates or are redacted."""

import asyncio
import time
from collections.abc import Coroutine
from typing import Any, NoReturn

from mcp.types import INVALID_REQUEST, METHOD_NOT_FOUND

from tipstaff._integration.in_thread import in_thread
from tipstaff._integration.terms import Terms
from tipstaff._mcp.calls import Calls
from tipstaff._mcp.client import Client, is_own
from tipstaff._mcp.listing import LIST
from tipstaff._mcp.messages import (
    CALL,
    CANCELLED,
    LISTEN,
    Id,
    Json,
    as_id,
    failure,
    fault,
    notification,
    part,
    response,
)
from tipstaff._mcp.roots import LIST_ROOTS, ROOTS_CHANGED, Roots
from tipstaff._mcp.screen import Screen
from tipstaff._mcp.tasks import RESULT, Tasks
from tipstaff._mcp.tools import Tools
from tipstaff._mcp.upstream import Upstream

_TOOLS_CHANGED = "notifications/tools/list_changed"
_SUBSCRIPTION_KEY = "io.modelcontextprotocol/subscriptionId"
_WITH_CONTENTS = ("resources/read", "prompts/get")
_NOTICES = ("notifications/progress", "notifications/message")
_WATCH_SECONDS = 1


class Relay:
    def __init__(self, terms: Terms, client: Client, upstream: Upstream) -> None:
        self._client, self._upstream, self._source = client, upstream, f"mcp__{terms.names['server']}"
        self._screen = Screen(terms.governor._engine, terms.session().id)
        self._tools, self._tasks = Tools(terms, upstream), Tasks(self._screen, self._source)
        self._roots = Roots(terms.governor._engine, self._source)
        self._calls = Calls(client, upstream, self._tools, self._tasks, self._roots)
        self._requests: dict[Id, asyncio.Task[None]] = {}
        self._work: set[asyncio.Task[None]] = set()
        self._is_initialized = False
        self._listeners: set[Id] = set()
        """The client's subscriptions to changes of the tools, on the new revision."""

    # From the client

    def from_client(self, message: Json) -> None:
        method, id, params = message.get("method"), message.get("id"), part(message, "params")
        try:
            if method is not None and id is not None:
                if id in self._requests:
                    self._client.send(response(id, failure("This id is in use.", INVALID_REQUEST)))
                else:
                    self._requests[id] = self._start(self._answer(id, method, message.get("params")))
            elif method == CANCELLED:
                self._cancel(as_id(params.get("requestId")), params.get("reason"))
            elif method == ROOTS_CHANGED and self._roots.are_hidden:
                return
            elif not _is_call(method):  # As a notification, a call could be neither refused nor finished.
                self._is_initialized |= method == "notifications/initialized"
                self._upstream.send(message)
        except Exception as error:
            fault(error)

    def _cancel(self, id: Id | None, reason: object) -> None:
        if id is not None and (request := self._requests.pop(id, None)):
            request.cancel(reason if isinstance(reason, str) else None)

    async def _answer(self, id: Id, method: str, params: Json | None) -> None:
        try:
            self._client.send(response(id, await self._reply(id, method, params)))
        except Exception as error:
            self._client.send(response(id, fault(error)))
        if self._requests.get(id) is asyncio.current_task():
            del self._requests[id]

    async def _reply(self, id: Id, method: str, sent: Json | None) -> Json:
        params, changes = sent or {}, self._tools.changes
        self._roots.withhold(params)
        if _is_call(method):
            return await self._calls.serve(params)
        if method.startswith("tasks/") and (own := self._tasks.own_reply(method, params)):
            return own
        if method == "initialize":
            self._client.greeting = params
        # A subscription's notices name it by the client's own id.
        reply = await self._upstream.request(method, sent, id=id if method == LISTEN else None)
        if method == RESULT:
            return await self._tasks.final(params.get("taskId"), reply, params)
        if "error" in reply:
            return await in_thread(None, self._screen.reply, reply)
        if method == LIST:
            return {"result": await self._tools.shown(reply["result"], params, changes)}
        if method.startswith("tasks/"):
            return {"result": await self._tasks.state(reply["result"], params)}
        if method in _WITH_CONTENTS:
            # Whatever a server's tools bring in from strangers, its resources may hold too.
            if _holds_resource(reply["result"]) and await self._tools.return_untrusted(params):
                await in_thread(None, self._screen.mark_session, self._source)
            return await in_thread(None, self._screen.reply, reply)
        if method == "initialize" and "tools" in (offered := part(reply, "result", "capabilities")):
            offered["tools"] = part(offered, "tools") | {"listChanged": True}  # The policy can change them.
        return reply

    # From the server

    def from_server(self, message: Json) -> None:
        method, params = message["method"], part(message, "params")
        try:
            if is_own(message.get("id")):
                return
            if method.startswith("notifications/tasks"):
                self._start(self._pass_task(message))
            elif method == LIST_ROOTS and not self._roots.may_tell():
                self._upstream.send(response(message.get("id"), failure("No roots.", METHOD_NOT_FOUND)))
            elif method in _NOTICES:
                self._client.send(message | {"params": self._screen.redacted(params)})
            else:
                self._note(method, params)
                self._client.send(message)
        except Exception as error:
            fault(error)

    def _note(self, method: str, params: Json) -> None:
        if method == _TOOLS_CHANGED:
            self._tools.changes += 1
        elif method == "notifications/subscriptions/acknowledged":
            id = as_id(part(params, "_meta").get(_SUBSCRIPTION_KEY))
            if id is not None and part(params, "notifications").get("toolsListChanged"):
                self._listeners = {id, *self._listeners.intersection(self._requests)}

    async def _pass_task(self, message: Json) -> None:
        try:
            self._client.send(message | {"params": await self._tasks.state(part(message, "params"), {})})
        except Exception as error:
            fault(error)

    # Over time

    async def watch(self) -> NoReturn:
        """Tell the client when the policy or the lock would now show it other tools."""
        while True:
            started = time.monotonic()
            if await self._tools.would_show_others():
                if self._is_initialized:
                    self._client.send(notification(_TOOLS_CHANGED))
                for id in self._listeners.intersection(self._requests):
                    self._client.send(notification(_TOOLS_CHANGED, {"_meta": {_SUBSCRIPTION_KEY: id}}))
            # However many tools there are, this takes no more than a hundredth of the time.
            await asyncio.sleep(min(max(_WATCH_SECONDS, 100 * (time.monotonic() - started)), 30))

    async def close(self, why: str) -> None:
        """Withdraw every call, so that the log says how each ended, and answer every request."""
        for task in (tasks := [*self._work, *self._calls.running]):
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        for id in self._requests:
            self._client.send(response(id, failure(f"No reply came, as {why}.")))

    def _start(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        self._work.add(task := asyncio.create_task(work))
        task.add_done_callback(self._work.discard)
        return task


def _is_call(method: str | None) -> bool:
    """In any spelling that a lax server might take for one."""
    return method is not None and method.strip().casefold() == CALL


def _holds_resource(result: Json) -> bool:
    messages = messages if isinstance(messages := result.get("messages"), list) else []
    return "contents" in result or any(part(each, "content", "resource") for each in messages)
