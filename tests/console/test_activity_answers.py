"""The Activity page, its exports, the API and `tipstaff log` give the same answers, on every store."""
# ruff: noqa: RUF001

import csv
import html
import io
import json
import re
import time
import tracemalloc

import httpx
import pytest

from tests.support.cli_run import tipstaff
from tests.support.org import runs
from tests.support.records import call_record, outcome_record
from tipstaff import Answer, Governor
from tipstaff._audit.log import Log, Query
from tipstaff._audit.record import event
from tipstaff._console import chart, export
from tipstaff._console.routes import activity
from tipstaff._errors import StateError
from tipstaff._state.sql_log import SqlLog

DAY = 86_400
ID = "a" * 12
NEW_YEAR_2020 = 1_577_836_800


@pytest.fixture(params=["memory", "sqlite", "postgres"])
def anywhere(request, serve):
    if request.param == "postgres":
        return serve(state=request.getfixturevalue("postgres_url"))
    return serve(org=None, state="memory" if request.param == "memory" else None)


@pytest.fixture
def local(serve):
    return serve(org=None)


def get(console, path="/activity", **query):
    return console.admin.get(path, params=query).raise_for_status().text


def ids(page):
    return re.findall(r'href="/record\?id=(\w+)"', page)


def plain(markup):
    return " ".join(html.unescape(re.sub(r"</?(bdi|mark|span|code|samp|a)\b[^>]*>|(<[^>]*>)", lambda tag: " " * bool(tag[2]), markup)).split())  # fmt: skip


def caption(page):
    return plain("".join(re.findall("<figcaption.*</figcaption>", page, re.S)))


def sheet(console, **query):
    text = get(console, "/activity/export", format="csv", **query)
    assert text[0] == "\ufeff"
    return list(csv.DictReader(io.StringIO(text[1:], newline="")))


def test_the_rows_the_chart_and_the_exports_obey_the_same_filters(anywhere):
    now = time.time()
    ann, bob = {"by": "Ann", "approved": True}, {"by": "bob", "approved": False}
    log = {
        "eve": call_record(time=NEW_YEAR_2020 - 1),
        "day": call_record(time=NEW_YEAR_2020, session="chat-4"),
        "night": call_record(time=NEW_YEAR_2020 + DAY - 0.5, verdict="deny", approval="rejected", approver="cy, ann"),
        "next": call_record(time=NEW_YEAR_2020 + DAY),
        "week": call_record(time=now - 2 * DAY, verdict="deny", approval="timeout", agent="Shop-Bot"),
        "edge": call_record(time=now - DAY + 300, verdict="deny", session="chat-40"),
        "split": call_record(time=now - 9, verdict="deny", approval="rejected", approver="bob", answers=[ann, bob]),
        "edited": call_record(time=now - 8, approval="edited", approver="annette", session="chat-4"),
        "answer": event("approved", "ann", request=ID) | {"time": now - 7},
        "ahead": call_record(time=now + 3 * DAY, verdict="ask", agent="shop-bot", tool="Refund"),
    }  # fmt: skip
    anywhere.store.log.take_in(list(log.values()))
    for filters, names, counted in [
        ({"agent": "*bot", "period": "24h"}, "edge split edited ahead", "0 allowed outright 3 asked (1 of them denied) (1 of them allowed) 1 denied outright"),
        ({"agent": "SHOP-*"}, "week ahead", "0 allowed 2 asked (1 of them denied) 0 denied outright"),
        ({"tool": "refund", "period": "1h"}, "ahead", "0 allowed 1 asked 0 denied"),
        ({"session": "chat-4"}, "day edited", "1 allowed outright 1 asked (1 of them allowed) 0 denied"),
        ({"session": " chat-40 "}, "edge", "0 allowed 0 asked 1 denied"),
        ({"approver": "ANN"}, "night split answer", "0 allowed 2 asked (2 of them denied) 0 denied outright 1 event"),
        ({"approver": "ann", "show": "event"}, "answer", "0 allowed 0 asked 0 denied 1 event"),
        ({"show": "ask", "period": "7d"}, "week split edited ahead", "0 allowed outright 4 asked (2 of them denied) (1 of them allowed) 0 denied"),
        ({"show": "deny", "period": "24h"}, "edge split", "0 allowed 1 asked (1 of them denied) 1 denied outright"),
        ({"start": "2020-01-01", "end": "2020-01-01", "period": "1h"}, "day night", "1 allowed 1 asked (1 of them denied) 0 denied"),
        ({"end": "2019-12-31"}, "eve", "1 allowed 0 asked 0 denied"),
        ({"start": "0001-01-01", "end": "9999-12-31", "text": "Rejected BY"}, "night split", "2 asked (2 of them denied)"),
    ]:  # fmt: skip
        expected, page = [log[name]["id"] for name in names.split()], get(anywhere, **filters)
        lines = get(anywhere, "/activity/export", format="jsonl", **filters).splitlines()
        assert ids(page)[::-1] == [json.loads(line)["id"] for line in lines] == expected, filters
        assert [row["id"].lstrip("'") for row in sheet(anywhere, **filters)] == expected, filters
        assert re.match(f"{len(expected)} record.*{re.escape(counted)}", caption(page)), filters
    assert "is after" in get(anywhere, start="2020-01-02", end="2020-01-01")
    assert "<span>01 Jan 2020 23:59</span>" in get(anywhere, start="2019-12-26", end="2020-01-01")
    assert "01 Jan 2020 00:00:00" in get(anywhere, session="chat-4")


def test_the_command_line_and_the_api_agree_with_the_page(serve, app):
    state, answers = f"sqlite:///{app}/state.db", iter([Answer(True, by="ann"), Answer(False, by="Bob")])
    policy = {"tier": "autonomous", "rules": [{"ask": "refund"}, {"deny": "wipe"}]}
    governor = Governor.from_dict(policy, state=state, approver=lambda _: next(answers))
    tools = ["refund", "refund", "wipe", "search"]
    assert [runs(governor, tool, agent="Касса") is True for tool in tools] == [True, False, False, True]
    governor.close()
    console = serve(org=None, state=state)
    for count, on_page, in_api, options in [
        (2, {"show": "ask"}, {"asked": True}, ["--verdict", "ask"]),
        (2, {"show": "deny"}, {"verdict": "deny"}, ["--verdict", "deny"]),
        (1, {"approver": "bob"}, {"approver": "bob"}, ["--approver", "bob"]),
        (4, {"agent": "КАС*"}, {"agent": "КАС*", "since": 0}, ["--agent", "КАС*"]),
        (0, {"end": "2019-12-31"}, {"until": NEW_YEAR_2020}, ["--until", "2020-01-01T00:00Z"]),
    ]:
        exported = get(console, "/activity/export", format="jsonl", **on_page)
        assert exported == tipstaff("log", "--state", state, "--all", "--json", *options).out
        found = [record["id"] for record in console.get("/api/activity", **in_api)["records"]]
        assert (found, len(found)) == (ids(get(console, **on_page)), count)
    assert [each["verdict"] for each in console.get("/api/activity", verdict="ask")["records"]] == ["ask"]


@pytest.mark.slow
def test_every_word_and_line_that_is_shown_finds_its_record(local):
    ann = {"by": "ann", "approved": True, "groups": ["managers"]}
    asked = [
        *({"approval": each, "approver": "bob"} for each in ("remembered", "pending", "unavailable", "cancelled")),
        *({"approval": each, "answers": [ann, {"approved": False}]} for each in ("pending", "timeout", "edited")),
        {"approver": "bob", "requests": [ID], "step": "firm_ask", "reason": 'Say "why".\nTwice.'},
    ]  # fmt: skip
    args = {
        "to": 'C:\\new "x"',
        "n": [1, {"a": None}],
        "odd": "a\tb\u202ec\x1b\nd\ud800",
        "long": "word " * 60,
        "id": "100",
        "blank": ["\u3164\xa0\b"],
    }
    records = [
        *(call_record(verdict="ask", **fields) for fields in asked),
        call_record(verdict="deny", ran=True, mode="observe", source="budget:x", time=NEW_YEAR_2020),
        *(call_record(args={"pad": "x" * n, "cut": ['\t"\\\x1b'] * 9, "more": 1}) for n in range(170, 186)),
        call_record(args={"cut": "\tשלום " * 50}),
        ran := call_record(args=args, context={"user": "Zoë"}, device="laptop"),
        event("devices_forgotten", "ann", agent="bot", devices=["a", "b"], rest=[]) | {"device": "laptop"},
        event("rejected", "ann", request=ID),
    ]
    local.store.log.take_in([*records, outcome_record(ran, outcome="error", redacted=["iban"])])
    rows = re.findall("<tr>(.*?)</tr>", get(local, period="all"), re.S)[1:]
    assert len(rows) == len(records)
    for row in rows:
        [id] = ids(row)
        parts = re.findall(
            r'<(?:dd|h1|td|p class="muted")[^>]*>(.*?)</(?:dd|h1|td|p)>', get(local, "/record", id=id), re.S
        )
        parts += re.findall("<dl.*?</dl>", get(local, "/record", id=id), re.S)
        lines = [plain(part) for part in (row, *parts) if not re.search("was found|^None", part)]
        for text in {*lines, *" ".join(lines).split()}:
            found = local.store.log.search(Query(text=text.upper() if "\\" not in text else text))
            assert id in [each.record["id"] for each in found.rows], text


def test_a_text_search_says_how_far_it_has_read_and_counted(local, monkeypatch):
    monkeypatch.setattr(SqlLog, "text_search_records", 10)
    now = time.time()
    calls = [
        call_record(time=now - age, args={"q": "needle" if age in (2, 25) else "hay"}) for age in range(30)
    ]
    local.store.log.take_in(calls)
    pages = [get(local, text="needle")]
    while "not finished" in pages[-1]:
        onward = re.search(r'href="([^"]*)">Search older records', pages[-1])[1]
        pages.append(local.admin.get(html.unescape(onward)).text)
    assert [ids(page) for page in pages] == [[calls[2]["id"]], [], [calls[25]["id"]]]
    assert all(caption(page).startswith("At least 1 record") and "Nothing" not in page for page in pages)
    assert len(sheet(local, text="needle")) == 2


def test_a_count_that_its_limit_cut_short_says_so(anywhere, monkeypatch):
    monkeypatch.setattr(activity, "ROWS", 2)
    anywhere.store.log.take_in([call_record() for _ in range(5)])
    assert caption(get(anywhere, text="notes")).startswith("5 records")
    monkeypatch.setattr(chart, "TEXT_MATCHES", 4)
    assert caption(get(anywhere, text="notes")).startswith("At least 4 records")


def test_a_timeline_runs_oldest_first_over_several_pages(anywhere, monkeypatch):
    monkeypatch.setattr(activity, "TIMELINE_ROWS", 2)
    calls = [call_record(time=NEW_YEAR_2020 + n // 2, session="a&b =") for n in range(3)]
    anywhere.store.log.take_in([*calls, call_record(session="a&b")])
    first = get(anywhere, "/activity/session", id="a&b =")
    later = anywhere.admin.get(html.unescape(re.search(r'href="([^"]*)">Later', first)[1])).text
    assert ids(first) + ids(later) == [call["id"] for call in calls]
    assert "3 records" in later and ">Later" not in later


def test_a_session_whose_id_ends_in_a_space_is_not_taken_for_another(local):
    local.store.log.take_in([call_record(session="a"), call_record(session="a ")])
    assert [row["session"] for row in sheet(local, session="a ")] == ["a "]


def test_a_cell_of_arguments_is_json(local):
    local.store.log.append(call_record(args=(args := {"a": "Жук\xa0\t\x7f\U000e0041\ud800"})))
    [row] = sheet(local)
    assert json.loads(row["args"]) == args and "Жук" in row["args"]


def test_cells_stay_text_in_a_spreadsheet(local):
    cells = {
        "=1+1": "'=1+1", "+1": "'+1", "-1": "'-1", "@a": "'@a", "  =1": "'  =1", "＝1": "'＝1",
        "\t=1": "\\t=1", "\r\n=1": "\\r\\n=1", "\0=1": "\\x00=1", "\u200b=1": "\\u200b=1", "a;=1;b": "a;'=1;b",
        "007": "'007", "1e5": "'1e5", "1/2": "'1/2", "TRUE": "'TRUE",
        'Жук, "会计"': 'Жук, "会计"', "a\ud800": "a\\ud800", "chat-4": "chat-4",
        "x" * 40_000: "x" * 16_000 + "... [cut; the JSON Lines export has it whole]",
    }  # fmt: skip
    local.store.log.take_in([call_record(time=n, session=text) for n, text in enumerate(cells)])
    assert [row["session"] for row in sheet(local, period="all")] == list(cells.values())
    lines = get(local, "/activity/export", format="jsonl", period="all").splitlines()
    assert [json.loads(line)["session"] for line in lines] == list(cells)


@pytest.mark.slow
@pytest.mark.parametrize("write", [export.as_csv, export.as_json_lines])
def test_an_export_holds_every_record_in_constant_memory(local, write):
    local.store.log.take_in([call_record(args={"text": "x" * 4000}) for _ in range(2500)])
    tracemalloc.start()
    try:
        calls = sum(piece.count('read_file"') for piece in write(local.store.log.scan()))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert calls == 5000  # Its tool and its rule.
    assert peak < 4_000_000


@pytest.mark.parametrize("format", ["csv", "jsonl"])
def test_an_export_that_fails_midway_cannot_pass_for_a_whole_one(local, monkeypatch, format):
    local.store.log.append(call := call_record())
    scan = Log.scan

    def failing(log, query):
        yield from scan(log, query)
        raise StateError("the database is gone")

    monkeypatch.setattr(Log, "scan", failing)
    received = []
    with (
        pytest.raises(httpx.RemoteProtocolError),
        local.admin.stream("GET", f"/activity/export?format={format}") as response,
    ):
        received.extend(response.iter_lines())
    assert call["id"] in received[-2]
    assert received[-1] == export.INCOMPLETE


@pytest.mark.parametrize("path", ["/activity/export?format=csv", "/activity/session?id=s"])
def test_only_a_reviewer_may_read(console, path):
    reviewer = console.client(console.token("ann", "reviewer"))
    assert [each.get(path).status_code for each in (reviewer, console.device, console.client())] == [
        200,
        403,
        303,
    ]


@pytest.mark.parametrize(
    ("detail", "shown"),
    [
        ({"agent": "bot", "devices": ["a", "b"]}, "agent: bot; devices: a, b"),
        ({"for_session": True, "scope": None, "kept": {"a": 1}}, 'for session: true; scope: none; kept: {"a": 1}'),
        ("odd", "odd"),
    ],
)  # fmt: skip
def test_any_event_reads_as_words(local, detail, shown):
    local.store.log.append(event("devices_forgotten", "ann") | {"detail": detail})
    assert f"ann Devices forgotten {shown} Change" in plain(get(local))
