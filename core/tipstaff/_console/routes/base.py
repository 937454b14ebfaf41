"""What all routes share: roles, kinds of parameter, and the API's description of its errors."""

from typing import Annotated, Any

from fastapi import APIRouter, Depends, Path, Query, Request
from fastapi.security import HTTPBearer

from tipstaff._console import messages as m
from tipstaff._console.access import Person, Role
from tipstaff._console.entrance import require

_PROBLEMS: dict[int | str, dict[str, Any]] = {
    status: {"model": m.Problem, "description": description}
    for status, description in {
        400: "The request cannot be read.",
        401: "The token is missing, wrong or revoked.",
        403: "The token's role may not do this, or its approval may not count.",
        404: "There is no such thing.",
        409: "It conflicts with what is there.",
        413: "The body is too large.",
        422: "A value cannot be used.",
        503: "The database cannot be reached.",
    }.items()
}


def _role(*roles: Role) -> Any:
    async def person(request: Request) -> Person:
        return require(request, *roles)

    return Depends(person)


Admin = Annotated[Person, _role("admin")]
Reviewer = Annotated[Person, _role("admin", "reviewer")]
Device = Annotated[Person, _role("admin", "device")]
Id = Annotated[str, Path(pattern="^[0-9a-f]{8,64}$")]
Filter = Annotated[str, Query(max_length=1000)]


def api_router() -> APIRouter:
    # The entrance checks the token. This dependency only describes it.
    return APIRouter(prefix="/api", dependencies=[Depends(HTTPBearer(auto_error=False))], responses=_PROBLEMS)
