"""What every store promises of budgets and of remembered records."""

import asyncio
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from math import inf

import pytest

from tests.support.recording import Tools
from tipstaff import Governor, ToolDenied
from tipstaff._base.session_state import SessionState
from tipstaff._base.spending import Account
from tipstaff._budgets.charges import Budget, Charge
from tipstaff._budgets.tally import spends, tally
from tipstaff._finding import DENY
from tipstaff._state import shelves
from tipstaff._state.opening import open_store
from tipstaff._state.shelves import Remembered

pytestmark = pytest.mark.filterwarnings("ignore:.*a restart refills")
ANN, BOB = Account("daily", "1", "ann", None), Account("daily", "2", "bob", None)
SHARED = {
    "tier": "autonomous",
    "budgets": {"daily": {"tools": "pay", "sum": "n", "max": 500, "per": "args.to", "within": "1d"}},
}


def spend(store, account, amount, now=0.0, within=None, session="s"):
    """As an admission does it, under a limit of 100."""
    charge = Charge(Budget(account.budget, "n", Decimal(100), (), within, DENY, None), account, amount, None)
    with store.transaction("bot", session, [account]) as transaction:
        if not (counted := tally(charge, transaction.ends, now)).is_over:
            transaction.spend(spends([counted], now))
    return counted


def total(store, account, after=-inf):
    return store.ledger.ends(account, after).total


def keep(store, *records, session="s", name="order"):
    with store.transaction("bot", session) as transaction:
        transaction.save(SessionState(lookups=1))
        return transaction.keep(name, [Remembered(*record) for record in records])


@pytest.fixture
def governor(store):
    governor = Governor.from_dict(SHARED)
    governor._engine.store = store
    return governor


def test_an_unused_store_has_no_totals_or_records(store):
    store.ledger.reset("daily", "ann")
    store.end_session("s")
    assert (total(store, ANN), store.ledger.accounts(), store.shelves.all("s", "order")) == (0, [], [])
    assert (store.shelves.find("s", "order", "k"), store.shelves.earliest("s", "order")) == (None, None)


def test_totals_and_the_time_of_room_match_a_plain_list(store):
    chance, spent, now = random.Random(1), [], 1000.0
    for _ in range(250):
        now += chance.choice([0, 0.001, 1, 7, 30])
        amount = Decimal(chance.randrange(1, 4000)) / 100

        def within(moment):
            return sum(each for time, each in spent if time + 100 > moment)

        counted = spend(store, ANN, amount, now, within=100)
        assert (counted.total, counted.is_over) == (within(now), within(now) + amount > 100)
        if counted.is_over:
            assert counted.frees_at == min(t + 100 for t, _ in spent if within(t + 100) + amount <= 100)
        else:
            spent.append((now, amount))
    assert 50 < len(spent) < 200


def test_a_failed_transaction_spends_and_keeps_nothing(store):
    counted = spend(store, BOB, Decimal(5))
    with pytest.raises(ZeroDivisionError), store.transaction("bot", "s", [ANN]) as transaction:
        transaction.spend(spends([counted._replace(charge=counted.charge._replace(account=ANN))], 0))
        transaction.keep("order", [Remembered("k", 1, 0, "[]")])
        raise ZeroDivisionError
    assert (store.ledger.accounts(), store.shelves.all("s", "order")) == ([BOB], [])


def test_a_reset_takes_one_budget_and_the_end_of_a_session_its_own_accounts(store):
    odd = "a\0\ud800%'é" * 200
    own, others = Account(odd, "1", odd, odd), Account(odd, "2", "t", "t")
    for account in ANN, BOB, own, others:
        spend(store, account, Decimal(1))
    store.end_session(odd)
    assert sorted(store.ledger.accounts()) == [others, ANN, BOB]
    store.ledger.reset("daily", "ann", only=BOB)
    assert sorted(store.ledger.accounts()) == [others, ANN]
    store.ledger.reset("daily", "ann")
    assert (store.ledger.accounts(), spend(store, ANN, Decimal(100)).is_over) == ([others], False)


def test_old_entries_are_swept_and_those_without_a_window_stay(store):
    lasting = Account("ever", "1", "ann", None)
    spend(store, lasting, Decimal(7), 1)
    for second in range(1, 6):
        spend(store, BOB, Decimal(1), second, within=10)
    for second in 1000, 1005, 1100:
        spend(store, ANN, Decimal(3), second, within=10)
    assert sorted(store.ledger.accounts()) == [ANN, lasting]
    assert (total(store, ANN), total(store, lasting)) == (3, 7)


def test_a_budget_is_exact_under_threads(governor):
    tools = Tools(governor)
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(lambda n: tools.call("pay", {"n": 7, "to": n % 2}, session=f"s{n}"), range(200)))
    assert sorted(args["to"] for _, args in tools.ran) == [0] * 71 + [1] * 71


async def test_a_budget_is_exact_under_tasks(governor):
    @governor.tool
    async def pay(n: int, to: str, number: int) -> None:
        await asyncio.sleep(0)
        paid.append(n)

    paid = []
    ended = await asyncio.gather(*(pay(45, "ann", number) for number in range(40)), return_exceptions=True)
    assert sum(paid) == 495
    assert {each.decision.source for each in ended if isinstance(each, ToolDenied)} == {"budget:daily"}


def test_calls_that_name_the_same_keys_in_any_order_never_deadlock(governor):
    tools, chance = Tools(governor), random.Random(2)
    calls = [({"n": 1, "to": chance.sample("abcdef", 4)}, f"s{n}") for n in range(120)]
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(lambda call: tools.call("pay", call[0], session=call[1]), calls))
    ledger = governor._engine.store.ledger
    assert (len(tools.ran), sum(ledger.ends(each, 0).total for each in ledger.accounts())) == (120, 480)


def test_on_postgresql_only_the_same_key_waits(postgres_url):
    store = open_store(postgres_url)
    spend(store, ANN, Decimal(1))
    with ThreadPoolExecutor(2) as threads, store.transaction("bot", "held", [ANN]):
        assert not threads.submit(spend, store, BOB, Decimal(1), session="t").result(4).is_over
        same = threading.Event()
        threads.submit(lambda: spend(store, ANN, Decimal(1)) and same.set())
        while not store.database.rows("SELECT 1 FROM pg_locks WHERE NOT granted"):
            assert not same.is_set()
            time.sleep(0.01)
    assert total(store, ANN) == 2
    store.close()


def test_a_record_belongs_to_its_session_and_name_and_the_highest_number_wins(store):
    keep(store, ("a", 2, 5.0, "[2]"), ("b", 2, 6.0, "[]"))
    keep(store, ("a", 1, 9.0, "[1]"), ("b", 3, 7.0, "[3]"))
    keep(store, ("a", 9, 1.0, "[]"), session="t")
    keep(store, ("a", 9, 1.0, "[]"), name="user")
    assert sorted(store.shelves.all("s", "order")) == [("a", 2, 5.0, "[2]"), ("b", 3, 7.0, "[3]")]
    assert (store.shelves.find("s", "order", "b").text, store.shelves.earliest("s", "order")) == ("[3]", 5.0)
    with store.transaction("bot", "s") as transaction:
        transaction.forget("order")
    assert (store.shelves.all("s", "order"), len(store.shelves.all("s", "user"))) == ([], 1)
    store.end_session("s")
    assert (store.shelves.all("s", "user"), len(store.shelves.all("t", "order"))) == ([], 1)


@pytest.mark.parametrize(("count", "size"), [(shelves.SHELF_RECORDS, 1), (16, shelves.SHELF_BYTES // 16)])
def test_a_shelf_is_bounded_and_says_when_it_drops_the_oldest(store, count, size):
    assert keep(store, *((str(n), n, 0.0, "x" * size) for n in range(count)))
    assert not keep(store, ("new", count, 0.0, "x"))
    assert sorted(record.number for record in store.shelves.all("s", "order")) == list(range(1, count + 1))
