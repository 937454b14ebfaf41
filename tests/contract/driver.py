"""What the contract suite needs from a framework: a real agent loop around a scripted model."""

import os
from dataclasses import dataclass, field
from functools import partial
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple, Protocol

FINAL = "Finished."
_ALL = " ".join(
    path.stem.removesuffix("_driver") for path in sorted(Path(__file__).parent.glob("*_driver.py"))
)
FRAMEWORKS = tuple(os.environ.get("CONTRACT_FRAMEWORKS", _ALL).split())
AGENT_FRAMEWORKS = tuple(name for name in FRAMEWORKS if name not in ("langchain", "llamaindex", "autogen"))
"""Those whose driver is an `AgentDriver`."""
STREAMED = tuple(f"{name}-streamed" for name in AGENT_FRAMEWORKS)


class Asked(NamedTuple):
    """A call that waits, as the application is shown it."""

    tool: str
    args: dict
    reasons: list[str]


@dataclass
class Transcript:
    """What the model was given."""

    replies: list[str] = field(default_factory=list)
    """The text that it read for each of its calls, in the order of the script."""
    shown: list[str] = field(default_factory=list)
    """The names of the tools that it was offered on its first turn."""
    final: str = ""
    """The agent's answer, which is `FINAL` if the loop went on to the end of the script."""
    everything: str = ""
    """The printed form of every message and event that the application got from the run."""
    asked: list[Asked] = field(default_factory=list)
    """The calls for which the run has stopped, in the order of the script."""
    saved: str = ""
    """JSON text with all that another process needs to go on."""


class Driver(Protocol):
    """A module `NAME_driver.py` in this folder."""

    def govern(self, tools, governor, **options) -> list[Any]:
        """The integration's own `govern`."""

    def tool(self, function) -> Any:
        """The framework's usual tool for a plain function, sync or async, that has a docstring."""

    def schema(self, tool) -> Any:
        """All that a model is told about the tool."""

    async def run(self, tools, turns, message="Go.") -> Transcript:
        """Run an agent whose model makes each turn's `(name, args)` calls together, then says `FINAL`.

        A tool's exception goes to the model as text, and the loop goes on.
        """


class AgentDriver(Driver, Protocol):
    """For an integration that can govern a whole agent, and ask through its framework."""

    def whole(self, governor, **options) -> Any:
        """What `run` takes as `whole`. The option `context` is a function of the run's `deps`."""

    def delegate(self, tools, turns, whole=None) -> Any:
        """A tool `helper(task)` that runs a sub-agent on this script, in the framework's usual way."""

    async def run(
        self, tools, turns, message="Go.", *, stream=False, whole=None, session=None, deps=None, resume=None
    ) -> Transcript:
        """`session` is the framework's id for the conversation, and `deps` a dict that the run carries.

        `resume` is `(saved, answers)`: a new agent goes on from an earlier `Transcript.saved`, with `True` or
        `False` for each call in its `asked`. It has the same `turns`, and its `replies` are of them all.
        """


def load(framework) -> Driver:
    """One of `FRAMEWORKS` or of `STREAMED`."""
    name, _, streamed = framework.partition("-")
    driver = import_module(f"tests.contract.{name}_driver")
    if streamed:
        return SimpleNamespace(**vars(driver) | {"run": partial(driver.run, stream=True)})
    return driver
