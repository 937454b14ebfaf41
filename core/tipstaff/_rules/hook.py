"""The hooks that a provider may implement."""

from collections.abc import Iterable, Mapping
from typing import Any

import pluggy

from tipstaff._call import Call

PROJECT = "tipstaff"

hookimpl = pluggy.HookimplMarker(PROJECT)
_hookspec = pluggy.HookspecMarker(PROJECT)


@_hookspec
def tipstaff_rules(call: Call) -> object:
    """The rules for this call: a list of `Rule`, a `RuleSet` or None. Asked on every call."""


@_hookspec
def tipstaff_profiles() -> Mapping[str, Any] | None:
    """A `Profile` for each tool name or glob. Asked when the policy loads."""


@_hookspec
def tipstaff_labels(call: Call, asset: Any) -> Iterable[str] | str | None:
    """The labels of a file, host or table that this call touches."""


@_hookspec
def tipstaff_detectors() -> Iterable[Any] | None:
    """More `Detector`s. Asked when the policy loads."""


@_hookspec
def tipstaff_audit(record: Mapping[str, Any]) -> None:
    """Receives each audit record once it is committed."""


@_hookspec
def tipstaff_approval(event: Mapping[str, Any]) -> None:
    """Told when a request enters the queue and when it is resolved. Called on a background thread."""
