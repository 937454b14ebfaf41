import pickle

import pandas as pd
import pyarrow as pa
import pytest

from tests.support.classifier import assessment
from tests.support.columns import column
from tests.support.fake_secrets import CARD, GITHUB, PASSWORD, SECRET
from tests.support.recording import Tools
from tipstaff import Governor

gate = assessment()

TABLES = {
    "table": lambda s: pa.table({"n": column(1, 2), "note": column(s, None)}),
    "batch": lambda s: pa.RecordBatch.from_pydict({"note": column(s)}),
    "array": lambda s: pa.array(column(s.encode(), b"")),
    "chunks": lambda s: pa.chunked_array([["plain"], column(s)]),
    "dictionary": lambda s: pa.array(column(s)).dictionary_encode(),
    "nested": lambda s: pa.table({"a": column([{"b": s}], [])}),
    "map": lambda s: pa.array([[("a", s)]], pa.map_(pa.string(), pa.string())),
    "header": lambda s: pa.table({s: [1]}),
    "field": lambda s: pa.array([{s: 1}]),
    "metadata": lambda s: pa.table({"n": [1]}, metadata={"source": s}),
    "under pandas": lambda s: pd.Series(column([s], []), dtype=pd.ArrowDtype(pa.list_(pa.string()))),
}


@pytest.mark.parametrize("make", TABLES.values(), ids=TABLES)
def test_a_secret_is_replaced_in_a_copy_of_the_same_type(make):
    original, clean = make(GITHUB), make("nothing")
    value = gate.redact(original).value
    assert type(value) is type(original)
    assert value.equals(make(SECRET)) and original.equals(make(GITHUB))
    assert GITHUB.encode() not in pickle.dumps(value)
    assert gate.redact(clean).value is clean


def test_an_entry_that_no_row_uses_is_dropped():
    value = gate.redact(pa.table({"a": pa.array(["plain", GITHUB]).dictionary_encode()})[:1]).value
    assert (value.to_pydict(), GITHUB in str(value)) == ({"a": ["plain"]}, False)


def test_passwords_and_cards_are_found():
    table = pa.table({"password": [PASSWORD, None], "card": [int(CARD.replace(" ", "")), 7]})
    shown = assessment(detect={"credit_card": "redact"}).redact(table).value
    assert shown.to_pydict() == {"password": [SECRET, None], "card": ["[REDACTED:tipstaff:credit_card]", "7"]}


def test_the_spin_guard_compares_hidden_rows():
    tools, make = Tools(Governor.from_dict({"tier": "autonomous"})), TABLES["table"]
    assert {tools.step("poll", result=make(str(n))) for n in range(10)} == {"ran"}
    assert "spin" in {tools.step("poll", result=make("1")) for _ in range(10)}
