"""How fast a pause reaches a fleet, and how fast the console's pages answer over a large log.

python -m benchmarks.fleet [--agents N] [--records N] [--state URL]

Everything runs on loopback. Each agent is a real Governor with its own connections, and they share a few
processes.
"""

import argparse
import multiprocessing
import os
import random
import secrets
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from multiprocessing.connection import Connection
from typing import Any

import httpx

from tipstaff import Governor, ToolDenied
from tipstaff._audit.record import new_id
from tipstaff._state.opening import open_store

PROCESSES = 4
TOOLS = [f"tool_{number}" for number in range(20)]
SECONDS_BETWEEN_CALLS = 5
SECONDS_BETWEEN_LOOKS = 0.05  # Looking takes CPU from the agents. A delay is overstated by up to this much.
ROUNDS = 5
DAY = 86_400


def run_agents(names: list[str], org: dict[str, str], pipe: Connection) -> None:
    """Keeps its agents calling. Told a state, it answers with the time at which each agent reached it."""
    governors = {
        name: Governor.from_dict({"tier": "autonomous", "org": {**org, "device": name}}) for name in names
    }

    def call(name: str, tool: str) -> None:
        with suppress(ToolDenied):
            governors[name].call(tool, dict, {"number": random.random()}, agent=name)

    for name in names:
        for tool in TOOLS:
            call(name, tool)
    pipe.send([])
    waiting: set[str] = set()
    times: list[float] = []
    paused, next_call = False, time.monotonic()
    while True:
        if pipe.poll(SECONDS_BETWEEN_LOOKS):
            paused, waiting, times = pipe.recv(), set(names), []
        for name in list(waiting):
            if (governors[name].check(TOOLS[0], {}, agent=name).step == "paused") == paused:
                waiting.remove(name)
                times.append(time.time())
                if not waiting:
                    pipe.send(times)
        if time.monotonic() > next_call:
            next_call += SECONDS_BETWEEN_CALLS / len(names)
            call(random.choice(names), random.choice(TOOLS))


@contextmanager
def fleet(names: list[str], org: dict[str, str]) -> Iterator[list[Connection]]:
    context, pipes, processes = multiprocessing.get_context("spawn"), [], []
    try:
        for number in range(min(PROCESSES, len(names))):
            ours, theirs = context.Pipe()
            process = context.Process(target=run_agents, args=(names[number::PROCESSES], org, theirs))
            process.start()
            theirs.close()
            processes.append(process)
            pipes.append(ours)
        for pipe in pipes:
            pipe.recv()
        yield pipes
    finally:
        for process in processes:
            process.terminate()
            process.join()


@contextmanager
def console(folder: str, state: str) -> Iterator[httpx.Client]:
    for role in ("ADMIN", "DEVICE"):
        os.environ[f"TIPSTAFF_{role}_TOKEN"] = secrets.token_urlsafe()
    options = ["--org", "acme", "--dir", folder, "--state", state, "--port", "0"]
    command = [sys.executable, "-m", "tipstaff", "console", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout
            url = process.stdout.readline().split()[-1]
            headers = {"Authorization": f"Bearer {os.environ['TIPSTAFF_ADMIN_TOKEN']}"}
            with httpx.Client(base_url=url, headers=headers, timeout=60) as client:
                yield client
        finally:
            process.terminate()


def fill(state: str, names: list[str], count: int) -> None:
    """Calls spread evenly over the last 30 days."""
    start, rng = time.time() - 30 * DAY, random.Random(0)

    def record(number: int) -> Any:
        [verdict] = rng.choices(["allow", "ask", "deny"], [90, 7, 3])
        return {
            "kind": "call", "id": new_id(), "time": start + 30 * DAY * number / count,
            "agent": rng.choice(names), "session": f"chat-{number // 20}", "context": {}, "plugin": None,
            "tool": rng.choice(TOOLS), "args": {"file_path": f"notes/{number}.md", "text": "Minutes."},
            "args_digest": "0" * 32, "altered": [], "verdict": verdict, "gate": "permission", "step": verdict,
            "source": "tipstaff.yaml:3", "rule": f"{verdict}: tool_*", "reason": "", "trace": [],
            "policy": "0" * 16, "mode": "enforce", "ran": verdict == "allow",
        }  # fmt: skip

    with closing(open_store(state)) as store:
        for first in range(0, count, 5000):
            store.log.take_in([record(number) for number in range(first, min(first + 5000, count))])


def settle(client: httpx.Client, agents: int) -> None:
    while sum(agent["current"] for agent in client.get("/api/agents").json()) < agents:
        time.sleep(0.5)


def time_pauses(client: httpx.Client, pipes: list[Connection], agents: int) -> None:
    delays = []
    for paused in [True, False] * ROUNDS:
        settle(client, agents)
        for pipe in pipes:
            pipe.send(paused)
        began = time.time()
        client.post(f"/api/admin/{'pause' if paused else 'resume'}", json={"agent": "*"}).raise_for_status()
        reached = [moment - began for pipe in pipes for moment in pipe.recv()]
        delays += reached if paused else []
    settle(client, agents)
    print(
        f"pause of {agents} agents, {ROUNDS} times: median {statistics.median(delays) * 1000:.0f} ms, "
        f"p99 {statistics.quantiles(delays, n=100)[-1] * 1000:.0f} ms, slowest {max(delays) * 1000:.0f} ms, "
        f"{sum(delay <= 1 for delay in delays) / len(delays):.1%} within 1 s"
    )


def time_pages(client: httpx.Client, agent: str) -> None:
    record = client.get("/api/activity", params={"agent": agent}).json()["records"][-1]["id"]
    searches = ["period=30d", f"agent={agent}&period=30d", "show=deny", "show=event", "tool=tool_1*"]
    searches += ["tool=absent", "tool=*absent*", "text=absent", f"agent={agent}&tool=tool_7&show=deny"]
    searches += [f"agent={agent}&text=absent&period=30d", "tool=tool_7&text=absent&period=30d"]
    searches += ["session=chat-4", "show=ask", "approver=ann", "period=all"]
    pages = ["/agents", f"/agent?name={agent}", "/rules", "/approvals", f"/record?id={record}", "/activity"]
    for page in pages + [f"/activity?{search}" for search in searches]:
        times = [client.get(page).raise_for_status().elapsed.total_seconds() * 1000 for _ in range(9)]
        print(f"{page:<52} median {statistics.median(times):5.0f} ms   slowest {max(times):5.0f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--agents", type=int, default=200)
    parser.add_argument("--records", type=int, default=1_000_000)
    parser.add_argument("--state", help="an empty database for the console; SQLite by default")
    options = parser.parse_args()
    names = [f"agent-{number}" for number in range(options.agents)]
    with tempfile.TemporaryDirectory() as folder:
        state = options.state or f"sqlite:///{folder}/console.db"
        fill(state, names, options.records)
        with console(folder, state) as client:
            for tool, name in zip(TOOLS, names, strict=False):
                rule = {"tool": tool, "action": "deny", "scope": "agent", "scopeId": name}
                client.post("/api/admin/tool-policy", json=rule).raise_for_status()
            bundle = str(client.base_url.join("/api/policy"))
            with fleet(names, {"id": "acme", "bundle": bundle, "public_key": f"{folder}/org.pub"}) as pipes:
                time_pauses(client, pipes, options.agents)
                print(f"pages over {options.records:,} records, with those agents connected:")
                time_pages(client, names[0])


if __name__ == "__main__":
    main()
