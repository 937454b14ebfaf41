"""The gateway's life: it starts the server, relays until either side ends, and leaves nothing behind."""

import asyncio
from collections.abc import Iterable

from tipstaff._integration.terms import Terms
from tipstaff._mcp.client import Client
from tipstaff._mcp.messages import Ended
from tipstaff._mcp.relay import Relay
from tipstaff._mcp.server import Server, policy_secrets
from tipstaff._mcp.upstream import Upstream

_FLUSH_SECONDS = 2


async def serve(terms: Terms, server: Server, source: int, sink: int, signals: Iterable[int]) -> None:
    """Returns when the client leaves or a signal comes. Any other ending raises `Ended`."""
    store, stop = terms.governor._engine.store, asyncio.Event()
    if store.files:
        # Handing SQLite's work to a thread and back costs too much, and calls line up for it anyway.
        store.waits = False
    for number in signals:
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    upstream = Upstream(server, policy_secrets(terms.governor._engine.policy))
    relay = Relay(terms, client := Client(source, sink), upstream)
    connection = asyncio.create_task(upstream.run(relay.from_server))
    others = [
        asyncio.create_task(each) for each in (client.run(relay.from_client), relay.watch(), stop.wait())
    ]
    done, _ = await asyncio.wait([connection, *others], return_when=asyncio.FIRST_COMPLETED)
    error = next(filter(None, (task.exception() for task in done)), None)
    for task in others:
        task.cancel()
    await relay.close(str(error) if isinstance(error, Ended) else "the gateway is stopping")
    connection.cancel()
    await asyncio.gather(connection, client.finish(_FLUSH_SECONDS), *others, return_exceptions=True)
    if error:
        raise error
