"""What agents report, and what the API says of them. These models are part of its OpenAPI description."""

from typing import Annotated, Any, Literal

from pydantic import Field

from tipstaff._approvals.ticket import Ending
from tipstaff._console.messages import (
    FromAgent,
    HeardAnswer,
    Label,
    Message,
    Name,
    Question,
    Seconds,
    Sentence,
    TicketId,
    ToolVerdict,
)


class Device(Message):
    name: str
    seen: float
    serial: int | None
    problem: str | None


class Agent(Message):
    name: str
    paused: bool
    seen: float | None
    current: bool = Field(description="Whether each device that is still reporting holds the latest bundle.")
    devices: list[Device]


class Need(FromAgent):
    group: str | None
    number: int


class RelayedAnswer(HeardAnswer):
    for_session: bool = False


class RequestState(FromAgent):
    """How a request stands in the agent's own queue."""

    needs: list[Need] = Field(default=[])
    requester: str | None = Field(default=None, description="A digest of the name that may not approve.")
    answers: list[RelayedAnswer] = Field(default=[], max_length=200)
    waits: Seconds | None = Field(default=None, description="How much longer a call waits.")
    kept: Seconds | None = Field(default=None, description="How much longer a later call may use the answer.")
    former: list[TicketId] = Field(default=[])
    last_edit: Sentence = ""
    ending: Ending | None = None
    paused: bool = False


class Report(FromAgent):
    version: Literal[1]
    org: Name | None = None
    device: Name
    serial: Annotated[int, Field(ge=0)] | None = None
    problem: Sentence | None = None
    agents: dict[Label, list[ToolVerdict] | None] = Field(
        {}, description="Null where the tools are unchanged."
    )
    records: list[Any] = Field([], max_length=5000)
    requests: dict[TicketId, Question] = Field(default={})
    waiting: dict[TicketId, Seconds] = Field({}, description="Seconds left.")
    states: dict[TicketId, RequestState] = Field({}, description="Those that have changed.")
    withdrawn: list[TicketId] = Field(default=[])


class Receipt(Message):
    refused: int = Field(description="How many records were malformed.")
    missing: list[str] = Field(description="The waiting requests to send again.")
    answers: dict[str, str] = Field(description="Signed by the org.")
