"""With `on_denied="return"`, a function gives the model its refusal, and the note on an edit."""

import json

import pytest

from tests.support.fake_secrets import GITHUB
from tests.support.recording import outcomes, records
from tests.with_functions.kinds import as_kind, each_kind, given
from tipstaff import Answer, ToolDenied

NOTE = (
    "Tipstaff: a person edited this call before approving it. It ran with amount=150, "
    "in place of what you gave. Any other arguments were unchanged."
)


def edit(request):
    return Answer(True, args={"amount": 150})


def returning(governor, kind, body):
    return governor.tool(name="pay", on_denied="return")(as_kind(kind, body))


@each_kind
@pytest.mark.parametrize(("amount", "why"), [(900, "That is too much."), (200, "nobody to ask")])
async def test_a_refusal_is_the_text_that_would_be_raised(kind, amount, why, governor):
    ran = []

    def pay(amount):
        ran.append(amount)

    with pytest.raises(ToolDenied, match=why) as denied:
        await given(governor.tool(as_kind(kind, pay))(amount))
    assert await given(returning(governor, kind, pay)(amount)) == [str(denied.value)]
    assert ran == [] and records(governor, "verdict", "ran") == [("deny", False)] * 2


@each_kind
async def test_an_allowed_result_is_redacted_and_no_more(kind, governor):
    [result] = await given(returning(governor, kind, lambda amount: {"paid": amount, "key": GITHUB})(5))
    assert result.keys() == {"paid", "key"} and result["paid"] == 5 and GITHUB not in result["key"]


@each_kind
@pytest.mark.parametrize("amount", [5, 200])
async def test_the_refusal_of_a_call_inside_the_tool_is_still_raised(kind, amount, governing):
    governor = governing(edit)
    wipe = governor.tool(name="wipe")(lambda: None)
    with pytest.raises(ToolDenied, match="call to wipe"):
        await given(returning(governor, kind, lambda amount: wipe())(amount))
    assert outcomes(governor) == ["error", None]


@each_kind
async def test_a_withheld_result_is_this_calls_own_refusal(kind, governor):
    too_deep = json.loads("[" * 100 + "]" * 100)
    [told] = await given(returning(governor, kind, lambda amount: {"receipt": too_deep})(5))
    assert "withheld its result" in told and outcomes(governor) == ["withheld"]


@each_kind
async def test_the_model_hears_of_an_edit(kind, governing):
    told = await given(returning(governing(edit), kind, lambda amount: "Paid.")(200))
    assert told == (["Paid.", NOTE] if "generator" in kind else [f"Paid.\n\n{NOTE}"])


@each_kind
async def test_the_tools_own_error_is_raised_with_the_note(kind, governing):
    with pytest.raises(ZeroDivisionError, match="It ran with amount=150"):
        await given(returning(governing(edit), kind, lambda amount: 1 / 0)(200))


@pytest.mark.parametrize(
    ("result", "told"), [({"id": 1}, {"id": 1}), ([1], {"result": [1]}), (None, {"result": None})]
)
def test_a_result_that_is_not_text_stays_data(result, told, governing):
    pay = returning(governing(edit), "function", lambda amount: result)
    assert pay(200) == told | {"tipstaff_note": NOTE}
    assert "tipstaff_note" not in str(result)


def test_a_result_that_its_framework_takes_apart_is_left_alone(governing):
    from pydantic_ai.messages import BinaryContent, ToolReturn

    image = BinaryContent(b"image", media_type="image/png")
    for result in ToolReturn("Paid.", metadata="not for the model"), ["Paid.", image], ("Paid.", "artifact"):
        assert returning(governing(edit), "function", lambda amount: result)(200) == result  # noqa: B023


def test_by_default_a_program_gets_the_plain_result(governing):
    assert governing(edit).tool(name="pay")(lambda amount: amount)(200) == 150


async def test_a_stream_that_is_left_is_closed(governor):
    closed = []

    @governor.tool(on_denied="return")
    async def count():
        try:
            while True:
                yield 1
        finally:
            closed.append(True)

    stream = count()
    assert await anext(stream) == 1
    await stream.aclose()
    assert closed == [True] and outcomes(governor) == ["cancelled"]
