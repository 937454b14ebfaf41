"""Each shortcut for large values gives what the plain way gives."""

import base64
import json
import random
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from enum import Enum
from pathlib import Path
from typing import Any
from uuid import UUID

import pytest
from pydantic import AnyUrl, BaseModel, ConfigDict, PrivateAttr

from tests.support.classifier import assessment, classifier
from tests.support.fake_secrets import GITHUB
from tipstaff._classification import blobs, detector, passwords
from tipstaff._classification.scanner import Scanner
from tipstaff._reading import json_pieces

WORD = "hunter" + "2xyz"


class Model(BaseModel):
    model_config = ConfigDict(extra="allow")
    _kept: Any = PrivateAttr(None)


@dataclass
class Record:
    name: Any
    value: Any = field(repr=False)


@dataclass(slots=True)
class Login:
    password: Any


class Printed:
    def __init__(self, shown):
        self._show = lambda: shown

    def __str__(self):
        return str(self._show())


class Pages:
    def __iter__(self):
        yield GITHUB


class Choice(Enum):
    PLAIN = "plain"
    LEAKED = GITHUB


def with_private(value):
    model = Model()
    model._kept = value
    return model


CLEAN = [1, None, "plain", 2.5, date(2025, 1, 2), Decimal("1.50"), UUID(int=7), Choice.PLAIN, WORD]
CLEAN += [AnyUrl("https://a.example/"), frozenset("ab")]
SUSPECT = [GITHUB, Choice.LEAKED, 4111111111111111, UUID(int=4111111111111111), "DB_PASSWORD", 73914628]
SUSPECT += [AnyUrl(f"https://ann:{WORD}@a.example/"), Path(GITHUB), GITHUB.encode(), {GITHUB}]
HOLDERS = [
    lambda a, b: [a, b],
    lambda a, b: {"name": a, "value": b},
    lambda a, b: Model(name=a, value=b),
    lambda a, b: Model(password=a),
    lambda a, b: with_private(a),
    lambda a, b: Login(a),
    lambda a, b: Printed(a),
    lambda a, b: [a] * 70 + [b],
    Record,
]


def made(chance, depth):
    if depth and chance.random() < 0.8:
        return chance.choice(HOLDERS)(made(chance, depth - 1), made(chance, depth - 1))
    return chance.choice(SUSPECT if chance.random() < 0.2 else CLEAN)


def test_what_one_pass_calls_clean_the_walker_finds_clean(monkeypatch):
    chance, settings = random.Random(0), {"detect": {"credit_card": "redact"}}
    values = [made(chance, 2) for _ in range(1500)] + [Record(1, Pages()), Record(1, iter([GITHUB]))]
    scanner, gate = classifier(**settings)._masks, assessment(**settings)
    passed = [value for value in values if scanner.clean_size(value) is not None]
    assert 300 < len(passed) < 1200
    assert {Model, Record, Printed} <= set(map(type, passed))
    monkeypatch.setattr(Scanner, "clean_size", lambda self, value: None)
    assert [value for value in passed if gate.redact(value).value is not value] == []


def json_like(chance, depth):
    if not depth or chance.random() < 0.2:
        return chance.choice([1, 2.5, None, True, "", 'é"\n\U0001f600\ud800' * chance.randrange(30), b"x"])
    items = [json_like(chance, depth - 1) for _ in range(chance.randrange(6))]
    keys = chance.sample(chance.choice(["abcdefg", range(20)]), len(items))
    return chance.choice([items, tuple(items), dict(zip(keys, items, strict=True))])


@pytest.mark.parametrize("options", [{}, {"sort_keys": True, "separators": (",", ":")}])
def test_json_in_pieces_is_the_same_text(monkeypatch, options):
    monkeypatch.setattr(json_pieces, "PIECE", 50)
    chance, encoder = random.Random(0), json.JSONEncoder(default=repr, **options)
    for _ in range(300):
        value = json_like(chance, 3)
        assert "".join(json_pieces.json_pieces(encoder, value)) == encoder.encode(value)


def test_no_piece_of_json_is_long():
    value = {"rows": [{"id": n, "note": "x" * 80} for n in range(10_000)], "text": "y" * 10**6}
    assert max(map(len, json_pieces.json_pieces(json.JSONEncoder(), value))) < 2 * json_pieces.PIECE


def test_no_printed_file_is_lost_where_long_text_is_cut(monkeypatch):
    block = {"type": "resource", "blob": base64.b64encode(GITHUB.encode()).decode()}
    text, gate = json.dumps([block] * 3) + repr(block), assessment()
    whole = gate.redact(text).value
    assert block["blob"] not in whole
    for piece in range(1, 120):
        monkeypatch.setattr(blobs, "_PIECE", piece)
        assert gate.redact(text).value == whole


def test_assignments_are_found_as_by_re2_alone_with_no_answer_kept(monkeypatch):
    chance = random.Random(0)
    names = ["password", "DB_PASSWORD", "x.Pass", "_pwd", "Secret", "MASTER-KEY", "apiKey", "encryption_key"]
    operators = ["=", ": ", " = ", '": ', '\\":', ":=", ": str = "]
    values = [WORD, "self.token", f'"{WORD}"', f'"{WORD}', "a\vb12", "two plain words", f"f(token='{WORD}')"]
    between = ["\n", " ", ", ", "\\n", "\nconst ", " " * 38, "x" * 60]
    parts = (names, operators, values, between)
    texts = ["".join(chance.choice(each) for each in parts * 12).encode() for _ in range(200)]
    quick = [list(passwords._assignments(text)) for text in texts]
    monkeypatch.setattr(passwords, "_NEXT_ASSIGNMENT", detector.compile_bytewise(r"\b\B"))
    monkeypatch.setattr(passwords._Judge, "_cached", lambda self, function, *args: function(*args))
    assert [list(passwords._assignments(text)) for text in texts] == quick
    assert sum(map(len, quick)) > 500
