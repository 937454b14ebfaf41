"""The governed form of a tool. The gates are its function, so no middleware or trace comes after them."""

import copy
from collections.abc import Mapping
from functools import partial
from typing import Any
from uuid import uuid4

from agent_framework import Content, FunctionInvocationContext, FunctionTool
from agent_framework._tools import _FUNCTION_RESULT_CARRIER_CONTEXT_KEY
from agent_framework.exceptions import UserInputRequiredException

from tipstaff import ToolDenied
from tipstaff.integration import (
    AgentRun,
    Arguments,
    Binder,
    OneQuestion,
    Roster,
    Terms,
    bind_schema,
    in_thread,
    judged_schema,
)
from tipstaff_agent_framework._hooks import current, session_of
from tipstaff_agent_framework._internals import as_sent, check_tool

_SHOWN = ("name", "description", "approval_mode", "kind", "additional_properties")


class Suspended(Exception):
    """Its argument is the framework's request for approval."""


class GovernedTool(FunctionTool):
    def __init__(self, given: Any, terms: Terms, roster: Roster, **facts: Any) -> None:
        earlier: Any = given if isinstance(given, GovernedTool) else None
        tool = earlier._tool if earlier else given
        check_tool(tool)
        schema = tool.parameters()
        super().__init__(func=self._gates, input_model=schema, **{key: getattr(given, key) for key in _SHOWN})
        function = tool.func if tool._instance is None else partial(tool.func, tool._instance)
        hidden = [tool._context_parameter_name]
        self._binder = Binder(function, hidden, schema=None if tool.input_model else schema)
        facts["schema"] = judged_schema(schema, model=tool.input_model, function=function, hidden=hidden)
        facts.update(description=tool.description, stable_part=_readable)
        facts["signals"] = (Suspended, UserInputRequiredException)
        self._terms, self._facts = terms, earlier._facts if earlier else facts
        before = earlier.governance if earlier else None
        self.governance = roster.governance(terms, given.name, earlier=before, **self._facts)
        self._tool = self._runner = tool
        bare = self.governance.unwrapped(tool.func)
        # A copy would count towards these limits afresh, so such a tool is judged twice.
        if bare is not tool.func and not (tool.max_invocations or tool.max_invocation_exceptions):
            self._runner = copy.copy(tool)
            self._runner.func = bare

    def _prepare_arguments(self, arguments: Any) -> Any:
        self.governance.check_size(arguments)  # The framework copies them.
        if isinstance(arguments, Mapping) and not self._tool.input_model:  # A server takes "7" for a number.
            arguments = {n: v for n, v in bind_schema(arguments, self.parameters()).items() if n in arguments}
        return self._tool._prepare_arguments(arguments)

    def arguments(self, valid: dict[str, Any], context: Any) -> Arguments:
        """Validated arguments, as the tool will get them."""
        injected = {name: context} if (name := self._tool._context_parameter_name) else {}

        def bound(given: dict[str, Any]) -> Mapping[str, Any]:
            return self._binder.arguments((), as_sent(self._tool, given, context) | injected).values

        def rebind(edited: dict[str, Any]) -> Mapping[str, Any]:
            if model := self._tool.input_model:
                return bound(model.model_validate(edited, by_name=True).model_dump(exclude_unset=True))
            return bound(self._prepare_arguments(edited))

        return Arguments(bound(valid), rebind, lambda function, judged: function({**judged, **injected}))

    async def _gates(self, _context: FunctionInvocationContext | None = None, **valid: Any) -> Any:
        call = current.get()
        if call is None or call.governed is not self:
            run, question = AgentRun(self._terms, session_of(_context)), None
        else:
            run, question = call.run, call.question
        question = question or OneQuestion(uuid4().hex)  # It cannot be put, which the core warns of.
        arguments = await in_thread(None, self.arguments, valid, _context, if_large=valid)
        notes: list[str] = []
        on_edit = notes.append if _context else None
        try:
            result = await run.call(self.governance, self._run, arguments, question=question, on_edit=on_edit)
        except Suspended as suspended:
            assert call and _context
            _context.result = call.request = suspended.args[0]
            return None
        except ToolDenied as denied:
            return str(denied)  # The framework hides an error's text, and stops after three.
        finally:
            if _context:  # An MCP server's unredacted result, which the framework would attach to the reply.
                _context.metadata.pop(_FUNCTION_RESULT_CARRIER_CONTEXT_KEY, None)
        return [*self.parse_result(result), *map(Content.from_text, notes)] if notes else result

    async def _run(self, judged: dict[str, Any]) -> Any:
        result, parse = await self._runner._invoke_function(judged), self._tool.result_parser
        return parse(result) if callable(parse) else result


def _readable(result: Any) -> Any:
    if isinstance(result, Content):
        return result.text or result.to_dict(exclude={"additional_properties"})
    return list(map(_readable, result)) if isinstance(result, list) else result
