"""`with` blocks that let go of what they hold, wherever an interrupt lands.

Ctrl-C, or a signal's handler, can raise between any two steps: after a lock is taken and before its `try`,
or on the first line of `__exit__`. One step that it cannot skip is the interpreter's dropping of the block's
`__exit__`, which is looked up before `__enter__` runs. So the release is tied to that object's death.
"""

from collections.abc import Callable, Generator
from functools import partial, wraps
from typing import Generic, ParamSpec, TypeVar
from weakref import ref

Exit = Callable[..., None]
P = ParamSpec("P")
T = TypeVar("T", covariant=True)
Steps = Generator[T, None, None]


def sure_exit(release: Callable[[], object], finish: Callable[..., object] | None = None) -> Exit:
    """An `__exit__` for one block, to be given by a property. It calls `finish` with the exception, if any.

    `release` always runs to its end. It must be safe to run twice, and where nothing was taken.
    """
    watch: list[object] = []
    # Unlike a function, a partial is in no frame that a traceback could keep alive.
    watched = partial(_leave, release, finish, watch)
    watch.append(ref(watched, lambda _: release()))
    return watched


def _leave(
    release: Callable[[], object],
    finish: Callable[..., object] | None,
    watch: list[object],
    *exception: object,
) -> None:
    try:
        if finish is not None:
            finish(*exception)
    finally:
        release()
        watch.clear()


def sure_context(function: Callable[P, Steps[T]]) -> Callable[P, "Block[T]"]:
    """As `contextmanager`, but the generator is never left suspended, and cannot swallow an exception."""
    return wraps(function)(lambda *args, **options: Block(function(*args, **options)))


class Block(Generic[T]):
    __slots__ = ("_steps",)

    def __init__(self, steps: Steps[T]) -> None:
        self._steps = steps

    def __enter__(self) -> T:
        return next(self._steps)

    @property
    def __exit__(self) -> Exit:
        return sure_exit(self._steps.close, self._finish)

    def _finish(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if error is None:
            next(self._steps, None)
        elif not isinstance(error, StopIteration):  # A generator would turn that into a RuntimeError.
            self._steps.throw(error)
