"""Signing in and out."""

from typing import Annotated

from fastapi import APIRouter, Form, Request, Response
from starlette.concurrency import run_in_threadpool

from tipstaff._audit.asking import is_request_id
from tipstaff._console.access import SESSION_SECONDS
from tipstaff._console.console import Console
from tipstaff._console.entrance import holder
from tipstaff._console.refusal import Refusal
from tipstaff._console.responses import own_address, page
from tipstaff._console.routes.base import Filter
from tipstaff._console.routes.forms import Text, go, page_router


def pages(console: Console) -> APIRouter:
    router = page_router()

    @router.get("/")
    def home() -> Response:
        return go("/agents" if console.org else "/approvals")

    @router.get("/sign-in")
    def sign_in_form(
        request: Request, next: str = "", approval: Filter = "", unsent: bool = False
    ) -> Response:
        message = "you were signed out, so your last action failed" if unsent else None
        return page(request, "sign-in", message=message, next=next, approval=approval)

    @router.post("/sign-in")
    async def sign_in(
        request: Request, token: Text = "", next: Annotated[str, Form()] = "", approval: Text = ""
    ) -> Response:
        """`next` is the page to go on to. Links of earlier releases give a request's id as `approval`."""
        try:
            if (await holder(console, request, token.strip())).role == "device":
                raise Refusal(403, "a device token is for agents; sign in with an admin's or a reviewer's")
        except Refusal as refusal:
            return page(
                request, "sign-in", refusal.status, message=str(refusal), next=next, approval=approval
            )
        cookie = await run_in_threadpool(console.access.sign_in, token.strip())
        response = go(f"/approvals/{approval}" if is_request_id(approval) else own_address(next))
        is_secure = request.url.scheme == "https" or request.headers.get("origin", "").startswith("https:")
        response.set_cookie(
            console.cookie, cookie, SESSION_SECONDS, secure=is_secure, httponly=True, samesite="lax"
        )
        return response

    @router.post("/sign-out")
    def sign_out(request: Request) -> Response:
        console.access.sign_out(request.state.cookie or "")
        response = go("/sign-in")
        response.delete_cookie(console.cookie)
        return response

    return router
