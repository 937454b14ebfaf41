"""Where LangChain's results carry content: what to redact, and what the model reads."""

from collections.abc import Callable
from copy import copy
from dataclasses import replace
from typing import Any

from langchain_core.messages import BaseMessage, convert_to_messages
from langgraph.types import Command, Send

from tipstaff.integration import register_shape

Visit = Callable[[Any], Any]
_MESSAGE_PARTS = ("content", "artifact", "additional_kwargs", "response_metadata")


def stable_part(result: Any) -> Any:
    """The result without the ids that messages and content blocks get afresh on every call."""
    if isinstance(result, BaseMessage):
        return stable_part(result.content)
    if isinstance(result, Command):
        update = result.update
        return (
            {key: stable_part(part) for key, part in update.items()}
            if type(update) is dict
            else stable_part(update)
        )
    if isinstance(result, list):
        return [stable_part(part) for part in result]
    if isinstance(result, dict) and _is_tool_message(result):
        return stable_part(result.get("content"))
    if isinstance(result, dict) and "type" in result and str(result.get("id")).startswith("lc_"):
        return {key: part for key, part in result.items() if key != "id"}
    return result


def stable_content(result: Any) -> Any:
    """The same for content with an artifact, which the model is not shown."""
    return stable_part(result[0] if isinstance(result, tuple) and result else result)


def data_part(result: Any) -> Any:
    """What `remember` may keep: the content of each reply that is no error."""
    if isinstance(result, Command):
        return data_part(result.update.get("messages") if type(result.update) is dict else None)
    if isinstance(result, dict) and _is_tool_message(result):
        [result] = convert_to_messages([result])
    if isinstance(result, BaseMessage):
        is_error = getattr(result, "status", None) == "error"
        return None if is_error else data_content((result.content, getattr(result, "artifact", None)))
    return list(map(data_part, result)) if isinstance(result, list) else stable_part(result)


def data_content(result: Any) -> Any:
    """The same for content with an artifact, of which only an MCP server's structured content counts."""
    match result:
        case tuple((_, {"structured_content": dict(structured)})):
            return structured["result"] if [*structured] == ["result"] else structured
        case tuple((content, _)):
            return data_part(content)
    return data_part(result)


def _is_tool_message(given: dict[str, Any]) -> bool:
    return "tool_call_id" in given and "tool" in (given.get("role"), given.get("type"))


def _changes(parts: dict[str, Any], visit: Visit) -> dict[str, Any]:
    return {name: new for name, old in parts.items() if (new := visit(old)) is not old}


def _each(parts: Any, visit: Visit) -> Any:
    new = [visit(part) for part in parts]
    return parts if all(a is b for a, b in zip(new, parts, strict=True)) else new


def _message(message: BaseMessage, visit: Visit) -> BaseMessage:
    parts = {name: getattr(message, name, None) for name in _MESSAGE_PARTS}
    changes = _changes(
        {name: part for name, part in parts.items() if not (type(part) is dict and not part)}, visit
    )
    calls = getattr(message, "tool_calls", ())
    if (new_calls := _each(calls, lambda call: _with(call, {"args": call["args"]}, visit))) is not calls:
        changes["tool_calls"] = new_calls
    return message.model_copy(update=changes) if changes else message


def _with(whole: dict[str, Any], parts: dict[str, Any], visit: Visit) -> dict[str, Any]:
    return whole | changes if (changes := _changes(parts, visit)) else whole


def _command(command: Command[Any], visit: Visit) -> Command[Any]:
    changes = _changes({"update": command.update}, lambda update: _update(update, visit))
    changes |= _changes({"resume": command.resume}, visit)
    changes |= _changes({"goto": command.goto}, lambda goto: _destination(goto, visit))
    return replace(command, **changes) if changes else command


def _destination(goto: Any, visit: Visit) -> Any:
    if isinstance(goto, list | tuple):
        return _each(goto, lambda each: _destination(each, visit))
    if not isinstance(goto, Send) or (arg := _update(goto.arg, visit)) is goto.arg:
        return goto
    goto = copy(goto)
    goto.arg = arg
    return goto


def _update(update: Any, visit: Visit) -> Any:
    """The state's keys stay, and so does each message, since a tool call must keep its reply."""
    if type(update) is not dict:
        return visit(update)
    changes = {}
    for key, old in update.items():
        if key == "messages" and isinstance(old, list):
            new = _each(old, lambda message: _any_message(message, visit))
        else:
            # Visited under its key, which can give a secret away, as `password` does.
            named = visit(pair := {key: old})
            new = old if named is pair else named[key] if key in named else visit(old)
        if new is not old:
            changes[key] = new
    return update | changes if changes else update


def _any_message(given: Any, visit: Visit) -> Any:
    if not (isinstance(given, dict) and _is_tool_message(given)):
        return visit(given)
    [message] = convert_to_messages([given])
    return given if (new := visit(message)) is message else new


register_shape(BaseMessage, _message)
register_shape(Command, _command)
