"""What the crossover rule keeps of each result.

Passages keep their letter case, so that a secret in one can still be found and masked before it is stored.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

from tipstaff._base.session_state import Passage
from tipstaff._crossover.text import links_in, plain_link, recipients_in, without_echo
from tipstaff._reading.hosts import read_host
from tipstaff._reading.profile import Profile, Records
from tipstaff._reading.values import LISTS, texts_in, value_at

# Characters kept of one result. What is left out can only lead to an ask, or to a vaguer prompt.
TRUSTED_LENGTH = 512 * 1024
LIST_LENGTH = 128 * 1024
UNTRUSTED_LENGTH = 64 * 1024
_EXAMINED_LENGTH = 2 * 1024 * 1024
_VALUES_EXAMINED = 20_000
_SHORT_ARGUMENTS = 4096
_LAST_SPACE = re.compile(r".*\s", re.DOTALL)
_DOMAIN = re.compile(r"@[\w.-]{3,253}")


def passages_from(
    tool: str, args: Mapping[str, Any], profile: Profile, result: object, written: str | None = None
) -> Sequence[Passage]:
    """What to remember of a result. `written` is the result as one text, which is quicker to search."""
    is_plain = profile.returns is None and not (profile.trusted_fields or profile.records)
    if is_plain and not _may_hold_link(result if written is None else written):
        return ()
    text = _cut("\n".join(texts_in(result, decode=True)), _EXAMINED_LENGTH)
    arguments = "\n".join(texts_in(args, keys=False, decode=True))
    if len(arguments) > _EXAMINED_LENGTH:  # too long to look for echoes of, so the result vouches for nothing
        return [Passage("untrusted", tool, _digest(text))] if profile.returns == "untrusted" else ()
    trusted = _cut(text, TRUSTED_LENGTH) if profile.returns == "trusted" else ""
    fields = _lines(_field_values(result, profile.trusted_fields))
    links = _new_links(
        _lines_with_links(text) if is_plain else text, arguments, is_shell=bool(profile.command)
    )
    passages = (
        Passage("untrusted", tool, _digest(text) if profile.returns == "untrusted" else ""),
        Passage("read", tool, _lines(links)),
        Passage("trusted", tool, trusted and without_echo(trusted, arguments)),
        Passage("fields", tool, fields and without_echo(fields, arguments)),
        Passage("records", tool, _lines(records_in(result, profile.records)) if profile.records else ""),
    )
    return [passage for passage in passages if passage.text]


def _may_hold_link(result: object) -> bool:
    if type(result) is str:
        return "://" in result or "www." in result
    if result is None or isinstance(result, int | float):
        return False
    return any("://" in text or "www." in text for text in texts_in(result, keys=False))


def _lines_with_links(text: str) -> str:
    return "\n".join([line for line in text.split("\n") if "://" in line or "www." in line])


def _field_values(result: Any, names: Iterable[str]) -> Iterator[str]:
    for name in names:
        for text in texts_in(result if name == "." else value_at(result, name), decode=name == "."):
            yield from recipients_in(text)


def records_in(result: Any, records: Records) -> Iterator[str]:
    """For each record: the argument that takes its id, its id and its name, with tabs between."""
    owner, holder = (name[: name.rfind(".") + 1] for name in (records.name, records.id))
    is_nested = holder != owner and holder.startswith(owner)  # as a customer's orders are
    ahead = [(value_at(result, records.id), value_at(result, records.name))]
    for id_, name in ahead:
        if isinstance(id_, list) and isinstance(name, list) and len(id_) == len(name):
            ahead += zip(id_, name, strict=True)
        elif isinstance(id_, list) and isinstance(name, str) and is_nested:
            ahead += ((each, name) for each in id_)
        elif isinstance(name, str) and not isinstance(id_, LISTS):
            ids = list(islice(texts_in(id_), 2))
            if len(ids) == 1 and "\t" not in ids[0]:
                yield f"{records.target}\t{ids[0]}\t{name}"


def _lines(values: Iterable[str]) -> str:
    """As many as fit, one to a line. A value with a line break could pose as two, and is left out."""
    kept: dict[str, None] = {}
    room = LIST_LENGTH
    for value in islice(values, _VALUES_EXAMINED):
        if len(value) < room and value not in kept and "\n" not in value:
            kept[value] = None
            room -= len(value) + 1
    return "\n".join(kept)


def _new_links(text: str, arguments: str, *, is_shell: bool) -> Iterator[str]:
    """The links in a result, but for those that the call itself put there."""
    arguments = arguments.lower()
    is_short = len(arguments) <= _SHORT_ARGUMENTS
    said = set() if is_short else set(map(plain_link, links_in(arguments)))
    for link in dict.fromkeys(islice(links_in(text), _VALUES_EXAMINED)):
        # A shell can add anything to a link that it prints, so there the host gives the echo away.
        mark = (read_host(link) or "") if is_shell else plain_link(link)
        if not (mark in arguments if is_short else is_shell or mark in said):
            yield from dict.fromkeys((link, link.replace("&amp;", "&")))


def _digest(text: str) -> str:
    """The start of a long text, and the mail addresses in the rest. It only tells where a value came from."""
    if len(text) <= UNTRUSTED_LENGTH:
        return text
    start = _cut(text, UNTRUSTED_LENGTH * 3 // 4)
    domains = islice(_DOMAIN.finditer(text, len(start)), _VALUES_EXAMINED)
    addresses = (text[max(found.start() - 64, 0) : found.end()].split()[-1] for found in domains)
    return _cut("\n".join((start, *dict.fromkeys(addresses))), UNTRUSTED_LENGTH)


def _cut(text: str, length: int) -> str:
    """Cut at a space, since half of one address may be the whole of another."""
    if len(text) <= length:
        return text
    whole_words = _LAST_SPACE.match(text, 0, length)
    return whole_words[0] if whole_words else ""
