"""`tipstaff scope`: shows, sets and clears a session's scope, also while its agent runs."""

from pathlib import Path
from typing import Annotated

import typer

from tipstaff._base.session_state import Scope
from tipstaff._cli.opening import open_policy_store
from tipstaff._cli.options import DEFAULT_POLICY, JsonOption, PolicyOption, say, say_json
from tipstaff._cli.stored import person
from tipstaff._engine.session import set_scope
from tipstaff._errors import TipstaffError
from tipstaff._permission.scope import make_scope

app = typer.Typer()
scope = typer.Typer(help="Show, set or clear what one session may do.", no_args_is_help=True)
app.add_typer(scope, name="scope")

SessionArgument = Annotated[str, typer.Argument(help="The session's id, as `tipstaff log` shows it.")]


@scope.command()
def show(
    session: SessionArgument, policy: PolicyOption = DEFAULT_POLICY, as_json: JsonOption = False
) -> None:
    """Show a session's scope."""
    current = open_policy_store(policy).view("", session).session.scope
    if as_json:
        say_json({"session": session, "scope": current and current._asdict()})
    else:
        _show(session, current)


@scope.command("set")
def set_(
    session: SessionArgument,
    allowed_tools: Annotated[
        list[str] | None, typer.Option("--allow-tool", help="Allow only these tools.")
    ] = None,
    deny_tools: Annotated[list[str] | None, typer.Option("--deny-tool", help="Deny this tool.")] = None,
    allowed_paths: Annotated[
        list[str] | None,
        typer.Option("--allow-path", help="Allow only these paths, from the policy's folder."),
    ] = None,
    deny_network: Annotated[
        bool, typer.Option("--deny-network", help="Deny all use of the network.")
    ] = False,
    policy: PolicyOption = DEFAULT_POLICY,
) -> None:
    """Replace a session's scope. Repeat an option to give several values."""
    new = make_scope(allowed_tools or None, deny_tools or (), allowed_paths or None, deny_network)
    if new == Scope():
        raise TipstaffError(
            "give --allow-tool, --deny-tool, --allow-path or --deny-network; `scope clear` lifts a scope"
        )
    _change(policy, session, new)


@scope.command()
def clear(session: SessionArgument, policy: PolicyOption = DEFAULT_POLICY) -> None:
    """Lift a session's scope."""
    _change(policy, session, Scope())


def _change(policy: Path, session: str, new: Scope) -> None:
    store = open_policy_store(policy)
    set_scope(store, session, new, person(None))
    _show(session, store.view("", session).session.scope)


def _show(session: str, current: Scope | None) -> None:
    say(f"The session {session} has {'this scope:' if current else 'no scope.'}")
    for name, value in current._asdict().items() if current else ():
        if value != Scope._field_defaults[name]:
            say(f"  {name}: {'true' if value is True else ', '.join(value) or 'none'}")
