import pytest

from tipstaff import Governor

RULES = [
    {"allow": "*"},
    {"ask": "pay", "when": {"amount": {"gt": 100}}},
    {"deny": "pay", "when": {"amount": {"gt": 500}}, "reason": "That is too much."},
    {"deny": "wipe"},
]


@pytest.fixture
def governing():
    """Makes a governor under which `pay` asks above 100 and is denied above 500, and `wipe` is denied."""
    return lambda approver=None, **policy: Governor.from_dict({"rules": RULES} | policy, approver=approver)


@pytest.fixture
def governor(governing):
    return governing()
