"""What this package relies on that LangChain and LangGraph do not promise, checked before any tool runs."""

import inspect
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import fields
from importlib import import_module
from importlib.metadata import version
from typing import Any

from langchain_core.runnables.config import var_child_runnable_config
from langchain_core.tools import BaseTool

from tipstaff import PolicyError

CHECKPOINTER = "__pregel_checkpointer"
RESUME_MAP = "__pregel_resume_map"
SCRATCHPAD = "__pregel_scratchpad"
SEND = "__pregel_send"
TASK_ID = "__pregel_task_id"
INTERRUPT = "__interrupt__"
RESUME = "__resume__"
NO_TASK = "00000000-0000-0000-0000-000000000000"

_TOOL_METHODS = ("_run", "_arun", "_parse_input", "_to_args_and_kwargs", "_filter_injected_args")
_CONSTANTS = (CHECKPOINTER, RESUME_MAP, SCRATCHPAD, SEND, TASK_ID, INTERRUPT, RESUME, NO_TASK)
_SCRATCHPAD_FIELDS = ("resume", "get_null_resume", "interrupt_counter")


def configurable() -> Mapping[str, Any]:
    return (var_child_runnable_config.get() or {}).get("configurable") or {}


def thread_id() -> str | None:
    return None if (thread := configurable().get("thread_id")) is None else str(thread)


def require_internals(tool: str) -> None:
    for method in _TOOL_METHODS:
        if not hasattr(BaseTool, method):
            raise unsupported(tool, "langchain-core", f"BaseTool.{method}")
    try:
        constants = vars(import_module("langgraph._internal._constants")).values()
        scratchpad = fields(import_module("langgraph._internal._scratchpad").PregelScratchpad)
    except (ImportError, AttributeError) as error:
        raise unsupported(tool, "langgraph", str(error.name)) from None
    present = {value for value in constants if isinstance(value, str)} | {field.name for field in scratchpad}
    for name in (*_CONSTANTS, *_SCRATCHPAD_FIELDS):
        if name not in present:
            raise unsupported(tool, "langgraph", name)


def closure_of(function: object) -> Mapping[str, Any]:
    """The variables that a function has kept from the one that made it."""
    kept = {}
    if callable(function) and inspect.isfunction(function := inspect.unwrap(function)):
        for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
            with suppress(ValueError):  # It has no value yet.
                kept[name] = cell.cell_contents
    return kept


def unsupported(tool: str, package: str, missing: str) -> PolicyError:
    return PolicyError(
        f"{tool!r} cannot be governed: Tipstaff relies on {missing}, which {package} {version(package)} lacks"
    )
