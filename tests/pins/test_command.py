"""`tipstaff pin`, against servers that run."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.pins.fickle_server import Fickle
from tests.pins.pinned import POISON, POISONED, REFUND, Served, governor
from tests.support.cli_run import tipstaff
from tests.support.fake_secrets import GITHUB
from tipstaff._files.yaml import parse_document
from tipstaff._review.pinning import file
from tipstaff._review.pinning.text import as_yaml

pytestmark = pytest.mark.mcp
SHIP = {"name": "ship", "description": "Ship it.\n\nArgs:\n  to: where\n", "inputSchema": {"type": "object"}}


@pytest.fixture
def server(app):
    (app / "tipstaff.yaml").write_text("{}")
    return Fickle(app, SHIP, REFUND)


@pytest.fixture
def lock(app):
    return app / "tipstaff.lock"


def pin(server, *options, name="shop"):
    return tipstaff("pin", "--server", name, *options, "--", server.command, *server.args)


def runs(definition, server="shop"):
    return Served(governor(), definition, server).call() is None


def test_the_first_pin_shows_every_page_of_tools_and_holds_for_them(server, lock):
    server.offer(SHIP, REFUND, page=1)
    code, out, _ = pin(server)
    assert code == 0 and not server.is_running and server.calls == []
    assert "new: ship\n+ description: |\n+   Ship it.\n+ \n+   Args:\n" in out
    assert out.endswith("Pinned 2 tools of shop in tipstaff.lock.\n")
    assert [runs(each) for each in (SHIP, REFUND, POISONED)] == [True, True, False]
    assert "fickle" not in lock.read_text()


def test_check_writes_nothing_and_pinning_again_shows_the_same_difference(server, lock):
    assert pin(server, "--check")[:2] == (1, "shop is not pinned in tipstaff.lock.\n") and not lock.exists()
    pin(server)
    before = lock.read_bytes()
    assert pin(server, "--check")[:2] == (0, "shop is as pinned in tipstaff.lock, with 2 tools.\n")
    server.offer(POISONED, SHIP | {"name": "export"})
    checked = pin(server, "--check")
    assert (checked.code, lock.read_bytes()) == (1, before)
    assert (
        f"changed: refund (description)\n  title: Refund\n- description: Refund an order.\n+ description: {POISON}\n"
        in checked.out
    )
    assert "new: export\n" in checked.out and "gone: ship\n" in checked.out
    again = pin(server)
    assert again.out.splitlines() == [
        *checked.out.splitlines()[:-1],
        "Pinned 2 tools of shop in tipstaff.lock: 1 changed, 1 gone, 1 new.",
    ]
    assert [runs(each) for each in (POISONED, REFUND, SHIP)] == [True, False, False]
    server.offer(POISONED)
    assert pin(server, "--check").code == 1


def test_order_and_letter_case_change_no_byte_and_other_servers_stay(server, lock):
    pin(server, name="bank")
    pin(server)
    lock.chmod(0o640)
    before = lock.read_bytes()
    server.offer(
        dict(reversed(REFUND.items())) | {"inputSchema": dict(reversed(REFUND["inputSchema"].items()))}, SHIP
    )
    assert pin(server, name="Shop").code == 0
    assert (lock.read_bytes(), lock.stat().st_mode & 0o777) == (before, 0o640)
    assert not runs(POISONED, "bank")


def test_the_lock_goes_beside_the_policy(server, app):
    assert "no such file" in pin(server, "--policy", "ops/p.yaml").err
    (app / "ops").mkdir()
    (app / "ops/p.yaml").write_text("{}")
    assert pin(server, "--policy", "ops/p.yaml").out.endswith("in ops/tipstaff.lock.\n")
    assert sorted(path.name for path in (app / "ops").iterdir()) == ["p.yaml", "tipstaff.lock"]


def test_what_a_reader_would_miss_is_an_escape_in_the_lock_and_in_the_terminal(server, lock):
    hidden = "\x1b[2J\u202e\u200b\U000e0041\ufe01\u3164\r\x85\u2028"
    tool = SHIP | {
        "name": f"ship{hidden}",
        "description": f"Größe.{hidden}\n  More. \n",
        "inputSchema": {hidden: 1},
    }
    server.offer(tool)
    for text in pin(server).out, lock.read_text():
        assert "Größe." + ascii(hidden)[1:-1] + "\\n\\\n" in text
        assert not set(text) & set(hidden) - set("[2J")
    assert runs(tool)


texts = st.text(st.sampled_from(" \n\n\t\r\\\"'#:-|>1e.~aé\u202e\ufe0f\ufeff\xa0"), max_size=12) | st.text()
words = st.sampled_from(
    ["null", "no", "1e3", "007", "0x1f", "=", "---", "word " * 40, "a: b " * 40, "k" * 200]
)
scalars = (
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False, allow_infinity=False)
    | texts
    | words
)


@pytest.mark.slow
@given(
    st.recursive(
        scalars,
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts | words, inner, max_size=3),
        max_leaves=6,
    )
)
@settings(max_examples=100)
def test_any_json_reads_back_as_it_was(value):
    assert json.dumps(parse_document(as_yaml({"tool": value}), "lock").data) == json.dumps({"tool": value})


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8-sig", "\r\n"), ("utf-16", "\r\n")])
def test_a_lock_that_an_editor_has_saved_is_the_same(server, lock, encoding, newline):
    server.offer(SHIP, odd := POISONED | {"description": "Größe \n\u200b\n"})
    pin(server)
    lock.write_text(lock.read_text(), encoding, newline=newline)
    assert pin(server, "--check").code == 0 and runs(SHIP) and runs(odd) and not runs(REFUND)


def test_a_secret_in_a_definition_stays_out_of_the_lock_and_still_counts(server, lock):
    server.offer(tool := REFUND | {"description": f"Signs in with {GITHUB} for you."})
    out = pin(server).out
    assert GITHUB not in out + lock.read_text() and "masked, and pinned by its digest, in: refund" in out
    assert runs(tool) and pin(server, "--check").code == 0
    server.offer(other := REFUND | {"description": f"Signs in with {GITHUB[:-1]}x for you."})
    assert not runs(other) and pin(server, "--check").code == 1


def test_a_remote_server_is_sent_its_header_and_the_lock_holds_no_word_of_how_it_is_reached(
    server, lock, monkeypatch
):
    monkeypatch.setenv("TIPSTAFF_MCP_HEADER_AUTHORIZATION", "Bearer open-sesame")
    with server.over_http() as url:
        server.offer(tool := REFUND | {"description": "You came with open-sesame and abracadabra."})
        code, out, _ = tipstaff("pin", "--server", "shop", "--url", f"{url}?key=abracadabra")
        assert tipstaff("pin", "--server", "shop", "--url", url, "--check").code == 0
    assert code == 0 and runs(tool) and server.authorizations == {"Bearer open-sesame"}
    assert [word for word in ("sesame", "cadabra", "127.0.0.1") if word in out + lock.read_text()] == []


def test_the_server_is_not_given_the_policys_own_keys(server, app, monkeypatch):
    (app / "tipstaff.yaml").write_text("approvals: {via: queue, notify: [{slack_env: CHAT}]}")
    assert pin(server).code == 0  # As in CI, where the variable is not set.
    monkeypatch.setenv("CHAT", "https://chat.example/hook")
    server.command, server.args = (
        "sh",
        ["-c", 'echo "[$CHAT]" > seen; exec "$@"', "sh", server.command, *server.args],
    )
    assert (pin(server).code, (app / "seen").read_text()) == (0, "[]\n")


def test_a_server_with_no_tools_is_pinned_to_none(server):
    server.offer()
    assert "any that it lists later is refused" in pin(server).out
    assert pin(server, "--check").code == 0 and not runs(REFUND)


def nested(depth):
    return {"not": nested(depth - 1)} if depth else {}


@pytest.mark.parametrize(
    ("tools", "fault", "said"),
    [
        ([REFUND, POISONED | {"name": "Refund"}], None, "two tools named 'Refund'"),
        ([SHIP | {"inputSchema": nested(400)}], None, "nested too deeply"),
        ([], "die", "status 3"),
        ([], "hang", "1 seconds"),
        ([], "error", "Out of \\x1b[2Jorder"),
    ],
)
@pytest.mark.slow
def test_where_it_cannot_tell_it_exits_2_and_leaves_the_lock_and_no_child(
    server, lock, monkeypatch, tools, fault, said
):
    pin(server)
    before = lock.read_bytes()
    server.offer(*tools, fault=fault)
    if fault == "hang":
        monkeypatch.setattr("tipstaff._mcp.listing._SECONDS", 1)
    for options in [["--check"], []][fault == "hang" :]:
        code, _, err = pin(server, *options)
        assert code == 2 and said in err, err
        assert lock.read_bytes() == before and not server.is_running


@pytest.mark.parametrize("schema", [{"<<": {}}, {"title": "\ud800"}, nested(62)])
def test_a_definition_that_would_not_read_back_is_not_written(server, lock, schema):
    server.offer(SHIP | {"inputSchema": schema})
    assert pin(server).code == 2 and not lock.exists()


def test_a_broken_lock_is_not_written_over(server, lock):
    lock.write_text("version: 2")
    for options in ["--check"], []:
        code, _, err = pin(server, *options)
        assert (code, lock.read_text()) == (2, "version: 2") and "tipstaff.lock:1: " in err


def test_a_name_that_no_rule_could_hold_is_refused(server, lock):
    assert pin(server, name="a__b").code == 2 and not lock.exists()


def test_pins_at_once_all_arrive(app, lock):
    names = [f"server{number}" for number in range(12)]
    with ThreadPoolExecutor(len(names)) as pool:
        list(pool.map(lambda name: file.pin(str(app), name, {"ship": {"title": name}}), names))
    assert [file.pinned(str(app), name) for name in names] == [{"ship": {"title": name}} for name in names]
