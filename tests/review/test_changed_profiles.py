"""What `lint`, `diff`, `explain` and `suggest` say of profiles, and of rules that they cannot draft or fit."""

import json
import warnings

import pytest

from tests.support.cli_run import tipstaff
from tests.support.review import record, write
from tipstaff import Governor

pytestmark = pytest.mark.usefixtures("app")

TRUSTS = {"trusted_fields": ["email"]}
TABLES = {"classification": {"labels": {"hr": {"tables": ["salaries"], "action": "block"}}}}
HOSTS = {"classification": {"labels": {"hr": {"hosts": ["hr.example"], "action": "block"}}}}
GATE = {"safety_gates": {"add": [{"path": "./hr/**"}]}}


def govern(name, argument, profile, **settings):
    """Writes the policy, records a tool with one argument, and gives the warnings."""
    tools = {} if profile is None else {name: profile}
    write("tipstaff.yaml", {"tier": "autonomous", "tools": tools, **settings})
    scope = {}
    exec(f"def {name}({argument}: str): pass", scope)
    with warnings.catch_warnings(record=True, action="always") as warned:
        governor = Governor.from_file("tipstaff.yaml")
        governor.tool(scope[name])
    governor.close()
    return [str(each.message) for each in warned]


@pytest.mark.parametrize(
    ("name", "argument", "key", "settings"),
    [
        ("query_db", "query", "sql", TABLES),
        ("lookup", "url", "url", HOSTS),
        ("load_report", "path", "reads", GATE),
        ("run_job", "command", "command", {}),
    ],
)
def test_a_profile_that_drops_a_meaning_is_reported(name, argument, key, settings):
    [warning] = govern(name, argument, TRUSTS, **settings)
    assert f"add `{key}: [{argument}]`" in warning and "[dropped-meaning]" in tipstaff("lint").out
    for profile in TRUSTS | {key: argument}, {}, None:
        assert govern(name, argument, profile, **settings) == []


def test_a_meaning_that_nothing_rested_on_may_go():
    assert govern("query_db", "query", TRUSTS) == []


@pytest.mark.parametrize("profile", [TRUSTS, {"returns": "trusted"}])
@pytest.mark.parametrize(
    ("name", "argument", "others"),
    [("get_customer", "id", []), ("query_db", "query", [{"query": "SELECT * FROM salaries"}])],
)
def test_diff_shows_the_newly_trusted_recipient_and_only_real_arguments(profile, name, argument, others):
    write("old.yaml", {"tier": "autonomous", **TABLES})
    govern(name, argument, profile, **TABLES)
    found = tipstaff("diff", "old.yaml", "tipstaff.yaml", "--json").json
    mail, *rest = found["widenings"]
    assert (mail["after"][0]["tool"], mail["args"]["to"] in mail["result"]) == (name, True)
    assert ([each["args"] for each in rest], found["undecided"]) == (others, [])


@pytest.mark.parametrize(("function", "is_offered"), [("score", True), ("nextval", False)])
def test_explain_offers_harmless_functions(function, is_offered):
    write("tipstaff.yaml", {"rules": [{"allow": "run_sql", "when": {"sql": {"sql": "read"}}}]})
    out = tipstaff("explain", "run_sql", "--args", json.dumps({"sql": f"SELECT {function}(a)"})).out
    assert (f"`run_sql: {{harmless_functions: [{function}]}}`" in out) == is_offered


def test_explain_cuts_a_long_rule_short_except_in_json():
    tipstaff("init", "--preset", "coding")
    call = "explain", "Bash", "--args", '{"command": "frob"}'
    assert max(map(len, tipstaff(*call).out.splitlines())) < 220
    assert "git checkout -b" in tipstaff(*call, "--json").out


def test_suggest_says_why_it_has_no_rule_for_a_command():
    write("tipstaff.yaml", {"tier": "supervised"})
    record(*(("Bash", {"command": f"DEBUG=1 pytest -q{more}"}) for more in ("", " a.py")))
    out = tipstaff("suggest").out
    assert "rules:" not in out and "word for word" in out
    record(("Bash", {"command": "DEBUG=1 pytest -q"}))
    assert "Bash(DEBUG=1 pytest -q)" in tipstaff("suggest").out
