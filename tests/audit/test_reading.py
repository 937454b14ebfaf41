"""Reading the log, on every store."""
# ruff: noqa: RUF001

import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.records import call_record, outcome_record
from tests.support.slow import slow_except
from tipstaff._audit import log
from tipstaff._audit.log import VERDICTS, Query, Row
from tipstaff._audit.record import event
from tipstaff._errors import TipstaffError
from tipstaff._state import sql_log
from tipstaff._state.prune import prune

QUERIES = [
    (Query(), lambda r: True),
    (Query(kind="event"), lambda r: r["kind"] == "event"),
    (Query(kind="call"), lambda r: r["kind"] == "call"),
    (Query(agent="a"), lambda r: r.get("agent") == "a"),
    (Query(agent="nobody"), lambda r: False),
    (Query(verdict="deny' OR 1=1 --"), lambda r: False),
    (Query(session="s\0", verdict="deny"), lambda r: (r.get("session"), r.get("verdict")) == ("s\0", "deny")),
    (Query(tool="READ_file"), lambda r: r.get("tool") == "Read_File"),
    (Query(tool="read_*"), lambda r: r.get("tool") == "Read_File"),
    (Query(tool="*é"), lambda r: r.get("tool") == "CAFÉ"),
    (Query(since=5, until=12), lambda r: 5 <= r["time"] < 12),
    (Query(text="100% DONE!"), lambda r: r.get("args") == {"note": "100% done!"}),
    (Query(text='é "q"', since=3), lambda r: r.get("args") == {"note": 'é "q"'} and r["time"] >= 3),
    (Query(agent_like="A"), lambda r: r.get("agent") in ("a", "A")),
    (Query(agent_like="*", agent="a"), lambda r: r.get("agent") == "a"),
    (Query(agent_like="b", agent="a"), lambda r: False),
    (
        Query(agent_like="БОТ-*", tool="read*", until=15),
        lambda r: r.get("agent") == "бот-1" and r["tool"] != "CAFÉ" and r["time"] < 15,
    ),
    (Query(agent_like="*0*"), lambda r: False),
    (Query(session="s", agent_like="a"), lambda r: r.get("session") == "s" and r["agent"] in "aA"),
    (Query(session="S"), lambda r: False),
    (Query(asked=True), lambda r: is_asked(r)),
    (
        Query(asked=True, agent_like="a", since=4),
        lambda r: is_asked(r) and r["agent"] in "aA" and r["time"] >= 4,
    ),
    (
        Query(approver="ANN"),
        lambda r: r.get("approval") in ("approved", "rejected") or r.get("event") == "approve",
    ),
    (
        Query(approver="bob", verdict="deny"),
        lambda r: r.get("approval") == "approved" and r["verdict"] == "deny",
    ),
    (Query(approver="İPEK, Y*"), lambda r: r.get("approval") == "rejected"),
    (Query(approver="an"), lambda r: False),
    (Query(text="no answer in time; did NOT run"), lambda r: r.get("approval") == "timeout" and not r["ran"]),
]
ENDINGS = [
    {},
    {"context": {"approval": "rejected", "approver": "ann"}},
    {"approval": "timeout"},
    {"approval": "approved", "approver": "ann, bob"},
    {
        "approval": "rejected",
        "approver": "ipek, yılmaz",
        "answers": [{"by": "Ann", "approved": True}, {"by": "ipek, yılmaz", "approved": False}],
    },
]


def is_asked(record):
    return record.get("verdict") == "ask" or "approval" in record


@pytest.fixture
def rows(store, monkeypatch):
    """A log with many equal times, written out of time order, in the order that it reads."""
    monkeypatch.setattr(sql_log.SqlLog, "text_search_records", 9)
    monkeypatch.setattr(sql_log, "_BATCH", 7)
    for module in (log, sql_log):
        monkeypatch.setattr(module, "SCAN_BATCH", 7)
    pick = random.Random(1).choice
    rows = []
    for _ in range(120):
        call = call_record(
            time=pick(range(20)),
            agent=pick(["a", "A", "b", "бот-1"]),
            session=pick(["s", "s\0"]),
            tool=pick(["Read_File", "readXfile", "CAFÉ"]),
            verdict=pick(VERDICTS),
            args={"note": pick(["100% done!", "100 and done!", 'é "q"'])},
            **pick(ENDINGS),
        )
        rows.append(Row(call, outcome_record(call) if call["ran"] else None))
    rows += [Row(event("pause", "ann") | {"time": time}, None) for time in (3, 7)]
    rows.append(Row(event("approve", "ann", request="a" * 12) | {"time": 7}, None))
    store.log.take_in([record for record, _ in rows] + [outcome for _, outcome in rows if outcome])
    return sorted(rows, key=lambda row: row.record["time"])


def pages(store, query, **options):
    page = store.log.search(query, limit=5, **options)
    yield from page.rows
    while page.older:
        page = store.log.search(query, before=page.older, limit=5, **options)
        assert len(page.rows) <= 5
        yield from page.rows


@pytest.mark.parametrize("in_a_console", slow_except([False, True], False))
@pytest.mark.slow
def test_scanning_paging_and_counting_give_each_match_once(store, rows, in_a_console):
    if in_a_console:
        store.log.index_names()
    for query, wanted in QUERIES:
        expected = [row for row in rows if wanted(row.record)]
        assert list(store.log.scan(query)) == list(pages(store, query, oldest_first=True)) == expected, query
        assert list(pages(store, query)) == expected[::-1], query
        assert store.log.counts(query, [2, 7, 12, 17]) == [
            Counter(
                (r.get("verdict", "event"), is_asked(r))
                for r, _ in expected
                if start <= r["time"] < start + 5
            )
            for start in (2, 7, 12)
        ], query


@pytest.mark.parametrize(
    ("name", "typed"),
    [
        ("Касса", "кАССА"), ("οδός", "ΟΔΟΣ"), ("İzmir", "izmir"), ("ılık", "ILIK"), ("Straße", "STRASSE"),
        ("cafe\u0301", "CAFÉ"), ("مساعد", "مسا*"), ("会计", "*计"), ("я" * 90 + "Конец", "*конец"), ("a[1]?%_", "A[1]?%_"),
        ("x\ud800\0", "X*"),
    ],
    ids=ascii,
)  # fmt: skip
def test_agents_and_tools_are_named_in_any_case_and_script(store, name, typed):
    store.log.take_in([call := call_record(agent=name, tool=name), call_record(agent="я" * 95, tool="a1bcd")])
    for _ in range(2):
        for query in (
            Query(agent_like=typed),
            Query(tool=typed),
            Query(text=typed.strip("*") + "\ud800" * (typed == "X*")),
        ):
            assert [row.record for row in store.log.scan(query)] == [call], query
        store.log.index_names()


@pytest.mark.slow
def test_indexes_of_names_change_no_answer(store, rows):
    names = ["get_a", "get_b", "gét", "get_*", "g" * 500, *(f"many_{number}" for number in range(12))]
    store.log.take_in([call_record(tool=name) for name in names])
    globs = ["GET_a*", "*_b", "get_*", "gé*", "ggg*", "many_1*", "many*", "*absent*", "*"]
    queries = [query for query, _ in QUERIES]
    queries += [Query(tool=glob, text=text) for glob in globs for text in (None, "call")]
    before = [list(pages(store, query)) for query in queries]
    store.log.index_names()
    store.log.index_names()
    assert [list(pages(store, query)) for query in queries] == before


def test_a_record_is_found_by_its_id(store, rows):
    assert [store.log.find(row.record["id"]) for row in rows] == rows
    assert store.log.find("nothing") is None


def test_counts_follow_late_records_and_pruning(durable):
    def allowed():
        return [
            counts["allow", False] for counts in durable.log.counts(Query(agent_like="b*"), [0, 10, 20, 30])
        ]

    assert allowed() == [0, 0, 0]
    durable.log.take_in([call_record(time=time) for time in (1, 15, 25)])
    assert allowed() == allowed() == [1, 1, 1]
    durable.log.take_in([call_record(time=29), call_record(time=10, agent="Bert")])
    assert allowed() == [1, 2, 2]
    prune(durable, 5, "ann")
    assert allowed() == [0, 2, 2]


def test_an_empty_log_counts_nothing(store):
    assert store.log.counts(Query(), [0, 1]) == [{}]
    assert (store.log.search(), store.log.after(None).records) == (([], None), [])


@pytest.mark.parametrize("mark", ["x", "nan_1", "1.0_-1", "1.0_" + "9" * 30])
def test_a_bad_page_mark_is_refused(store, mark):
    with pytest.raises(TipstaffError, match="not a place in the audit log"):
        store.log.search(before=mark)


def test_a_cursor_misses_and_repeats_nothing_while_others_write(store):
    def write(number):
        with store.transaction("bot", f"s{number}") as transaction:
            transaction.append(call := call_record())
        store.log.append(outcome := outcome_record(call))
        return call["id"], outcome["id"]

    store.log.append(event("earlier", "ann"))
    cursor, seen = store.log.end(), []
    with ThreadPoolExecutor(6) as threads:
        writes = [threads.submit(write, number) for number in range(150)]
        while True:
            done = all(write.done() for write in writes)
            records, cursor = store.log.after(cursor, limit=7)
            seen += [record["id"] for record in records]
            if done and not records:
                break
    pairs = [write.result() for write in writes]
    assert sorted(seen) == sorted(id for pair in pairs for id in pair)
    assert all(seen.index(call) < seen.index(outcome) for call, outcome in pairs)


def test_records_are_taken_in_once(store):
    call, other = call_record(), call_record()
    outcome = outcome_record(call)
    with ThreadPoolExecutor(4) as threads:
        assert sorted(threads.map(store.log.take_in, [[call, call, outcome]] * 4)) == [0, 0, 0, 2]
    assert store.log.take_in([outcome, other]) == 1
    assert store.log.after(None).records == [call, outcome, other]


@pytest.mark.parametrize(
    "bad", [[], {"kind": []}, {"kind": "x"}, {"agent": 1}, {"time": float("nan")}, {"verdict": "event"}]
)
def test_a_batch_with_a_malformed_record_is_refused_whole(store, bad):
    with pytest.raises(ValueError, match=r"record|verdict"):
        store.log.take_in([call_record(), bad and call_record() | bad])
    assert store.log.after(None).records == []
