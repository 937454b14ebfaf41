"""A value that holds one part in many places counts as the size at which it would be written out."""

import tracemalloc
from collections import deque
from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import Any

import attrs
import pytest
from pydantic import BaseModel, Field, PrivateAttr

from tests.support.fake_secrets import GITHUB
from tests.support.shared_parts import doubled
from tipstaff import Governor, TipstaffError, ToolDenied

OPEN = {"tier": "autonomous"}


class Model(BaseModel):
    a: Any
    b: Any


@dataclass
class Record:
    a: Any
    b: Any


class Private(BaseModel):
    _a: Any = PrivateAttr()
    _b: Any = PrivateAttr()

    def __init__(self, a, b):
        super().__init__()
        self._a, self._b = a, b


class UnprintedModel(BaseModel):
    a: Any = Field(repr=False)
    b: Any = Field(repr=False)


@dataclass
class Unprinted:
    a: Any = field(repr=False)
    b: Any = field(repr=False)


@attrs.define
class UnprintedAttrs:
    a: Any = attrs.field(repr=False)
    b: Any = attrs.field(repr=False)


@dataclass(slots=True)
class Slotted:
    a: Any
    b: Any


class Holder:
    def __init__(self, held):
        self.held = held


VAST = {
    "lists": doubled,
    "dicts": lambda: doubled(lambda x: {"a": x, "b": x}),
    "tuples": lambda: doubled(lambda x: (x, x)),
    "models": lambda: doubled(lambda x: Model(a=x, b=x)),
    "dataclasses": lambda: doubled(lambda x: Record(x, x)),
    "deques": lambda: doubled(lambda x: deque([x, x])),
    "namespaces": lambda: doubled(lambda x: SimpleNamespace(a=x, b=x)),
    "wide lists": lambda: doubled(lambda x: [x] * 1000, 4),
    "in an object": lambda: Holder(doubled()),
    "in an unprinted field": lambda: Unprinted(1, doubled()),
    "in a private attribute": lambda: Private(1, doubled()),
    "unprinted fields": lambda: doubled(lambda x: Unprinted(x, x)),
    "slots": lambda: [Slotted(1, "x" * 10**6)] * 10**4,
    "one text": lambda: ["é" * 10**6] * 10**4,
}
# A test takes the maker and not the value, which a report of its failure would print.
each_kind = pytest.mark.parametrize("make", VAST.values(), ids=VAST)
# An argument's private attributes are neither copied nor printed.
each_argument = pytest.mark.parametrize(
    "make", [pytest.param(VAST[k], id=k) for k in VAST if "private" not in k]
)


@each_argument
def test_as_an_argument_it_is_denied(make):
    governor, ran = Governor.from_dict(OPEN), []
    decision = governor.check("save", {"data": make()})
    assert (decision.verdict, "16 MB" in decision.reason) == ("deny", True)
    with pytest.raises(ToolDenied, match="16 MB"):
        governor.call("save", lambda data: ran.append(1), {"data": make()})
    assert not ran


@each_argument
def test_as_a_context_it_is_refused(make):
    with pytest.raises(TipstaffError, match="16 MB"):
        Governor.from_dict(OPEN).session("s", context={"data": make()})


@each_kind
@pytest.mark.parametrize("mode", ["enforce", "audit", "off"])
def test_as_a_result_or_in_an_error_it_is_withheld(make, mode):
    governor = Governor.from_dict({**OPEN, "classification": {"mode": mode}})
    with pytest.raises(ToolDenied, match=r"withheld its result.*16 MB"):
        governor.call("load", make, {})

    def fail():
        raise ValueError([[make()]] if make is not VAST["in an object"] else doubled())

    with pytest.raises(TipstaffError, match=r"withheld the message.*16 MB"):
        governor.call("fail", fail, {})


def test_refusing_it_takes_little_memory():
    governor = Governor.from_dict(OPEN)
    governor.call("load", lambda n: [n], {"n": 1})
    tracemalloc.start()
    try:
        assert governor.check("save", {"data": doubled()}).verdict == "deny"
        with pytest.raises(ToolDenied):
            governor.call("load", doubled, {})
        assert tracemalloc.get_traced_memory()[1] < 4 * 2**20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("kind", [dict, Model, Record])
def test_one_row_may_stand_a_thousand_times(kind):
    governor, rows = Governor.from_dict(OPEN), [kind(a=1, b="x" * 500)] * 1000
    assert governor.call("echo", lambda rows: rows, {"rows": rows}) == rows
    shown = governor.call("load", lambda: [kind(a=1, b=GITHUB)] * 1000, {})
    assert shown == [kind(a=1, b="[REDACTED:tipstaff:secret]")] * 1000


@pytest.mark.parametrize("kind", [Private, Unprinted, UnprintedModel, UnprintedAttrs])
def test_what_rows_share_and_do_not_print_counts_once(kind):
    governor = Governor.from_dict(OPEN)
    cache = {"page": "x " * 10_000}
    rows = [kind(a=n, b=cache) for n in range(1000)]
    assert governor.call("load", lambda: rows, {}) is rows
    assert governor.call("leak", lambda: [*rows, GITHUB], {})[-1] == "[REDACTED:tipstaff:secret]"


def test_a_private_attribute_of_an_argument_is_not_counted_for_each_row():
    cache = {"page": "x" * 20_000}
    rows = [Private(n, cache) for n in range(20_000)]
    assert Governor.from_dict(OPEN).call("save", lambda rows: len(rows), {"rows": rows}) == 20_000


@pytest.mark.parametrize("size", [20_000, 100_000])
def test_machinery_that_rows_share_counts_once(size):
    client = Holder(Holder({"schema": "x" * size}))
    rows = [Record(n, client) for n in range(1000)]
    assert Governor.from_dict(OPEN).call("load", lambda: rows, {}) is rows
