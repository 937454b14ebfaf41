"""Data from a file that a person wrote, with the line of every key, so that errors can point at it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TypeVar

from tipstaff._base.printable import printable
from tipstaff._errors import PolicyError, suggestion

if TYPE_CHECKING:
    from pydantic import BaseModel
    from pydantic_core import ErrorDetails

Model = TypeVar("Model", bound="BaseModel")
Key = str | int
Lines = dict[int, dict[Key, int]]
"""For each mapping or list, by `id`, the line of each key or index."""

_EXPECTED = {
    "model_type": "a mapping of keys to values",
    "dict_type": "a mapping of keys to values",
    "list_type": "a list",
    "string_type": "text",
    "string_too_short": "some text",
    "bool_type": "true or false",
    "int_type": "a whole number",
    "float_type": "a number",
}


class Document:
    def __init__(self, data: Any, name: str, lines: Lines | None = None) -> None:
        self.data = data
        self.name = name
        self._lines = lines

    def place(self, *keys: Key) -> str:
        """`file:line` for a path of keys, or the path itself for data that has no lines."""
        if self._lines is None:
            path = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in keys)
            return self.name + path
        line, node = 1, self.data
        for key in keys:
            if key in (lines := self._lines.get(id(node), {})):
                line, node = lines[key], node[key]
        return f"{self.name}:{line}"

    def error(self, keys: tuple[Key, ...], message: str) -> PolicyError:
        return PolicyError(printable(f"{self.place(*keys)}: {message}"))

    @contextmanager
    def blame(self, *keys: Key) -> Iterator[None]:
        """Give a `ValueError` from the block this place."""
        try:
            yield
        except PolicyError:
            raise
        except ValueError as error:
            raise self.error(keys, str(error)) from None

    def validate(self, model: type[Model]) -> Model:
        from pydantic import ValidationError

        try:
            return model.model_validate(self.data)
        except ValidationError as error:
            # Of a union's branches, the one that got furthest says most.
            first = (problems := error.errors())[0]
            rivals = [problem for problem in problems if problem["loc"][:-1] == first["loc"][:-1]]
            problem = next((rival for rival in rivals if rival["type"] == "unknown_key"), first)
            unknown = [problem["ctx"]["key"]] if problem["type"] == "unknown_key" else []
            raise self.error((*problem["loc"], *unknown), _describe(problem)) from None


def _describe(problem: ErrorDetails) -> str:
    kind, context = problem["type"], problem.get("ctx", {})
    names = [key for key in problem["loc"] if isinstance(key, str) and "[" not in key]
    subject = repr(names[-1]) if names else "the file"
    given = _shown(problem["input"])
    if kind == "unknown_key":
        return problem["msg"]
    if kind == "value_error":
        return str(context["error"])
    if kind == "missing":
        return f"{subject} is missing"
    if kind in ("literal_error", "enum"):
        hint = suggestion(problem["input"], re.findall(r"'([^']*)'", context["expected"]))
        return f"{subject} must be {context['expected']}, not {given}{hint}"
    if kind in _EXPECTED:
        return f"{subject} needs {_EXPECTED[kind]}, not {given}"
    return f"{subject} {problem['msg'].removeprefix('Input ')}, not {given}"


def _shown(value: object) -> str:
    if value is None:
        return "an empty value"
    if isinstance(value, dict | list):
        return "a mapping" if isinstance(value, dict) else "a list"
    return f"{value!r:.60}"
