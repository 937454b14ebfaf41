"""Tampering and pruning, on SQLite and PostgreSQL."""

import pytest

from tests.support.cli_run import tipstaff
from tests.support.records import call_record, outcome_record
from tipstaff._audit.chain import Link
from tipstaff._state import prune

RECORDS = "UPDATE tipstaff_records SET"
TAMPERING = [
    ([f"{RECORDS} body = replace(body, 'notes', 'other') WHERE seq IN (5, 7)"], 5, "was edited"),
    ([f"{RECORDS} body = '{{' WHERE seq = 5"], 5, "was edited"),
    ([f"{RECORDS} agent = 'other' WHERE seq = 3"], 3, "was edited"),
    ([f"{RECORDS} label = 'outcome' WHERE seq = 3"], 3, "was edited"),
    ([f"{RECORDS} hash = 'x' WHERE seq = 10"], 10, "was edited"),
    ([f"{RECORDS} seq = {to} WHERE seq = {at}" for at, to in [(4, 99), (6, 4), (99, 6)]], 4, "reordered"),
    (["DELETE FROM tipstaff_records WHERE seq = 1"], 1, "was removed"),
    (["DELETE FROM tipstaff_records WHERE seq IN (4, 8)"], 4, "was removed"),
    (["DELETE FROM tipstaff_records WHERE seq > 8"], 9, "was removed, with all after it"),
    (["DELETE FROM tipstaff_records"], 1, "was removed, with all after it"),
    (["DELETE FROM tipstaff_chains"], 1, "belongs to no known chain"),
    (["UPDATE tipstaff_chains SET seq = 8"], 9, "was added outside its chain"),
    ([f"{RECORDS} seq = -1 WHERE seq = 2"], -1, "was added outside its chain"),
    (
        [
            "UPDATE tipstaff_chains SET pruned_seq = 4, "
            "pruned_hash = (SELECT hash FROM tipstaff_records WHERE seq = 4)",
            "DELETE FROM tipstaff_records WHERE seq <= 4",
        ],
        1,
        "no prune event",
    ),
]


@pytest.fixture
def audit(durable, durable_url):
    """Five calls with their outcomes, one on each of 1970's first days, and the `audit` command for them."""
    for day in range(5):
        call = call_record(time=day * 86_400.0)
        durable.log.take_in([call, outcome_record(call)])
    return lambda *arguments: tipstaff("audit", *arguments, "--state", durable_url)


def run(store, *statements):
    with store.database.writing() as connection:
        for statement in statements:
            connection.execute(statement)


def assert_broken(result, seq, problem):
    (found,) = result.json["breaks"]
    assert (result.code, result.json["ok"], found["seq"]) == (1, False, seq)
    assert problem in found["problem"]


def test_a_sound_log_verifies(audit):
    head = audit("head").out
    assert audit("verify") == (0, f"The log is intact: 10 records.\nHead: {head}", "")


@pytest.mark.parametrize(("statements", "seq", "problem"), TAMPERING)
def test_the_first_bad_record_is_named(audit, durable, statements, seq, problem):
    run(durable, *statements)
    assert_broken(audit("verify", "--json"), seq, problem)


def test_a_head_holds_as_the_log_grows_and_reveals_a_cut_off_tail(audit, durable):
    head = audit("head").out
    durable.log.append(call_record())
    assert audit("verify", "--head", head).code == 0
    run(
        durable,
        "DELETE FROM tipstaff_records WHERE seq > 8",
        "UPDATE tipstaff_chains SET seq = 8, hash = (SELECT hash FROM tipstaff_records WHERE seq = 8)",
    )
    assert audit("verify").code == 0
    assert_broken(audit("verify", "--head", head, "--json"), 9, "was removed")
    durable.log.take_in([call_record() for _ in range(3)])
    assert_broken(audit("verify", "--head", head, "--json"), 10, "differs from the head digest")


def test_a_head_reveals_a_log_that_was_replaced(audit, durable):
    head = audit("head").out
    run(durable, "DELETE FROM tipstaff_records", "DELETE FROM tipstaff_chains")
    assert audit("verify").code == 1
    durable.log.append(call_record())
    assert_broken(audit("verify", "--head", head, "--json"), 1, "whole chain")


def test_a_head_that_is_cut_short_is_bad_input(audit):
    assert [audit("verify", "--head", head).code for head in (audit("head").out[:-5], "", "v1:")] == [2, 2, 2]


def test_pruning_keeps_the_rest_verifiable(audit, durable, monkeypatch):
    monkeypatch.setattr(prune, "_BATCH", 3)
    head = audit("head").out
    assert audit("prune", "--before", "1970-01-03T00:00Z").out == "Pruned 4 records.\n"
    assert audit("prune", "--before", "1970-01-03T00:00Z").out == "Pruned 0 records.\n"
    assert audit("verify", "--head", head).out.startswith("The log is intact: 7 records, after 4 pruned.")
    assert [row.record["time"] / 86_400 for row in durable.log.scan() if row.outcome] == [2, 3, 4]
    assert audit("prune", "--before", "0s", "--json").json == {"pruned": 7}
    assert audit("verify").code == 0
    assert_broken(audit("verify", "--head", head, "--json"), 10, "was pruned")


def test_pruning_that_stops_halfway_leaves_a_sound_log(audit, monkeypatch):
    def stop(_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(prune, "_BATCH", 3)
        patch.setattr(prune.time, "sleep", stop)
        audit("prune", "--before", "1d")
    assert audit("verify").out.startswith("The log is intact: 8 records, after 3 pruned.")


def test_pruning_does_not_quietly_erase_tampering(audit, durable):
    run(durable, "DELETE FROM tipstaff_records WHERE seq = 2")
    assert "needs --force" in audit("prune", "--before", "1d").err
    assert audit("prune", "--before", "1d", "--force").code == audit("verify").code == 0
    ((event, _),) = durable.log.scan()
    assert event["detail"]["breaks"] == [f"record 2 of chain {durable.log.heads()[0].chain} was removed"]


def test_the_hash_is_the_one_that_the_manual_gives():
    # printf 'abc\n1\n{}' | sha256sum
    assert Link("abc", 0, "abc").then("{}") == (
        "abc",
        1,
        "54b1a755fc581730fdd08d2ea5135259797f883418c04ca622e13beb6bf2f82c",
    )
