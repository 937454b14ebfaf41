"""The sample is never edited: every later version must read it as it is."""

import shutil
from pathlib import Path

from tests.support.recording import Tools
from tipstaff import Governor

CALLS = [
    ("read_file", {"file_path": ".env"}, {}, "ran"),
    ("read_file", {"file_path": "keys/a"}, {}, "floor"),
    ("read_file", {"file_path": "hr/a"}, {}, "label"),
    ("Bash", {"command": "git log -1"}, {}, "ran"),
    ("WebFetch", {"url": "https://example.com/"}, {}, "ran"),
    ("query", {"statement": "drop table t"}, {}, "tier"),
    ("send", {"to": "a@acme.example"}, {}, "ran"),
    ("refund", {"amount": 500}, {}, "firm_ask"),
    ("refund", {"amount": 5}, {"agent": "shop-bot"}, "deny"),
    ("quote", {}, {"plugin": "payments"}, "ran"),
    ("search", {}, {"agent": "shop-bot"}, "undeclared"),
    ("search", {}, {"agent": "new-bot"}, "ran"),
    ("wipe", {}, {}, "deny"),
    ("export", {}, {}, "deny"),
    ("deploy", {}, {}, "ask"),
]


def test_a_policy_of_format_1_still_governs(app):
    shutil.copyfile(Path(__file__).with_name("policy-v1.yaml"), app / "tipstaff.yaml")
    tools = Tools(Governor.from_file("tipstaff.yaml"))
    assert [(tool, args, who, tools.step(tool, args, **who)) for tool, args, who, _ in CALLS] == CALLS
