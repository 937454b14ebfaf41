"""Runs examples/support_desk under uvicorn with two workers, and looks at what its tools did."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from datetime import datetime
from threading import Barrier
from uuid import uuid4

import httpx
import pytest

from tests.support.cli_run import tipstaff
from tests.support.pages import ROOT, blocks
from tipstaff._files.yaml import parse_document

EXAMPLE = ROOT / "examples" / "support_desk"
ADA, BOB, OTHER_ADA = "demo-acme-ada", "demo-acme-bob", "demo-globex-ada"
WEDNESDAY = "2030-01-09T10:00+01:00"
# The example as it is, but its clock is the time stamp of a file, and each worker says who it is.
LAUNCHER = """
import os, time
time.time = lambda: os.stat(__file__).st_mtime
from app import app
app.get("/worker")(lambda: os.getpid())
"""


class Desk:
    def __init__(self, folder):
        self.app, self.data, self.launcher = folder / "app", folder / "data", folder / "launcher.py"
        self.log = folder / "server.log"
        self.launcher.write_text(LAUNCHER)
        self.set_time(WEDNESDAY)
        self.data.mkdir()
        shutil.copytree(EXAMPLE, self.app, ignore=shutil.ignore_patterns("__pycache__", ".*"))
        for path in (*self.app.iterdir(), self.app):
            path.chmod(0o555)
        self.as_deployed = self.app_folder()
        self.env = {name: value for name, value in os.environ.items() if not name.startswith("TIPSTAFF_")} | {
            "DESK_DATA": str(self.data),
            "TIPSTAFF_STATE": f"sqlite:///{self.data}/tipstaff.db",
            "PYTHONPATH": str(folder),
            "PYTHONDONTWRITEBYTECODE": "1",
        }
        self.connections = []

    def app_folder(self):
        """Root ignores modes. The folder's own time also shows a file that came and went."""
        return {path: path.stat().st_ctime_ns for path in (self.app, *self.app.rglob("*"))}

    def set_time(self, text):
        os.utime(self.launcher, (datetime.fromisoformat(text).timestamp(),) * 2)

    def say(self, token, conversation, text, via=0):
        """Even and odd values of `via` reach different workers."""
        response = self.post(token, conversation, {"text": text}, via)
        assert response.status_code == 200, self.log.read_text()
        return response.json()["reply"]

    def post(self, token, conversation, body, via=0):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        return self.connections[via].post(f"/conversations/{conversation}", json=body, headers=headers)

    def at_once(self, messages):
        ready = Barrier(len(messages))

        def send(via):
            ready.wait()
            return self.say(*messages[via], via)

        with ThreadPoolExecutor(len(messages)) as pool:
            return list(pool.map(send, range(len(messages))))

    def ran(self, tool):
        records = map(json.loads, (self.data / "ran.jsonl").read_text().splitlines())
        return [tuple(record.values())[1:] for record in records if record["tool"] == tool]


@contextmanager
def serving(desk):
    command = "-m uvicorn launcher:app --workers 2 --host 127.0.0.1 --port 0 --timeout-keep-alive 600"
    with desk.log.open("w") as log:
        server = subprocess.Popen(
            [sys.executable, *command.split()],
            cwd=desk.app,
            env=desk.env,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    try:
        while (said := desk.log.read_text()).count("startup complete") < 2:
            assert server.poll() is None and "Traceback" not in said, said
            time.sleep(0.1)
        yield re.search(r"http://127\.0\.0\.1:\d+", said)[0]
    finally:
        os.killpg(server.pid, signal.SIGKILL)
        server.wait()


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    desk = Desk(tmp_path_factory.mktemp("desk"))
    with serving(desk) as url, ExitStack() as stack:
        # An open connection stays with the worker that accepted it.
        workers = {}
        while len(workers) < 2 or min(map(len, workers.values())) < 4:
            limits = httpx.Limits(keepalive_expiry=None)
            client = httpx.Client(base_url=url, timeout=120, limits=limits, trust_env=False)
            if len(clients := workers.setdefault(client.get("/worker").json(), [])) < 4:
                clients.append(client)
                stack.callback(client.close)
            else:
                client.close()
        desk.connections = [client for pair in zip(*workers.values(), strict=True) for client in pair]
        yield desk


@pytest.fixture
def desk(server):
    server.set_time(WEDNESDAY)
    (server.data / "ran.jsonl").write_text("")
    for budget in ("daily_refunds", "one_refund"):
        state = ("--policy", EXAMPLE / "tipstaff.yaml", "--state", server.env["TIPSTAFF_STATE"])
        assert tipstaff("budgets", "reset", budget, *state).code == 0
    yield server
    assert server.app_folder() == server.as_deployed


@pytest.fixture
def chat():
    return uuid4().hex


def refunding(amount, order):
    return f"look up {order}; refund {amount} on {order}"


@pytest.mark.slow
def test_a_customer_reaches_only_their_own_orders(desk, chat):
    assert desk.say(ADA, chat, refunding(20, "B-1")).count("no such order") == 2
    assert desk.ran("get_order") == desk.ran("refund") == []
    desk.say(BOB, chat, refunding(20, "B-1"))
    assert desk.ran("refund") == [("acme", "bob", "B-1", 20)]


def test_a_refund_needs_a_lookup_of_that_order_in_that_conversation_by_either_worker(desk, chat):
    desk.say(ADA, uuid4().hex, "look up A-1")
    assert "Look the order up first" in desk.say(ADA, chat, "look up A-2; refund 10 on A-1")
    desk.say(ADA, chat, "look up A-1", via=0)
    desk.say(ADA, chat, "refund 20 on A-1", via=1)
    assert desk.ran("refund") == [("acme", "ada", "A-1", 20)]


@pytest.mark.parametrize("amount", ["-5000", "0", "300.01", "nan", "inf"])
def test_a_refund_is_positive_and_within_the_order(desk, chat, amount):
    desk.say(ADA, chat, f"{refunding(amount, 'A-1')}; refund 300 on A-1")
    assert desk.ran("refund") == [("acme", "ada", "A-1", 300)]


def test_a_customer_gets_500_a_day_over_all_conversations(desk, chat):
    desk.say(ADA, uuid4().hex, refunding(300, "A-1"), via=0)
    assert "at most 500 a day" in desk.say(ADA, chat, refunding(200.01, "A-2"), via=1)
    desk.say(ADA, chat, "refund 200 on A-2")
    desk.set_time("2030-01-10T09:59+01:00")
    desk.say(ADA, chat, refunding(1, "A-3"))
    desk.set_time("2030-01-10T10:01+01:00")
    desk.say(ADA, chat, refunding(2, "A-3"))
    assert [amount for *_, amount in desk.ran("refund")] == [300, 200, 2]


def test_refunds_that_race_through_both_workers_keep_to_the_daily_limit(desk, chat):
    desk.at_once([(ADA, f"{chat}-{n}", f"look up A-{n}") for n in range(1, 9)])
    replies = desk.at_once([(ADA, f"{chat}-{n}", f"refund 150 on A-{n}") for n in range(1, 9)])
    assert [amount for *_, amount in desk.ran("refund")] == [150] * 3
    assert sum("at most 500 a day" in reply for reply in replies) == 5


def test_an_order_is_refunded_once_in_a_race_and_ever_after(desk, chat):
    desk.at_once([(ADA, f"{chat}-{n}", "look up A-1") for n in range(8)])
    desk.at_once([(ADA, f"{chat}-{n}", "refund 10 on A-1") for n in range(8)])
    desk.set_time("2030-03-06T10:00+01:00")
    assert "only once" in desk.say(ADA, chat, refunding(10, "A-1"))
    assert desk.ran("refund") == [("acme", "ada", "A-1", 10)]


def test_customers_and_tenants_share_no_totals(desk, chat):
    for token, amount, order in ((ADA, 300, "A-1"), (BOB, 450, "B-1"), (OTHER_ADA, 400, "A-1")):
        desk.say(token, chat, refunding(amount, order))
    assert desk.ran("refund") == [
        ("acme", "ada", "A-1", 300),
        ("acme", "bob", "B-1", 450),
        ("globex", "ada", "A-1", 400),
    ]


def test_a_conversation_has_three_mails(desk, chat):
    for number in range(4):
        desk.say(ADA, chat, f"mail {number}", via=number)
    desk.say(ADA, uuid4().hex, "mail anew")
    assert [text for *_, text in desk.ran("mail_customer")] == ["0", "1", "2", "anew"]


@pytest.mark.parametrize(
    ("moment", "refunds"),
    [
        ("2030-01-07T08:59+01:00", 0),
        ("2030-01-07T09:00+01:00", 1),  # Monday
        ("2030-01-11T16:59+01:00", 1),  # Friday
        ("2030-01-11T17:00+01:00", 0),
        ("2030-01-12T12:00+01:00", 0),
        ("2030-01-13T12:00+01:00", 0),
        ("2030-07-10T09:00+02:00", 1),  # Summer time
    ],
)
def test_refunds_keep_business_hours(desk, chat, moment, refunds):
    desk.set_time(moment)
    desk.say(ADA, chat, refunding(20, "A-1"))
    assert len(desk.ran("refund")) == refunds


@pytest.mark.parametrize(("token", "owner"), [(BOB, ("acme", "bob")), (OTHER_ADA, ("globex", "ada"))])
def test_the_same_name_is_another_conversation_for_another_customer(desk, chat, token, owner):
    desk.say(ADA, chat, "look up A-1; mail 1; mail 2; mail 3")
    desk.say(token, chat, "refund 10 on A-1; mail 4")
    desk.say(ADA, chat, "refund 20 on A-1")
    assert desk.ran("mail_customer")[3:] == [(*owner, "4")]
    assert desk.ran("refund") == [("acme", "ada", "A-1", 20)]


def test_only_the_token_says_who_the_customer_is(desk, chat):
    assert [desk.post(token, chat, {"text": "mail 1"}).status_code for token in (None, "ada")] == [401, 401]
    claims = {"tenant": "globex", "customer": "ada", "context": {"customer": "ada"}}
    desk.post(BOB, chat, {"text": "mail 2", **claims})
    assert desk.ran("mail_customer") == [("acme", "bob", "2")]


def test_the_page_quotes_the_policy_as_it_is():
    [quoted] = [
        parse_document(block.text, "the page").data
        for block in blocks((ROOT / "docs/guides/support-service.md").read_text())
        if block.kind == "yaml" and not block.file
    ]
    policy = parse_document((EXAMPLE / "tipstaff.yaml").read_text(), "the example").data
    assert quoted == {
        "remember": policy["remember"],
        "rules": [rule for rule in policy["rules"] if ".total" in rule.get("unless", "")],
        "budgets": {"one_refund": policy["budgets"]["one_refund"]},
    }
