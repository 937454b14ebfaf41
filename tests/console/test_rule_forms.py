"""The rule pages as plain forms, with no script."""

import html
import json
import re

import pytest
from langchain_core.tools import StructuredTool
from pydantic import BaseModel, create_model

from tests.support.org import eventually, step
from tipstaff._console import rule_words
from tipstaff._console.refusal import Refusal
from tipstaff._console.rule_advice import Reported
from tipstaff._console.rule_draft import Draft
from tipstaff._console.rule_edits import swap, version
from tipstaff._org.document import Row
from tipstaff_langchain import govern


@pytest.fixture
def send(console):
    client, key = console.signed_in()

    def post(path, agree=False, **fields):
        reply = client.post(path, data={"form_key": key, "back": "/rules", **fields})
        return post(path, **fields, confirmed=hidden(reply)["confirmed"]) if agree else reply

    return post


def hidden(reply):
    found = re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', reply.text)
    return {name: html.unescape(value) for name, value in found}


def text(reply):
    return " ".join(html.unescape(re.sub("<[^>]*>", "", reply.text)).split())


def rows(console):
    return console.console.org.publisher.latest.document.tool_denies


def seen(console):
    return version(rows(console)[0])


def condition(argument, test, value):
    return {"argument": argument, "test": test, "value": value, "missing": ""}


def test_a_change_that_comes_between_the_check_and_the_write_is_kept(serve):
    first, second = serve(), serve()
    first.rule("refund", "ask")
    saw = rows(first)
    second.rule("refund", "deny", reason="Fraud.")
    for old, new in ((saw, []), ([], [Row(tool="refund", action="allow")])):
        with pytest.raises(Refusal, match=r"is now: deny refund for the whole org \(reason: Fraud"):
            swap(first.console.org.publisher, old, new, "ann")
    assert [rule["action"] for rule in first.get("/api/admin/tool-policy")["rules"]] == ["deny"]


def test_a_yes_does_not_cover_a_rule_that_changed_while_the_question_was_open(console, send):
    console.rule("refund", "ask")
    fields = {"tool": "refund", "action": "allow"}
    yes = hidden(send("/rules", **fields))["confirmed"]
    console.rule("refund", "deny")
    assert "Replace this rule? Now: deny refund" in text(send("/rules", **fields, confirmed=yes))
    assert [row.action for row in rows(console)] == ["deny"]


def test_undo_brings_back_both_rules_that_an_edit_took_and_only_once(console, send):
    console.rule("refund", "ask", when={"amount": {"gt": 5}}, reason="Large.")
    console.rule("refund", "deny", reason="Frozen.")
    before = rows(console)
    undo = hidden(send("/rules", True, tool="refund", action="ask", seen=seen(console)))
    assert rows(console) == [Row(tool="refund", action="ask")]
    send("/rules/undo", **undo)
    assert sorted(rows(console), key=version) == sorted(before, key=version)
    assert send("/rules/undo", **undo).status_code == 409
    assert len(console.records("event")[-2]["detail"]["replaces"]) == 2


def test_dropping_a_condition_is_one_click_and_adding_one_asks(console, send):
    console.rule("refund", "deny", when={"amount": {"gt": 5}})
    send("/rules", tool="refund", seen=seen(console))
    asked = send("/rules", tool="refund", seen=seen(console), **condition("amount", "gt", "5"))
    assert ("Calls that are now denied may then run" in text(asked), rows(console)[0].when) == (True, None)


def test_an_edit_from_one_to_true_is_a_change(console, send):
    console.rule("wipe", "deny", when={"force": {"eq": 1}})
    send("/rules", True, tool="wipe", seen=seen(console), **condition("force", "eq", "true"))
    assert rows(console)[0].when["force"]["eq"] is True


def test_an_ask_that_would_open_a_restricted_tier_is_confirmed(console, send, join):
    assert step(join(console, {"tier": "restricted"}), "wipe", agent="bot") == "tier"
    eventually(
        lambda: console.admin.get("/api/tools?agent=bot").json()[0:1] if console.get("/api/agents") else 0
    )
    asked = send("/rules/switch", tool="wipe", agent="bot", action="ask")
    assert ("a person could approve it" in text(asked), rows(console)) == (True, [])


def test_the_api_refuses_a_comparison_and_keeps_the_rest(console):
    refused = console.admin.post(
        "/api/admin/tool-policy", json={"tool": "refund(amount > 100)", "action": "deny"}
    )
    assert (refused.status_code, "add a condition" in refused.json()["detail"]) == (422, True)
    assert console.rule("runner(rm *)", "deny")["tool"] == "runner(rm *)"
    assert "holds for every call" in text(console.admin.get("/rules"))


def test_a_name_is_one_rule_in_any_case_and_with_or_without_quotes(console):
    for tool in ("Search the web", '"search the WEB"', '"Get (beta)"', '"get (BETA)"', '"2*2"', "2*2"):
        console.rule(tool, "deny")
    assert [row.tool for row in rows(console)] == ['"search the WEB"', '"get (BETA)"', '"2*2"', "2*2"]


def test_a_stored_rule_that_is_now_refused_can_be_removed_and_brought_back(console, send):
    swap(console.console.org.publisher, [], [row := Row(tool="refund(amount > 100)", action="deny")], "ann")
    undo = hidden(send(f"/rules/{seen(console)[:16]}/remove", True, seen=seen(console)))
    assert rows(console) == []
    send("/rules/undo", **undo)
    assert rows(console) == [row]


@pytest.mark.parametrize(
    ("fields", "problem"),
    [
        ({"tool": "refund(large)"}, "tests nothing that is known of refund"),
        (condition("amount", "gt", ""), "needs an argument, a test and a value"),
        (
            {"tool": "send_mail, refund"},
            'for each. If one tool has this very name, type "send_mail, refund".',
        ),
        ({"tool": "send_mail|refund"}, "For several tools, add a rule for each"),
        ({"tool": "refund(amount > 100)"}, 'name the tool alone and press "Add a condition".'),
        ({"scope": "agent"}, '"Name in that scope" needs one agent'),
        ({"scope": "device", "scopeId": "lap*"}, 'For all, choose "Whole org"'),
        (condition("amount", "gt", "1,000"), '"amount is more than" needs a number with no commas'),
        (condition("query", "not sql", "drop"), '"query is SQL of a kind other than" needs read, write'),
        (condition("to", "regex", "("), '"to matches the regex": '),
        (condition("amount", "eq", "NaN"), '"amount is" needs text, a number'),
        (condition("amount", "json", "{"), "is not JSON"),
        (condition("to", "eq", '"\\ud800"'), "cannot be"),
        ({**condition("amount", "gt", "1"), "action": "allow"}, "allow covers every argument"),
        ({key: [value] * 2 for key, value in condition("a", "not eq", "1").items()}, "only one test"),
        ({"reason": "x" * 1001}, "at most 1000"),
    ],
)
@pytest.mark.slow
def test_a_rule_that_cannot_work_comes_back_in_the_editor(console, send, fields, problem):
    reply = send("/rules", **{"tool": "refund", **fields})
    assert (problem in text(reply), 'id="draft"' in reply.text, rows(console)) == (True, True, [])


@pytest.mark.parametrize(
    ("test", "words"),
    [
        ({"eq": 100}, "a is 100"),
        ({"eq": "100"}, 'a is "100"'),
        ({"eq": " two\nlines"}, 'a is " two\\nlines"'),
        ({"in": ["x, y", 2.5, True, "true"]}, 'a is one of "x, y", 2.5, true, "true"'),
        ({"gte": 1, "lt": 9, "optional": True}, "a, if given, (is at least 1 and is less than 9)"),
        ({"not": {"glob": "*@acme.example"}}, 'a does not match "*@acme.example"'),
        ({"not": {"gt": 1, "lt": 9}}, "a (is not more than 1 or is not less than 9)"),
        ({"host": ["a.example", "b.example"]}, 'a is a URL on "a.example" or "b.example"'),
        ({"not": {"host": ["a.example", "b.example"]}}, 'a is a URL not on "a.example" or "b.example"'),
    ],
)
def test_a_test_is_said_whole_and_comes_through_the_editor_unchanged(test, words):
    row = Row(tool="t", action="deny", when={"a": test})
    assert rule_words.conditions(row.when) == words
    assert rule_words.reported(f"{row.compile('')} (org:acme)") == f"deny: t when {words} (org:acme)"
    assert json.dumps(Draft.of(row, "").rule()["when"], sort_keys=True) == json.dumps(
        row.when, sort_keys=True
    )


def test_a_trial_agrees_with_an_agent(console, send, join):
    console.rule("Bash(git push *)", "ask")
    console.rule("Bash", "deny", "agent", "other")
    draft = {"tool": "Bash", **condition("command", "command", "rm *")}
    lines = ["ls && rm x", "git push origin", "ls", 5]
    said = [
        text(send("/rules/draft", **draft, step="try", sample=json.dumps({"command": each})))
        for each in lines
    ]
    tried = [re.search("Denied by|Ask by|No rule of the org", each)[0] for each in said]
    assert tried == ["Denied by", "Ask by", "No rule of the org", "Denied by"]
    send("/rules", True, **draft)
    governor = join(console)
    steps = [step(governor, "Bash", {"command": each}, agent="bot") for each in lines[:3]]
    assert steps == ["org_deny", "firm_ask", "ran"]


def test_an_agent_reports_a_bounded_list_of_arguments_and_no_values(console, join):
    class Line(BaseModel):
        price: float

    governor = join(console)

    def order(lines: list[Line], note: str = "a default", rush: bool = False): ...

    def wide(all: create_model("Wide", **{f"field{n}": (int, 0) for n in range(500)})): ...

    govern(
        [StructuredTool.from_function(each, description="-") for each in (order, wide)], governor, agent="bot"
    )
    step(governor, "plain", agent="bot")
    governor.close()
    listed = {tool["tool"]: tool["arguments"] for tool in console.get("/api/tools", agent="bot")}
    assert listed["order"] == {
        "lines": "object",
        "note": "string",
        "rush": "boolean",
        "lines.price": "number",
    }
    assert (len(listed["wide"]), listed["plain"]) == (40, None)


def test_a_name_that_was_escaped_gets_no_switch(console, join):
    governor = join(console)
    step(governor, "two\twords", agent="bot")
    governor.close()
    page = console.admin.get("/agent?name=bot")
    assert ("a rule on it could miss" in page.text, "/rules/switch" in page.text) == (True, False)


@pytest.mark.parametrize(
    ("limit", "wins", "mark", "outcome"),
    [
        (Row(tool="ref*", action="deny"), True, "No effect", "org_deny"),
        (Row(tool="refund", action="ask"), True, "Never runs unasked", "firm_ask"),
        (Row(tool="refund", action="deny", when={"amount": {"gt": 5}}), True, None, "ran"),
        (Row(tool="refund", action="deny", scope="session", scopeId="chat-4"), True, None, "ran"),
        (Row(tool="refund", action="deny", scope="agent", scopeId="other"), False, None, "ran"),
        (Row(tool="refund", action="deny", scope="agent", scopeId="BOT"), False, None, "ran"),
    ],
)
@pytest.mark.slow
def test_an_allow_is_told_which_rules_still_win(console, send, join, limit, wins, mark, outcome):
    swap(console.console.org.publisher, [], [limit], "ann")
    allow = {"tool": "refund", "action": "allow", "scope": "agent", "scopeId": "bot"}
    asked = text(send("/rules", **allow))
    assert (f"still wins where it matches: {rule_words.described(limit)}" in asked) == wins
    assert ("lets the tool run unasked" in asked) == (mark is None)
    send("/rules", True, **allow)
    marks = re.findall("No effect|Never runs unasked", text(console.admin.get("/rules")))
    assert marks == ([mark] if mark else [])
    governor = join(console, {"global_deny_tools": ["refund"]})
    assert step(governor, "refund", {"amount": 1}, agent="bot") == outcome


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (condition("amount", "gt", "900"), "Before:"),
        (condition("amount", "gte", "1000"), "Before:"),
        ({**condition("amount", "gt", "1000"), "scope": "org", "scopeId": ""}, "Before:"),
        (condition("amount", "gt", "1100"), "now denied may then run"),
        ({**condition("amount", "gt", "900"), "action": "ask"}, "now denied may then run"),
        ({**condition("amount", "gt", "900"), "missing": "optional"}, "cannot tell"),
        ({**condition("amount", "gt", "900"), "tool": "ref*"}, "cannot tell"),
        (condition("amount", "lt", "2000"), "cannot tell"),
    ],
)
@pytest.mark.slow
def test_an_edit_is_said_to_loosen_only_where_that_is_sure(console, send, monkeypatch, change, said):
    monkeypatch.setattr(Reported, "slips", lambda *_: ())  # No agent has reported these names.
    console.rule("refund", "deny", "agent", "bot", when={"amount": {"gt": 1000}})
    fields = {"tool": "refund", "scope": "agent", "scopeId": "bot", "seen": seen(console)}
    reply = text(send("/rules", **fields | change))
    assert re.findall("Before:|now denied may then run|cannot tell", reply) == [said]


def test_a_rule_on_arguments_is_shown_once_and_found_by_its_verdict(console, join):
    console.rule("refund", "deny", when={"to": "x", "amount": {"lt": 5000, "gt": 1000}})
    console.rule("refund", "ask", "agent", "bot", when={"amount": {"gt": 100}})
    console.rule("refund", "ask", "session", "chat-4", when={"amount": {"gt": 7}})
    console.rule("wipe", "deny")
    console.rule("wipe", "ask", when={"all": True})
    governor = join(console)
    for tool in ("refund", "wipe", "look"):
        step(governor, tool, {"amount": 1}, agent="bot")
    governor.close()
    page = text(console.admin.get("/agent?name=bot&tool=refund"))
    assert sorted(re.findall(r"is more than (\d+)", page)) == ["100", "1000", "7"]
    for verdict, tools in {
        "allow": ["look", "refund"],
        "ask": ["refund"],
        "deny": ["refund", "wipe"],
    }.items():
        page = console.admin.get(f"/agent?name=bot&verdict={verdict}").text
        assert re.findall(r'scope="row"><code>(\w+)', page) == tools


def test_a_trial_says_when_a_missing_argument_is_why(console, send):
    def gaps(sample, **fields):
        draft = {"tool": "refund", **condition("amount", "gt", "100"), **fields}
        said = text(send("/rules/draft", **draft, step="try", sample=json.dumps(sample)))
        return re.findall(r"gives no '(\w+)', and for (.+?) rule a missing argument counts as (\w+)", said)

    assert gaps({"amout": 5}) == [("amount", "this", "a")]
    assert gaps({"amout": 5}, missing="optional") == [("amount", "this", "no")]
    assert gaps({"amount": 500}) == []
    console.rule("refund", "deny", when={"to": "x"})
    assert gaps({"amount": 5}) == [("to", "the other", "a")]


def test_a_stale_remove_spares_a_rewritten_rule_and_an_undo_that_loosens_asks(console, send):
    console.rule("refund", "deny", when={"amount": {"gt": 5}})
    stale = seen(console)
    undo = hidden(send("/rules", tool="refund", seen=stale))
    assert "or conditions have changed" in text(send(f"/rules/{stale[:16]}/remove", seen=stale))
    assert "may then run" in text(send("/rules/undo", **undo))
    assert rows(console) == [Row(tool="refund", action="deny")]
