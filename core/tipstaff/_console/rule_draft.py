"""A rule as the editor's fields hold it."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple, Self

from starlette.datastructures import FormData

from tipstaff._console.entries import Data
from tipstaff._console.refusal import Refusal
from tipstaff._console.rule_words import TESTS, spelt_out
from tipstaff._org.document import Row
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
        when = edited.when if edited and self.conditions == _conditions(edited) else self._when()
        fields = dict(zip(self._fields[:5], self, strict=False), when=when)
        return {key: value for key, value in fields.items() if value}

    def _when(self) -> Data:
        when: Data = {}
        for condition in self.conditions:
            tests, test = when.setdefault(condition.argument.strip(), {}), condition.compiled()
            if twice := tests.keys() & test.keys():
                raise Refusal(
                    422, f"{condition.argument!r} can have only one test of the kind {min(twice)!r}"
                )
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
