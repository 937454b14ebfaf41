"""What the contract suite needs from a framework: a real agent loop around a scripted model."""

from dataclasses import dataclass, field
from importlib import import_module
from typing import Any, Protocol

FINAL = "Finished."
FRAMEWORKS = ("langchain", "llamaindex", "autogen")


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


def load(framework) -> Driver:
    return import_module(f"tests.contract.{framework}_driver")
