"""The life of a call: what the tool is given, what comes back, and what is recorded."""

import asyncio
import functools
import pickle
import sys
import threading
import time
from collections import namedtuple

import pytest

from tests.support.recording import Tools, outcomes, records
from tipstaff import Governor, ToolDenied, Verdict, hookimpl
from tipstaff._engine.running import Running

LIMIT = {"tier": "autonomous", "rules": [{"deny": "refund", "when": {"amount": {"gt": 100}}}]}
KEY = "ghp_" + "Zx9Qw2Lm7Tb4Rk1Vn8Yc3Hs6Jd0Fg5Pa2Ue7"


def test_a_default_is_judged_as_if_it_were_given():
    ran, governor = [], Governor.from_dict({**LIMIT, "denial_limit": None})

    def refund(order, amount=500):
        ran.append(amount)

    def keyword(order, *, amount=500):
        ran.append(amount)

    for function in (
        refund,
        keyword,
        functools.partial(refund, amount=900),
        functools.partial(lambda **k: refund(**k), amount=900),
        functools.wraps(refund)(lambda **k: refund(**k)),
    ):
        with pytest.raises(ToolDenied):
            governor.call("refund", function, {"order": "a"})
    governor.call("refund", functools.partial(refund, amount=5), {"order": "a"})
    assert ran == [5]


def test_the_decorator_names_every_kind_of_argument():
    governor, ran = Governor.from_dict(LIMIT), []

    @governor.tool
    def refund(order, /, amount=500, *notes, rush=False, **more):
        """Refunds."""
        ran.append((order, amount, notes, rush, more))

    refund("a", 5)
    refund("b", 6, "x", "y", rush=True, by="c")
    with pytest.raises(ToolDenied):
        refund("c")
    assert ran == [("a", 5, (), False, {}), ("b", 6, ("x", "y"), True, {"by": "c"})]
    assert records(governor, "args")[1] == (
        {"order": "b", "amount": 6, "notes": ["x", "y"], "rush": True, "by": "c"},
    )
    assert (refund.__name__, refund.__doc__) == ("refund", "Refunds.")


def test_a_function_that_is_governed_twice_is_judged_once_unless_its_agents_differ():
    governor = Governor.from_dict(LIMIT)

    class Shop:
        @governor.tool
        def quote(self):
            return 5

    for_bot = governor.tool(agent="bot")(Shop().quote)
    assert (for_bot(), governor.tool(agent="other")(for_bot)()) == (5, 5)
    assert records(governor, "agent") == [("bot",), ("other",), ("bot",)]


async def test_the_decorator_governs_methods_coroutines_and_generators():
    governor, ran = Governor.from_dict({**LIMIT, "denial_limit": None}), []
    as_refund = governor.tool(name="refund", agent="bot")

    class Shop:
        @as_refund
        async def coroutine(self, amount):
            ran.append(amount)
            return f"key {KEY}"

        @as_refund
        def generator(self, amount):
            ran.append(amount)
            yield from ("key ", KEY[:9], KEY[9:])

        @as_refund
        async def stream(self, amount):
            ran.append(amount)
            for chunk in ("key ", KEY[:9], KEY[9:]):
                yield chunk

    async def stream(amount):
        return "".join([chunk async for chunk in Shop().stream(amount)])

    async def generator(amount):
        return "".join(Shop().generator(amount))

    for amount, function in enumerate((Shop().coroutine, generator, stream)):
        text = await function(amount)
        assert text.startswith("key ") and KEY[4:] not in text
        with pytest.raises(ToolDenied):
            await function(500)
    assert ran == [0, 1, 2]
    assert records(governor, "agent", "args")[0] == ("bot", {"amount": 0})
    assert outcomes(governor) == ["ok", None] * 3


def test_the_tool_gets_its_own_objects_and_the_log_keeps_what_was_judged():
    governor, rows = Governor.from_dict(LIMIT), [1]
    governor.call("t", lambda rows: rows.append(2), {"rows": rows})
    assert (rows, records(governor, "args")) == ([1, 2], [({"rows": [1]},)])


def test_an_error_keeps_its_type_and_loses_its_secret():
    governor = Governor.from_dict(LIMIT)

    def fail():
        raise KeyError(f"bad token {KEY}")

    with pytest.raises(KeyError) as caught:
        governor.call("t", fail, {})
    assert KEY not in repr((caught.value, caught.value.__context__, caught.value.__cause__))
    assert outcomes(governor) == ["error"]


def test_an_async_tool_given_to_call_does_not_slip_out_unredacted():
    async def tool():
        return KEY

    with pytest.raises(TypeError, match="acall"):
        Governor.from_dict(LIMIT).call("t", tool, {})


@pytest.mark.parametrize("state", ["memory", "sqlite:///state.db"])
async def test_a_cancelled_call_is_recorded_and_not_counted_as_a_loop(state, app):
    governor = Governor.from_dict(LIMIT, state=state)
    for _ in range(4):
        started = asyncio.Event()

        async def tool(started=started):
            started.set()
            await asyncio.Event().wait()

        task = asyncio.create_task(governor.acall("t", lambda tool=tool: tool(), {}))
        await asyncio.wait_for(started.wait(), 20)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
    assert outcomes(governor) == ["cancelled"] * 4


def nested(levels):
    return functools.reduce(lambda inner, _: [inner], range(levels), 1)


def circular():
    loop = []
    loop.append(loop)
    return loop


@pytest.mark.parametrize(
    ("make", "limit"),
    [
        (lambda: "x" * (16 * 2**20 + 1), "16 MB"),
        (lambda: "é" * (9 * 2**20), "16 MB"),
        (lambda: [b"x" * 2**20] * 17, "16 MB"),
        (lambda: [["x" * 1000] * 1000] * 10**6, "16 MB"),
        (lambda: nested(65), "64 levels"),
        (circular, "64 levels"),
    ],
)
def test_arguments_past_a_limit_are_refused_by_its_name(make, limit):
    tools = Tools(Governor.from_dict(LIMIT))
    assert limit in str(tools.call("t", {"value": make()}))
    assert (tools.ran, records(tools.governor, "verdict", "step")) == ([], [("deny", "error")])


def test_odd_arguments_within_the_limits_run_and_are_recorded(app):
    tools = Tools(Governor.from_dict(LIMIT, state="sqlite:///state.db"))
    values = [nested(60), "\ud800", b"\xff", float("nan"), {1: 2}, {3}, object(), 10**30]
    assert [tools.step("t", {"value": value}) for value in values] == ["ran"] * len(values)
    assert [altered for (altered,) in records(tools.governor, "altered")] == [
        [],
        [],
        ["value"],
        ["value"],
        [],
        [],
        ["value"],
        [],
    ]


def test_a_record_masks_secrets_and_cuts_large_values():
    tools = Tools(Governor.from_dict({"tier": "restricted"}))
    with tools.governor.session("s", context={"token": KEY}):
        tools.call("t", {"auth": KEY, "text": "x" * 100_000, "n": 1})
    (record,) = records(tools.governor)
    assert KEY not in repr(record)
    assert (record["altered"], record["args"]["n"]) == (["auth", "text"], 1)
    assert "cut from 100000 characters, sha256 " in record["args"]["text"]


def test_arguments_that_are_no_mapping_are_denied():
    assert Governor.from_dict(LIMIT).check("t", ["a"]).step == "error"


def test_a_decision_is_immutable_and_travels_between_processes():
    refusal = Tools(Governor.from_dict(LIMIT)).call("refund", {"amount": 500})
    with pytest.raises(AttributeError):
        refusal.decision.verdict = Verdict.ALLOW
    copy = pickle.loads(pickle.dumps(refusal))
    assert (str(copy), copy.decision, bool(copy.decision)) == (str(refusal), refusal.decision, False)


def test_a_pause_holds_until_it_is_resumed():
    governor = Governor.from_dict(LIMIT)
    tools = Tools(governor)
    governor.pause("bot")
    assert [tools.step("t", agent="bot"), tools.step("t")] == ["paused", "ran"]
    assert governor.visible(["t"], agent="bot") == ["t"]
    governor.resume("bot")
    assert tools.step("t", agent="bot") == "ran"


def test_only_tools_that_can_never_be_allowed_are_hidden():
    rules = [
        {"allow": "a", "when": {"x": 1}},
        {"ask": "b", "when": {"x": 1}},
        {"allow": ["c", "d", "e"]},
        {"deny": "c", "when": {"x": 1}},
        {"deny": "d"},
        {"deny": "e", "context": {"role": "guest"}},
    ]
    governor = Governor.from_dict({"tier": "restricted", "rules": rules})
    governor.session("staff", context={"role": "staff"})
    assert governor.visible(list("abcdef")) == list("abc")
    assert governor.visible(list("abcdef"), session="staff") == list("abce")
    observing = Governor.from_dict(
        {"mode": "observe", "rules": [{"deny": "a"}, {"deny": "b", "immune": True}]}
    )
    assert observing.visible(["a", "b"]) == ["a"]


def test_a_named_tuple_is_read_by_its_fields():
    login = namedtuple("Login", "user password")("bot", "v8Kq" + "Zr2mXw9Lp4Tn")
    tools = Tools(Governor.from_dict({"rules": [{"allow": "t", "when": {"login.user": "bot"}}]}))
    assert tools.step("t", {"login": login}) == "ran"
    assert login.password not in repr(records(tools.governor))


async def test_arguments_that_the_program_changes_meanwhile_never_reach_the_tool(app):
    governor, ran = Governor.from_dict(LIMIT, state="sqlite:///state.db"), []
    args = {"amount": 5, "to": ["a"]}

    async def call_then(change):
        task = asyncio.create_task(governor.acall("refund", lambda **given: ran.append(given), args))
        await asyncio.sleep(0)
        while len(records(governor)) == len(ran):  # Holds the loop until the thread has admitted the call.
            time.sleep(0.01)
        change()
        return await task

    await call_then(lambda: args.update(amount=9999))
    args["amount"] = 6
    with pytest.raises(ToolDenied):
        await call_then(lambda: args["to"].append("b"))
    assert ([given["amount"] for given in ran], outcomes(governor)) == ([5], ["ok", "cancelled", None])


async def test_a_stream_is_checked_for_changed_arguments_after_its_last_wait(app, monkeypatch):
    governor, ran, to = Governor.from_dict(LIMIT, state="sqlite:///state.db"), [], ["a"]
    monkeypatch.setattr(Running, "mark_session", lambda running: to.append("b"))

    @governor.tool
    async def refund(amount, to):
        ran.append(to)
        yield "done"

    with pytest.raises(ToolDenied):
        await anext(refund(5, to))
    assert (ran, outcomes(governor)) == ([], ["cancelled", None])


def test_a_call_that_is_admitted_as_its_loop_ends_is_recorded_as_cancelled(app):
    judging, cancelled = threading.Event(), threading.Event()

    @hookimpl
    def tipstaff_rules():
        judging.set()
        cancelled.wait(20)

    governor = Governor.from_dict(LIMIT, state="sqlite:///state.db", providers=[tipstaff_rules])

    async def main():
        task = asyncio.create_task(governor.acall("t", pytest.fail, {}))
        await asyncio.to_thread(judging.wait, 20)
        task.cancel()
        await asyncio.wait([task])
        threading.Timer(0.1, cancelled.set).start()

    asyncio.run(main())
    governor.close()
    assert outcomes(governor) == ["cancelled"]


def test_a_plain_functions_argument_is_judged_whatever_its_name():
    governor = Governor.from_dict(LIMIT)

    @governor.tool
    def drop(cls):
        return cls

    assert (drop("prod"), records(governor, "args")) == ("prod", [({"cls": "prod"},)])


def test_an_exit_loses_its_secret():
    with pytest.raises(SystemExit) as caught:
        Governor.from_dict(LIMIT).call("t", lambda: sys.exit(f"bad token {KEY}"), {})
    assert "bad token" in caught.value.code and KEY not in caught.value.code
