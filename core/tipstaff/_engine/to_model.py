"""The drivers for `on_denied="return"`, where all that a model hears is what the function gives."""

from collections.abc import AsyncGenerator, Generator, Iterator
from contextlib import aclosing, contextmanager
from typing import Any

from tipstaff._arguments.binding import Values
from tipstaff._arguments.contexts import is_from_framework
from tipstaff._decision import ToolDenied
from tipstaff._engine import drivers
from tipstaff._engine.life import Attempt

_NOTE = "tipstaff_note"


class _Reply:
    """What one call has to tell, beside or in place of its result."""

    def __init__(self, attempt: Attempt) -> None:
        self.notes: list[str] = []
        self.attempt = attempt._replace(on_edit=self.notes.append)
        self._is_nested = False

    @contextmanager
    def running(self) -> Iterator[None]:
        try:
            yield
        except ToolDenied:
            self._is_nested = True
            raise

    def refusal(self, denied: ToolDenied) -> str:
        """The refusal of a call made inside the tool stays an error: this tool ran, and may be half done."""
        if self._is_nested:
            raise denied
        return str(denied)

    def noted(self, result: Any) -> Any:
        if not self.notes:
            return result
        if isinstance(result, str):
            return f"{result}\n\n{self.notes[0]}"
        # Inside a dict, an image or a command would become mere data, and show what is not for the model.
        if isinstance(result, tuple) or any(
            map(is_from_framework, result if type(result) is list else [result])
        ):
            return result
        return (result if type(result) is dict else {"result": result}) | {_NOTE: self.notes[0]}


def call(attempt: Attempt, run: drivers.Run[Any]) -> Any:
    reply = _Reply(attempt)
    try:
        return reply.noted(drivers.call(reply.attempt, reply.running()(run)))
    except ToolDenied as denied:
        return reply.refusal(denied)


async def acall(attempt: Attempt, run: drivers.Run[Any]) -> Any:
    reply = _Reply(attempt)

    async def watched(args: Values) -> Any:
        with reply.running():
            return await run(args)

    try:
        return reply.noted(await drivers.acall(reply.attempt, watched))
    except ToolDenied as denied:
        return reply.refusal(denied)


def stream(attempt: Attempt, run: drivers.Run[Any]) -> Generator[Any, None, None]:
    reply = _Reply(attempt)

    def watched(args: Values) -> Iterator[Any]:
        with reply.running():
            yield from run(args)

    try:
        yield from drivers.stream(reply.attempt, watched)
    except ToolDenied as denied:
        yield reply.refusal(denied)
    else:
        yield from reply.notes


async def astream(attempt: Attempt, run: drivers.Run[Any]) -> AsyncGenerator[Any, None]:
    reply = _Reply(attempt)

    async def watched(args: Values) -> AsyncGenerator[Any, None]:
        with reply.running():
            async with aclosing(run(args)) as chunks:
                async for chunk in chunks:
                    yield chunk

    try:
        async with aclosing(drivers.astream(reply.attempt, watched)) as chunks:
            async for chunk in chunks:
                yield chunk
    except ToolDenied as denied:
        yield reply.refusal(denied)
    else:
        for note in reply.notes:
            yield note
