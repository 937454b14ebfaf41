"""Finds the profile line that would have made a value trusted, for the operator to judge.

A lead says in which field of which tool's result a value stood. It holds digests, and vouches for nothing.
"""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import islice, product
from typing import Any

from tipstaff._base.digest import digest
from tipstaff._base.session_state import Passage
from tipstaff._crossover.memory import records_in
from tipstaff._crossover.recall import USER, Recall
from tipstaff._crossover.text import Search, is_link, links_in, recipients_in, spelling, without_echo
from tipstaff._reading.inference import _set, _words
from tipstaff._reading.profile import Profile, Records, bare_names
from tipstaff._reading.values import from_json, simpler, texts_in

Entries = dict[str, dict[str, Any]]
"""What stands under `tools:` in a policy."""

WHOLE_RESULT = "*"
"""In place of a field. The three names of a `records`, with spaces between, may stand there too."""
_RESULT_LENGTH, _VALUES, _WORDS, _DEPTH = 64 * 1024, 500, 50, 4
_NAME = re.compile(r"(?!(?i:true|false|null)\Z)[A-Za-z_][\w.-]{0,79}|\.", re.ASCII)
_KEY = re.compile(r"[A-Za-z_]{1,32}\d?")
_HANDLE = re.compile(r"(?<![\w@#+.-])(?=[\w.-]{0,64}[@#+\d])[\w@#+][\w@+.-]{1,128}\w")
_OFFER = (
    "If no stranger can write what {} returns, the operator can end such asks by putting {} under `tools:`, "
    "in place of any entry for that tool."
)
_OFFERED = re.compile(r"([\w .,:`{}\[\]-]{1,2000})".join(map(re.escape, _OFFER.split("{}"))), re.ASCII)
_RECORD_FIELDS, _WORDS_IN_A_NAME, _SAID_LENGTH = 4, 5, 4096

_IDS = _set("id number")
_NAMES = _IDS | _set("email item name product title")
_OUTSIDE = _set(
    "attachment attachments bing browse browser comment comments crawl download emails feed gmail google "
    "http imap inbox internet mail mailbox mails messages news outlook pages posts review reviews rss scrape "
    "site sms thread threads tweet tweets url web webpage website"
)
_LETTERS = _set("email message page post ticket tickets issue issues")
_PEOPLE = _set(
    "account accounts assignee client clients contact contacts customer customers employee employees manager "
    "member members owner payee people person staff supplier team user users vendor"
)
_FIELD_WORDS = _PEOPLE | _set(
    "address addresses attendees bank billing channel channels content data details email emails entries "
    "home host iban id ids info item items link mail mobile name number order orders participants phone "
    "primary product profile record records result results rows slack structured text title url username "
    "value website work"
)
"""The words that a field's name is made of, where a stranger may have chosen it."""


def may_vouch(tool: str, profile: Profile) -> bool:
    """False for a tool that plainly reads the web, mail or files, by its profile or by its name."""
    if profile.command or profile._paths or profile.url:
        return False
    if (profile.network and profile.returns) or not _NAME.fullmatch(tool):
        return False
    words = set(_words(bare_names([tool])[0]))
    # `get_user_email` gives an address, and `get_last_email` a letter.
    is_letter = words & _LETTERS and ("read" in words or words & _LETTERS != {"email"} or not words & _PEOPLE)
    return not (is_letter or _OUTSIDE.intersection(_words(tool)) or words <= {"fetch", "search"})


def may_name(field: str, profile: Profile) -> bool:
    """A result's keys may be data, so a name must be too plain to carry a message."""
    if field == ".":
        return profile.returns is None
    is_plain = _NAME.fullmatch(field) and all(map(_KEY.fullmatch, field.split(".")))
    return bool(is_plain) and len(_unusual_words(field)) <= (profile.returns != "untrusted")


def may_trust_whole(profile: Profile) -> bool:
    return not (profile.returns or profile.network or profile.sql)


def leads_from(
    tool: str, args: Mapping[str, Any], profile: Profile, result: object, written: str | None, thorough: bool
) -> Sequence[Passage]:
    """Unless `thorough`, only mail addresses are noted, so that an ordinary result costs nothing."""
    if written is None or len(written) > _RESULT_LENGTH or not (thorough or "@" in written):
        return ()
    is_trusted = profile.returns == "trusted"  # Then it vouches for all but targets already.
    if (is_trusted and not thorough) or (entry := _written_entry(tool, profile)) is None:
        return ()
    arguments = "\n".join(texts_in(args, keys=False, decode=True))
    if len(arguments) > _RESULT_LENGTH:
        return ()
    texts = list(islice(_fields(result, (), profile.returns is None), _VALUES))
    texts = [(field, text) for field, text in texts if thorough or "@" in text]
    named = {field for field in dict(texts) if may_name(field, profile)}
    named -= {field for field in named if _holds_unusual_word(arguments.lower(), field)}
    records = _record_leads(result, sorted(named), arguments) if thorough and not profile.records else ()
    found = [(f, each) for f, text in texts if f in named for each in recipients_in(text) if "\n" not in each]
    values = without_echo("\n".join(value for _, value in found), arguments).split("\n")
    found = [(field, value) for (field, _), value in zip(found, values, strict=False) if value]
    rest = [text for field, text in texts if field not in named or len(text.split(maxsplit=1)) > 1]
    if rest and may_trust_whole(profile):
        prose = without_echo("\n".join(rest), arguments)
        found += ((WHOLE_RESULT, word) for word in _handles(prose))
    marks = (f"{_mark(spelling(value))} {field}" for field, value in found[:_VALUES] if not is_trusted)
    lines = dict.fromkeys([*marks, *islice(records, _VALUES)])
    return [Passage("leads", tool, "\n".join([entry, *lines]))] if lines else ()


def _record_leads(result: object, fields: list[str], arguments: str) -> Iterator[str]:
    """For each id and each name that `records` could tie it to: their digests, and their fields between."""
    ids, names = (
        [field for field in fields if kind.intersection(_words(field)[-1:])][:_RECORD_FIELDS]
        for kind in (_IDS, _NAMES)
    )
    for id_field, name_field in product(ids, names):
        for line in records_in(result, Records(id_field, name_field, "")) if id_field != name_field else ():
            _, id_, name = line.lower().split("\t", 2)
            if id_ not in arguments.lower() and len(name) > 2:
                yield f"{_mark(id_)} {id_field} {name_field} {_mark(name.strip())}"


@lru_cache(maxsize=1024)
def _written_entry(tool: str, profile: Profile) -> str | None:
    entry = entry_of(profile) if may_vouch(tool, profile) else None
    return None if entry is None else json.dumps(entry)


def entry_of(profile: Profile) -> dict[str, Any] | None:
    """The profile as a policy writes it. A line must repeat it, since it ends inference or replaces it."""
    entry = {key: simpler(value) for key, value in profile._fields().items() if key not in ("root", "mounts")}
    return entry if all(map(_NAME.fullmatch, texts_in(entry))) else None


def with_trust(entry: Mapping[str, Any], field: str) -> dict[str, Any]:
    """The entry, trusting this field as well."""
    if field == WHOLE_RESULT:
        return {**entry, "returns": "trusted"}
    if " " in field:
        return {**entry, "records": dict(zip(Records._fields, field.split(" "), strict=False))}
    return {**entry, "trusted_fields": list(dict.fromkeys([*entry.get("trusted_fields", ()), field]))}


def offer(values: Iterable[tuple[Sequence[str], str]], recall: Recall) -> str | None:
    """A sentence with the entries that would make every value trusted.

    Each comes as its spellings, with the argument that holds it if it is a target.
    """
    entries: Entries = {}
    for spellings, target in values:
        leads = [(mark, lead) for mark in map(_mark, spellings) for lead in recall.leads_with(mark)]
        said = recall.all_text(USER) if leads and target else ""
        names = _names_in(said[-_SAID_LENGTH:])
        places = (
            (field == WHOLE_RESULT, lead.tool, field, lead.text.partition("\n")[0])
            for mark, lead in leads
            for field in _fields_holding(mark, lead.text, target, names, said)
        )
        usable = (place for place in sorted(set(places)) if not _was_suggested(place[2], recall))
        if (place := next(usable, None)) is None or type(entry := from_json(place[3])) is not dict:
            return None
        entry = entries.get(place[1], entry)
        entries[place[1]] = with_trust(entry, place[2])
        if entry.get("records") not in (None, entries[place[1]].get("records")):
            return None
    # No name in them needs quotes in YAML.
    written = (f"`{tool}: {json.dumps(entry)}`".replace('"', "") for tool, entry in entries.items())
    return _OFFER.format(" or ".join(entries), " and ".join(written)) if entries else None


def offered_in(reason: str) -> str | None:
    """The entries in a recorded reason, as YAML."""
    found = _OFFERED.search(reason)
    return "\n".join(found[2].split("`")[1::2]) if found else None


def _fields(value: Any, keys: tuple[str, ...], decode: bool, depth: int = 0) -> Iterator[tuple[str, str]]:
    """Each text with its dotted name. JSON text within an untrusted result may be a stranger's."""
    value = simpler(value)
    if type(value) is str and (decode or not keys):
        value = from_json(value)
    if type(value) in (str, int):
        yield ".".join(keys) or ".", str(value)
    elif type(value) is list and depth < 2 * _DEPTH:
        for item in value:
            yield from _fields(item, keys, decode, depth + 1)
    elif type(value) is dict and len(keys) < _DEPTH:
        for key, item in value.items():
            name = key if type(key) is str and _KEY.fullmatch(key) else "?"
            yield from _fields(item, (*keys, name), decode, depth + 1)


def _handles(prose: str) -> Iterator[str]:
    """The links, addresses, channels and numbers that would be trusted, were this text trusted."""
    search, lower = Search(), prose.lower()
    words = dict.fromkeys([*_HANDLE.findall(prose), *links_in(prose)])
    return (each for each in islice(words, _WORDS) if search.finds(spelling(each), lower, link=is_link(each)))


def _names_in(said: str) -> dict[str, str]:
    """Each short run of the user's words, by its digest."""
    words = said.split()
    runs = (
        words[start : start + 1 + more] for start in range(len(words)) for more in range(_WORDS_IN_A_NAME)
    )
    return {_mark(name): name for name in (" ".join(run).strip(".,;:!?()\"'") for run in runs)}


def _fields_holding(mark: str, lead: str, target: str, names: Mapping[str, str], said: str) -> Iterator[str]:
    """Only a record that the user named vouches for a target."""
    for line in lead.split("\n")[1:] if mark in lead else ():
        match line.split(" ") if line.startswith(mark) else ():
            case [_, field] if not target and (field == WHOLE_RESULT or _NAME.fullmatch(field)):
                yield field
            case [_, id_, name, named] if named in names and Search().finds(names[named], said):
                if all(map(_NAME.fullmatch, (id_, name, target))):
                    yield f"{id_} {name} {target}"


@lru_cache(maxsize=1024)
def _unusual_words(field: str) -> tuple[str, ...]:
    return tuple(word for word in _words(field) if word not in _FIELD_WORDS)


def _was_suggested(field: str, recall: Recall) -> bool:
    """Whether untrusted text holds an unusual word of the field's name. Few fields have one."""
    is_unusual = any(map(_unusual_words, field.split(" ")[:2]))
    return is_unusual and _holds_unusual_word(recall.all_text(("untrusted",)), field)


def _holds_unusual_word(text: str, field: str) -> bool:
    return any(word in text for name in field.split(" ")[:2] for word in _unusual_words(name))


def _mark(value: str) -> str:
    return digest(value)[:12]
