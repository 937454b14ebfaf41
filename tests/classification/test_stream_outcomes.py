"""The log says what was redacted from a stream, however far it was read."""

import asyncio

import pytest

from tests.support.fake_secrets import CARD, GITHUB, SECRET
from tipstaff import Governor, TipstaffError, ToolDenied

LINES = ["plain\n", f"key {GITHUB}\n", f"card {CARD}\n", "end\n"]


@pytest.fixture(params=["memory", "sqlite:///state.db"])
def govern(request, app):
    made = []

    def make(**classification):
        policy = {"tier": "autonomous", "classification": classification}
        made.append(Governor.from_dict(policy, state=request.param))
        return made[-1]

    yield make
    for governor in made:
        governor.close()


def logged(governor):
    [row] = governor._engine.store.log.scan()
    return row.outcome["outcome"], row.outcome["redacted"], row.outcome["detected"]


def lines():
    yield from LINES


async def alines():
    for line in LINES:
        yield line


def failing():
    yield from LINES
    raise OSError("gone")


class Pages:
    def __iter__(self):
        return lines()


def test_a_stream_that_is_closed_early(govern):
    governor = govern()
    stream = governor.tool(lines)()
    assert [next(stream), next(stream)] == ["plain\n", f"key {SECRET}\n"]
    stream.close()
    assert logged(governor) == ("cancelled", ["secret"], [])


async def test_an_async_stream_that_is_closed_early(govern):
    governor = govern()
    stream = governor.tool(alines)()
    assert [await anext(stream), await anext(stream)] == ["plain\n", f"key {SECRET}\n"]
    await stream.aclose()
    assert logged(governor) == ("cancelled", ["secret"], [])


def test_audit_mode_lists_what_it_left(govern):
    governor = govern(mode="audit")
    stream = governor.tool(lines)()
    assert [next(stream), next(stream)] == LINES[:2]
    stream.close()
    assert logged(governor) == ("cancelled", [], ["secret"])


def test_a_stream_that_fails(govern):
    governor = govern()
    with pytest.raises(OSError, match="gone"):
        list(governor.tool(failing)())
    assert logged(governor) == ("error", ["secret"], [])


def test_a_stream_that_is_withheld_halfway(govern):
    governor = govern(detect={"credit_card": "block"})
    with pytest.raises(ToolDenied):
        list(governor.tool(lines)())
    assert logged(governor) == ("withheld", ["credit_card", "secret"], [])


@pytest.mark.parametrize(
    ("tool", "items"),
    [
        (lines, iter),
        (Pages, iter),
        (lambda: {"rows": lines()}, lambda r: r["rows"]),
        (lambda: iter([lines()]), next),
    ],
    ids=["generator", "paginator", "in a mapping", "in another stream"],
)
def test_a_returned_iterator_amends_its_outcome_as_it_is_read(govern, tool, items):
    governor = govern(detect={"credit_card": "redact"})
    stream = items(governor.call("read", tool, {}))
    next(stream)
    assert logged(governor) == ("ok", [], [])
    assert next(stream) == f"key {SECRET}\n"
    assert logged(governor) == ("ok", ["secret"], [])
    list(stream)
    assert logged(governor) == ("ok", ["credit_card", "secret"], [])


async def test_a_returned_async_iterator_amends_its_outcome(govern):
    governor = govern()
    stream = await governor.acall("read", alines, {})
    assert [await anext(stream), await anext(stream)] == ["plain\n", f"key {SECRET}\n"]
    await stream.aclose()
    async with asyncio.timeout(30):
        while logged(governor) == ("ok", [], []):  # A durable store is written off the event loop.
            await asyncio.sleep(0.005)
    assert logged(governor) == ("ok", ["secret"], [])


def test_a_returned_iterator_that_is_blocked_lists_why(govern):
    governor = govern(detect={"secret": "block"})
    with pytest.raises(TipstaffError, match="withheld"):
        list(governor.call("read", lambda: iter([{"id": GITHUB}]), {}))
    assert logged(governor) == ("ok", ["secret"], [])


def test_an_error_from_a_returned_iterator_is_listed(govern):
    governor = govern()
    with pytest.raises(ValueError, match="REDACTED"):
        list(governor.call("read", lambda: map(int, [GITHUB]), {}))
    assert logged(governor) == ("ok", ["secret"], [])


def test_each_kind_adds_one_record_and_the_latest_counts(govern, monkeypatch):
    governor = govern(detect={"credit_card": "redact"})
    ids = iter(range(9, 0, -1))
    monkeypatch.setattr("tipstaff._engine.running.new_id", lambda: f"{next(ids):028x}")
    list(governor.call("read", lambda: iter(LINES * 50), {}))
    assert len(governor._engine.store.log.after(None).records) == 4
    assert logged(governor) == ("ok", ["credit_card", "secret"], [])
