"""From a server's listing to its entries in the lock, and the difference between two sets of entries."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from difflib import unified_diff
from typing import Any

from tipstaff._base.definition import PARTS, digests_of, fields_of
from tipstaff._classification.redaction import without_secrets
from tipstaff._classification.scanner import marker
from tipstaff._errors import PolicyError, TipstaffError
from tipstaff._files.yaml import parse_document
from tipstaff._policy.lock import DIGESTS, NAME, pinned_digests
from tipstaff._review.pinning.text import as_yaml, escaped

Entries = Mapping[str, Mapping[str, Any]]
"""By the tool's name."""


def entries_for(tools: Sequence[Mapping[str, Any]], secrets: Sequence[str]) -> Entries:
    """`secrets` are those that the server was sent, which no detector may know."""
    entries, seen = {}, set()
    for tool in tools:
        if (name := tool["name"]).casefold() in seen:
            raise TipstaffError(
                f"the server lists two tools named {name!r:.80}, which no rule could tell apart"
            )
        seen.add(name.casefold())
        entries[name] = _entry(tool, secrets)
    return dict(sorted(entries.items()))


def _entry(tool: Mapping[str, Any], secrets: Sequence[str]) -> dict[str, Any]:
    """An entry that did not read back as it was meant would stop every server's tools."""
    with suppress(PolicyError, RecursionError):
        entry = _without_secrets(tool, secrets)
        as_in_the_lock = {"servers": {"": {tool["name"]: entry}}}
        if parse_document(as_yaml(as_in_the_lock), NAME).data == as_in_the_lock:
            return entry
    raise TipstaffError(f"the tool {tool['name']!r:.80} is nested too deeply, or holds what {NAME} cannot")


def _without_secrets(tool: Mapping[str, Any], secrets: Sequence[str]) -> dict[str, Any]:
    """A lock is committed, so a secret is masked in it, and a digest stands for that part's real text."""
    entry: dict[str, Any] = _masked(fields_of(tool), secrets)
    shown = digests_of(entry)
    hidden = {part: digest for part, digest in digests_of(tool).items() if digest != shown.get(part)}
    return entry | {DIGESTS: hidden} if hidden else entry


def _masked(value: Any, secrets: Sequence[str]) -> Any:
    if isinstance(value, dict):
        return {key: _masked(item, secrets) for key, item in value.items()}
    if isinstance(value, list):
        return [_masked(item, secrets) for item in value]
    if not isinstance(value, str):
        return value
    for secret in secrets:
        value = value.replace(secret, marker("secret"))
    return without_secrets(value)


def differences(old: Entries, new: Entries) -> Iterator[tuple[str, str, list[str]]]:
    """For each tool that differs: how, its name with the parts that changed, and the lines of a diff."""
    for name in sorted({*old, *new}):
        before, after = pinned_digests(old.get(name, {})), pinned_digests(new.get(name, {}))
        if name not in old or name not in new:
            kind, what = "new" if name in new else "gone", escaped(name)
        elif parts := [part for part in PARTS if before.get(part) != after.get(part)]:
            kind, what = "changed", f"{escaped(name)} ({', '.join(parts)})"
        else:
            continue
        sides = (as_yaml(each[name]).splitlines() if name in each else [] for each in (old, new))
        lines = list(unified_diff(next(sides), next(sides), lineterm=""))[3:]
        yield kind, what, ["  ..." if line.startswith("@@") else f"{line[0]} {line[1:]}" for line in lines]
