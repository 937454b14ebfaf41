"""Each agent's tools as a report lists them, with the verdict that its own engine gives."""

from collections import defaultdict, deque
from typing import Any

from tipstaff._arguments.json_schema import Schema
from tipstaff._arguments.names import field_at, names_at
from tipstaff._base.printable import printable
from tipstaff._org.source import OrgSource

NAME_LENGTH = 300
TEXT_LENGTH = 1000
ARGUMENTS_LISTED = 40
ARGUMENT_LENGTH = 80

Lists = dict[str, list[dict[str, Any]]]

_JUDGE_SECONDS = 3
_ARGUMENT_DEPTH = 3
_ERROR = {"verdict": "deny", "step": "error", "source": "", "limits": ()}


class ToolLists:
    def __init__(self) -> None:
        self._judged: tuple[object, float] = None, 0.0
        self._agents: Lists = {}
        self._arguments: dict[tuple[str, str], tuple[Schema, dict[str, str]]] = {}

    def current(self, source: OrgSource | None, policy: object, now: float) -> Lists:
        """Ask the engine for each tool's verdict, and again by the clock, since local edits are silent."""
        if source is None or source.tools is None or source.judge is None:
            return self._agents
        governed = set(source.tools())
        if (policy, governed) == self._judged[0] and now - self._judged[1] < _JUDGE_SECONDS:
            return self._agents
        agents = defaultdict(list)
        for tool, agent, plugin in sorted(governed, key=str):
            try:
                verdict = source.judge(tool, agent, plugin)
            except Exception as error:
                # A call would be denied too. The error's own text is unmasked, so only its kind is sent.
                verdict = {**_ERROR, "rule": type(error).__name__}
            agents[whole(agent)].append(
                {
                    "tool": cut(tool, NAME_LENGTH),
                    **{key: cut(str(verdict[key])) for key in ("verdict", "step", "source", "rule")},
                    "limits": [cut(limit) for limit in verdict["limits"]],
                    "arguments": self._arguments_of(tool, agent, verdict.get("schema")),
                }
            )
        self._agents, self._judged = dict(agents), ((policy, governed), now)
        return self._agents

    def _arguments_of(self, tool: str, agent: str, schema: Schema | None) -> dict[str, str] | None:
        if schema is None:
            return None
        if (known := self._arguments.get((tool, agent))) is None or known[0] is not schema:
            known = self._arguments[tool, agent] = schema, _listed(schema)
        return known[1]


def _listed(schema: Schema) -> dict[str, str]:
    """Each argument's JSON types, by its dotted name, outermost first. No value of the schema is sent."""
    listed: dict[str, str] = {}
    waiting = deque([name] for name in names_at(schema, []))
    while waiting and len(listed) < ARGUMENTS_LISTED:
        name = ".".join(map(str, path := waiting.popleft()))
        if name == cut(name, ARGUMENT_LENGTH) and not isinstance(field := field_at(schema, path), str):
            listed[name] = cut(" ".join(sorted(field.types)), ARGUMENT_LENGTH)
            waiting += ([*path, inner] for inner in names_at(schema, path) if len(path) < _ARGUMENT_DEPTH)
    return listed


def whole(name: str) -> str:
    """An agent's or a device's name, unescaped, since a pause or a rule must spell it the same."""
    return name.encode(errors="backslashreplace").decode()[:NAME_LENGTH]


def cut(text: str, length: int = TEXT_LENGTH) -> str:
    return printable(text[:length])[:length]
