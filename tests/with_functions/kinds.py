"""A function in each of the four kinds, and one way to call them all."""

import functools
import inspect

import pytest

each_kind = pytest.mark.parametrize("kind", ["function", "coroutine", "generator", "async generator"])


def as_kind(kind, body):
    async def coroutine(*args, **kwargs):
        return body(*args, **kwargs)

    def generator(*args, **kwargs):
        yield body(*args, **kwargs)

    async def async_generator(*args, **kwargs):
        yield body(*args, **kwargs)

    return body if kind == "function" else functools.wraps(body)(locals()[kind.replace(" ", "_")])


async def given(result):
    """All that a call gives, as a list."""
    if inspect.isasyncgen(result):
        return [item async for item in result]
    if inspect.isgenerator(result):
        return list(result)
    return [await result if inspect.iscoroutine(result) else result]
