"""Tools and workbenches of the kinds that AutoGen's users write themselves."""

from autogen_core.tools import BaseStreamTool, StaticStreamWorkbench, TextResultContent, ToolResult
from pydantic import BaseModel

SMALL = ("refund", {"order": "A1", "amount": 5})
LARGE = ("refund", {"order": "A1", "amount": 900})


class Refund(BaseModel):
    order: str
    amount: int = 500


class Receipt(BaseModel):
    text: str


class StreamedRefund(BaseStreamTool):
    def __init__(self, office):
        super().__init__(Refund, Receipt, "refund", "Refund an order.")
        self.office = office

    async def run(self, args, cancellation_token):
        return Receipt(text=self.office.refund(args.order, args.amount))

    async def run_stream(self, args, cancellation_token):
        yield await self.run(args, cancellation_token)


class Desk(StaticStreamWorkbench):
    """Validates nothing, and calls any of its functions, listed or not."""

    def __init__(self, **functions):
        self.functions, self.listed, self.events = functions, list(functions), []

    async def list_tools(self):
        schemas = {"refund": Refund.model_json_schema()}
        return [{"name": name, "parameters": schemas.get(name, {"properties": {}})} for name in self.listed]

    async def call_tool(self, name, arguments=None, cancellation_token=None, call_id=None):
        result = self.functions[name](**arguments)
        result = await result if hasattr(result, "__await__") else result
        parts = result if isinstance(result, list) else [TextResultContent(content=str(result))]
        return ToolResult(name=name, result=parts)

    async def call_tool_stream(self, *args, **kwargs):
        yield await self.call_tool(*args, **kwargs)

    async def start(self):
        self.events.append("start")

    async def stop(self):
        self.events.append("stop")

    async def reset(self):
        self.events.append("reset")

    async def save_state(self):
        return {"events": self.events}

    async def load_state(self, state):
        self.events = state["events"]
