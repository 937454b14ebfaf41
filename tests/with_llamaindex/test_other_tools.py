import pytest
from llama_index.core.base.llms.types import ImageBlock, TextBlock
from llama_index.core.base.response.schema import StreamingResponse
from llama_index.core.retrievers import BaseRetriever
from llama_index.core.tools import (
    AsyncBaseTool,
    BaseTool,
    RetrieverTool,
    ToolMetadata,
    ToolOutput,
)
from llama_index.core.tools.calling import acall_tool, call_tool
from pydantic import BaseModel

from tests.contract.llamaindex_driver import run
from tests.support.fake_secrets import GITHUB, SECRET
from tests.support.office import verdicts
from tests.support.recording import records
from tests.with_llamaindex.library import engine_tool, nodes
from tipstaff import Answer, Governor, ToolDenied
from tipstaff_llamaindex import govern

SALARIES = {"input": {"regex": ".*salaries.*"}}


def retriever_tool(ran):
    class Retriever(BaseRetriever):
        def _retrieve(self, query_bundle):
            ran.append(query_bundle.query_str)
            return nodes()

    return RetrieverTool.from_defaults(Retriever(), name="library")


@pytest.fixture
def governor(app):
    return Governor.from_dict({"tier": "autonomous", "rules": [{"deny": "library", "when": SALARIES}]})


@pytest.mark.parametrize("make", [engine_tool, retriever_tool])
async def test_a_query_tool_gets_the_same_query_and_its_sources_are_redacted(governor, make):
    ran, bare = [], []
    await make(bare).acall(input="holidays")
    seen = await run(govern(make(ran), governor), [[("library", {"input": "holidays"})]])
    assert ran == bare
    assert f"key {SECRET}" in seen.replies[0] and GITHUB not in seen.everything


@pytest.mark.parametrize("make", [engine_tool, retriever_tool])
@pytest.mark.parametrize(
    ("args", "kwargs"), [(["salaries"], {}), ([], {"input": "salaries"}), ([], {"topic": "salaries"})]
)
async def test_a_rule_on_input_sees_the_query_however_it_is_passed(governor, make, args, kwargs):
    [tool] = govern(make(ran := []), governor)
    for output in (tool(*args, **kwargs), tool.call(*args, **kwargs), await tool.acall(*args, **kwargs)):
        assert output.is_error and isinstance(output.exception, ToolDenied)
    assert ran == []
    assert all("salaries" in record["args"]["input"] for record in records(governor))


def test_a_second_argument_cannot_carry_a_retrievers_query_past_a_rule(governor):
    govern(retriever_tool(ran := []), governor)[0].call(input="holidays", also="salaries")
    assert ran == []


def test_source_nodes_keep_their_types(governor):
    response = govern(engine_tool([]), governor)[0].call("holidays").raw_output
    [source] = response.source_nodes
    assert (response.response, source.node.text) == (f"key {SECRET}",) * 2
    assert (source.node.metadata, source.score) == ({"login": SECRET}, 1.0)


def test_a_streamed_response_is_redacted(governor):
    tool = engine_tool([], lambda text, nodes: StreamingResponse((letter for letter in text), nodes))
    output = govern(tool, governor)[0].call("holidays")
    assert output.content == str(output.raw_output) == f"key {SECRET}"
    assert GITHUB not in repr(output)


async def test_nodes_with_fresh_ids_do_not_hide_a_loop(governor):
    await run(govern(retriever_tool(ran := []), governor), [[("library", {"input": "holidays"})]] * 4)
    assert len(ran) == 3


@pytest.mark.parametrize(
    ("edited", "expected"),
    [({"input": "holidays"}, ["holidays"]), ({"input": "salaries", "year": 2020}, [])],
)
def test_a_person_can_edit_the_query_and_no_other_edit_is_silently_lost(app, edited, expected):
    governor = Governor.from_dict({}, approver=lambda _: Answer(True, args=edited))
    govern(engine_tool(ran := []), governor)[0].call(input="salaries")
    assert ran == expected


def test_the_engine_cannot_be_reached_through_the_governed_tool(governor):
    [tool] = govern(engine_tool(ran := []), governor)
    tool.to_langchain_tool().invoke("salaries")
    tool.to_langchain_structured_tool().invoke({"input": "salaries"})
    assert (ran, len(records(governor))) == ([], 2)
    assert not hasattr(tool, "query_engine") and not hasattr(tool, "as_langchain_tool")


class Path(BaseModel):
    file_path: str


class Reader(BaseTool):
    """The oldest kind: sync only, with the base class's name for its argument."""

    metadata = ToolMetadata("Reads.", "reader", Path)

    def __init__(self):
        self.ran = []

    def __call__(self, input):
        self.ran.append(input)
        blocks = [TextBlock(text="Sales fell."), ImageBlock(url="https://acme.example/sales.png")]
        return ToolOutput("reader", blocks=blocks, raw_input={}, raw_output={"sales": "fell"})


async def test_a_custom_tools_positional_value_gets_the_schemas_name(app):
    governor = Governor.from_dict(
        {"rules": [{"allow": "reader", "when": {"file_path": {"path": "./docs/**"}}}]}
    )
    [tool] = govern(reader := Reader(), governor)
    call_tool(tool, {"file_path": "docs/a"})
    await acall_tool(tool, {"file_path": "docs/b"})
    await acall_tool(tool, {"file_path": "private/c"})
    assert reader.ran == ["docs/a", "docs/b"]


def test_a_labelled_output_is_still_an_output(app):
    labels = {"internal": {"paths": ["./reports/**"], "action": "redact"}}
    governor = Governor.from_dict({"tier": "autonomous", "classification": {"labels": labels}})
    output = govern(Reader(), governor)[0].call("reports/q3")
    assert "may not be shown" in output.content
    assert "sales" not in repr(output).lower()


async def test_a_failing_custom_tool_runs_once_and_its_error_is_redacted(governor):
    class Failing(AsyncBaseTool):
        metadata = ToolMetadata("Fails.", "failing")

        def call(self, input):
            raise OSError(f"bad token {GITHUB}")

        async def acall(self, input):
            return self.call(input)

    [tool] = govern(Failing(), governor)
    for output in (call_tool(tool, {"input": "a"}), await acall_tool(tool, {"input": "b"})):
        assert (output.is_error, output.content, str(output.exception)) == (
            True,
            *[f"bad token {SECRET}"] * 2,
        )
    assert verdicts(governor) == [("failing", "allow", True)] * 2
