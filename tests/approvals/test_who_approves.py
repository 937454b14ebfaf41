"""Groups, counts and the requester, in each way of asking."""

from decimal import Decimal

import pytest

from tests.support.cli_run import tipstaff
from tests.support.fake_secrets import GITHUB, SECRET
from tests.support.pausing import Replay, Suspend
from tests.support.recording import records
from tests.support.team import BIG, MANAGERS, RULES, manager, policy, shop
from tipstaff import Answer, Governor, PolicyError, TipstaffError, ToolDenied
from tipstaff._approvals import terminal
from tipstaff.integration import ToolGate

ANN, BOB = manager("ann"), manager("bob")
NOT_COUNTED = [
    (Answer(True, groups=["managers"]), "must say who"),
    (manager("  "), "must say who"),
    (Answer(True, by="ian", groups=["interns"]), "ian is not in the group managers"),
    (Answer(True, by="ian"), "ian is not in the group managers"),
    (manager(" CLEO "), "CLEO made the request"),
    (manager(" ANN"), "ANN has approved already"),
]


def queued(tools, tool="refund", args=BIG):
    assert "pending" in str(tools.call(tool, args))
    return tools.governor.approvals.pending()[-1].id


@pytest.mark.parametrize(("answer", "why"), NOT_COUNTED)
def test_an_approval_that_may_not_count_leaves_the_request_open(answer, why):
    tools = shop()
    approvals, id = tools.governor.approvals, queued(tools)
    approvals.answer(id, ANN)
    with pytest.raises(TipstaffError, match=why):
        approvals.answer(id, answer)
    assert (queued(tools), tools.ran) == (id, [])
    assert "so far by ann. Waiting for 1 of managers" in approvals.status(id)
    approvals.answer(id, Answer(True, by="bob", groups=(" Managers", "other")))
    assert (tools.step("refund", BIG), approvals.pending()) == ("ran", [])
    assert approvals.status(id) == "Approved by ann, bob. The call ran."


@pytest.mark.parametrize(
    ("answer", "why"), [*NOT_COUNTED, (manager("bob", args={"amount": 1500}), "must still")]
)
def test_an_approver_function_is_held_to_the_same_rules(answer, why):
    tools = shop(approver=lambda request: [ANN, answer])
    assert (why in tools.call("refund", BIG).decision.reason, tools.ran) == (True, [])
    assert len(records(tools.governor)[0]["answers"]) == 2


@pytest.mark.parametrize(
    ("reply", "step"),
    [
        ([ANN, BOB], "ran"),
        ((ANN, BOB, manager("dee")), "ran"),
        ([ANN, BOB, manager("dee", False)], "firm_ask"),
        (Answer(False), "firm_ask"),
        (ANN, "error"),
        (True, "error"),
        ([], "error"),
        ([True, True], "error"),
        ([ANN, Answer(True, by="bob", groups="managers")], "error"),
    ],
)
def test_an_approver_function_may_return_several_answers(reply, step):
    async def approver(request):
        return reply

    assert shop(approver=approver).step("refund", BIG) == step


@pytest.mark.parametrize("rejection", [manager("bob", False), manager("ann", False), Answer(False)])
def test_one_rejection_ends_it_and_the_log_names_everyone(rejection):
    tools = shop()
    approvals, id = tools.governor.approvals, queued(tools)
    approvals.answer(id, ANN)
    approvals.answer(id, rejection)
    with pytest.raises(TipstaffError, match="already rejected"):
        approvals.answer(id, manager("dee"))
    assert ("rejected" in str(tools.call("refund", BIG)), tools.ran) == (True, [])
    by, record = rejection.by or "program", records(tools.governor)[-1]
    assert (record["approval"], record["approver"], record["requests"]) == ("rejected", by, [id])
    assert [(each["by"], each["approved"]) for each in record["answers"]] == [("ann", True), (by, False)]
    events = [row.record for row in tools.governor._engine.store.log.scan() if row.record["kind"] == "event"]
    assert [(each["event"], each["by"], each["detail"]["request"]) for each in events] == [
        ("approve", "ann", id),
        ("reject", by, id),
    ]


def test_an_edit_starts_the_count_again_and_needs_a_fresh_look():
    tools = shop()
    approvals, id = tools.governor.approvals, queued(tools)
    approvals.answer(id, ANN)
    approvals.answer(id, manager("bob", args={"amount": 5000}))
    [edited] = approvals.pending()
    assert (edited.args, queued(tools), tools.ran) == ({"amount": 5000}, edited.id, [])
    with pytest.raises(TipstaffError, match=f"it is now request {edited.id}"):
        approvals.answer(id, manager("dee"))
    with pytest.raises(TipstaffError, match="approved already"):
        approvals.answer(edited.id, BOB)
    approvals.answer(edited.id, ANN)
    assert (tools.step("refund", BIG), tools.ran) == ("ran", [("refund", {"amount": 5000})])
    assert records(tools.governor, "approval", "approver", "requests")[-1] == (
        "edited",
        "bob, ann",
        [id, edited.id],
    )


def test_sending_the_arguments_back_unchanged_is_no_edit():
    tools = shop()
    approvals, id = tools.governor.approvals, queued(tools)
    approvals.answer(id, ANN)
    approvals.answer(id, manager("bob", args=dict(BIG)))
    assert tools.step("refund", BIG) == "ran"


def test_an_edit_keeps_a_masked_secret_and_may_not_show_a_new_one():
    tools, args = shop(classification={"mode": "audit"}), {**BIG, "password": GITHUB}
    approvals, id = tools.governor.approvals, queued(tools, args=args)
    for edit, why in [({**args, "amount": 1500}, "holds a secret"), ({"amount": Decimal(5)}, "plain data")]:
        with pytest.raises(TipstaffError, match=why):
            approvals.answer(id, manager("ann", args=edit))
    approvals.answer(id, manager("ann", args={"amount": 1500, "password": SECRET}))
    approvals.answer(approvals.pending()[0].id, BOB)
    assert (tools.step("refund", args), tools.ran) == ("ran", [("refund", {**args, "amount": 1500})])


def test_one_persons_edit_cannot_get_round_a_rule_that_needs_two():
    rules = [*RULES, {"ask": "refund"}]
    tools = shop(approver=lambda request: manager("ann", args=BIG), rules=rules)
    assert (tools.step("refund", {"amount": 5}), tools.ran) == ("error", [])


def test_every_matching_rule_must_be_met():
    tools = shop(rules=[*RULES, {"ask": "refund", "approvers": {"group": "finance"}}])
    approvals, id = tools.governor.approvals, queued(tools)
    approvals.answer(id, ANN)
    approvals.answer(id, BOB)
    assert (queued(tools), "Waiting for 1 of finance" in approvals.status(id)) == (id, True)
    approvals.answer(id, Answer(True, by="fay", groups=["finance"]))
    assert tools.step("refund", BIG) == "ran"


@pytest.mark.parametrize("loose", [{}, {"auto_approve": True}, {"mode": "observe"}])
@pytest.mark.parametrize("by_budget", [False, True])
def test_nothing_answers_for_the_approvers(loose, by_budget):
    budget = {"tools": "refund", "sum": "amount", "max": 1000, "over": "ask", "approvers": MANAGERS}
    tools = shop(**loose, **({"rules": [], "budgets": {"refunds": budget}} if by_budget else {}))
    id = queued(tools)
    for name in ("ann", "bob"):
        tools.governor.approvals.answer(id, manager(name, for_session=True))
    assert tools.step("refund", BIG) == "ran"
    assert queued(tools) != id


def test_an_approval_does_not_outlive_a_stricter_policy(app):
    def approver(request):
        path.write_text(repr(policy(30, rules=[{"ask": "refund", "approvers": {**MANAGERS, "count": 3}}])))
        return [ANN, BOB]

    (path := app / "tipstaff.yaml").write_text(
        repr(policy(30, rules=[{"ask": "refund", "approvers": MANAGERS}]))
    )
    governor, ran = Governor.from_file(path, approver=approver), []
    with governor.session("s", {"user": "Cleo"}), pytest.raises(ToolDenied):
        governor.call("refund", lambda: ran.append(1), {})
    assert ran == []


@pytest.mark.parametrize("context", [{}, {"user": " "}, {"user": None}, {"user": True}, {"user": ["ann"]}])
def test_an_ask_is_a_deny_where_the_requester_is_unknown(context):
    tools = shop(approver=lambda request: ANN)
    tools.governor.session("s", context)
    assert tools.governor.check("mail", {}, session="s").verdict == "deny"
    assert [tools.step("mail"), tools.step("search")] == ["deny", "ran"]
    assert "whose request" in str(tools.call("mail"))


def test_a_requester_may_be_a_number_or_a_name_that_is_masked():
    for user in (42, "cleo@shop.example"):
        tools = shop(classification={"detect": {"email": "redact"}})
        tools.governor.session("s", {"user": user})
        with pytest.raises(TipstaffError, match="made the request"):
            tools.governor.approvals.answer(queued(tools, "mail", {}), Answer(True, by=str(user)))


def test_a_call_that_a_session_approval_covers_names_the_approver():
    asked = []
    tools = shop(approver=lambda request: asked.append(1) or Answer(True, by="Ann Lee", for_session=True))
    assert [tools.step("mail"), tools.step("mail"), asked] == ["ran", "ran", [1]]
    assert records(tools.governor, "approval", "approver") == [
        ("approved", "Ann Lee"),
        ("remembered", "Ann Lee"),
    ]


def test_a_framework_is_passed_over_for_a_group_and_asks_again_after_the_requester():
    tools, ran = shop(approvals={"via": ["framework", "queue"]}), []
    refund, mail = (
        ToolGate(tools.governor, name, session="s", signals=(Suspend,)) for name in ("refund", "mail")
    )
    with pytest.raises(ToolDenied, match="pending"):
        refund.call(ran.append, BIG, pause=Replay([True], unique=True))
    answers = [Answer(True), Answer(True, by="cleo"), Answer(True, by="ann")]
    for given in range(3):
        with pytest.raises(Suspend):
            mail.call(ran.append, {}, pause=Replay(answers[:given], unique=True))
    mail.call(ran.append, {}, pause=Replay(answers, unique=True))
    assert (ran, records(tools.governor, "approver")[-1]) == ([{}], ("ann",))


def test_the_command_line_takes_names_and_groups(app):
    state = f"sqlite:///{app}/state.db"
    tools = shop(state=state)
    approve = ("approvals", "approve", id := queued(tools), "--state", state, "--by")
    refused = tipstaff(*approve, "ann")
    assert (refused.code, "not in the group managers" in refused.err) == (2, True)
    assert "Waiting for 1 of managers" in tipstaff(*approve, "ann", "--group", "managers").out
    assert "so far by ann" in tipstaff("approvals", "show", id, "--state", state).out
    assert (
        tipstaff(*approve, "bob", "--group", "a", "--group", "managers", "--json").json["status"]
        == "approved"
    )
    assert tools.step("refund", BIG) == "ran"
    assert "The call ran." in tipstaff("approvals", "show", id, "--state", state).out


@pytest.mark.parametrize(
    ("data", "why"),
    [
        ({"rules": [{"allow": "a", "approvers": MANAGERS}]}, "is for an ask"),
        ({"rules": [{"ask": "a", "approvers": None}]}, "is empty"),
        ({"rules": [{"ask": "a", "approvers": {}}]}, "needs a `group`"),
        ({"rules": [{"ask": "a", "approvers": {"group": None, "count": 2}}]}, "needs a `group`"),
        ({"rules": [{"ask": "a", "approvers": {"count": 0}}]}, "count"),
        ({"budgets": {"b": {"tools": "a", "max": 1, "approvers": MANAGERS}}}, "over: ask"),
        ({"approvals": {"requester": "args.user"}}, "context.user"),
        ({"approvals": {"requester": None}}, "context.user"),
    ],
)
def test_what_could_not_work_is_refused_at_load(data, why):
    with pytest.raises(PolicyError, match=why):
        Governor.from_dict(data)


@pytest.mark.parametrize(
    ("login", "tool", "way"),
    [("ann", "mail", "terminal"), ("cleo", "mail", "queue"), ("ann", "refund", "queue")],
)
def test_the_terminal_is_passed_over_for_a_group_and_for_the_requester(monkeypatch, login, tool, way):
    monkeypatch.setenv("LOGNAME", login)
    monkeypatch.setattr(terminal, "is_available", lambda: True)
    monkeypatch.setattr(terminal, "_read", lambda prompt, stop: "y")
    tools = shop(30 if way == "terminal" else 0, approvals={"via": ["terminal", "queue"]})
    tools.call(tool, BIG)
    assert (len(tools.ran), len(tools.governor.approvals.pending())) == (
        (1, 0) if way == "terminal" else (0, 1)
    )
