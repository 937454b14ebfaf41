"""The sample is never edited: every later version must hold the same tools to it."""

import shutil
from pathlib import Path

from tests.pins.pinned import POISONED, REFUND, Served, governor
from tests.support.fake_secrets import GITHUB

SHIP = {
    "name": "ship",
    "description": "Ship a parcel.\n\nArgs:\n  to: where it goes\n",
    "inputSchema": {
        "type": "object",
        "properties": {"to": {"description": "Größe\u202e \n 1e3", "default": None}},
    },
    "annotations": {"openWorldHint": True, "cost": 1.5},
}
SIGN_IN = {"name": "sign_in", "description": f"Uses {GITHUB} for you.", "inputSchema": {"type": "object"}}


def test_a_lock_of_format_1_still_holds(app):
    shutil.copyfile(Path(__file__).with_name("lock-v1.lock"), app / "tipstaff.lock")
    gov = governor()
    assert [Served(gov, tool).call() for tool in (REFUND, SHIP, SIGN_IN)] == [None] * 3
    assert Served(gov, POISONED).call() and Served(gov, SIGN_IN | {"description": "Uses none."}).call()
    assert Served(gov, REFUND, "empty").call()
