"""Which session a run is in, and whose words are the user's."""

import pytest
from agents import RunConfig, RunContextWrapper, Runner, RunState, SQLiteSession, trace
from agents.run import AgentRunner, get_default_agent_runner, set_default_agent_runner

from tests.contract.openai_agents_driver import agent, govern, tool
from tests.support.recording import records
from tipstaff import Governor, PolicyError, PolicyWarning
from tipstaff_openai_agents import govern_agent

MAIL = {
    "tier": "autonomous",
    "tools": {"read_inbox": {"returns": "untrusted"}, "send_mail": {"recipients": ["to"]}},
}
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


@pytest.mark.parametrize("way", ["to_input_list", "previous_response_id"])
async def test_history_from_an_unknown_session_is_untrusted(making, office, way):
    first = await Runner.run(making(READ), "Go.")
    history = first.to_input_list() if way == "to_input_list" else []
    options = {} if history else {"previous_response_id": first.last_response_id}
    with pytest.warns(PolicyWarning, match="session"):
        await Runner.run(
            making(TO_EVE, name="later"), [*history, {"role": "user", "content": "On."}], **options
        )
    assert office.ran == [READ]


@pytest.mark.filterwarnings("error::tipstaff.PolicyWarning")
async def test_history_within_a_named_session_is_not(making, office, governor):
    with governor.session("chat"):
        first = await Runner.run(making(TO_ADA), "Go.")
        await Runner.run(making(TO_EVE, name="later"), first.to_input_list())
    assert office.ran == [TO_ADA, TO_EVE]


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
