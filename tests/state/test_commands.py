"""`pause`, `resume`, `approvals` and `state move`."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.cli_run import tipstaff
from tests.support.passages import passages
from tests.support.postgres import PASSWORD
from tests.support.recording import Tools, records
from tests.support.watch import Watch
from tipstaff import Governor
from tipstaff._state.opening import default_url, open_store

POLICY = """
tier: autonomous
rules: [{ask: refund, reason: Money leaves.}]
approvals: {via: [queue], timeout: 30}
"""


@pytest.fixture
def tools(app):
    (app / "tipstaff.yaml").write_text(POLICY)
    return Tools(Governor.from_file("tipstaff.yaml"), agent="checkout-bot", session="s")


@pytest.fixture
def ask(tools):
    """Starts a refund, and gives its request's id and its future result."""

    def ask(**args):
        result = threads.submit(tools.call, "refund", args)
        result.add_done_callback(watch.wake)
        waiting = watch.until(lambda: result.done() or tipstaff("approvals", "--json").json)
        assert not result.done()
        return waiting[0]["id"], result

    watch = Watch(tools.governor._engine.store)
    with ThreadPoolExecutor() as threads:
        yield ask


def test_resuming_one_agent_says_when_all_are_paused(tools):
    tools.step("quote")
    assert tipstaff("pause", "checkout-bot") == (0, "Agent 'checkout-bot' is paused.\n", "")
    assert tipstaff("pause", "--all", "--json").json == {"paused": ["*", "checkout-bot"]}
    still = "Agent 'checkout-bot' is still paused by `pause --all`; run `tipstaff resume --all`.\n"
    assert (tipstaff("resume", "checkout-bot"), tools.step("quote")) == ((1, still, ""), "paused")
    tipstaff("resume", "--all")
    assert (tipstaff("pause", "--list").out, tools.step("quote")) == (
        "No agent is paused.\n"
        "That leaves out the org's pauses and `enabled: false`, which `tipstaff explain` shows.\n",
        "ran",
    )


def test_resuming_all_names_those_that_stay_paused(tools):
    tipstaff("pause", "--all")
    tipstaff("pause", "checkout-bot")
    assert "'checkout-bot' is still paused by name" in tipstaff("resume", "--all").out
    assert tools.step("quote") == "paused"


def test_pausing_a_misspelt_agent_says_so(tools):
    tools.step("quote")
    assert "did you mean 'checkout-bot'?" in tipstaff("pause", "chekout-bot").out


def test_the_kill_switch_works_while_the_policy_is_broken(app):
    (app / "tipstaff.yaml").write_text("rules: [")
    assert tipstaff("pause", "--all", "--by", "ann").code == 0
    assert [(line["event"], line["by"]) for line in tipstaff("log", "--json").json_lines] == [
        ("pause", "ann")
    ]


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("pause", "name one agent"),
        ("resume bot --all", "name one agent"),
        ("pause bot --list", "--list takes"),
        ("pause bot --state memory", "no other process"),
        ("pause bot --policy absent.yaml", "no such file"),
        ("approvals approve nothing", "no request 'nothing'"),
        ("approvals approve id --args [1]", "JSON object"),
        ("approvals approve id --args {", "not JSON"),
        ("approvals --state memory list", "no other process"),
        ("approvals --policy absent.yaml show id", "absent.yaml: no such file"),
        ("state move sqlite:///other.db", "from SQLite to PostgreSQL"),
    ],
)
def test_bad_input_gets_one_line(tools, app, command, cause):
    code, out, err = tipstaff(*command.split())
    assert (code, out, err.count("\n"), cause in err) == (2, "", 1, True)
    assert not (app / ".tipstaff").exists()


def test_a_request_is_shown_and_approved_from_another_process(tools, ask):
    id, result = ask(amount=250, note="\x1b[2J\u202e" + "long " * 100)
    listed, shown = tipstaff("approvals").out, tipstaff("approvals", "show", id).out
    assert listed == tipstaff("approvals", "list").out
    assert id in listed and "Money leaves." in shown and "long " * 100 in shown
    assert (listed + shown).replace("\n", "").isprintable()
    command = [sys.executable, "-m", "tipstaff", "approvals", "approve", id, "--by", "ann"]
    subprocess.run(command, check=True, capture_output=True)
    assert (result.result(), len(tools.ran)) == ("done", 1)
    assert records(tools.governor, "approval", "approver")[-1] == ("approved", "ann")
    assert tipstaff("approvals", "reject", id) == (
        1,
        f"Too late: request {id} was already approved by ann.\n",
        "",
    )
    assert tipstaff("approvals").out == "No requests are waiting.\n"


def test_a_rejection_reaches_the_model_with_its_note(tools, ask):
    id, result = ask(amount=250)
    assert (
        tipstaff("approvals", "reject", id, "--note", "Ask for a receipt.", "--json").json["status"]
        == "rejected"
    )
    assert ("Ask for a receipt." in str(result.result()), tools.ran) == (True, [])


def test_an_approval_can_change_the_arguments(tools, ask):
    id, result = ask(amount=250, order="a")
    misspelt = tipstaff("approvals", "approve", id, "--args", '{"amout": 20}')
    assert (misspelt.code, "did you mean 'amount'?" in misspelt.err) == (2, True)
    assert "Approved refund" in tipstaff("approvals", "approve", id, "--args", '{"amount": 20}').out
    assert (result.result(), tools.ran) == ("done", [("refund", {"amount": 20, "order": "a"})])


HOME = {"street": "2 High St", "city": "Cork"}
PARCELS = [{"to": HOME, "kilos": 2}, {"voucher": "v1"}]


@pytest.mark.parametrize(
    ("changes", "problem"),
    [
        ({"home": {"street": "3 High St"}}, "'home' is replaced whole, so give its 'city' too"),
        ({"home": {}}, "give its 'city', 'street' too"),
        ({"home": {"street": "x", "ctiy": "York"}}, "no argument 'home.ctiy'; did you mean 'city'?"),
        ({"home": {**HOME, "floor": 2}}, "no argument 'home.floor'; it has city, street"),
        ({"parcels": [{"to": HOME}]}, "'parcels' is replaced whole, so give its 'kilos' too"),
        ({"parcels": [{"to": {"city": "York"}, "kilos": 2}]}, "'parcels.to' is replaced whole"),
    ],
)
def test_a_change_that_drops_or_adds_a_nested_name_leaves_the_request_open(tools, ask, changes, problem):
    id, result = ask(home=HOME, parcels=PARCELS)
    refused = tipstaff("approvals", "approve", id, "--args", json.dumps(changes))
    retried = tipstaff("approvals", "approve", id)
    assert (refused.code, retried.code, result.result()) == (2, 0, "done")
    assert problem in refused.err
    assert tools.ran == [("refund", {"home": HOME, "parcels": PARCELS})]


@pytest.mark.parametrize(
    "changes",
    [
        {"home": {"city": "York", "street": None}},
        {"home": None},
        {"parcels": [{"voucher": "v2"}, {"voucher": "v3"}, {"kilos": 1, "to": HOME}]},
        {"parcels": []},
        {"unset": {"any": 1}, "empty": {"any": 2}},
    ],
)
def test_a_nested_change_runs_as_it_was_typed(tools, ask, changes):
    shown = {"home": HOME, "parcels": PARCELS, "unset": None, "empty": {}}
    id, result = ask(**shown)
    tipstaff("approvals", "approve", id, "--args", json.dumps(changes))
    assert (result.result(), tools.ran) == ("done", [("refund", shown | changes)])


def test_an_approval_can_last_for_the_session(tools, ask):
    id, result = ask(amount=250)
    tipstaff("approvals", "approve", id, "--for-session")
    assert (result.result(), tools.step("refund", {"amount": 250})) == ("done", "ran")


def test_a_store_moves_to_postgresql_with_its_log_still_verifying(tools, app, postgres_url):
    tools.governor.session("s").trust("Mail ann@example.com")
    tools.governor.session("s").scope(deny_tools=["export"])
    tipstaff("audit", "prune", "--before", "0s")
    tools.step("quote", {"item": "é\0"})
    tipstaff("pause", "rogue")
    old, new = open_store(default_url(app)), open_store(postgres_url)
    head, lines = tipstaff("audit", "head").out, tipstaff("log", "--json").json_lines
    moved = tipstaff("state", "move", postgres_url)
    assert (moved.code, PASSWORD in moved.out) == (0, False)
    assert tipstaff("log", "--json", "--state", postgres_url).json_lines[:-1] == lines
    assert passages(new, "s") == passages(old, "s") != ()
    there = Tools(Governor.from_file("tipstaff.yaml", state=postgres_url), session="s")
    assert [there.step("export"), there.step("quote", agent="rogue"), there.step("quote")] == [
        "deny",
        "paused",
        "ran",
    ]
    assert tipstaff("audit", "verify", "--state", postgres_url, "--head", head).code == 0
    assert "already moved" in tipstaff("state", "move", postgres_url).err


def test_a_move_takes_totals_and_records_along_and_never_mixes_two_totals(app, postgres_url):
    (app / "tipstaff.yaml").write_text(
        "remember: {order: {from: look, key: result.id}}\n"
        "rules: [{allow: look}, {allow: pay, if: args.id in seen.order}]\n"
        "budgets: {daily: {tools: pay, sum: n, max: 100, per: all}}\n"
    )
    here = Tools(Governor.from_file("tipstaff.yaml"), session="s")
    there = Tools(Governor.from_file("tipstaff.yaml", state=postgres_url), session="t")
    for tools in here, there:
        assert (tools.step("look", result={"id": 1}), tools.step("pay", {"id": 1, "n": 60})) == ("ran", "ran")
    assert "already has totals of the budget 'daily'" in tipstaff("state", "move", postgres_url).err
    tipstaff("budgets", "reset", "daily", "--state", postgres_url)
    assert tipstaff("state", "move", postgres_url).code == 0
    assert [there.step("pay", {"id": 1, "n": n}, session="s") for n in (41, 40)] == ["deny", "ran"]


def test_a_move_that_would_lose_a_sessions_limits_moves_nothing(tools, postgres_url):
    tools.governor.session("s").scope(deny_tools=["export"])
    tools.step("quote")
    Tools(Governor.from_file("tipstaff.yaml", state=postgres_url), session="s").step("quote")
    before = tipstaff("audit", "head", "--state", postgres_url)
    assert "already has a session 's'" in tipstaff("state", "move", postgres_url).err
    assert tipstaff("audit", "head", "--state", postgres_url) == before


def test_a_move_of_records_that_another_move_brought_moves_nothing(tools, app, postgres_url):
    tools.step("quote")
    console = f"sqlite:///{app}/console.db"
    open_store(console).log.take_in(open_store(default_url(app)).log.after(None).records)
    assert tipstaff("state", "move", postgres_url, "--state", console).code == 0
    before = tipstaff("audit", "head", "--state", postgres_url)
    code, _, err = tipstaff("state", "move", postgres_url)
    assert (code, err.count("\n"), "already has some of these records" in err) == (2, 1, True)
    assert tipstaff("audit", "head", "--state", postgres_url) == before
