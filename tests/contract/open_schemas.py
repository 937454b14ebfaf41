"""A tool named `k` for each way in which a framework may take, or drop, an argument beyond its schema."""

from autogen_core import tools as autogen
from langchain_core.tools import BaseTool, tool
from llama_index.core.tools import FunctionTool
from pydantic import BaseModel, Field


class Closed(BaseModel):
    a: int


class Open(Closed, extra="allow"):
    pass


class Aliased(Closed):
    z: int = Field(1, alias="zed")


def tools(ran):
    def k(a: int, **more):
        """Take anything."""
        ran.append(more["z"])

    def named(a: int, z: int = 1):
        """Take one more."""
        ran.append(z)

    def adapter(**given):
        """Pass on what the schema names."""
        ran.append(given)

    class Unvalidated(BaseTool):
        def _run(self, a: int, **more):
            k(a, **more)

    class Renaming(autogen.BaseTool):
        async def run(self, args, cancellation_token):
            ran.append(args.z)

    return {
        "autogen alias": Renaming(Aliased, str, "k", "Take one more."),
        "autogen extra": Renaming(Open, str, "k", "Take anything."),
        "langchain alias": tool("k", args_schema=Aliased, description="Take one more.")(
            lambda a, z: ran.append(z)
        ),
        "llamaindex kwargs": k,
        "llamaindex partial": FunctionTool.from_defaults(named, name="k", partial_params={"z": 1}),
        "llamaindex extra": FunctionTool.from_defaults(k, fn_schema=Open),
        "llamaindex adapter": FunctionTool.from_defaults(adapter, name="k", fn_schema=Closed),
        "langchain class": Unvalidated(name="k", description="Take anything."),
        "langchain json": tool(k, args_schema=Closed.model_json_schema()),
        "langchain extra": tool(k, args_schema=Open),
        "langchain default": tool("k", args_schema=Closed)(named),
        "langchain validated": k,
        "langchain adapter": tool("k", args_schema=Closed.model_json_schema())(adapter),
    }
