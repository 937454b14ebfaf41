"""What passes as it is, and what no odd message can do."""

import json

import pytest

from tests.gateway.wired import new, refusal, text, tool, until

pytestmark = pytest.mark.mcp

SMALL_REFUNDS = "tier: restricted\nrules: [{allow: mcp__shop__refund, when: {amount: {lte: 100}}}]"


@pytest.mark.parametrize("method", ["prompts/list", "resources/list", "completion/complete", "acme/anything"])
def test_a_request_and_its_result_pass_whole(method, client, server):
    odd = {"cursor": "c", "nothing": None, "big": 2**70, "half": "\ud83d", "_meta": {"progressToken": 1}}
    server.replies[method] = {"result": odd}
    assert client.ask(method, **odd)["result"] == odd
    assert server.got(method) == [odd]


def test_notifications_and_the_servers_requests_pass_both_ways(client, server):
    client.send(method="acme/notice", params={"a": 1})
    assert server.take("acme/notice")["params"] == {"a": 1}
    server.send(method="notifications/resources/updated", params={"uri": "a:b"})
    assert client.take("notifications/resources/updated")["params"] == {"uri": "a:b"}
    server.send(id=1, method="roots/list")
    client.send(id=client.take("roots/list")["id"], result={"roots": []})
    assert server.take(id=1)["result"] == {"roots": []}


def test_messages_keep_their_order(client, server):
    lines = [{"id": "a", "method": "first"}, {"method": "second"}, {"id": "b", "method": "third"}]
    client.write(b"".join(json.dumps({"jsonrpc": "2.0", **line}).encode() + b"\n" for line in lines))
    client.take(id="b")
    assert [message["method"] for message in server.heard] == ["first", "second", "third"]


def test_the_server_gets_what_was_judged_where_a_key_is_given_twice(office, client, server):
    office.write(SMALL_REFUNDS)
    line = b'{"jsonrpc":"2.0","id":%d,"method":"ping","method":"tools/call","params":{"name":"refund","arguments":%s}}\n'
    client.write(line % (-1, b'{"amount":1,"amount":900}') + line % (-2, b'{"amount":900,"amount":1}'))
    assert "denied" in refusal(client.take(id=-1))
    client.take(id=-2)
    assert server.calls == [("refund", {"amount": 1})]


CALL = {"jsonrpc": "2.0", "id": "odd", "method": "tools/call", "params": {"name": "refund", "arguments": {}}}


@pytest.mark.parametrize(
    ("line", "id", "code"),
    [
        (b"{not json", None, -32700),
        (b"\xff\xfe", None, -32700),
        (b"[" * 100_000, None, -32700),
        (json.dumps(CALL).replace("{}", '{"amount": NaN}').encode(), None, -32700),
        (json.dumps(CALL).replace("{}", '{"amount": 1e999}').encode(), None, -32700),
        ([CALL], None, -32600),
        (7, None, -32600),
        ({"jsonrpc": "2.0", "id": 1, "result": 7}, None, -32600),
        (CALL | {"id": None}, None, -32600),
        (CALL | {"id": True}, None, -32600),
        (CALL | {"id": 1.5}, None, -32600),
        (CALL | {"jsonrpc": "1.0"}, "odd", -32600),
        (CALL | {"method": ["tools/call"]}, "odd", -32600),
        (CALL | {"params": ["refund", {}]}, "odd", -32600),
        (CALL | {"params": None}, "odd", -32602),
        (CALL | {"params": {"name": ["refund"]}}, "odd", -32602),
        (CALL | {"params": {"name": "read_note", "Name": "refund"}}, "odd", -32602),
        (CALL | {"params": {"name": "refund", "ARGUMENTS": {}}}, "odd", -32602),
    ],
    ids=lambda value: repr(value)[-30:],
)
def test_a_malformed_message_is_an_error_and_reaches_no_server(line, id, code, client, server):
    client.write((line if isinstance(line, bytes) else json.dumps(line).encode()) + b"\n")
    assert client.take(id=id)["error"]["code"] == code
    client.ask("ping")
    assert [message["method"] for message in server.heard] == ["ping"]


def test_no_other_spelling_of_a_call_goes_unjudged(office, client, server):
    office.write("tier: restricted")
    client.send(method="tools/call", params=CALL["params"])
    assert "denied" in refusal(client.ask("Tools/Call ", **CALL["params"]))
    client.send(id="odd", method="ping", Method="tools/call", Params=CALL["params"])
    client.take(id="odd")
    assert "refund" not in json.dumps(server.heard)


@pytest.mark.parametrize(
    ("name", "arguments", "why"),
    [
        ("Refund", {}, "lists no such tool"),
        ("unheard_of", {}, "lists no such tool"),
        ("refund", [900], "must be a JSON object"),
        ("refund", {"amount": 1, "Amount": 900}, "only in letter case"),
        ("ship", {"parcels": [{"weight": 1, "WEIGHT": 900}]}, "only in letter case"),
    ],
)
def test_a_call_that_cannot_be_judged_is_refused_and_logged(name, arguments, why, office, client, server):
    server.tools.append(tool("ship", parcels={"items": {"properties": {"weight": {"type": "integer"}}}}))
    assert why in refusal(client.ask("tools/call", name=name, arguments=arguments))
    assert server.calls == []
    assert [(each["tool"], each["verdict"]) for each in office.log()] == [(f"mcp__shop__{name}", "deny")]


def test_an_id_in_use_is_refused_and_the_first_call_is_still_answered(client, server):
    server.replies["tools/call"] = None
    id = client.start("tools/call", name="refund")
    held = server.take("tools/call")
    client.send(id=id, method="ping")
    assert client.take(id=id)["error"]["code"] == -32600
    server.send(id=held["id"], result=text("Done."))
    assert client.take(id=id)["result"] == text("Done.")


def test_a_late_or_stray_reply_reaches_nobody(office, client, server):
    server.replies |= {"tools/call": None, "acme/slow": None}
    id = client.start("tools/call", name="refund")
    held = server.take("tools/call")
    client.send(method="notifications/cancelled", params={"requestId": id, "reason": "Enough."})
    assert server.take("notifications/cancelled")["params"] == {"requestId": held["id"], "reason": "Enough."}
    client.send(id=id, method="acme/slow")
    slow = server.take("acme/slow")
    for stray in held["id"], id, str(id):
        server.send(id=stray, result=text("Unchecked."))
    server.send(id=slow["id"], result={})
    assert client.take(id=id)["result"] == {}
    assert "Unchecked" not in json.dumps(client.heard)
    assert until(office.outcomes) == ["cancelled"]


def test_a_banner_is_passed_over_and_a_garbled_reply_fails_its_call(office, client, server):
    server.write(b"Server started!\n{'debug': 1}\n")
    assert client.call("refund")["result"] == text("Done.")
    server.replies["tools/call"] = {"result": "not an object"}
    assert "cannot be understood" in client.call("refund", amount=1)["error"]["message"]
    server.replies["tools/call"] = lambda _: server.write(b'{"jsonrpc": "2.0", "resu\n')
    assert "cannot be understood" in client.call("refund", amount=2)["error"]["message"]
    assert office.outcomes() == ["ok", "error", "error"]


def test_a_servers_answer_to_a_notification_harms_no_call(client, server):
    stray = {"id": None, "error": {"code": -32601, "message": "Unknown method"}}
    server.replies["tools/call"] = lambda _: server.send(**stray) or {"result": text("Done.")}
    assert client.call("refund")["result"] == text("Done.")


def test_a_subscription_keeps_the_clients_id(client, server):
    server.replies["subscriptions/listen"] = None
    id = client.start("subscriptions/listen", **new(notifications={}))
    assert server.take("subscriptions/listen")["id"] == id
    client.send(method="notifications/cancelled", params={"requestId": id})
    assert server.take("notifications/cancelled")["params"] == {"requestId": id}


def test_large_messages_cross_in_both_directions_at_once(client, server):
    server.replies["acme/echo"] = lambda params: {"result": params}
    ids = [client.start("acme/echo", words=str(n) * 3_000_000) for n in range(3)]
    assert [client.take(id=id)["result"]["words"] == str(n) * 3_000_000 for n, id in enumerate(ids)] == [
        True
    ] * 3
