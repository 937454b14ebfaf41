"""What `remember` keeps of results, and when a rule can rely on it."""

import json
import time
from dataclasses import dataclass
from decimal import Decimal

import pytest
from pydantic import BaseModel

from tests.support.fake_secrets import GITHUB
from tests.support.recording import Tools, records
from tipstaff import Governor, PolicyError, StateError, ToolDenied
from tipstaff._state import retention, shelves

ORDER = {"id": "A-1", "owner": "ann", "total": 40}
QUESTIONS = {
    "owned": "seen.order[args.id].owner == 'ann'",
    "known": "args.id in seen.order",
    "empty": "size(seen.order) == 0",
    "all_anns": "seen.order.all(id, seen.order[id].owner == 'ann')",
}


class Desk(Tools):
    """`look` feeds `seen.order`, and `says` tells what a rule makes of it."""

    def __init__(self, state="memory", questions=QUESTIONS, policy=None, **recipe):
        rules = [{"allow": "look*"}]
        for name, text in questions.items():
            rules += [{"allow": f"{name}_true", "if": text}, {"allow": f"{name}_false", "unless": text}]
        remember = {"order": {"from": "look*", "key": "result.id", **recipe}}
        policy = {"rules": rules, "remember": remember, "denial_limit": None, **(policy or {})}
        super().__init__(Governor.from_dict({**policy, "spin": {"exempt": "*"}}, state=state), session="s")

    def look(self, result, args=None, **who):
        return self.call("look", args, result, **who)

    def says(self, question, id="A-1", **who):
        steps = [self.step(f"{question}_{answer}", {"id": id}, **who) for answer in ("true", "false")]
        return "doubt" if "ran" not in steps else steps[0] == "ran"


@dataclass
class Plain:
    id: str
    owner: str


class Model(BaseModel):
    id: str
    owner: str
    total: Decimal = Decimal("1.10")


@pytest.mark.parametrize(
    "result",
    [
        ORDER,
        json.dumps(ORDER),
        json.dumps([{"id": "B", "owner": "bob"}, ORDER], indent=2),
        json.dumps(ORDER).encode(),
        ({"id": "B"}, ORDER),
        [json.dumps(ORDER)],
        [{"type": "text", "text": json.dumps(ORDER)}],
        Plain("A-1", "ann"),
        [Model(id="A-1", owner="ann")],
    ],
    ids=lambda result: type(result).__name__,
)
def test_an_object_is_a_record_in_any_shape(result):
    desk = Desk()
    assert (desk.says("owned"), desk.says("known"), desk.says("empty")) == ("doubt", False, True)
    assert desk.look(result) == result
    assert (desk.says("owned"), desk.says("known", "A-2"), desk.says("empty")) == (True, False, False)


@pytest.mark.parametrize("result", ["Not found", "", None, 7, [], {"owner": "ann"}, {"id": None}, ["A-1"]])
def test_anything_else_leaves_nothing(result):
    desk = Desk()
    desk.look(result)
    assert desk.says("empty") is True


def test_a_key_that_results_lack_is_reported_once(caplog):
    desk = Desk(key="result.order_id")
    for result in "Not found", {"error": "Not found"}, {}:
        desk.look(result)
    assert caplog.messages == []
    desk.look(ORDER), desk.look(ORDER)
    assert ["there is no `result.order_id`" in message for message in caplog.messages] == [True]


def test_an_error_a_refusal_and_another_tool_leave_nothing():
    def fail():
        raise LookupError(json.dumps(ORDER))

    desk = Desk(policy={"global_deny_tools": ["look_all"], "tier": "autonomous"}, questions={})
    with pytest.raises(LookupError):
        desk.governor.call("look", fail, {}, session="s")
    assert (desk.step("look_all", result=ORDER), desk.step("echo", result=ORDER)) == ("deny", "ran")
    assert desk.governor._engine.store.shelves.all("s", "order") == []


def test_a_numeric_id_is_found_as_a_number_and_as_text():
    desk = Desk()
    desk.look([{"id": 7, "owner": "ann"}, {"id": "8", "owner": "ann"}])
    assert [desk.says("known", id) for id in (7, "7", 7.0, 8, "8", "07", 9)] == [True] * 5 + [False] * 2
    assert (desk.says("known", True), desk.says("known", ["7"])) == ("doubt", "doubt")


def test_a_key_may_be_nested_or_an_argument():
    nested, given = Desk(key="result.head.id"), Desk(key="args.order")
    nested.look({"head": {"id": "A-1"}, "owner": "ann"})
    given.look({"owner": "ann"}, {"order": "A-1"})
    given.look("Not found", {"order": "A-2"})
    assert (nested.says("owned"), given.says("owned"), given.says("known", "A-2")) == (True, True, False)


def test_the_latest_result_replaces_a_record_and_the_call_admitted_last_wins():
    desk = Desk()
    desk.look({**ORDER, "owner": "bob"})
    desk.look(ORDER)
    assert desk.says("owned") is True

    def slow():
        desk.look({**ORDER, "owner": "bob"})
        return ORDER

    desk.governor.call("look", slow, {}, session="s")
    assert desk.says("owned") is False


def test_workers_share_a_sessions_records_and_sessions_do_not(durable_url):
    one, other = Desk(durable_url), Desk(durable_url)
    assert other.says("known") is False
    one.look(ORDER)
    assert (other.says("owned"), other.says("all_anns"), other.says("known", session="t")) == (
        True,
        True,
        False,
    )
    other.governor.session("s").end()
    assert one.says("empty") is True


def test_a_change_of_context_drops_the_records_and_a_repeat_does_not(durable_url):
    desk = Desk(durable_url)
    desk.governor.session("s", context={"user": 1})
    desk.look(ORDER)
    desk.governor.session("s", context={"user": 1})
    assert desk.says("owned") is True
    desk.governor.session("s", context={"user": True})
    desk.governor.session("s", context={"user": 1})
    assert (desk.says("owned"), desk.says("known")) == ("doubt", "doubt")


def test_a_result_that_arrives_after_the_user_has_changed_is_not_kept():
    def slow():
        desk.governor.session("s", context={"user": "bob"})
        return ORDER

    desk = Desk()
    desk.governor.call("look", slow, {}, session="s")
    assert desk.says("owned") == "doubt"


def test_once_a_record_has_lapsed_only_finding_a_key_is_certain(durable_url):
    desk, start = Desk(durable_url, within="10m"), time.time()
    for minute, id in (0, "A-1"), (5, "A-2"):
        desk.governor._engine.clock = lambda minute=minute: start + minute * 60
        desk.look({**ORDER, "id": id})
    assert (desk.says("owned"), desk.says("known", "B"), desk.says("all_anns")) == (True, False, True)
    desk.governor._engine.clock = lambda: start + 601
    assert (desk.says("owned", "A-2"), desk.says("known", "A-2")) == (True, True)
    assert {desk.says(each) for each in QUESTIONS} | {desk.says("known", "B")} == {"doubt"}
    desk.look(ORDER)
    assert desk.says("owned") is True


def test_the_oldest_records_make_room_and_a_miss_is_then_doubt():
    desk = Desk()
    desk.look(ORDER)
    desk.look([{"id": n, "owner": "ann"} for n in range(shelves.SHELF_RECORDS)])
    assert [desk.says("known", id) for id in (0, 999, "A-1", "B")] == [True, True, "doubt", "doubt"]
    assert (desk.says("empty"), desk.says("all_anns")) == ("doubt", "doubt")


def test_a_record_that_is_too_large_is_doubt_unless_fields_trims_it():
    whole, trimmed = Desk(), Desk(fields=["owner"])
    for desk in whole, trimmed:
        desk.look(ORDER)
        desk.look({**ORDER, "notes": "word " * 60_000})
    assert (whole.says("owned"), trimmed.says("owned")) == ("doubt", True)
    assert "use `fields`" in str(records(whole.governor)[-1]["trace"])


def test_an_idle_session_loses_its_records_to_doubt(durable_url, monkeypatch):
    desk = Desk(durable_url)
    desk.look(ORDER)
    later = time.time() + retention.IDLE_SECONDS + 120
    monkeypatch.setattr(time, "time", lambda: later)
    desk.look(ORDER, session="another")
    assert desk.governor._engine.store.shelves.all("s", "order") == []
    assert desk.says("known") == "doubt"


def test_records_kept_under_another_key_are_not_used(durable_url):
    Desk(durable_url).look({**ORDER, "code": "B"})
    edited = Desk(durable_url, key="result.code")
    assert edited.says("known") == "doubt"
    edited.look({**ORDER, "code": "C"})
    assert (edited.says("owned", "C"), edited.says("known")) == (True, "doubt")


@pytest.mark.parametrize("as_text", [False, True])
def test_a_record_is_stored_after_redaction(durable_url, as_text):
    desk = Desk(durable_url, questions={**QUESTIONS, "keyed": "seen.order[args.id].token != ''"})
    desk.look((json.dumps if as_text else dict)({**ORDER, "token": GITHUB}))
    assert (desk.says("owned"), desk.says("keyed")) == (True, "doubt")
    [record] = desk.governor._engine.store.shelves.all("s", "order")
    assert GITHUB not in record.text


def test_a_stream_is_remembered_once_it_has_been_read():
    desk = Desk()

    @desk.governor.tool
    def look():
        yield ORDER
        yield {**ORDER, "id": "A-2"}

    with desk.governor.session("s"):
        assert len(list(look())) == 2
    assert (desk.says("owned"), desk.says("owned", "A-2"), desk.says("known", "B")) == (True, True, False)


def test_a_part_that_cannot_be_read_is_left_for_the_caller_and_is_doubt():
    desk = Desk()
    [rows] = desk.look([iter([ORDER])])
    assert (list(rows), desk.says("known")) == ([ORDER], "doubt")


def test_a_rule_loads_only_the_records_that_it_needs(durable_url, monkeypatch):
    desk = Desk(durable_url)
    desk.look([{**ORDER, "id": n} for n in range(50)])
    store, found = desk.governor._engine.store.shelves, []
    monkeypatch.setattr(store, "all", None)
    monkeypatch.setattr(store, "find", lambda *key, find=store.find: found.append(key) or find(*key))
    assert (desk.step("owned_true", {"id": 7}), desk.step("look"), len(found)) == ("ran", "ran", 1)


def test_a_store_that_fails_while_a_rule_reads_it_is_a_deny(monkeypatch):
    def fail(*key):
        raise StateError("the disk has gone")

    desk = Desk(questions={"either": "seen.order[args.id].owner == 'ann' || true"})
    desk.look(ORDER)
    monkeypatch.setattr(desk.governor._engine.store.shelves, "find", fail)
    assert desk.step("either_true", {"id": "A-1"}) == "error"


def test_a_result_that_cannot_be_stored_is_withheld(monkeypatch):
    def look():
        monkeypatch.setattr(desk.governor._engine.store, "transaction", fail)
        return ORDER

    def fail(*names):
        raise StateError("the disk has gone")

    desk = Desk()
    with pytest.raises(ToolDenied, match="withheld"):
        desk.governor.call("look", look, {}, session="s")


@pytest.mark.parametrize(
    ("recipe", "problem"),
    [
        ({"key": "id"}, "starts with `result.` or `args.`"),
        ({"from": []}, "from"),
        ({"from": "Bash(ls *)"}, "without a specifier"),
        ({"fields": ["a.b"]}, "keeps a field whole"),
        ({"within": 10}, "such as 30s"),
    ],
)
def test_a_wrong_setting_is_a_load_error(recipe, problem):
    with pytest.raises(PolicyError, match=problem):
        Desk(**recipe)
