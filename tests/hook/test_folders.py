"""Claude Code may be started in any folder of a project, or in a worktree of it."""

import pytest

from tests.support.claude_code import ClaudeCode, decision
from tests.support.cli_run import tipstaff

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
