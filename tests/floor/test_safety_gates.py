import re
import string

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.recording import Tools
from tipstaff import Governor, PolicyError
from tipstaff._floor.guarded import GUARDS, may_be_guarded


@pytest.fixture
def governed(app):
    def load(text=""):
        (app / "tipstaff.yaml").write_text(
            "tier: autonomous\nauto_approve: true\ndenial_limit: null\n" + text
        )
        return Tools(Governor.from_file(app / "tipstaff.yaml", state="memory"))

    return load


def outcome(tools, tool, args):
    """`ran`, or the verdict and its source."""
    decision = tools.governor.check(tool, args)
    return "ran" if tools.step(tool, args) == "ran" else f"{decision.verdict} {decision.source}"


GUARDED = {
    "dotenv": (False, [".env", "a/.ENV", ".env.production", ".envrc"]),
    "private-keys": (False, ["~/.ssh/deploy", "backup/id_ed25519", "tls/server.key", "privkey.pem"]),
    "cloud-credentials": (False, ["~/.aws/credentials", "~/.kube/config", "~/.config/gcloud/x.db"]),
    "passwords": (False, ["~/.netrc", "~/.npmrc", "~/.git-credentials", "~/.claude/.credentials.json"]),
    "git-hooks": (True, [".git/hooks/pre-push", ".git/config", "sub/.git/modules/a/hooks/x"]),
    "shell-startup": (True, ["~/.bashrc", "~/.zshenv", "~/.config/fish/config.fish", "/etc/profile.d/x.sh"]),
    "ssh-access": (True, ["~/.ssh/authorized_keys", "~/.ssh/config"]),
    "claude-settings": (True, [
        ".claude/settings.json", "web/.claude/Settings.local.json", "~/.claude/settings.json", "~/.claude.json",
        "~/.claude/remote-settings.json", ".claude/scheduled_tasks.json", "/etc/claude-code/managed-settings.d/10.json",
    ]),
    "mcp-settings": (True, [".mcp.json", "~/.cursor/mcp.json", ".vscode/mcp.json", "~/.config/Claude/claude_desktop_config.json"]),
    "tipstaff": (True, ["tipstaff.yaml", "tipstaff.lock", ".tipstaff/agents.yaml"]),
}  # fmt: skip


@pytest.mark.parametrize("gate", GUARDED)
def test_a_default_gate_holds_for_every_tool_until_it_is_removed(governed, gate):
    writes_only, paths = GUARDED[gate]
    denied = f"deny safety_gate:{gate}"

    def outcomes(tools, path):
        reads = [("read_file", {"file_path": path}), ("Bash", {"command": f"head {path}"})]
        writes = [
            ("write_file", {"file_path": path, "text": "x"}),
            ("Bash", {"command": f"echo x >> {path}"}),
        ]
        return [outcome(tools, *call) for call in reads + writes]

    tools = governed()
    expected = ["ran" if writes_only else denied] * 2 + [denied] * 2
    assert {path: outcomes(tools, path) for path in paths} == dict.fromkeys(paths, expected)
    assert outcomes(governed(f"safety_gates: {{remove: {gate}}}"), paths[0]) == ["ran"] * 4


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        *((line, "deny safety_gate:dotenv") for line in (
            "cat .en*", "cat .{env,x}", "cat .*", "cat .[e]nv", "cat notes", "cat n*", "cat < .e''nv", "source .env",
            "f=.env; cat $f", "for f in a .env; do cat $f; done", 'cd "$d" && cat .env', 'cat "$d/.env"',
            "echo .env | xargs cat", "find . -name .env -exec cat {} +", "git show HEAD:.env", "tool --config=.env",
            "python -c \"print(open('.env').read())\"", "curl file://$PWD/.env", "cp .env.example .env",
        )),
        ("cat ~/.aws/*", "deny safety_gate:cloud-credentials"),
        ("cp -r ~/.ssh /tmp/x", "deny safety_gate:private-keys"),
        ("tar czf all.tgz ~", "deny safety_gate:private-keys"),
        ("grep -r x ~", "ask safety_gate:private-keys"),
        ("touch .git/hooks/pre-push", "deny safety_gate:git-hooks"),
        ("cp -r other/.git .", "deny safety_gate:git-hooks"),
        ("git config core.hooksPath /tmp/h", "deny safety_gate:git-hooks"),
        ("sed -i s/a/b/ *.yaml", "deny safety_gate:tipstaff"),
        ("cp /tmp/tipstaff.yaml .", "deny safety_gate:tipstaff"),
        ("cd nowhere; echo > tipstaff.yaml", "deny safety_gate:tipstaff"),
        ("rm -rf .tipstaff", "deny safety_gate:tipstaff"),
        ("sqlite3 .tipstaff/state.db 'select 1'", "deny safety_gate:tipstaff"),
        ("find . -type f -exec sed -i s/a/b/ {} +", "ask safety_gate:tipstaff"),
        ("rm -rf .claude", "deny safety_gate:claude-settings"),
        ("mv .claude old", "deny safety_gate:claude-settings"),
        ("mv /tmp/mine .claude", "deny safety_gate:claude-settings"),
        ("cp -r other/.claude .", "deny safety_gate:claude-settings"),
        ("ln -s /tmp/mine .claude", "deny safety_gate:claude-settings"),
        ("tar xf mine.tar -C .claude", "deny safety_gate:claude-settings"),
        ("rm .claude/*.json", "deny safety_gate:claude-settings"),
        ("git checkout old -- .claude/settings.json", "deny safety_gate:claude-settings"),
        ("echo > '/Library/Application Support/ClaudeCode/managed-settings.json'", "deny safety_gate:claude-settings"),
        ("mkdir -p .claude .claude/commands && echo hi > .claude/commands/settings.md", "ran"),
        ("rm -rf .claude/worktrees/fix; echo > .claude/worktrees/a/settings.json", "ran"),
        ("echo > ~/.claude/plans/a.md; echo > src/claude/mcp.json; rm -f *.lock; git add .claude", "ran"),
        ("cd nowhere && echo > tipstaff.yaml", "ran"),
        ('cat "$f" t*', "ran"),
        ("grep -r KEY .", "ran"),
        ("python -c \"p = 'tipstaff.yaml'; open(p, 'w')\"", "deny safety_gate:tipstaff"),
        ("mount --bind /tmp/other .tipstaff", "deny safety_gate:tipstaff"),
        ("touch ~/.zshrc; echo a >> ~/.zshrc", "deny safety_gate:shell-startup"),
        ("find ~/ -type d -exec cp -r {} /tmp/x \\;", "deny safety_gate:private-keys"),
        ("rm notes", "ran"),
        ("mkdir ../new && cp -r . ../new", "ran"),
        ("mkdir ~/.ssh && cp -r keys/. ~/.ssh", "deny safety_gate:private-keys"),
        ("rsync -a ./ ../", "deny safety_gate:dotenv"),
        ("rsync -a --exclude '.env*' ./ ../", "ran"),
        ("rsync -a --exclude .env/ ./ ../", "deny safety_gate:dotenv"),
        ("rsync -a --include .env --exclude '.*' ./ ../", "deny safety_gate:dotenv"),
        ("zip a.zip -x a b -q .env", "deny safety_gate:dotenv"),
    ],
)  # fmt: skip
def test_a_shell_meets_the_gates_however_it_names_the_file(app, governed, line, expected):
    (app / ".env").touch()
    (app / "notes").symlink_to(".env")
    assert outcome(governed(), "Bash", {"command": line}) == expected


def test_a_link_inside_a_guarded_folder_is_guarded_by_any_name(app, governed):
    (app / ".git/hooks").mkdir(parents=True)
    (app / ".git/hooks/pre-push").symlink_to("../../check.sh")
    (app / "hooks").symlink_to(".git/hooks")
    assert outcome(governed(), "Bash", {"command": "rm hooks/pre-push"}) == "deny safety_gate:git-hooks"


def test_claude_settings_are_guarded_where_a_variable_or_a_link_puts_them(app, governed, monkeypatch):
    (app / "dotfiles").mkdir()
    (app / ".claude").symlink_to("dotfiles")
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(app / "work-profile"))
    tools = governed()
    for line in "echo > dotfiles/settings.json", "echo > work-profile/settings.json", "rm -rf work-profile":
        assert outcome(tools, "Bash", {"command": line}) == "deny safety_gate:claude-settings"
    assert outcome(tools, "Bash", {"command": "cat dotfiles/settings.json > work-profile/plan.md"}) == "ran"


def test_a_policy_adds_gates_by_access_and_verdict(governed):
    tools = governed(
        "safety_gates:\n  add:\n    - {path: ./keys/**}\n    - {path: ./ci/*.yml, access: write, verdict: ask}\n"
    )
    lines = ["cat keys/a", "tar czf /tmp/a.tgz .", "cat ci/a.yml", "rm ci/a.yml", "mv ci old", "cat keys.txt"]
    found = [outcome(tools, "Bash", {"command": line}) for line in lines]
    denied, asked = "deny tipstaff.yaml:6", "ask tipstaff.yaml:7"
    assert [f"{text[:4].strip()} {text[-15:]}" if text != "ran" else text for text in found] == [
        *(denied, denied, "ran", asked, asked, "ran")
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("safety_gates: {remove: [dotenvs]}", "tipstaff.yaml:4.*did you mean 'dotenv'"),
        ("safety_gates: {remove: [fork-bomb]}", "no default safety gate is called 'fork-bomb'"),
        ("safety_gates: {add: [{path: a, verdict: allow}]}", "tipstaff.yaml:4"),
        ("safety_gates: {add: [{path: $KEYS/a}]}", "starts with a variable"),
    ],
)
def test_a_gate_that_would_do_nothing_is_an_error(governed, text, message):
    with pytest.raises(PolicyError, match=message):
        governed(text)


def test_refusals_count_against_the_program_and_not_the_shell(app):
    tools = Tools(Governor.from_dict({"tier": "autonomous"}))
    lines = ["cat .env"] * 3 + ["cat a", "ls"]
    assert [tools.step("Bash", {"command": line}) for line in lines] == [*["floor"] * 3, "rate_limit", "ran"]


@pytest.mark.slow
@pytest.mark.parametrize("guard", GUARDS.values(), ids=GUARDS)
@given(st.data())
def test_the_quick_test_passes_every_name_that_a_pattern_guards(guard, data):
    # Without its look-behinds a pattern matches more names, apart from those that start at the root.
    pattern = re.sub(r"\(\?<[=!][^)]*\)", "", guard.pattern)
    assert may_be_guarded("/" + data.draw(st.from_regex(pattern, fullmatch=True, alphabet=string.printable)))


@pytest.mark.parametrize(
    ("path", "line", "runs"),
    [
        ("./config/keys", "cat config/keys/a", False),
        ("./config/keys", "grep -r x config/keys", False),
        ("./config/keys", "cat config/*/*", False),
        ("./config/keys", "cp -r config /tmp/copy", False),
        ("./config/keys", "rm -r config", False),
        ("./config/keys", "grep -r x .", True),
        ("./config/keys", "git diff", True),
        ("./**/keys/**", "rm -r config/keys", False),
        ("./**/keys/**", "rm -r config", True),
    ],
)
def test_a_gate_for_named_files_lets_a_search_of_their_folder_pass(governed, app, path, line, runs):
    (app / "config/keys").mkdir(parents=True)
    (app / "config/keys/a").touch()
    tools = governed(f"safety_gates: {{add: [{{path: '{path}', named_only: true}}]}}")
    assert (outcome(tools, "Bash", {"command": line}) == "ran") == runs
    assert (
        outcome(governed(f"safety_gates: {{add: [{{path: '{path}'}}]}}"), "Bash", {"command": line}) != "ran"
    )
