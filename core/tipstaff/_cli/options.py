"""Options and output that several commands share."""

import json
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from tipstaff._base.printable import printable

DEFAULT_POLICY = Path("tipstaff.yaml")

PolicyOption = Annotated[Path, typer.Option("--policy", help="The policy file.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]
_TOOLS = "A list of tools or a toolkit to import, in place of the recorded ones. May be repeated."
ToolsOption = Annotated[list[str] | None, typer.Option(metavar="MODULE:ATTRIBUTE", help=_TOOLS)]
ServerOption = Annotated[
    list[str] | None, typer.Option(help="The MCP server of all the --tools, or of each.")
]


def say(line: str = "") -> None:
    print(printable(line))


def say_aside(line: str | None) -> None:
    """On standard error, so that it leaves a command's own output alone."""
    if line:
        print(line, file=sys.stderr)


def say_json(value: Any) -> None:
    print(json.dumps(value, default=str))
