"""`tipstaff hook`. A real event takes a shorter way to `serve`, in `run`; this one gives the help."""

from typing import Annotated

import typer

from tipstaff._cli.options import DEFAULT_POLICY

app = typer.Typer()
hook = typer.Typer(help="Govern another program's tools through its hooks.", no_args_is_help=True)
app.add_typer(hook, name="hook")


@hook.command("claude-code")
def claude_code(
    agent: Annotated[str | None, typer.Option(help="The agent's name in the policy and the log.")] = None,
    policy: Annotated[
        str,
        typer.Option(metavar="PATH", help="The policy file, looked for in the project and above."),
    ] = str(DEFAULT_POLICY),
    skip_prompt: Annotated[
        bool, typer.Option("--skip-prompt", help="Let an allow skip Claude Code's own prompt.")
    ] = False,
) -> None:
    """Answer one of Claude Code's hook events, from standard input."""
    from tipstaff._hook.process import serve

    named = [] if agent is None else [f"--agent={agent}"]
    serve(["claude-code", f"--policy={policy}", *named, *["--skip-prompt"] * skip_prompt])
