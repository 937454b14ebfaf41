"""Puts the routes together and serves them."""

import asyncio
import socket
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager

import uvicorn
from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.staticfiles import StaticFiles

from tipstaff._console.console import Console
from tipstaff._console.entrance import Entrance
from tipstaff._console.responses import failure
from tipstaff._console.routes import (
    activity,
    agents,
    approvals,
    devices,
    forms,
    recovery,
    rule_pages,
    rules,
    sign_in,
    tokens,
)
from tipstaff._errors import TipstaffError


def build_app(console: Console, hosts: Iterable[str] = ()) -> FastAPI:
    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        watching = asyncio.create_task(console.org.feed.watch()) if console.org else None
        yield
        if watching:
            watching.cancel()

    # The interactive documentation pages are off, since they load scripts from other hosts.
    app = FastAPI(
        title="Tipstaff console",
        version="1",
        docs_url=None,
        redoc_url=None,
        lifespan=lifespan,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.console = console
    if console.org:
        for org_routes in (
            devices.api,
            agents.api,
            agents.pages,
            recovery.pages,
            rules.api,
            rule_pages.pages,
        ):
            app.include_router(org_routes(console.org))
    for subject in (approvals, activity, tokens):
        app.include_router(subject.api(console))
        app.include_router(subject.pages(console))
    app.include_router(sign_in.pages(console))
    app.mount("/static", StaticFiles(packages=[("tipstaff._console", "static")]))
    for error in (TipstaffError, HTTPException, RequestValidationError):
        app.add_exception_handler(error, failure)
    app.add_exception_handler(forms.Unconfirmed, forms.ask_first)
    app.add_middleware(Entrance, console=console, hosts=hosts)
    return app


def listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        raise TipstaffError(f"cannot listen on {host}:{port}: {error.strerror}") from None
    # Connections inherit this. Without it, each answer's body waits for its headers to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


class Server(uvicorn.Server):
    def __init__(self, console: Console, hosts: Iterable[str] = ()) -> None:
        app = build_app(console, hosts)
        super().__init__(
            uvicorn.Config(
                app,
                log_level="warning",
                ws="none",
                server_header=False,
                timeout_keep_alive=30,
                timeout_graceful_shutdown=5,
            )
        )
        self._console = console

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        if self._console.org:
            self._console.org.feed.close()
        await super().shutdown(sockets)
