"""One `ToolNode` replays all its calls for each answer. One that has run gives its result again."""

import asyncio
import subprocess
import sys
import threading
import time
from collections import deque
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from pathlib import Path

import pytest
from langchain_core.documents import Document
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.tools import StructuredTool, ToolException
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.types import Command

from tests.support.cli_run import tipstaff
from tests.support.fake_secrets import GITHUB, SECRET
from tests.support.langchain_agents import replies, thread, tool_call
from tests.support.org import eventually
from tests.support.pausing import Replay, Suspend
from tests.support.recording import outcomes, records
from tests.with_langchain.interrupts import APPROVE, REJECT, edit
from tipstaff import Answer, Governor, hookimpl
from tipstaff.integration import ToolGate
from tipstaff_langchain import govern

ASKING = {"approvals": {"via": ["framework"]}}
START = {"messages": [AIMessage("", tool_calls=[tool_call("pay", {"what": what}, what) for what in "abc"])]}
ONE_AT_A_TIME = thread() | {"max_concurrency": 1}


@dataclass(frozen=True)
class Receipt:
    total: Decimal
    day: date


def node(pay, governor, saver=None, **options):
    tool = StructuredTool.from_function(name="pay", description="Pay.", **options, **pay)
    tools = ToolNode(govern([tool], governor), handle_tool_errors=True)
    builder = StateGraph(MessagesState).add_node("tools", tools).set_entry_point("tools")
    return builder.compile(saver or InMemorySaver())


def paying(ran, result):
    def pay(what: str):
        ran.append(what)
        if what != "c" and isinstance(result, Exception):
            raise result
        return "paid c" if what == "c" and type(result) is not tuple else result

    return {"func": pay}


def answer(graph, *answers):
    for given in answers:
        result = graph.invoke(given if given is START else Command(resume=given), ONE_AT_A_TIME)
    return result


def stored(app):
    return b"".join(path.read_bytes() for path in app.glob("state.db*"))


@pytest.fixture(params=["memory", "sqlite:///state.db", "postgres"])
def governor(request, app):
    url = request.getfixturevalue("postgres_url") if request.param == "postgres" else request.param
    return Governor.from_dict(ASKING, state=url)


def test_approve_reject_approve(governor, ran):
    a, b, c = replies(answer(node(paying(ran, "paid a"), governor), START, APPROVE, REJECT, APPROVE))
    assert (ran, a, "rejected" in b[1], c) == (["a", "c"], ("success", "paid a"), True, ("success", "paid c"))
    assert records(governor, "ran").count((True,)) == 2


@pytest.mark.parametrize(
    ("result", "options"),
    [
        (None, {}),
        ("é\0", {}),
        ({"id": 7, "$tipstaff": "tuple", "of": {1: (b"\xff", 2.5)}}, {}),
        (Receipt(Decimal("1.50"), date(2026, 1, 2)), {}),
        (("paid", [Document("terms", metadata={"page": 1})]), {"response_format": "content_and_artifact"}),
        (ToolMessage("declined", tool_call_id="a", status="error", artifact={"code": 5}), {}),
        (ToolException("declined"), {"handle_tool_error": True}),
        (KeyError("card"), {}),
        (type("Unlisted", (ValueError,), {})("declined"), {"handle_tool_error": True}),
    ],
)
@pytest.mark.slow
def test_the_replay_gives_what_the_tool_gave(result, options, governor, ran):
    replayed = answer(node(paying(ran, result), governor, **options), START, APPROVE, REJECT, REJECT)
    direct = answer(node(paying([], result), Governor.from_dict({"tier": "autonomous"}), **options), START)
    ours, theirs = (each["messages"][1] for each in (replayed, direct))
    assert (ran, ours.status, ours.artifact) == (["a"], theirs.status, theirs.artifact)
    assert ours.content == (theirs.content.replace("Unlisted", "ValueError"))


def test_a_command_is_replayed(ran):
    command = Command(update={"messages": [ToolMessage("paid a", tool_call_id="a")]})
    result = answer(node(paying(ran, command), Governor.from_dict(ASKING)), START, APPROVE, REJECT, REJECT)
    assert (ran, replies(result)[0]) == (["a"], ("success", "paid a"))


@pytest.mark.parametrize(
    "result", ["paid", ValueError("paid"), "x" * 2_000_000], ids=["value", "error", "lost"]
)
def test_the_note_on_an_edit_is_replayed(result, ran):
    graph = node(paying(ran, result), Governor.from_dict(ASKING))
    _, text = replies(answer(graph, START, edit(what="z"), REJECT, REJECT))[0]
    assert (ran, text.count('It ran with what="z"')) == (["z"], 1)


@pytest.mark.parametrize("mode", ["enforce", "audit", "off"])
@pytest.mark.parametrize("wrap", [str, str.encode, OSError, lambda key: deque([key])])
def test_no_secret_is_stored_whatever_the_mode(mode, wrap, app, ran):
    governor = Governor.from_dict(ASKING | {"classification": {"mode": mode}}, state="sqlite:///state.db")
    _, text = replies(answer(node(paying(ran, wrap(GITHUB)), governor), START, APPROVE, REJECT, REJECT))[0]
    assert (ran, SECRET in text) == (["a"], True)
    assert SECRET.encode() in stored(app) or wrap is str.encode
    assert GITHUB.encode() not in stored(app) and GITHUB.encode().hex().encode() not in stored(app)


@pytest.mark.parametrize(("mode", "told"), [("enforce", "is labelled"), ("audit", "not available")])
def test_a_labelled_result_is_never_stored(mode, told, app, ran):
    labels = {"mode": mode, "labels": {"hr": {"paths": ["./a"], "action": "redact"}}}
    governor = Governor.from_dict(
        ASKING | {"classification": labels, "tools": {"pay": {"reads": "what"}}}, state="sqlite:///state.db"
    )
    _, text = replies(answer(node(paying(ran, "Ann's wage"), governor), START, APPROVE, REJECT, REJECT))[0]
    assert (ran, told in text, b"Ann's wage" in stored(app)) == (["a"], True, False)


@pytest.mark.parametrize("why", ["large", "generator", "expired", "ended"])
def test_where_the_result_is_not_kept_the_model_hears_that_the_call_ran(why, governor, ran, monkeypatch):
    result = {"large": "x" * 2_000_000, "generator": (n for n in "x")}.get(why, "paid a")
    graph = node(paying(ran, result), governor)
    answer(graph, START, APPROVE, REJECT)
    if why == "expired":
        later = time.time() + 8 * 24 * 3600
        monkeypatch.setattr(time, "time", lambda: later)
    if why == "ended":
        governor.session("t").end()
    _, text = replies(answer(graph, REJECT))[0]
    assert (ran, "DID run" in text, "not available" in text, "denied" in text) == (["a"], True, True, False)


@pytest.mark.parametrize("then", ["replayed", "expired", "ended"])
def test_a_result_outlives_a_prune_and_a_move_and_still_lapses(then, app, postgres_url, ran, monkeypatch):
    (app / "tipstaff.yaml").write_text("approvals: {via: [framework]}")
    saver, pay = InMemorySaver(), paying(ran, "paid a")
    answer(node(pay, "tipstaff.yaml", saver), START, APPROVE)
    assert tipstaff("audit", "prune", "--before", "0s").code == 0
    assert tipstaff("state", "move", postgres_url).code == 0
    governor = Governor.from_file("tipstaff.yaml", state=postgres_url)
    if then == "expired":
        later = time.time() + 8 * 24 * 3600
        monkeypatch.setattr(time, "time", lambda: later)
    answer(graph := node(pay, governor, saver), REJECT)
    if then == "ended":
        governor.session("t").end()
    _, text = replies(answer(graph, REJECT))[0]
    held = governor._engine.store.database.rows("SELECT 1 FROM tipstaff_entries WHERE kind ~ '^result'")
    assert (ran, bool(held)) == (["a"], then == "replayed")
    assert text == "paid a" if then == "replayed" else "DID run" in text


async def test_a_replay_waits_for_a_first_run_that_is_still_under_way(ran):
    started, release = asyncio.Event(), asyncio.Event()

    async def pay(what: str):
        ran.append(what)
        started.set()
        await release.wait()
        return f"paid {what}"

    graph = node({"coroutine": pay}, Governor.from_dict(ASKING))
    await graph.ainvoke(START, thread())
    await graph.ainvoke(Command(resume=APPROVE), thread())
    await started.wait()
    await graph.ainvoke(Command(resume=REJECT), thread())
    asyncio.get_running_loop().call_later(0.5, release.set)
    result = await graph.ainvoke(Command(resume=REJECT), thread())
    assert ("success", f"paid {ran[0]}") in replies(result)
    assert len(ran) == 1


async def test_a_call_that_was_cancelled_as_it_ran_is_not_said_to_have_ended(ran):
    started = asyncio.Queue()

    async def pay(what: str):
        ran.append(what)
        started.put_nowait(asyncio.current_task())
        await asyncio.Event().wait()

    graph = node({"coroutine": pay}, Governor.from_dict(ASKING))
    await graph.ainvoke(START, thread())
    await graph.ainvoke(Command(resume=APPROVE), thread())
    (await started.get()).cancel()
    await graph.ainvoke(Command(resume=REJECT), thread())
    result = await graph.ainvoke(Command(resume=REJECT), thread())
    assert (len(ran), sum("may have taken effect" in text for _, text in replies(result))) == (1, 1)


async def test_a_call_that_was_cancelled_before_its_tool_started_keeps_its_approval(app, ran):
    admitted, cancelled = threading.Event(), threading.Event()

    class Holding:
        @hookimpl
        def tipstaff_audit(self, record):
            if record.get("ran"):
                admitted.set()
                assert cancelled.wait(20)

    governor = Governor.from_dict(ASKING, state="sqlite:///state.db", providers=[Holding()])
    gate = ToolGate(governor, "pay", signals=(Suspend,))

    def attempt(*answers):
        return gate.acall(ran.append, {"n": 1}, pause=Replay(answers, unique=True))

    with pytest.raises(Suspend):
        await attempt()
    call = asyncio.create_task(attempt(True))
    await asyncio.to_thread(admitted.wait, 20)
    call.cancel()
    await asyncio.wait([call])
    cancelled.set()
    eventually(lambda: '"ended": null' in dict(governor._engine.store.entries("pause")).popitem()[1])
    await attempt(True)
    assert (ran, outcomes(governor)) == ([{"n": 1}], [None, "cancelled", "ok"])


def in_this_process(*answers):
    ran = []
    with SqliteSaver.from_conn_string("graph.db") as saver:
        result = answer(node(paying(ran, {"key": GITHUB}), "tipstaff.yaml", saver), *answers)
    return ran, replies(result)


@pytest.mark.slow
def test_a_resume_in_a_new_process(app):
    (app / "tipstaff.yaml").write_text("approvals: {via: [framework]}")
    code = f"import runpy; e = runpy.run_path({__file__!r}); e['in_this_process'](e['START'], e['APPROVE'])"
    root = str(Path(__file__).parents[2])
    subprocess.run([sys.executable, "-c", f"import sys; sys.path.append({root!r}); {code}"], check=True)
    ran, [first, _, last] = in_this_process(REJECT, APPROVE)
    assert (ran, first, last) == (["c"], ("success", f'{{"key": "{SECRET}"}}'), ("success", "paid c"))


def test_a_call_that_the_queue_approved_is_not_asked_about_again_when_its_sibling_is_answered():
    @hookimpl
    def tipstaff_approval(event):
        if event["type"] == "approval.requested":
            asked.append(event["data"]["args"]["what"])
            governor.approvals.answer(event["data"]["id"], Answer(True, by="ann", groups=["managers"]))

    ran, asked = [], []
    rules = [{"ask": "pay", "when": {"what": "a"}, "approvers": {"group": "managers"}}]
    policy = {"rules": rules, "approvals": {"via": ["framework", "queue"], "timeout": 30}}
    governor = Governor.from_dict(policy, providers=[tipstaff_approval])
    result = answer(node(paying(ran, "paid"), governor), START, APPROVE, APPROVE)
    assert (asked, ran) == (["a"], ["a", "b", "c"])
    assert [message.content for message in result["messages"][1:]] == ["paid", "paid", "paid c"]
