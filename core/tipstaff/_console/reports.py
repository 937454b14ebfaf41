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

State = Literal["running", "paused", "unconfirmed", "partly_paused", "silent", "stopped"]


class Device(Message):
    name: str
    seen: float
    serial: int | None
    problem: str | None
    status: Literal["online", "silent", "stopped"] = Field(description="A silent one may still run tools.")
    revoked: bool = Field(description="Whether the token that it last used is gone.")
    processes: int
    silent: list[str] = Field(description="Those of its processes that are silent.")
    paused: bool = Field(description="Whether each of its processes refused every call, when last heard.")
    causes: list[str]


class Agent(Message):
    name: str
    paused: bool = Field(description="Whether the org pauses it by name. `state` says what is in effect.")
    seen: float | None
    current: bool = Field(description="Whether each device that may be running holds the latest bundle.")
    devices: list[Device]
    state: State
    causes: list[str] = Field(description="What pauses it, or is meant to.")
    unconfirmed: list[str] = Field(description="The devices that have not confirmed the org's pause.")


class Need(FromAgent):
    group: str | None
    number: int


class RelayedAnswer(HeardAnswer):
    for_session: bool = False


class RequestState(FromAgent):
    """How a request stands in the agent's own queue."""

    needs: list[Need] = Field(default=[])
    requester: str | None = Field(default=None, description="A digest of the name that may not approve.")
    once: bool = Field(default=False, description="Whether `for_session` has no effect.")
    answers: list[RelayedAnswer] = Field(default=[], max_length=200)
    waits: Seconds | None = Field(default=None, description="How much longer a call waits.")
    kept: Seconds | None = Field(default=None, description="How much longer a later call may use the answer.")
    former: list[TicketId] = Field(default=[])
    last_edit: Sentence = ""
    ending: Ending | None = None
    paused: bool = False


class RecordMark(FromAgent):
    id: str
    subject: str
    time: float


class HeldBundle(FromAgent):
    bundle: str


class Report(FromAgent):
    version: Literal[1]
    org: Name | None = None
    device: Name
    process: Label = Field("", description="Tells apart the processes of one device.")
    stopping: bool = False
    paused: list[Label] = Field([], description="The agents that `tipstaff pause` has paused there.")
    serial: Annotated[int, Field(ge=0)] | None = None
    problem: Sentence | None = None
    agents: dict[Label, list[ToolVerdict] | None] = Field(
        {}, description="Null where the tools are unchanged."
    )
    records: list[Any] = Field([], max_length=5000)
    follows: RecordMark | None = Field(None, description="An earlier receipt's `last`.")
    requests: dict[TicketId, Question] = Field(default={})
    waiting: dict[TicketId, Seconds] = Field({}, description="Seconds left.")
    states: dict[TicketId, RequestState] = Field({}, description="Those that have changed.")
    withdrawn: list[TicketId] = Field(default=[])


class Receipt(Message):
    refused: int = Field(description="How many records were malformed.")
    last: RecordMark | None = Field(description="The last record that was taken.")
    lost: bool = Field(description="Whether the record that `follows` names is gone, as after a restore.")
    missing: list[str] = Field(description="The waiting requests to send again.")
    answers: dict[str, str] = Field(description="Signed by the org.")
