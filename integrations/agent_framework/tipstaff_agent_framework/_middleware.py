"""Governs every tool of an agent, and asks through the framework's approval requests."""

import copy
import os
import warnings
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any, NoReturn
from uuid import uuid4

import agent_framework as af

from tipstaff import ApprovalRequest, Governor, PolicyError
from tipstaff.integration import AgentRun, OneQuestion, Roster, Terms
from tipstaff_agent_framework._hooks import Call, Outer, current, outer, session_of, under
from tipstaff_agent_framework._internals import facts, is_handoff, listing, server_of
from tipstaff_agent_framework._tool import GovernedTool, Suspended

Next = Callable[[], Awaitable[None]]
_UNNAMED = "an unnamed workflow"
_CONTINUES = ("conversation_id", "conversation", "previous_response_id")

with warnings.catch_warnings(action="ignore"):  # That bundles are experimental is nothing a user can mend.

    class _Bundle(af.MiddlewareBundle):
        """A chat client refuses a bundle of agent middleware, where it would skip a bare one."""


class GovernorMiddleware(_Bundle):
    """Give it to an agent, or to one run. `context` maps the run's `AgentContext` to data for rules."""

    def __init__(
        self,
        governor: Governor | str | os.PathLike[str],
        *,
        agent: str | None = None,
        session: str | None = None,
        context: Callable[[af.AgentContext], Mapping[str, Any]] | None = None,
    ) -> None:
        self._terms = Terms(governor, agent=agent, session=session, context=context)
        super().__init__([_GovernorMiddleware(self._terms, has_context=context is not None)])


class _GovernorMiddleware(af.AgentMiddleware):
    def __init__(self, terms: Terms, has_context: bool) -> None:
        self._terms, self._roster, self._has_context = terms, Roster(), has_context

    async def process(self, context: af.AgentContext, call_next: Next) -> None:
        name, client = context.agent.name, getattr(context.agent, "client", None)
        if not all(isinstance(client, each) for each in (af.FunctionInvocationLayer, af.ChatMiddlewareLayer)):
            raise PolicyError(f"the agent {name!r} cannot be governed: its client takes no middleware")
        # Each context would have a session of its own, and miss what the other agents have read.
        if self._has_context and outer() == Outer() and self._terms.session(_UNNAMED).id == _UNNAMED:
            raise PolicyError(f"{name!r} has `context=`, so run its workflow in `with governor.session(id):`")
        others = context.client_kwargs.get("middleware", ())
        # A middleware that loops comes by again, with a model's feedback in the user's role.
        if (gates := next((each for each in others if isinstance(each, _Gates)), None)) is None:
            gates = _Gates(self._terms, self._roster, context)
            context.client_kwargs["middleware"] = [gates, *others, gates.model_turn]
            await gates.start()
        elif gates.terms is not self._terms:
            raise PolicyError(f"the agent {name!r} has two GovernorMiddlewares; use govern for one of them")
        await call_next()


class _Gates(af.FunctionMiddleware):
    """The middleware of one run."""

    def __init__(self, terms: Terms, roster: Roster, context: af.AgentContext) -> None:
        self.terms, self._roster, self._context, self._outer = terms, roster, context, outer()
        session = session_of(context) if self._outer or context.session else uuid4()
        self._run = AgentRun(terms, session, context)
        self._tools: dict[af.FunctionTool, GovernedTool] = {}
        self._listings: dict[object, dict[str, Any]] = {}
        self._calls: list[af.Content] = []
        self._rejected: list[Any] = []

    async def start(self) -> None:
        if self._outer:
            return
        for message in (each for each in self._context.messages if each.role == "user" and each.text):
            await self._run.hear(message.text, message.message_id)

    async def _governed(self, tool: af.FunctionTool) -> GovernedTool:
        if tool not in self._tools:
            terms, said = self.terms, {}
            if server := server_of(tool):
                self._listings[server] = self._listings.get(server) or await listing(server)
                terms, said = terms.named(server=server.name), facts(tool, self._listings[server])
            self._tools[tool] = GovernedTool(tool, terms, self._roster, **said)
        return self._tools[tool]

    async def model_turn(self, context: af.ChatContext, call_next: Next) -> None:
        options = context.options or {}
        tools, governed = options.get("tools") or [], {}
        for tool in tools:
            if isinstance(tool, af.FunctionTool) and not tool.declaration_only:
                if not is_handoff(tool):  # No rule is asked about it, so none may hide it.
                    governed[id(tool)] = (await self._governed(tool)).governance
            else:
                said = tool if isinstance(tool, Mapping) else getattr(tool, "__dict__", {})
                name = said.get("name") or said.get("type") or type(tool).__name__
                self.terms.warn("tools", f"{name} is not governed: its provider or your program runs it")
        await self._log_rejections(tools)
        shown = await self._run.shown(governed.values())
        if len(shown) < len(governed):
            tools = [tool for tool in tools if id(tool) not in governed or governed[id(tool)] in shown]
            context.options = {**options, "tools": tools}
        await call_next()
        await self._run.start(has_results=_has_history(context))  # By now, a provider has added its own.
        if isinstance(context.result, af.ChatResponse):
            self._keep_calls(context.result)
        context.stream_result_hooks.append(self._keep_calls)

    def _keep_calls(self, response: af.ChatResponse[Any]) -> af.ChatResponse[Any]:
        """A request must hold the model's own arguments, since the framework validates them again."""
        self._calls = [each for m in response.messages for each in m.contents if each.type == "function_call"]
        return response

    async def process(self, context: af.FunctionInvocationContext, call_next: Next) -> None:
        await self._log_rejections(context.tools or [])
        tool, key = context.function, context.metadata["function_call_occurrence_id"]
        response = context.metadata.get("approval_response")
        if response:  # A resumed call comes before the model's first turn.
            await self._run.start(has_results=True)
        made = response.function_call if response else next((c for c in self._calls if c.id == key), None)
        # The framework takes an answer only with a session, and never for an agent inside a tool.
        can_wait = made and self._context.session and not (self._outer and self._outer.is_tool)
        answer = response.approved if response and _is_ours(response) else None
        question = OneQuestion(key, answer, partial(self._ask, made, bool(response)) if can_wait else None)
        call = Call(tool, await self._governed(tool), self._governed, self._run, question)
        try:
            await under(current, call, call_next())
        finally:
            is_waiting = getattr(context.result, "user_input_request", None)
            if context.result and not (call.is_reached or is_waiting):
                self.terms.warn("tools", f"{tool.name} is not judged where a middleware answers in its place")

    def _ask(self, call: Any, is_resumed: bool, request: ApprovalRequest) -> NoReturn:
        others = getattr(self._context.agent, "middleware", None) or ()
        if any(isinstance(each, af.ToolApprovalMiddleware) for each in others):
            self.terms.warn("approvals.via", "ToolApprovalMiddleware's rules can approve in a person's place")
        call, id = copy.copy(call), call.id
        shown: dict[str, Any] = {"args": dict(request.args), "reasons": list(request.reasons)}
        if is_resumed:  # A workflow drops a request whose id has just been answered.
            id, shown["_replacement_approval_request"] = f"{id}:replacement:{uuid4().hex}", True
        call.additional_properties = call.additional_properties | {"tipstaff": True}
        raise Suspended(af.Content.from_function_approval_request(id, call, additional_properties=shown))

    def _on_approval_responses(self, responses: list[af.Content], *, session: object) -> None:
        """The framework tells of rejections here, and does not resume their calls."""
        self._rejected += [each.function_call for each in responses if _is_ours(each)]

    async def _log_rejections(self, tools: list[Any]) -> None:
        calls, self._rejected = self._rejected, []
        by_name = {each.name: each for each in tools if isinstance(each, af.FunctionTool)}
        kwargs = self._context.function_invocation_kwargs
        for call in calls:
            with suppress(KeyError, TypeError):  # The tool has gone, or no longer takes these arguments.
                tool = await self._governed(by_name[call.name])
                valid = tool._prepare_arguments(call.parse_arguments() or {})
                context = af.FunctionInvocationContext(tool, valid, kwargs=kwargs)
                await self._run.rejected(tool.governance, tool.arguments(valid, context), call.id)


def _has_history(context: af.ChatContext) -> bool:
    has_results = any(each.type == "function_result" for m in context.messages for each in m.contents)
    return has_results or any(map((context.options or {}).get, _CONTINUES))


def _is_ours(response: Any) -> bool:
    """The call is the session's own copy, so its mark tells Tipstaff's request from the framework's."""
    return bool(response and response.function_call.additional_properties.get("tipstaff"))
