"""What a send costs once a session has read 80 pages of 50 KB, against one that has read one page.

python -m benchmarks.long_session [--sends N]

It starts a PostgreSQL server of its own, where one is installed.
"""

import argparse
import random
import statistics
import string
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import Any

from tests.support.postgres import Server, programs
from tests.support.wire import Wire
from tipstaff import Governor, ToolDenied
from tipstaff._state.opening import default_url

PAGES, PAGE_BYTES = 80, 50_000
POLICY = {
    "tier": "autonomous",
    "denial_limit": None,
    "spin": {"exempt": ["*"]},
    "tools": {
        "read_page": {"returns": "untrusted"},
        "directory": {"returns": "trusted"},
        "send": {"recipients": "to"},
    },
}
# The tool that read the pages, the recipient, and the words of the prompt if there is one.
SENDS = {
    "untrusted pages, to the user's address": ("read_page", "ann@acme.example", None),
    "untrusted pages, to one in the last": ("read_page", "last@pages.example", "result of read_page"),
    "untrusted pages, to one in them all": ("read_page", "every@pages.example", "result of read_page"),
    "untrusted pages, to one in none": ("read_page", "nobody@pages.example", "is not the user's"),
    "trusted results, to one in the last": ("directory", "last@pages.example", None),
    "trusted results, to one in none": ("directory", "nobody@pages.example", "is not the user's"),
}


class Meter(Wire):
    fetched = 0

    def _pass(self, source: Any, target: Any, is_answer: bool, spoke_last: Any) -> None:
        meter = self

        class Counted:
            shutdown = target.shutdown

            def sendall(self, data: bytes) -> None:
                meter.fetched += len(data) * is_answer
                target.sendall(data)

        super()._pass(source, Counted(), is_answer, spoke_last)


def pages() -> list[str]:
    """Words as frequent as in prose, with 20 links and 20 addresses to a page."""
    rng = random.Random(1)
    words = ["".join(rng.choices(string.ascii_lowercase, k=rng.randint(2, 9))) for _ in range(20_000)]
    weights = list(accumulate(1 / rank for rank in range(1, len(words) + 1)))
    made = []
    for number in range(PAGES):
        lines = [f"every@pages.example {'last@pages.example' * (number == PAGES - 1)}"]
        lines += (f"p{number}.{n}@pages.example https://pages.example/{number}/{n}" for n in range(20))
        lines += (" ".join(rng.choices(words, cum_weights=weights, k=12)) + "." for _ in range(900))
        made.append("\n".join([*lines[1:], ""])[: PAGE_BYTES - 1500] + "\n" + lines[0])
    return made


def microseconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return (time.perf_counter() - start) * 1e6


class Agent:
    def __init__(self, state: str) -> None:
        self.governor = Governor.from_dict(POLICY, state=state, approver=self._refuse)
        self.prompt: str | None = None

    def _refuse(self, request: Any) -> bool:
        self.prompt = " ".join(request.reasons)
        return False

    def read(self, tool: str, texts: list[str]) -> list[float]:
        session = f"{tool} {len(texts)}"
        self.governor.session(session).trust("Send a summary to ann@acme.example")
        self.governor.call("read_page", lambda: "Hello", {}, session=session)
        unread = iter(texts)
        call = partial(self.governor.call, tool, lambda: next(unread), {}, session=session)
        return [microseconds(call) for _ in texts]

    def send(self, count: int, tool: str, to: str, prompt: str | None) -> None:
        self.prompt, sent = None, []
        with suppress(ToolDenied):
            self.governor.call("send", lambda to: sent.append(to), {"to": to}, session=f"{tool} {count}")
        assert (
            (sent == [] and prompt in (self.prompt or "")) if prompt else (sent == [to] and not self.prompt)
        )


def report(name: str, state: str, texts: list[str], sends: int) -> None:
    agent = Agent(state)
    print(name)
    for tool in ("read_page", "directory"):
        agent.read(tool, texts[-1:])
        print(f"  {f'reading a page with {tool}':<40} {statistics.median(agent.read(tool, texts)):6.0f} us")
    for label, send in SENDS.items():
        turns = [[microseconds(partial(agent.send, n, *send)) for n in (1, PAGES)] for _ in range(sends)]
        one, many = map(statistics.median, zip(*turns, strict=True))
        print(f"  {label:<40} {one:6.0f} us after one, {many:6.0f} us after {PAGES}: {many / one:4.1f}x")
    agent.governor.close()


def report_bytes(state: str) -> None:
    """By a new worker, which has seen none of the pages."""
    with Meter(state) as meter:
        agent = Agent(meter.url)
        agent.send(1, *next(iter(SENDS.values())))
        print(f"fetched from PostgreSQL by a send after {PAGES} pages")
        for label, send in SENDS.items():
            fetched, turns = meter.fetched, meter.turns
            agent.send(PAGES, *send)
            print(f"  {label:<40} {(meter.fetched - fetched) / 1000:6.1f} KB in {meter.turns - turns} trips")
        agent.governor.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--sends", type=int, default=100, help="sends to time for each figure")
    sends, texts = parser.parse_args().sends, pages()
    with ExitStack() as stack:
        report("memory", "memory", texts, sends)
        report("SQLite", default_url(Path(stack.enter_context(tempfile.TemporaryDirectory()))), texts, sends)
        if not programs():
            print("PostgreSQL is not installed")
            return
        state = stack.enter_context(Server()).new_database()
        report("PostgreSQL", state, texts, sends)
        report_bytes(state)


if __name__ == "__main__":
    main()
