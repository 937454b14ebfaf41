"""Lengths of time as people write them: `30s`, `10m`, `2h`, `1d` or `1w`."""

import re

DURATION = r"\s*([0-9]{1,9}(?:\.[0-9]+)?) ?([smhdwSHDW])\s*"
"""A capital M is left out, since it may mean months."""
_UNIT_SECONDS = {"w": 604_800, "d": 86_400, "h": 3600, "m": 60, "s": 1}


def read_duration(text: str) -> float | None:
    found = re.fullmatch(DURATION, text)
    return found and float(found[1]) * _UNIT_SECONDS[found[2].lower()]


def written_duration(seconds: float) -> str:
    unit = next((unit for unit in "dhm" if seconds % _UNIT_SECONDS[unit] == 0), "s")
    return f"{seconds / _UNIT_SECONDS[unit]:.12g}{unit}"
