"""What each preset lets through. No line is ever run."""

import re
from pathlib import Path

import pytest

from tests.support.cli_run import tipstaff
from tests.support.pages import ROOT, blocks
from tipstaff import Governor
from tipstaff._audit.words import why
from tipstaff._reading.tool import Tool

LOOKS = ["ls -la", "grep -rn TODO . | head", "sed -n 1,20p src/a.py", "git status && git diff"]
LOOKS += ['grep -rn "npm run deploy" .', "echo now run deploy"]
WORKS = [
    "sed -i s/a/b/ src/a.py", "cat > /tmp/t.py <<'E'\nprint(1)\nE\npython3 /tmp/t.py", "pytest -q 2>&1 | tail", ".venv/bin/pytest -x",
    "PYTHONPATH=src pytest", "PYTHONPATH=src .venv/bin/python -m unittest", "source .venv/bin/activate && ruff check .",
    "cd src && timeout 60 python -c 'import a'", "npm run build", "npx tsc --noEmit", "cargo test", "make", "./build.sh", "bash ci.sh",
    "pnpm run format", "yarn run lint", "bun test", "bun run src/seed.js", "ps aux | grep vite",
    "ps", "ps -ef | grep node", "pgrep -af vite", 'git commit -m "Document npm run deploy"', "git commit -m 'Let CI run publish'",
    "python -c \"import os; [open(f) for f in os.listdir()]\"",
    "git checkout -b fix/a", "git switch -c a",
    "git add -A && git commit -m \"$(cat <<'E'\nFix the `curl` example\nE\n)\"",
]  # fmt: skip
NEEDS_A_PERSON = [
    "pip install x", ".venv/bin/pip install x", "python3 -m pip install x", "uv run python -m pip install x", "uv add x", "npm install",
    "npm ci", "npx cowsay", "make install", "apt-get install x", "git push", "git commit -m a && git push", "git fetch",
    "curl https://a.example", "python -c \"import urllib.request as u; u.urlopen('https://a.example')\"", "./get.sh https://a.example",
    "bash -c 'wget a.example'", "sudo pytest", "cat /etc/hostname", "pytest > /srv/log", "cd /srv && pytest", "cp src/a.py /srv",
    "echo {} > .claude/agents/a.md", "LD_PRELOAD=a.so pytest", "PYTHONPATH=src curl a.example", "git reset --hard", "docker ps",
    "black /srv/other", "gcc a.c -o /srv/a", "pytest --junitxml=/srv/a.xml", "python -c \"import shutil; shutil.rmtree('/srv/a')\"",
    "git stash", "git stash pop", "git checkout -b a HEAD~3", "git switch -c a main", "git switch -c a -f", "git checkout -b $x",
    "python setup.py install", "git mv a .cursorrules", "git rm -rf .", "go run a.example/tool@latest", "make publish",
    "npm run deploy", "pnpm run deploy:prod", "bun run publish", "bun add x", "bun x cowsay", "pkill node",
    "uv run https://a.example/a.py", "yarn run deploy --prod", "npm run --silent deploy", "npm run publish:docs", "pnpm run publish",
    "yarn run publish", "bun run deploy", "ps eww", "ps auxe", "ps aux e", "ps -ef e", "ps -E", "ps -eo pid,environ",
]  # fmt: skip
SHELLS = [("Bash", "command"), ("execute", "command"), ("shell", "command"), ("terminal", "commands")]


def governor(app, preset):
    (app / ".git").mkdir()
    (app / "src").mkdir()
    assert tipstaff("init", "--preset", preset).code == 0
    return Governor.from_file("tipstaff.yaml")


def verdicts(governor, tool, argument, lines):
    return {line: governor.check(tool, {argument: line}).verdict for line in lines}


@pytest.mark.parametrize(("tool", "argument"), SHELLS)
def test_coding_lets_an_agent_work_and_asks_about_the_rest(app, tool, argument):
    expected = dict.fromkeys(LOOKS + WORKS, "allow") | dict.fromkeys(NEEDS_A_PERSON, "ask")
    assert verdicts(governor(app, "coding"), tool, argument, expected) == expected


def test_read_only_lets_an_agent_look_and_denies_the_rest(app):
    expected = dict.fromkeys(LOOKS, "allow") | dict.fromkeys(WORKS + NEEDS_A_PERSON, "deny")
    assert verdicts(governor(app, "read-only"), "Bash", "command", expected) == expected


@pytest.mark.parametrize(
    ("preset", "write", "other"), [("coding", "allow", "ask"), ("read-only", "deny", "deny")]
)
def test_a_preset_knows_the_usual_file_tools(app, preset, write, other):
    check = governor(app, preset).check
    calls = [
        ("Read", {"file_path": "src/a.py"}, "allow"),
        ("Glob", {"pattern": "**/*.py"}, "allow"),
        ("list_directory", {"dir_path": "."}, "allow"),
        ("mcp__filesystem__directory_tree", {"path": "src"}, "allow"),
        ("shell", {"restart": True}, "allow"),
        ("TodoWrite", {"todos": []}, "allow"),
        ("Edit", {"file_path": "src/a.py", "old_string": "a", "new_string": "b"}, write),
        ("write_file", {"file_path": "b.md", "text": "b"}, write),
        ("mcp__filesystem__move_file", {"source": "a", "destination": "b"}, write),
        ("mcp__filesystem__read_text_file", {"path": "/etc/hostname"}, other),
        ("WebFetch", {"url": "https://a.example"}, other),
        ("refund", {"amount": 5}, other),
    ]
    assert [(tool, args, check(tool, args).verdict) for tool, args, _ in calls] == calls


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("preset", ["coding", "read-only"])
def test_a_preset_loads_and_lints_clean(app, preset):
    governor(app, preset)
    assert tipstaff("lint", "--json").json["findings"] == []


def test_init_writes_nothing_where_it_is_unclear_what_is_wanted(app):
    assert "read-only" in tipstaff("init", "--preset", "readonly").err
    assert "not both" in tipstaff("init", "--preset", "coding", "--tools", "app:tools").err
    assert not (app / "tipstaff.yaml").exists()


def test_by_name_an_only_covers_every_tool_that_it_can_and_no_other(app):
    engine = governor(app, "read-only")._engine
    covered = ["Bash", "Read", "execute", "terminal", "memory", "mcp__filesystem__read_multiple_files"]
    others = ["Skill", "WebFetch", "refund", "mcp__elsewhere__read_text_file"]
    verdicts = {name: engine.judge_by_name(Tool(name, "default"), "").effect for name in covered + others}
    assert verdicts == dict.fromkeys(covered, "allow") | dict.fromkeys(others, "deny")


def test_coding_lets_claude_code_read_its_memory_and_saved_outputs_file_by_file(app):
    check, own = governor(app, "coding").check, Path("~/.claude/projects/-app").expanduser()
    policy = app / "tipstaff.yaml"
    policy.write_text(policy.read_text().replace(", /tmp/**", ""))  # The scratch home may lie there.
    (own / "s1/tool-results").mkdir(parents=True)
    (own / "s1/tool-results/b1.txt").touch()
    calls = [
        ("Read", {"file_path": f"{own}/memory/MEMORY.md"}, "allow"),
        ("Read", {"file_path": f"{own}/s1/tool-results/b1.txt"}, "allow"),
        ("Grep", {"pattern": "a", "path": f"{own}/s1/tool-results/b1.txt"}, "allow"),
        ("Grep", {"pattern": "a", "path": f"{own}/s1/tool-results"}, "ask"),
        ("Bash", {"command": "cat ~/.claude/projects/*/*/tool-results/*"}, "ask"),
        ("Read", {"file_path": f"{own}/s1.jsonl"}, "ask"),
        ("Write", {"file_path": f"{own}/memory/MEMORY.md", "content": "a"}, "ask"),
    ]
    assert [(tool, args, check(tool, args).verdict) for tool, args, _ in calls] == calls


@pytest.mark.parametrize("host", ["docs.python.org", "*.python.org"])
def test_lint_gives_the_label_without_which_an_allowed_host_asks(app, host):
    governor(app, "coding")
    policy, fetch = app / "tipstaff.yaml", ("WebFetch", {"url": "https://docs.python.org/3/"})
    policy.write_text(policy.read_text().replace("rules:\n", f"rules:\n  - allow: WebFetch(domain:{host})\n"))
    asked = Governor.from_file(policy).check(*fetch)
    assert (asked.verdict, why({"step": asked.step, "rule": asked.rule})) == ("ask", "unlabelled data")
    [finding] = tipstaff("lint", "--json").json["findings"]
    label = finding["message"].split("`")[-2]
    policy.write_text(policy.read_text().replace("  labels:\n", f"  labels:\n    {label}\n"))
    assert Governor.from_file(policy).check(*fetch).verdict == "allow" and tipstaff("lint").code == 0


@pytest.mark.parametrize("preset", ["coding", "read-only"])
def test_a_folder_that_is_added_to_reads_cannot_be_written(app, preset):
    governor(app, preset).close()
    policy = Path("tipstaff.yaml")
    policy.write_text(re.sub(r"reads: (&\w+ )?\[", r"\g<0>/srv/lib/**, ", policy.read_text(), count=1))
    check = Governor.from_file(policy).check
    verdicts = [check(tool, {"file_path": "/srv/lib/a"}).verdict for tool in ("Read", "Write", "Edit")]
    assert [verdict == "allow" for verdict in verdicts] == [True, False, False]


@pytest.mark.parametrize("tool", ["Bash", "shell"])
def test_the_guides_additions_apply_and_lint_clean_with_either_shell_tool(app, tool):
    def run(command: str) -> str:
        return command

    run.__name__ = tool
    governor(app, "coding").tool(run)("echo hello")
    guide = blocks((ROOT / "docs/guides/coding-agent.md").read_text())
    added = next(each.text for each in guide if each.kind == "yaml")
    policy = Path("tipstaff.yaml")
    rules, gates = added.split("\n\n")
    policy.write_text(policy.read_text().replace("\nrules:", f"\n{rules}") + gates)
    linted = tipstaff("lint")
    assert linted.code == 0 and "checked against 1 tool" in linted.out, linted.out
    expected = {"dotnet test": "allow", "make migrate": "ask", "rm .github/a": "ask"}
    assert verdicts(Governor.from_file(policy), tool, "command", expected) == expected
