"""`tipstaff pin`."""

import typer

app = typer.Typer()
