"""`tipstaff schema`: the policy's JSON Schema."""

import typer

from tipstaff._review.editor_schema import policy_schema

app = typer.Typer()


@app.command()
def schema() -> None:
    """Print the JSON Schema of a policy file, for an editor."""
    print(policy_schema(), end="")
