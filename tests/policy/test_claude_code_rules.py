"""Rules pasted from Claude Code's settings hold as they do there, or say that they do not."""

import warnings

import pytest

from tests.support.cli_run import tipstaff
from tests.support.recording import Tools
from tipstaff import Governor, PolicyError, PolicyWarning
from tipstaff.integration import ToolGate


def load(*rules, **policy):
    return Governor.from_dict({"tier": "autonomous", "rules": list(rules), **policy})


@pytest.mark.parametrize(
    ("rule", "tool", "args", "runs"),
    [
        ({"deny": "Read(./private/**)"}, "Grep", {"pattern": "x", "path": "."}, False),
        ({"deny": "Read(./private/**)"}, "Grep", {"pattern": "x"}, False),
        ({"deny": "Read(./private/**)"}, "Grep", {"pattern": "x", "path": "src"}, True),
        ({"deny": "Read(~/private/**)"}, "Grep", {"pattern": "x"}, True),
        ({"ask": "Read(./private/**)"}, "Glob", {"pattern": "private/*"}, False),
        ({"deny": "Read(./private/**)"}, "Glob", {"pattern": "src/**/*.py"}, True),
        ({"deny": "Read(./private/**)"}, "LS", {"path": "private"}, False),
        ({"deny": "Read(./private/**)"}, "Edit", {"file_path": "private/a"}, False),
        ({"ask": "Read(./private/**)"}, "Write", {"file_path": "private/a"}, True),
        ({"ask": "Edit(./db/**)"}, "NotebookEdit", {"notebook_path": "db/a.ipynb"}, False),
        ({"deny": "edit(./db/**)"}, "MultiEdit", {"file_path": "db/a"}, False),
        ({"deny": "Edit(./db/**)"}, "Write", {"file_path": "src/a"}, True),
        ({"deny": "Edit(./db/**)"}, "Grep", {"pattern": "x", "path": "db"}, True),
        ({"ask": "Bash(git push *)"}, "Monitor", {"command": "ls && git push"}, False),
        ({"deny": "Bash(git push *)"}, "Monitor", {"command": "tail log"}, True),
        ({"deny": "Bash"}, "Monitor", {"command": "ls"}, False),
        ({"deny": ["Bash", "Bash(git push *)"]}, "monitor", {"service": "web"}, True),
    ],
)
def test_a_deny_or_ask_holds_for_sibling_tools(app, rule, tool, args, runs):
    assert (Tools(load(rule)).step(tool, args) == "ran") == runs


def test_an_allow_covers_no_sibling(app):
    tools = Tools(load({"allow": ["Edit(./**)", "Bash(ls)"]}, tier="restricted"))
    assert [tools.step("Write", {"file_path": "a"}), tools.step("Monitor", {"command": "ls"})] == ["tier"] * 2


def test_diff_sees_a_sibling_that_a_dropped_deny_sets_free(app):
    (app / "old.yaml").write_text("tier: restricted\nrules: [{allow: Write}, {deny: Edit(./db/**)}]\n")
    (app / "new.yaml").write_text("tier: restricted\nrules: [{allow: Write}]\n")
    [widening] = tipstaff("diff", "old.yaml", "new.yaml", "--json").json["widenings"]
    assert widening["tool"] == "Write"
    assert tipstaff("diff", "new.yaml", "old.yaml").code == 0


@pytest.mark.parametrize(
    ("rule", "advice"),
    [
        ({"deny": "Edit(/src/**)"}, r"write `\./src/\*\*`"),
        ({"allow": "Edit(/lib/**)"}, r"write `\./lib/\*\*`"),
        ({"deny": "Read(*.pem)"}, r"write `\./\*\*/\*\.pem`"),
        ({"ask": "Read(secrets.json)"}, "any depth"),
        ({"allow": "Skill(review)"}, "never matches; write `when: {skill: review}`"),
        ({"deny": "Agent(Explore)"}, "matches every call"),
        ({"deny": "Bash(run_in_background:true)"}, "to test an argument, use `when`"),
        ({"ask": "Bash(dangerouslyDisableSandbox:*)"}, "to test an argument"),
        ({"deny": "Bash(curl|wget)"}, "one rule for each"),
        ({"deny": "Bash(curl *|sh)"}, "one rule for each"),
        ({"allow": "Bash(${CLAUDE_PLUGIN_ROOT}/run.sh *)"}, "no variable is filled in"),
        ({"deny": "Read(./${STAGE}/**)"}, "no variable is filled in"),
        ({"deny": "deploy", "when": {"env": "${PROD}"}}, r"\${PROD} is plain text"),
    ],
)
def test_a_rule_that_probably_means_something_else_warns_at_load_and_in_lint(app, rule, advice):
    (app / "lib").mkdir()
    (app / "tipstaff.yaml").write_text(f"tier: supervised\nrules:\n- {rule}\n")
    with pytest.warns(PolicyWarning, match=f"tipstaff.yaml:3: .*{advice}"):
        Governor.from_file("tipstaff.yaml")
    assert "other-meaning" in [each["kind"] for each in tipstaff("lint", "--json").json["findings"]]


def test_rules_that_mean_the_same_here_load_in_silence(app):
    paths = [
        "./src/**",
        "//src/**",
        "/etc/**",
        "~/.aws/**",
        "${HOME}/.aws/**",
        "./**/*.pem",
        "/**/*.pem",
        "**",
    ]
    commands = ["npm:*", "npm run test:unit", "git add:*", "grep -E 'a|b' *", "curl https://a.example/*"]
    entries = [*(f"Read({path})" for path in paths), *(f"Bash({command})" for command in commands)]
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        governor = load(
            {"deny": [*entries, "Skill(review)"], "reason": "Never ${this}."},
            {"allow": ["Read(README.md)", "WebFetch(domain:a.example)"]},
            tools={"Skill": {"operation": "skill"}},
        )
    assert governor.check("Skill", {"skill": "review"}).verdict == "deny"


# Skills

SKILLED = {"tier": "autonomous", "skills": {"s": "SKILL.md"}, "agents": {"bot": {"skills": ["s"]}, "*": {}}}


@pytest.mark.parametrize(
    "field",
    [
        "disallowed-tools: Write, Bash(git push *)",
        "allowed-tools: Write Bash\r\nDisallowedTools:\r\n  - Write\r\n  - Bash(git push *)",
    ],
)
def test_a_skills_disallowed_tools_are_denied_to_its_agents_alone(app, field):
    (app / "SKILL.md").write_text(f"\ufeff---\nname: s\n{field}\n---\n", newline="")
    tools = Tools(Governor.from_dict(SKILLED))
    calls = [("Write", {"file_path": "a"}), ("Bash", {"command": "git push"}), ("Bash", {"command": "ls"})]
    assert [tools.step(*call, agent="bot") for call in calls] == ["deny", "deny", "ran"]
    assert [tools.step(*call, agent="other") for call in calls] == ["ran"] * 3
    assert [ToolGate(tools.governor, name, agent="bot").is_declared() for name in ("Write", "Bash")] == [
        False,
        True,
    ]
    (app / "SKILL.md").write_text("---\nname: s\n---\n")
    assert tools.step(*calls[0], agent="bot") == "ran"


def test_a_misspelt_disallowed_tools_is_an_error(app):
    (app / "SKILL.md").write_text("---\nname: s\ndisalowed-tools: Write\n---\n")
    with pytest.raises(PolicyError, match=r"SKILL\.md:3: write 'disallowed-tools:'"):
        Governor.from_dict(SKILLED)
