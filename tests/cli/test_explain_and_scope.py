import json

import pytest

from tests.support.cli_run import tipstaff
from tests.support.org import Org
from tests.support.recording import Tools
from tipstaff import Governor


@pytest.fixture
def run(app):
    def exit_code_and_output(*argv):
        ran = tipstaff(*argv)
        return ran.code, ran.out + ran.err

    return exit_code_and_output


def test_the_starter_policy_is_useful_as_it_stands_and_is_never_overwritten(run, app):
    assert run("init")[0] == 0
    tools = Tools(Governor.from_file("tipstaff.yaml", state="memory"))
    calls = [
        ("read_file", "a"),
        ("read_file", ".env"),
        ("write_file", "notes/a"),
        ("write_file", "a"),
        ("file_delete", "a"),
    ]
    assert [tools.step(tool, {"file_path": path}) for tool, path in calls] == [
        "ran",
        "floor",
        "ran",
        "tier",
        "deny",
    ]
    code, text = run("init")
    assert (code, "already exists" in text) == (2, True)


def test_explain_shows_the_rule_its_line_what_it_overrode_and_what_missed(run, app):
    (app / "tipstaff.yaml").write_text(
        "rules:\n- allow: pay\n- {ask: pay, when: {n: {gt: 1}}}\n- {deny: pay, when: {n: 9}}\n"
    )
    assert run("explain", "pay", "--args", '{"n": 2}') == (
        0,
        """ask: pay
  step    firm_ask (permission gate)
  rule    ask: pay when {"n": {"gt": 1}}
  source  tipstaff.yaml:3
  reason  The policy requires a person's approval for this call because of the argument `n`.

  overridden  allow  allow    tipstaff.yaml:2  allow: pay
  agreed      ask    default  default          no rule matches, and the agent has no tier
  no match    deny   deny     tipstaff.yaml:4  deny: pay when {"n": 9}
""",
    )
    assert not (app / ".tipstaff").exists()


def test_a_long_list_of_rules_that_missed_does_not_bury_the_verdict(run, app):
    rules = [{"deny": "pay", "when": {"n": n}} for n in range(51)]
    (app / "tipstaff.yaml").write_text(json.dumps({"rules": rules}))
    lines = run("explain", "pay", "--args", '{"n": 7}')[1].splitlines()
    assert (lines[0], lines[-1]) == ("deny: pay", "  and 30 more with no match, which --json lists")
    trace = json.loads(run("explain", "pay", "--args", '{"n": 7}', "--json")[1])["trace"]
    assert sum(entry["effect"] == "no match" for entry in trace) == 50


def test_explain_names_no_command_that_the_line_lacks(run, app):
    (app / "tipstaff.yaml").write_text("rules: [{allow: 'Bash(ls *)'}]")
    said = run("explain", "Bash", "--args", '{"command": "ls | sh"}')[1]
    assert "no allow covers: an unknown program, `sh`" in said


def test_explain_shows_what_an_org_allow_lifted_and_what_it_could_not(run, app):
    Org(app / "org").publish(tool_denies=[{"tool": "pay", "action": "allow"}])
    (app / "tipstaff.yaml").write_text(
        "org: {id: acme, bundle: org/org.bundle, public_key: org/org.pub}\n"
        "agents: {bot: {deny_tools: [pay]}}\n"
        "plugins: {crm: {denied_tools: [pay], autonomy: supervised}}\n"
        "rules: [{deny: pay, context: {role: guest}}]\n"
    )
    _, text = run(
        "explain", "pay", "--agent", "bot", "--plugin", "crm", "--context", '{"role": "guest"}', "--json"
    )
    assert [(entry["effect"], entry["step"], entry["source"]) for entry in json.loads(text)["trace"]] == [
        ("decided", "deny", "tipstaff.yaml:3"),
        ("not lifted", "deny", "tipstaff.yaml:4"),
        ("overridden", "org_allow", "org:acme"),
        ("overridden", "plugin", "tipstaff.yaml:3"),
        ("overridden", "default", "default"),
        ("lifted", "deny", "tipstaff.yaml:2"),
    ]


@pytest.mark.parametrize(
    ("policy", "args", "message"),
    [
        (None, "{}", "tipstaff.yaml: no such file"),
        ("teir: x", "{}", "tipstaff.yaml:1: unknown key 'teir'; did you mean 'tier'?"),
        ("", "{a: 1}", "--args is not valid JSON"),
        ("", "[]", "--args needs a JSON object"),
    ],
)
def test_bad_input_gives_one_line_and_exit_2(policy, args, message, run, app):
    if policy is not None:
        (app / "tipstaff.yaml").write_text(policy)
    code, text = run("explain", "t", "--args", args)
    assert (code, text.startswith(message), text.count("\n")) == (2, True, 1)


def test_a_scope_from_the_command_line_reaches_a_running_governor(run, app):
    (app / "tipstaff.yaml").write_text("tier: autonomous")
    tools = Tools(Governor.from_file("tipstaff.yaml"), session="s")
    assert tools.step("wipe") == "ran"
    assert run("scope", "set", "s", "--deny-tool", "wipe", "--deny-network")[0] == 0
    assert tools.step("wipe") == "deny"
    assert run("explain", "wipe", "--session", "s")[1].startswith("deny: wipe")
    scope = {"allowed_tools": None, "deny_tools": ["wipe"], "allowed_paths": None, "deny_network": True}
    assert json.loads(run("scope", "show", "s", "--json")[1]) == {"session": "s", "scope": scope}
    assert run("scope", "set", "s")[0] == 2
    assert run("scope", "clear", "s") == (0, "The session s has no scope.\n")
    assert tools.step("wipe") == "ran"


def test_explain_names_the_parts_of_a_line_that_no_allow_covers(run, app):
    (app / "tipstaff.yaml").write_text("rules: [{allow: [Bash(cd *), Bash(npm test *)]}]")
    line = 'npm test | nl "$f" > out.txt; cd web; $TOOL'
    _, text = run("explain", "Bash", "--args", json.dumps({"command": line}), "--json")
    [note] = json.loads(text)["notes"]
    assert "`nl ?`" in note and f"`> {app}/out.txt`" in note and "an unknown program" in note
    assert "npm" not in note and "`cd" not in note
