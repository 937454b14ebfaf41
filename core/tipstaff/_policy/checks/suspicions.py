"""Rules that load, and probably mean something else to their author, as in Claude Code's settings."""

import os
import re
from collections.abc import Iterator
from itertools import chain

from tipstaff._files.document import Key
from tipstaff._finding import ALLOW
from tipstaff._policy.checks import Problem
from tipstaff._policy.checks.approvals import needs_of_the_queue
from tipstaff._policy.checks.exempt import idle_exemptions
from tipstaff._policy.checks.only import idle_onlies
from tipstaff._policy.policy import Policy
from tipstaff._reading.glob import WILDCARD
from tipstaff._reading.paths import starts_on_disk
from tipstaff._rules.rule import CompiledRule

_FILE_TOOLS = ("read", "edit", "write", "multiedit", "notebookedit", "grep", "glob")
_NAMED_BY = {"skill": "skill", "agent": "subagent_type", "task": "subagent_type", "websearch": "query"}
"""Tools whose specifier tests this argument in Claude Code, and nothing here."""
_PARAMETERS = "command|timeout|description|run_in_background|dangerouslyDisableSandbox"
_PARAMETER = re.compile(rf"({_PARAMETERS})\s*:|([A-Za-z_]\w*):(?!\*\Z|//)")
_QUOTED = re.compile(r"""\\.|'[^']*'|"[^"]*\"""")
_OPERATOR = re.compile(r"\|\|?|&&|;")
_VARIABLE = re.compile(r"\$\{[^{}]*\}")
_HOME_FIRST = re.compile(r"(\A|\(|>)\s*\$\{HOME\}(?=/)")
_IMPORT = "; `tipstaff import` translates Claude Code's settings"
_PROSE = ("reason", "examples", "regex", "patterns", "if", "unless")


def suspicions(policy: Policy) -> Iterator[Problem]:
    yield from (Problem("literal-wildcard", *found) for found in _literal_wildcards(policy))
    yield from idle_onlies(policy)
    yield from idle_exemptions(policy)
    yield from needs_of_the_queue(policy)
    for rule in policy.compiled:
        for pattern in (*rule.only.reads, *rule.only.writes) if rule.only else ():
            if problem := _misread_path(pattern, True, policy.root):
                yield Problem("other-meaning", rule.source, f"in `only`, for {pattern} {problem}")
    in_skills = policy.entries_in_skills()
    for rule in chain(policy.compiled, policy.budgets.rules, in_skills):
        if rule.specifier and (problem := _misread(rule, rule.specifier, policy)):
            yield Problem("other-meaning", rule.source, f"in `{rule.entry}`, {problem}{_IMPORT}")
    placed = (
        (policy.document.place(*keys), text) for keys, text in _with_variables(policy.document.data, ())
    )
    for source, text in chain(placed, ((rule.source, rule.entry) for rule in in_skills)):
        if variable := _VARIABLE.search(_HOME_FIRST.sub("", text)):
            yield Problem(
                "other-meaning", source, f"{variable[0]:.80} is plain text, since no variable is filled in"
            )


def _literal_wildcards(policy: Policy) -> Iterator[tuple[str, str]]:
    sections: dict[tuple[Key, ...], dict[str, object]] = {}
    for number, rule in enumerate(policy.settings.rules):
        sections |= {("rules", number, "when"): rule.when, ("rules", number, "context"): rule.context}
    sections |= {("budgets", name, "when"): budget.when for name, budget in policy.settings.budgets.items()}
    for keys, tests in sections.items():
        for name, test in tests.items():
            for text in _bare_texts(test):
                if "*" in text:
                    yield (
                        policy.document.place(*keys, name),
                        f"{name!r} is compared with {text!r:.80} as plain text, where * is no wildcard; "
                        "write it under glob, path, host or command, or under eq if that is meant",
                    )


def _bare_texts(test: object) -> list[str]:
    if isinstance(test, dict):
        return _bare_texts(test.get("not"))
    return [each for each in (test if isinstance(test, list | tuple) else [test]) if isinstance(each, str)]


def _with_variables(data: object, keys: tuple[Key, ...]) -> Iterator[tuple[tuple[Key, ...], str]]:
    if isinstance(data, dict | list):
        for key, item in data.items() if isinstance(data, dict) else enumerate(data):
            if key in _PROSE:
                continue
            if not isinstance(item, str):
                yield from _with_variables(item, (*keys, key))
            elif "${" in item:
                yield (*keys, key), item


def _misread(rule: CompiledRule, specifier: str, policy: Policy) -> str | None:
    tool = rule.name.exact or ""
    meaning = policy.profile_of(rule.name.text, {})._specifier_test(specifier)
    if meaning is None and tool in _NAMED_BY:
        effect = "never matches" if rule.verdict is ALLOW else "matches every call"
        test = f"{{{_NAMED_BY[tool]}: {specifier}}}"
        return f"the specifier tests nothing, so this {rule.verdict} {effect}; write `when: {test}`"
    if meaning is None:
        return None
    if (found := _PARAMETER.match(specifier)) and (meaning[1] == "command" or tool in _FILE_TOOLS):
        return f"`{found[0]}` is read as part of a {meaning[1]}; to test an argument, use `when`"
    if meaning[1] == "command" and (found := _OPERATOR.search(_QUOTED.sub("", specifier))):
        return (
            f"`{found[0]}` is plain text, and each command of a line is judged alone; write one rule for each"
        )
    return _misread_path(specifier, rule.verdict is ALLOW, policy.root) if tool in _FILE_TOOLS else None


def _misread_path(path: str, is_allow: bool, root: str) -> str | None:
    first = path[1:].partition("/")[0]
    if path[0] == "/" and first and not WILDCARD.search(first):
        # A policy may lie in `/app`, and hold a folder `app`.
        in_project = os.path.lexists(f"{root}/{first}") and not f"{root}/".startswith(f"/{first}/")
        if in_project or not starts_on_disk(path):
            return f"the path starts at the top of the disk; write `.{path}` for the project's, or `/{path}`"
    is_bare = "/" not in path and path not in ("**", ".", "..", "~") and path[0] != "$"
    if is_bare and (not is_allow or WILDCARD.search(path)):
        return f"only the policy's own folder is meant; write `./**/{path}` for any depth, or `./{path}`"
    return None
