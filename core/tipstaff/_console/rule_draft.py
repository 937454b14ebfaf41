"""A rule as the editor's fields hold it."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple, Self

from starlette.datastructures import FormData

from tipstaff._base.names import entry_for, split_entry
from tipstaff._console.entries import Data
from tipstaff._console.refusal import Refusal
from tipstaff._console.rule_words import TESTS, spelt_out
from tipstaff._org.document import Row
from tipstaff._rules.checks import compile_checks
from tipstaff._rules.values import COMPARISONS

CHOICES = {
    **{
        choice: words[negated]
        for name, words in TESTS.items()
        for negated, choice in enumerate([name] if name in COMPARISONS else [name, f"not {name}"])
    },
    "json": "passes this test, in JSON",
}
_TYPED = ("eq", "in", *COMPARISONS)
_NEEDS = {
    **dict.fromkeys(COMPARISONS, "a number with no commas or units, such as 1000"),
    **dict.fromkeys(("eq", "in"), "text, a number, true or false"),
    "sql": "read, write or schema",
}
_ITEM = re.compile(r'\s*+("(?:[^"\\]|\\.)*+"(?=\s*(?:,|\Z))|[^,]+)')


class Condition(NamedTuple):
    argument: str = ""
    test: str = "eq"
    value: str = ""
    missing: str = ""
    """`optional` where a call without the argument is to pass."""

    def compiled(self) -> dict[str, Any]:
        name, text = self.test.removeprefix("not "), self.value.strip()
        if not (self.argument.strip() and text and self.test in CHOICES):
            raise Refusal(
                422, "each condition needs an argument, a test and a value; fill it in or remove it"
            )
        if name == "json":
            return spelt_out(read_json(text, f"the test of {self.argument!r}"))
        operand = [*map(_typed, _ITEM.findall(text))] if name == "in" else _typed(text)
        test = {name: operand if name in _TYPED else text}
        return test if name == self.test else {"not": test}

    def checked(self) -> dict[str, Any]:
        """The engine names a test as a policy file does, so its refusal is put in the menu's words."""
        test = self.compiled()
        try:
            compile_checks({name: operand for name, operand in test.items() if name != "optional"})
        except ValueError as error:
            needs = _NEEDS.get(self.test.removeprefix("not "))
            problem = f" needs {needs}, not {self.value!r:.60}" if needs else f": {error}"
            raise Refusal(422, f'the condition "{self.argument} {CHOICES[self.test]}"{problem}') from None
        return test


class Draft(NamedTuple):
    tool: str = ""
    action: str = "deny"
    scope: str = "org"
    scopeId: str = ""
    reason: str = ""
    seen: str = ""
    """The version of the rule that is being edited."""
    sample: str = ""
    sample_tool: str = ""
    sample_agent: str = ""
    conditions: tuple[Condition, ...] = ()

    @classmethod
    def sent(cls, form: FormData) -> Self:
        columns = (map(str, form.getlist(name)) for name in Condition._fields)
        fields: Data = {name: str(form[name]).strip() for name in cls._fields[:-1] if name in form}
        return cls(**fields, conditions=tuple(map(Condition, *columns)))

    @classmethod
    def of(cls, row: Row, seen: str) -> Self:
        said = row.tool, row.action, row.scope, row.scopeId or "", row.reason or ""
        return cls(*said, seen, conditions=_conditions(row))

    def rule(self, edited: Row | None = None) -> Data:
        """Conditions that were left alone keep their spelling, since a rule's id depends on it."""
        self._check_names()
        when = edited.when if edited and self.conditions == _conditions(edited) else self._when()
        fields = dict(zip(self._fields[:5], self, strict=False), when=when)
        return {key: value for key, value in fields.items() if value}

    def _check_names(self) -> None:
        """`Row` refuses these too, but with advice for a file."""
        try:
            split_entry(self.tool)
        except ValueError:
            raise Refusal(
                422,
                '"Tool" takes one name, a glob such as deploy_*, or Tool(specifier). For several tools, add '
                f"a rule for each. If one tool has this very name, type {entry_for(self.tool):.300}",
            ) from None
        if self.scope != "org" and (not self.scopeId or "*" in self.scopeId):
            raise Refusal(
                422, f'"Name in that scope" needs one {self.scope}, with no *. For all, choose "Whole org"'
            )

    def _when(self) -> Data:
        when: Data = {}
        for condition in self.conditions:
            tests, test = when.setdefault(condition.argument.strip(), {}), condition.checked()
            if twice := tests.keys() & test.keys():
                kind = "that is negative" if "not" in twice else f'"{CHOICES[condition.test]}"'
                raise Refusal(422, f"{condition.argument!r} can have only one test {kind}")
            tests |= test | ({"optional": True} if condition.missing else {})
        return when


def read_json(text: str, what: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise Refusal(422, f"{what} is not JSON: {error}") from None


def _typed(text: str) -> Any:
    """`100` is a number and `true` a flag. `"100"` is text, and so is whatever is not JSON."""
    with suppress(ValueError, RecursionError):
        if isinstance(value := json.loads(text), str | int | float):
            return value
    return text.strip()


def _conditions(row: Row) -> tuple[Condition, ...]:
    """A test that the plain fields would not give back exactly is shown as JSON."""
    found: list[Condition] = []
    for argument, written in (row.when or {}).items():
        tests = dict(spelt_out(written))
        missing = "optional" if tests.pop("optional", False) else ""
        for name, operand in tests.items():
            test = {name: spelt_out(operand) if name == "not" else operand}
            plain = (Condition(argument, *fields, missing) for fields in _plain_fields(name, operand))
            exact = (each for each in plain if json.dumps(each.compiled()) == json.dumps(test))
            found.append(next(exact, Condition(argument, "json", json.dumps(test), missing)))
    return tuple(found)


def _plain_fields(name: str, operand: Any) -> Iterator[tuple[str, str]]:
    """Ways to write a test in the editor, the most readable first."""
    if name == "not":
        inner, operand = next(iter(spelt_out(operand).items()))
        name = f"not {inner}"
    values = operand if isinstance(operand, list) else [operand]
    for text in (", ".join(map(str, values)), json.dumps(values, ensure_ascii=False)[1:-1]):
        if name in CHOICES and text.isprintable() and text.strip():
            yield name, text
