"""The queues in which threads wait for PostgreSQL's locks and connections."""

import multiprocessing
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from types import SimpleNamespace

import pytest

from tipstaff._state import queues as module
from tipstaff._state.queues import Queues, Stalled

ONE = {"lock": 1}


def line_up(queues, threads, work, number):
    """Starts each thread once the one before it is waiting."""
    started = []
    for place in range(number):
        started.append(threads.submit(work, place))
        while len(queues.by_name["lock"]) < place + 2:
            time.sleep(0.001)
    return started


def test_threads_go_in_the_order_in_which_they_came():
    queues, order = Queues(), []

    def work(place):
        with queues.turn(ONE, 60):
            order.append(place)

    with ThreadPoolExecutor(10) as threads, queues.turn(ONE, 60):
        line_up(queues, threads, work, 10)
    assert (order, queues.by_name) == (list(range(10)), {})


@pytest.mark.parametrize("succeeds", [True, False])
def test_a_thread_waits_past_its_time_only_while_those_ahead_succeed(monkeypatch, succeeds):
    queues, clock = Queues(), [0.0]
    monkeypatch.setattr(module, "time", SimpleNamespace(monotonic=lambda: clock[0]))

    def work(place):
        with queues.turn(ONE, 0.01):
            if place == 0:
                clock[0] = 0.012  # Past the last one's first deadline.
                wait([last], timeout=0.1 if succeeds else 60)

    with ThreadPoolExecutor(2) as threads, suppress(ZeroDivisionError), queues.turn(ONE, 60):
        first, last = line_up(queues, threads, work, 2)
        clock[0] = 0.009
        if not succeeds:
            raise ZeroDivisionError
    assert first.exception() is None
    assert isinstance(last.exception(), Stalled) != succeeds


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_does_not_wait_for_its_parents_threads():
    def work():
        with queues.turn(ONE, 0):
            pass

    queues = Queues()
    with queues.turn(ONE, 0):
        with pytest.raises(Stalled):
            work()
        (child := multiprocessing.get_context("fork").Process(target=work)).start()
    child.join(60)
    assert child.exitcode == 0
