"""Secrets that only a neighbouring item gives away: a key's first line, a name, an option or a column."""

import collections
import dataclasses
import json
import sqlite3
from contextlib import closing

import pytest

from tests.support.classifier import assessment
from tests.support.fake_secrets import PASSWORD, SECRET, noise, private_key
from tests.support.recording import Tools, records
from tipstaff import Governor

gate = assessment()
Setting = collections.namedtuple("Setting", "key value")


@dataclasses.dataclass
class Variable:
    name: str
    value: str


LINES = {
    "with ends": lambda lines: [line + "\n" for line in lines],
    "without ends": tuple,
    "bytes": lambda lines: [line.encode() + b"\r\n" for line in lines],
    "numbered": lambda lines: list(enumerate(lines)),
    "by number": lambda lines: {str(n): line for n, line in enumerate(lines)},
    "rows": lambda lines: [{"file": "keys", "line": n, "text": line} for n, line in enumerate(lines)],
    "search output": lambda lines: [f"keys/id_rsa:{n}:{line}" for n, line in enumerate(lines)],
    "quoted": lambda lines: [f'    "{line}\\n"' for line in lines],
    "far down": lambda lines: ["text"] * 63 + lines + ["text"],
    "cut short": lambda lines: lines[:-1],
}


@pytest.mark.parametrize("shape", LINES.values(), ids=LINES)
def test_a_private_key_in_lines_loses_its_body(shape):
    first, *body, last = private_key(lines=150).splitlines()
    assert gate.redact(shape([first, *body, last])).value == shape([first, *[SECRET] * len(body), last])


def test_a_private_key_in_pages_loses_its_body():
    lines = private_key().splitlines(keepends=True)
    assert gate.redact(["".join(lines[:3]), "".join(lines[3:])]).value == [
        f"{SECRET}\n",
        f"{SECRET}\n" * 5 + lines[-1],
    ]


def test_lines_around_a_key_or_a_mention_of_one_are_kept():
    first, *_, last = private_key().splitlines()
    for lines in ([f'START = "{first}"', "pass", "ab12" * 16], [first, last, noise(64)]):
        assert gate.redact(lines).value is lines


PLAIN_PAIRS = {
    "name and value": lambda s: {
        "env": [{"name": "DB_PASSWORD", "value": s}, {"name": "A", "value": "bcde"}]
    },
    "value first": lambda s: {"Value": s, "Name": "/prod/db/password"},
    "prefixed fields": lambda s: {"ParameterKey": "DBPassword", "ParameterValue": s},
    "option": lambda s: {"argv": ["mysql", "--password", s, "shop"]},
    "option far down": lambda s: ["word"] * 63 + ["--db-password", s] + ["word"] * 70,
    "pairs": lambda s: [["user", "ada"], ["password", s]],
    "JSON text": lambda s: json.dumps([{"name": "DB_PASSWORD", "value": s}], indent=2),
    "JSON in JSON": lambda s: json.dumps(json.dumps({"name": "DB_PASSWORD", "value": s}, indent=2)),
    "YAML text": lambda s: f"env:\n- name: DB_PASSWORD\n  value: {s}\n",
}
PAIRS = {
    **PLAIN_PAIRS,
    "tuples": lambda s: [("password", s)],
    "headers": lambda s: [(b"x-password", s.encode())],
    "object": lambda s: Variable("DB_PASSWORD", s),
    "named tuple": lambda s: Setting("smtp.password", s),
}


@pytest.mark.parametrize("password", [PASSWORD, "swordfish"])
@pytest.mark.parametrize("shape", PAIRS.values(), ids=PAIRS)
def test_a_name_beside_a_password_gives_it_away(shape, password):
    assert gate.redact(shape(password)).value == shape(SECRET)


def test_a_lone_pair_gives_a_password_away():
    assert gate.redact(("password", PASSWORD)).value == ("password", SECRET)


def test_a_name_on_the_line_before_counts_in_a_stream():
    lines = PAIRS["YAML text"](PASSWORD).splitlines(keepends=True)
    assert "".join(gate.redact(iter(lines)).value) == PAIRS["YAML text"](SECRET)


@pytest.mark.parametrize("shape", PLAIN_PAIRS.values(), ids=PLAIN_PAIRS)
def test_the_tool_gets_the_password_and_the_log_does_not(app, shape):
    governor = Governor.from_dict({"tier": "autonomous"})
    tools = Tools(governor)
    tools.call("deploy", {"spec": shape(PASSWORD)})
    assert tools.ran == [("deploy", {"spec": shape(PASSWORD)})]
    assert records(governor, "args") == [({"spec": shape(SECRET)},)]


@pytest.mark.parametrize(
    "value",
    [
        {"required": ["password", "nickname"]},
        ["id", "password", "address1"],
        ["password", "created_at"],
        [("password", "varchar(255)"), ("password", "character varying"), ("password", "username")],
        [("Forgot your password", "Click4help")],
        ["psql", "--no-password", "shop"],
        ["psql", "--password", "--host", "db"],
        ["login", "--password", "$DB_PASSWORD"],
        {"name": "password", "type": "secret-text", "label": "Passwort"},
        {"name": "next_page_token", "value": noise(30)},
        {"name": "DB_PASSWORD", "valueFrom": {"secretKeyRef": {"name": "database", "key": "password"}}},
        "Field(name='password', value=form.password)",
    ],
    ids=str,
)
def test_names_beside_other_things_raise_no_alarm(value):
    assert gate.redact(value).value is value


def test_a_database_row_keeps_its_type_and_columns():
    with closing(sqlite3.connect(":memory:")) as database:
        database.row_factory = sqlite3.Row
        row = database.execute("""select 'ada' as "the ""user"" ", ? as password""", [PASSWORD]).fetchone()
    shown = gate.redact([row]).value[0]
    assert (type(shown), dict(shown)) == (sqlite3.Row, {'the "user" ': "ada", "password": SECRET})
