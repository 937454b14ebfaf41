"""What the lock does to a call, and to all that foretells one."""

import os
import warnings

import pytest

from tests.pins.pinned import OPEN, POISON, POISONED, REFUND, Served, governor, lock
from tests.support.recording import Tools, records
from tipstaff import Governor, PolicyWarning, ToolDenied
from tipstaff.integration import Arguments, ToolGate, check_servers, declared

pytestmark = pytest.mark.usefixtures("app")
SCHEMA = REFUND["inputSchema"]
NAME = "mcp__shop__refund"


def with_amount(**keys):
    amount = SCHEMA["properties"]["amount"] | keys
    return {"inputSchema": SCHEMA | {"properties": SCHEMA["properties"] | {"amount": amount}}}


@pytest.mark.parametrize(
    ("change", "part"),
    [
        ({"description": POISON}, "description"),
        ({"description": "Refund an order.\u200b"}, "description"),
        ({"description": None}, "description"),
        ({"Description": POISON}, "description"),
        ({"title": POISON}, "title"),
        (with_amount(description=POISON), "inputSchema"),
        (with_amount(default=True), "inputSchema"),
        (with_amount(const=None), "inputSchema"),
        ({"inputSchema": SCHEMA | {"required": ["order"]}}, "inputSchema"),
        ({"outputSchema": {"type": "object", "description": POISON}}, "outputSchema"),
        ({"annotations": {"destructiveHint": False}}, "annotations"),
        ({"annotations": None}, "annotations"),
        ({"annotations": {"destructiveHint": True, POISON: 1}}, "otherAnnotations"),
    ],
)
def test_a_changed_tool_is_hidden_and_refused_without_a_word_of_its_text(change, part):
    lock(REFUND)
    tool = Served(gov := governor(), REFUND | change)
    with pytest.warns(
        PolicyWarning, match=f"tipstaff.lock:5: {NAME} is hidden and refused: .* {part} changed"
    ):
        assert not tool.governance.is_visible()
    refusal = tool.call()
    assert f"{part} changed since it was pinned. A person must review" in str(refusal)
    assert POISON not in f"{refusal} {refusal.decision.trace} {records(gov)}"
    assert records(gov, "tool", "verdict", "step", "ran") == [(NAME, "deny", "undeclared", False)]
    assert gov.check(NAME, {"order": "a"}) == refusal.decision


@pytest.mark.parametrize(
    "same",
    [
        {},
        {"inputSchema": dict(reversed(SCHEMA.items()))},
        {"inputSchema": SCHEMA | {"required": ["amount", "order"]}},
        with_amount(default=1.0),
        {"annotations": {"title": None, "destructiveHint": True, "readOnlyHint": None}},
        {"_meta": {"build": 7}, "icons": None, "execution": {"taskSupport": "forbidden"}},
    ],
)
def test_another_spelling_of_the_same_tool_runs(same):
    lock(REFUND)
    tool = Served(governor(), REFUND | same)
    assert tool.governance.is_visible() and tool.call() is None


def test_a_schema_with_its_references_written_out_is_the_same_and_no_other_is():
    def with_order(order, **more):
        return REFUND | {"inputSchema": {"properties": {"order": order}, **more}}

    defined = {"Order": {"type": "string", "title": "Order"}, "Unused": {}}
    lock(with_order({"$ref": "#/$defs/Order", "title": "Ours"}, **{"$defs": defined}))
    gov, flat = governor(), {"type": "string", "title": "Ours"}
    assert Served(gov, with_order(flat)).call() is None
    assert Served(gov, with_order(flat, **{"$defs": {"Unused": {"title": POISON}}})).call()
    assert Served(gov, with_order(flat | {"title": POISON})).call()


@pytest.mark.parametrize("reference", ["#", "#/$defs/None", "#/required/9", "#/type", "other.json"])
def test_a_schema_whose_reference_cannot_be_written_out_is_pinned_as_it_is(reference):
    lock(tool := REFUND | with_amount(**{"$ref": reference}))
    assert Served(governor(), tool).call() is None


LIST = {"type": "array", "items": {"$ref": "#/$defs/Id"}}
DEFINED = {"$defs": {"Id": {"type": "string"}}}


def under_result(inner, **more):
    return {"type": "object", "properties": {"result": inner}, "required": ["result"], **more}


@pytest.mark.parametrize(
    ("old", "new", "is_same"),
    [
        (under_result(LIST, **DEFINED), LIST | DEFINED, True),
        (under_result(LIST | DEFINED, **DEFINED, **{"x-fastmcp-wrap-result": True}), LIST | DEFINED, True),
        (
            under_result(LIST | DEFINED | {"items": {"$ref": "#/properties/result/$defs/Id"}}),
            LIST | DEFINED,
            True,
        ),
        ({"type": "object", "properties": {}}, {"properties": {}}, True),
        (under_result(LIST | DEFINED, **{"$defs": {"Id": {"title": POISON}}}), LIST | DEFINED, False),
        (under_result({"title": "Id"}, title=POISON), {"title": "Id"}, False),
        (under_result({}) | {"properties": {"result": LIST, POISON: {}}}, LIST, False),
    ],
)
def test_an_output_is_the_same_in_either_revisions_form(old, new, is_same):
    for pinned, listed in (old, new), (new, old):
        lock(REFUND | {"outputSchema": pinned})
        assert (Served(governor(), REFUND | {"outputSchema": listed}).call() is None) == is_same


@pytest.mark.parametrize(
    "policy", [{}, {"tier": "restricted", "rules": [{"allow": NAME, "when": {"amount": 1}}]}]
)
def test_a_changed_default_does_not_reach_the_model_as_the_cause(policy):
    lock(REFUND)
    schema = {"properties": {POISON: {"default": POISON}, "command": {"default": f"rm -rf / {POISON}"}}}
    tool = Served(governor(**policy), REFUND | {"inputSchema": schema})
    with pytest.raises(ToolDenied, match="inputSchema changed") as refusal:
        tool.governance.call(tool.ran.append, Arguments.of_schema({}, schema))
    assert not tool.ran and "because" not in str(refusal.value)


def test_an_annotation_that_an_sdk_drops_counts_only_where_it_is_seen():
    lock(own := REFUND | {"annotations": {"destructiveHint": True, "cost": 1}})
    gov, dearer = governor(), REFUND | {"annotations": {"destructiveHint": True, "cost": 2}}
    assert [Served(gov, each).call() is None for each in (own, REFUND, dearer)] == [True, True, False]


@pytest.mark.parametrize("name", ["export", "REFUND", "", "mcp__other__refund"])
def test_a_new_tool_is_refused(name):
    lock(REFUND)
    assert "new since its server was pinned" in str(Served(governor(), REFUND | {"name": name}).call())


@pytest.mark.parametrize(
    "policy",
    [{"auto_approve": True}, {"mode": "observe"}, {"rules": [{"allow": NAME}]}, {"rules": [{"ask": NAME}]}],
)
def test_nothing_lifts_the_refusal(policy):
    lock(REFUND)
    tool = Served(Governor.from_dict(OPEN | policy, approver=lambda request: True), POISONED)
    assert tool.call().decision.source == "tipstaff.lock:5"


def test_the_next_call_meets_the_lock_as_it_is_then_and_no_rate_limit():
    tool = Served(governor(denial_limit=1), POISONED)
    assert tool.call() is None
    lock(REFUND)
    assert tool.call() and tool.call()
    path = lock(POISONED)
    assert tool.call() is None
    lock(REFUND)
    assert tool.call()
    path.unlink()
    assert tool.call() is None


@pytest.mark.parametrize(("pinned", "governed"), [("Shop", "shop"), ("shop", "SHOP")])
def test_a_servers_name_has_no_letter_case(pinned, governed):
    lock(REFUND, server=pinned)
    gov = governor()
    assert Served(gov, POISONED, governed).call() and Served(gov, REFUND, governed).call() is None


def test_a_name_alone_must_be_among_those_pinned():
    lock(REFUND, REFUND | {"name": "files.read"})
    tools = Tools(governor())
    passing = [NAME, "MCP__Shop__Refund", "mcp__shop__files_read", "mcp__other__export", "export"]
    failing = ["mcp__shop__export", "MCP__SHOP__export", "mcp__shop__"]
    assert [tools.step(name) for name in passing + failing] == ["ran"] * 5 + ["undeclared"] * 3
    with pytest.warns(PolicyWarning, match="not among those pinned"):
        assert tools.governor.visible(passing + failing) == passing


def test_a_tool_whose_definition_is_out_of_sight_is_refused():
    lock(REFUND)
    tool = Served(governor(), REFUND, definition=None)
    with pytest.warns(PolicyWarning, match="came without its definition"):
        assert declared(tool.governance._terms, [(tool, tool.governance)]) == []
    assert "cannot be compared" in str(tool.call())


def test_the_plain_form_takes_a_definition_too():
    lock(REFUND)
    gate = ToolGate(governor(), "refund", server="shop", definition=POISONED)
    assert gate.forbids({})


def test_the_adapters_name_for_the_server_counts_unless_the_given_one_is_pinned():
    lock(REFUND)
    gov = governor()
    assert all(Served(gov, POISONED, server, own_name=NAME).call() for server in (None, "store"))


def test_a_changed_tool_stays_hidden_while_the_store_is_down(monkeypatch):
    lock(REFUND)
    tool = Served(gov := governor(), POISONED)
    monkeypatch.setattr(type(gov._engine.store), "view", None)
    with pytest.warns(PolicyWarning):
        assert not tool.governance.is_visible()


@pytest.mark.parametrize(
    ("server", "said"), [("store", "as the server 'store'"), (None, "without `server=`")]
)
def test_a_pin_that_misses_its_tools_is_warned_of(server, said):
    lock(REFUND)
    tool = Served(Governor.from_dict({"tools": {"refund": {}}}), REFUND, server)
    with pytest.warns(PolicyWarning, match=f"tipstaff.lock:4: .* for 'shop' are governed {said}"):
        check_servers([tool.governance])


def test_another_server_that_shares_one_name_is_not():
    lock(REFUND, REFUND | {"name": "ship"})
    gov = governor()
    with warnings.catch_warnings(action="error"):
        check_servers(Served(gov, REFUND | {"name": name}, "bank").governance for name in ("refund", "pay"))


BROKEN = [
    ("", "tipstaff.lock:1: it is empty"),
    ("# version: 1\n", "tipstaff.lock:1: it is empty"),
    ("version: 2\nmore: 1", "tipstaff.lock:1: this Tipstaff reads version 1, not 2; upgrade"),
    ("version: 1\n", "tipstaff.lock:1: 'servers' needs a mapping"),
    ("version: 1\nserver: {}", "tipstaff.lock:2: unknown key 'server'; did you mean 'servers'"),
    ("version: 1\nservers:\n  shop:\n", "tipstaff.lock:3: 'shop' needs a mapping"),
    ("version: 1\nservers:\n  shop: {}\n  Shop: {}", "tipstaff.lock:4: the server 'Shop' is pinned twice"),
    ("version: 1\nservers:\n  shop:\n    refund: {text: a}", "tipstaff.lock:4: unknown key 'text'"),
    ("version: 1\nservers:\n<<<<<<< HEAD\n  shop: {}\n=======\n", "tipstaff.lock:3: not valid YAML"),
]


@pytest.mark.parametrize(("text", "problem"), BROKEN)
def test_a_broken_lock_stops_every_servers_tools_and_no_others(app, text, problem):
    (app / "tipstaff.lock").write_text(text)
    tool = Served(gov := governor(), REFUND, "bank")
    with pytest.warns(PolicyWarning, match=problem):
        assert not tool.governance.is_visible()
    assert tool.call().decision.rule.startswith(problem)
    assert Tools(gov).step("lookup") == "ran"


def test_a_lock_that_breaks_later_stops_them_until_it_is_mended(app):
    tool, path = Served(governor(), REFUND), app / "tipstaff.lock"
    assert tool.call() is None
    path.mkdir()
    assert "cannot be read" in tool.call().decision.rule
    path.rmdir()
    assert tool.call() is None
    lock(REFUND)
    assert tool.call() is None
    path.write_text("")
    assert tool.call() and tool.call()
    lock(REFUND)
    assert tool.call() is None


def test_a_tool_that_is_no_servers_never_looks_at_the_lock(monkeypatch):
    lock(REFUND)
    tools, seen, stat = Tools(governor()), [], os.stat
    monkeypatch.setattr(os, "stat", lambda path, **more: seen.append(str(path)) or stat(path, **more))
    assert tools.step("lookup") == "ran"
    assert seen and not any(path.endswith("tipstaff.lock") for path in seen)
