"""What the crossover rule keeps of each result, and the questions that it later asks of it."""

from collections.abc import Callable, Sequence

from tipstaff._call import Call
from tipstaff._floor.crossover_text import Search, links_in, plain_link, texts_in, without_echo
from tipstaff._reading.profile import Profile
from tipstaff._reading.values import value_at
from tipstaff._session_state import Passage

PASSAGE_LENGTH = 64 * 1024


def passages_from(call: Call, profile: Profile, result: object) -> Sequence[Passage]:
    if profile.returns is None and not profile.trusted_fields:
        if result is None or (type(result) is str and "://" not in result):
            return ()
    text = "\n".join(texts_in(result, decode=True)).lower()
    arguments = "\n".join(texts_in(call.args, keys=False, decode=True)).lower()
    passages = []
    links = "\n".join(l for l in dict.fromkeys(map(plain_link, links_in(text))) if l not in arguments)
    if links:
        passages.append(Passage("read", call.tool, links[:PASSAGE_LENGTH].rpartition("\n")[0] if len(links) > PASSAGE_LENGTH else links))
    if profile.returns == "trusted":
        passages.append(Passage("trusted", call.tool, without_echo(text, arguments)))
    elif profile.returns:
        passages.append(Passage("untrusted", call.tool, text[:PASSAGE_LENGTH]))
    for field in profile.trusted_fields:
        found = "\n".join(texts_in(value_at(result, field))).lower()
        passages.append(Passage("trusted", call.tool, without_echo(found, arguments)))
    return passages


class Memory:
    def __init__(self, passages: Callable[[], Sequence[Passage]]) -> None:
        self._load, self._search = passages, Search()
        self._passages: Sequence[Passage] | None = None

    def _of(self, *kinds: str) -> list[Passage]:
        if self._passages is None:
            self._passages = self._load()
        return [passage for passage in self._passages if passage.kind in kinds]

    def trusts_target(self, value: str, *, link: bool) -> bool:
        return any(self._search.finds(value, p.text.lower(), link=link) for p in self._of("user"))

    def trusts(self, value: str, *, link: bool) -> bool:
        if any(value in p.text.split("\n") for p in self._of("approved")):
            return True
        return any(self._search.finds(value, p.text.lower(), link=link) for p in self._of("user", "trusted"))

    def trusts_host(self, host: str) -> bool:
        return any(self._search.finds(host, p.text.lower(), host=True) for p in self._of("user", "trusted", "approved"))

    def has_read_link(self, link: str) -> bool:
        return any(self._search.finds(link, p.text, link=True) for p in self._of("read"))

    def first_seen_in(self, value: str) -> str | None:
        return next((p.tool for p in self._of("untrusted", "read") if value in p.text), None)
