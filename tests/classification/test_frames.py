"""Frames and arrays are scanned whole, and keep their type."""

import dataclasses
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest

from tests.support.classifier import assessment, classifier
from tests.support.columns import ROWS, column
from tests.support.fake_secrets import CARD, GITHUB, PASSWORD, SECRET, noise, private_key
from tests.support.governed import Governed
from tests.support.recording import Tools
from tipstaff import Governor
from tipstaff._classification.redaction import Withheld

gate = assessment()


def objects(cells):
    return np.fromiter(cells, object)


def content(value):
    """All that it holds, and its types, in a form that can be compared."""
    if isinstance(value, pd.DataFrame):
        return content(value.columns), [content(series) for _, series in value.items()], value.attrs
    if isinstance(value, pd.Series):
        return content(value.index), value.name, content(value.array), value.attrs
    if isinstance(value, pd.Index):
        return value.names, value.dtype, value.tolist(), repr(getattr(value, "levels", None))
    if isinstance(value, pl.DataFrame):
        return list(map(content, value))
    if isinstance(value, pl.Series):
        return value.name, value.dtype, value.to_list()
    if isinstance(value, np.ndarray | np.void):
        return value.dtype.kind, value.dtype.names, value.shape, repr(np.asarray(value).tolist())
    return value.dtype, repr(value.tolist())


def with_attrs(value, text):
    value.attrs["source"] = text
    return value


class Report(pd.DataFrame):
    @property
    def _constructor(self):
        return Report


FRAMES = {
    "frame": lambda s: pd.DataFrame(
        {"n": range(ROWS), "at": pd.Timestamp(0), "note": column(f"use {s} now")}
    ),
    "first row": lambda s: pd.DataFrame({"note": [s, None, "plain"]}),
    "objects": lambda s: pd.DataFrame({"note": pd.Series(column(s, None), dtype=object)}),
    "nullable text": lambda s: pd.DataFrame({"note": pd.array(column(s, None), dtype="string")}),
    "categories": lambda s: pd.DataFrame({"note": pd.Categorical(column(s))}),
    "nested cells": lambda s: pd.DataFrame({"note": column([{"a": s}, 1], [{}, 2])}),
    "array cells": lambda s: pd.Series(column(np.array([s]), np.zeros(2))),
    "repeated labels": lambda s: pd.DataFrame([["x", s], ["y", "z"]], columns=["a", "a"], index=[7, 7]),
    "index": lambda s: pd.DataFrame({"n": range(ROWS)}, index=column(s)),
    "header": lambda s: pd.DataFrame(np.zeros((1, ROWS)), columns=column(s)),
    "levels": lambda s: pd.Series(0.5, pd.MultiIndex.from_arrays([range(ROWS), column(s)], names=["a", "b"])),
    "name of an axis": lambda s: pd.DataFrame({"n": [1]}).rename_axis(s),
    "attrs": lambda s: with_attrs(pd.DataFrame({"n": [1]}), s),
    "subclass": lambda s: Report({"note": column(s)}),
    "series": lambda s: pd.Series(column(s), index=range(5, ROWS + 5), name="note"),
    "series of objects": lambda s: pd.Series(column(s), dtype=object),
    "name of a series": lambda s: pd.Series([1.5], name=s),
    "bare index": lambda s: pd.Index(column(s), name="note"),
    "bare categories": lambda s: pd.Categorical(column(s)),
    "bare text": lambda s: pd.array(column(s), dtype="string"),
    "array": lambda s: np.array(column(s)),
    "grid": lambda s: np.array(column(s)).reshape(2, 200, 3).T,
    "pairs": lambda s: np.array(column(s)).reshape(-1, 2),
    "no dimensions": np.array,
    "bytes": lambda s: np.array(column(s.encode(), b"\xff")),
    "object array": lambda s: objects(column([s, 1], [2, 3])),
    "masked": lambda s: np.ma.array(column(s), mask=column(True, False)),
    "records": lambda s: np.rec.fromarrays([range(ROWS), column(s)], names="n,note"),
    "nested records": lambda s: np.array(
        [(1, (s,), ["a", s])], [("n", int), ("a", [("b", "U40")]), ("c", "U40", 2)]
    ),
    "one record": lambda s: np.array([(1, s)], [("n", int), ("note", "U40")])[0],
    "name of a field": lambda s: np.zeros(2, [(s, int)]),
    "polars": lambda s: pl.DataFrame({"n": range(ROWS), "note": column(s, None)}),
    "polars header": lambda s: pl.DataFrame({"n": [1], s: [2]}),
    "polars series": lambda s: pl.Series("note", column(s)),
    "polars bytes": lambda s: pl.Series(column(s.encode(), b"")),
    "polars categories": lambda s: pl.Series(column(s), dtype=pl.Categorical),
    "polars nested": lambda s: pl.DataFrame({"a": column([{"b": s, "n": 1}], [{"b": "", "n": 2}])}),
    "polars field": lambda s: pl.Series([{s: 1}]),
}
if np.__version__ >= "2":
    FRAMES["text of any width"] = lambda s: np.array(column(s), dtype="T")


@pytest.mark.parametrize("make", FRAMES.values(), ids=FRAMES)
def test_a_secret_anywhere_is_replaced_in_a_copy_of_the_same_type(make):
    original = make(GITHUB)
    value, redacted, _ = gate.redact(original)
    assert (type(value), redacted) == (type(original), ("secret",))
    assert content(value) == content(make(SECRET))
    assert content(original) == content(make(GITHUB))
    assert GITHUB.encode() not in pickle.dumps(value)


@pytest.mark.parametrize("make", FRAMES.values(), ids=FRAMES)
def test_a_clean_frame_is_the_same_object(make):
    original = make("nothing")
    assert gate.redact(original).value is original


BY_PLACE = {
    "column": lambda s: pd.DataFrame({"user": ["ada"], "password": [s]}),
    "level of a column": lambda s: pd.DataFrame({("password", "first"): [s]}),
    "one row": lambda s: pd.Series({"user": "ada", "password": s, "n": 1}),
    "turned over": lambda s: pd.DataFrame({"user": ["ada"], "password": [s]}).T,
    "settings": lambda s: pd.DataFrame({"name": column("DB_PASSWORD"), "value": column(s, "left-4-alone")}),
    "pairs": lambda s: np.array([["user", "ada"], ["password", s]]),
    "records": lambda s: np.rec.fromarrays([["ada"], [s]], names="user,password"),
    "option": lambda s: np.array(["mysql", "--password", s]),
    "polars": lambda s: pl.DataFrame({"key": ["api_token"], "value": [s]}),
}


@pytest.mark.parametrize("make", BY_PLACE.values(), ids=BY_PLACE)
def test_a_label_gives_a_password_away(make):
    assert content(gate.redact(make(PASSWORD)).value) == content(make(SECRET))


@pytest.mark.parametrize(
    "make",
    [
        lambda: pd.Series(["plain", GITHUB], dtype="category")[:1],
        lambda: pd.MultiIndex.from_arrays([[1, 2], ["plain", GITHUB]])[:1],
        lambda: pl.Series(["plain"], dtype=pl.Enum([*map(str, range(50)), GITHUB, *"abcdefghijk", "plain"])),
        lambda: pl.Series(["plain", GITHUB], dtype=pl.Enum(["plain", GITHUB])),
        lambda: pl.DataFrame({GITHUB: [1], "ghp" + "_" + noise(36, seed=1): [2]}),
    ],
)
def test_no_secret_stays_behind_in_a_type_or_a_label(make):
    original = make()
    value = gate.redact(original).value
    assert type(value) is type(original)
    assert GITHUB.encode() not in pickle.dumps(value)


def test_a_key_is_followed_down_a_column():
    lines = private_key().splitlines()
    shown = gate.redact(pd.DataFrame({"line": ["plain"] * 253 + lines})).value
    assert set(shown["line"]) & set(lines[1:-1]) == set()


@pytest.mark.parametrize(
    "make", [np.array, pd.Series, pl.Series, lambda cells: pd.array(cells, dtype="Int64")]
)
def test_a_card_in_a_column_of_integers_is_found_where_cards_are_looked_for(make):
    cards = make(column(int(CARD.replace(" ", "")), 7))
    shown = assessment(detect={"credit_card": "redact"}).redact(cards).value
    assert (shown[600], str(shown[0])) == ("[REDACTED:tipstaff:credit_card]", "7")
    assert gate.redact(cards).value is cards


@dataclasses.dataclass
class Result:
    frame: object


class Holder:
    def __init__(self, frame):
        self._frame = frame


def test_a_frame_inside_another_value_is_scanned():
    frame = FRAMES["frame"](GITHUB)
    error = ValueError("bad rows")
    error.rows = frame
    shown = gate.redact({"a": [Result(frame)], "b": Holder(frame), "c": error}).value
    for each in (shown["a"][0].frame, shown["b"]._frame, shown["c"].rows):
        assert each["note"][600] == f"use {SECRET} now"


def test_a_subclass_is_also_judged_by_what_it_prints():
    class Titled(pd.DataFrame):
        def __repr__(self):
            return GITHUB

    assert gate.redact(Titled({"n": [1]})).value == SECRET


@pytest.mark.parametrize("detect", [{}, {"credit_card": "redact"}])
def test_numbers_count_towards_no_limit(detect):
    many = np.zeros(17 * 2**20, np.int8)
    for value in (
        np.broadcast_to(0.5, (10**6, 10**6)),
        pd.DataFrame({"a": many, "b": pd.Categorical.from_codes(many, pd.interval_range(0, 2))}),
        pl.DataFrame({"a": many}),
        pl.Series(many.astype("f4").reshape(-1, 1024)),
    ):
        assert assessment(detect=detect).redact(value).value is value


class Foreign:
    def __dataframe__(self):
        raise NotImplementedError


@pytest.mark.parametrize(
    ("make", "why"),
    [
        (lambda: pd.DataFrame({"a": ["x" * 2**20] * 17}), "16 MB"),
        (lambda: np.broadcast_to(np.array(""), (10**6, 10**6)), "16 MB"),
        (lambda: pl.Series(["x" * 2**16], dtype=pl.Categorical).gather([0] * 10**6), "16 MB"),
        (lambda: pl.LazyFrame({"a": [GITHUB]}), "rows of a LazyFrame"),
        (Foreign, "rows of a Foreign"),
    ],
)
def test_what_cannot_be_scanned_whole_is_withheld(make, why):
    with pytest.raises(Withheld, match=why):
        gate.redact(make())


@pytest.mark.parametrize("name", ["frame", "array", "polars"])
def test_a_secret_in_an_argument_is_seen(app, name):
    agent = Governed(app, "detect: {secret: block}")
    assert agent.verdict("plot", data=FRAMES[name](GITHUB)) == "deny detect"
    assert agent.verdict("plot", data=FRAMES[name]("nothing")) == "allow"


def test_a_frame_in_the_arguments_is_masked_in_a_copy():
    frame = FRAMES["frame"](GITHUB)
    shown = classifier().mask({"rows": frame})["rows"]
    assert (frame["note"][600], shown["note"][600]) == (f"use {GITHUB} now", f"use {SECRET} now")


def test_a_governed_call_returns_a_frame_and_logs_the_redaction(app):
    agent = Governed(app)
    assert agent.call("load", FRAMES["frame"](GITHUB))["note"][600] == f"use {SECRET} now"
    assert [row.outcome["redacted"] for row in agent.governor._engine.store.log.scan()] == [["secret"]]


COMPARED = {
    **{name: FRAMES[name] for name in ("frame", "series", "array", "object array", "records", "polars")},
    "numbers": lambda s: np.array(column(float(s), 0.0)).reshape(2, -1).T,
    "frame of numbers": lambda s: pd.DataFrame({"n": column(int(s), 0)}),
    "in a list": lambda s: [Result(FRAMES["frame"](s))],
    "in an object": lambda s: Holder(FRAMES["frame"](s)),
}


@pytest.mark.parametrize("make", COMPARED.values(), ids=COMPARED)
def test_the_spin_guard_compares_hidden_rows(make):
    tools = Tools(Governor.from_dict({"tier": "autonomous"}))
    assert {tools.step("poll", result=make(str(n))) for n in range(10)} == {"ran"}
    assert "spin" in {tools.step("poll", result=make("1")) for _ in range(10)}


def test_a_frame_that_cannot_be_compared_counts_as_new():
    tools = Tools(Governor.from_dict({"tier": "autonomous"}))
    for result in (pl.Series([object()], dtype=pl.Object), np.broadcast_to(0.5, (10**6, 10**6))):
        assert {tools.step("poll", result=result) for _ in range(6)} == {"ran"}


def test_no_library_is_imported_for_it():
    program = (
        "import sys, numpy, tipstaff\n"
        "tipstaff.Governor.from_dict({'tier': 'autonomous'}).call('a', lambda: numpy.array(['b']), {})\n"
        "assert not {'pandas', 'polars', 'pyarrow'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
