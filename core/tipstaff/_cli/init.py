"""`tipstaff init`: writes a starter policy."""

from importlib.resources import files

import typer

from tipstaff._cli.options import DEFAULT_POLICY, PolicyOption, say
from tipstaff._errors import PolicyError

app = typer.Typer()


@app.command()
def init(policy: PolicyOption = DEFAULT_POLICY) -> None:
    """Write a short, commented policy to start from."""
    try:
        policy.parent.mkdir(parents=True, exist_ok=True)
        with policy.open("xb") as file:
            file.write(files("tipstaff._policy").joinpath("starter.yaml").read_bytes())
    except FileExistsError:
        raise PolicyError(f"{policy}: already exists, and was left as it is") from None
    except OSError as error:
        raise PolicyError(f"{policy}: cannot be written: {error.strerror}") from None
    say(f"Wrote {policy}. See what it says to a call:")
    say("""  tipstaff explain write_file --args '{"file_path": "notes/a.md"}'""")
