"""What a user hands to `govern`, before an integration knows what it is."""

from collections.abc import Iterable, Mapping
from typing import Any

from tipstaff._errors import PolicyError


def listed(tools: Any) -> list[Any]:
    """One tool or many. A pydantic model can be iterated, and some frameworks' tools are such."""
    is_one = isinstance(tools, str | bytes | Mapping) or hasattr(type(tools), "model_fields")
    return list(tools) if isinstance(tools, Iterable) and not is_one else [tools]


def ungovernable(item: object, wanted: str) -> PolicyError:
    """The error for something that is not what the framework takes. `wanted` says what is."""
    kind = type(item)
    name = item if isinstance(item, str) else getattr(item, "name", None)
    name = name or getattr(item, "__name__", kind.__name__)
    return PolicyError(
        f"{name!r} cannot be governed: it is of the type {kind.__module__}.{kind.__name__}, not {wanted}"
    )
