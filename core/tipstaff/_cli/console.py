"""`tipstaff console`: serve an org's policy and pages, or the local policy's approvals and log."""

import os
import sys
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tipstaff._cli.options import DEFAULT_POLICY, PolicyOption, say
from tipstaff._errors import TipstaffError

if TYPE_CHECKING:
    from tipstaff._console.access import Role
    from tipstaff._state.store import Store

app = typer.Typer()

_SHORT_TOKEN = 16


@app.command()
def console(
    org: Annotated[
        str | None, typer.Option(help="The org's id. Without it: the local approvals and log.")
    ] = None,
    folder: Annotated[Path, typer.Option("--dir", help="The org's keys and its database.")] = Path("org"),
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65_535)] = 8400,
    allow_host: Annotated[list[str] | None, typer.Option(help="A name by which people reach it.")] = None,
    state: Annotated[
        str | None, typer.Option(envvar="TIPSTAFF_CONSOLE_STATE", help="A database URL to use instead.")
    ] = None,
    lifetime: Annotated[float, typer.Option(min=0.0001, max=87_600, help="Hours that a bundle lasts.")] = 72,
    policy: PolicyOption = DEFAULT_POLICY,
) -> None:
    """Serve the console: agents, tool access, approvals and activity."""
    try:
        import python_multipart  # noqa: F401

        from tipstaff._console.console import Console, Org
        from tipstaff._console.server import Server, listen
    except ModuleNotFoundError as error:
        raise TipstaffError(f"the console needs `pip install 'tipstaff[console]'` ({error})") from None
    from tipstaff._base.loopback import is_loopback
    from tipstaff._cli.stored import announcer_of_file
    from tipstaff._notify.notifier import finish_sending

    if org is not None and (not org or org != org.strip()):
        raise TipstaffError("--org needs the org's id, with no space round it")
    # Listening comes first, so that tokens are never made by a start that then fails.
    with listen(host, port) as listener, closing(_open_store(org, folder, state, policy)) as store:
        if org:
            served = Console(store, Org.open(store, org, folder, lifetime * 3600), _given_tokens(org))
        else:
            served = Console(store, None, _given_tokens(org), announcer_of_file(policy, store))
        server = Server(served, [host, *(allow_host or ())])
        for role, token in served.first_tokens().items():
            say(f"New {role} token, shown only this once: {token}")
        if not is_loopback(host):
            _warn("the console speaks plain HTTP; put a proxy with TLS in front of it")
        address = f"[{host}]" if ":" in host else host
        say(f"Tipstaff console for {org or policy} at http://{address}:{listener.getsockname()[1]}")
        sys.stdout.flush()
        with suppress(KeyboardInterrupt):
            server.run([listener])
        finish_sending(store)  # What is still to be sent needs the store.


def _open_store(org: str | None, folder: Path, state: str | None, policy: Path) -> "Store":
    from tipstaff._state.opening import open_store

    if state:
        return open_store(state)
    if org:
        return open_store(f"sqlite:///{folder.absolute() / 'console.db'}")
    from tipstaff._cli.opening import open_policy_store

    return open_policy_store(policy)


def _given_tokens(org: str | None) -> dict["Role", str]:
    from tipstaff._console.access import variable_for

    roles: list[Role] = ["admin", "device"] if org else ["admin"]
    tokens = {role: token for role in roles if (token := os.environ.get(variable_for(role), "").strip())}
    for role, token in tokens.items():
        if not (token.isascii() and token.isprintable()):
            raise TipstaffError(f"{variable_for(role)} may hold only printable ASCII characters")
        if len(token) < _SHORT_TOKEN:
            _warn(
                f"{variable_for(role)} is short enough to guess; use {_SHORT_TOKEN} random characters or more"
            )
    return tokens


def _warn(message: str) -> None:
    print(f"warning: {message}", file=sys.stderr)
