from contextlib import suppress
from datetime import UTC, datetime

import pytest

from tests.support.cli_run import tipstaff
from tests.support.fake_secrets import GITHUB
from tests.support.review import record, rules, write
from tipstaff import Governor, ToolDenied
from tipstaff._review import replay as replaying

pytestmark = pytest.mark.usefixtures("app")


def changes(policy):
    ran = tipstaff("replay", write("new.yaml", policy), "--json")
    assert ran.code == bool(ran.json["changes"])
    return [(each["tool"], each["old"], each["new"], each["count"]) for each in ran.json["changes"]]


def test_changed_verdicts_are_grouped_with_examples():
    write("tipstaff.yaml", rules("allow: refund"))
    record(*(("refund", {"amount": amount}) for amount in (5, 500, 900)), ("wipe", {}), approve=False)
    before = tipstaff("log", "--json").out
    write("new.yaml", rules("allow: [refund, wipe]", "{ask: refund, when: {amount: {gt: 100}}}"))
    ran = tipstaff("replay", "new.yaml")
    assert (ran.code, ran.out.splitlines()) == (
        1,
        [
            "allow -> ask: 2 calls to refund by default",
            '  ask: refund when {"amount": {"gt": 100}}, at new.yaml:4',
            '    {"amount": 500}',
            '    {"amount": 900}',
            "",
            "ask -> allow: 1 call to wipe by default",
            "  allow: wipe, at new.yaml:3",
            "    {}",
            "",
            "4 calls replayed: 1 same, 1 looser, 2 tighter, 0 unknown.",
        ],
    )
    assert tipstaff("log", "--json").out == before


def test_the_same_policy_changes_nothing_whatever_the_sessions_did():
    policy = rules("allow: [poll, fetch, mail, write_file]", top="tools: {mail: {recipients: to}}")
    governor = Governor.from_file(write("tipstaff.yaml", policy))
    governor.session("scoped").scope(deny_tools=["poll"])
    calls = [
        *[("poll", {}, "a")] * 4,
        *[("other", {}, "b")] * 4,
        ("poll", {}, "scoped"),
        ("fetch", {"url": "https://a.example"}, "c"),
        ("mail", {"to": "eve@evil.example"}, "c"),
        ("write_file", {"file_path": "a", "text": GITHUB}, "d"),
        ("write_file", {"file_path": "tipstaff.yaml"}, "d"),
    ]
    for tool, args, session in calls:
        with suppress(ToolDenied):
            governor.call(tool, lambda **args: "same", args, session=session)
    governor.pause("default")
    with pytest.raises(ToolDenied):
        governor.call("poll", dict, {})
    ran = tipstaff("replay", "--json")
    assert (ran.code, ran.json) == (
        0,
        {
            "calls": 14,
            "same": 14,
            "looser": 0,
            "tighter": 0,
            "unknown": 0,
            "held_by_session": 5,
            "changes": [],
        },
    )


def test_context_agent_and_observe_mode_are_replayed():
    policy = rules("{deny: t, agents: bot, context: {role: guest}}", top="mode: observe")
    governor = Governor.from_file(write("tipstaff.yaml", policy))
    for role in ("guest", "admin"):
        governor.session(role, context={"role": role})
        governor.call("t", dict, {}, agent="bot", session=role)
    assert changes(policy.replace("observe", "enforce")) == []
    assert changes(policy.replace("guest", "admin")) == [("t", "deny", "ask", 1), ("t", "ask", "deny", 1)]


@pytest.mark.parametrize("body", [GITHUB, "x" * 20_000], ids=["masked", "cut"])
def test_a_missing_argument_is_unknown_only_where_it_matters(body):
    write("tipstaff.yaml", rules("allow: note"))
    record(("note", {"title": "a", "body": body}))
    on_body = "{ask: note, when: {body: {glob: '*z'}}}"
    assert changes(rules("allow: note", on_body)) == [("note", "allow", "unknown", 1)]
    assert changes(rules("allow: note", top="classification: {detect: {secret: block}}"))[0][2] == "unknown"
    assert changes(rules("{allow: note, when: {title: a}}")) == []
    assert changes(rules("{deny: note, when: {title: a}}", on_body)) == [("note", "allow", "deny", 1)]


def test_the_groups_are_bounded(monkeypatch):
    monkeypatch.setattr(replaying, "GROUPS", 2)
    write("tipstaff.yaml", "tier: autonomous")
    record(*((f"t{number}", {}) for number in range(5)))
    assert changes("{}") == [
        ("*", "various", "various", 3),
        ("t0", "allow", "ask", 1),
        ("t1", "allow", "ask", 1),
    ]


def test_a_person_sees_a_progress_bar(monkeypatch, capsys):
    from tipstaff._audit.log import Query
    from tipstaff._cli.history import recorded_calls

    policy = write("tipstaff.yaml", "{}")
    record(("t", {}))
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    assert len(list(recorded_calls(policy, None, Query()))) == 1
    assert "Reading the log" in capsys.readouterr().err


def test_it_says_when_there_was_nothing_to_replay(app):
    write("tipstaff.yaml", "{}")
    record(("t", {}))
    said = tipstaff("replay", "--agent", "absent").out.splitlines()[-1]
    assert said == "Nothing was checked: the log of tipstaff.yaml holds no such call."


ORDERS = "remember: {order: {from: get, key: result.id}}"
LOOKED_UP = "{deny: refund, unless: 'args.id in seen.order'}"


def causes(policy):
    return [(each["new"], each["rule"], each["count"]) for each in replayed(policy)["changes"]]


def replayed(policy):
    return tipstaff("replay", write("new.yaml", policy), "--json").json


def test_a_rule_on_earlier_results_is_unknown_unless_something_else_settles_the_call():
    policy = rules("allow: [get, refund]", LOOKED_UP, top=ORDERS)
    governor = Governor.from_file(write("tipstaff.yaml", policy))
    governor.call("get", lambda: {"id": "A"}, {})
    governor.call("refund", dict, {"id": "A", "amount": 5})
    unknown = [("unknown", "the log does not hold seen.order; the verdict may be allow or deny", 1)]
    assert causes(policy) == unknown
    assert causes(policy.replace("unless: 'args.id in", "if: 'args.id in")) == unknown
    assert causes(policy.replace("unless: '", "unless: 'args.amount < 9 || ")) == []
    assert causes(policy.replace("{deny: refund,", "{deny: refund, when: {id: B},")) == []
    assert causes(policy.replace("{deny", "{allow")) == []
    assert causes(policy + "  - deny: refund") == [("deny", "deny: refund", 1)]
    only_if_seen = rules("allow: get", "{allow: refund, if: 'size(seen.order) > 0'}", top=ORDERS)
    assert changes(only_if_seen) == [("refund", "allow", "unknown", 1)]


def test_a_budget_is_unknown_unless_the_call_alone_is_over_it():
    write("tipstaff.yaml", allowed := rules("allow: refund"))
    record(*(("refund", {"amount": amount, "to": f"c{amount}"}) for amount in (5, 500, 900)))
    budget = "budgets: {b: {tools: refund, sum: amount, max: 100, per: args.to, over: ask}}"
    assert causes(budget + allowed) == [
        ("ask", "at most 100 in `amount`", 2),
        ("unknown", "the log does not hold the total of budget:b; the verdict may be allow or ask", 1),
    ]
    assert causes(budget + rules("ask: refund"))[1] == ("ask", "ask: refund", 1)


@pytest.mark.parametrize("verdict", ["allow", "ask"])
@pytest.mark.parametrize("kind", ["a", "b"])
def test_rules_that_share_an_unknown_expression_do_not_settle_each_other(verdict, kind):
    write("tipstaff.yaml", "{}")
    record(("t", {"kind": kind}))
    shared = [
        f"{{{verdict}: t, when: {{kind: {value}}}, {keyword}: seen.order.A.paid}}"
        for value, keyword in (("a", "if"), ("b", "unless"))
    ]
    top = ORDERS + ("\ntier: autonomous" if verdict == "ask" else "")
    assert changes(rules(*shared, top=top)) == [("t", "ask", "unknown", 1)]


def test_what_a_budget_refused_is_not_shown_as_allowed_under_the_same_budget():
    policy = rules("allow: mail", top="budgets: {b: {tools: mail, max: 1}}")
    write("tipstaff.yaml", policy)
    record(("mail", {}), ("mail", {}), session="one")
    assert changes(policy) == [("mail", "allow", "unknown", 1), ("mail", "deny", "unknown", 1)]
    assert changes(rules("allow: mail")) == [("mail", "deny", "allow", 1)]


def test_a_pause_holds_whatever_a_budget_would_say():
    policy = rules("allow: mail", top="budgets: {b: {tools: mail, max: 1}}")
    Governor.from_file(write("tipstaff.yaml", policy)).pause("default")
    record(("mail", {}))
    assert (replayed(policy)["same"], replayed(policy)["held_by_session"]) == (1, 1)


def test_now_is_the_time_of_the_record():
    governor = Governor.from_file(write("tipstaff.yaml", rules("allow: t")))
    for year in (2001, 2003):
        governor._engine.clock = datetime(year, 6, 1, tzinfo=UTC).timestamp
        governor.call("t", dict, {"year": year})
    [change] = replayed(rules("allow: t", "{deny: t, if: now.getFullYear() > 2002}"))["changes"]
    assert (change["rule"], [each["args"] for each in change["examples"]]) == (
        "deny: t if now.getFullYear() > 2002",
        [{"year": 2003}],
    )


@pytest.mark.parametrize("lost", [GITHUB, "x" * 20_000], ids=["masked", "cut"])
def test_expressions_and_budgets_never_judge_what_the_log_has_altered(lost):
    governor = Governor.from_file(write("tipstaff.yaml", allowed := rules("allow: t")))
    governor.session("s", context={"key": lost})
    governor.call("t", dict, {"n": 1, "body": lost}, session="s")
    unknown = [("t", "allow", "unknown", 1)]
    for expression in ("size(args.body) < 600", "size(args['bo' + 'dy']) < 600", "size(context.key) > 600"):
        assert changes(f'{allowed}  - {{deny: t, if: "{expression}"}}') == unknown
    assert changes(allowed + "  - {deny: t, if: 'args.n > 1 && size(args.body) < 600'}") == []
    assert changes(allowed + "  - {deny: t, if: args.n == 1}") == [("t", "allow", "deny", 1)]
    for keys in ("per: context.key", "sum: body", "when: {body: {glob: '*x'}}"):
        assert changes(f"budgets: {{b: {{tools: t, max: 0, {keys}}}}}{allowed}") == unknown


def test_calls_that_are_in_doubt_for_different_values_form_one_group():
    write("tipstaff.yaml", allowed := rules("allow: t"))
    record(*(("t", {"prices": {}, "item": item}) for item in "abc"))
    assert causes(allowed + "  - {ask: t, if: 'args.prices[args.item] > 5'}") == [
        ("ask", "ask: t if args.prices[args.item] > 5 (in doubt)", 3)
    ]
