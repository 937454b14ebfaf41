"""The `tipstaff` command. Each module holds a Typer `app`, imported only when one of its commands runs."""

import gc
import sys
import warnings
from importlib import import_module
from typing import Annotated, Any

import tipstaff

_HELP = ["-h", "--help"]
_MODULES = {
    "init": "init",
    "import": "importing",
    "explain": "explain",
    "lint": "lint",
    "test": "test",
    "diff": "diff",
    "replay": "replay",
    "suggest": "suggest",
    "schema": "schema",
    "log": "log",
    "audit": "audit",
    "approvals": "approvals",
    "budgets": "budgets",
    "pause": "pause",
    "resume": "pause",
    "scope": "scope",
    "state": "state",
    "mcp": "mcp",
    "pin": "pin",
    "hook": "hook",
    "org": "org",
    "console": "console",
}


def run() -> None:
    """`main` as a whole process, of which needless garbage collection would take a quarter."""
    gc.set_threshold(100_000)
    warnings.formatwarning = lambda message, *_, **__: f"Warning: {message}\n"
    try:
        if sys.argv[1:2] == ["hook"] and sys.argv[2:] and not set(_HELP) & set(sys.argv):
            # It runs for every tool call, and must answer whatever else is broken, so it does without Typer.
            from tipstaff._hook.process import serve

            serve(sys.argv[2:])
        main()
    finally:
        gc.freeze()  # Python would search every imported object again at exit.


def main(argv: list[str] | None = None) -> None:
    import typer

    from tipstaff._base.printable import printable
    from tipstaff._errors import TipstaffError

    argv = sys.argv[1:] if argv is None else argv
    app = typer.Typer(
        help="Decide allow, ask or deny for every tool call that an AI agent makes.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": _HELP},
    )

    def show_version(is_wanted: bool) -> None:
        if is_wanted:
            print(f"tipstaff {tipstaff.__version__}")
            raise typer.Exit

    @app.callback()
    def options(
        version: Annotated[
            bool, typer.Option("--version", callback=show_version, is_eager=True, help="Show the version.")
        ] = False,
    ) -> None:
        pass

    wanted = [_MODULES[argv[0]]] if argv and argv[0] in _MODULES else dict.fromkeys(_MODULES.values())
    for name in () if argv == ["--version"] else wanted:
        app.add_typer(import_module(f"{__name__}.{name}").app)
    _hide_types_of_flags(command := typer.main.get_command(app))
    try:
        command(argv, prog_name="tipstaff")
    except TipstaffError as error:
        print(printable(str(error)), file=sys.stderr)
        sys.exit(2)


def _hide_types_of_flags(command: Any) -> None:
    """Typer's help would show `--json <bool>`, as if a flag took a value."""
    for parameter in command.get_params(command.context_class(command, help_option_names=_HELP)):
        if getattr(parameter, "is_flag", False):
            parameter.metavar = ""
    for inner in getattr(command, "commands", {}).values():
        _hide_types_of_flags(inner)
