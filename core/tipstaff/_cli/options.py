"""Options and output that several commands share."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from tipstaff._printable import printable

DEFAULT_POLICY = Path("tipstaff.yaml")

PolicyOption = Annotated[Path, typer.Option("--policy", help="The policy file.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def say(line: str = "") -> None:
    print(printable(line))


def say_json(value: Any) -> None:
    print(json.dumps(value, default=str))
