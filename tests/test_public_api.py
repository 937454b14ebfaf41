"""Pins all that a program may rely on. A release may add lines to `public_api.txt`, and never change one."""

import dataclasses
import inspect
import subprocess
import sys
from enum import Enum
from importlib import import_module
from pathlib import Path

from tests.support.documented import whole_cli

PACKAGES = (
    "tipstaff",
    "tipstaff.integration",
    "tipstaff_langchain",
    "tipstaff_llamaindex",
    "tipstaff_autogen",
    "tipstaff_pydantic_ai",
    "tipstaff_openai_agents",
    "tipstaff_agent_framework",
)
NOT_CONSTRUCTED = ("Approvals", "Decision", "Governor", "GovernedTool", "Session", "Suspension")


def signature(function):
    bare = [each.replace(annotation=each.empty) for each in inspect.signature(function).parameters.values()]
    return str(inspect.Signature(bare))


def members(kind):
    if issubclass(kind, Enum):
        yield from (f".{member.name} = {member.value}" for member in kind)
        return
    if dataclasses.is_dataclass(kind) or (hasattr(kind, "_fields") and issubclass(kind, tuple)):
        yield signature(kind)
        makers = sorted(n for n, each in vars(kind).items() if isinstance(each, classmethod) and n[0] != "_")
        yield from (f".{name}{signature(getattr(kind, name))}" for name in makers)
        return
    own = [base for base in reversed(kind.__mro__) if base is kind or base.__name__ == "BaseGovernance"]
    for name, member in sorted({name: each for base in own for name, each in vars(base).items()}.items()):
        if name == "__init__" and kind.__name__ not in NOT_CONSTRUCTED:
            yield signature(member)
        elif not name.startswith(("_", "model_")):
            yield f".{name}{signature(getattr(kind, name)) if inspect.isroutine(getattr(kind, name)) else ''}"


def python_surface():
    for package in map(import_module, PACKAGES):
        for name in sorted(package.__all__):
            value, full = getattr(package, name), f"{package.__name__}.{name}"
            yield full + (signature(value) if inspect.isfunction(value) else "")
            if inspect.isclass(value):
                yield from (full + member for member in members(value))
    approvals = import_module("tipstaff").Governor.from_dict({}).approvals
    yield from (f"tipstaff.Governor.approvals{each}" for each in members(type(approvals)))


def command_surface(command, path):
    if len(path) > 1:
        yield " ".join([*path, *(parameter.opts[0] for parameter in command.params)])
    for name, inner in sorted(getattr(command, "commands", {}).items()):
        yield from command_surface(inner, [*path, name])


def surface():
    return [*python_surface(), *command_surface(whole_cli(), ["$ tipstaff"])]


def test_the_public_surface_is_the_pinned_one():
    assert surface() == Path(__file__).with_name("public_api.txt").read_text().splitlines()


def test_the_core_loads_no_framework_and_nothing_heavy_until_a_policy_needs_it():
    heavy = "langchain_core llama_index autogen_core pydantic yaml sqlglot tree_sitter re2 cryptography httpx rich asyncio"
    program = f"import sys; from tipstaff import *; print([m for m in {heavy.split()} if m in sys.modules])"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "[]\n"
