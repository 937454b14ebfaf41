"""Reading the log, on every store."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.records import call_record, outcome_record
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
]


@pytest.fixture
def rows(store, monkeypatch):
    """A log with many equal times, written out of time order, in the order that it reads."""
    monkeypatch.setattr(sql_log, "TEXT_SEARCH_RECORDS", 9)
    monkeypatch.setattr(sql_log, "_BATCH", 7)
    pick = random.Random(1).choice
    rows = []
    for _ in range(120):
        call = call_record(
            time=pick(range(20)),
            agent=pick(["a", "A", "b"]),
            session=pick(["s", "s\0"]),
            tool=pick(["Read_File", "readXfile", "CAFÉ"]),
            verdict=pick(VERDICTS),
            args={"note": pick(["100% done!", "100 and done!", 'é "q"'])},
        )
        rows.append(Row(call, outcome_record(call) if call["ran"] else None))
    rows += [Row(event("pause", "ann") | {"time": time}, None) for time in (3, 7)]
    store.log.take_in([record for record, _ in rows] + [outcome for _, outcome in rows if outcome])
    return sorted(rows, key=lambda row: row.record["time"])


def pages(store, query):
    page = store.log.search(query, limit=5)
    yield from page.rows
    while page.older:
        page = store.log.search(query, before=page.older, limit=5)
        assert len(page.rows) <= 5
        yield from page.rows


def test_scanning_and_paging_give_each_match_once_with_its_outcome(store, rows):
    for query, wanted in QUERIES:
        expected = [row for row in rows if wanted(row.record)]
        assert list(store.log.scan(query)) == expected, query
        assert list(pages(store, query)) == expected[::-1], query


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


@pytest.mark.parametrize("agent", [None, "a"])
def test_verdicts_are_counted_over_time(store, rows, agent):
    calls = [r for r, _ in rows if r["kind"] == "call" and agent in (None, r["agent"])]
    assert store.log.counts(2, 5, 3, agent) == [
        {v: sum(r["verdict"] == v and start <= r["time"] < start + 5 for r in calls) for v in VERDICTS}
        for start in (2, 7, 12)
    ]


def test_counts_follow_late_records_and_pruning(durable):
    def allowed():
        return [counts["allow"] for counts in durable.log.counts(0, 10, 3)]

    assert allowed() == [0, 0, 0]
    durable.log.take_in([call_record(time=time) for time in (1, 15, 25)])
    assert allowed() == allowed() == [1, 1, 1]
    durable.log.take_in([call_record(time=29), call_record(time=10)])
    assert allowed() == [1, 2, 2]
    prune(durable, 5, "ann")
    assert allowed() == [0, 2, 2]


def test_an_empty_log_counts_nothing(store):
    assert store.log.counts(0, 1, 1) == [{"allow": 0, "ask": 0, "deny": 0}]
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
