"""Claude Code may be started in any folder of a project, or in a worktree of it."""

import pytest

from tests.support.claude_code import ClaudeCode, decision
from tests.support.cli_run import tipstaff
from tipstaff import Governor, PolicyWarning

OPEN = "tier: autonomous\n"


@pytest.fixture
def started_in(monkeypatch):
    def start(folder, *flags):
        folder.mkdir(parents=True, exist_ok=True)
        monkeypatch.setenv("CLAUDE_PROJECT_DIR", str(folder))
        return ClaudeCode(folder, flags)

    return start


def runs(code, command="ls"):
    return decision(code.before(code.use("Bash", command=command))) is None


def test_a_subfolder_has_the_projects_policy_log_and_pause(claude, app, started_in):
    top, below = claude(OPEN + "rules: [deny: Bash(rm *)]"), started_in(app / "src/deep")
    assert runs(below) and not runs(below, "rm a")
    tipstaff("pause", "--all", "--policy", app / "tipstaff.yaml")
    assert not runs(below)
    assert [row["step"] for row in top.log()] == ["tier", "deny", "paused"]
    assert top.log()[1]["source"] == "tipstaff.yaml:2"


def test_a_policy_planted_in_a_subfolder_is_not_obeyed_even_beside_a_repository(claude, app, started_in):
    claude("tier: restricted")
    code = started_in(app / "src")
    (app / "src/.git").mkdir()
    (app / "src/tipstaff.yaml").write_text(OPEN)
    assert not runs(code)
    assert f"both {app}/src/tipstaff.yaml and {app}/tipstaff.yaml" in code.told[0]
    assert runs(started_in(app / "src", "--policy", f"{app}/src/tipstaff.yaml"))


@pytest.mark.parametrize("kind", ["shared", "home"])
def test_the_search_ends_below_a_shared_or_home_folder(claude, app, started_in, monkeypatch, kind):
    claude(OPEN)
    app.chmod(0o1777) if kind == "shared" else monkeypatch.setenv("HOME", str(app))
    code = started_in(app / "mine")
    assert not runs(code) and "no such file" in code.told[0]
    (app / "mine/tipstaff.yaml").write_text(OPEN)
    assert runs(code)


@pytest.mark.parametrize("words", [["log"], ["lint"], ["pause", "--all"], ["explain", "Bash"]])
def test_a_command_in_a_subfolder_names_the_policy_above(claude, app, monkeypatch, words):
    claude(OPEN)
    (app / "src").mkdir()
    monkeypatch.chdir(app / "src")
    said = tipstaff(*words)
    assert said.code and f"--policy {app}/tipstaff.yaml" in said.err and "tipstaff init" not in said.err


def worktree(app, policy=OPEN, name="wt1"):
    """As git makes one, with the policy as it was committed."""
    (folder := app / ".claude/worktrees" / name).mkdir(parents=True)
    (app / ".git/worktrees" / name).mkdir(parents=True)
    (folder / ".git").write_text(f"gitdir: {app}/.git/worktrees/{name}\n")
    if policy:
        (folder / "tipstaff.yaml").write_text(policy)
    return folder


def overlay(folder, text):
    (folder / ".tipstaff").mkdir(exist_ok=True)
    (folder / ".tipstaff/agents.yaml").write_text(text)


@pytest.mark.parametrize("committed", [OPEN, None])
def test_a_worktree_shares_the_projects_log_and_pause(claude, app, started_in, committed):
    top, inside = claude(OPEN), started_in(folder := worktree(app, committed))
    assert runs(inside)
    tipstaff("pause", "--all", "--policy", app / "tipstaff.yaml")
    assert not runs(inside)
    assert [row["step"] for row in top.log()] == ["tier", "paused"] and not (folder / ".tipstaff").exists()


def test_a_program_and_a_command_in_a_worktree_have_the_projects_state_and_both_overlays(app, monkeypatch):
    monkeypatch.chdir(folder := worktree(app))
    overlay(folder, "global_deny_tools: [post]")
    governor = Governor.from_file("tipstaff.yaml")
    overlay(app, "global_deny_tools: [mail]")
    assert [governor.check(tool, {}).verdict for tool in ("post", "mail", "get")] == ["deny", "deny", "allow"]
    assert governor.check("mail", {}).source == f"{app}/.tipstaff/agents.yaml:1"
    tipstaff("pause", "--all")
    assert governor.check("get", {}).step == "paused" and (app / ".tipstaff/state.db").exists()


def test_a_store_that_a_worktree_has_already_is_kept_with_a_warning(app, monkeypatch):
    monkeypatch.chdir(folder := worktree(app))
    tipstaff("pause", "--all", "--state", f"sqlite:///{folder}/.tipstaff/state.db")
    with pytest.warns(PolicyWarning, match="miss this store"):
        assert Governor.from_file("tipstaff.yaml").check("get", {}).step == "paused"


@pytest.mark.parametrize("name", ["tipstaff.yaml", "tipstaff.lock", ".tipstaff/agents.yaml"])
def test_tipstaffs_files_are_guarded_across_a_project_and_its_worktrees(claude, app, name):
    claude(OPEN)
    folders = app, worktree(app), worktree(app, name="wt2")
    for home in folders:
        check = Governor.from_file(home / "tipstaff.yaml").check
        sources = {check("Write", {"file_path": f"{each}/{name}"}).source for each in folders}
        assert sources == {"safety_gate:tipstaff"}


def test_a_subagent_works_in_its_worktree_as_it_would_in_the_project(claude, app):
    tipstaff("init", "--preset", "coding")
    with (app / "tipstaff.yaml").open("a") as policy:
        policy.write(
            "safety_gates: {add: [{path: ./ci/**, access: write}]}\nglobal_deny_tools: [Read(./hr/**)]\n"
        )
    code = claude(None, cwd=str(folder := worktree(app)))
    (app / "CLAUDE.md").symlink_to("notes.md")
    expected = {
        "echo x > new.py": None,
        "git status --short": None,
        "mkdir -p src && touch src/a.py": None,
        "echo x > CLAUDE.md": "ask",
        "echo x > notes.md": "ask",
        "echo x > .git": "ask",
        "echo x > ../other/a.py": "ask",
        "echo x > ci/run": "deny",
        "rm -r ci": "deny",
        "echo x > tipstaff.yaml": "deny",
        "echo x > .claude/settings.json": "deny",
    }
    assert {line: decision(code.before(code.use("Bash", command=line))) for line in expected} == expected
    assert decision(code.before(code.use("Read", file_path=f"{folder}/hr/pay.csv"))) == "deny"
    (folder / ".git").write_text(f"gitdir: {app}/planted\n")
    code.fields["session_id"] = "s2"
    assert not runs(code, "git status") and not runs(code, "touch b.py")
