"""Takes apart the frames and arrays of NumPy, pandas, Polars and Arrow, and copies those that change.

No library is imported: whoever made the value has loaded it.
"""

import sys
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache, partial
from operator import is_
from typing import Any

from tipstaff._classification.columns import Column, Visitor, changed_cells
from tipstaff._classification.detector import LONG_NUMBER
from tipstaff._classification.pairing import label_name

Reader = Callable[[Any, str, Visitor], Any]
"""Takes a value and the name that it stands under. Gives the value itself, or a redacted copy."""

_NUMERIC_KINDS = "biufcmM"


def _declares_secret(kind: object, visitor: Visitor) -> bool:
    """A type has text of its own, such as the names of its fields or its members."""
    return visitor.visit(text := str(kind)) is not text


def _are_same(new: list[Any], old: list[Any]) -> bool:
    return all(map(is_, new, old))


def _renamed(names: Any, visitor: Visitor) -> list[str]:
    """As the keys of a mapping, names that become equal are kept apart."""
    renamed = dict(zip(dict.fromkeys(names), visitor.visit(dict.fromkeys(names)), strict=True))
    return [renamed[name] for name in names]


# NumPy


def _numpy_column(label: str, part: Any, visitor: Visitor) -> Column:
    numpy = sys.modules["numpy"]
    if part.dtype.kind in "iu":
        has_text = visitor.reads_numbers and part.max(initial=0) >= LONG_NUMBER
    else:
        has_text = part.dtype.kind not in _NUMERIC_KINDS
    # `ravel` may copy it all, and a slice of `flat` corrupts text of variable width.
    part = numpy.atleast_1d(part)
    places = range(part.size) if has_text else None
    return Column(label, places, lambda some: part[numpy.unravel_index(some, part.shape)].tolist())


def _numpy_array(array: Any, name: str, visitor: Visitor) -> Any:
    numpy = sys.modules["numpy"]
    data = numpy.asarray(array)  # With what a mask hides.
    fields = list(data.dtype.names or ())
    is_pairs = not fields and data.ndim > 1 and data.shape[-1] == 2
    old = [data[field] for field in fields] or ([data[..., 0], data[..., 1]] if is_pairs else [data])
    parts, columns = old.copy(), []
    for n, (part, label) in enumerate(zip(old, fields or [""] * len(old), strict=True)):
        if is_nested := part.dtype.names or part.ndim > data.ndim:
            parts[n] = visitor.visit(part, label_name((label, name)))
        columns.append(Column(label, None) if is_nested else _numpy_column(label, part, visitor))
    for n, cells in changed_cells(visitor, columns, name).items():
        kind = {"U": str, "S": bytes, "T": old[n].dtype}.get(old[n].dtype.kind, object)
        parts[n] = numpy.fromiter(cells, object).astype(kind).reshape(old[n].shape)
    names = _renamed(fields, visitor)
    if names == fields and _are_same(parts, old):
        return array
    if fields:
        named = dict(zip(names, parts, strict=True))
        content = numpy.empty(data.shape, [(n, p.dtype, p.shape[data.ndim :]) for n, p in named.items()])
        for field, part in named.items():
            content[field] = part
    else:
        content = numpy.stack(parts, -1) if is_pairs else parts[0]
    rebuilt = array.astype(content.dtype)  # Of the same subclass, with room for the markers.
    numpy.asarray(rebuilt)[...] = content
    return rebuilt


def _numpy_record(record: Any, name: str, visitor: Visitor) -> Any:
    array = sys.modules["numpy"].asarray(record)
    return record if (new := _numpy_array(array, name, visitor)) is array else new[()]


# pandas


def _pandas_column(label: object, dtype: Any, get: Callable[[], Any], visitor: Visitor) -> Column:
    """`get` gives the values, which takes too long to do for each column of a wide frame of numbers."""
    if (categories := getattr(dtype, "categories", None)) is not None:
        has_text = _pandas_column("", categories.dtype, lambda: categories, visitor).values is not None
    elif hasattr(dtype, "pyarrow_dtype"):
        has_text = _arrow_has_text(dtype.pyarrow_dtype, visitor)
    elif dtype.kind in "iu":
        has_text = visitor.reads_numbers and bool((get() >= LONG_NUMBER).any())
    else:
        has_text = dtype.kind not in _NUMERIC_KINDS and not dtype.name.startswith(("period", "interval"))
    return Column(label, get() if has_text else None, lambda some: some.astype(object).tolist())


def _pandas_changes(columns: list[Column], name: str, visitor: Visitor, index: Any = None) -> dict[int, Any]:
    """A new series for each column that changes."""
    pandas = sys.modules["pandas"]
    rows = None if index is None else _pandas_column("", index.dtype, lambda: index, visitor)
    changes, arrays = changed_cells(visitor, columns, name, rows), {}
    for n, (label, old, _) in enumerate(columns):
        categories = getattr(getattr(old, "dtype", None), "categories", None)
        # A category that no row uses is printed all the same.
        if n in changes or visitor.visit(categories, label_name(label)) is not categories:
            new = pandas.Series(changes.get(n) or old.tolist(), dtype=object)
            with suppress(TypeError, ValueError):  # A marker has replaced a number.
                new = new.astype(old.dtype if categories is None else "category")
            arrays[n] = new
    return arrays


def _pandas_array(array: Any, name: str, visitor: Visitor) -> Any:
    changes = _pandas_changes([_pandas_column("", array.dtype, lambda: array, visitor)], name, visitor)
    return changes[0].array if changes else array


def _pandas_index(index: Any, name: str, visitor: Visitor) -> Any:
    changes = _pandas_changes(
        [_pandas_column(index.name, index.dtype, lambda: index, visitor)], name, visitor
    )
    new = sys.modules["pandas"].Index(changes[0], dtype=changes[0].dtype) if changes else index
    title = visitor.visit(index.name)
    return index if new is index and title is index.name else new.rename(title)


def _pandas_levels(index: Any, name: str, visitor: Visitor) -> Any:
    levels = list(index.levels)  # Each label once, also those of the rows that a slice has left out.
    if visitor.visit(levels, name) is levels:
        return index
    return type(index).from_arrays(
        [visitor.visit(index.get_level_values(n), name) for n in range(index.nlevels)]
    )


def _pandas_series(series: Any, name: str, visitor: Visitor) -> Any:
    old = [series.index, series.name, series.attrs]
    new = list(map(visitor.visit, old))
    column = _pandas_column(series.name, series.dtype, lambda: series.array, visitor)
    changes = _pandas_changes([column], name, visitor, series.index)
    if not changes and _are_same(new, old):
        return series
    rebuilt = type(series)(changes[0]) if changes else series.copy()
    rebuilt.index, rebuilt.name, rebuilt.attrs = new
    return rebuilt


def _pandas_frame(frame: Any, name: str, visitor: Visitor) -> Any:
    old = [frame.index, frame.columns, frame.attrs]
    new = list(map(visitor.visit, old))
    columns = [
        _pandas_column(label, dtype, partial(lambda n: frame.iloc[:, n].array, n), visitor)
        for n, (label, dtype) in enumerate(zip(frame.columns, frame.dtypes, strict=True))
    ]
    changes = _pandas_changes(columns, name, visitor, frame.index)
    if not changes and _are_same(new, old):
        return frame
    rebuilt = frame.reset_index(drop=True)
    for n, series in changes.items():
        rebuilt.isetitem(n, series)
    rebuilt.index, rebuilt.columns, rebuilt.attrs = new
    return rebuilt


# Polars


def _polars_has_text(series: Any, visitor: Visitor) -> bool:
    dtype = series.dtype
    if dtype.is_integer():
        return visitor.reads_numbers and (series.max() or 0) >= LONG_NUMBER
    while hasattr(dtype, "inner"):
        dtype = dtype.inner
    if dtype.is_integer():
        return visitor.reads_numbers
    return not (dtype.is_numeric() or dtype.is_temporal() or str(dtype) in ("Boolean", "Null"))


def _polars_columns(old: list[Any], name: str, visitor: Visitor) -> list[Any] | None:
    """None if none changes."""
    polars, titles = sys.modules["polars"], [series.name for series in old]
    columns = [
        Column(s.name, s if _polars_has_text(s, visitor) else None, polars.Series.to_list) for s in old
    ]
    changes, names, new = changed_cells(visitor, columns, name), _renamed(titles, visitor), old.copy()
    for n, series in enumerate(old):
        is_tainted = _declares_secret(series.dtype, visitor)
        if is_tainted or n in changes:
            cells = changes.get(n) or series.to_list()
            try:
                new[n] = polars.Series(values=cells, dtype=None if is_tainted else series.dtype)
            except (TypeError, polars.exceptions.PolarsError):  # Its type has no room for a marker.
                new[n] = polars.Series(values=cells, strict=False)
    if names == titles and _are_same(new, old):
        return None
    return [series.alias(title) for series, title in zip(new, names, strict=True)]


def _polars_series(series: Any, name: str, visitor: Visitor) -> Any:
    return new[0] if (new := _polars_columns([series], name, visitor)) else series


def _polars_frame(frame: Any, name: str, visitor: Visitor) -> Any:
    return type(frame)(new) if (new := _polars_columns(frame.get_columns(), name, visitor)) else frame


# Arrow


def _arrow_has_text(kind: Any, visitor: Visitor) -> bool:
    types = sys.modules["pyarrow"].types
    while hasattr(kind, "value_type"):
        kind = kind.value_type
    if types.is_integer(kind):
        return visitor.reads_numbers and kind.bit_width == 64
    return not (types.is_primitive(kind) or types.is_decimal(kind))


def _arrow_changes(titles: list[str], old: list[Any], name: str, visitor: Visitor) -> dict[int, Any]:
    """A new array for each that changes."""
    arrow = sys.modules["pyarrow"]
    columns = [
        Column(
            title, array if _arrow_has_text(array.type, visitor) else None, lambda piece: piece.to_pylist()
        )
        for title, array in zip(titles, old, strict=True)
    ]
    changes, arrays = changed_cells(visitor, columns, name), {}
    for n, array in enumerate(old):
        # A dictionary is printed whole, with the entries that no row uses.
        entries = [c.dictionary for c in getattr(array, "chunks", [array]) if hasattr(c, "dictionary")]
        is_tainted = _declares_secret(array.type, visitor)
        if n in changes or is_tainted or visitor.visit(entries, titles[n]) is not entries:
            cells = changes.get(n) or array.to_pylist()
            if arrow.types.is_integer(array.type):  # A marker has replaced a number.
                arrays[n] = arrow.array([None if cell is None else str(cell) for cell in cells])
            else:
                arrays[n] = arrow.array(cells, None if is_tainted else array.type)
    return arrays


def _arrow_array(array: Any, name: str, visitor: Visitor) -> Any:
    if not (changes := _arrow_changes([""], [array], name, visitor)):
        return array
    return sys.modules["pyarrow"].chunked_array([changes[0]]) if hasattr(array, "chunks") else changes[0]


def _arrow_table(table: Any, name: str, visitor: Visitor) -> Any:
    titles, old = table.schema.names, table.columns
    changes, names = _arrow_changes(titles, old, name, visitor), _renamed(titles, visitor)
    metadata = [table.schema.metadata, *(field.metadata for field in table.schema)]
    if (new_metadata := visitor.visit(metadata)) is metadata and not changes and names == titles:
        return table
    arrays = [changes.get(n, array) for n, array in enumerate(old)]
    return type(table).from_arrays(arrays, names=names, metadata=new_metadata[0])


_READERS: dict[str, dict[str, Reader]] = {
    "numpy": {"ndarray": _numpy_array, "void": _numpy_record},
    "pandas": {
        "DataFrame": _pandas_frame,
        "Series": _pandas_series,
        "Index": _pandas_index,
        "MultiIndex": _pandas_levels,
        "ExtensionArray": _pandas_array,
    },
    "polars": {"DataFrame": _polars_frame, "Series": _polars_series},
    "pyarrow": {
        "Table": _arrow_table,
        "RecordBatch": _arrow_table,
        "Array": _arrow_array,
        "ChunkedArray": _arrow_array,
    },
}


def _library(kind: type) -> str:
    return str(kind.__module__).partition(".")[0]


@lru_cache(maxsize=256)
def _reader(kinds: tuple[type, ...]) -> Reader | None:
    return next(filter(None, (_READERS.get(_library(kind), {}).get(kind.__name__) for kind in kinds)), None)


def frame_reader(value: object) -> Reader | None:
    return _reader(type(value).__mro__)


def prints_only_cells(value: object) -> bool:
    """Not so a subclass from elsewhere, which may print anything."""
    return frame_reader(value) is not None and _library(type(value)) in _READERS


def is_unreadable_frame(value: object) -> bool:
    """A query that has not run, or the frame of some other library. Its printed form shows a few rows."""
    signs = ("__dataframe__", "__arrow_c_stream__", "collect_schema")
    return frame_reader(value) is None and any(hasattr(type(value), sign) for sign in signs)
