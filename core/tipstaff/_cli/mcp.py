"""`tipstaff mcp`."""

import gc
import os
import signal
import sys
from collections.abc import Callable
from contextlib import closing
from typing import Annotated

import typer

from tipstaff._cli.options import DEFAULT_POLICY, PolicyOption
from tipstaff._errors import PolicyError

app = typer.Typer()

NameOption = Annotated[
    str, typer.Option("--server", metavar="NAME", help="The server's name. Rules see mcp__NAME__tool.")
]
_URL = "A streamable HTTP server. Each TIPSTAFF_MCP_HEADER_* variable gives a header."
UrlOption = Annotated[str | None, typer.Option("--url", metavar="URL", help=_URL)]
CommandArgument = Annotated[
    list[str] | None, typer.Argument(metavar="-- COMMAND...", help="The command that starts a stdio server.")
]
_SESSION = "The session. By default, the gateways that one client has started share one."
_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)


@app.command()
def mcp(
    server: NameOption,
    command: CommandArgument = None,
    url: UrlOption = None,
    agent: Annotated[str | None, typer.Option(help="The agent whose rules hold.")] = None,
    session: Annotated[str | None, typer.Option(help=_SESSION)] = None,
    policy: PolicyOption = DEFAULT_POLICY,
) -> None:
    """Put the policy in front of an MCP server, for a client that speaks stdio."""
    import asyncio

    from tipstaff._cli.opening import open_governor
    from tipstaff._files.watched import empty_policy
    from tipstaff._integration.terms import Terms, check_server_name
    from tipstaff._mcp.server import Server
    from tipstaff._mcp.session import default_session
    from tipstaff._policy.overlay import empty_overlay

    source, sink = _take_standard_streams()
    _on_signals(lambda *_: sys.exit())
    reached = Server.of(url, command)
    check_server_name(server)
    if not (policy.expanduser().is_absolute() or policy.exists()):
        raise PolicyError(f"{policy}: no such file in {os.getcwd()}; give --policy an absolute path")
    with closing(open_governor(policy)) as governor:
        # Hardly anyone reads a gateway's warnings.
        if problem := empty_policy(governor._engine.file) or empty_overlay(governor._engine.overlay):
            raise PolicyError(problem)
        if session is None:
            session = default_session(governor._engine.store, source, sink)
            governor._engine.spans_conversations = True
        terms = Terms(governor, agent=agent, session=session, server=server)
        terms._parties[0].check()

        from tipstaff._mcp.gateway import serve

        gc.freeze()  # Otherwise each full collection would search the SDK's many objects, during a call.
        try:
            asyncio.run(serve(terms, reached, source, sink, _SIGNALS))
        finally:
            _on_signals(signal.SIG_IGN)  # A client may send another while the governor closes.


def _on_signals(handler: Callable[..., object] | signal.Handlers) -> None:
    for number in _SIGNALS:
        signal.signal(number, handler)


def _take_standard_streams() -> tuple[int, int]:
    """For the protocol alone. What a provider prints goes to standard error, and no terminal is asked."""
    source, sink = os.dup(0), os.dup(1)
    with open(os.devnull) as nothing:
        os.dup2(nothing.fileno(), 0)
    os.dup2(2, 1)
    return source, sink
