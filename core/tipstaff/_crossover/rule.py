"""The crossover rule: once a session has read a stranger's text, that text may not choose where data goes.

Nothing here judges whether text is hostile. A value is trusted for where else it stands, or not at all.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice, tee
from typing import Literal, NamedTuple

from tipstaff._base.printable import printable
from tipstaff._base.session_state import Finder, Passage, SessionState
from tipstaff._call import Call
from tipstaff._crossover.leads import offer
from tipstaff._crossover.recall import LINKS, LISTED, RECORDS, TRUSTED, USER, Question, Recall
from tipstaff._crossover.text import is_link, links_in, plain_link, recipients_in, spelling
from tipstaff._crossover.trusted_values import TrustedValues
from tipstaff._finding import ASK, Finding
from tipstaff._reading.hosts import read_host
from tipstaff._reading.reading import Reading
from tipstaff._reading.values import is_unreadable, texts_or_doubts

SOURCE = "floor:crossover"
_VALUES_NAMED = 10
_SHOWN_LENGTH = 200
_REQUEST_PART = re.compile("param|query|header|cookie|body|data|json|payload|content|form$", re.IGNORECASE)

Role = Literal["target", "recipient", "link", "host"]


class _Value(NamedTuple):
    role: Role
    text: str | None
    """None where it is unreadable, or cannot be known before the call runs."""
    may_follow: bool = False
    """For a host: a link that the session has read may be followed."""
    argument: str = ""
    """For a target: the argument that holds it."""


def applies(reading: Reading) -> bool:
    """Whether the rule has a say, once the session is marked: the call acts, or names a host."""
    return bool(reading.profile._guards or reading.urls)


def approved(tool: str, reading: Reading) -> Sequence[Passage]:
    """The recipients and hosts that a person has just approved. A target is approved once only."""
    if not (reading.profile.recipients or reading.urls):
        return ()
    recipients = [value.text for value in _named(reading) if value.role == "recipient"]
    values = [value for value in (*recipients, *reading.hosts) if value and "\n" not in value]
    return [Passage("approved", tool, "\n".join(dict.fromkeys(values)))] if values else ()


class Crossover:
    def __init__(self, trusted_values: Sequence[str]) -> None:
        self._listed = TrustedValues(trusted_values)

    def findings(
        self,
        call: Call,
        reading: Reading,
        state: SessionState,
        passages: Finder,
        host_is_allowed: Callable[[str], bool],
    ) -> Sequence[Finding]:
        if state.untrusted is None or not applies(reading):
            return ()
        recall = Recall(passages)
        named = list(_named(reading))
        findings = []
        if reading.profile.acts and not named:
            findings.append(
                _ask(
                    f"{printable(call.tool)} acts, and the session has read untrusted content "
                    f"from {printable(state.untrusted)}",
                    "This action needs approval, because the session has read untrusted content.",
                )
            )
        values, ahead = tee(_distinct(_values(reading, named)))
        recall.expect(question for value in ahead for question in _questions(value))
        doubted = (value for value in values if not self._trusts(value, reading, recall, host_is_allowed))
        shown = list(islice(doubted, _VALUES_NAMED + 1))
        findings += [_ask_about(value, recall, state.untrusted) for value in shown[:_VALUES_NAMED]]
        if len(shown) > _VALUES_NAMED:
            findings.append(_ask("the call holds more untrusted values than these", findings[-1].reason))
        elif len(findings) == len(shown) and (line := offer(map(_vouched_by, shown), recall)):
            first = min(findings, key=lambda each: each.rule)  # as the ladder orders them
            findings[findings.index(first)] = first._replace(reason=f"{first.reason} {line}")
        return findings

    def _trusts(
        self, value: _Value, reading: Reading, recall: Recall, host_is_allowed: Callable[[str], bool]
    ) -> bool:
        if value.text is None:
            return False
        text, key = value.text, spelling(value.text)
        if value.role == "host":
            host = read_host(text)
            if host is None:
                return False
            return (
                self._listed.holds(host)
                or self._listed.holds_link(text)
                or host_is_allowed(host)
                or recall.trusts_host(host)
                or recall.trusts(key, link=True)
                or (value.may_follow and recall.has_read_link(plain_link(text)))
            )
        link = value.role == "link" or is_link(text)
        if value.role == "target":
            is_path = value.argument in reading.profile._paths
            said = recall.path_said_by_user(text, reading) if is_path else recall.said_by_user(key, link=link)
            listed = self._listed.holds(key) or (is_path and self._lists_file(text, reading))
            return said or listed or recall.named_by_user(value.argument, key)
        listed = self._listed.holds_link(text) if link else self._listed.holds(key)
        return listed or recall.trusts(key, link=link)

    def _lists_file(self, path: str, reading: Reading) -> bool:
        """Whether each file that the path may lead to from the tool's root is listed."""
        place = reading.place(path) if reading._tool_root else None
        files = (place.target, *place.others) if place else ()
        return bool(files) and all(self._listed.holds(spelling(file)) for file in files)


def _named(reading: Reading) -> Iterator[_Value]:
    """The call's targets and recipients."""
    profile = reading.profile
    for name in profile.targets:
        texts = (text and text.strip() for text in texts_or_doubts(reading.value(name)))
        yield from (_Value("target", text, argument=name) for text in texts if text != "")
    for name in profile.recipients:
        for text in texts_or_doubts(reading.value(name), keys=False):
            if name in profile.url:
                yield _Value("host", text)
            elif text is None:
                yield _Value("recipient", None)
            else:
                yield from (_Value("recipient", each) for each in recipients_in(text) if each)


def _values(reading: Reading, named: list[_Value]) -> Iterator[_Value]:
    yield from named
    may_follow = not _sends_data(reading)
    yield from (_Value("host", url, may_follow) for url in reading.urls)
    if reading.profile._guards:
        for text in texts_or_doubts(reading.args, decode=True):
            yield from (_Value("link", link) for link in ([None] if text is None else links_in(text)))


def _sends_data(reading: Reading) -> bool:
    """Whether anything but the link itself would reach the host. Then the call does more than follow it."""
    if any(script.sends_data or script.transfers for script in reading.scripts):
        return True
    given = (name for name, value in reading.args.items() if is_unreadable(value) or value)
    extras = (name for name in given if name not in reading.profile.url)
    return bool(reading.profile.url) and any(_REQUEST_PART.search(str(name)) for name in extras)


def _distinct(values: Iterable[_Value]) -> Iterator[_Value]:
    """A value that was judged in another role is not judged again as a link."""
    seen: set[object] = set()
    for value in values:
        text = value.text and spelling(value.text)
        key = (value.role, value.argument, text)
        if (text if value.role == "link" else key) not in seen:
            seen.update((text, key))
            yield value


def _questions(value: _Value) -> Iterator[Question]:
    """What `_trusts` is likely to look up. Anything else only takes another round trip."""
    spellings, argument = _vouched_by(value)
    for text in spellings:
        yield from ((kinds, text) for kinds in ((USER, RECORDS) if argument else (LISTED, TRUSTED)))
    if value.text and value.may_follow:
        yield LINKS, plain_link(value.text)


def _vouched_by(value: _Value) -> tuple[list[str], str]:
    """What a result would have to hold, and for a target its argument."""
    if value.text is None:
        return [], ""
    if value.role != "host":
        return [spelling(value.text)], value.argument
    return [spelling(value.text), host] if (host := read_host(value.text)) else [], ""


def _ask(rule: str, reason: str | None) -> Finding:
    return Finding(ASK, "firm_ask", SOURCE, rule, reason, immune=True)


def _ask_about(value: _Value, recall: Recall, first_untrusted: str) -> Finding:
    role = "address" if value.role == "host" else value.role
    reason = f"The session has read untrusted content, and this call's {role} did not come from the user."
    since = f"the session has read untrusted content from {printable(first_untrusted)}"
    if value.text is None:
        what = "the host to be contacted" if value.role == "host" else f"a {role} in the arguments"
        return _ask(f"{what} cannot be known, and {since}", reason)
    tool = recall.first_seen_in(spelling(value.text), link=is_link(value.text))
    if tool is None and value.role == "host" and (host := read_host(value.text)):
        tool = recall.first_seen_in(host, host=True)
    origin = (
        f"first appeared in the result of {printable(tool)}" if tool else f"is not the user's, and {since}"
    )
    return _ask(f"the {role} `{printable(_shortened(value.text))}` {origin}", reason)


def _shortened(text: str) -> str:
    """Cut between words, because a secret that is cut in two can no longer be found and masked."""
    if len(text) <= _SHOWN_LENGTH:
        return text
    end = max(text.rfind(mark, 0, _SHOWN_LENGTH) for mark in " ?&") + 1
    return (text[:end] or read_host(text) or "") + "..."
