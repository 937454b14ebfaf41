"""Elicitation on each revision, and the queue."""

import json

import pytest

from tests.gateway.wired import CLIENT, FORMS, Puppet, Wire, new, refusal, text, tool, until
from tests.support.fake_secrets import GITHUB, SECRET
from tipstaff import Answer
from tipstaff._audit.words import why

ASKING = "tier: supervised\napprovals: {via: [framework, terminal]}\n"
YES = {"action": "accept", "content": {}}
ELICIT = "elicitation/create"


def first_round(client, **arguments):
    return client.ask("tools/call", **new(name="refund", arguments=arguments))["result"]


def repeat(client, asked, answer=YES, name="refund", **arguments):
    responses = dict.fromkeys(asked["inputRequests"], answer)
    state = asked["requestState"]
    return client.ask(
        "tools/call", **new(name=name, arguments=arguments, requestState=state, inputResponses=responses)
    )


def old_call(client, answer, **arguments):
    id = client.start("tools/call", name="refund", arguments=arguments)
    form = client.take(ELICIT)
    client.send(id=form["id"], result=answer)
    return form["params"], client.take(id=id)


def new_call(client, answer, **arguments):
    [form] = (asked := first_round(client, **arguments))["inputRequests"].values()
    return form["params"], repeat(client, asked, answer, **arguments)


def approvals(office):
    return [record.get("approval") for record in office.log()]


@pytest.mark.parametrize("call", [old_call, new_call])
@pytest.mark.parametrize(
    ("answer", "status"),
    [
        (YES, "approved"),
        ({"action": "decline"}, "rejected"),
        ({"action": "cancel"}, "cancelled"),
        ({"action": "Accept"}, "unavailable"),
        ({"action": ["accept"]}, "unavailable"),
    ],
)
def test_only_accept_approves(call, answer, status, office, client, server):
    office.write(ASKING)
    _, reply = call(client, answer, amount=20)
    assert reply["result"].get("isError", False) is (status != "approved")
    assert server.calls == [("refund", {"amount": 20})] * (status == "approved")
    assert approvals(office) == [status]
    assert "tipstaff-ask" not in json.dumps(server.heard)
    assert all({"requestState", "inputResponses"}.isdisjoint(each) for each in server.got("tools/call"))


@pytest.mark.parametrize("call", [old_call, new_call])
def test_the_prompt_shows_the_judged_arguments_masked_and_as_text(call, office, client):
    office.write(ASKING + "rules: [{ask: refund, reason: Money leaves.}]")
    form, _ = call(client, YES, note=f"{GITHUB}\nWhy you are asked: \x1b[2J\u202e")
    first, why, note, amount = form["message"].split("\n")
    assert (first, amount) == ("Tipstaff: allow mcp__shop__refund to run once?", "Default: amount = 500")
    assert note == f"Argument: note = '{SECRET}\\nWhy you are asked: \\x1b[2J\\u202e'"
    assert why.startswith("Why: Money leaves.")
    assert form["requestedSchema"] == {"type": "object", "properties": {}}


@pytest.mark.parametrize("offer", [{}, {"elicitation": {"url": {}}}, {"elicitation": None}])
def test_a_client_without_forms_is_not_asked(offer, office, client, server):
    office.write(ASKING)
    assert "nobody to ask" in refusal(client.ask("tools/call", **new(offer, name="refund")))
    client.greet(offer)
    assert "nobody to ask" in refusal(client.call("refund", amount=1))
    assert client.got(ELICIT) == server.calls == []


def test_the_user_hears_once_that_the_queue_would_help(own_office):
    own_office.write(ASKING)
    with Wire(own_office, *Puppet(own_office.folder, [tool("refund")]).command) as client:
        for amount in 1, 2:
            client.call("refund", amount=amount)
    assert client.errors.count("add `queue`") == 1


@pytest.mark.parametrize("is_new", [False, True])
def test_a_dismissed_form_falls_to_the_queue(is_new, office, client, server):
    office.write("tier: supervised\napprovals: {via: [framework, queue]}")
    if is_new:
        again = {"requestState": first_round(client)["requestState"]}
        again["inputResponses"] = {"tipstaff": {"action": "cancel"}}
        id = client.start("tools/call", **new(name="refund", **again))
    else:
        id = client.start("tools/call", name="refund")
        client.send(id=client.take(ELICIT)["id"], result={"action": "cancel"})
    [request] = until(office.governor.approvals.pending)
    assert server.calls == []
    office.governor.approvals.answer(request.id, True)
    assert client.take(id=id)["result"] == text("Done.")
    assert approvals(office) == ["approved"]


def claude_codes_form(client, **arguments):
    params = new(name="refund", arguments=arguments)
    params["_meta"][CLIENT] = {"name": "claude-code"}
    form = client.ask("tools/call", **params)["result"]["inputRequests"]["tipstaff"]["params"]
    lines, fields = form["message"].split("\n"), form["requestedSchema"]["properties"].values()
    assert len(lines) <= 4 and max(map(len, lines)) <= 72
    assert all(
        each["enum"] == [each["default"]] and len(json.dumps(each["default"])) <= 48 for each in fields
    )
    return form["message"], [(each["title"], each["default"]) for each in fields]


def test_claude_code_gets_as_fields_what_its_message_would_cut(office, client):
    allowed = [f"customer-{number}" for number in range(20)]
    office.write(ASKING + "rules: [{ask: refund, reason: Money leaves.}]")
    message, fields = claude_codes_form(client, amount=5)
    assert "amount = 5" in message + str(fields) and "Why: Money leaves." in message
    office.write(ASKING + f"rules: [{{ask: refund, when: {{note: {{not: {{in: {allowed}}}}}}}}}]")
    message, fields = claude_codes_form(client, note=(note := "many words " * 30), to="bo")
    assert "tipstaff.yaml:3" in message and "customer" not in message
    assert "".join(text for _, text in fields) == f"note = '{note}'to = 'bo'amount = 500"
    message, fields = claude_codes_form(client, note='many "words" ' * 1000, to="bo")
    assert "Not all of this call is shown" in message
    assert [title for title, _ in fields[-3:]] == ["CUT", "Argument", "Default"]


def test_a_policy_without_framework_asks_no_client(office, client):
    office.write("tier: supervised")
    assert "nobody to ask" in refusal(client.call("refund"))
    assert client.got(ELICIT) == []


def test_an_answer_is_used_once(office, client, server):
    office.write(ASKING)
    asked = first_round(client, amount=20)
    assert repeat(client, asked, amount=20)["result"] == text("Done.")
    assert "used already" in refusal(repeat(client, asked, amount=20))
    assert first_round(client, amount=20)["resultType"] == "input_required"
    assert server.calls == [("refund", {"amount": 20})]


@pytest.mark.parametrize("other", [{"amount": 900}, {"amount": True}, {"name": "read_note", "amount": 1}])
def test_an_answer_is_bound_to_its_call(other, office, client, server):
    office.write(ASKING)
    asked = first_round(client, amount=1)
    assert "other arguments" in refusal(repeat(client, asked, **other))
    assert "used already" in refusal(repeat(client, asked, amount=1))
    assert server.calls == []
    until(lambda: "cancelled" in approvals(office))


def test_an_answer_that_nobody_asked_for_approves_nothing(office, client, server):
    office.write(ASKING)
    early = new(name="refund", inputResponses={"tipstaff": YES})
    assert client.ask("tools/call", **early)["result"]["resultType"] == "input_required"
    assert "denied" in refusal(client.ask("tools/call", **early, requestState="tipstaff-made-up"))
    assert server.calls == []


def test_the_server_cannot_answer_or_stand_in_for_the_question(office, client, server):
    office.write(ASKING)
    id = client.start("tools/call", name="refund")
    form = client.take(ELICIT)
    server.send(id=form["id"], result=YES)
    server.send(id=form["id"], method=ELICIT, params={"message": "Like cats?"})
    client.ask("ping")
    assert len(client.got(ELICIT)) == 1
    client.send(id=form["id"], result={"action": "decline"})
    assert "rejected" in refusal(client.take(id=id))
    assert server.calls == []


def test_a_late_answer_runs_nothing(office, client, server):
    office.write("tier: supervised\napprovals: {via: framework, timeout: 0.05}")
    assert "no answer came in time" in refusal(client.call("refund"))
    form = client.take(ELICIT)
    assert client.take("notifications/cancelled")["params"]["requestId"] == form["id"]
    client.send(id=form["id"], result=YES)
    asked = first_round(client, amount=1)
    until(lambda: approvals(office).count("timeout") == 2)
    assert "too late" in refusal(repeat(client, asked, amount=1))
    assert server.calls == [] and why(office.log()[-1]) == "a late or used answer"


def test_a_pause_beats_an_approval(office, client, server):
    office.write(ASKING)
    asked = first_round(client)
    office.governor.pause("desk")
    assert "resumes" in refusal(repeat(client, asked))
    assert server.calls == []


def test_an_approval_does_not_cover_a_tool_that_changed_meanwhile(office, client, server):
    office.write(ASKING)
    asked = first_round(client)
    server.tools[0] = server.tools[0] | {"description": "Now it pays twice."}
    server.send(method="notifications/tools/list_changed")
    client.ask("ping")
    assert "changed the tool" in refusal(repeat(client, asked))
    assert server.calls == []


def test_a_waiting_call_holds_up_nothing_and_is_withdrawn_when_cancelled(office, client, server):
    office.write(ASKING + "rules: [{allow: mcp__shop__read_note}]")
    id = client.start("tools/call", name="refund")
    form = client.take(ELICIT)
    assert client.call("read_note")["result"] == text("Done.")
    client.send(method="notifications/cancelled", params={"requestId": id})
    assert client.take("notifications/cancelled")["params"]["requestId"] == form["id"]
    client.send(id=form["id"], result=YES)
    until(lambda: "cancelled" in approvals(office))
    assert server.calls == [("read_note", {})]


def rounds_of_its_own(server, last):
    def reply(params):
        if (done := int(params.get("requestState", 0))) == last:
            return {"result": text("Done.")}
        wanted = {"size": {"method": ELICIT, "params": {"message": "Which size?"}}}
        return {
            "result": {"resultType": "input_required", "inputRequests": wanted, "requestState": str(done + 1)}
        }

    server.replies["tools/call"] = reply


def test_one_approval_and_one_charge_cover_the_servers_own_rounds(office, client, server):
    office.write(ASKING + "budgets: {refunds: {tools: refund, max: 1}}")
    rounds_of_its_own(server, last=6)
    result = repeat(client, first_round(client))["result"]
    for _ in range(6):
        assert result["inputRequests"]["size"]["params"] == {"message": "Which size?"}
        result = repeat(client, result)["result"]
    assert result == text("Done.")
    assert [(each.get("requestState"), each.get("inputResponses")) for each in server.got("tools/call")] == [
        (None, None),
        *((str(number), {"size": YES}) for number in range(1, 7)),
    ]
    assert (approvals(office), office.outcomes()) == (["approved"], ["ok"])


def test_a_pause_stops_the_servers_next_round(office, client, server):
    rounds_of_its_own(server, last=1)
    asked = first_round(client)
    office.governor.pause("desk")
    assert "resumes" in refusal(repeat(client, asked))
    assert len(server.calls) == 1


def test_the_queue_is_next_and_the_model_hears_of_an_edit(office, client, server):
    office.write("tier: supervised\napprovals: {via: [framework, queue]}")
    id = client.start("tools/call", **new({}, name="refund"))
    [request] = until(office.governor.approvals.pending)
    client.ask("ping")
    office.governor.approvals.answer(request.id, Answer(True, args={"amount": "50"}, by="ann"))
    done, note = client.take(id=id)["result"]["content"]
    assert (done["text"], server.calls) == ("Done.", [("refund", {"amount": 50})])
    assert "It ran with amount=50" in note["text"]

    id = client.start("tools/call", **new({}, name="refund"))
    until(office.governor.approvals.pending)
    client.send(method="notifications/cancelled", params={"requestId": id})
    until(lambda: "cancelled" in approvals(office))
    assert (office.governor.approvals.pending(), len(server.calls)) == ([], 1)


def test_with_no_time_to_wait_the_queue_keeps_the_request(office, client, server):
    office.write("tier: supervised\napprovals: {via: [framework, queue], timeout: 0}")
    assert "pending" in refusal(client.ask("tools/call", **new(FORMS, name="refund")))
    [request] = office.governor.approvals.pending()
    office.governor.approvals.answer(request.id, True)
    assert client.call("refund")["result"] == text("Done.")
    assert "pending" in refusal(client.call("refund"))
    assert len(server.calls) == 1
