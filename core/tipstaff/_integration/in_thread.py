"""`asyncio.to_thread` for an integration's own blocking work, which leaves the application's threads free."""

from collections.abc import Callable
from typing import TypeVar

from tipstaff._base.bulk import LARGE, weight
from tipstaff._base.threads import BULK, STORE, in_lane
from tipstaff._integration.governance import BaseGovernance
from tipstaff._integration.terms import Terms
from tipstaff._state.store import Store

T = TypeVar("T")


async def in_thread(
    owner: Terms | BaseGovernance | None, work: Callable[..., T], /, *args: object, if_large: object = None
) -> T:
    """Run `work` in one of Tipstaff's threads. `owner` says whose store it uses, if any.

    `if_large` is for work that only computes on that value. It is done at once where the value is small.
    """
    if if_large is not None:
        return await in_lane(None, BULK, work, *args) if weight(if_large) > LARGE else work(*args)
    terms = owner._terms if isinstance(owner, BaseGovernance) else owner
    return await in_lane(terms and slowest_store(terms), STORE, work, *args)


def slowest_store(terms: Terms) -> Store:
    stores = [party.governor._engine.store for party in terms._parties]
    return max(stores, key=lambda store: (store.waits, not store.files))
