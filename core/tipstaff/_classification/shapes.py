"""Walks a value of any shape and rebuilds the parts whose text changes.

The value itself is never changed. A part in which nothing changed is returned as the same object.
"""

import copy
import io
import logging
import sys
import weakref
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Iterator, Mapping
from datetime import date, datetime, time, timedelta, tzinfo
from decimal import Decimal
from enum import Enum
from functools import lru_cache
from numbers import Number
from operator import is_
from pathlib import PurePath
from types import BuiltinFunctionType, FunctionType, MemberDescriptorType, MethodType, ModuleType
from typing import Any, TypeVar

from tipstaff._base.limits import VALUE_BYTES, VALUE_DEPTH
from tipstaff._classification.detector import LONG_NUMBER, Uninspectable
from tipstaff._classification.frames import frame_reader, is_unreadable_frame, prints_only_cells
from tipstaff._classification.lazy import may_yield_more
from tipstaff._classification.pairing import as_name, column_names, field_names, item_name, rebuilt_row
from tipstaff._classification.passwords import is_telling
from tipstaff._errors import LimitError
from tipstaff._reading.sizes import TOO_DEEP, TOO_LARGE, Sizes

T = TypeVar("T")
Visit = Callable[[Any], Any]

_SHAPES: dict[type, Callable[[Any, Visit], Any]] = {}
_TEXTLESS = (
    *(Number, date, time, timedelta, tzinfo, range),
    *(type, ModuleType, FunctionType, BuiltinFunctionType, MethodType, logging.Logger, weakref.ref),
)
PLAIN_TEXTLESS = frozenset((type(None), float, bool, date, datetime, time, timedelta, Decimal))
_CONTAINERS = (list, tuple, set, frozenset, deque)
_DATA = (str, bytes, bytearray, dict, *_CONTAINERS)
_READ_OTHERWISE = (
    *(*_TEXTLESS, Enum, PurePath, BaseException, io.IOBase),
    *(Awaitable, Iterator, AsyncIterator, Collection, memoryview),
)
_BATCH = 64
_OPEN = object()


def register_shape(kind: type[T], rebuild: Callable[[T, Visit], T]) -> None:
    """Teach the walker a framework's type and its subclasses.

    `rebuild(value, visit)` passes each part that carries content through `visit`. It returns `value` itself
    if every part came back as the same object, and otherwise a copy that holds the new parts.
    """
    _SHAPES[kind] = rebuild


def registered_shape(value: object) -> Callable[[Any, Visit], Any] | None:
    return next((_SHAPES[kind] for kind in type(value).__mro__ if kind in _SHAPES), None)


def is_mcp_result(value: object) -> bool:
    """Whether it is the MCP SDK's result of a tool call. That is known by name, since the SDK is optional."""
    return type(value).__name__ == "CallToolResult" and hasattr(value, "model_dump")


def attributes(value: object) -> dict[str, Any]:
    """What the object stores, in slots or in its dictionary. No property is run."""
    found = dict(getattr(value, "__dict__", ()))
    for name, member in _slots(type(value).__mro__):
        try:
            found[name] = member.__get__(value)
        except AttributeError:  # The slot is empty.
            continue
    found.pop("__dict__", None)
    found.pop("__weakref__", None)
    return found


@lru_cache(maxsize=1024)
def _slots(classes: tuple[type, ...]) -> list[tuple[str, MemberDescriptorType]]:
    return [
        (name, member)
        for kind in classes
        if "__slots__" in vars(kind) or issubclass(kind, BaseException)
        for name, member in vars(kind).items()
        if isinstance(member, MemberDescriptorType)
    ]


def set_attributes(target: object, values: Mapping[str, Any]) -> None:
    """Store them directly, past any validator or frozen class."""
    for name, value in values.items():
        member = getattr(type(target), name, None)
        if isinstance(member, MemberDescriptorType):
            member.__set__(target, value)
        else:
            vars(target)[name] = value


def _is_record(value: object) -> bool:
    pydantic = sys.modules.get("pydantic")
    return hasattr(type(value), "__dataclass_fields__") or bool(
        pydantic and isinstance(value, pydantic.BaseModel)
    )


def _holds_data(value: object) -> bool:
    return isinstance(value, _DATA) or _is_record(value) or frame_reader(value) is not None


def _is_data(value: object) -> bool:
    return value is None or isinstance(value, Number | date) or _holds_data(value)


def is_machinery(name: str, value: object) -> bool:
    """Private attributes are followed only into data: the rest is machinery, such as a connection."""
    return name.startswith("_") and not _holds_data(value)


def is_only_attributes(value: object) -> bool:
    """Whether the walker reads no more of any object of this class than its attributes and printed forms."""
    if isinstance(value, _READ_OTHERWISE) or registered_shape(value) or frame_reader(value):
        return False
    return not (is_unreadable_frame(value) or may_yield_more(value, ()))


def printed_forms(value: object) -> list[Callable[[object], str]]:
    """Which of `str` and `repr` may show more than the object's attributes. A model is shown either."""
    if isinstance(value, _DATA) or prints_only_cells(value):
        return []
    methods = {str: type(value).__str__, repr: type(value).__repr__}
    return [show for show, method in methods.items() if not _prints_only_attributes(method)]


class Walker:
    """One walk. A subclass says what happens to text, errors and streams."""

    reads_numbers = False
    """Whether a frame's columns of long integers are read too."""

    def __init__(self) -> None:
        self._room = VALUE_BYTES
        self._depth = 0
        self._seen: dict[tuple[int, str], tuple[object, object]] = {}
        self._sizes = Sizes()
        self._has_cycle = False

    def text(self, text: str, name: str) -> str:
        """`name` is the key or attribute that it stands under, or empty."""
        raise NotImplementedError

    def data(self, data: bytes, name: str) -> bytes:
        raise NotImplementedError

    def error(self, error: BaseException) -> BaseException:
        raise NotImplementedError

    def stream(self, stream: Iterator[Any] | AsyncIterator[Any]) -> object:
        raise NotImplementedError

    def lazy(self, iterable: object) -> object:
        """It makes its items only when it is iterated."""
        raise NotImplementedError

    def is_plainly_clean(self, items: list[object]) -> bool:
        """A quick yes for many items at once. No means: visit each."""
        raise NotImplementedError

    def opaque(self, value: object, problem: str) -> object:
        raise Uninspectable(problem)

    def spend(self, size: int) -> None:
        self._room -= size
        if self._room < 0:
            raise LimitError(TOO_LARGE)

    def walk(self, value: object) -> object:
        rebuilt = self.visit(value)
        if self._has_cycle and rebuilt is not value:
            # The copy would still lead back to the original.
            return self.opaque(value, "it refers to itself, so no redacted copy can be made")
        return rebuilt

    def visit(self, value: Any, name: str = "") -> Any:
        kind = type(value)
        if kind is str:
            return self.text(value, name)
        if kind is bytes:
            return self.data(value, name)
        if kind is int and LONG_NUMBER <= value < LONG_NUMBER**2:
            return self._by_its_text(value, str, name)
        if kind is int or kind in PLAIN_TEXTLESS:
            return value
        key = id(value), name if kind is not dict else ""
        if seen := self._seen.get(key):
            self._has_cycle |= seen[1] is _OPEN
            return value if seen[1] is _OPEN else seen[1]
        if self._depth >= VALUE_DEPTH:
            raise LimitError(TOO_DEEP)
        self._seen[key] = value, _OPEN  # Holding the value keeps its id from being used again.
        if not isinstance(value, _TEXTLESS):
            self._sizes.of(value)  # A shared part is walked once, but printed each time.
        self._depth += 1
        try:
            rebuilt = self._compound(value, name)
        except (LimitError, Uninspectable):
            raise
        except Exception as error:
            rebuilt = self.opaque(value, f"reading a {kind.__name__} in it raised {type(error).__name__}")
        finally:
            self._depth -= 1
        self._seen[key] = value, rebuilt
        return rebuilt

    def _compound(self, value: Any, name: str) -> Any:
        if type(value) is dict:
            return self._mapping(value)
        if type(value) in _CONTAINERS:
            return self._container(value, name)
        if rebuild := registered_shape(value):
            return rebuild(value, self.visit)
        if isinstance(value, _TEXTLESS):
            return value
        if isinstance(value, Enum):
            return value if (new := self.visit(value.value)) is value.value else new
        if isinstance(value, PurePath):
            return value if (new := self.text(path := str(value), "")) is path else type(value)(new)
        if isinstance(value, BaseException):
            return self.error(value)
        if isinstance(value, io.StringIO | io.BytesIO):
            content = value.getvalue()
            return value if (new := self.visit(content, name)) is content else type(value)(new)
        if isinstance(value, io.IOBase | Awaitable):
            return self.opaque(value, f"the content of a {type(value).__name__} is not at hand")
        if isinstance(value, Iterator | AsyncIterator):
            return self.stream(value)
        if is_unreadable_frame(value):
            return self.opaque(value, f"the rows of a {type(value).__name__} in it are not at hand")
        return self._object(value, name)

    def _object(self, value: Any, name: str) -> Any:
        stored = attributes(value)
        if isinstance(value, Mapping) and not isinstance(value, dict):
            stored = {}  # They would only show its items again.
        if is_frame := frame_reader(value) is not None:
            stored = {key: item for key, item in stored.items() if not key.startswith("_")}
        is_data = is_frame or isinstance(value, (*_DATA, memoryview, Mapping))
        rebuilt = self._content(value, name) if is_data else value
        if changes := self.changed_attributes(stored):
            rebuilt = copy.copy(rebuilt)
            if rebuilt is value:
                return self.opaque(value, f"a {type(value).__name__} in it cannot be copied")
            set_attributes(rebuilt, changes)
        hides_items = not is_data and may_yield_more(value, [n for n, v in stored.items() if _is_data(v)])
        is_collection = isinstance(value, Collection)
        reads_items = not is_data and is_collection and (hides_items or not stored)
        if reads_items and (copied := self._collection(rebuilt, name)) is not rebuilt:
            return copied
        for show in printed_forms(rebuilt):
            if (shown := self._printed_form(rebuilt, show)) is not rebuilt:
                return shown
        return self.lazy(rebuilt) if hides_items and not is_collection else rebuilt

    def _content(self, value: Any, name: str) -> Any:
        if read := frame_reader(value):
            return read(value, name, self)
        if isinstance(value, str):
            text = str.__str__(value)
            return value if (new := self.text(text, name)) is text else _same_kind_of_text(value, new)
        if isinstance(value, bytes | bytearray | memoryview):
            data = bytes(value)
            return value if (new_data := self.data(data, name)) is data else type(value)(new_data)
        return self._mapping(value) if isinstance(value, Mapping) else self._container(value, name)

    def _collection(self, value: Any, name: str) -> Any:
        if hasattr(value, "dtype") and getattr(value.dtype, "kind", "f") in "biufcmM":
            return value  # Some other library's array of numbers.
        items = self._items(value, name)
        return value if items is None else rebuilt_row(value, items)

    def changed_attributes(self, stored: Mapping[str, Any], *, data_only: bool = False) -> dict[str, Any]:
        changes = {}
        names = field_names((name.lstrip("_"), item) for name, item in stored.items())
        for name, old in stored.items():
            is_skipped = not _holds_data(old) if data_only else is_machinery(name, old)
            if not is_skipped and (new := self.visit(old, names.get(name.lstrip("_"), name))) is not old:
                changes[name] = new
        return changes

    def _printed_form(self, value: object, show: Callable[[object], str]) -> object:
        room = self._room
        self._room = VALUE_BYTES  # Mostly the same text again, so it is counted apart.
        try:
            return self._by_its_text(value, show)
        finally:
            self._room = room

    def _by_its_text(self, value: object, show: Callable[[object], str], name: str = "") -> object:
        text = show(value)
        return value if (new := self.text(text, name)) is text else new

    def _items(self, value: Any, name: str) -> list[Any] | None:
        """Its new items, or None if none changed."""
        self.spend(len(value))
        old = list(value)
        items = old.copy()
        if columns := column_names(value):
            names = field_names(zip(columns, old, strict=True))
            items = [self.visit(item, names.get(c, c)) for c, item in zip(columns, old, strict=True)]
        else:
            may_skip = len(old) > _BATCH and not is_telling(name)
            for start in range(0, len(old), _BATCH):
                batch = old[start : start + _BATCH]
                if not may_skip or item_name(old, start) or not self.is_plainly_clean(batch):
                    for n, item in enumerate(batch, start):
                        items[n] = self.visit(item, item_name(old, n) or name)
        return None if all(map(is_, items, old)) else items

    def _container(self, value: Any, name: str) -> Any:
        if (items := self._items(value, name)) is None:
            return value
        if isinstance(value, tuple):
            return tuple.__new__(type(value), items)
        if isinstance(value, frozenset):
            return frozenset.__new__(type(value), items)
        rebuilt = copy.copy(value)
        rebuilt.clear()
        (rebuilt.update if isinstance(value, set) else rebuilt.extend)(items)
        return rebuilt

    def _mapping(self, value: Mapping[Any, Any]) -> Any:
        self.spend(len(value))
        items: dict[Any, Any] = {}
        changed = False
        names = field_names(value.items())
        for key, item in value.items():
            name = names.get(key) or as_name(key) if names else as_name(key)
            new_key, new_item = self.visit(key), self.visit(item, name)
            if new_key is not key and new_key in items:
                new_key = f"{new_key} {len(items) + 1}"
            items[new_key] = new_item
            changed = changed or new_key is not key or new_item is not item
        if not changed:
            return value
        if type(value) is dict:
            return items
        if isinstance(value, dict):
            rebuilt = copy.copy(value)
            if rebuilt is not value:
                rebuilt.clear()
                rebuilt.update(items)
                return rebuilt
        try:
            return type(value)(items)  # type: ignore[call-arg]
        except TypeError:
            return items


def _same_kind_of_text(model: str, text: str) -> str:
    try:
        rebuilt = str.__new__(type(model), text)
    except TypeError:  # A subclass written in C, such as NumPy's.
        return text
    set_attributes(rebuilt, attributes(model))
    return rebuilt


def _prints_only_attributes(method: object) -> bool:
    """Whether this `__str__` or `__repr__` is the default one of an object or a pydantic model."""
    return method in (object.__str__, object.__repr__) or getattr(method, "__module__", "") == "pydantic.main"
