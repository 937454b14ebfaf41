"""What a budget counts, and what a call that is over it meets."""

import time
from decimal import Decimal, localcontext

import pytest

from tests.support.cli_run import tipstaff
from tests.support.fake_secrets import GITHUB, SECRET
from tests.support.recording import Tools, records
from tipstaff import Answer, Governor, PolicyError, PolicyWarning
from tipstaff._state import retention

pytestmark = pytest.mark.filterwarnings("ignore:.*a restart refills")
START = 1_900_000_000.0


class Till(Tools):
    def __init__(self, policy=None, approver=None, state="memory", **budget):
        budgets = {"refunds": {"tools": "pay", "sum": "n", "max": 100, **budget}}
        budgets["refunds"] = {key: value for key, value in budgets["refunds"].items() if value is not None}
        policy = {"tier": "autonomous", "spin": {"exempt": "*"}, "budgets": budgets, **(policy or {})}
        super().__init__(Governor.from_dict(policy, approver=approver, state=state), session="s")

    def pays(self, n, session="s", agent=None, **args):
        before = len(self.ran)
        self.call("pay", args := {"n": n, **args}, session=session, agent=agent)
        return ("pay", args) in self.ran[before:]

    def at(self, seconds):
        self.governor._engine.clock = lambda: START + seconds
        return self

    @property
    def paid(self):
        return [args["n"] for _, args in self.ran]


def test_a_call_is_over_where_it_would_take_the_total_above_the_max():
    till = Till()
    assert [till.pays(n) for n in (60, 41, 40, 0, 0.01)] == [True, False, True, True, False]
    assert records(till.governor, "step", "source")[1] == ("deny", "budget:refunds")


def test_without_sum_it_counts_the_calls_of_all_its_tools():
    till = Till(tools=["send_*", "send_mail", "post"], sum=None, max=3)
    names = ["send_mail", "look", "Send_SMS", "post", "post", "look"]
    assert [till.step(name) for name in names] == ["ran"] * 4 + ["deny", "ran"]


def test_amounts_are_exact_decimals_whatever_the_programs_context():
    till = Till(max="1000000.3")
    with localcontext(prec=2):
        amounts = [1_000_000, 0.1, "0.1", Decimal("0.1"), 1e-30]
        assert [till.pays(n) for n in amounts] == [True] * 4 + [False]


@pytest.mark.parametrize(
    "amount",
    [-1, None, "ten", "", True, float("nan"), float("inf"), "1e9999", {}, [], [1, -1], SECRET, object()],
)
def test_an_amount_that_cannot_be_added_is_over(amount):
    till = Till()
    assert "`n` is missing, negative or not a number" in str(till.call("pay", {"n": amount}))
    assert (till.step("pay"), till.pays(100), till.pays(1)) == ("deny", True, False)


def test_the_amounts_of_a_list_are_added_up():
    till = Till()
    assert [till.pays(n) for n in ([50, 51], [50, 50], 1)] == [False, True, False]


def test_a_call_that_failed_counts_and_a_refusal_or_a_check_does_not():
    def fail(n):
        raise OSError

    till = Till({"rules": [{"deny": "pay", "when": {"n": 7}}, {"ask": "pay", "when": {"n": 8}}]})
    with pytest.raises(OSError):
        till.governor.call("pay", fail, {"n": 60}, session="s")
    assert [till.governor.check("pay", {"n": n}, session="s").verdict for n in (40, 40, 41)] == [
        "allow",
        "allow",
        "deny",
    ]
    assert [till.pays(n) for n in (7, 8, 40, 1)] == [False, False, True, False]


def test_when_and_agents_narrow_it_and_a_doubt_counts():
    till = Till(when={"tier": {"gt": 1}}, agents=["shop-*"])
    assert till.pays(500, agent="shop-1", tier=1) and till.pays(500, agent="other", tier=2)
    assert till.pays(60, agent="shop-1", tier="high") and not till.pays(60, agent="shop-1", tier=2)


@pytest.mark.parametrize(
    ("per", "paid"),
    [
        ("session", [60, 62, 63]),
        ("agent", [60, 61]),
        ("all", [60]),
        ("context.user", [60, 63]),
        ("args.to", [60, 62]),
        (["context.user", "args.to"], [60, 62, 63]),
    ],
)
def test_per_says_who_shares_a_total(per, paid):
    till = Till(per=per)
    for session, user in ("s", "ann"), ("t", "ann"), ("u", "bob"):
        till.governor.session(session, context={"user": user})
    for n, session, agent, to in (60, "s", "a", 1), (61, "s", "b", 1), (62, "t", "a", 2), (63, "u", "a", 1):
        till.pays(n, session, agent, to=to)
    assert till.paid == paid


@pytest.mark.parametrize(
    "keys", [("Ann@X.example", " ann@x.EXAMPLE\n"), (7, "7.0"), ("007", 7.0), ("1e1", "10")]
)
def test_a_key_ignores_case_space_and_the_spelling_of_a_number(keys):
    till = Till(per="args.to")
    assert [till.pays(60, to=key) for key in (*keys, "other")] == [True, False, True]


@pytest.mark.parametrize("key", [None, "", " ", [], {}, SECRET, ["a", None], list(range(251))])
def test_a_key_that_is_missing_or_unreadable_is_over(key):
    till = Till(per="args.to")
    assert not till.pays(1, to=key) and not till.pays(1) and not Till(per="context.user").pays(1)


def test_a_list_charges_each_of_its_items_or_none():
    till = Till(per="args.to", sum=None, max=1)
    lists = [["a", "b"], ["c", "B"], ["d", "d"], "c"]
    assert [till.pays(0, to=to) for to in lists] == [True, False, False, True]


def test_a_call_under_two_budgets_spends_both_or_neither():
    budgets = {"money": {"tools": "pay", "sum": "n", "max": 100}, "calls": {"tools": "pay", "max": 2}}
    till = Till({"budgets": budgets})
    assert [till.pays(n) for n in (500, 500, 1, 1, 1)] == [False, False, True, True, False]


def test_the_window_slides_and_a_refusal_says_when_the_call_will_fit(durable_url):
    till = Till(within="1d", state=durable_url, reason="Enough for today.")
    assert all(till.at(hour * 3600).pays(25) for hour in (0, 1, 2, 3))
    refusal = till.at(4 * 3600).call("pay", {"n": 60})
    assert "Enough for today. The budget refunds frees up for this call in 22 hours." in str(refusal)
    assert (
        "100 of 100 spent so far, this call adds 60, room at 2030-03-18 19:46:40 UTC" in refusal.decision.rule
    )
    assert (till.at(26 * 3600 - 1).pays(60), till.at(26 * 3600).pays(60)) == (False, True)


@pytest.mark.parametrize(
    ("budget", "amount", "told"),
    [
        ({"within": "1d"}, 101, "waiting will not help"),
        ({}, 1, "does not free up in this session"),
        ({"per": "all"}, 1, "until a person resets it"),
    ],
)
def test_a_refusal_says_when_waiting_will_not_help(budget, amount, told):
    till = Till(**budget)
    assert till.pays(100) and told in str(till.call("pay", {"n": amount}))


def test_a_clock_that_goes_back_frees_nothing(durable_url):
    till = Till(within="1h", state=durable_url)
    assert [till.at(second).pays(40) for second in (7200, 0, 1, 7201)] == [True, True, False, False]


def test_totals_belong_to_the_name_and_survive_edits_and_idleness(durable_url, monkeypatch):
    assert Till(state=durable_url, within="1h").pays(60)
    later = time.time() + retention.IDLE_SECONDS + 120
    monkeypatch.setattr(time, "time", lambda: later)
    edited = Till(state=durable_url, max=150, within="7d", tools=["pay", "refund"])
    assert [edited.pays(n) for n in (91, 90, 1)] == [False, True, False]


@pytest.mark.parametrize(
    ("per", "refilled"), [("session", True), (["agent", "session"], True), ("agent", False)]
)
def test_the_end_of_a_session_clears_only_what_is_per_session(per, refilled):
    till = Till(per=per)
    till.pays(100)
    till.governor.session("s").end()
    assert till.pays(100) == refilled


def test_the_memory_store_warns_of_a_budget_that_a_restart_refills(durable_url, recwarn):
    Till()
    Till(per="all", state=durable_url)
    assert not [each for each in recwarn if each.category is PolicyWarning]
    with pytest.warns(PolicyWarning, match="a restart refills the budget 'refunds'"):
        Till(per="all")


@pytest.mark.parametrize(("over", "step"), [("deny", "deny"), ("ask", "firm_ask")])
def test_it_holds_against_every_allow_and_does_not_count_towards_the_rate_limit(over, step):
    till = Till({"auto_approve": True, "rules": [{"allow": "pay", "priority": 1}]}, over=over)
    assert {till.step("pay", {"n": 101 + n}) for n in range(12)} == {step}
    assert till.pays(100)


def test_room_in_a_budget_allows_nothing():
    assert Till({"tier": "supervised"}).step("pay", {"n": 1}) == "tier"


def test_in_observe_mode_an_overrun_runs_and_is_spent():
    till = Till({"mode": "observe"})
    assert till.pays(150) and till.pays(1)
    assert records(till.governor, "verdict") == [("deny",), ("deny",)]
    assert "150 of 100 spent so far" in records(till.governor)[1]["rule"]


def test_an_approver_sees_the_total_and_an_approved_call_counts():
    asked = []
    till = Till(over="ask", approver=lambda request: asked.append(request.reasons[0]) or len(asked) == 1)
    assert [till.pays(n) for n in (90, 20, 5)] == [True, True, False]
    assert "90 of 100 spent so far, this call adds 20" in asked[0] and "110 of 100 spent" in asked[1]


def test_an_approval_for_the_session_never_answers_a_budget():
    asked = []
    till = Till(over="ask", approver=lambda request: asked.append(1) or Answer(True, for_session=True))
    assert ([till.pays(101) for _ in range(3)], len(asked)) == ([True] * 3, 3)


def test_a_person_is_asked_again_where_the_total_has_risen():
    def approver(request):
        asked.append(request.reasons[0])
        return len(asked) == 1 and till.pays(10)

    asked, till = [], Till(over="ask", approver=approver)
    assert (till.pays(101), till.paid, len(asked)) == (False, [10], 2)
    assert "(at most" in asked[0] and "; 0 of 100" in asked[0] and "; 10 of 100" in asked[1]


def test_a_budget_that_fills_while_a_person_thinks_stops_the_approved_call():
    till = Till({"rules": [{"ask": "pay", "when": {"n": 60}}]}, approver=lambda request: till.pays(50))
    assert (till.pays(60), till.paid) == (False, [50])


@pytest.mark.parametrize(("edited", "paid"), [(30, [30, 70]), (101, [70]), (-5, [70])])
def test_an_edited_amount_is_judged_and_spent_anew(edited, paid):
    asking = {"rules": [{"ask": "pay", "when": {"n": 60}}]}
    till = Till(asking, approver=lambda request: Answer(True, args={"n": edited}))
    till.pays(60), till.pays(70)
    assert till.paid == paid


@pytest.mark.parametrize(
    ("budget", "problem"),
    [
        ({"max": -1}, "'max' needs a number"),
        ({"max": "lots"}, "'max' needs a number"),
        ({"max": True}, "'max' needs a number"),
        ({"max": None}, "max"),
        ({"per": "sesion"}, "did you mean 'session'"),
        ({"per": "customer"}, "context.NAME"),
        ({"within": "1 week"}, "such as 30s"),
        ({"within": "0s"}, "such as 30s"),
        ({"over": "allow"}, "deny"),
        ({"tools": []}, "tools"),
        ({"agents": []}, "'agents' is empty"),
    ],
)
def test_a_wrong_setting_is_a_load_error(budget, problem):
    with pytest.raises(PolicyError, match=problem):
        Till(**budget)


def test_the_command_lists_totals_and_a_reset_is_audited(app, durable_url, monkeypatch):
    monkeypatch.setenv("TIPSTAFF_STATE", durable_url)
    (app / "tipstaff.yaml").write_text(
        "tier: autonomous\nclassification: {detect: {secret: {arguments: allow}}}\nbudgets:\n"
        "  daily: {tools: pay, sum: n, max: 100, per: args.to, within: 1d}\n"
        "  calls: {tools: pay, max: 9}\n"
    )
    tools = Tools(Governor.from_file("tipstaff.yaml"), session="s")
    for n, to in (99.5, "ann"), (0.5, "Ann"), (1, f"\x1b[2J {GITHUB}"):
        assert tools.step("pay", {"n": n, "to": to}) == "ran"
    totals = tipstaff("budgets", "--json").json
    assert [(each["budget"], each["spent"], each["max"], each["within"]) for each in totals] == [
        ("calls", "3", "9", None),
        ("daily", "1", "100", "1d"),
        ("daily", "100", "100", "1d"),
    ]
    table = tipstaff("budgets").out
    assert "session=s" in table and GITHUB not in table and "\x1b" not in table
    explained = tipstaff("explain", "pay", "--args", '{"n": 1, "to": "ann"}', "--session", "s").out
    assert explained.startswith("deny") and "the budget calls has room: 3 of 9" in explained

    assert "did you mean 'daily'" in tipstaff("budgets", "reset", "dayly").err
    for wrong in "args.to=bob", "":
        assert "0 totals of daily" in tipstaff("budgets", "reset", "daily", "--for", wrong).err
    assert tipstaff("budgets", "reset", "daily", "--for", "args.to=ann", "--by", "dan").code == 0
    assert [each["spent"] for each in tipstaff("budgets", "--json").json] == ["3", "1"]
    assert tipstaff("budgets", "reset", "daily", "--by", "carol").code == 0
    assert [each["budget"] for each in tipstaff("budgets", "--json").json] == ["calls"]
    assert tools.step("pay", {"n": 100, "to": "ann"}) == "ran"
    events = [line for line in tipstaff("log", "--all", "--json").json_lines if line["kind"] == "event"]
    assert [(each["event"], each["by"], str(each["detail"]["only"]).lower()) for each in events] == [
        ("budget-reset", "dan", "args.to=ann"),
        ("budget-reset", "carol", "none"),
    ]
    assert tipstaff("audit", "verify").code == 0
