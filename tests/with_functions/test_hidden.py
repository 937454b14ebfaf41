"""`hidden=` keeps a parameter from the gates, the log, approvers, edits and the stored schema."""

import functools

import pytest

from tests.support.recording import records
from tests.with_functions.kinds import as_kind, each_kind, given
from tipstaff import Answer, PolicyError, PolicyWarning, ToolDenied


def stored(governor):
    return str(list(governor._engine.store.entries("tool")))


@each_kind
async def test_only_the_function_gets_a_hidden_value(kind, governing):
    asked, ran, db = [], [], {"password": "swordfish"}
    governor = governing(lambda request: asked.append(request.args) or Answer(True, args={"amount": 150}))

    def pay(db, amount: int, *, tenant: str = "acme"):
        ran.append((db, amount, tenant))

    await given(governor.tool(hidden=["db", "tenant"])(as_kind(kind, pay))(db, 200))
    assert ran == [(db, 150, "acme")] and ran[0][0] is db
    assert asked == [{"amount": 200}]
    assert records(governor, "args", "original_args") == [({"amount": 150}, {"amount": 200})]
    assert "amount" in stored(governor)
    assert not any(word in stored(governor) for word in ('"db"', "tenant", "acme"))


def test_an_edit_cannot_set_a_hidden_value(governing):
    governor, ran = governing(lambda request: Answer(True, args={"amount": 150, "db": "other"})), []

    @governor.tool(hidden="db")
    def pay(db, amount, **more):
        ran.append(db)

    with pytest.raises(ToolDenied) as denied:
        pay("main", 200)
    assert "no argument 'db'" in denied.value.decision.reason and ran == []


def test_a_new_hidden_value_does_not_make_a_loop_look_like_progress(governor):
    @governor.tool(hidden=["turn"])
    def poll(turn):
        return "waiting"

    with pytest.raises(ToolDenied) as denied:
        for turn in range(20):
            poll(turn)
    assert denied.value.decision.gate == "spin"


def test_a_rule_on_a_hidden_parameter_is_warned_of(governor):
    with pytest.warns(PolicyWarning, match="amount"):
        governor.tool(name="pay", hidden=["amount"])(lambda amount, to: None)


def test_any_kind_of_parameter_can_be_hidden(governor):
    class Till:
        @governor.tool(hidden=iter(["db", "rest", "trace"]))
        def pay(self, db, /, amount, *rest, **more):
            return db, amount, rest, more

    assert Till().pay("main", 5, 6, trace="t", memo="m") == ("main", 5, (6,), {"trace": "t", "memo": "m"})
    assert records(governor, "args") == [({"amount": 5, "memo": "m"},)]


@pytest.mark.parametrize(
    ("function", "options", "error"),
    [
        (lambda ctx, a: a, {"hidden": ["cxt"]}, "t: `hidden` names 'cxt', which is not a parameter; did you mean 'ctx'"),
        (lambda ctx, a: a, {"hidden": ["db"]}, "not a parameter; it has ctx, a"),
        (lambda ctx, **more: ctx, {"hidden": ["cxt"]}, "did you mean 'ctx'"),
        (lambda **more: more, {"hidden": ["more"]}, "names 'more'"),
        (lambda ctx: ctx, {"hidden": [0]}, "names of parameters, not int"),
        (lambda ctx: ctx, {"hidden": True}, "names of parameters, not bool"),
        (lambda ctx: ctx, {"on_denied": "text"}, "is 'raise' or 'return', not 'text'"),
    ],
)  # fmt: skip
def test_a_wrong_option_is_an_error_at_decoration(governor, function, options, error):
    with pytest.raises(PolicyError, match=error):
        governor.tool(name="t", **options)(function)
    assert stored(governor) == "[]"


def test_decorating_again_keeps_it_hidden(governor, governing):
    @governor.tool(hidden=["db"])
    def pay(db, amount):
        return db

    other = governing()
    wrapped = functools.wraps(pay)(lambda *args, **kwargs: pay(*args, **kwargs))
    assert governor.tool(agent="bot")(pay)("main", 1) == other.tool(wrapped)("main", 2) == "main"
    assert records(governor, "args") == [({"amount": 1},), ({"amount": 2},)]
    assert records(other, "args") == [({"amount": 2},)]


def test_an_integration_that_judges_it_all_the_same_says_so(governor):
    from langchain_core.tools import tool

    from tipstaff_langchain import govern

    @tool
    @governor.tool(hidden=["tenant"])
    def pay(amount: int, tenant: str = "acme"):
        """Pay."""

    with pytest.warns(PolicyWarning, match="'tenant' is judged and logged despite `hidden`"):
        govern([pay], governor)[0].invoke({"amount": 5})
    assert records(governor, "args") == [({"amount": 5, "tenant": "acme"},)]
