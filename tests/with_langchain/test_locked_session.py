"""Runs that wait for one conversation's lock leave threads for the other conversations."""

import asyncio
from contextlib import closing

from tests.support.langchain_agents import GO, agent, recorder, thread
from tipstaff import Governor
from tipstaff._state import postgres, postgres_connection
from tipstaff_langchain import GovernorMiddleware


async def test_runs_that_wait_for_one_session_hold_up_no_other(postgres_url, monkeypatch):
    monkeypatch.setattr(postgres, "LOCK_SECONDS", 60)
    monkeypatch.setattr(postgres_connection, "ANSWER_SECONDS", 60)
    policy, ran = {"tier": "autonomous", "spin": {"exempt": ["*"]}}, []
    governor, worker = (Governor.from_dict(policy, state=postgres_url) for _ in range(2))
    graph = agent([recorder("look", ran)], [("look", {})], middleware=[GovernorMiddleware(governor)])
    with closing(governor), closing(worker):
        with worker._engine.store.transaction("", "busy"):
            runs = asyncio.gather(*(graph.ainvoke(GO, thread("busy")) for _ in range(12)))
            await asyncio.wait_for(asyncio.create_task(graph.ainvoke(GO, thread("free"))), 20)
            assert len(ran) == 1
        await runs
    assert len(ran) == 13
