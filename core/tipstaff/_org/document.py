"""What an org signs: the schema of `org.yaml`."""

import json
from datetime import UTC, date, datetime
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from tipstaff._base.limits import POLICY_RULES
from tipstaff._base.names import NamePattern, split_entry
from tipstaff._files.sections import Keyword, Names, Section, Text
from tipstaff._finding import Verdict
from tipstaff._org import spelling
from tipstaff._rules.rule import CompiledRule
from tipstaff._state.store import EVERY_AGENT

Action = Literal["allow", "ask", "deny"]
Forbidden = Literal["auto_approve", "observe"]
ScopeKind = Literal["org", "agent", "device", "session"]


class Row(Section):
    tool: Text
    action: Annotated[Action, Keyword]
    scope: Annotated[ScopeKind, Keyword] = "org"
    scopeId: Text | None = None
    when: dict[str, Any] | None = None
    reason: Text | None = None

    def __eq__(self, other: object) -> bool:
        """Python takes 1 for `True`, and a test does not."""
        if not (isinstance(other, Row) and vars(self) == vars(other)):
            return False
        return not self.when or self.as_json() == other.as_json()

    def as_json(self) -> str:
        return json.dumps(vars(self), sort_keys=True)

    @field_validator("tool")
    @classmethod
    def _one_spelling(cls, tool: str) -> str:
        return spelling.usual(tool)

    @model_validator(mode="after")
    def _takes_effect(self) -> Self:
        if self.scope != "org" and self.scopeId is None:
            raise ValueError(f"scope {self.scope!r} needs a scopeId, the name of that {self.scope}")
        if self.scope != "org" and "*" in (self.scopeId or ""):
            raise ValueError(f"scopeId names one {self.scope} and is no glob; use scope 'org' for all")
        if self.action == "allow":
            name, specifier = split_entry(self.tool)
            if self.when is not None or specifier:
                raise ValueError("an org allow covers every argument; write the limit as a deny or an ask")
            if NamePattern(name).prefix is not None:
                raise ValueError(f"an org allow names one tool, and {self.tool!r} covers many")
        self.compile("org")
        return self

    def compile(self, source: str) -> CompiledRule:
        verdict = Verdict(self.action)
        immune = verdict is not Verdict.ALLOW
        return CompiledRule(
            verdict, self.tool, source=source, when=self.when, reason=self.reason, immune=immune
        )


class OrgDocument(Section):
    version: Literal[1] = 1
    org: Text
    serial: Annotated[int, Field(ge=0, lt=2**63)]
    expires: datetime
    on_expiry: Annotated[Literal["deny_all", "keep_denies"], Keyword] = "deny_all"
    paused: Names = Field(default_factory=list)
    forbid: list[Annotated[Forbidden, Keyword]] = Field(default_factory=list)
    tool_denies: list[Row] = Field(default_factory=list, max_length=POLICY_RULES)

    @field_validator("expires", mode="before")
    @classmethod
    def _moment(cls, value: Any) -> datetime:
        try:
            moment = datetime.fromisoformat(value.isoformat() if isinstance(value, date) else value.upper())
            return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
        except (AttributeError, ValueError, OverflowError):
            raise ValueError("expires is a date or a time, such as 2030-01-01T00:00:00Z") from None

    @field_validator("forbid", mode="before")
    @classmethod
    def _one_may_stand_alone(cls, value: Any) -> Any:
        return [value] if isinstance(value, str) else value

    @field_validator("tool_denies", mode="before")
    @classmethod
    def _without_stand_ins(cls, rows: Any) -> Any:
        return spelling.from_bundle(rows) if isinstance(rows, list) else rows

    @field_validator("paused")
    @classmethod
    def _whole_names(cls, names: list[str]) -> list[str]:
        for name in names:
            if "*" in name and name != EVERY_AGENT:
                raise ValueError(f"{name!r} is a glob, but a pause names one agent, or '*' for all")
        return names

    @model_validator(mode="after")
    def _org_scope_is_this_org(self) -> Self:
        for row in self.tool_denies:
            if row.scope == "org" and row.scopeId not in (None, self.org):
                raise ValueError(
                    f"the rule for {row.tool!r} has scopeId {row.scopeId!r} but covers the whole org; "
                    "give its scope: agent, device or session"
                )
        return self

    @property
    def expiry(self) -> str:
        return f"{self.expires:%Y-%m-%dT%H:%M:%SZ}"

    def plain(self) -> dict[str, Any]:
        """What is signed."""
        data = self.as_written()
        return data | {"tool_denies": spelling.for_bundle(data["tool_denies"])}

    def as_written(self) -> dict[str, Any]:
        """As JSON data, with nothing that was left unsaid."""
        data = self.model_dump(mode="json")
        data["tool_denies"] = [
            {key: value for key, value in row.items() if value is not None} for row in data["tool_denies"]
        ]
        return data
