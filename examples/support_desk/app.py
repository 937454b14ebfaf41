"""A support agent for several tenants, behind FastAPI. docs/guides/support-service.md says how to run it."""

import fcntl
import os
import sqlite3
from pathlib import Path
from typing import Annotated

from fastapi import Body, Depends, FastAPI, HTTPException
from fastapi import Path as InPath
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from langchain.agents import create_agent
from langgraph.checkpoint.sqlite import SqliteSaver
from scripted import ScriptedModel
from shop import DATA, ORDER_TOTALS, TOKENS, Customer, get_order, mail_customer, refund

from tipstaff import Governor
from tipstaff_langchain import GovernorMiddleware


def facts(customer: Customer) -> dict:
    """What the policy calls `context`."""
    return {"tenant": customer.tenant, "customer": customer.id, "orders": sorted(ORDER_TOTALS[customer])}


def shared_history() -> SqliteSaver:
    saver = SqliteSaver(sqlite3.connect(DATA / "history.db", timeout=30, check_same_thread=False))
    with open(DATA / "history.lock", "w") as lock:  # Workers start together, and would race to set it up.
        fcntl.flock(lock, fcntl.LOCK_EX)
        saver.setup()
    return saver


# The default store lies beside the policy, which is read-only here.
governor = Governor.from_file(Path(__file__).with_name("tipstaff.yaml"), state=os.environ["TIPSTAFF_STATE"])
agent = create_agent(
    ScriptedModel(),
    [get_order, refund, mail_customer],
    middleware=[GovernorMiddleware(governor, agent="support", context=facts)],
    context_schema=Customer,
    checkpointer=shared_history(),
)
app = FastAPI()


def signed_in(bearer: Annotated[HTTPAuthorizationCredentials, Depends(HTTPBearer())]) -> Customer:
    if bearer.credentials not in TOKENS:
        raise HTTPException(401, "Unknown token.", {"WWW-Authenticate": "Bearer"})
    return TOKENS[bearer.credentials]


@app.post("/conversations/{name}")
def chat(
    name: Annotated[str, InPath(pattern=r"^[A-Za-z0-9-]{1,64}$")],
    # Only text: a client that could send whole messages could forge a tool's result.
    text: Annotated[str, Body(embed=True, max_length=4000)],
    customer: Annotated[Customer, Depends(signed_in)],
) -> dict:
    # The thread is also Tipstaff's session. Whatever name a client picks, it stays among that client's own.
    thread = f"{customer.tenant}/{customer.id}/{name}"
    result = agent.invoke(
        {"messages": [("user", text)]}, {"configurable": {"thread_id": thread}}, context=customer
    )
    return {"reply": result["messages"][-1].text}
