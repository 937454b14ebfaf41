"""Whether the code that runs now was started by a governed tool."""

from collections.abc import AsyncGenerator, AsyncIterable, Generator, Iterable
from contextvars import ContextVar
from typing import Any, TypeVar

T = TypeVar("T")
in_tool: ContextVar[bool] = ContextVar("tipstaff_in_tool", default=False)
_END: Any = object()


def is_inside_tool() -> bool:
    """An agent that starts here is a sub-agent: what it takes for its user's words, a model has written."""
    return in_tool.get()


def marked(chunks: Iterable[T]) -> Generator[T, None, None]:
    """A generator shares its reader's context, so it is marked only while it makes a chunk."""
    iterator = iter(chunks)
    while True:
        token = in_tool.set(True)
        try:
            chunk = next(iterator, _END)
        finally:
            in_tool.reset(token)
        if chunk is _END:
            return
        yield chunk


async def amarked(chunks: AsyncIterable[T]) -> AsyncGenerator[T, None]:
    iterator = aiter(chunks)
    try:
        while True:
            token = in_tool.set(True)
            try:
                chunk = await anext(iterator, _END)
            finally:
                in_tool.reset(token)
            if chunk is _END:
                return
            yield chunk
    finally:
        if isinstance(chunks, AsyncGenerator):
            await chunks.aclose()
