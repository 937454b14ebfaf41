"""Tells one frame or array from another by all that it holds. Its printed form leaves rows out."""

import pickle
from hashlib import sha256
from math import inf, prod
from typing import Any

from tipstaff._errors import LimitError


class _Hasher:
    def __init__(self, room: float) -> None:
        self.hash, self._room = sha256(), room

    def write(self, data: Any) -> None:
        view = pickle.PickleBuffer(data).raw()
        self._room -= len(view)
        if self._room < 0:
            raise LimitError("it is too large to compare")
        self.hash.update(view)


def frame_digest(frame: Any, most_bytes: float = inf) -> str:
    """Raises where the frame is too large, or holds what cannot be pickled. No pickle is kept or loaded."""
    if prod(getattr(frame, "shape", ())) > most_bytes / 8:
        raise LimitError("it is too large to compare")
    pickler = pickle.Pickler(hasher := _Hasher(most_bytes), protocol=5)
    pickler.fast = True  # Otherwise equal texts are written differently where they are one object.
    try:
        pickler.dump(frame)
    except BaseException as error:
        # Older releases of Polars panic at a column of objects, and a panic is no `Exception`.
        if type(error).__name__ != "PanicException":
            raise
        raise pickle.PicklingError from None
    return hasher.hash.hexdigest()
