"""Every key of the policy file and of the machine's overlay."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, WithJsonSchema, model_validator

from tipstaff._budgets.charges import as_decimal
from tipstaff._classification.settings import ClassificationSettings
from tipstaff._errors import suggestion
from tipstaff._files.durations import DURATION, read_duration
from tipstaff._files.sections import Keyword, Names, Section, Text
from tipstaff._finding import Approvers
from tipstaff._floor.settings import SafetyGateSettings
from tipstaff._notify.settings import NotifySettings, as_entries
from tipstaff._org.settings import OrgSettings
from tipstaff._reading.settings import ProfileSettings

VERDICTS = ("allow", "ask", "deny")


def _known_version(version: object) -> object:
    if str(version) not in ("1", "1.0"):
        raise ValueError(
            f"this Tipstaff reads `version: 1`, not {version!r:.20}; a later one needs an upgrade"
        )
    return 1


def _as_expression(value: object) -> object:
    # An empty one is refused, since the rule would hold for every call.
    if not isinstance(value, str) or not value.strip():
        raise ValueError("`if` and `unless` need an expression as text, such as `args.amount > 100`")
    return value


def _as_duration(value: object) -> object:
    if value is not None and not (isinstance(value, str) and read_duration(value)):
        raise ValueError(f"'within' needs a length of time such as 30s, 10m, 2h or 1d, not {value!r:.40}")
    return value


Version = Annotated[Literal[1], BeforeValidator(_known_version)]
VerdictWord = Annotated[Literal["allow", "ask", "deny"], Keyword]
TierName = Annotated[Text, Keyword]
Seconds = Annotated[float, Field(ge=0, le=10**8)]
Expression = Annotated[Text | None, BeforeValidator(_as_expression), WithJsonSchema({"type": "string"})]
Duration = Annotated[
    str | None, BeforeValidator(_as_duration), WithJsonSchema({"type": "string", "pattern": f"^{DURATION}$"})
]
Way = Annotated[Literal["framework", "terminal", "queue"], Keyword]


class Examples(Section):
    """Arguments that the rule must and must not match, checked when the policy loads."""

    matches: list[dict[str, Any]] = Field(default_factory=list)
    misses: list[dict[str, Any]] = Field(default_factory=list)


class OnlySettings(Section):
    """The paths that a call may touch. What may be written may be read."""

    reads: Names = Field(default_factory=list)
    writes: Names = Field(default_factory=list)


class ApproverSettings(Section):
    """Who must approve: `count` different people, each of them in `group` if that is given."""

    group: Text | None = None
    count: Annotated[int, Field(ge=1, le=20)] = 1

    @model_validator(mode="after")
    def _asks_for_something(self) -> Self:
        if self.group is None and self.model_fields_set != {"count"}:
            raise ValueError("'approvers' needs a `group` with a name, a `count` or both")
        return self

    def compile(self) -> Approvers:
        return Approvers(self.group, self.count)


class RuleSettings(Section):
    allow: Names | None = None
    ask: Names | None = None
    deny: Names | None = None
    # An empty `when:` is refused, since its tests have usually slipped out of it and widened the rule.
    when: dict[str, Any] = {}  # noqa: RUF012
    context: dict[str, Any] = {}  # noqa: RUF012
    if_: Expression = Field(None, alias="if")
    unless: Expression = None
    only: OnlySettings | None = None
    agents: Names | None = None
    priority: int = 100
    immune: bool = False
    reason: str | None = None
    approvers: ApproverSettings | None = None
    examples: Examples | None = None

    @model_validator(mode="after")
    def _has_one_verdict(self) -> Self:
        if [self.allow, self.ask, self.deny].count(None) != 2 or not (self.allow or self.ask or self.deny):
            raise ValueError("a rule needs exactly one of allow, ask and deny, with the tools that it names")
        _refuse_no_agents(self)
        _check_approvers(self, is_ask=bool(self.ask), hint="an ask")
        if "only" in self.model_fields_set:
            if not self.allow:
                raise ValueError("'only' is for allows; a deny or an ask tests a path with `when`")
            if self.only is None:
                raise ValueError("'only' is empty; give it `reads`, `writes` or both")
        return self

    @property
    def verdict(self) -> str:
        return "allow" if self.allow else "ask" if self.ask else "deny"


def _result_key(key: str) -> str:
    source, _, name = key.partition(".")
    if source not in ("result", "args") or not all(name.split(".")):
        raise ValueError(f"'key' is a dotted name that starts with `result.` or `args.`, not {key!r:.60}")
    return key


class RememberSettings(Section):
    tools: Annotated[Names, Field(alias="from", min_length=1)]
    key: Annotated[Text, AfterValidator(_result_key)]
    fields: Names | None = None
    within: Duration = None

    @model_validator(mode="after")
    def _keeps_whole_fields(self) -> Self:
        for name in self.fields or ():
            if "." in name:
                raise ValueError(
                    f"'fields' keeps a field whole; write {name.partition('.')[0]!r}, not {name!r}"
                )
        return self


def _limit(value: object) -> object:
    if (number := as_decimal(str(value))) is None or number < 0:
        raise ValueError(f"'max' needs a number that is 0 or more, not {value!r:.40}")
    return str(number)


def _share(name: str) -> str:
    source, dot, rest = name.partition(".")
    if source.lower() in (("context", "args") if dot else ("session", "agent", "all")) and (
        not dot or all(rest.split("."))
    ):
        return source.lower() + dot + rest
    hint = suggestion(name, ("session", "agent", "all"))
    raise ValueError(f"'per' takes session, agent, all, context.NAME or args.NAME, not {name!r:.60}{hint}")


Shares = Annotated[Names, Field(min_length=1), AfterValidator(lambda names: [*map(_share, names)])]


class BudgetSettings(Section):
    tools: Annotated[Names, Field(min_length=1)]
    when: dict[str, Any] = {}  # noqa: RUF012
    agents: Names | None = None
    sum: Text | None = None
    max: Annotated[str, BeforeValidator(_limit), WithJsonSchema({"type": ["number", "string"], "minimum": 0})]
    per: Shares = ["session"]  # noqa: RUF012
    within: Duration = None
    over: Annotated[Literal["deny", "ask"], Keyword] = "deny"
    approvers: ApproverSettings | None = None
    reason: str | None = None

    @model_validator(mode="after")
    def _counts_something(self) -> Self:
        _refuse_no_agents(self)
        _check_approvers(self, is_ask=self.over == "ask", hint="a budget with `over: ask`")
        if self.sum is None and "sum" in self.model_fields_set:
            raise ValueError("'sum' is empty; name an argument, or leave the key out to count the calls")
        return self


def _refuse_no_agents(section: RuleSettings | BudgetSettings) -> None:
    if not section.agents and "agents" in section.model_fields_set:
        raise ValueError("'agents' is empty; name some, or leave the key out to mean every agent")


def _check_approvers(section: RuleSettings | BudgetSettings, is_ask: bool, hint: str) -> None:
    if "approvers" in section.model_fields_set:
        if not is_ask:
            raise ValueError(f"'approvers' is for {hint}; here nobody would be asked")
        if section.approvers is None:
            raise ValueError("'approvers' is empty; give it a `group`, a `count` or both")


class TierSettings(Section):
    default: VerdictWord | None = None
    overrides: dict[Text, VerdictWord] = Field(default_factory=dict)


class AgentLimits(Section):
    enabled: bool = True
    deny_tools: Names = Field(default_factory=list)
    ask_tools: Names = Field(default_factory=list)


class AgentSettings(AgentLimits):
    tier: TierName | None = None
    skills: Names = Field(default_factory=list)


class ToolList(Section):
    allowed_tools: Names | None = None

    @model_validator(mode="after")
    def _empty_is_not_unlimited(self) -> Self:
        if self.allowed_tools is None and "allowed_tools" in self.model_fields_set:
            raise ValueError("'allowed_tools' is empty; write [] for no tools, or leave the key out")
        return self


class SkillSettings(ToolList):
    """`path` is also what a skill that is given as plain text means."""

    path: Text | None = None

    @model_validator(mode="after")
    def _has_one_origin(self) -> Self:
        if self.path and self.allowed_tools is not None:
            raise ValueError("a skill has either a path or allowed_tools, not both")
        return self


def _as_skill(value: object) -> object:
    return {"path": value} if isinstance(value, str) else value


Skill = Annotated[SkillSettings, BeforeValidator(_as_skill, json_schema_input_type=SkillSettings | str)]


class PluginSettings(ToolList):
    skills: Names = Field(default_factory=list)
    denied_tools: Names = Field(default_factory=list)
    autonomy: Annotated[Literal["restricted", "supervised", "autonomous"], Keyword] | None = None


class SpinSettings(Section):
    repeats: Annotated[int, Field(ge=2)] = 3
    window: Annotated[int, Field(ge=2, le=1000)] = 10
    exempt: Names = Field(default_factory=list)

    @model_validator(mode="after")
    def _can_fire(self) -> Self:
        if self.repeats > self.window:
            raise ValueError(f"{self.repeats} repeats never fit in a window of {self.window}; widen 'window'")
        return self


def _as_ways(value: object) -> object:
    return [value] if isinstance(value, str) else value


def _context_name(value: object) -> object:
    source, _, name = value.strip().partition(".") if isinstance(value, str) else ("", "", "")
    if source.lower() != "context" or not all(name.split(".")):
        raise ValueError(f"'requester' is a name in the context, such as context.user, not {value!r:.60}")
    return f"context.{name}"


class ApprovalSettings(Section):
    via: Annotated[list[Way], BeforeValidator(_as_ways, json_schema_input_type=list[Way] | Way)] = Field(
        default_factory=list
    )
    timeout: Seconds = 300
    expires: Annotated[Seconds, Field(gt=0)] = 3600
    requester: Annotated[str | None, BeforeValidator(_context_name), WithJsonSchema({"type": "string"})] = (
        None
    )
    notify: Annotated[list[NotifySettings], BeforeValidator(as_entries)] = Field(default_factory=list)


class ProviderSettings(Section):
    require: Names = Field(default_factory=list)
    disable: Names = Field(default_factory=list)


class OverlaySettings(Section):
    version: Version = 1
    global_deny_tools: Names = Field(default_factory=list)
    global_ask_tools: Names = Field(default_factory=list)
    agents: dict[Text, AgentLimits] = Field(default_factory=dict)


class PolicySettings(Section):
    version: Version = 1
    tier: TierName | None = None
    auto_approve: bool = False
    mode: Annotated[Literal["enforce", "observe"], Keyword] = "enforce"
    rules: list[RuleSettings] = Field(default_factory=list)
    remember: dict[Text, RememberSettings] = Field(default_factory=dict)
    budgets: dict[Text, BudgetSettings] = Field(default_factory=dict)
    tiers: dict[TierName, TierSettings] = Field(default_factory=dict)
    global_deny_tools: Names = Field(default_factory=list)
    global_ask_tools: Names = Field(default_factory=list)
    agents: dict[Text, AgentSettings] = Field(default_factory=dict)
    skills: dict[Text, Skill] = Field(default_factory=dict)
    plugins: dict[Text, PluginSettings] = Field(default_factory=dict)
    tools: dict[Text, ProfileSettings] = Field(default_factory=dict)
    trusted_values: Names = Field(default_factory=list)
    safety_gates: SafetyGateSettings = Field(default_factory=SafetyGateSettings)
    classification: ClassificationSettings = Field(default_factory=ClassificationSettings)
    spin: SpinSettings = Field(default_factory=SpinSettings)
    denial_limit: Annotated[int, Field(ge=1, le=1000)] | None = 3
    denial_window: Annotated[Seconds, Field(gt=0)] = 300
    denial_scope: Annotated[Literal["tool", "asks"], Keyword] = "tool"
    approvals: ApprovalSettings = Field(default_factory=ApprovalSettings)
    providers: ProviderSettings = Field(default_factory=ProviderSettings)
    org: OrgSettings | None = None
