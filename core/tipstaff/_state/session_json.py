"""A session's state as JSON. Fields at their defaults are left out."""

import json
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from tipstaff._base.session_state import Run, Scope, SessionState
from tipstaff._errors import StateError

_DEFAULTS = SessionState()
_OTHER_DEFAULTS = _DEFAULTS[1:]


def _as_dict(value: object) -> dict[Any, Any]:
    if isinstance(value, Mapping):
        return dict(value)
    raise StateError(f"a session's context must be JSON, and a {type(value).__name__} is not")


_encode = json.JSONEncoder(separators=(",", ":"), default=_as_dict, check_circular=False).encode


def dump_state(state: SessionState) -> str:
    fields = [f'"runs":[{",".join(map(_dump_run, state.runs))}]'] if state.runs else []
    if state[1:] != _OTHER_DEFAULTS:
        others = zip(SessionState._fields[1:], state[1:], _OTHER_DEFAULTS, strict=True)
        fields.append(_encode({name: value for name, value, default in others if value != default})[1:-1])
    return f"{{{','.join(fields)}}}"


@lru_cache(maxsize=4096)
def _dump_run(run: Run) -> str:
    """Each call saves all the recent runs twice. Only the new one need be encoded."""
    # The later fields ride in the id, so that a worker on an earlier release can still read the session.
    id = " ".join(map(str, (run.id, *run[4:]))) if any(run[4:]) else run.id
    return _encode((id, *run[1:4]))


def _load_run(id: str, call: str, result: str | None, time: float) -> Run:
    if " " not in id:
        return Run(id, call, result, time)
    id, like_call, like_result, wait, stale = id.split(" ")
    return Run(id, call, result, time, like_call, like_result, float(wait), int(stale))


def load_state(text: str | None) -> SessionState:
    if text is None:
        return _DEFAULTS
    try:
        fields = {name: _tuples(value) for name, value in json.loads(text).items()}
        if "runs" in fields:
            fields["runs"] = tuple(_load_run(*run) for run in fields["runs"])
        if "scope" in fields:
            fields["scope"] = Scope(*fields["scope"])
        return SessionState(**fields)
    except (ValueError, TypeError, AttributeError) as error:
        raise StateError(f"a session's stored state is corrupt or from a newer Tipstaff ({error})") from None


def _tuples(value: Any) -> Any:
    """Mappings, such as the context, keep their lists."""
    return tuple(map(_tuples, value)) if isinstance(value, list) else value
