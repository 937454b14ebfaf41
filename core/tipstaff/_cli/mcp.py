"""`tipstaff mcp`."""

from typing import Annotated

import typer

app = typer.Typer()

NameOption = Annotated[
    str, typer.Option("--server", metavar="NAME", help="The server's name. Rules see mcp__NAME__tool.")
]
_URL = "A streamable HTTP server. Each TIPSTAFF_MCP_HEADER_* variable gives a header."
UrlOption = Annotated[str | None, typer.Option("--url", metavar="URL", help=_URL)]
CommandArgument = Annotated[
    list[str] | None, typer.Argument(metavar="-- COMMAND...", help="The command that starts a stdio server.")
]
