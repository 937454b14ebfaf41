"""The rules that a provider returns. They carry no source: the core stamps that."""

from collections.abc import Iterable, Iterator, Mapping
from copy import deepcopy
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from tipstaff._base.limits import POLICY_RULES
from tipstaff._errors import PolicyError, suggestion
from tipstaff._finding import Verdict
from tipstaff._rules.index import RuleIndex
from tipstaff._rules.rule import CompiledRule

_KINDS: dict[str, Any] = {
    "when": Mapping | None,
    "if_": str | None,
    "unless": str | None,
    "priority": int,
    "immune": bool,
    "reason": str | None,
}


@dataclass(frozen=True)
class Rule:
    """One rule, as in the policy file. A wrong one raises `PolicyError` at once."""

    verdict: Verdict | str
    tool: str | Iterable[str]
    _: KW_ONLY
    when: Mapping[str, Any] | None = None
    if_: str | None = None
    unless: str | None = None
    priority: int = 100
    immune: bool = False
    reason: str | None = None
    _compiled: tuple[CompiledRule, ...] = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        try:
            object.__setattr__(self, "_compiled", self._compile())
        except (ValueError, TypeError) as error:
            raise PolicyError(f"Rule({self.verdict!r}, {self.tool!r}): {error}") from None

    def _compile(self) -> tuple[CompiledRule, ...]:
        if self.verdict not in tuple(Verdict):
            raise ValueError(
                f"the verdict is allow, ask or deny{suggestion(self.verdict, map(str, Verdict))}"
            )
        tools = [self.tool] if isinstance(self.tool, str) else list(self.tool)
        if not tools or not all(isinstance(tool, str) for tool in tools):
            raise ValueError("the tool is a name, or a list of names")
        for name, kind in _KINDS.items():
            if not isinstance(getattr(self, name), kind):
                raise ValueError(f"{name!r} cannot be {getattr(self, name)!r:.40}")
        options: dict[str, Any] = {name: getattr(self, name) for name in _KINDS}
        options["when"] = deepcopy(dict(self.when or {}))
        return tuple(CompiledRule(self.verdict, tool, source="", **options) for tool in tools)


class RuleSet:
    """Rules indexed by tool name. Build one once, and return it from every call."""

    def __init__(self, rules: Iterable[Rule] = ()) -> None:
        self._rules = tuple(rules)
        for rule in self._rules:
            if not isinstance(rule, Rule):
                raise PolicyError(f"a RuleSet holds Rule objects, not {type(rule).__name__}")
        if len(self._rules) > POLICY_RULES:
            raise PolicyError(f"a RuleSet is past the limit of {POLICY_RULES:,} rules")
        self._index = RuleIndex(compiled for rule in self._rules for compiled in rule._compiled)

    def __iter__(self) -> Iterator[Rule]:
        return iter(self._rules)

    def __len__(self) -> int:
        return len(self._rules)
