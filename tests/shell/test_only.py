"""`only` covers what is known to do no more than read and write its paths. No line is ever run."""

import os

import pytest

from tests.support.recording import Tools
from tests.support.shell_rules import allowing, ran
from tipstaff import Governor, PolicyError

ONLY = {"allow": "*", "only": {"reads": ["./**"], "writes": ["./src/**"]}}

COVERED = {
    "nothing touched": [
        "pwd", "echo hi $USER; echo \"exit $?\"", "printf '%s\\n' a \"$x\"", "sleep 2", "date +%Y/%m", "which python3",
        "command -v ruff", "set -euo pipefail; true", "echo a > /dev/null 2>&1", "echo oops >&2",
    ],
    "viewers": [
        "ls", "ls -la src docs", "ls src/*.py", "ls *", "echo src/*", "cat README.md src/a.py", "head -20 src/a.py",
        "tail -n +5 src/a.py", "wc -l < src/a.py", "nl -ba src/a.py | sed -n '1,9p'", "tree -L 2 -I node_modules",
        "du -sh docs", "stat -c %s README.md", "[ -f README.md ] && echo yes", "diff -u README.md src/a.py",
        "diff <(sort README.md) <(sort src/a.py)", "cat docs/inner", "cat -- README.md", "cat - README.md", "/bin/cat README.md",
    ],
    "searchers": [
        "grep -rn 'def ' . --include=*.py", "grep -A3 -B 2 -e /etc/passwd src/a.py", "rg -n --glob '*.py' TODO",
        "rg --files | head", "find . -name '*.py' -not -path './docs/*' | sort", "find src \\( -type f -o -type l \\) -size +1k",
    ],
    "filters": [
        "cut -d/ -f1 README.md | sort -t / -k2 | uniq -c | tr a-z A-Z", "awk -F, '$3 > 5 {print $1 \"|\" $2}' README.md",
        "awk 'NR>=3 && NR<=9' README.md", "awk '{s+=$1} END {print s/2}' README.md", "jq -r '.scripts.env' README.md",
        "sed -n '/start/,/end/{s/a/b/gp;p}' README.md", "sed -E 's/[^/]+$//'", "awk /TABLE/", "jq .NODE_ENV",
        "sed -e 's|/etc/x|w y|' -e '$d' README.md",
    ],
    "writers": [
        "sed -i 's/a/b/' src/a.py", "sed -i '3a\\\nw x' src/*.py", "cat > src/b.py <<'E'\nimport os\nE", "echo x | tee -a src/b",
        "mkdir -p src/x/y && cd src/x/y && touch a", "cp -r docs/guide src/guide", "mv src/a.py src/b.py && cat src/b.py",
        "rm -rf src/pkg && mkdir -p src/pkg/x", "rm src/*.py", "chmod +x src/a.py", "sort -o src/b README.md",
        "sed s/a/b/ src/a.py > src/t && mv src/t src/a.py", "for f in a b; do touch src/$f; done",
        "cd src/pkg 2>/dev/null; touch README.md", "rm -rf src/pkg; mkdir src/pkg; cd src/pkg && touch README.md",
        "(cd src && ls) | head; rm -f src/x",
        "mkdir -p src/x && cp src/*.py src/x/", "mkdir -p src/{a,b}/c", "n=1; echo $((n + 1)) > src/n",
    ],
    "wrapped": ["timeout 5 ls", "LC_ALL=C sort README.md", "bash -c 'ls | wc -l'", "cd src && ls && cd .. && ls", "time ls"],
    "git": [
        "git status -sb", "git --no-pager log --oneline -n 5", "git diff HEAD~1 -- src", "git show HEAD:src/a.py",
        "git -C src log -p --since '2 weeks ago'", "cd src && git blame -L 1,5 a.py", "git branch -a", "git stash list",
        "git status -uall", "git branch --merged main", "git tag -l 'v*'", "git remote -v", "git grep -n x", "git rev-parse --abbrev-ref HEAD",
    ],
}  # fmt: skip

NOT_COVERED = {
    "a cd that may fail": [
        "rmdir src/pkg; cd src/pkg; touch c", "mkdir -p src/a.py && cd src; touch c", "mkdir src/n & cd src/n; touch c",
        "cd src/no || exit <no; touch c", "cd src &>/dev/null; touch c", "mkdir -p src/{n,m}; cd src/n; touch c",
        "mkdir src/x/y; cd src/x/y; echo x > README.md", "rm -r src/pkg; cd src/pkg; echo x > README.md", "cd src/no/..; touch README.md",
        "cd src <no; touch README.md", "mkdir src/pkg && cd src/pkg; touch README.md", "false && mkdir src/x; cd src/x; touch README.md",
        "mkdir -p src/a.py/x; cd src/a.py/x; touch README.md", "(sleep 1; cd src/pkg; touch README.md) & rm -r src/pkg",
        "cd src/pkg/deep && mv ../deep ../../c && echo x > ../../README.md", "cd src/pkg/deep/er && while cd ..; do touch z; done",
    ],
    "words that bash reads otherwise": [
        "true 'a[$(id)]'; echo $((_))", "for x in 'a[$(id)]'; do true; done", "echo $((${PWD##*/}))", "cat ~0/../b", "cat {x},../b}",
        "mkdir -p ./{src/a,src/b}", "echo docs/o*", "cat docs/[[=o=]]ut", "FUNCNAME=src; cat $FUNCNAME/etc/hostname", "cat $(echo src <no)/etc/hostname",
        "{ x=src; } <no; cat $x/etc/hostname", "bash <<'E'\nls\nE", "echo docs/g*/../../../*", "for f in ../*; do echo ${f#x}; done",
        "echo $(cat README.md)", "set", "cat <<< $GITHUB_TOKEN",
    ],
    "options that a program reads otherwise": [
        "head -99c ../b", "date -Id -f../b", "git blame -CL --contents=../b README.md", "ls --time-style -I ..", "tree -Lo 2 README.md",
        "git show -ES --output=../c", "git log --date --grep --output=../c", "git diff ':!x/../../b' README.md", "rg --files -e x ..",
    ],
    "what the line has made": [
        "mkdir -p src/--pre=sh/x", "touch src/pkg/up; cp src/pkg/* src/", "touch src/pkg/up; cp -r src/pkg/. src/",
        "mkdir src/n; cat src/n*/../../docs/ou?",
    ],
    "elsewhere": [
        "cat /etc/hostname", "cat ../b", "cat docs/out", "ls ..", "ls /", "echo /etc/*", "grep -r x ..", "grep -f /etc/hostname src",
        "wc < /etc/hostname", "x=$(</etc/hostname); echo $x", "cd .. && ls", "cd /etc", "test -e /etc/hostname", "find / -name x",
        "cat src/*/../../../b", "cat .*/b", "cat /proc/self/cwd/README.md", "git diff README.md /etc/hostname", "cp /etc/hostname src",
    ],
    "written": [
        "echo x > README.md", "sed -i s/a/b/ README.md", "sort -o README.md src/a.py", "uniq src/a.py README.md", "rm README.md",
        "mv README.md src", "tee docs/x", "chmod 600 README.md", "echo x > src/up", "sed -i s/a/b/ docs/inner", "touch src/../x",
        "mkdir -p src/../docs/x/../../src/y", "mv src/a.py /dev/null", "rm -", "echo x 1<README.md >/dev/stdout",
        "echo x <README.md >&0 >/dev/stdout", "sed -i.bak p src/a.py", "sed -ie p src/a.py", "xxd src/a.py src/b",
    ],
    "network": ["curl https://a.example", "cat < /dev/tcp/a.example/80", "echo x > /dev/tcp/a.example/80", "git fetch"],
    "runs code": [
        "python src/a.py", "./src/ls", "src/cat a", "sudo ls", "nohup ls", "nohup sh -c ls", "sh src/a.sh", "ls | xargs cat", "env",
        "find . -exec cat {} +", "rg --pre sh x", "rg -z x", "sort --compress-program=sh", "PATH=src ls", "PATH=src; ls", "less README.md",
        "LD_PRELOAD=src/a ls", "export A=1", "printf -v PATH src", "printf %n PATH", "ls $(make)", "ls() { :; }; ls", "CAT README.md",
    ],
    "scripts": [
        "sed '1e id' src/a.py", "sed 's/a/b/e' src/a.py", "sed -n 'w src/b' src/a.py", "sed 's/a/b/w x' src/a.py", "sed -f src/a.py",
        "sed -e p -e 'r /etc/hostname'", "sed 's/[/]/x/;e id'", "awk 'BEGIN{system(\"id\")}'", "awk '{print > $1}'", "awk -f src/a.py",
        "awk '{print | $1}'", "awk '{print \"}\" > $1}'", "awk '{print /;/ > $1}'", "awk '{$0 | getline}'", "awk 1 -F /etc/hostname",
        "awk 'BEGIN{ARGV[1]=\"x\"}1' a", "jq -n env", "jq -n '$ENV.A'", "jq -n 'include \"a\"; .'",
    ],
    "unknown options": ["ls --frobnicate", "wc --files0-from=README.md", "find . -delete", "find -- /etc", "date -s now", "date 0101"],
    "doubt": [
        'cat "$f"', "cat $(ls)", 'grep "$x" README.md', 'cd "$d" && ls', "echo $GITHUB_TOKEN", "grep /etc/* README.md", "uniq src/*",
        "cp src/*", "cp README.md src/p*", "chmod 6* src/a.py", "head -n src/* README.md", 'for f in src/*; do cat $f; done', 'for f in src/.cl*; do touch "${f}ude"; done',
        "cd odd && rg x *", "test -f a && x=status; git $x", "printf -- $x", "touch src/--pre=sh",
    ],
    "links": [
        "ln -s /etc src/etc", "cp -s README.md src/b", "cp -l README.md src/b", "cp -a docs/out src/b", "cp -r docs src/d",
        "mv src/up src/pkg/up", "grep -R x .", "rg -L x", "find -L .", "ls -LR", "diff -r docs src", "diff docs src", "cp -rL docs src/d",
        "cp -r docs/guide src/g && cat src/g/a.md", "mv src/pkg src/p; cat src/p/m.py", "cat src/p/m.py & mv src/pkg src/p",
        "mv src/pkg src/p && cp README.md src/p",
    ],
    "git": [
        "git -C src/nested status", "cd src/nested && git status", "cd src/bare && git log", "git -C .. status", "git push",
        "git -c core.pager=sh log", "git --git-dir=src/bare log", "git log --output=src/b", "git diff --ext-diff", "git branch new",
        "git branch -D old", "git tag v1", "git stash", "git stash -p list", "git reflog expire", "git log --format=%GS", "git commit -m a",
        "git config user.name", "git grep -O x", "git -p log", "git status --help", "touch src/pkg/HEAD; git -C src/pkg log",
    ],
    "settings": [
        "mkdir src/.claude", "echo {} > src/.mcp.json", "touch src/.VSCode/tasks.json", "cp README.md src/.cursor/mcp.json",
        "rm -r src/web", "mv src/pkg src/.claude", "cp -r docs/template src/t", "echo x > src/.git", "touch src/bin/ls",
        "touch src/.gitattributes", "echo {} > src/linked/settings.json",
    ],
}  # fmt: skip


@pytest.fixture(autouse=True)
def project(app, monkeypatch):
    files = (
        ".git/HEAD README.md docs/guide/a.md docs/template/.mcp.json odd/--pre=sh src/a.py src/pkg/m.py src/bin/tool "
        "src/pkg/deep/er/n.py src/nested/.git/HEAD src/bare/HEAD src/web/.vscode/tasks.json ../b"
    )
    for name in files.split():
        (app / name).parent.mkdir(parents=True, exist_ok=True)
        (app / name).touch()
    for name, target in {
        "docs/out": "/etc/hostname",
        "docs/inner": "../src/a.py",
        "src/up": "../README.md",
        ".claude": "src/linked",
    }.items():
        (app / name).symlink_to(target)
    monkeypatch.setenv("PATH", f"{app}/src/bin:{os.environ['PATH']}")


@pytest.mark.parametrize("kind", COVERED)
def test_a_line_whose_whole_effect_is_inside_runs(kind):
    assert ran({"rules": [ONLY]}, COVERED[kind]) == COVERED[kind]


@pytest.mark.parametrize("kind", NOT_COVERED)
def test_any_other_line_does_not(kind):
    policy = {"rules": [ONLY], "safety_gates": {"remove": ["claude-settings", "mcp-settings"]}}
    assert ran(policy, NOT_COVERED[kind]) == []


def test_other_allows_cover_the_other_commands():
    policy = {"rules": [ONLY, *allowing("pytest *")["rules"]]}
    lines = [
        "cd src && pytest -q 2>&1 | tail -5 > log",
        "pytest > README.md",
        "cd /etc && pytest",
        "pytest | sh",
    ]
    assert ran(policy, lines) == lines[:1]


def test_two_rules_share_a_line_and_each_keeps_its_other_tests():
    docs = {"allow": "Bash", "only": {"writes": "./docs/**"}}
    lines = ["touch src/b docs/b", "touch src/b; touch docs/b"]
    assert ran({"rules": [ONLY, docs]}, lines) == lines[1:]
    assert ran({"rules": [ONLY, docs | {"context": {"role": "writer"}}]}, lines) == []
    assert ran({"rules": [ONLY | {"allow": "Bash(cat *)"}]}, ["cat README.md", "cat ../b", "ls"]) == [
        "cat README.md"
    ]


def test_a_folder_is_listed_or_searched_only_under_a_pattern_for_all_of_it():
    lines = [
        "cat README.md",
        "cat src/a.py",
        "grep -r x src",
        "cd src",
        "ls",
        "ls docs",
        "grep -r x docs",
        "git status",
    ]
    assert ran({"rules": [{"allow": "*", "only": {"reads": ["./*", "./src/"]}}]}, lines) == lines[:4]


def test_git_counts_as_reading_every_label():
    labels = {"classification": {"labels": {"guide": {"paths": "./docs/guide/**", "action": "ask"}}}}
    lines = ["cat README.md", "git show 1a2b3c -- src", "git log"]
    assert ran({"rules": [ONLY], **labels}, lines) == lines[:1]


def test_a_shell_that_may_stand_in_several_folders_is_judged_in_each():
    tools = Tools(Governor.from_dict({"rules": [ONLY], "tools": {"Bash": {"persistent": True}}}))
    lines = ["ls && cd src", "cat a.py", "touch b", "cd gone", "cat ../b", f"cd {os.getcwd()}/src", "touch b"]
    assert [tools.step("Bash", {"command": line}) == "ran" for line in lines] == [1, 1, 0, 1, 0, 1, 1]


def test_the_floor_judges_each_folder_that_a_shell_may_stand_in():
    tools = Tools(Governor.from_dict({"tier": "autonomous", "tools": {"Bash": {"persistent": True}}}))
    lines = ["cmake -B build && cd build", "rm -rf *", "ls"]
    assert [tools.step("Bash", {"command": line}) == "ran" for line in lines] == [1, 0, 1]


def test_the_model_is_told_what_is_in_the_way_and_no_pattern():
    governor = Governor.from_dict({"rules": [ONLY]})
    assert "(the option -R is not known)" in governor.check("Bash", {"command": "grep -R x ."}).reason
    assert "(AGENTS.md holds the settings" in governor.check("Write", {"file_path": "src/AGENTS.md"}).reason
    assert "(" not in governor.check("Bash", {"command": "cat docs/out"}).reason


def test_a_deny_and_the_safety_gates_still_hold():
    policy = {"rules": [ONLY, {"deny": "Bash(rm *)"}]}
    assert ran(policy, ["rm src/a.py", "cat .env", "ls"]) == ["ls"]


@pytest.mark.parametrize(
    ("tool", "args", "runs"),
    [
        ("Read", {"file_path": "README.md"}, True),
        ("Edit", {"file_path": "src/a.py", "old_string": "a", "new_string": "b"}, True),
        ("Grep", {"pattern": "x"}, True),
        ("move_file", {"source_path": "src/a.py", "destination_path": "src/b.py"}, True),
        ("terminal", {"commands": ["ls", "cat README.md"]}, True),
        ("terminal", {"commands": ["ls", "id root"]}, False),
        ("shell", {"restart": True}, True),
        ("shell", {"restart": True, "command": "make"}, False),
        ("write_file", {"file_path": "../new/../app/src/b", "text": ""}, False),
        ("Read", {}, False),
        ("Read", {"file_path": "docs/out"}, False),
        ("Glob", {"pattern": "../*"}, False),
        ("Write", {"file_path": "src/.claude/settings.json", "content": ""}, False),
        ("file_delete", {"file_path": "src/web"}, False),
        ("move_file", {"source_path": "README.md", "destination_path": "src/b.py"}, False),
        ("copy_file", {"source_path": "docs/inner", "destination_path": "src/b.py"}, False),
        ("upload", {"file_path": "README.md"}, False),
        ("run_remotely", {"command": "ls"}, False),
        ("WebSearch", {"query": "x"}, False),
        ("mcp__fs__read_text_file", {"path": "README.md"}, False),
    ],
)
def test_a_tool_is_covered_only_where_its_profile_is_known(tool, args, runs):
    assert (Tools(Governor.from_dict({"rules": [ONLY]})).step(tool, args) == "ran") is runs


def test_a_declared_tool_and_a_server_with_a_root_are_covered(app):
    tools = {"show": {"reads": "where"}, "mcp__fs__*": {"root": str(app)}}
    governor = Governor.from_dict({"rules": [ONLY], "tools": tools})
    assert governor.check("show", {"where": "README.md"})
    assert governor.check("mcp__fs__write_file", {"path": "src/b", "content": ""})
    assert not governor.check("mcp__fs__write_file", {"path": "b", "content": ""})


@pytest.mark.parametrize(
    ("rule", "error"),
    [
        ({"deny": "*", "only": {"reads": "./**"}}, "'only' is for allows"),
        ({"allow": "*", "only": None}, "'only' is empty"),
        ({"allow": "*", "only": {"read": "./**"}}, "did you mean 'reads'"),
        ({"allow": "*", "only": {"writes": "$TMPDIR/**"}}, "starts with a variable"),
    ],
)
def test_an_only_that_cannot_work_does_not_load(rule, error):
    with pytest.raises(PolicyError, match=error):
        Governor.from_dict({"rules": [rule]})


def test_a_heredoc_given_to_cat_in_a_substitution_is_only_text():
    lines = [
        "git commit -m \"$(cat <<'E'\nDon't run `make` or $(id)\nE\n)\"",
        'git commit -m "$(cat <<-E\n\tTidy\n\tE\n)"',
        'git commit -m "$(cat <<E\n$(id)\nE\n)"',
        "git commit -m \"$(cat a - <<'E'\nTidy\nE\n)\"",
        "git commit -m \"$(cat <<'E' | sh\nid\nE\n)\"",
        "git commit -m \"$(cat > a <<'E'\nTidy\nE\n)\"",
        "$(cat <<'E'\ngit push\nE\n)",
    ]
    assert ran(allowing("git commit *"), lines) == lines[:2]
