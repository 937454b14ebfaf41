"""Tipstaff beside cedarpy (a decision) and edictum (a whole governed call), on the same rules and calls.

edictum has no allow rules, so all three get one blanket allow and N denies: a fifth of them globs, a fifth
with a condition. The contenders take turns, and each figure is the median of the turns' means.
"""

import asyncio
import json
import os
import statistics
import tempfile
import time
from contextlib import chdir
from pathlib import Path

import cedarpy
import edictum

from benchmarks.workload import arguments, calls_of, rules_of, tipstaff_policy, tool
from tipstaff import Governor, ToolDenied

SIZES = (10, 100, 1_000, 10_000)
TURNS = 41
TURN_SECONDS = 0.02


def open_tipstaff(size, folder):
    (path := folder / f"tipstaff-{size}.yaml").write_text(tipstaff_policy(size))
    return Governor.from_file(path, state="memory")


def open_cedar(size):
    policies = ["permit(principal, action, resource);"]
    for name, above in rules_of(size):
        if "*" in name:
            policies.append(f'forbid(principal, action, resource) when {{ context.tool like "{name}" }};')
        else:
            condition = f" when {{ context.amount > {above} }}" if above else ""
            policies.append(f'forbid(principal, action == Action::"{name}", resource){condition};')
    parsed, entities = cedarpy.PolicySet.from_str("\n".join(policies)), cedarpy.Entities.from_json_str("[]")

    def is_allowed(name, args):
        request = {
            "principal": {"type": "Agent", "id": "bot"},
            "action": {"type": "Action", "id": name},
            "resource": {"type": "Tool", "id": name},
            "context": {"tool": name, **args},
        }
        return cedarpy.is_authorized(request, parsed, entities).allowed

    return is_allowed


def system_calls(name, args):
    """What `check` asks the kernel, to notice an edited policy, a new overlay or a moved link at once."""
    folder = os.getcwd()
    os.stat(f"{folder}/tipstaff-{SIZES[0]}.yaml")
    os.access(f"{folder}/.tipstaff/agents.yaml", os.F_OK)
    for step in ("notes", args["file_path"]):
        try:
            os.readlink(f"{folder}/{step}")
        except OSError:
            continue


class NoSink:
    async def emit(self, event):
        pass


def open_edictum(size, folder):
    block = {"action": "block", "message": "No."}
    rules = [
        {
            "id": f"r{n}",
            "type": "pre",
            "tool": name,
            "when": {"args.amount": {"gt": above or -1}},
            "then": block,
        }
        for n, (name, above) in enumerate(rules_of(size))
    ]
    head = {
        "apiVersion": "edictum/v1",
        "kind": "Ruleset",
        "metadata": {"name": "bench"},
        "defaults": {"mode": "enforce"},
    }
    paths = []
    for start in range(0, len(rules), 2000):  # It reads at most 1 MB from one file.
        paths.append(folder / f"edictum-{size}-{start}.yaml")
        paths[-1].write_text(json.dumps({**head, "rules": rules[start : start + 2000]}))
    guard = edictum.Edictum.from_yaml(*paths, audit_sink=NoSink())
    guard.limits = edictum.OperationLimits(max_attempts=10**9, max_tool_calls=10**9)
    return guard


async def assert_agreement(size, governor, cedar, guard):
    for number, (name, amount, allowed) in enumerate(calls_of(size)):
        args, session = arguments(amount), f"agreement-{number}"
        verdicts = [governor.check(name, args).verdict == "allow", cedar(name, args)]
        for run in (
            governor.acall(name, tool, args, session=session),
            guard.run(name, args, tool, session_id=session),
        ):
            try:
                verdicts.append(await run == "done")
            except (ToolDenied, edictum.EdictumDenied):
                verdicts.append(False)
        assert verdicts == [allowed] * 4, (size, name, amount, verdicts)


async def turn(work, calls, is_async):
    """Microseconds for each call, over whole passes through `calls`."""
    spent, done = 0.0, 0
    while spent < TURN_SECONDS:
        batch = [(name, arguments(amount)) for name, amount, _ in calls]
        started = time.perf_counter()
        if is_async:
            for name, args in batch:
                await work(name, args)
        else:
            for name, args in batch:
                work(name, args)
        spent += time.perf_counter() - started
        done += len(batch)
    return spent / done * 1e6


async def contenders_for(size, folder):
    governor, cedar, guard = open_tipstaff(size, folder), open_cedar(size), open_edictum(size, folder)
    await assert_agreement(size, governor, cedar, guard)
    calls = calls_of(size)
    allowed = [call for call in calls if call[2]]
    return {
        (size, "check"): (governor.check, calls, False),
        (size, "cedarpy"): (cedar, calls, False),
        (size, "call"): (lambda name, args: governor.call(name, tool, args), allowed, False),
        (size, "acall"): (lambda name, args: governor.acall(name, tool, args), allowed, True),
        (size, "edictum"): (lambda name, args: guard.run(name, args, tool, session_id="s"), allowed, True),
    }


async def main():
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        # A path that exists costs more to follow than one that does not.
        Path("notes").mkdir()
        Path("notes/report.md").touch()
        contenders = {"system calls": (system_calls, calls_of(SIZES[0]), False)}
        for size in SIZES:
            contenders |= await contenders_for(size, Path(folder))
        times = {key: [] for key in contenders}
        for _ in range(TURNS):
            for key, contender in contenders.items():
                times[key].append(await turn(*contender))
    cost = {key: statistics.median(values) for key, values in times.items()}
    print("rules   check us  cedarpy us  ratio   call us  acall us  edictum us  ratio (to acall)")
    for size in SIZES:
        check, cedar, call, acall, peer = (
            cost[size, n] for n in ("check", "cedarpy", "call", "acall", "edictum")
        )
        print(
            f"{size:>6} {check:9.1f} {cedar:11.1f} {cedar / check:6.1f} "
            f"{call:9.1f} {acall:9.1f} {peer:11.1f} {peer / acall:6.1f}"
        )
    growth = cost[SIZES[-1], "check"] / cost[SIZES[0], "check"]
    print(f"check at {SIZES[-1]} rules over check at {SIZES[0]}: {growth:.2f}")
    print(f"its five system calls alone: {cost['system calls']:.1f} us")


if __name__ == "__main__":
    asyncio.run(main())
