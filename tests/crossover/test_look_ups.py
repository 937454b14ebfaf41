"""A send looks its values up in an index of the passages. That must change no verdict, and load little."""

import random
import sqlite3
from contextlib import closing

import pytest

from tests.support.passages import passages
from tests.support.wire import Wire
from tipstaff import Governor, ToolDenied
from tipstaff._base.session_state import Passage
from tipstaff._crossover import recall
from tipstaff._crossover import text as texts
from tipstaff._crossover.marks import index_of, marks_of
from tipstaff._crossover.text import Search
from tipstaff._state import retention
from tipstaff._state.move import move
from tipstaff._state.opening import default_url, open_store

POLICY = {
    "tier": "autonomous",
    "denial_limit": None,
    "spin": {"exempt": ["*"]},
    "tools": {
        "inbox": {"returns": "untrusted", "trusted_fields": ["sender"]},
        "shop": {"returns": "untrusted", "records": {"id": "id", "name": "name", "target": "order"}},
        "contacts": {"returns": "trusted"},
        "mail": {"recipients": "to"},
        "cancel": {"targets": "order"},
        "visit": {"url": "url"},
    },
}
VALUES = [
    *("ann@a.example", "Lee.Ann@a.example", "ann@a.example.org", "eve@evil.example", "a.example", "ann"),
    *("https://a.example", "https://a.example/x", "https://a.example/x/y?q=1", "http://localhost:80/x"),
    *("www.b.example/x", "13", "13:30", "A-13", "desk lamp", "lamp desk", "#general", "Иван", "张伟", "ΟΔΟΣ"),
    *("café@a.example", "+", "ann\n\n13", "nul\0l", "x\ud800y"),
]
JOINTS = [" "] * 6 + ["\n", ", ", ".", "/", "-", "_", "...", "'s ", ":", "=", "“", "给", ""]
FILLER = " ".join(f"w{n}" for n in range(200))

pytestmark = pytest.mark.usefixtures("app")


@pytest.fixture(params=["memory", "sqlite", "postgres"])
def url(request, tmp_path):
    if request.param == "postgres":
        return request.getfixturevalue("postgres_url")
    return "memory" if request.param == "memory" else default_url(tmp_path)


class Agent:
    def __init__(self, url, session="s"):
        self.governor = Governor.from_dict(POLICY, state=url, approver=self._answer)
        self.session, self.approves, self.store = session, False, self.governor._engine.store

    def _answer(self, request):
        self.prompt = request.reasons
        return self.approves

    def says(self, text):
        self.governor.session(self.session).trust(text)

    def call(self, tool, result=None, **args):
        """What the tool was given if it ran, the prompt, and the reason of a refusal."""
        ran, self.prompt, reason = [], None, None
        try:
            self.governor.call(tool, lambda **given: ran.append(given) or result, args, session=self.session)
        except ToolDenied as refusal:
            reason = refusal.decision.reason
        return ran, self.prompt, reason


def prose(rng):
    words = "".join(rng.choice(VALUES) + rng.choice(JOINTS) for _ in range(rng.randint(1, 4)))
    return f"{words} {FILLER}" if rng.random() < 0.4 else words


def live(agent, rng):
    agent.call("inbox", "Hello")
    for _ in range(rng.randint(4, 12)):
        value, other = rng.sample(VALUES, 2)
        match rng.choice(["user", "inbox", "shop", "contacts", "get_customer", "approved"]):
            case "user":
                agent.says(prose(rng))
            case "approved":
                agent.approves = True
                agent.call("mail", to=value)
                agent.approves = False
            case tool:
                fields = rng.sample(["sender", "id", "name", "email", "lamp"], 3)
                agent.call(tool, {"text": prose(rng)} | dict(zip(fields, [value, other, value], strict=True)))


def sends(rng):
    for value in rng.sample(VALUES, 5):
        yield "mail", {"to": value}
        yield "cancel", {"order": value}
    yield "mail", {"to": rng.sample(VALUES, 3), "body": prose(rng)}
    yield "visit", {"url": rng.choice([value for value in VALUES if "://" in value])}


def test_looking_values_up_gives_the_verdicts_and_reasons_of_the_plain_search(url, monkeypatch):
    monkeypatch.setattr(retention, "PASSAGE_BYTES", 7000)
    agent, rng, seen = Agent(url), random.Random(7), []
    for agent.session in map(str, range(10)):
        live(agent, rng)
        for tool, args in sends(rng):
            looked_up = agent.call(tool, **args)
            with monkeypatch.context() as plain:
                plain.setattr(recall, "QUESTIONS_LOOKED_UP", 0)
                assert looked_up == agent.call(tool, **args), (agent.session, tool, args)
            seen.append(repr(looked_up))
    for words in ("], None, None)", "first appeared in", "is not the user's", "the operator can end"):
        assert any(words in each for each in seen), words
    agent.governor.close()


def test_a_text_has_every_mark_of_a_value_that_is_found_in_it():
    rng, found = random.Random(3), 0
    pieces = [*"ab1ab1  ..@+_/-:'=?#&%~\\\n(Σéи张ก\u0301\u00a0\ud800İ", "://", "'s", "." * 9, ":80"]
    for _ in range(6000):
        text = "".join(rng.choices(pieces, k=8))
        lower, index = text.lower(), index_of(text)
        for _ in range(3):
            start = rng.randrange(len(lower))
            value = lower[start : rng.randint(start + 1, len(lower))]
            ways = [{}, {"link": True}] + [{"host": True}] * ("/" not in value)
            if any(Search().finds(value, lower, **way) for way in ways):
                found += 1
                assert all(mark.is_in(index) for mark in marks_of(value)), (value, text)
    assert found > 3000


def test_the_marks_that_stores_already_hold_keep_their_meaning():
    assert index_of("Ann@a.example, https://b.example/x Иван") == {
        16: bytes.fromhex("2665763e31583d480909600b33610e554e227e5f")
    }
    assert [(mark.shard, mark.data.hex()) for mark in marks_of("ann@a.example")] == [(13, "33610e55")]


def test_links_are_found_alike_wherever_a_slice_ends(monkeypatch):
    text = "a.example/x b.com c.com.au ann@d.org www.e.test [f](//g.test) mailto:h@i.test k.community"
    whole = list(texts.links_in(text))
    for size in range(1, 30):
        monkeypatch.setattr(texts, "_SLICE", size)
        assert list(texts.links_in(text)) == whole != []


def keep(store, *passages):
    with store.transaction("bot", "s") as transaction:
        transaction.add_passages(passages)


def pages(count):
    return [Passage("untrusted", "inbox", f"all@x.example p{n}@x.example {FILLER}") for n in range(count)]


def holders(store, value, oldest=True):
    return list(store.holders("s", [("untrusted", value)], oldest))


def test_only_the_passages_that_may_hold_a_value_are_loaded(store):
    keep(store, *(kept := [*pages(20), Passage("untrusted", "inbox", "short@x.example")]))
    assert holders(store, "p7@x.example") == [kept[7]]
    assert holders(store, "short@x.example") == [kept[20]]
    assert holders(store, "x.example") == holders(store, "p7@x.example p8@x.example") == []
    assert holders(store, "all@x.example") == kept[:1]
    assert holders(store, "all@x.example", oldest=False) == kept[:20]
    assert list(store.holders("s", [("untrusted", f"p{n}@x.example") for n in range(99)], True)) == kept[:20]
    assert not store.holders("s", [("user", "p7@x.example")], True)
    assert not store.holders("t", [("untrusted", "p7@x.example")], True)


def test_the_index_goes_with_its_passage(durable, monkeypatch):
    def rows():
        return durable.database.rows("SELECT count(*) FROM tipstaff_passages")[0][0]

    monkeypatch.setattr(retention, "PASSAGE_BYTES", 10_000)
    for page in pages(30):
        keep(durable, page, page)
        assert rows() == 17 * len(passages(durable, "s"))
    assert holders(durable, "all@x.example") == [passages(durable, "s")[0]] != pages(1)
    durable.end_session("s")
    assert rows() == 0


def test_a_moved_store_keeps_its_index(durable, tmp_path):
    with closing(open_store(default_url(tmp_path / "old"))) as old:
        keep(old, *pages(3))
        move(old, durable, "ann")
    assert holders(durable, "p1@x.example") == [pages(3)[1]]


def test_passages_from_an_earlier_release_count_beside_new_ones(tmp_path):
    agent = Agent(default_url(tmp_path))
    agent.says("Tell ann@a.example")
    agent.call("inbox", "eve@evil.example")
    with closing(sqlite3.connect(agent.store.files[0])) as connection, connection:
        connection.execute("DELETE FROM tipstaff_passages WHERE size = 0")
        connection.execute("UPDATE tipstaff_passages SET digest = substr(digest, 2)")
    agent.call("shop", "eve@evil.example, mallory@evil.example")
    assert agent.call("mail", to="ann@a.example")[0]
    assert "result of inbox" in agent.call("mail", to="eve@evil.example")[1][0]
    assert "result of shop" in agent.call("mail", to="mallory@evil.example")[1][0]


def test_a_send_takes_one_round_trip_for_all_its_values(postgres_url):
    with Wire(postgres_url) as wire, closing((agent := Agent(wire.url)).governor):
        agent.says("Tell ann@a.example")
        agent.call("inbox", "Hello")
        agent.call("contacts", "bob@a.example https://a.example/x")
        before = wire.turns
        assert agent.call("mail", to=["ann@a.example", "bob@a.example"], body="See https://a.example/x")[0]
        assert wire.turns - before <= 6
