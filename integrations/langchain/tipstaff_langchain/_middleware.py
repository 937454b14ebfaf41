"""Governs a whole `create_agent`: every tool, what the model is shown, and the user's words."""

import logging
import os
import threading
import warnings
from collections import OrderedDict
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, fields
from itertools import takewhile
from typing import Annotated, Any, NotRequired

from langchain.agents.middleware import AgentMiddleware, AgentState, ModelRequest, ModelResponse, hook_config
from langchain.agents.middleware.types import PrivateStateAttr
from langchain_core.messages import BaseMessage, HumanMessage, ToolMessage
from langchain_core.tools import BaseTool
from langgraph.config import get_config
from langgraph.prebuilt.tool_node import ToolCallRequest, ToolRuntime
from langgraph.runtime import Runtime
from langgraph.types import Command

from tipstaff import Governor, PolicyWarning, ToolDenied
from tipstaff.integration import AgentRun, Governance, Terms, in_thread, is_inside_tool
from tipstaff_langchain._arguments import Entry
from tipstaff_langchain._governed import (
    REFUSAL_MARK,
    Governed,
    current_entry,
    governed_of,
    refusal_message,
    watched_entries,
)
from tipstaff_langchain._internals import thread_id
from tipstaff_langchain._subagents import Delegation, Middleware, delegation, is_remote_task, is_task

Reply = ToolMessage | Command[Any]
_TOOLS_KEPT, _TASKS_KEPT = 2048, 32
_UNGOVERNED = (
    "The sub-agent {!r} was compiled without Tipstaff, so its calls cannot be governed. Add "
    "`middleware=[GovernorMiddleware(governor)]` to the `create_agent` that makes it."
)
_REMOTE = (
    "async sub-agents run on their own server, where these gates do not reach; give each its own "
    "GovernorMiddleware, or deny start_async_task"
)


class _State(AgentState[Any]):
    tipstaff_last_seen: NotRequired[Annotated[str | None, PrivateStateAttr]]
    """The id of the last message at the start or the end of a run."""


@dataclass
class _GovernedRequest(ToolCallRequest):
    """A request whose tool stays governed when a later middleware supplies or swaps it."""

    govern: Callable[[BaseTool], BaseTool]

    def __post_init__(self) -> None:
        self._govern_tool()

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        if name == "tool" and "govern" in vars(self):
            self._govern_tool()

    def _govern_tool(self) -> None:
        if self.tool is not None:
            vars(self)["tool"] = self.govern(self.tool)


class GovernorMiddleware(AgentMiddleware[_State, Any]):
    """Governs each tool that the agent calls, and judges a call once where `govern` was used too.

    It also hides tools that can never be allowed, stops loops of invalid calls, and passes the user's
    messages to `session.trust`. List it last, so that it sees the tools that other middleware add.

    `context` takes the run's context, as given to `invoke(..., context=...)`, and gives what rules may test.
    """

    state_schema = _State

    def __init__(
        self,
        governor: Governor | str | os.PathLike[str],
        *,
        agent: str | None = None,
        session: str | None = None,
        context: Callable[[Any], Mapping[str, Any]] | None = None,
    ) -> None:
        super().__init__()
        self._has_context = context is not None
        self._terms = Terms(governor, agent=agent, session=session, context=context)
        self._known: OrderedDict[int, tuple[BaseTool, Governed]] = OrderedDict()
        self._delegations: dict[int, tuple[BaseTool, Delegation]] = {}
        self._lock = threading.Lock()
        self._returns_direct: set[str] = set()

    def _run(self, runtime: Runtime[Any] | ToolRuntime[Any, Any] | None) -> AgentRun:
        return AgentRun(self._terms, thread_id(), runtime and runtime.context)

    # The user's words

    def before_agent(self, state: _State, runtime: Runtime[Any]) -> dict[str, Any] | None:
        if not (messages := state["messages"]):
            return None
        if not _is_sub_agent():
            self._trust(_new_messages(messages, state.get("tipstaff_last_seen")), runtime)
        return {"tipstaff_last_seen": messages[-1].id}

    async def abefore_agent(self, state: _State, runtime: Runtime[Any]) -> dict[str, Any] | None:
        return await in_thread(self._run(runtime), self.before_agent, state, runtime)

    def _trust(self, messages: Sequence[BaseMessage], runtime: Runtime[Any]) -> None:
        try:
            session = self._run(runtime).session()
            for message in messages:
                # Middleware marks what it writes in the user's role, such as a summary.
                if isinstance(message, HumanMessage) and "lc_source" not in message.additional_kwargs:
                    session.trust(str(message.text), message_id=message.id)
        except Exception as error:  # Less trust only means more asks, so the run can go on.
            logging.getLogger("tipstaff").error("The user's words were not recorded: %s", error)

    @hook_config(can_jump_to=["model"])
    def after_agent(self, state: _State, runtime: object) -> dict[str, Any] | None:
        """A `return_direct` tool ends the run even when it was refused. The model should hear of that."""
        if not (messages := state["messages"]) or messages[-1].id == state.get("tipstaff_last_seen"):
            return None
        replies = takewhile(lambda message: isinstance(message, ToolMessage), reversed(messages))
        carries_on = any(
            reply.name in self._returns_direct and REFUSAL_MARK.items() <= reply.additional_kwargs.items()
            for reply in replies
        )
        return {"tipstaff_last_seen": messages[-1].id, **({"jump_to": "model"} if carries_on else {})}

    @hook_config(can_jump_to=["model"])
    async def aafter_agent(self, state: _State, runtime: object) -> dict[str, Any] | None:
        return self.after_agent(state, runtime)

    # What the model is shown

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse]
    ) -> ModelResponse:
        return handler(self._with_visible_tools(request))

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse]]
    ) -> ModelResponse:
        return await handler(await in_thread(self._run(request.runtime), self._with_visible_tools, request))

    def _with_visible_tools(self, request: ModelRequest[Any]) -> ModelRequest[Any]:
        own = {id(tool): self._governance(tool) for tool in request.tools if isinstance(tool, BaseTool)}
        shown = set(self._run(request.runtime).visible(list(own.values())))
        hidden = {key for key, governance in own.items() if governance not in shown}
        return request.override(tools=[tool for tool in request.tools if id(tool) not in hidden])

    # Calls

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Reply]) -> Reply:
        if isinstance(session := self._setting(request), ToolMessage):
            return session
        with _watching() as entries, session:
            reply = handler(self._governed(request))
            if _was_invalid(request, reply, entries):
                return self._after_invalid(request, reply, entries)
        return reply

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[Reply]]
    ) -> Reply:
        if (tool := request.tool) and id(tool) not in self._known and governed_of(tool) is None:
            await in_thread(self._terms, self._classes, tool)  # The policy is checked against a new tool.
        may_wait = self._has_context or (tool and is_task(tool))
        run = self._run(request.runtime)
        session = await in_thread(run, self._setting, request) if may_wait else nullcontext()
        if isinstance(session, ToolMessage):
            return session
        with _watching() as entries, session:
            reply = await handler(self._governed(request))
            if _was_invalid(request, reply, entries):
                return await in_thread(run, self._after_invalid, request, reply, entries)
        return reply

    def _setting(self, request: ToolCallRequest) -> AbstractContextManager[object] | ToolMessage:
        """The session to enter for the call, or else its refusal.

        A sub-agent works in its parent's session, even where it has a middleware of its own.
        """
        tool, call = request.tool, request.tool_call
        name = call["args"].get("subagent_type")
        if not (self._has_context or (tool and is_task(tool))):
            return nullcontext()
        governance = self._governance_of(tool, call["name"])
        try:
            if tool and is_task(tool) and name in self._delegation(tool).ungoverned:
                governance.refuse(call["args"], _UNGOVERNED.format(name), session=thread_id())
            return self._run(request.runtime).enter(governance, call["args"])
        except ToolDenied as refusal:
            return refusal_message(refusal, call["name"], str(call["id"]))

    def _governed(self, request: ToolCallRequest) -> ToolCallRequest:
        def govern(tool: BaseTool) -> BaseTool:
            tool = request.govern(tool) if isinstance(request, _GovernedRequest) else tool
            if is_task(tool):
                tool = self._delegation(tool).tool
            if tool.return_direct:
                self._returns_direct.add(tool.name)
            return self._classes(tool).view(tool)

        given = {field.name: getattr(request, field.name) for field in fields(ToolCallRequest)}
        return _GovernedRequest(**given, govern=govern)

    def _after_invalid(self, request: ToolCallRequest, reply: Reply, entries: list[Entry]) -> Reply:
        assert isinstance(reply, ToolMessage)
        call = request.tool_call
        governance = self._governance_of(entries[0].tool if entries else None, call["name"])
        try:
            governance.invalid(call["args"], str(reply.text), session=thread_id())
        except ToolDenied as refusal:
            return refusal_message(refusal, call["name"], reply.tool_call_id)
        return reply

    # Sub-agents

    def _delegation(self, tool: BaseTool) -> Delegation:
        key = id(vars(tool)["func"])
        if key not in self._delegations:
            made = delegation(tool, self._governing, GovernorMiddleware)
            for name in made.ungoverned:
                warnings.warn(_UNGOVERNED.format(name), PolicyWarning, stacklevel=2)
            with self._lock:
                self._delegations[key] = tool, made
                if len(self._delegations) > _TASKS_KEPT:
                    del self._delegations[next(iter(self._delegations))]
        return self._delegations[key][1]

    def _governing(self, middleware: Sequence[Middleware]) -> list[Middleware]:
        terms, own = self._terms, [each for each in middleware if isinstance(each, GovernorMiddleware)]
        if any(each._terms.governor is terms.governor for each in own):
            return list(middleware)
        # An agent takes only one middleware of each class name.
        kind = type(f"{GovernorMiddleware.__name__}{len(own) + 1}", (GovernorMiddleware,), {})
        return [*middleware, kind(terms.governor, agent=terms.names["agent"], session=terms.names["session"])]

    # Governing

    def _governance(self, tool: BaseTool) -> Governance:
        return self._classes(tool).governance(tool)

    def _governance_of(self, tool: BaseTool | None, name: str) -> Governance:
        """Also for a name that the model has made up."""
        return Governance(self._terms, name, listed=False) if tool is None else self._governance(tool)

    def _classes(self, tool: BaseTool) -> Governed:
        """The tool's classes. Tools cannot be hashed, so each is kept by id, and held to reserve that id."""
        with self._lock:
            if known := self._known.get(id(tool)):
                self._known.move_to_end(id(tool))
                return known[1]
        if is_remote_task(tool):
            warnings.warn(_REMOTE, PolicyWarning, stacklevel=2)
        governed = Governed.of(tool, self._terms)
        if governed is governed_of(tool):
            return governed
        governed.governance(tool)
        with self._lock:
            self._known[id(tool)] = tool, governed
            if len(self._known) > _TOOLS_KEPT:
                self._known.popitem(last=False)
        return governed


def _is_sub_agent() -> bool:
    """Inside a tool or another graph, a message in the user's role may have been written by a model."""
    if is_inside_tool() or current_entry.get() is not None or watched_entries.get() is not None:
        return True
    config = get_config()
    task = config["configurable"]["checkpoint_ns"]
    # A sub-agent with a thread of its own starts a new namespace, but still inherits its caller's metadata.
    return "|" in task or config.get("metadata", {}).get("checkpoint_ns") not in (None, "", task)


def _new_messages(messages: Sequence[BaseMessage], last_seen: str | None) -> Sequence[BaseMessage]:
    """The run's input. What a tool or middleware added in an earlier run is not the user's."""
    if last_seen is None:
        return messages
    latest = takewhile(
        lambda message: message.id != last_seen and message.type in ("human", "system"), reversed(messages)
    )
    return list(latest)[::-1]


@contextmanager
def _watching() -> Iterator[list[Entry]]:
    entries: list[Entry] = []
    token = watched_entries.set(entries)
    try:
        yield entries
    finally:
        watched_entries.reset(token)


def _was_invalid(request: ToolCallRequest, reply: Reply, entries: list[Entry]) -> bool:
    """Whether LangChain turned the call away before the gates, for its name or its arguments."""
    if not isinstance(reply, ToolMessage) or reply.status != "error":
        return False
    return not any(entry.reached_gates for entry in entries) if entries else request.tool is None
