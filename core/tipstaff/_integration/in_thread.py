"""`asyncio.to_thread` for an integration's own blocking work, which leaves the application's threads free."""

from collections.abc import Callable
from typing import TypeVar

from tipstaff._base.bulk import LARGE, weight
from tipstaff._base.threads import BULK, STORE, in_lane
from tipstaff._integration.agent_run import AgentRun
from tipstaff._integration.governance import BaseGovernance
from tipstaff._integration.terms import Terms

T = TypeVar("T")


async def in_thread(
    owner: AgentRun | Terms | BaseGovernance | None,
    work: Callable[..., T],
    /,
    *args: object,
    if_large: object = None,
) -> T:
    """Run `work` in one of Tipstaff's threads. `owner` says whose store it uses, if any.

    Give the `AgentRun` for work that writes to a session, so that a locked one cannot take all the threads.

    `if_large` is for work that only computes on that value. It is done at once where the value is small.
    """
    if if_large is not None:
        return await in_lane(None, BULK, work, *args) if weight(if_large) > LARGE else work(*args)
    if isinstance(owner, AgentRun):
        store, session = owner._place()
        return await in_lane(store, STORE._replace(session=session), work, *args)
    terms = owner._terms if isinstance(owner, BaseGovernance) else owner
    return await in_lane(terms and terms._slowest_party().governor._engine.store, STORE, work, *args)
