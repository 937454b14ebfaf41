"""A query engine whose answer and sources hold a secret."""

from llama_index.core.base.response.schema import Response
from llama_index.core.query_engine import CustomQueryEngine
from llama_index.core.schema import NodeWithScore, TextNode
from llama_index.core.tools import QueryEngineTool

from tests.support.fake_secrets import GITHUB


def nodes():
    return [NodeWithScore(node=TextNode(text=f"key {GITHUB}", metadata={"login": GITHUB}), score=1.0)]


def engine_tool(ran, respond=Response):
    class Engine(CustomQueryEngine):
        def custom_query(self, query_str):
            ran.append(query_str)
            return respond(f"key {GITHUB}", nodes())

    return QueryEngineTool.from_defaults(Engine(), name="library")
