"""Hands committed records to providers' sinks, to `logging` and to OpenTelemetry."""

import logging
import sys
from collections.abc import Callable, Iterable
from copy import deepcopy
from typing import Any

from tipstaff._audit.record import Record
from tipstaff._base.printable import printable

_records = logging.getLogger("tipstaff.audit")
_faults = logging.getLogger("tipstaff")


class Sinks:
    """A sink that fails is logged. It changes no verdict and keeps no other sink from its record."""

    def __init__(self, functions: Iterable[Callable[[Record], object]] = ()) -> None:
        self._functions = tuple(functions)

    def send(self, record: Record) -> None:
        for function in self._functions:
            _deliver(function, deepcopy(record), record["id"])
        if _records.isEnabledFor(logging.INFO):
            _deliver(_to_logging, record, record["id"])
        # A program that traces has imported its SDK, so no other pays for the import.
        if "opentelemetry.sdk.trace" in sys.modules:
            _deliver(_to_spans, record, record["id"])


def _deliver(sink: Callable[[Record], object], record: Record, id: str) -> None:
    try:
        sink(record)
    except Exception:
        _faults.exception("An audit sink failed on record %s.", id)


def _to_logging(record: Record) -> None:
    _records.info("%s", printable(_summary(record)), extra={"tipstaff": deepcopy(record)})


def _to_spans(record: Record) -> None:
    from tipstaff._audit.spans import trace_record

    trace_record(record)


def _summary(record: Any) -> str:
    match record["kind"]:
        case "call":
            ran = "runs" if record["ran"] else "may run" if record.get("prompted") else "refused"
            return (
                f"{record['verdict']} {record['tool']} for {record['agent']} at step {record['step']}: "
                f"{ran} (call {record['id']})"
            )
        case "outcome":
            return f"{record['outcome']} after {record['seconds']:.3f} s (call {record['call']})"
    return f"{record['event']} by {record['by']}"
