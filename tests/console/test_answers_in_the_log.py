"""The console's log and `tipstaff log` name everyone who answered, and lead from one record to the other."""

import pytest

from tests.support.cli_run import tipstaff
from tests.support.org import runs
from tests.support.records import call_record
from tipstaff import Answer, Governor
from tipstaff._audit.record import event
from tipstaff._console.related import related
from tipstaff._state import sql_log
from tipstaff._state.opening import open_store

ID = "a" * 12
ANN, BOB = ({"by": name, "approved": True, "groups": ["managers"]} for name in ("ann", "bob"))


@pytest.fixture
def state(app):
    return f"sqlite:///{app}/state.db"


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"approval": "approved", "approver": "ann, bob", "answers": [ANN, BOB]}, ["approved by ann, bob"]),
        (
            {"approval": "rejected", "approver": "bob", "answers": [ANN, {**BOB, "approved": False}]},
            ["rejected by bob", "ann (managers) approved, bob (managers) rejected"],
        ),
        ({"approval": "timeout", "answers": [ANN]}, ["too few approvals in time", "ann (managers) approved"]),
        ({"approval": "pending", "answers": [ANN]}, ["more must approve", "ann (managers) approved"]),
        (
            {"approval": "edited", "approver": "bob, ann", "answers": [ANN, BOB, ANN]},
            ["edited, and approved by bob, ann", "ann (managers) approved, bob (managers) approved, ann"],
        ),
        ({"approver": "ann", "answers": [ANN]}, ["after an answer by ann"]),
        ({"approval": "approved", "approver": f"{'a' * 40}, {'b' * 40}"}, [f"{'a' * 40}, {'b' * 40}"]),
    ],
)
def test_everyone_is_named(serve, state, fields, words):
    console = serve(org=None, state=state)
    console.store.log.append(record := call_record(verdict="ask", requests=[ID], **fields))
    pages = (console.admin.get(path).text for path in ("/activity", f"/record?id={record['id']}"))
    for text in (*pages, tipstaff("log", "--state", state).out):
        assert [each for each in (*words, ID) if each not in text] == []


def test_a_call_that_a_session_approval_covered_names_its_approver(serve, state):
    governor = Governor.from_dict(
        {}, state=state, approver=lambda _: Answer(True, by="ann", for_session=True)
    )
    assert [runs(governor, "refund", session="s") for _ in range(2)] == [True, True]
    governor.close()
    for text in (
        serve(org=None, state=state).admin.get("/activity").text,
        tipstaff("log", "--state", state).out,
    ):
        assert "approved for the session by ann" in text


@pytest.mark.parametrize("later", [-60, 1, 7200, 400_000])
def test_an_answer_and_its_call_find_each_other_in_a_busy_log(state, monkeypatch, later):
    monkeypatch.setattr(sql_log.SqlLog, "text_search_records", 5)
    store, then = open_store(state), 1_000_000
    answer = {**event("approve", "ann", request=ID), "time": then}
    call = call_record(verdict="ask", time=then + later, requests=[ID], approval="approved")
    unrelated = [
        call_record(verdict="ask", time=then - 100, requests=[ID], approval="pending"),
        call_record(verdict="ask", time=then + later, args={"quoted": ID}),
        {**event("pause", "ann", request=ID), "time": then},
        *(call_record(time=then + later + 1) for _ in range(10)),
    ]
    store.log.take_in([answer, call, *unrelated])
    assert [[row.record for row in related(store.log, each)] for each in (answer, call)] == [[call], [answer]]
    store.close()
