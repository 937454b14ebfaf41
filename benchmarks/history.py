"""What a condition adds to a check, and what a budget adds to a durable call.

python -m benchmarks.history [--entries N] [--state URL]
"""

import argparse
import statistics
import tempfile
import time
from collections.abc import Callable
from decimal import Decimal
from itertools import count
from pathlib import Path

from tipstaff import Governor
from tipstaff._base.spending import Entry, Spend
from tipstaff._state.opening import default_url

DAY = 86_400
ROUNDS, CALLS = 40, 100
CONDITIONS = {
    "no condition": None,
    "an argument": "args.amount < 100",
    "the hour in Berlin": 'now.getHours("Europe/Berlin") < 24',
    "a record and the context": "seen.order[args.order_id].customer == context.customer",
    "three tests on a record": (
        "seen.order[args.order_id].customer == context.customer && args.amount > 0 "
        "&& args.amount <= seen.order[args.order_id].total"
    ),
}
_numbers = count()


def governor_for(state: str, condition: str | None = None, budget: str | None = None) -> Governor:
    rule = {"allow": "refund", **({"if": condition} if condition else {})}
    policy: dict[str, object] = {"rules": [{"allow": "get_order"}, rule]}
    if condition:
        policy["remember"] = {"order": {"from": "get_order", "key": "result.id"}}
    if budget:
        limit = {"sum": "amount", "max": 10**9, "per": "context.customer", "within": "2d"}
        policy["budgets"] = {budget: {"tools": "refund", **limit}}
    governor = Governor.from_dict(policy, state=state)
    governor.session(session_of(governor), context={"customer": "ann"})
    orders = [{"id": f"A-{number}", "customer": "ann", "total": 40.5} for number in range(100)]
    governor.call("get_order", lambda: orders, {}, session=session_of(governor))
    return governor


def session_of(governor: Governor) -> str:
    return governor._engine.default_session


def arguments() -> dict[str, object]:
    return {"order_id": "A-7", "amount": 12.5, "note": next(_numbers)}


def check(governor: Governor) -> None:
    assert governor.check("refund", arguments()).verdict == "allow"


def call(governor: Governor) -> None:
    governor.call("refund", lambda **_: "Done.", arguments())


def report(title: str, work: Callable[[Governor], None], governors: dict[str, Governor]) -> None:
    """They take turns, so that a change in the machine's load reaches them all alike."""
    times: dict[str, list[float]] = {label: [] for label in governors}
    for _ in range(ROUNDS):
        for label, governor in governors.items():
            for _ in range(CALLS):
                start = time.perf_counter()
                work(governor)
                times[label].append((time.perf_counter() - start) * 1e6)
    print(title)
    base, *_ = medians = [statistics.median(each) for each in times.values()]
    for label, median in zip(governors, medians, strict=True):
        print(f"  {label:<28} {median:6.0f} us {median - base:+6.0f} us {median / base - 1:+6.0%}")


def fill(governor: Governor, budget: str, entries: int) -> None:
    """All of them count towards the one total that the timed calls use."""
    call(governor)
    store, start = governor._engine.store, time.time() - DAY
    [account] = [each for each in store.ledger.accounts() if each.budget == budget]
    store.ledger.reset(budget, "benchmark")
    for first in range(0, entries, 10_000):
        numbers = range(first, min(first + 10_000, entries))
        made = [Entry(start + DAY * n / entries, Decimal(n), Decimal(n + 1)) for n in numbers]
        with store.transaction("", "", [account]) as transaction:
            transaction.spend([Spend(account, entry, None, 2 * DAY) for entry in made])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--entries", type=int, default=1_000_000, help="entries in the large budget")
    parser.add_argument("--state", help="an empty PostgreSQL database to use instead of SQLite")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        url = options.state or default_url(Path(folder))
        for title, state in ("A check, in memory", "memory"), ("A check, durable", url):
            report(title, check, {label: governor_for(state, text) for label, text in CONDITIONS.items()})
        governors = {"no budget": governor_for(url), "a budget": governor_for(url, budget="small")}
        report("A durable call", call, governors)
        governors[f"{options.entries:,} entries"] = large = governor_for(url, budget="large")
        fill(large, "large", options.entries)
        report("A durable call, with a full ledger", call, governors)
        report("A durable check, with a full ledger", check, governors)


if __name__ == "__main__":
    main()
