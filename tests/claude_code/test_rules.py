"""What each kind of rule comes to. The expected verdicts follow Claude Code's page on permissions."""

import pytest

from tests.support.imported import imported
from tests.support.recording import Tools
from tests.support.slow import slow_except

WIDE = [
    "Read",
    "Edit",
    "WebFetch",
    "Skill",
    "PowerShell",
    "mcp__db",
    "Bash(git *)",
    "Bash(cat *)",
    "Bash(rm *)",
    "Bash(curl *)",
    "Bash(psql *)",
    "Bash(echo *)",
]

# fmt: off
ALLOWS = [
    ("Bash(npm run build)", ["Bash npm run build"], ["Bash npm run build --watch", "Bash npm run build && make"]),
    ("Bash(npm run *)", ["Bash npm run", "Bash npm run test --watch", "Bash npm run a | head"], ["Bash npm install", "Bash npm run a > out"]),
    ("Bash(make:*)", ["Bash make", "Bash make -j4 all"], ["Bash makepkg"]),
    ("Bash(make*)", ["Bash make", "Bash make -j4 all", "Bash makepkg -s"], ["Bash cmake"]),
    ("Bash(git commit -m*)", ["Bash git commit -m tidy", "Bash git commit -mtidy"], ["Bash git commit"]),
    ("Bash(git push * main)", ["Bash git push -u origin main"], ["Bash git push main", "Bash git push origin dev"]),
    ("Bash(npm * --dry-run *)", ["Bash npm publish --dry-run x"], ["Bash npm publish --dry-run"]),
    ("Bash(pytest *.py)", ["Bash pytest a.py", "Bash pytest -q a.py"], ["Bash pytest a.py -q"]),
    ('Bash(node -e "run\\(1\\)")', ['Bash node -e "run(1)"'], ['Bash node -e "run(2)"']),
    (r'Bash(make "a\\|b")', [r'Bash make "a\|b"'], ['Bash make "a|b"']),
    (r"Edit(app/\\[id\\]/a.ts)", ["Edit app/[id]/a.ts"], ["Edit app/i/a.ts"]),
    ("Edit(/src/**)", ["Edit src/a/b.py", "Write src/c.py", "MultiEdit src/c.py", "NotebookEdit src/n.ipynb", "Bash echo x > src/a"], ["Edit /src/a.py", "Edit lib/src/a.py", "Bash rm src/a", "Bash echo x > a", "Edit src/.claude/commands/a.md"]),
    ("Edit(src/**)", ["Edit src/a.py"], ["Edit vendor/src/a.py"]),
    ("Edit(**/src/**)", ["Edit src/a.py", "Edit vendor/src/a.py"], ["Edit a.py"]),
    ("Edit(*.md)", ["Edit CLAUDE.md", "Write docs/a/b.md"], ["Edit a.py", "Edit ../a.md"]),
    ("Edit(./notes)", ["Edit notes/a/b"], ["Edit a/notes/b"]),
    ("Edit(docs/**.md)", ["Edit docs/a.md"], ["Edit docs/a/b.md"]),
    ("Edit(app/\\[id\\]/**)", ["Edit app/[id]/a"], ["Edit app/i/a"]),
    ("Edit(//srv/out/**)", ["Write /srv/out/a", "Read /srv/out/a"], ["Write srv/out/a"]),
    ("Edit", ["Edit a", "Write ../b"], ["Write .git/HEAD", "Edit .claude/agents/a.md", "Edit .vscode/tasks.json", "Write lefthook.yml", "Bash rm a"]),
    ("Read(~/notes/*.md)", ["Read ~/notes/a.md", "Bash cat ~/notes/a.md"], ["Read ~/notes/a/b.md", "Edit ~/notes/a.md"]),
    ("Read(//srv/**)", ["Read /srv/a", "Grep /srv/b", "Glob /srv"], ["Read /opt/a"]),
    ("Read(*)", ["Read a/b"], ["Read /opt/a"]),
    ("WebFetch(domain:example.com)", ["WebFetch https://example.com/a"], ["WebFetch https://api.example.com", "WebFetch https://example.com.evil.example"]),
    ("WebFetch(domain:*.example.com)", ["WebFetch https://a.b.example.com"], ["WebFetch https://example.com"]),
    ("mcp__db", ["mcp__db__tables"], ["mcp__dbx__tables"]),
    ("mcp__db__get_*", ["mcp__db__get_rows"], ["mcp__db__drop"]),
    ("Skill(review *)", ["Skill review"], ["Skill deploy"]),
]
LIMITS = [
    ("Bash(git push *)", ["Bash git push", "Bash cd a && git push origin", "Monitor git push"], ["Bash git status"]),
    ("Bash(git push:*)", ["Bash git push -f"], ["Bash git pushy"]),
    ("Bash(git push*)", ["Bash git push -f", "Bash git pushy a"], ["Bash git status"]),
    ("Bash(*--no-verify*)", ["Bash git commit --no-verify -m a"], ["Bash git commit -m a", 'Bash cat "$f"']),
    ("Bash(psql * DROP *)", ['Bash psql -c "BEGIN; DROP TABLE a"'], ['Bash psql -c "SELECT 1"']),
    ("Bash(echo *secret*)", ["Bash echo a secrets", "Bash echo a > secret.txt"], ["Bash echo a"]),
    ("Bash(echo $TOKEN*)", ["Bash echo $TOKEN_A"], ["Bash echo a"]),
    ("Bash(echo ${TOKEN})", ["Bash echo ${TOKEN}"], ["Bash echo a"]),
    ("Bash(git commit -m ':*)", ["Bash git commit -m ' a'"], ["Bash git commit"]),
    (r"Bash(echo a\\ b)", [r"Bash echo a\ b"], ["Bash echo a"]),
    ("Bash(git:* push)", ["Bash git:a push"], ["Bash git push"]),
    ("Bash(rm -r ~*)", ["Bash rm -r ~/a"], ["Bash rm -r a"]),
    ("Bash(for *)", ["Bash for a in b; do git log; done"], ["Bash git log"]),
    ("Bash(run_in_background:true)", [("Bash", {"command": "git log", "run_in_background": True})], ["Bash git log", ("Bash", {"command": "git log", "run_in_background": False})]),
    ("Bash(timeout:*)", ["Bash timeout 5 git log", ("Bash", {"command": "git log", "timeout": 5})], ["Bash git log"]),
    ("Read(/private/**)", ["Read private/a", "Grep private", "Glob private", "Bash cat private/a", "Bash cat < private/a", "Bash grep -r a private", "read_file private/a"], ["Read a/private/b", "Grep", "Grep src", "Bash git diff", "Bash grep -r a ."]),
    ("Read(private/**)", ["Read private/a", "Read a/private/b", "Bash cat a/private/b"], ["Read ../private/a", "Read privateer"]),
    ("Read(./private/**)", ["Read private/a", "Read a/private/b"], ["Read ../private/a"]),
    ("Read(a/private/**)", ["Read a/private/b"], ["Read b/a/private/b"]),
    ("Read(*.sql)", ["Read a.sql", "Read a/b/c.sql", "Bash cat a/b.sql"], ["Read a.sqlite", "Bash rm -r build"]),
    ("Read(private)", ["Read private", "Read a/private/b/c"], ["Read a/private.txt"]),
    ("Read(data/*)", ["Read data/a", "Read data/a/b"], ["Read a/data/b"]),
    ("Read(~/notes/**)", ["Read ~/notes/a", "Bash cat ~/notes/a"], ["Read notes/a"]),
    ("Read(//**/vault.txt)", ["Read /srv/a/vault.txt", "Read vault.txt"], ["Read a.txt"]),
    ("Read(key[[:digit:]].txt)", ["Read key1.txt"], ["Read key.txt"]),
    ("Read(*.{csv,tsv})", ["Read a.csv", "Read a.{csv,tsv}"], ["Read a.txt"]),
    ("Read(Finance (2024)/**)", ["Read Finance (2024)/a"], ["Read Finance/a"]),
    ("Edit(/locked/**)", ["Edit locked/a", "Write locked/a", "NotebookEdit locked/a.ipynb", "Bash echo a > locked/a", "Bash rm locked/a", "Bash sed -i s/a/b/ locked/a"], ["Read locked/a", "Bash cat locked/a", "Edit a"]),
    ("Edit", ["Edit a", "Write a", "Bash rm a"], ["Read a", "Bash cat a"]),
    ("Read", ["Read a", "Grep", "Bash cat a"], ["Bash git status"]),
    ("WebFetch(domain:*.example.com)", ["WebFetch https://A.example.com./a"], ["WebFetch https://example.org"]),
    ("mcp__db__drop", ["mcp__db__drop"], ["mcp__db__tables"]),
    ("mcp__*", ["mcp__db__tables"], ["Read a"]),
    ("Agent(Explore)", ["Agent Explore", "Task Explore"], ["Agent Plan", "Agent"]),
    ("Task(general-purpose)", ["Agent general-purpose", "Agent"], ["Agent Plan"]),
    ("Agent(model:opus)", [("Agent", {"model": "opus"})], [("Agent", {"model": "haiku"}), "Agent Plan"]),
    ("Agent(ops:deployer)", ["Agent ops:deployer"], ["Agent Plan"]),
    ("Skill(deploy *)", ["Skill deploy", "Skill ops:deploy"], ["Skill review"]),
    ("Skill(skill:deploy)", ["Skill deploy"], ["Skill review"]),
]
ALLOWS_LEFT_OUT = [
    ("Bash(cd web && make)", "Bash make"),
    ("Bash(> out/*)", "Bash echo a > out/a"),
    ("Bash(git commit -m ':*)", "Bash git commit -m ' a'"),
    ('Bash(git commit -m "*")', "Bash git commit -m a --amend"),
    ("Bash(watch *)", "Bash watch make"),
    ("Bash(tee *)", "Bash tee /srv/a"),
    ("Bash(domain:)", "Bash make"),
    ("Bash(:*)", "Bash make"),
    ("Bash(xargs:*)", "Bash xargs make"),
    ("Bash(timeout:600)", "Bash make"),
    ("Bash()", "Bash make"),
    ("bash", "Bash make"),
    ("*", "Bash make"),
    ("mcp__*", "mcp__db__drop"),
    ("mcp__db__drop(table:a)", "mcp__db__drop"),
    ("Write(docs/**)", "Write docs/a"),
    ("Edit(*.{js,ts})", "Edit a.js"),
    ("Edit(../other/**)", "Edit ../other/a"),
    ("WebFetch(domain:example.*)", "WebFetch https://example.evil.example"),
    ("WebFetch(https://example.com/docs)", "WebFetch https://example.com/a"),
    ("PowerShell(Get-ChildItem *)", "PowerShell Get-ChildItem a; Remove-Item b"),
]
LIMITS_MADE_STRICTER = [
    ("Bash(echo * | psql)", ["Bash echo a | psql", "Bash echo a|psql"], ["Bash echo a", "Bash psql"]),
    ("Bash(* > /dev/tty*)", ["Bash echo a >/dev/tty1"], ["Bash echo a"]),
    ("Bash(command:rm *)", ["Bash rm a"], ["Bash git log"]),
    ("Bash(rm\N{NO-BREAK SPACE}-r *)", ["Bash rm -r a"], ["Bash git log"]),
    ("Bash(rm -r *", ["Bash rm -r a"], ["Read a"]),
    ("Read(*/../a)", ["Read a", "Bash cat a"], ["Bash git status"]),
    ("Write(/locked/**)", ["Write locked/a", "Edit locked/a"], ["Write a"]),
    ("Read($HOME/notes/**)", ["Read ~/notes/a"], ["Read ~/a"]),
    ("WebFetch(domain:api-*.example.com)", ["WebFetch https://api-1.example.com"], ["WebFetch https://example.org"]),
    ("WebFetch(domain:example.*)", ["WebFetch https://example.org"], ["Read a"]),
    ("WebFetch(https://example.com/*)", ["WebFetch https://example.com/a"], ["WebFetch https://example.org"]),
    ("mcp__db__drop(table:a)", ["mcp__db__drop"], ["mcp__db__tables"]),
    ("PowerShell(Remove-Item *)", ["PowerShell ri a"], ["Bash git log"]),
]
# fmt: on


@pytest.fixture(autouse=True)
def repository(app):
    (app / ".git").mkdir()


def verdicts(policy, calls):
    return {str(call): policy.verdict(call) for call in calls}


def each(calls, verdict):
    return dict.fromkeys(map(str, calls), verdict)


def names(table):
    return [row[0] for row in table]


@pytest.mark.parametrize(("entry", "covered", "others"), ALLOWS, ids=names(ALLOWS))
def test_an_allow_covers_the_same_calls(entry, covered, others):
    policy = imported(allow=[entry])
    assert verdicts(policy, covered + others) == each(covered, "allow") | each(others, "ask")
    assert (policy.code, policy.err, policy.findings) == (0, "", [])


@pytest.mark.parametrize("verdict", slow_except(["deny", "ask"], "deny"))
@pytest.mark.parametrize(("entry", "met", "others"), LIMITS, ids=names(LIMITS))
@pytest.mark.slow
def test_a_deny_or_ask_meets_the_same_calls(verdict, entry, met, others):
    policy = imported(allow=WIDE, **{verdict: [entry]})
    assert verdicts(policy, met + others) == each(met, verdict) | each(others, "allow")
    assert (policy.code, policy.err, policy.findings) == (0, "", [])


@pytest.mark.parametrize(("entry", "call"), ALLOWS_LEFT_OUT)
def test_an_allow_with_no_equal_is_left_out_and_listed(entry, call):
    policy = imported(allow=[entry])
    assert (policy.verdict(call), policy.code, policy.findings) == ("ask", 1, [])
    assert f"allow `{entry}`: left out" in policy.err
    assert f"# - {policy.err}" in policy.text


@pytest.mark.parametrize("verdict", ["deny", "ask"])
@pytest.mark.parametrize(("entry", "met", "others"), LIMITS_MADE_STRICTER, ids=names(LIMITS_MADE_STRICTER))
@pytest.mark.slow
def test_a_deny_or_ask_with_no_equal_is_made_stricter_and_listed(verdict, entry, met, others):
    policy = imported(allow=WIDE, **{verdict: [entry]})
    assert verdicts(policy, met + others) == each(met, verdict) | each(others, "allow")
    assert (policy.code, policy.findings) == (1, [])
    assert all(f"# - {line}" in policy.text for line in policy.err.splitlines()) and policy.err


def test_a_read_deny_stops_edits_too():
    policy = imported(allow=WIDE, deny=["Read(/private/**)"])
    assert verdicts(policy, calls := ["Write private/new", "Bash echo a > private/a"]) == each(calls, "deny")


def test_an_exception_to_a_deny_is_left_out():
    policy = imported(deny=["Read(*.sql)", "Read(!sample.sql)"])
    assert (policy.verdict("Read sample.sql"), policy.verdict("Read a.txt"), policy.code) == (
        "deny",
        "allow",
        1,
    )


def test_an_exception_to_an_allow_asks():
    policy = imported(allow=["Edit(*.md)", "Edit(!LICENCE.md)"])
    assert (policy.verdict("Edit LICENCE.md"), policy.verdict("Edit a.md"), policy.code) == (
        "ask",
        "allow",
        1,
    )


def test_an_allow_that_can_never_decide_is_dropped_without_a_failure():
    policy = imported(allow=["Bash(npm test)"], ask=["Bash(npm *)", "Bash(make *)"], deny=["Bash(make *)"])
    assert (policy.verdict("Bash npm test"), policy.verdict("Bash make")) == ("ask", "deny")
    assert (policy.code, policy.findings) == (0, [])


def test_an_allow_that_gives_much_away_keeps_its_meaning_and_gets_a_remark():
    policy = imported(allow=["Bash(python3:*)"])
    assert (policy.verdict("Bash python3 a.py"), policy.code) == ("allow", 0)
    assert "run any code" in policy.text


def test_a_denied_file_is_kept_from_tools_of_any_name():
    tools = Tools(imported(allow=["Read", "Bash", "read_file"], deny=["Read(*.sql)"]).governor)
    assert tools.step("read_file", {"file_path": "a.txt"}) == "ran"
    assert tools.step("read_file", {"file_path": "db/a.sql"}) != "ran"
    assert tools.step("Bash", {"command": "head db/a.sql"}) != "ran"
