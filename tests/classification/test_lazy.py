import collections
import dataclasses
import ipaddress
import itertools

import pydantic
import pytest

from tests.support.classifier import assessment, classifier
from tests.support.fake_secrets import GITHUB, SECRET

gate = assessment()


class Paginator:
    def __init__(self, fetch):
        self.total, self._fetch = 2, fetch

    def __iter__(self):
        for page in itertools.count():
            yield self._fetch(page)


class Once:
    def __init__(self, items):
        self._items = iter(items)

    def __iter__(self):
        return self._items


class Page(pydantic.BaseModel):
    data: list

    def __iter__(self):
        yield from self.data
        yield from self.items()

    def items(self):
        return [GITHUB]


class Query:
    table = "keys"

    def __init__(self):
        self.limit = 1

    def __len__(self):
        return 1

    def __contains__(self, item):
        return False

    def __iter__(self):
        yield GITHUB


class Indexed:
    def __getitem__(self, place):
        return GITHUB

    def __iter__(self):
        yield self[0]


class Shadowed:
    """Stores an attribute with the name of the global that it yields."""

    def __init__(self):
        self.GITHUB = "plain"

    def __iter__(self):
        yield GITHUB


def test_a_paginator_is_redacted_as_it_is_read_and_not_before():
    fetched = []
    pages = gate.redact({"pages": Paginator(lambda n: fetched.append(n) or {"key": GITHUB})}).value["pages"]
    assert (fetched, pages.total) == ([], 2)
    assert [next(iter(pages)), next(iter(pages)), fetched] == [{"key": SECRET}, {"key": SECRET}, [0, 0]]


@pytest.mark.parametrize("make", [lambda: Once([GITHUB]), lambda: Page(data=[]), Query, Indexed, Shadowed])
def test_items_that_no_attribute_shows_are_redacted(make):
    assert list(gate.redact(make()).value) == [SECRET]


async def test_an_async_paginator_is_redacted():
    class Pages:
        async def __aiter__(self):
            yield GITHUB

    assert [item async for item in gate.redact(Pages()).value] == [SECRET]


def test_an_error_on_starting_to_iterate_is_redacted():
    class Broken:
        def __iter__(self):
            raise ValueError(GITHUB)

    with pytest.raises(ValueError, match="REDACTED"):
        list(gate.redact(Broken()).value)


def test_masking_does_not_iterate():
    once = Once([1])
    assert (classifier().mask({"a": once}), list(once)) == ({"a": "[not inspected]"}, [1])


class Bag:
    def __init__(self, items):
        self._items = items

    def __iter__(self):
        """Each item."""
        return (item for item in self._items)


@dataclasses.dataclass
class Point:
    x: object

    def __iter__(self):
        return iter(dataclasses.astuple(self))


class Names(pydantic.RootModel):
    def __iter__(self):
        return iter(self.root)


@pytest.mark.parametrize("make", [lambda s: Bag([s]), Point, lambda s: Names([s])])
def test_an_object_that_yields_what_it_stores_keeps_its_type(make):
    clean = make("plain")
    shown = gate.redact(make(GITHUB)).value
    assert gate.redact(clean).value is clean
    assert (type(shown), list(shown)) == (type(clean), [SECRET])


@pytest.mark.parametrize(
    "value", [ipaddress.ip_network("10.0.0.0/8"), collections.UserString("a"), list[int]]
)
def test_iterable_values_pass(value):
    assert gate.redact(value).value is value
