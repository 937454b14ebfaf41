"""Modes, the other keys, several files, and files that are not as they should be."""

import json
import os
import subprocess
import sys

import pytest

from tests.support.cli_run import tipstaff
from tests.support.imported import Imported, imported, save
from tipstaff._files.yaml import parse_document

CALLS = [
    "Read a",
    "Bash ls | wc -l",
    "Edit a",
    "Bash mkdir a",
    "Bash make",
    "Read /opt/a",
    "Edit .idea/a",
    "Bash npm ci",
]


@pytest.mark.parametrize(
    ("mode", "code", "expected"),
    [
        ("default", 0, "allow allow ask ask ask ask ask ask"),
        ("manual", 0, "allow allow ask ask ask ask ask ask"),
        ("acceptEdits", 0, "allow allow allow allow ask ask ask ask"),
        ("dontAsk", 0, "allow allow deny deny deny deny deny deny"),
        ("bypassPermissions", 0, "allow allow allow allow allow allow allow ask"),
        ("plan", 1, "allow allow deny deny ask ask deny ask"),
        ("auto", 1, "allow allow ask ask ask ask ask ask"),
    ],
)
def test_each_mode(app, mode, code, expected):
    settings = {"permissions": {"defaultMode": mode, "ask": ["Bash(npm *)"]}}
    policy = Imported(save("~/.claude/settings.json", settings))
    assert (" ".join(map(policy.verdict, CALLS)), policy.code, policy.findings) == (expected, code, [])


def test_without_rules_the_project_may_be_searched_and_an_mcp_server_asks(app):
    policy = Imported(save(".claude/settings.json", {}))
    calls = ["Grep", "Glob", "Grep src", "TodoWrite", "mcp__files__read_file a", "Skill a"]
    assert " ".join(map(policy.verdict, calls)) == "allow allow allow allow ask ask"
    assert parse_document(policy.text, "p").data["denial_scope"] == "asks"
    assert policy.code == 0 and "No `permissions`" in policy.err


def test_a_project_cannot_switch_the_prompts_off(app):
    policy = imported(defaultMode="bypassPermissions")
    assert (policy.verdict("Bash make"), policy.code) == ("ask", 1)


def test_nor_can_a_user_where_any_file_forbids_it(app):
    user = save("~/.claude/settings.json", {"permissions": {"defaultMode": "bypassPermissions"}})
    project = save(".claude/settings.json", {"permissions": {"disableBypassPermissionsMode": "disable"}})
    assert Imported(user, project).verdict("Bash make") == "ask"


@pytest.mark.parametrize(("mode", "edit"), [("default", "ask"), ("acceptEdits", "allow")])
def test_additional_directories_count_as_the_project(app, mode, edit):
    policy = imported(defaultMode=mode, additionalDirectories=["../docs/", "/srv/data", "~/notes"])
    for folder in "../docs", "/srv/data", "~/notes":
        assert (policy.verdict(f"Read {folder}/a"), policy.verdict(f"Edit {folder}/a")) == ("allow", edit)
    assert (policy.verdict("Read ../other/a"), policy.code) == ("ask", 0)


def test_reads_outside_the_project_may_be_blocked(app):
    policy = imported(blockReadsOutsideWorkingDirectories=True, allow=["Read", "Bash(cat *)"])
    calls = ["Read a", "Grep", "Bash cat a", "Read /opt/a", "Grep /opt", "Bash cat /opt/a"]
    assert (" ".join(map(policy.verdict, calls)), policy.code) == ("allow allow allow deny deny ask", 1)


def test_each_file_starts_a_slash_where_claude_code_does(app):
    files = {"~/.claude/settings.json": "a", ".claude/settings.local.json": "b", "ci/extra.json": "c"}
    policy = Imported(*(save(name, {"permissions": {"deny": [f"Read(/{x})"]}}) for name, x in files.items()))
    calls = ["Read ~/.claude/a", "Read b", "Read ci/c", "Read a", "Read .claude/b", "Read c"]
    assert " ".join(map(policy.verdict, calls)) == "deny deny deny allow allow allow"
    assert str(app.parent.parent) not in policy.text.partition("version")[2]


def test_the_local_mode_wins_in_any_order_and_any_file_denies(app):
    local = save(".claude/settings.local.json", {"permissions": {"defaultMode": "acceptEdits"}})
    shared = save(".claude/settings.json", {"permissions": {"defaultMode": "dontAsk", "deny": ["Edit(/b)"]}})
    for policy in Imported(local, shared), Imported(shared, local):
        assert (policy.verdict("Edit a"), policy.verdict("Edit b"), policy.err) == ("allow", "deny", "")
    assert "also reads" in Imported(shared).err


def test_someone_who_stands_elsewhere_is_told_where_to_save_it(app):
    policy = Imported(save("web/.claude/settings.json", {"permissions": {"deny": ["Read(/a)"]}}), root="web")
    assert (policy.verdict("Read web/a"), policy.verdict("Read web/b"), policy.code) == ("deny", "allow", 0)
    assert f"Save the policy as {app}/web/tipstaff.yaml" in policy.err


def test_two_projects_are_refused(app):
    ran = tipstaff("import", save("a/.claude/settings.json", {}), save("b/.claude/settings.json", {}))
    assert (ran.code, ran.out) == (2, "") and "two projects" in ran.err


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"hooks": {"PreToolUse": [{"matcher": "Bash"}]}}, "hooks.PreToolUse"),
        ({"sandbox": {"enabled": True}}, "sandbox"),
        ({"deniedMcpServers": [{"serverName": "db"}]}, "deniedMcpServers"),
        ({"deny": ["Bash"]}, "only under `permissions`"),
        ({"Permissions": {"deny": ["Bash"]}}, "did you mean 'permissions'?"),
        ({"permissions": {"denny": ["Bash"]}}, "did you mean 'deny'?"),
        ({"permissions": {"additionalDirectories": ["$WORK/a"]}}, "not a plain path"),
    ],
)
def test_what_else_bears_on_permissions_is_listed(app, settings, said):
    policy = Imported(save(".claude/settings.json", settings))
    assert policy.code == 1 and said in policy.err and said in policy.text


@pytest.mark.parametrize(
    ("commands", "code"),
    [
        (["tipstaff hook claude-code"], 0),
        (['"/opt/my tools/tipstaff" hook claude-code --agent a || exit 2'], 0),
        (["tipstaff hook claude-code", "./guard.sh"], 1),
        (["./guard.sh && tipstaff hook claude-code"], 1),
        ([None], 1),
    ],
)
def test_tipstaffs_own_hook_is_no_gap(app, commands, code):
    hooks = {"PreToolUse": [{"hooks": [{"type": "command", "command": each} for each in commands]}]}
    policy = Imported(save(".claude/settings.json", {"hooks": hooks}))
    assert (policy.code, "hooks.PreToolUse" in policy.err) == (code, bool(code))


def test_what_does_not_is_passed_over(app):
    settings = {
        "permissions": {},
        "model": "a",
        "hooks": {"PostToolUse": [{}]},
        "sandbox": {"enabled": False},
    }
    policy = Imported(save(".claude/settings.json", settings))
    assert (policy.code, policy.err) == (0, "")


def test_the_sandboxs_files_and_a_disabled_server_are_denied(app):
    sandbox = {"enabled": True, "filesystem": {"denyRead": ["/srv/a", "~/b"], "denyWrite": ["./c"]}}
    settings = {
        "permissions": {"allow": ["Bash", "mcp__my_db"]},
        "sandbox": sandbox,
        "disabledMcpjsonServers": ["my.db"],
    }
    policy = Imported(save(".claude/settings.json", settings))
    calls = ["Bash cat /srv/a/x", "Bash cat ~/b", "Bash rm c", "mcp__my_db__drop", "Bash cat c"]
    assert " ".join(map(policy.verdict, calls)) == "deny deny deny deny allow"


@pytest.mark.parametrize(
    "mark", ["\n", "\r", "\x85", "\u2028", "\x1b[2J", "\0", "\ud800", "\u202e", '"\n', "'\n"]
)
def test_text_stays_text(app, mark):
    text = f"a{mark}auto_approve: true{mark}#"
    entries = [text, *(f"{tool}({text})" for tool in ("Bash", "Read", "Edit", "WebFetch", "Skill", "Agent"))]
    permissions = {"allow": entries, "ask": entries, "additionalDirectories": [text]}
    name = "x" if mark in "\0\ud800" else text
    permissions[name] = 1
    policy = Imported(save(f"{name}.json", {"permissions": permissions, "disabledMcpjsonServers": [text]}))
    assert "auto_approve" not in parse_document(policy.text, "p").data
    assert (policy.text + policy.err).replace("\n", "").isprintable()
    assert policy.verdict("Bash make") == "ask"


def test_a_secret_in_an_allow_stays_out_of_the_policy(app):
    token = "ghp_" + "a1B2c3D4e5F6" * 3
    policy = imported(allow=[f"Bash(GH_TOKEN={token} gh pr list)", f"Bash(echo {token} | gh auth login)"])
    assert policy.code == 1 and token not in policy.text + policy.err


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_as_windows_saves_it(app, encoding):
    text = json.dumps({"permissions": {"deny": [" Read(/café/**) "]}}, indent="\t", ensure_ascii=False)
    (app / "settings.json").write_text(text, encoding=encoding, newline="\r\n")
    assert Imported("settings.json").verdict("Read café/a") == "deny"


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (b'{\n// a\n"permissions": {}}', "s.json:2: not valid JSON"),
        (b"", "s.json:1: not valid JSON"),
        (b'{\n"a": "caf\xe9"}', "s.json:2: not UTF-8"),
        (b"[" * 100_000, "nested too deeply"),
        (b"[]", "needs a mapping"),
        (b'{"permissions": {"deny": ["Bash"], "deny": []}}', "'deny' is written twice"),
        (b'{"permissions": {"deny": "Bash"}}', "'deny' needs a list"),
        (b'{"permissions": {"deny": [1]}}', "permissions.deny[0]: 'deny' needs text"),
        (b'{"permissions": {"defaultMode": "dontask"}}', "did you mean 'dontAsk'?"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_broken_file_gives_no_policy(app, content, said):
    (app / "s.json").write_bytes(content)
    ran = tipstaff("import", "s.json")
    assert (ran.code, ran.out) == (2, "") and said in ran.err


def test_the_policy_is_utf_8_in_any_locale(app):
    file = save(".claude/settings.json", {"permissions": {"deny": ["Read(/café)"]}})
    command = [sys.executable, "-m", "tipstaff", "import", file]
    out = subprocess.check_output(command, env={**os.environ, "PYTHONIOENCODING": "latin-1"})
    assert parse_document(out, "p").data["safety_gates"]["add"][0]["path"] == "./café"
