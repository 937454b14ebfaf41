"""`tipstaff mcp`."""

import typer

app = typer.Typer()
