import logging

import pytest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.trace import SpanKind, StatusCode

from tests.support.recording import Tools, records
from tipstaff import Governor, hookimpl
from tipstaff._audit import spans

POLICY = {"tier": "autonomous", "rules": [{"deny": "export"}]}


@pytest.fixture
def tracing(monkeypatch):
    """A provider of its own, since the global one can be set only once."""
    provider, exporter = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    monkeypatch.setattr(spans, "_tracer", provider.get_tracer("tipstaff"))
    return provider.get_tracer("agent"), exporter


def test_a_sink_that_fails_or_meddles_changes_nothing(caplog):
    class Broken:
        @hookimpl
        def tipstaff_audit(self, record):
            record.clear()
            raise OSError("no space")

    class Keeper(list):
        __hash__ = object.__hash__

        @hookimpl
        def tipstaff_audit(self, record):
            self.append(record)

    keeper = Keeper([None])
    tools = Tools(Governor.from_dict(POLICY, providers=[Broken(), keeper, type("Again", (Broken,), {})()]))
    assert (tools.step("quote"), tools.step("export")) == ("ran", "deny")
    assert keeper[1:] == tools.governor._engine.store.log.after(None).records
    assert [entry.levelname for entry in caplog.records if "audit sink" in entry.message] == ["ERROR"] * 6


def test_records_reach_standard_logging_on_one_line(caplog):
    caplog.set_level(logging.INFO, "tipstaff.audit")
    tools = Tools(Governor.from_dict(POLICY), agent="a\nb")
    tools.call("export")
    (record,), (entry,) = records(tools.governor), caplog.records
    assert entry.message == f"deny export for a\\nb at step deny: refused (call {record['id']})"
    assert entry.tipstaff == record


@pytest.mark.parametrize("state", ["memory", "sqlite:///state.db"])
async def test_a_call_is_a_span_under_the_callers_own(app, tracing, state):
    tracer, exporter = tracing
    governor = Governor.from_dict(POLICY, state=state)
    with tracer.start_as_current_span("invoke_agent") as parent:
        await governor.acall("quote", lambda item: "done", {"item": "tea"}, agent="bot", session="s")
    span, _ = exporter.get_finished_spans()
    (record,) = records(governor)
    assert (span.name, span.kind, span.parent) == ("execute_tool quote", SpanKind.INTERNAL, parent.context)
    assert dict(span.attributes) == {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": "quote",
        "gen_ai.agent.name": "bot",
        "gen_ai.conversation.id": "s",
        "tipstaff.record.id": record["id"],
        "tipstaff.outcome": "ok",
        **{
            f"tipstaff.{key}": record[key]
            for key in ("verdict", "gate", "step", "source", "mode", "ran", "policy")
        },
    }
    assert span.status.status_code is StatusCode.UNSET


def test_refusals_and_failures_are_errors(tracing):
    governor = Governor.from_dict(POLICY)
    Tools(governor).call("export")
    with pytest.raises(ZeroDivisionError):
        governor.call("quote", lambda: 1 / 0, {})
    assert [(s.status.status_code, s.attributes["error.type"]) for s in tracing[1].get_finished_spans()] == [
        (StatusCode.ERROR, "tool_denied"),
        (StatusCode.ERROR, "tool_error"),
    ]
