import collections
import copy
import dataclasses
import datetime
import decimal
import enum
import io
import json
import pathlib
import sqlite3
import subprocess
import threading
import traceback
import types
import uuid

import pydantic
import pytest

from tests.support.classifier import assessment, classifier
from tests.support.fake_secrets import CARD, GITHUB, PASSWORD, SECRET, noise
from tipstaff._base.limits import VALUE_BYTES
from tipstaff._classification.redaction import Withheld
from tipstaff._classification.shapes import register_shape

gate = assessment()
Pair = collections.namedtuple("Pair", "left right")
Login = collections.namedtuple("Login", "user password")


@dataclasses.dataclass(frozen=True, slots=True)
class Frozen:
    text: object


class Model(pydantic.BaseModel, frozen=True, extra="allow"):
    text: object
    _private: str = ""


class Text(str):
    pass


class Plain:
    def __init__(self, text):
        self._text = text

    def __eq__(self, other):
        return self._text == other._text


class Colour(enum.Enum):
    RED = "red"


SHAPES = {
    "nested": lambda s: {"a": [1, None, {"b": (s, 2.5)}]},
    "key": lambda s: {s: 1},
    "set": lambda s: {s, "other"},
    "frozenset": lambda s: frozenset([s]),
    "deque": lambda s: collections.deque([s], maxlen=3),
    "named tuple": lambda s: Pair(s, 1),
    "ordered": lambda s: collections.OrderedDict(a=s),
    "default dict": lambda s: collections.defaultdict(list, a=[s]),
    "counter": lambda s: collections.Counter({s: 2}),
    "user dict": lambda s: collections.UserDict(a=s),
    "user list": lambda s: collections.UserList([s]),
    "proxy": lambda s: types.MappingProxyType({"a": s}),
    "dataclass": lambda s: Frozen([s]),
    "model": lambda s: Model(text=Frozen(s)),
    "model extra": lambda s: Model(text="", more=s),
    "namespace": lambda s: types.SimpleNamespace(a=s),
    "plain object": Plain,
    "str subclass": Text,
    "bytes": lambda s: b"\xff\x00 " + s.encode(),
    "utf-16": lambda s: s.encode("utf-16"),
    "bytearray": lambda s: bytearray(s.encode()),
    "memoryview": lambda s: memoryview(s.encode()),
    "path": lambda s: pathlib.Path("/tmp", s),
    "many rows": lambda s: [{"n": n, "text": s if n in (70, 199) else "plain"} for n in range(200)],
    "shared": lambda s: [[s]] * 2,
}


@pytest.mark.parametrize("shape", SHAPES.values(), ids=SHAPES)
def test_the_shape_survives_and_the_original_is_unchanged(shape):
    original = shape(GITHUB)
    value, redacted, _ = gate.redact(original)
    assert (type(value), value, redacted) == (type(original), shape(SECRET), ("secret",))
    assert original == shape(GITHUB)


@pytest.mark.parametrize("shape", SHAPES.values(), ids=SHAPES)
def test_a_clean_result_is_the_same_object(shape):
    original = shape("nothing here")
    assert gate.redact(original).value is original


@pytest.mark.parametrize(
    "value",
    [
        *(
            datetime.datetime.now(datetime.UTC),
            decimal.Decimal("1.5"),
            uuid.UUID(int=7),
            Colour.RED,
            10**5000,
        ),
        *(range(10**12), object(), len, Plain(threading.Lock()), pydantic.AnyUrl("https://a.example")),
        *(ValueError("plain"), io.StringIO("plain"), {1: 2}.items(), {"password": None, "token": ""}),
    ],
    ids=lambda value: type(value).__name__,
)
def test_ordinary_objects_pass(value):
    assert gate.redact(value).value is value
    assert gate.redact([value]).value[0] is value


@pytest.mark.parametrize(
    "shape",
    [
        lambda s: {"user": "ada", "password": s},
        lambda s: {"DB_PASSWORD": [s]},
        lambda s: {"password": [s] * 100},
        lambda s: [{"n": n} for n in range(100)] + [{"password": s}],
        lambda s: {b"apiKey": s.encode()},
        lambda s: Login("ada", s),
        lambda s: types.SimpleNamespace(client_secret=s),
    ],
)
def test_a_telling_name_gives_a_secret_away(shape):
    assert gate.redact(shape(PASSWORD)).value == shape(SECRET)


def test_keys_that_become_equal_lose_no_item():
    value = gate.redact({GITHUB: 1, "ghp" + "_" + noise(36, seed=1): 2}).value
    assert value == {SECRET: 1, f"{SECRET} 2": 2}


def test_a_card_stored_as_a_number_is_found():
    result = {"card": int(CARD.replace(" ", "")), "at": 1735084800000}
    value = assessment(detect={"credit_card": "redact"}).redact(result).value
    assert value == {"card": "[REDACTED:tipstaff:credit_card]", "at": 1735084800000}


def test_a_secret_that_only_the_printed_form_shows_is_redacted():
    class Lazy:
        def __str__(self):
            return f"key {GITHUB}"

    assert gate.redact([Lazy()]).value == [f"key {SECRET}"]


def test_a_database_row_is_inspected():
    database = sqlite3.connect(":memory:")
    database.row_factory = sqlite3.Row
    rows = database.execute("select 1, ?", [GITHUB]).fetchall()
    database.close()
    assert list(map(tuple, gate.redact(rows).value)) == [(1, SECRET)]


def test_a_registered_shape_decides_which_parts_are_content():
    class Message(types.SimpleNamespace):
        pass

    register_shape(Message, lambda message, visit: Message(id=message.id, body=visit(message.body)))
    assert gate.redact(Message(id=GITHUB, body=GITHUB)).value == Message(id=GITHUB, body=SECRET)


def looped(text):
    value = [text]
    value.append(value)
    return value


def nested(levels, value="x"):
    for _ in range(levels):
        value = [value]
    return value


class Unprintable:
    def __repr__(self):
        raise RuntimeError(GITHUB)


@pytest.mark.parametrize(
    ("make", "why"),
    [
        (lambda: "x" * (VALUE_BYTES + 1), "16 MB"),
        (lambda: ["x" * 2**20] * 17, "16 MB"),
        (lambda: ["x" * 2**14] * 1100, "16 MB"),
        (lambda: nested(65), "64 levels"),
        (lambda: looped(GITHUB), "refers to itself"),
        (Unprintable, "raised RuntimeError"),
        (lambda: io.BufferedReader(io.BytesIO()), "not at hand"),
    ],
)
def test_what_cannot_be_inspected_is_withheld_only_when_enforcing(make, why):
    value = make()
    with pytest.raises(Withheld, match=why) as caught:
        gate.redact(value)
    assert GITHUB not in "".join(traceback.format_exception(caught.value))
    assert assessment(mode="audit").redact(value).value is value
    assert "[not inspected]" in str(classifier().mask(value))


def test_values_at_the_limits_pass():
    doubling = ["x"]
    for _ in range(16):
        doubling = [doubling, doubling]
    for value in ("x" * VALUE_BYTES, nested(64), looped("x"), doubling):
        assert gate.redact(value).value is value


class ApiError(Exception):
    def __init__(self, status, *, body):
        super().__init__(f"failed with {status}")
        self.body = body

    def __str__(self):
        return f"{self.args[0]}: {self.body}"


def with_note(text):
    error = KeyError("a")
    error.add_note(text)
    return error


def chained(text, link):
    error = RuntimeError("outer")
    setattr(error, link, ValueError(text))
    return error


ERRORS = {
    "args": lambda s: ValueError("bad", {"key": s}),
    "own constructor": lambda s: ApiError(401, body=s),
    "file name": lambda s: FileNotFoundError(2, "No such file", s),
    "process": lambda s: subprocess.CalledProcessError(1, ["curl", s], output=s.encode()),
    "json": lambda s: json.JSONDecodeError("bad", s, 0),
    "note": with_note,
    "cause": lambda s: chained(s, "__cause__"),
    "context": lambda s: chained(s, "__context__"),
    "group": lambda s: ExceptionGroup("several", [ValueError(s), KeyError("b")]),
}


@pytest.mark.parametrize("make", ERRORS.values(), ids=ERRORS)
def test_an_error_keeps_its_type_and_loses_its_secret(make):
    original = make(GITHUB)
    error, expected = gate.redact_error(original).value, make(SECRET)
    assert (type(error), repr(error), vars(error)) == (type(expected), repr(expected), vars(expected))
    assert traceback.format_exception(error) == traceback.format_exception(expected)
    assert traceback.format_exception(original) == traceback.format_exception(make(GITHUB))
    clean = make("plain")
    assert gate.redact_error(clean).value is clean


def test_an_error_that_cannot_be_copied_becomes_its_builtin_base():
    with pytest.raises(pydantic.ValidationError) as caught:
        pydantic.TypeAdapter(int).validate_python(GITHUB)
    error = gate.redact_error(caught.value).value
    assert type(error) is ValueError
    assert str(error) == "ValidationError: " + str(caught.value).replace(GITHUB, SECRET)


def test_an_error_that_quotes_a_password_argument_is_redacted():
    error = assessment({"password": PASSWORD}).redact_error(ValueError(f"{PASSWORD} was wrong")).value
    assert str(error) == f"{SECRET} was wrong"


def test_masking_does_not_use_up_a_stream_or_change_the_value():
    numbers = iter([1, 2])
    args = {"numbers": numbers, "keys": [GITHUB]}
    before = copy.copy(args["keys"])
    assert classifier(mode="off").mask(args) == {"numbers": "[not inspected]", "keys": [SECRET]}
    assert (list(numbers), args["keys"]) == ([1, 2], before)
