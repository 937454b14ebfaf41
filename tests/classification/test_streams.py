import dataclasses
import itertools
import traceback
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.classifier import assessment
from tests.support.fake_secrets import AWS, GITHUB, PASSWORD, SECRET, jwt, private_key
from tipstaff._classification.redaction import Withheld

gate = assessment()


def through(chunks, gate=gate):
    return list(gate.redact(iter(chunks)).value)


def cut(text, places):
    return [text[a:b] for a, b in itertools.pairwise([0, *sorted(places), len(text)])]


PARTS = [
    f" {GITHUB} ",
    f" {jwt()} ",
    f"\n{private_key()}\n",
    f" password={PASSWORD} ",
    "\n",
    "é ",
    "word " * 1700,
]


@given(st.lists(st.sampled_from(PARTS), max_size=8).map("".join), st.data())
def test_where_the_borders_fall_makes_no_difference(text, data):
    chunks = cut(text, data.draw(st.lists(st.integers(0, len(text)), max_size=30)))
    shown = through(chunks)
    assert len(shown) == len(chunks)
    assert "".join(shown) == gate.redact(text).value


@pytest.mark.parametrize("padding", [0, 4080, 8170])
def test_one_character_at_a_time(padding):
    text = " " * padding + f"password={PASSWORD} " + "." * 5000 + f"{private_key()} {AWS}"
    assert "".join(through(text)) == " " * padding + f"password={SECRET} " + "." * 5000 + f"{SECRET} {SECRET}"


@dataclasses.dataclass(frozen=True)
class TextChunk:
    content: str


@pytest.mark.parametrize(
    "form",
    [
        *(str, str.encode, TextChunk),
        lambda text: {"n": 1, "delta": text},
        lambda text: {"type": "content_block_delta", "delta": {"type": "text_delta", "text": text}},
        lambda text: {"id": "a", "choices": [{"index": 0, "delta": {"role": "assistant", "content": text}}]},
        lambda text: {
            "choices": [{"delta": {"content": "", "tool_calls": [{"function": {"arguments": text}}]}}]
        },
        lambda text: {"candidates": [{"content": {"parts": [{"text": text}]}}]},
        lambda text: TextChunk([{"type": "text", "text": text}]),
        lambda text: {"choices": [SimpleNamespace(delta=SimpleNamespace(content=text))]},
    ],
)
def test_chunks_keep_their_number_and_type(form):
    chunks = ["key " + GITHUB[:9], GITHUB[9:20], GITHUB[20:] + " end"]
    given = list(map(form, chunks))
    assert through(given) == [form("key " + SECRET), form(""), form(" end")]
    assert given == list(map(form, chunks))


def test_a_chunk_may_hold_several_pieces_of_the_text():
    chunks = [{"content": ["a ", GITHUB[:9], GITHUB[9:20]]}, {"content": [GITHUB[20:], " b"]}]
    assert through(chunks) == [{"content": ["a ", SECRET, ""]}, {"content": ["", " b"]}]


def test_separate_items_are_scanned_on_their_own_too():
    assert through(["one", AWS, "two", {"password": PASSWORD}, 3]) == [
        "one",
        SECRET,
        "two",
        {"password": SECRET},
        3,
    ]


def test_another_kind_of_chunk_does_not_split_a_secret():
    assert through([GITHUB[:9], {"progress": 1}, GITHUB[9:]]) == [SECRET, {"progress": 1}, ""]


def test_whole_lines_and_other_chunks_are_passed_on_at_once():
    stream = gate.stream()
    fed = [stream.feed(chunk) for chunk in ("a\n", {"n": 1}, f"{GITHUB}\n", "b", "c\n", "d")]
    assert (fed, stream.finish()) == ([["a\n"], [{"n": 1}], [f"{SECRET}\n"], [], ["b", "c\n"], []], ["d"])
    assert (stream.redacted, stream.detected) == (("secret",), ("secret",))


def test_an_endless_line_still_flows():
    assert list(itertools.islice(gate.redact(itertools.repeat("word ")).value, 3)) == ["word "] * 3


def test_a_users_pattern_may_span_lines():
    gate = assessment(patterns={"memo": r"MEMO\n\d+"})
    assert through(["MEMO\n", "42\n"], gate) == ["[REDACTED:tipstaff:memo]", "\n"]


def test_audit_mode_holds_nothing_back():
    stream = assessment(mode="audit").stream()
    assert [stream.feed(GITHUB[:9]), stream.feed(GITHUB[9:]), stream.finish()] == [
        [GITHUB[:9]],
        [GITHUB[9:]],
        [],
    ]
    assert (stream.redacted, stream.detected) == ((), ("secret",))


def test_a_blocked_kind_ends_the_stream():
    stream = assessment(detect={"secret": "block"}).redact(iter(["a\n", GITHUB[:9], GITHUB[9:]])).value
    assert next(stream) == "a\n"
    with pytest.raises(Withheld):
        next(stream)


def test_an_error_in_a_generator_is_redacted_after_what_came_before():
    def tool():
        yield "partial"
        raise ValueError(GITHUB)

    stream = gate.redact({"rows": tool()}).value["rows"]
    assert next(stream) == "partial"
    with pytest.raises(ValueError, match="REDACTED") as caught:
        next(stream)
    assert GITHUB not in "".join(traceback.format_exception(caught.value))


async def test_an_async_generator_is_redacted_and_closed():
    closed = []

    async def tool():
        try:
            yield GITHUB[:9]
            yield GITHUB[9:] + "\n"
            yield "never read\n"
        finally:
            closed.append(True)

    stream = gate.redact(tool()).value
    assert [await anext(stream), await anext(stream)] == [SECRET, "\n"]
    await stream.aclose()
    assert closed == [True]
