"""One OpenTelemetry span for each call, after the GenAI conventions for `execute_tool`.

Arguments and results are left out, since the conventions count them as sensitive.
"""

from collections import OrderedDict

from opentelemetry import trace

from tipstaff._audit.record import CallRecord, OutcomeRecord, Record
from tipstaff._base.printable import printable

# A tool whose outcome could not be recorded leaves its span open.
_OPEN_SPANS = 10_000
_OWN_FIELDS = ("verdict", "gate", "step", "source", "mode", "ran", "policy", "approval")

_tracer = trace.get_tracer("tipstaff")
_running: OrderedDict[str, trace.Span] = OrderedDict()


def trace_record(record: Record) -> None:
    if record["kind"] == "call":
        _start(record)
    elif record["kind"] == "outcome":
        _finish(record)


def _start(call: CallRecord) -> None:
    fields: dict[str, object] = dict(call)
    span = _tracer.start_span(
        f"execute_tool {printable(call['tool'])}",
        kind=trace.SpanKind.INTERNAL,
        attributes={
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": printable(call["tool"]),
            "gen_ai.agent.name": printable(call["agent"]),
            "gen_ai.conversation.id": printable(call["session"]),
            "tipstaff.record.id": call["id"],
            **{
                f"tipstaff.{name}": value if isinstance(value, bool) else printable(str(value))
                for name in _OWN_FIELDS
                if (value := fields.get(name)) is not None
            },
        },
    )
    if not call["ran"]:
        _end(span, None if call.get("prompted") else "tool_denied")
    elif span.is_recording():
        _running[call["id"]] = span
        if len(_running) > _OPEN_SPANS:
            _running.popitem(last=False)[1].end()


def _finish(outcome: OutcomeRecord) -> None:
    if (span := _running.pop(outcome["call"], None)) is None:
        return
    span.set_attribute("tipstaff.outcome", outcome["outcome"])
    if outcome["redacted"]:
        span.set_attribute("tipstaff.redacted", outcome["redacted"])
    _end(span, None if outcome["outcome"] in ("ok", "suspended") else f"tool_{outcome['outcome']}")


def _end(span: trace.Span, error_type: str | None) -> None:
    if error_type:
        span.set_attribute("error.type", error_type)
        span.set_status(trace.StatusCode.ERROR)
    span.end()
