"""The rules and the calls that `peers.py` and `first_release.py` share."""

from itertools import count

import yaml

_serial = count()


def rules_of(size):
    """Each rule as the tool's name and the amount above which it applies, if any."""
    return [(f"tool_{n}_*" if n % 5 == 0 else f"tool_{n}", 100 if n % 5 == 1 else None) for n in range(size)]


def calls_of(size):
    """A tool, an amount and whether it is allowed: each kind of rule, from both ends of the policy."""
    return [
        call
        for n in (0, size - 5)
        for call in (
            (f"tool_{n}_x", 5, False),
            (f"tool_{n + 1}", 500, False),
            (f"tool_{n + 2}", 5, False),
            (f"tool_{n + 1}", 5, True),
            (f"other_{n}", 5, True),
        )
    ]


def arguments(amount):
    # The note differs each time, so that the spin guard has no loop to stop.
    return {"file_path": "notes/report.md", "amount": amount, "note": f"order {next(_serial)}"}


def tool(file_path, amount, note):
    return "done"


def tipstaff_policy(size):
    rules = [
        {"deny": name} | ({"when": {"amount": {"gt": above}}} if above else {})
        for name, above in rules_of(size)
    ]
    return yaml.safe_dump({"tier": "autonomous", "rules": rules})
