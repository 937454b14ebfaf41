"""Every key of a file of tests."""

from datetime import UTC, datetime
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from tipstaff._files.durations import read_duration
from tipstaff._files.sections import Keyword, Names, Section, Text
from tipstaff._policy.settings import VerdictWord, Version

_OF_A_CALL = ("tool", "args", "expect", "step", "gate", "returns", "approve", "hides")


def _as_time(value: object) -> datetime | float:
    """A time, or the seconds that pass. Without a zone it is UTC, so that a test holds on any machine."""
    text = str(value).strip()
    if text.startswith("+") and (seconds := read_duration(text[1:])) is not None:
        return seconds
    try:
        time = datetime.fromisoformat(text)
    except ValueError:
        wanted = "a time such as 2030-01-31T09:00+01:00, or on a step a wait such as +2h"
        raise ValueError(f"'at' needs {wanted}, not {value!r:.40}") from None
    return time if time.tzinfo else time.replace(tzinfo=UTC)


class ScopeSettings(Section):
    allowed_tools: Names | None = None
    deny_tools: Names = Field(default_factory=list)
    allowed_paths: Names | None = None
    deny_network: bool = False


class _Call(Section):
    tool: Text | None = None
    args: dict[str, Any] = Field(default_factory=dict)
    agent: Text | None = None
    plugin: Text | None = None
    root: Text | None = None
    at: Annotated[datetime | float | None, BeforeValidator(_as_time)] = None
    expect: VerdictWord | None = None
    step: Annotated[Text, Keyword] | None = None
    gate: Annotated[Literal["permission", "classification", "spin"], Keyword] | None = None
    returns: Any = "done"
    approve: bool = False
    hides: Names = Field(default_factory=list)

    @property
    def _is_call(self) -> bool:
        return bool(self.model_fields_set.intersection(_OF_A_CALL))

    def _require_call(self) -> None:
        if self.tool is None or self.expect is None:
            raise ValueError("a call needs `tool`, and `expect` with allow, ask or deny")


class Step(_Call):
    """One call of a sequence, or a message from the user."""

    trust: str | None = None
    session: Text | None = None
    context: dict[str, Any] | None = None

    @model_validator(mode="after")
    def _is_one_thing(self) -> Self:
        if self.trust is None:
            self._require_call()
        elif self._is_call:
            raise ValueError("`trust` is a step of its own; start the call with a new dash")
        return self


class Case(_Call):
    name: Text | None = None
    context: dict[str, Any] = Field(default_factory=dict)
    scope: ScopeSettings | None = None
    calls: list[Step] = Field(default_factory=list)

    @model_validator(mode="after")
    def _has_calls(self) -> Self:
        if isinstance(self.at, float):
            raise ValueError("a test's 'at' is the time when it starts; only a step can wait")
        if not self.calls:
            self._require_call()
        elif self._is_call:
            raise ValueError("a test has either one call or `calls`, not both")
        elif not any(step.tool for step in self.calls):
            raise ValueError("`calls` holds no call, so this test expects nothing")
        return self

    @property
    def title(self) -> str:
        return self.name or ", ".join(step.tool for step in (self, *self.calls) if step.tool)


class Suite(Section):
    version: Version = 1
    policy: Text | None = None
    tests: Annotated[list[Case], Field(min_length=1)]
