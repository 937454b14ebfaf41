"""10,000 rules on one tool against 10: what a `check` and a whole call cost, and what loading does.

The calls meet the first rule, the last, and none. So a whole call is sometimes run, and sometimes refused
with its reason worded. The two sizes take turns, and each figure is the median of the turns' means, in
processor time. Words on the command line pick rows, as in `many_rules.py path policy`.
"""

import statistics
import sys
import tempfile
import time
from contextlib import chdir
from itertools import count
from pathlib import Path

from tipstaff import Governor, Rule, RuleSet, ToolDenied, hookimpl
from tipstaff._files.document import Document
from tipstaff._org import bundle, keys
from tipstaff._org.document import OrgDocument

FEW, MANY = 10, 10_000
TURNS, TURN_SECONDS = 9, 0.01
_serial = count()

# For the number n: the rule's entry, its `when`, and the arguments of a call that it matches.
SHAPES = {
    "value": lambda n: ("pay", {"to": f"c{n}"}, {"to": f"c{n}"}),
    "list, shared test": lambda n: ("pay", {"unit": "eur", "to": [n, f"c{n}"]}, {"unit": "eur", "to": n}),
    "program": lambda n: ("Bash", {"command": {"command": f"job{n} *"}}, {"command": f"job{n} -v now"}),
    "Bash(git N *)": lambda n: (f"Bash(git job{n} *)", None, {"command": f'git job{n} -m "$TEXT"'}),
    "path": lambda n: ("Read", {"file_path": {"path": f"./d{n}/**"}}, {"file_path": f"d{n}/a.md"}),
    "Read(./data/N/**)": lambda n: (f"Read(./data/d{n}/**)", None, {"file_path": f"data/d{n}/a.md"}),
    "folders on disk": lambda n: (f"Read(./real/d{n}/**)", None, {"file_path": f"real/d{n}/a.md"}),
    "their subfolders": lambda n: (f"Read(./real/d{n}/in/**)", None, {"file_path": f"real/d{n}/in/a.md"}),
}
ROWS = [
    *((shape, "policy", verdict) for shape in list(SHAPES)[:-1] for verdict in ("allow", "deny")),
    ("Bash(git N *)", "agent", "ask"),
    ("value", "org", "deny"),
    ("path", "provider", "ask"),
    ("their subfolders", "policy", "deny"),  # Each could become a link unseen, so each is asked about.
]


class Provider:
    def __init__(self, rules):
        self._rules = RuleSet(rules)

    @hookimpl
    def tipstaff_rules(self, call):
        return self._rules


def signed(rows, folder):
    data = {"org": "acme", "serial": 1, "expires": "2999-01-01", "tool_denies": rows}
    text = bundle.sign(Document(data, "org.yaml").validate(OrgDocument), [keys.generate(folder)])
    (folder / "org.bundle").write_text(text)
    return {"id": "acme", "bundle": str(folder / "org.bundle"), "public_key": str(folder / "org.pub")}


def open_governor(shape, layer, verdict, size, root):
    entries = [SHAPES[shape](n)[:2] for n in range(size)]
    policy = {"tier": "restricted" if verdict == "allow" else "autonomous", "denial_limit": None}
    policy["approvals"], providers = {"via": ["framework"]}, []  # Nobody can be asked, so an ask is refused.
    if layer == "policy":
        policy["rules"] = [{verdict: entry} | ({"when": when} if when else {}) for entry, when in entries]
    elif layer == "agent":
        policy["agents"] = {"*": {f"{verdict}_tools": [entry for entry, _ in entries]}}
    elif layer == "org":
        rows = [{"tool": entry, "action": verdict, "when": when} for entry, when in entries]
        policy["org"] = signed(rows, root / f"org{size}")
    else:
        providers = [Provider(Rule(verdict, entry, when=when) for entry, when in entries)]
    return Governor.from_dict(policy, root=root, providers=providers)


def runs(governor, tool, args):
    try:
        # The note differs each time, so that the spin guard has no loop to stop.
        return governor.call(tool, lambda **_: True, {**args, "note": next(_serial)})
    except ToolDenied:
        return False


def check(governor, tool, args):
    return governor.check(tool, args).verdict


def turn(work, governor, calls):
    """Microseconds for each call, over whole passes through `calls`."""
    started, done = time.process_time(), 0
    while (spent := time.process_time() - started) < TURN_SECONDS:
        for tool, args in calls:
            work(governor, tool, args)
        done += len(calls)
    return spent / done * 1e6


def measure(shape, layer, verdict, folder):
    contenders, tool = {}, SHAPES[shape](0)[0].partition("(")[0]
    for size in FEW, MANY:
        root = folder / str(size)
        calls = [(tool, SHAPES[shape](n)[2]) for n in (0, size - 1, size)]
        with chdir(root):
            started = time.process_time()
            governor = open_governor(shape, layer, verdict, size, root)
            loaded = time.process_time()
            expected = [verdict, verdict, "deny" if verdict == "allow" else "allow"]
            assert [check(governor, *call) for call in calls] == expected
            assert [runs(governor, *call) for call in calls] == [each == "allow" for each in expected]
        contenders[size] = root, governor, calls, loaded - started, time.process_time() - loaded
    times = {(work, size): [] for work in (check, runs) for size in contenders}
    for _ in range(TURNS):
        for (work, size), turns in times.items():
            root, governor, calls, *_ = contenders[size]
            with chdir(root):
                turns.append(turn(work, governor, calls))
    cost = {key: statistics.median(turns) for key, turns in times.items()}
    figures = (
        f"{cost[work, FEW]:7.0f} {cost[work, MANY]:7.0f} {cost[work, MANY] / cost[work, FEW]:6.1f}"
        for work in (check, runs)
    )
    load, first = contenders[MANY][3:]
    print(f"{shape:<18} {layer:<8} {verdict:<5}", *figures, f"{load:7.2f} {first:8.2f}", flush=True)


def main(wanted):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name).resolve()
        for size in FEW, MANY:
            for path in "data/d0", *(f"real/d{n}" for n in range(size)):
                (folder / str(size) / path).mkdir(parents=True)
        print(f"{'':33} {'check, us':^22} {'whole call, us':^22} {'10,000 rules, s':>16}")
        print(f"{'rules':<18} {'layer':<14}", *["     10  10,000  ratio"] * 2, "   load indexing")
        for row in ROWS:
            if wanted in " ".join(row):
                measure(*row, folder)


if __name__ == "__main__":
    main(" ".join(sys.argv[1:]))
