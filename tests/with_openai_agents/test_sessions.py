"""Which session a run is in, and whose words are the user's."""

from contextlib import nullcontext

import pytest
from agents import (
    GuardrailFunctionOutput,
    RunConfig,
    RunContextWrapper,
    Runner,
    RunState,
    SQLiteSession,
    input_guardrail,
    trace,
)
from agents.run import AgentRunner, get_default_agent_runner, set_default_agent_runner

from tests.contract.openai_agents_driver import agent, govern, tool
from tests.support.office import MAIL
from tests.support.recording import records
from tipstaff import Governor, PolicyError, PolicyWarning
from tipstaff_openai_agents import govern_agent

READ, TO_EVE, TO_ADA = (
    ("read_inbox", {}),
    *(("send_mail", {"to": f"{to}@{to}.example"}) for to in ("eve", "ada")),
)


@pytest.fixture
def governor():
    return Governor.from_dict(MAIL)


@pytest.fixture(params=["govern", "govern_agent"])
def making(request, office, governor):
    """Makes an agent that makes these calls, one in each turn."""

    def make(*calls, name="assistant", governor=governor):
        tools, turns = list(map(tool, office.tools)), [[call] for call in calls]
        if request.param == "govern":
            return agent(govern(tools, governor), turns, name)
        return govern_agent(agent(tools, turns, name), governor)

    return make


def named(way):
    return {
        "session": lambda: {"session": SQLiteSession("chat"), "run_config": RunConfig(group_id="other")},
        "conversation": lambda: {"conversation_id": "chat"},
        "group": lambda: {"run_config": RunConfig(group_id="chat", tracing_disabled=True)},
        "mapping": lambda: {"run_config": {"group_id": "chat"}},
    }[way]()


@pytest.mark.parametrize("way", ["session", "conversation", "group", "mapping"])
async def test_each_name_that_the_sdk_has_for_a_conversation_is_the_session(making, governor, way):
    await Runner.run(making(READ), "Go.", **named(way))
    assert records(governor, "session") == [("chat",)]


async def test_the_group_of_an_enclosing_trace_is_the_session(making, governor):
    with trace("Chat", group_id="chat"):
        await Runner.run(making(READ), "Go.")
    assert records(governor, "session") == [("chat",)]


def test_run_sync_finds_the_session(making, governor):
    Runner.run_sync(making(READ), "Go.", session=SQLiteSession("chat"))
    assert records(governor, "session") == [("chat",)]


async def test_runs_that_name_no_conversation_share_nothing(making, office, governor):
    shared = RunContextWrapper(None)
    await Runner.run(making(READ, TO_EVE), "Go.", context=shared)
    await Runner.run(making(TO_ADA, name="other"), "Go.", context=shared)
    first, second, third = records(governor, "session")
    assert (office.ran, first == second, first == third) == ([READ, TO_ADA], True, False)


async def finished(assistant, input, stream, **options):
    if not stream:
        return await Runner.run(assistant, input, **options)
    result = Runner.run_streamed(assistant, input, **options)
    async for _ in result.stream_events():
        pass
    return result


async def test_a_guardrails_own_agent_does_not_hide_unseen_results(making, office):
    @input_guardrail(run_in_parallel=False)
    async def check(ctx, agent, input):
        await Runner.run(making(name="checker"), "Is it polite?")
        return GuardrailFunctionOutput(None, False)

    moved, later = SQLiteSession("moved"), making(TO_EVE, name="later")
    await moved.add_items((await Runner.run(making(READ), "Go.")).to_input_list())
    later.input_guardrails = [check]
    with pytest.warns(PolicyWarning, match="its session has not seen"):
        await Runner.run(later, "On.", session=moved)
    assert office.ran == [READ]


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("way", ["unnamed", "named late", "moved", "enclosed", "response", "compacted"])
async def test_results_that_the_session_has_not_seen_are_untrusted(making, office, governor, way, stream):
    chat, moved = SQLiteSession("chat"), SQLiteSession("moved")
    first = await Runner.run(making(READ), "Go.", session=chat)
    await moved.add_items(history := first.to_input_list())
    input, options = {
        "unnamed": (history, {}),
        "named late": (history, {"run_config": RunConfig(group_id="late")}),
        "moved": ("On.", {"session": moved}),
        "enclosed": ("On.", {"session": chat}),
        "response": ("On.", {"previous_response_id": "1", "run_config": RunConfig(group_id="late")}),
        "compacted": ([{"type": "compaction", "encrypted_content": "x"}], {}),
    }[way]
    enclosing = governor.session("other") if way == "enclosed" else nullcontext()
    with enclosing, pytest.warns(PolicyWarning, match="its session has not seen"):
        await finished(making(TO_EVE, name="later"), input, stream, **options)
    assert office.ran == [READ]


@pytest.mark.filterwarnings("error::tipstaff.PolicyWarning")
@pytest.mark.parametrize("way", ["session", "conversation", "group"])
async def test_a_conversation_with_one_id_from_its_first_turn_is_not_marked(making, office, way):
    options = named(way)
    first = await Runner.run(making(TO_ADA), "Go.", **options)
    input = first.to_input_list() if way == "group" else "On."
    await Runner.run(making(TO_EVE, name="later"), input, **options)
    assert office.ran == [TO_ADA, TO_EVE]


@pytest.mark.filterwarnings("error::tipstaff.PolicyWarning")
async def test_nor_is_history_that_holds_only_text(making, office):
    await Runner.run(making(TO_EVE), [{"role": "assistant", "content": "Hello."}])
    assert office.ran == [TO_EVE]


@pytest.mark.filterwarnings("error::tipstaff.PolicyWarning")
async def test_nor_is_a_conversation_whose_first_turn_called_no_tool(making, office, governor):
    with governor.session("chat"):
        await Runner.run(making(), "Hello.")
        await Runner.run(making(TO_EVE, name="later"), "On.", previous_response_id="1")
    assert office.ran == [TO_EVE]


async def test_a_saved_run_whose_session_has_ended_does_not_forget_what_it_read(making, office, governor):
    assistant = making(READ, ("lookup", {"key": "a"}), TO_EVE)
    next(each for each in assistant.tools if each.name == "lookup").needs_approval = True
    stopped = await Runner.run(assistant, "Go.", **named("group"))
    governor.session("chat").end()
    state = await RunState.from_string(assistant, stopped.to_state().to_string())
    state.approve(*state.get_interruptions())
    with pytest.warns(PolicyWarning, match="its session has not seen"):
        await Runner.run(assistant, state)
    assert [name for name, _ in office.ran] == ["read_inbox", "lookup"]


async def test_a_saved_run_keeps_its_session_under_another_id(making, office):
    governor = Governor.from_dict({"approvals": {"via": "framework"}})
    assistant = making(READ, governor=governor)
    saved = (await Runner.run(assistant, "Go.", session=SQLiteSession("chat"))).to_state().to_string()
    for id in "second", "third":
        state = await RunState.from_string(assistant, saved)
        state.approve(*state.get_interruptions())
        result = await Runner.run(assistant, state, session=SQLiteSession(id))
    assert (office.ran, set(records(governor, "session"))) == ([READ], {("chat",)})
    assert "already run" in str(result.to_input_list())


@pytest.mark.parametrize("way", [None, "session", "group"])
async def test_a_saved_run_goes_on_in_its_session_with_what_it_has_read(making, office, app, way):
    (app / "tipstaff.yaml").write_text(
        str(MAIL | {"approvals": {"via": "framework"}, "rules": [{"ask": "lookup"}]})
    )
    calls = READ, ("lookup", {"key": "a"}), TO_EVE
    before, after = (Governor.from_file("tipstaff.yaml") for _ in range(2))
    stopped = await Runner.run(making(*calls, governor=before), "Go.", **(named(way) if way else {}))
    assistant = making(*calls, governor=after)
    state = await RunState.from_string(assistant, stopped.to_state().to_string())
    state.approve(*state.get_interruptions())
    [asked] = (await Runner.run(assistant, state, context={"given": "anew"})).interruptions
    assert (office.ran, asked.name, len(set(records(after, "session")))) == ([*calls[:2]], "send_mail", 1)


async def test_the_users_words_are_heard_in_every_turn_and_no_one_elses(office, governor):
    tools, session = list(map(tool, office.tools)), SQLiteSession("chat")
    said = [
        {"role": "user", "content": [{"type": "input_text", "text": "Tell ada@ada.example."}]},
        {"role": "assistant", "content": "I could tell eve@eve.example."},
    ]
    await Runner.run(govern_agent(agent(tools, []), governor), said, session=session)
    await Runner.run(
        govern_agent(agent(tools, [[READ], [TO_EVE], [TO_ADA]]), governor), "On.", session=session
    )
    assert office.ran == [READ, TO_ADA]


async def test_a_new_message_ends_a_loop_and_a_new_turn_does_not(office, governor):
    session = SQLiteSession("chat")
    for name in "first", "second":
        assistant = agent([tool(office.lookup)], [[("lookup", {"key": "a"})]] * 4, name)
        await Runner.run(govern_agent(assistant, governor), "Again.", session=session)
    assert records(governor, "ran") == [(True,), (True,), (True,), (False,)] * 2


async def test_a_runner_that_is_set_later_stops_the_run_and_one_set_earlier_is_kept(making, office, governor):
    class Own(AgentRunner):
        async def run(self, *given, **options):
            runs.append(given[1])
            return await super().run(*given, **options)

    runs, assistant, before = [], making(READ), get_default_agent_runner()
    set_default_agent_runner(Own())
    try:
        with pytest.raises(PolicyError, match="call set_default_agent_runner before govern"):
            await Runner.run(assistant, "First.", session=SQLiteSession("chat"))
        assert office.ran == []
        await Runner.run(making(READ), "Second.", session=SQLiteSession("chat"))
    finally:
        set_default_agent_runner(before)
    assert (runs, records(governor, "session")) == (["First.", "Second."], [("chat",)])
