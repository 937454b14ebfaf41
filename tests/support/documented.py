"""Lists the product's keys and commands, and finds where a page writes them as code."""

import ast
import re
from importlib import import_module
from typing import get_args, get_origin

import typer
from pydantic import BaseModel

from tests.support.pages import BLOCK, blocks
from tipstaff._cli import _MODULES
from tipstaff._files.yaml import parse_document

SPAN = re.compile(r"(?<!`)(`+)(?!`)((?:.|\n(?!\n))+?)(?<!`)\1(?!`)")


def keys(kind, place=""):
    """Every key under a settings model, as `agents.*.tier`. A list adds nothing to the name."""
    if get_origin(kind) is dict:
        yield from keys(get_args(kind)[1], f"{place}*.")
    elif get_origin(kind):
        for inner in get_args(kind):
            yield from keys(inner, place)
    elif isinstance(kind, type) and issubclass(kind, BaseModel):
        for name, field in kind.model_fields.items():
            yield (key := place + (field.alias or name))
            yield from keys(field.annotation, f"{key}.")


def whole_cli():
    """The `tipstaff` command with every subcommand loaded."""
    app = typer.Typer()
    for module in dict.fromkeys(_MODULES.values()):
        app.add_typer(import_module(f"tipstaff._cli.{module}").app)
    return typer.main.get_command(app)


def command_names():
    """Every command and subcommand, as `tipstaff audit verify`."""

    def walk(group, place):
        for name, command in getattr(group, "commands", {}).items():
            yield f"{place} {name}"
            yield from walk(command, f"{place} {name}")

    return list(walk(whole_cli(), "tipstaff"))


def spans(markdown):
    """The code within sentences and tables."""
    return [" ".join(span.split()) for _, span in SPAN.findall(BLOCK.sub("", markdown))]


def section(markdown, heading):
    """The text from a heading to the next, without its blocks."""
    parts = re.split(r"^#+ (.*)\n", BLOCK.sub("", markdown), flags=re.M)
    return dict(zip(parts[1::2], parts[2::2], strict=True))[heading]


def policies(markdown):
    examples = [
        each for each in blocks(markdown) if each.kind == "yaml" and each.file in (None, "tipstaff.yaml")
    ]
    return [parse_document(each.text, "example").data for each in examples]


def sets_key(data, key):
    """Whether a policy has the key in its right place."""
    if isinstance(data, list):
        return any(sets_key(item, key) for item in data)
    first, _, rest = key.partition(".")
    items = data.items() if isinstance(data, dict) else ()
    return any(not rest or sets_key(value, rest) for name, value in items if first in ("*", name))


def names_key(markdown, key):
    """Whether the key's last word is written as `word` or `word: value`."""
    return any(span.partition(":")[0] == key.rpartition(".")[2] for span in spans(markdown))


def names_command(markdown, command):
    lines = [
        line for each in blocks(markdown) if each.kind in ("sh", "console") for line in each.text.splitlines()
    ]
    return any(re.match(rf"(\$ )?{command}( |$)", code) for code in spans(markdown) + lines)


def python_names(markdown):
    """The names in spans and Python blocks. A block's comments and strings do not count."""
    names = {name for span in spans(markdown) for name in re.findall(r"\w+", span)}
    for block in blocks(markdown):
        for node in ast.walk(ast.parse(block.text)) if block.kind == "python" else ():
            names |= {getattr(node, field, None) for field in ("id", "attr", "name")}
    return names - {None}
