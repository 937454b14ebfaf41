"""Whether the specifier of a new org rule tests anything. If not, the rule holds for every call to its tool.

Only what is about to be signed is checked, so a bundle that holds such a rule still opens.
"""

import re
from collections.abc import Iterable

from tipstaff._base.names import NamePattern, split_entry
from tipstaff._reading.choosing import Profiles
from tipstaff._rules.condition import compile_specifier

ADVICE = "add a condition, as in `when: {amount: {gt: 100}}`"
_COMPARISON = re.compile(r"[A-Za-z_][\w.]*(?:\s*[<>]=?\s*[-$]?\d|\s*[=!]=|\s+=|=\S+\Z|:\s)")
_BUILT_IN = Profiles({})


def check(entry: str, advice: str = ADVICE) -> None:
    """Raises `ValueError` for a specifier that cannot mean what it seems to, whatever an agent's profiles."""
    specifier, meaning = split_entry(entry)[1], _meaning(entry, ())
    if meaning:
        compile_specifier(*meaning)
    is_command = meaning and meaning[1] == "command"
    if specifier and _COMPARISON.match(specifier) and not (is_command or specifier.startswith("domain:")):
        raise ValueError(
            f"a specifier compares no argument, so ({specifier:.80}) would not limit this rule; "
            f"name the tool alone and {advice}"
        )


def doubt(entry: str, arguments: Iterable[str] = ()) -> str | None:
    """A warning, where neither the tool's name nor these arguments show what its specifier would test."""
    name, specifier = split_entry(entry)
    if specifier is None or _meaning(entry, arguments):
        return None
    return (
        f"({specifier:.80}) tests nothing that is known of {name}, so the rule holds for every call, unless "
        "an agent's own policy gives that tool a profile"
    )


def _meaning(entry: str, arguments: Iterable[str]) -> tuple[tuple[str, ...], str, str] | None:
    name, specifier = split_entry(entry)
    if specifier is None:
        return None
    return _BUILT_IN.of(NamePattern(name).text, dict.fromkeys(arguments))._specifier_test(specifier)
