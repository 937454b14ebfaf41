import pytest
from agents import TracingProcessor, set_trace_processors


class Recorder(TracingProcessor):
    def __init__(self):
        self.spans = []

    def on_span_end(self, span):
        self.spans.append(repr(span.export()))

    on_trace_start = on_trace_end = on_span_start = shutdown = force_flush = lambda *_: None


@pytest.fixture(autouse=True)
def spans():
    """Each span as the exporter would send it. The exporter itself is taken out."""
    set_trace_processors([recorder := Recorder()])
    yield recorder.spans
    set_trace_processors([])
