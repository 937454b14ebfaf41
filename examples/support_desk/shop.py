"""Stands in for your own systems: accounts, orders, and tools that only record that they ran."""

import json
import os
from dataclasses import dataclass
from pathlib import Path

from langchain.tools import ToolRuntime, tool

DATA = Path(os.environ["DESK_DATA"])


@dataclass(frozen=True)
class Customer:
    tenant: str
    id: str


# Anyone can guess these. Put your real sign-in in their place.
TOKENS = {
    "demo-acme-ada": Customer("acme", "ada"),
    "demo-acme-bob": Customer("acme", "bob"),
    "demo-globex-ada": Customer("globex", "ada"),
}
ORDER_TOTALS = {
    Customer("acme", "ada"): {f"A-{number}": 300 for number in range(1, 9)},
    Customer("acme", "bob"): {"B-1": 450},
    Customer("globex", "ada"): {"A-1": 400},
}


# The model neither sees nor fills `runtime`, so it cannot act as another customer.
@tool
def get_order(order_id: str, runtime: ToolRuntime[Customer]) -> dict:
    """Look an order up."""
    record("get_order", runtime.context, order_id=order_id)
    return {"order_id": order_id, "total": ORDER_TOTALS[runtime.context][order_id]}


@tool
def refund(order_id: str, amount: float, runtime: ToolRuntime[Customer]) -> str:
    """Refund an order, in whole or in part."""
    record("refund", runtime.context, order_id=order_id, amount=amount)
    return f"Refunded {amount:.2f} for order {order_id}."


@tool
def mail_customer(text: str, runtime: ToolRuntime[Customer]) -> str:
    """Send the customer a mail."""
    record("mail_customer", runtime.context, text=text)
    return "The mail is sent."


def record(name: str, customer: Customer, **args: object) -> None:
    line = json.dumps({"tool": name, "tenant": customer.tenant, "customer": customer.id, **args})
    with open(DATA / "ran.jsonl", "a") as file:
        file.write(f"{line}\n")
