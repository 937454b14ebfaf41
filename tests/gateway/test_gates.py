"""Calls meet the same gates as in Python, and the client is shown only the tools that may run."""

import sys

import pytest

from tests.gateway.wired import Puppet, Wire, new, refusal, text, tool, until
from tipstaff._cli.log_words import notes

CHANGED = "notifications/tools/list_changed"
SUBSCRIPTION = "io.modelcontextprotocol/subscriptionId"


def paged(server):
    def page(params):
        at = int(params.get("cursor", 0))
        more = {"nextCursor": str(at + 2)} if server.tools[at + 2 :] else {}
        return {"result": {"tools": server.tools[at : at + 2], **more}}

    server.replies["tools/list"] = page


def test_types_and_defaults_are_judged_and_sent_though_the_client_never_listed(office, client, server):
    office.write("tier: restricted\nrules: [{allow: mcp__shop__refund, when: {amount: {lte: 100}}}]")
    assert "Tipstaff denied the call to refund" in refusal(client.call("refund"))
    assert client.call("refund", amount="20")["result"] == text("Done.")
    assert server.calls == [("refund", {"amount": 20})]
    assert [
        (each["tool"], each["agent"], each["session"], each["args"], each["ran"]) for each in office.log()
    ] == [
        ("mcp__shop__refund", "desk", "s", {"amount": 500}, False),
        ("mcp__shop__refund", "desk", "s", {"amount": 20}, True),
    ]
    assert len(server.got("tools/list")) == 1


def test_annotations_on_a_later_page_count(client, server):
    paged(server)
    client.greet({})
    client.call("clear_stock")
    client.call("reviews")
    assert "needs a person's approval" in refusal(client.call("clear_stock"))
    assert [name for name, _ in server.calls] == ["clear_stock", "reviews"]


def test_the_gateways_own_listing_is_of_the_calls_revision(client, server):
    params = new(name="refund")
    params["_meta"]["progressToken"] = 1
    client.ask("tools/call", **params)
    assert server.got("tools/list") == [new()]
    assert server.got("tools/call")[0]["_meta"] == params["_meta"]
    assert client.ask("tools/call", **new(name="nothing"))["result"]["resultType"] == "complete"


def test_no_call_runs_while_the_tools_cannot_be_listed(office, client, server):
    listing, server.replies["tools/list"] = (
        server.replies["tools/list"],
        {"error": {"code": 1, "message": "Busy"}},
    )
    assert "could not be listed: Busy" in refusal(client.call("refund"))
    assert server.calls == []
    server.replies["tools/list"] = listing
    assert client.call("refund")["result"] == text("Done.")


def test_pages_are_kept_and_hopeless_tools_are_hidden(office, client, server):
    office.write("tier: autonomous\nrules: [{deny: [refund, read_note, clear_stock]}]")
    paged(server)
    assert client.ask("tools/list")["result"] == {"tools": [], "nextCursor": "2"}
    assert client.ask("tools/list", cursor="2")["result"] == {"tools": [server.tools[2]]}
    assert "denied" in refusal(client.call("clear_stock"))
    assert server.calls == []


def test_an_edit_and_a_pause_govern_the_next_call(office, client, server):
    client.call("refund", amount=1)
    office.governor.pause("desk")
    assert "until a person resumes it" in refusal(client.call("refund", amount=2))
    office.governor.resume("desk")
    office.write("rules: [{deny: refund}]")
    assert "denied" in refusal(client.call("refund", amount=3))
    assert server.calls == [("refund", {"amount": 1})]


def test_the_client_hears_when_the_policy_shows_another_tool(office, client, server):
    assert client.greet()["result"]["capabilities"]["tools"] == {"listChanged": True}
    server.replies["subscriptions/listen"] = None
    id = client.start("subscriptions/listen", **new(notifications={"toolsListChanged": True}))
    agreed = {"_meta": {SUBSCRIPTION: id}, "notifications": {"toolsListChanged": True}}
    server.send(method="notifications/subscriptions/acknowledged", params=agreed)
    office.write("tier: restricted")
    listed = client.ask("tools/list", **new())["result"]
    assert listed == {"tools": [], "ttlMs": 0, "cacheScope": "private"}
    client.forget()
    office.write("tier: restricted\nrules: [{allow: mcp__shop__refund}]")
    until(lambda: client.got(CHANGED)[-2:] == [None, {"_meta": {SUBSCRIPTION: id}}])
    assert client.names() == ["refund"]
    client.send(method="notifications/cancelled", params={"requestId": id})


@pytest.mark.parametrize("is_announced", [True, False])
def test_a_changed_definition_governs_once_it_is_announced_or_listed(is_announced, client, server):
    client.call("refund")
    server.tools[0] = tool("refund", amount={"type": "integer", "default": 7})
    if is_announced:
        server.send(method=CHANGED)
        client.ask("ping")
    else:
        client.names()
    client.call("refund")
    assert server.calls == [("refund", {"amount": 500}), ("refund", {"amount": 7})]


def test_an_old_listing_is_renewed_after_a_call(own_office, tmp_path):
    program = (
        "import sys, tipstaff._mcp.tools as t, tipstaff._cli as c; t._FRESH_SECONDS = 0; c.main(sys.argv[4:])"
    )
    own_office.write("tier: autonomous\nspin: {exempt: ['*']}")
    server = Puppet(tmp_path, [tool("refund", amount={"default": 1})])
    with Wire(own_office, *server.command, launcher=[sys.executable, "-c", program]) as client:
        client.call("refund")
        server.tools = [tool("refund", amount={"default": 2})]
        until(lambda: client.call("refund") and server.calls[-1] == ("refund", {"amount": 2}))
    assert server.calls[0] == ("refund", {"amount": 1})


def test_a_tool_that_is_added_in_silence_is_found(client, server):
    client.names()
    server.tools.append(tool("export", format={"default": "csv"}))
    client.call("export")
    assert server.calls == [("export", {"format": "csv"})]


def test_tools_that_rules_cannot_tell_apart_are_hidden_and_refused(client, server):
    server.tools.append(tool("REFUND"))
    paged(server)
    assert client.names() == ["read_note"]
    for name in "refund", "REFUND":
        assert "denied" in refusal(client.call(name))
    assert server.calls == []
    assert "two tools have the name" in client.errors


def test_odd_entries_in_a_listing_harm_no_other_tool(client, server):
    server.tools = [None, {"name": 1}, {"name": "odd", "inputSchema": [], "annotations": 1}, tool("fine")]
    assert client.names() == ["odd", "fine"]


def test_a_loop_is_stopped_though_each_result_has_a_new_trace_id(client, server):
    server.replies["tools/call"] = lambda _: {"result": text("No.") | {"_meta": {"trace": len(server.heard)}}}
    replies = [client.call("read_note", path="a") for _ in range(6)]
    assert "already been made" in refusal(replies[-1])
    assert len(server.calls) < 6


def test_other_pictures_are_no_loop(client, server):
    picture = {"type": "image", "mimeType": "image/png"}
    server.replies["tools/call"] = lambda _: {
        "result": {"content": [picture | {"data": "AAAA" * len(server.calls)}]}
    }
    replies = [client.call("read_note", path="a") for _ in range(6)]
    assert replies[-1]["result"] == {"content": [picture | {"data": "AAAA" * 6}]}


@pytest.mark.parametrize("result", [text('{"id": 20}'), text("Found.") | {"structuredContent": {"id": 20}}])
def test_a_result_is_remembered_unless_it_is_an_error(result, office, client, server):
    office.write("""
tier: restricted
remember: {orders: {from: mcp__shop__read_note, key: result.id}}
rules:
  - allow: mcp__shop__read_note
  - allow: mcp__shop__refund
    if: seen.orders[args.amount].id == 20
""")
    server.replies["tools/call"] = {"result": result | {"isError": True}}
    client.call("read_note")
    assert "denied" in refusal(client.call("refund", amount=20))
    server.replies["tools/call"] = {"result": result}
    client.call("read_note")
    client.call("refund", amount=20)
    assert server.calls[2:] == [("refund", {"amount": 20})]


def test_the_log_shows_that_a_broken_edit_left_the_old_policy_in_force(office, client):
    client.call("refund")
    office.write("tier: autonomous\nrules: [deyn: refund]")
    assert client.call("refund")["result"] == text("Done.")
    [before, after] = (notes(record, None) for record in office.log())
    assert before == [] and "deyn" in after[0] and "the last good version is in force" in after[0]
