"""sqlglot's parser, kept quiet and kept from backtracking without end."""

import logging
from collections.abc import Iterator
from contextvars import ContextVar
from functools import cache
from typing import Any

import sqlglot.parser
from sqlglot import Dialect

_DIALECTS = ("postgres", "mysql", "sqlite", "tsql")
# Each level of `array[array[...]]` doubles the work, so the work is bounded by the statement's length.
_SPARE_STEPS, _STEPS_PER_TOKEN = 500, 4

_parsing = ContextVar("parsing", default=False)
# sqlglot logs SQL that it cannot parse, and that SQL may hold a secret.
logging.getLogger("sqlglot").addFilter(lambda record: not _parsing.get())


class _TooIntricate(Exception):
    pass


def trees_of(statement: str) -> Iterator[Any]:
    """The statement's tree in each dialect that can parse it."""
    for name in _DIALECTS:
        quiet = _parsing.set(True)
        try:
            dialect = Dialect.get_or_raise(name)
            tokens = dialect.tokenize(statement)
            steps = _SPARE_STEPS + _STEPS_PER_TOKEN * len(tokens)
            trees = _bounded(dialect.parser_class)(dialect=dialect, max_nodes=steps).parse(tokens, statement)
        except (_TooIntricate, RecursionError):
            return
        except Exception:  # on odd input sqlglot raises more than its own errors
            continue
        finally:
            _parsing.reset(quiet)
        if len(trees) == 1:
            yield trees[0]


@cache
def _bounded(parser: Any) -> Any:
    if not sqlglot.parser.__file__.endswith(".py"):
        return parser  # the compiled build cannot be subclassed, and has `max_nodes` alone

    class Bounded(parser):  # type: ignore[misc]
        retreated = 0

        def _retreat(self, index: int) -> None:
            self.retreated += max(self._index - index, 0)
            if self.retreated > self.max_nodes:
                raise _TooIntricate
            super()._retreat(index)

    return Bounded
