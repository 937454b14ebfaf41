import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.recording import Tools
from tipstaff import Governor, PolicyError, ToolDenied


def governor(**spin):
    return Governor.from_dict({"tier": "autonomous", "spin": spin})


def play(script, **spin):
    """Each word is a tool's letter and its result. A refused call comes back as `-`."""
    tools = Tools(governor(**spin))
    return " ".join(word if tools.step(word[0], result=word[1:]) == "ran" else "-" for word in script.split())


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("a1 a1 a1 a1 a1", "a1 a1 a1 - -"),
        ("a1 b2 a1 b2 a1 b2 a1 b2", "a1 b2 a1 b2 a1 b2 - -"),
        ("a1 a2 a3 a4 a5", None),
        ("t0 x1 t0 y1 t0 z1 t0", None),
        ("a1 a1 a1 b1 a1", None),
        ("a1 b2 a1 a1 b3 a1", None),
        ("a1 b2 a1 a1 b2 a1", "a1 b2 a1 a1 b2 -"),
        ("a1 a1 a2 a1 a1", None),
        ("a1 b2 a1 a2 b2 a2", None),
        ("a1 a2 a1 a2 a1 a2", "a1 a2 a1 a2 a1 -"),
        ("a1 b2 a1 a1 a1", "a1 b2 a1 a1 -"),
    ],
)
def test_a_loop_is_stopped_and_progress_is_left_alone(script, expected):
    assert play(script) == (expected or script)


def test_repeats_window_and_exempt_take_effect():
    assert play("a1 a1 a1", repeats=2) == "a1 a1 -"
    assert play("a1 b2 a1 b2 a1 b2 a1", window=4) == "a1 b2 a1 b2 a1 b2 a1"
    assert play("p1 p1 p1 p1 a1 a1 a1 a1", exempt="P*") == "p1 p1 p1 p1 a1 a1 a1 -"


def test_the_order_of_keys_does_not_make_a_call_new_and_a_value_does():
    tools = Tools(governor())
    calls = [{"a": 1, "b": 2}, {"b": 2, "a": 1}] * 2 + [{"a": 1, "b": 3}]
    assert [tools.step("t", args, result={"rows": [1]}) for args in calls] == ["ran"] * 3 + ["spin", "ran"]


def test_an_error_is_a_result():
    ran, guard = [], governor()

    def fail():
        ran.append(1)
        raise OSError("no route")

    for expected in (OSError, OSError, OSError, ToolDenied):
        with pytest.raises(expected):
            guard.call("t", fail, {})
    assert len(ran) == 3


def test_time_a_new_message_or_another_session_starts_afresh():
    guard, now = governor(), [0.0]
    guard._engine.clock = lambda: now[0]
    tools = Tools(guard)
    loop = ["ran", "ran", "ran", "spin"]
    assert [tools.step("t") for _ in loop] == loop
    assert tools.step("t", session="other") == "ran"
    now[0] = 299
    assert tools.step("t") == "spin"
    now[0] = 301
    assert [tools.step("t") for _ in loop] == loop
    guard.session().trust("Try again.", message_id="m1")
    assert [tools.step("t") for _ in loop] == loop
    guard.session().trust("Try again.", message_id="m1")
    assert tools.step("t") == "spin"


@pytest.mark.parametrize("state", ["memory", "sqlite:///state.db"])
def test_twenty_parallel_threads_cannot_all_slip_past(state, app):
    guard = Governor.from_dict({"tier": "autonomous"}, state=state)
    ran, settled = [], threading.Barrier(20)

    def tool():
        ran.append(1)
        settled.wait(30)

    def call(_):
        try:
            guard.call("t", tool, {})
        except ToolDenied:
            settled.wait(30)

    with ThreadPoolExecutor(20) as pool:
        list(pool.map(call, range(20)))
    assert len(ran) == 3


@pytest.mark.parametrize("state", ["memory", "sqlite:///state.db"])
async def test_twenty_parallel_tasks_cannot_all_slip_past(state, app):
    guard, ran = Governor.from_dict({"tier": "autonomous"}, state=state), []

    async def tool():
        ran.append(1)
        await asyncio.sleep(0.01)

    await asyncio.gather(*(guard.acall("t", tool, {}) for _ in range(20)), return_exceptions=True)
    assert len(ran) == 3


@pytest.mark.parametrize("first_to_end", range(3))
async def test_the_order_in_which_parallel_calls_end_is_no_news(first_to_end):
    guard, started = governor(), asyncio.Queue()

    async def tool():
        started.put_nowait(release := asyncio.Event())
        await release.wait()

    calls, releases = [], []
    for _ in range(3):
        calls.append(asyncio.create_task(guard.acall("t", tool, {})))
        releases.append(await started.get())
    releases[first_to_end].set()
    await calls[first_to_end]
    step = Tools(guard).step("t")
    for release in releases:
        release.set()
    await asyncio.gather(*calls)
    assert step == "spin"


def test_a_generator_that_a_tool_returns_is_never_taken_for_a_repeat():
    guard = governor()
    assert [list(guard.call("t", lambda n=n, /: (x for x in [n]), {})) for n in range(6)] == [
        [n] for n in range(6)
    ]


def test_exempt_takes_a_servers_bare_name_and_no_specifier():
    tools = Tools(governor(exempt="poll"))
    assert [tools.step("mcp__jobs__poll") for _ in range(5)] == ["ran"] * 5
    with pytest.raises(PolicyError, match="without a specifier"):
        governor(exempt="Bash(sleep *)")


def test_a_cancelled_call_is_forgotten():
    tools = Tools(governor())

    def interrupted():
        raise KeyboardInterrupt

    for _ in range(4):
        with pytest.raises(KeyboardInterrupt):
            tools.governor.call("t", interrupted, {})
    assert tools.step("t") == "ran"
