"""Fails early, and by name, where a framework is missing or is not as an integration knows it."""

from collections.abc import Iterator
from contextlib import contextmanager

from tipstaff._errors import PolicyError


@contextmanager
def needs(extra: str, *packages: str) -> Iterator[None]:
    """For an integration's imports. `packages` are those of the framework, which `extra` installs."""
    try:
        yield
    except ImportError as error:
        if (error.name or "").partition(".")[0] not in packages:
            raise
        problem = f"{error}; this integration needs a release that it knows: pip install 'tipstaff[{extra}]'"
        raise type(error)(problem, name=error.name) from None


def require_attributes(thing: object, *names: str) -> None:
    """For the private attributes that an integration relies on."""
    for name in names:
        if not hasattr(thing, name):
            own = getattr(thing, "name", None)
            owner = repr(own) if isinstance(own, str) else getattr(thing, "__name__", type(thing).__name__)
            raise PolicyError(
                f"{owner} cannot be governed with this release of its framework: it has no {name}"
            )
