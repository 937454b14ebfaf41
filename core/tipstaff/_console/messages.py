"""What the API takes and gives. These models are its OpenAPI description."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from tipstaff._approvals.ticket import Status
from tipstaff._base.limits import VALUE_DEPTH
from tipstaff._console.access import Role
from tipstaff._org.document import Action, Forbidden, ScopeKind
from tipstaff._org.tool_lists import NAME_LENGTH, TEXT_LENGTH


def is_shallow(value: Any, levels: int = VALUE_DEPTH + 4) -> bool:
    """Whether a value is no deeper than arguments may be, so that storing and showing it cannot overflow."""
    if isinstance(value, dict):
        value = value.values()
    elif not isinstance(value, list):
        return True
    return levels > 0 and all(is_shallow(item, levels - 1) for item in value)


def _shallow(value: Any) -> Any:
    if not is_shallow(value):
        raise ValueError(f"nested deeper than the limit of {VALUE_DEPTH} levels")
    return value


TOKEN_NAME = "^[A-Za-z0-9][A-Za-z0-9_.@+'-]{0,79}$"

Name = Annotated[str, Field(min_length=1, max_length=NAME_LENGTH)]
Label = Annotated[str, Field(max_length=NAME_LENGTH)]
Sentence = Annotated[str, Field(max_length=TEXT_LENGTH)]
TicketId = Annotated[str, Field(pattern="^[0-9a-f]{8,64}$")]
Seconds = Annotated[float, Field(ge=0, le=1e9)]
Values = Annotated[dict[str, Any], AfterValidator(_shallow)]


class Message(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class FromAgent(Message):
    """An agent may be newer than its console, and say more."""

    model_config = ConfigDict(extra="ignore")


class Problem(BaseModel):
    detail: str


class Rule(Message):
    tool: Name
    action: Action
    scope: ScopeKind = "org"
    scopeId: Label | None = None
    when: Values | None = None
    reason: Sentence | None = None


class NewRule(Rule):
    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {
                    "tool": "mcp__github__create_issue",
                    "action": "allow",
                    "scope": "agent",
                    "scopeId": "checkout-bot",
                }
            ]
        }
    )
    orgId: Name | None = None


class StoredRule(Rule):
    id: str


class Changed(Message):
    serial: int
    """Of the first bundle that holds the change."""


class Pauses(Changed):
    paused: list[str]
    """The pauses now in force. While `*` is among them, an agent that was resumed by name stays paused."""


class RuleSet(StoredRule, Changed):
    pass


class Options(Message):
    forbid: list[Forbidden] = []
    on_expiry: Literal["deny_all", "keep_denies"] = "deny_all"


class Policy(Options):
    orgId: str
    serial: int
    expires: str
    paused: list[str]
    rules: list[StoredRule]


class Pause(Message):
    orgId: Name | None = None
    agent: Name = Field(description="An agent's name, or `*` for every agent.")


class NewToken(Message):
    name: str = Field(pattern=TOKEN_NAME, description="A policy's `requester` is compared with this.")
    role: Role
    groups: list[str] = Field([], description="For rules with `approvers`. A device has none.")


class Groups(Message):
    groups: list[str]


class IssuedToken(NewToken):
    token: str = Field(description="Shown only this once.")


class TokenInfo(Message):
    name: str
    role: Role
    created: float | None
    groups: list[str]


class ToolVerdict(FromAgent):
    """What an agent's own engine makes of a call to one tool, before arguments count."""

    tool: Label
    verdict: Action
    step: Sentence
    source: Sentence
    rule: Sentence
    limits: list[Sentence]
    arguments: dict[Label, Label] | None = Field(
        default=None,
        max_length=1000,
        description="Each argument's JSON types, by its dotted name. Null where the agent gave no schema.",
    )


class ReportedVerdict(ToolVerdict):
    device: str
    serial: int | None
    process: str = Field("", description="Tells apart the processes of one device.")
    live: bool = Field(True, description="False where the process has stopped or gone silent.")


class Question(FromAgent):
    tool: str
    args: Values
    agent: str
    session: str
    context: Values
    reasons: list[str]
    digest: str


class HeardAnswer(FromAgent):
    by: str
    approved: bool
    groups: list[str]


class Approvers(Message):
    group: str | None
    count: int


class Approval(Question):
    id: str
    created: float
    expires: float
    device: str | None
    status: Status
    progress: list[str] = Field(description="Sentences: what people have said, and who must still approve.")
    prospects: list[str] = Field(description="Sentences: what became of the call, or what approving does.")
    needs: list[Approvers] = Field(description="All must be met. With any, `for_session` has no effect.")
    answers: list[HeardAnswer] = Field(description="The approvals that count, and any rejection.")
    objection: str | None = Field(description="Why an approval with this token would not count.")
    paused: bool
    replaced_by: str | None = Field(description="After an edit, the id of the new request.")
    record: str | None = Field(description="The id of the call's audit record, once it has one.")
    ran: bool | None = Field(description="Whether the tool was started. Null until there is a record.")


class Reply(Message):
    approved: bool
    for_session: bool = False
    note: Sentence | None = None
