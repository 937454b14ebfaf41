"""Each agent's tools as a report lists them, with the verdict that its own engine gives."""

from collections import defaultdict
from typing import Any

from tipstaff._base.printable import printable
from tipstaff._org.source import OrgSource

NAME_LENGTH = 300
TEXT_LENGTH = 1000

Lists = dict[str, list[dict[str, Any]]]

_JUDGE_SECONDS = 3
_ERROR = {"verdict": "deny", "step": "error", "source": "", "limits": ()}


class ToolLists:
    def __init__(self) -> None:
        self._judged: tuple[object, float] = None, 0.0
        self._agents: Lists = {}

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
            agents[cut(agent, NAME_LENGTH)].append(
                {
                    "tool": cut(tool, NAME_LENGTH),
                    **{key: cut(str(verdict[key])) for key in ("verdict", "step", "source", "rule")},
                    "limits": [cut(limit) for limit in verdict["limits"]],
                }
            )
        self._agents, self._judged = dict(agents), ((policy, governed), now)
        return self._agents


def cut(text: str, length: int = TEXT_LENGTH) -> str:
    return printable(text[:length])[:length]
