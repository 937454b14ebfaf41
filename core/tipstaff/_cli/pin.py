"""`tipstaff pin`: records a server's tool definitions in the lock, or compares them with it."""

import re
from collections import Counter
from typing import Annotated
from urllib.parse import parse_qsl, urlsplit

import typer

from tipstaff._cli.mcp import CommandArgument, NameOption, UrlOption
from tipstaff._cli.options import DEFAULT_POLICY, PolicyOption, say
from tipstaff._cli.stored import counted
from tipstaff._integration.terms import check_server_name
from tipstaff._mcp.server import Server, policy_secrets
from tipstaff._policy.lock import DIGESTS, NAME
from tipstaff._review.pinning import file
from tipstaff._review.pinning.entries import Entries, differences, entries_for
from tipstaff._review.sandbox import Sandbox
from tipstaff._state.opening import policy_root

app = typer.Typer()

_SHORTEST_SECRET = 8


@app.command()
def pin(
    server: NameOption,
    command: CommandArgument = None,
    url: UrlOption = None,
    policy: PolicyOption = DEFAULT_POLICY,
    check: Annotated[
        bool, typer.Option("--check", help="Write nothing, and exit 1 on a difference.")
    ] = False,
) -> None:
    """Record an MCP server's tools in tipstaff.lock, so that a new or changed one is refused."""
    check_server_name(server)
    reached, root, lock = Server.of(url, command), policy_root(policy), policy.parent / NAME
    withheld = policy_secrets(Sandbox.open(policy, alone=True).policy)
    old = file.pinned(root, server)
    if check and old is None:
        say(f"{server} is not pinned in {lock}.")
        raise typer.Exit(1)
    from tipstaff._mcp.listing import list_tools

    new = entries_for(list_tools(reached, withheld), _secrets(reached))
    if not check:
        old = file.pin(root, server, new)
    changes, tools = _show(old or {}, new), counted(len(new), "tool")
    if old is not None and not changes:
        say(f"{server} is as pinned in {lock}, with {tools}.")
    elif check:
        say(f"{server} differs from {lock}: {changes}. To accept that, pin it without --check.")
        raise typer.Exit(1)
    else:
        say(f"Pinned {tools} of {server} in {lock}" + (f": {changes}." if old else "."))
    if not new:
        say("The server lists no tools, so any that it lists later is refused.")
    if masked := [name for name, entry in new.items() if DIGESTS in entry]:
        say(f"What looks like a secret is masked, and pinned by its digest, in: {', '.join(masked)}.")


def _show(old: Entries, new: Entries) -> str:
    """Print each difference, and return their counts in words."""
    counts: Counter[str] = Counter()
    for kind, what, lines in differences(old, new):
        counts[kind] += 1
        for line in f"{kind}: {what}", *lines, "":
            say(line)
    return ", ".join(f"{count} {kind}" for kind, count in sorted(counts.items()))


def _secrets(server: Server) -> list[str]:
    """What the server was sent to let us in. It may repeat that in a definition."""
    sent = [*server.headers.values(), *(value for _, value in parse_qsl(urlsplit(server.url or "").query))]
    return [word for value in sent for word in re.split(r"[\s;]", value) if len(word) >= _SHORTEST_SECRET]
