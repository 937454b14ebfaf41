"""`tipstaff hook`."""

import typer

app = typer.Typer()
