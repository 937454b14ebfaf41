"""What an admin should know before a rule is saved: what it loosens, and what in it may be a slip."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property

from tipstaff._base.names import entry_for, limiting_names, split_entry
from tipstaff._console.console import Org
from tipstaff._console.messages import ToolVerdict
from tipstaff._console.rule_id import rule_id
from tipstaff._console.rule_overlap import Limits, includes
from tipstaff._console.rule_words import described, spelt_out
from tipstaff._errors import suggestion
from tipstaff._org import specifiers
from tipstaff._org.document import Row
from tipstaff._rules.index import RuleIndex

_FREED = {
    "deny": "Calls that are now denied may then run.",
    "ask": "Calls that now need an approval may then run without one.",
}
_UNSURE = "The console cannot tell whether the new rule holds back every call that the old one does."
_LISTED = 5
_TYPES = {"string": "text", "integer": "number", "number": "number", "boolean": "true or false"}


class Reported:
    """The names that agents have reported, as they stand for one request."""

    def __init__(self, org: Org) -> None:
        self._org = org

    @cached_property
    def tools(self) -> list[ToolVerdict]:
        return self._org.fleet.tools()

    @cached_property
    def names(self) -> dict[str, dict[str, str]]:
        """Of agents and of devices, by their case-folded form."""
        processes = self._org.fleet.processes()[::-1]  # The newest spelling of an agent's name wins.
        return {
            "agent": {each.agent.casefold(): each.agent for each in processes},
            "device": {each.device.casefold(): each.device for each in processes},
        }

    def entry(self, typed: str) -> str:
        """A reported name needs no quotes, but never changes what a glob or a tool's specifier means."""
        with suppress(ValueError):
            name, specifier = split_entry(typed)
            if not specifier or self._has(name):
                return typed
        return entry_for(typed) if self._has(typed) else typed

    def _has(self, name: str) -> bool:
        return any(name.casefold() in limiting_names(each.tool) for each in self.tools)

    def is_stranger(self, row: Row) -> bool:
        return row.scope in self.names and (row.scopeId or "").casefold() not in self.names[row.scope]

    def named_by(self, row: Row, tools: Sequence[ToolVerdict] | None = None) -> list[ToolVerdict]:
        index = RuleIndex([row.compile("")])
        return [each for each in (self.tools if tools is None else tools) if any(index.naming(each.tool, ""))]

    def arguments(self, row: Row) -> dict[str, str]:
        """Those of the rule's tools, each with its type in words."""
        return {
            name: " or ".join(dict.fromkeys(_TYPES.get(kind, kind) for kind in types.split()))
            for tool in self.named_by(row)
            for name, types in (tool.arguments or {}).items()
        }

    def doubt(self, row: Row) -> str | None:
        """Why its specifier may test nothing."""
        return specifiers.doubt(row.tool) and specifiers.doubt(row.tool, self.arguments(row))

    def loosenings(self, old: Sequence[Row], new: Sequence[Row]) -> Iterator[str]:
        for row in old:
            strict = [each for each in new if each.action in ("deny", row.action)]
            if row.action != "allow" and not any(includes(each, row) for each in strict):
                yield _FREED[row.action] if all(includes(row, each) for each in strict) else _UNSURE
        for row in new:
            if any(rule_id(other) == rule_id(row) and other.action == row.action for other in old):
                continue
            if row.action == "allow":
                kept = (each for each in self._org.publisher.latest.document.tool_denies if each not in old)
                yield from _allowing(row, Limits([*kept, *new]))
            elif row.action == "ask":
                tools = self._org.fleet.verdicts(row.scopeId or "") if row.scope == "agent" else None
                if any((each.verdict, each.step) == ("deny", "tier") for each in self.named_by(row, tools)):
                    yield "An agent's tier denies this now. Under an org ask, a person could approve it."

    def slips(self, row: Row) -> Iterator[str]:
        if self.is_stranger(row):
            hint = suggestion(row.scopeId, self.names[row.scope].values())
            yield f"No {row.scope} named {row.scopeId!r} has reported to this console{hint or '.'}"
        if self.tools and not self.named_by(row):
            hint = suggestion(name := split_entry(row.tool)[0], {each.tool for each in self.tools})
            yield f"No agent has reported a tool that {name} names{hint or '.'}"
        if doubt := self.doubt(row):
            yield f"{doubt}."
        arguments = self.arguments(row)
        for name, test in (row.when or {}).items():
            tests = spelt_out(test)
            if name not in arguments:
                effect = "never matches" if tests.get("optional") else "matches"
                hint = f"{suggestion(name, arguments) or '.'} A call without it {effect}."
                yield f"No agent has reported an argument {name!r} of this tool{hint}"
            elif arguments[name] == "text" and _expects_a_number(tests):
                yield f"{name!r} is text, and any that is no number would match. For text, use quotes."


def _allowing(allow: Row, limits: Limits) -> Iterator[str]:
    over, always = limits.over(allow), limits.always_over(allow)
    if always is None:
        yield "An org allow lets the tool run unasked, even where a local rule denies it by name."
    elif always.action == "deny":
        yield "This allow has no effect for now: every call is still denied."
    else:
        yield "No call will run unasked. But where a local rule denies it by name, a person could approve it."
    yield from (f"This rule still wins where it matches: {described(row)}." for row in over[:_LISTED])
    if over[_LISTED:]:
        yield f"And {len(over) - _LISTED} more."


def _expects_a_number(tests: dict[str, object]) -> bool:
    values = spelt_out(tests.get("not", tests))
    options = values.get("in", [values.get("eq")])
    return any(type(each) in (int, float) for each in (options if isinstance(options, list) else [options]))
