"""A shop whose large refunds need two managers, neither of them the clerk who asked."""

import json
import subprocess
import sys
from contextlib import contextmanager

from tests.support.recording import Tools
from tipstaff import Answer, Governor

MANAGERS = {"group": "managers", "count": 2}
RULES = [{"ask": "refund", "when": {"amount": {"gt": 1000}}, "approvers": MANAGERS}, {"ask": "mail"}]
BIG = {"amount": 2000}
SCRIPT = """
import json, sys
from tipstaff import Governor, ToolDenied
governor = Governor.from_dict(json.loads(sys.argv[1]), state=sys.argv[2])
governor.session("s", {"user": "Cleo"})
try:
    governor.call("mail", lambda: print("ran"), {}, session="s")
except ToolDenied as denied:
    print(denied)
"""


def policy(timeout=0, approvals=None, **more):
    approvals = {"via": "queue", "timeout": timeout, "requester": "context.user", **(approvals or {})}
    return {"tier": "autonomous", "spin": {"exempt": "*"}, "rules": RULES, "approvals": approvals, **more}


def at_work(governor):
    governor.session("s", {"user": "Cleo"})
    return Tools(governor, session="s")


def shop(timeout=0, approver=None, state=None, **more):
    return at_work(
        Governor.from_dict(policy(30 if approver else timeout, **more), approver=approver, state=state)
    )


def manager(name, approved=True, **more):
    return Answer(approved, by=name, groups=["managers"], **more)


@contextmanager
def script(policy, state):
    """A process that sends one mail, and prints what came of it."""
    command = [sys.executable, "-c", SCRIPT, json.dumps(policy), state]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()
