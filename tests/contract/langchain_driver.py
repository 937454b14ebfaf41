from langchain.agents import create_agent
from langchain.agents.middleware import wrap_tool_call
from langchain_core.messages import ToolMessage
from langchain_core.tools import tool
from langchain_core.utils.function_calling import convert_to_openai_tool as schema

from tests.contract.driver import Transcript
from tests.support.langchain_agents import Scripted
from tipstaff import ToolDenied
from tipstaff_langchain import govern

__all__ = ["govern", "run", "schema", "tool"]


@wrap_tool_call
async def tell_errors(request, handler):
    try:
        return await handler(request)
    except ToolDenied:
        raise  # A refusal must reach the model without this help.
    except Exception as error:
        return ToolMessage(f"Error: {error}", tool_call_id=request.tool_call["id"], status="error")


async def run(tools, turns, message="Go."):
    model = Scripted(turns=list(turns))
    result = await create_agent(model, tools, middleware=[tell_errors]).ainvoke(
        {"messages": [("user", message)]}
    )
    messages = result["messages"]
    return Transcript(
        replies=[str(each.text) for each in messages if isinstance(each, ToolMessage)],
        shown=model.shown[0] if model.shown else [],
        final=str(messages[-1].text),
        everything=repr(result),
    )
