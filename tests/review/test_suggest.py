import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.cli_run import tipstaff
from tests.support.fake_secrets import GITHUB
from tests.support.review import record, rules, write
from tipstaff import Governor
from tipstaff._files.yaml import parse_document
from tipstaff._review.flow import flow


@pytest.fixture
def policy(app):
    return write("tipstaff.yaml", "denial_limit: null")


def suggested(*options):
    """The rules as printed, which must be the same as those in the JSON."""
    listed = tipstaff("suggest", "--json", *options).json["suggestions"]
    printed = parse_document(tipstaff("suggest", *options).out, "printed").data
    assert ((printed or {}).get("rules") or []) == [each["rule"] for each in listed]
    return [(each["rule"], each["count"]) for each in listed]


def calls(tool, name, *values):
    return [(tool, {name: value}) for value in values]


def commands(*lines):
    return calls("Bash", "command", *lines)


def patterns():
    return sorted(rule["allow"].removeprefix("Bash") for rule, _ in suggested())


def test_it_prints_the_narrowest_rules_and_changes_nothing(policy):
    record(
        *(("refund", {"order_id": f"A{n}", "amount": 10 * n, "currency": "EUR"}) for n in (1, 2, 3, 4)),
        *calls("read_file", "file_path", "docs/a.md", "docs/api/b.md", "README.md"),
        *calls("fetch", "url", "https://a.example/1", "https://A.example/2"),
    )
    before = policy.read_text(), tipstaff("log", "--json").out
    ran = tipstaff("suggest")
    assert (ran.code, ran.out.splitlines()) == (
        0,
        [
            "# These rules would remove 8 of 9 prompts.",
            "rules:",
            "  - allow: refund  # 4 prompts",
            "    when: {amount: {gte: 0, lte: 40}, currency: EUR}",
            "  - allow: read_file  # 2 prompts",
            "    when: {file_path: {path: ./docs/**/*.md}}",
            "  - allow: fetch  # 2 prompts",
            "    when: {url: {host: a.example}}",
            "# 1 left, read_file: too rare or too varied for a rule",
        ],
    )
    assert (policy.read_text(), tipstaff("log", "--json").out) == before
    write(policy, ran.out)
    assert tipstaff("replay", "--json").json["looser"] == 8
    assert tipstaff("lint").code == 0


@pytest.mark.parametrize("tier", ["supervised", "restricted"])
def test_observed_calls_count_and_unanswered_ones_do_not(policy, tier):
    record(*calls("never", "n", 1, 2), approve=None)
    write(policy, f"mode: observe\ntier: {tier}")
    record(*calls("look", "q", "a", "b"), approve=None, agent="bot")
    assert suggested() == [({"allow": "look", "agents": ["bot"]}, 2)]


def test_commands_of_one_line_get_a_rule_each(policy):
    record(
        *commands("git status && git diff a", "git status -s", "git diff b > out/a.txt", "pwd > out/b.txt")
    )
    assert suggested("--min", "1")[0][1] == 2
    assert sorted(rule["allow"] for rule, _ in suggested("--min", "1")) == [
        "Bash(> ./out/**/*.txt)",
        "Bash(git diff *)",
        "Bash(git status *)",
        "Bash(pwd)",
    ]


def test_it_never_opens_an_interpreter_a_disk_or_the_network(policy):
    lines = [
        *("python a.py", "python b.py", "python -c 'print(1)'", "bash a.sh", "bash b.sh", "node a", "node b"),
        *("cat /etc/hosts", "cat /opt/a", "rm a", "rm b", "curl https://a.example", "curl https://b.example"),
        *(
            "sudo ls a",
            "sudo pwd",
            "git push a",
            "git push b",
            "unheard a",
            "unheard b",
            "xargs a",
            "xargs b",
        ),
        *(
            "docker compose up",
            "docker compose ps",
            "git reset a",
            "git reset b",
            "ls /a",
            "ls /b",
            "cd /a",
            "cd /b",
        ),
    ]
    record(*commands(*lines, *lines), *calls("python_repl", "query", "1", "2"))
    write(policy, tipstaff("suggest").out)
    assert not any("*" in rule for rule in policy.read_text().splitlines())
    check = Governor.from_file(policy, state="memory").check
    assert check("Bash", {"command": "python a.py"}).verdict == "allow"
    assert check("python_repl", {"query": "1"}).verdict == "ask"


@pytest.mark.parametrize(
    ("name", "values", "test"),
    [
        ("page", ["https://a.example/1", "https://a.example/" + "x" * 99], {"host": "a.example"}),
        ("page", ["https://a.example/1", "https://b.example/1"], None),
        ("server_hostname", ["a.example", "b.example"], None),
        ("peer", ["192.0.2.1", "192.0.2.2"], None),
        ("doc", ["docs/a.md", "docs/b.md"], {"path": "./docs/**/*.md"}),
        ("doc", ["/srv/a", "/opt/b"], None),
        ("code", ["print(1)", "print(2)"], None),
        ("script_text", ["a", "b"], None),
    ],
)
def test_hosts_paths_and_code_are_not_left_open_for_want_of_a_profile(policy, name, values, test):
    record(*calls("t", name, *values))
    assert suggested() == ([({"allow": "t", "when": {name: test}}, 2)] if test else [])


def test_a_coupon_is_not_code_and_one_link_does_not_make_a_host(policy):
    record(*calls("coupon", "code", "A1", "B2"), *calls("look", "q", "a b", "c", "https://a.example"))
    assert suggested() == [({"allow": "look"}, 3), ({"allow": "coupon"}, 2)]


def test_a_last_operand_is_generalised_to_its_folder(policy):
    record(*commands("pytest tests/a.py", "pytest tests/unit/b.py", "cat ../a/x", "cat ../a/y"))
    assert patterns() == ["(pytest tests/*)"]


def test_files_are_never_generalised_to_the_top(policy):
    record(
        *calls("read_file", "file_path", "a", "b", "/etc/a", "/etc/b", "~/a", "~/b", "../a", "../b", "/", ".")
    )
    assert [rule for rule, _ in suggested("--min", "1") if "*" in str(rule)] == []


def test_a_rejected_call_narrows_the_rule(policy):
    record(
        *calls("write_file", "file_path", *["out/a", "out/b"] * 2), *commands(*["git log a", "git log b"] * 2)
    )
    record(*calls("pay", "amount", 10, 10, 30, 30))
    record(
        *calls("write_file", "file_path", "out/c"),
        *commands("git log c"),
        *calls("pay", "amount", 20),
        approve=False,
    )
    assert [rule for rule, _ in suggested()] == [
        {"allow": "write_file", "when": {"file_path": {"path": ["./out/a", "./out/b"]}}},
        {"allow": "Bash(git log a)"},
        {"allow": "Bash(git log b)"},
        {"allow": "pay", "when": {"amount": {"gte": 10, "lte": 10}}},
        {"allow": "pay", "when": {"amount": {"gte": 30, "lte": 30}}},
    ]


def test_rules_may_not_cover_a_rejected_line_between_them(policy):
    record(*commands("pwd", "pwd", "pwd", "date", "date"))
    record(*commands("pwd; date"), approve=False, agent="another")
    assert patterns() == ["(pwd)"]


def test_a_masked_rejection_may_have_been_anything(policy):
    record(*calls("note", "text", "hi", "hi"))
    record(*calls("note", "text", GITHUB), approve=False)
    assert suggested() == []


def test_an_ask_rule_is_named_and_not_undercut(policy):
    write(policy, rules("ask: refund"))
    record(*calls("refund", "amount", 1, 2))
    assert tipstaff("suggest", "--json").json == {
        "prompts": 2,
        "removed": 0,
        "suggestions": [],
        "left": [{"why": "refund: no allow lifts the ask at tipstaff.yaml:3", "count": 2}],
    }


def test_names_and_values_from_the_log_stay_text(policy):
    for name in ("*", "mcp__github", "t(x)", "a\nb"):
        record((name, {}), (name, {}))
    record(*calls("read_file", "file_path", "**", "**"), *calls("t", "k: #\x1b", "no", "no"))
    assert suggested() == [({"allow": "t", "when": {"k: #\x1b": "no"}}, 2)]


@settings(max_examples=150)
@given(st.text() | st.text("01.eE-+_xo~ntrueNULl: #") | st.floats(allow_nan=False, allow_infinity=False))
def test_a_printed_value_reads_back_the_same(value):
    assert parse_document(f"a: {flow([value])}", "t").data == {"a": [value]}


ORDERS = "remember: {order: {from: get, key: result.id}}"


def refund_twice(policy, now=None):
    governor = Governor.from_file(write("tipstaff.yaml", policy), approver=lambda request: True)
    if now is not None:
        governor._engine.clock = lambda: now
    governor.call("get", lambda: {"id": "A"}, {})
    for amount in (1, 2):
        governor.call("refund", dict, {"id": "A", "amount": amount})


def left():
    return [(each["why"], each["count"]) for each in tipstaff("suggest", "--json").json["left"]]


@pytest.mark.parametrize("allowed", ["get", "[get, refund]"])
def test_a_budget_s_asks_get_no_rule(app, allowed):
    policy = rules(f"allow: {allowed}", top="budgets: {b: {tools: refund, max: 2, over: ask}}")
    write("tipstaff.yaml", policy)
    record(*calls("refund", "amount", 1, 2, 700, 800, 900), session="s")
    within_budget = {"allow": "refund", "when": {"amount": {"gte": 0, "lte": 2}}}
    assert suggested() == ([] if "refund" in allowed else [(within_budget, 2)])
    assert left() == [("refund: no allow lifts the ask at budget:b", 3)]


@pytest.mark.parametrize("clause", ["if: args.id in seen.order", "unless: now.getFullYear() > 2001"])
def test_the_asks_of_an_expression_get_no_rule(app, clause):
    refund_twice(rules("allow: get", f"{{ask: refund, {clause}}}", top=ORDERS), now=1e9)
    assert (suggested(), left()) == ([], [("refund: no allow lifts the ask at tipstaff.yaml:4", 2)])


@pytest.mark.parametrize("clause", ["args.amount > 5", "size(seen.order) > 1", "now.getFullYear() > 2001"])
def test_no_rule_goes_round_the_expression_of_an_allow(app, clause):
    refund_twice(rules("allow: get", f"{{allow: refund, if: {clause}}}", top=ORDERS), now=1e9)
    assert (suggested(), left()) == ([], [("refund: an allow would go round the `if` at tipstaff.yaml:4", 2)])


def test_a_conditional_allow_holds_back_only_its_own_commands(app):
    write("tipstaff.yaml", rules("{allow: Bash(make deploy), if: 'has(context.release)'}"))
    record(*commands("ls", "ls", "make deploy && pwd", "make deploy && pwd"))
    assert patterns() == ["(ls)"]


def test_calls_that_passed_an_expression_and_a_budget_still_get_a_rule(app):
    top = ORDERS + "\nbudgets: {b: {tools: refund, max: 9}}"
    passed = "{deny: refund, unless: args.id in seen.order}", "{ask: refund, if: now.getFullYear() > 2001}"
    refund_twice(rules("allow: get", *passed, top=top), now=1e9)
    assert [(rule["allow"], count) for rule, count in suggested()] == [("refund", 2)]
