"""Which arguments or commands of a call brought on a deny or an ask.

It is worked out only for a call that is held up, and changes no verdict. The model reads it, so it holds the
names of arguments and the call's own words, and nothing of a rule's patterns or of the session's context.
"""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from copy import copy
from functools import cached_property
from typing import TYPE_CHECKING

from tipstaff._base.printable import printable
from tipstaff._errors import LimitError
from tipstaff._finding import ALLOW, Cause, Finding
from tipstaff._permission.case import Case
from tipstaff._permission.rules import limit_behind, ordinary_allows
from tipstaff._reading.values import MISSING, parts_of
from tipstaff._rules.clause import Clause
from tipstaff._rules.condition import Condition
from tipstaff._rules.only import Only
from tipstaff._rules.rule import CompiledRule, Test, uncovered_commands
from tipstaff._rules.sieve import near_misses

if TYPE_CHECKING:
    from tipstaff._reading.shell.script import Part

_NAMED, _LOOKED_AT, _WIDTH, _HINT = 3, 20, 60, 160
_HIDDEN = "..."
_TARGET = re.compile(r""">[|&]? ?["']?([^\s;|&<>()"']+)""")


def cause_of(finding: Finding, case: Case, echoes: Sequence[str]) -> Cause:
    """`echoes` are secrets that the classification gate has found in the call."""
    search = _Search(case, echoes)
    try:
        if finding.step in ("tier", "default"):
            nearest = ordinary_allows(case, lambda allows: near_misses(allows, case.environment))
            return search.missed(list(nearest))
        if rule := limit_behind(finding, case):
            return search.met(rule)
    except LimitError:  # From a test that the verdict did not need.
        return Cause()
    # A safety gate objects to a file, whatever command touches it.
    if finding.operation and finding.source.startswith("floor:"):
        return search.operation(finding.operation)
    return Cause()


class _Search:
    def __init__(self, case: Case, echoes: Sequence[str]) -> None:
        self._env, self._reading = case.environment, case.reading
        self._classifier, self._echoes = case.policy.classifier, echoes

    def met(self, rule: CompiledRule) -> Cause:
        """What a deny or an ask matched."""
        parts = rule.commands_met(self._env)
        return self._cause({rule: self._tests(rule)}, parts, lambda test: test.may_match(self._env))

    def missed(self, allows: Sequence[CompiledRule]) -> Cause:
        """What the allows that came nearest did not cover."""
        in_reach = filter(self._is_in_reach, allows)
        misses = {rule: list(filter(self._fails, self._tests(rule))) for rule in in_reach}
        fewest = min(filter(None, map(len, misses.values())), default=0)
        nearest = {rule: tests for rule, tests in misses.items() if len(tests) == fewest}
        has_commands = any(_judges_commands(test) for tests in nearest.values() for test in tests)
        parts = uncovered_commands(allows, self._env) if has_commands else []
        return self._cause(nearest, parts, self._fails)._replace(adds_to_rule=True)

    def operation(self, name: str) -> Cause:
        """The command that the floor objects to."""
        commands = (
            part for script in self._reading.scripts for part in script.parts if part.kind == "command"
        )
        is_command = any(part.operation == name for part in commands)
        return Cause(f"the command {self._quoted(name.split())}") if is_command else Cause()

    def _is_in_reach(self, allow: CompiledRule) -> bool:
        """False where no other arguments would satisfy it: for its `context`, or its `only` on this tool."""
        if allow.only and not self._reading.is_known_shell and self._reading.known_files is None:
            return False
        if allow.only and not allow.only.may_cover(self._reading.profile):
            return False
        return allow.matches_context(self._env)

    def _tests(self, rule: CompiledRule) -> Sequence[Test]:
        """Those that the model has a say in."""
        return (rule.conditions(self._env) or ())[len(rule.context) :]

    def _fails(self, test: Test) -> bool:
        # An expression that the verdict did not need stays unevaluated, or it would appear in the trace.
        if isinstance(test, Clause) and test.known(self._env) is None:
            return False
        return not test.covers(self._env)

    def _cause(
        self,
        rules: Mapping[CompiledRule, Sequence[Test]],
        parts: Sequence["Part"],
        is_to_blame: Callable[[Condition], bool],
    ) -> Cause:
        names: list[str] = []
        functions: list[str] = []
        hints: dict[Part | None, str] = {}
        may_change = False
        for rule, tests in rules.items():
            for test in tests:
                if isinstance(test, Clause):
                    names += self._read_by_expressions(rule)
                    may_change |= not test.expression.variables.isdisjoint(("seen", "now"))
                elif isinstance(test, Only):
                    names += test.at_fault(self._env)
                    hints |= test.hints(self._env)
                elif not (parts and _judges_commands(test)):
                    names += (blamed := self._arguments(test, is_to_blame))
                    functions += self._unknown_functions(rule, blamed)
        phrases = [
            *map(self._written, parts[:_LOOKED_AT]),
            *map(self._function, list(dict.fromkeys(functions))[:_LOOKED_AT]),
            *map(self._argument, list(dict.fromkeys(names))[:_LOOKED_AT]),
        ]
        if phrases and (hint := hints.get(parts[0] if parts else None)):
            phrases[0] += f" ({printable(self._classifier.mask_text(hint, self._echoes)[:_HINT])})"
        return Cause(_listed(phrases), bool(parts or functions), bool(functions), may_change)

    def _read_by_expressions(self, rule: CompiledRule) -> list[str]:
        """No expression says which of its arguments is to blame, so its author's `reason` does better."""
        if rule.reason and rule.verdict is not ALLOW:
            return []
        return sorted(rule.names_read("args").intersection(self._env.call.args))

    def _arguments(self, test: Condition, is_to_blame: Callable[[Condition], bool]) -> Sequence[str]:
        """A specifier tests several arguments at once, such as a move's source and its destination."""
        blamed = []
        for name in test.names:
            alone = copy(test)
            alone.names = (name,)
            if self._reading.value(name) is not MISSING and is_to_blame(alone):
                blamed.append(name)
        return blamed or test.names

    def _unknown_functions(self, rule: CompiledRule, arguments: Iterable[str]) -> Iterator[str]:
        for name in arguments:
            if _tests_sql(rule.when.get(name)) or (rule.specifier and name in self._reading.profile.sql):
                for text in parts_of(self._reading.value(name)):
                    yield from self._reading.unknown_functions(text) if isinstance(text, str) else ()

    # Wording

    def _argument(self, name: str) -> str:
        kind = "missing argument" if self._reading.value(name) is MISSING else "argument"
        return f"the {kind} {_short(self._classifier.mask_text(name, self._echoes))}"

    def _function(self, name: str) -> str:
        spellings = (re.escape(each[:_WIDTH]) for each in (name, name.rpartition(".")[2]))
        found = next(filter(None, (re.search(each, self._masked, re.I) for each in spellings)), None)
        return f"the unknown SQL function {_short(found[0] if found else _HIDDEN)}"

    def _written(self, part: "Part") -> str:
        if part.kind == "redirect":
            # The path was made absolute, so this looks for the target that shares the longest end with it.
            folders = next((place.written for place in part.places if place), "").split("/")
            ends = ("/".join(folders[start:]) for start in range(len(folders))[-_LOOKED_AT:])
            targets = _TARGET.findall(self._masked)
            path = next((each for end in ends for each in targets if end and each.endswith(end)), _HIDDEN)
            return f"the redirect {_short(f'> {path}')}"
        quoted = self._quoted(part.spellings[0].words if part.spellings else part.operation.split())
        if part.kind == "command":
            return f"the command {quoted}"
        return "a part that cannot be judged" + ("" if quoted == _short(_HIDDEN) else f" ({quoted})")

    def _quoted(self, words: Sequence[str]) -> str:
        """The words that the masked arguments show.

        Masking the words themselves would miss a secret that only its quotes or its variable gave away.
        """
        shown = list(map(self._shown, words[:_LOOKED_AT]))
        shown += [_HIDDEN] * (len(words) > _LOOKED_AT)
        return _short(" ".join(word if word and " " not in word else f"'{word}'" for word in shown))

    def _shown(self, word: str) -> str:
        spellings = word, word.replace(os.path.expanduser("~"), "~", 1)
        return next((each for each in spellings if each in self._masked), _HIDDEN)

    @cached_property
    def _masked(self) -> str:
        return "\n".join(_texts(self._classifier.mask(self._env.call.args, self._echoes)))


def _judges_commands(test: Test) -> bool:
    return test.command is not None or isinstance(test, Only)


def _tests_sql(test: object) -> bool:
    return isinstance(test, Mapping) and ("sql" in test or _tests_sql(test.get("not")))


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)


def _short(text: str) -> str:
    text = printable(text[: _WIDTH + 1]) or _HIDDEN
    return f"`{text if len(text) <= _WIDTH else text[: _WIDTH - len(_HIDDEN)] + _HIDDEN}`"


def _listed(phrases: Iterable[str]) -> str:
    named = list(dict.fromkeys(phrases))
    if len(named) > _NAMED:
        named[_NAMED:] = ["more"]
    return " and ".join(filter(None, (", ".join(named[:-1]), *named[-1:])))
