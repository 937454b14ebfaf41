"""A git command that shows what files hold reads the tree that it covers. No line is ever run."""

import pytest

from tests.support.shell_rules import ran

LABELLED = {"classification": {"labels": {"staff": {"paths": ["./hr/**"], "action": "block"}}}}
READS_THE_LABEL = [
    "git grep pay", "git grep -e pay HEAD", "git grep -- pay HEAD", "git grep --max-depth 3 pay", "git grep pay -- '*.csv'",
    "git grep --threads src pay", "git -C src grep pay -- :/", "git -C src grep pay ..", "git log -p", "git log -3 -wU2 main",
    "git log -Spay", "git log -L1,5:hr/pay.csv", "git log -p --full-diff src", "(cd src && git log --patch)", "git show",
    "git show HEAD:hr/pay.csv", "git -C src show HEAD:hr/pay.csv", "git show HEAD:src/a.py HEAD", "git show ':/a fix'",
    "git show 'HEAD^{/fix: a}'", "git diff", "git diff main...", "git diff --stat -p", "git diff --src-prefix --stat",
    "git diff -- ':!src'", "git diff HEAD -- .", "git diff -S -- HEAD", "git diff main: HEAD:", "git diff --no-index . ../b",
    "git archive HEAD", "git blame hr/pay.csv", "git cat-file -p 1a2b3c", "git cat-file --batch", "git format-patch -1",
    "git stash show -p", "git stash show -w", "git stash list -p", "git whatchanged -p", "git diff-tree -p HEAD",
    "git range-diff a b c", "git fast-export --all", "git bundle create - HEAD", "git status -v", "git add -p",
    "git commit --dry-run -v", "git checkout -p", "(cd .. && git --git-dir=app/.git log -p)", "git --attr-source HEAD show",
    "git -c alias.l='log -p' l", "(cd ../link && git show)",
]  # fmt: skip
SPARES_IT = [
    "git status", "git log --oneline -5", "git log --stat", "git diff --cached --stat", "git diff --name-only main",
    "git show --stat HEAD", "git show -s --format=%H", "git diff src", "git diff --cached src/a.py", "git log -p -- gone.py",
    "git diff main -- src", "git grep -n pay src", "git grep pay -- 'src/*.py'", "(cd src && git grep pay)",
    "git show HEAD:src/a.py", "git cat-file blob HEAD:src/a.py", "git cat-file -t 1a2b3c", "git blame -L 1,5 src/a.py",
    "git archive HEAD src", "git stash", "git stash show --stat", "git add -p src", "git commit -am a", "git branch -v",
]  # fmt: skip


@pytest.fixture(autouse=True)
def repository(app):
    for folder in (".git", "hr", "src"):
        (app / folder).mkdir()
    for name in (".env", "hr/pay.csv", "src/a.py"):
        (app / name).touch()
    (app.parent / "link").symlink_to("app/src")


def test_git_does_not_read_past_a_label():
    assert ran({"tier": "autonomous"} | LABELLED, READS_THE_LABEL + SPARES_IT) == SPARES_IT


def test_without_a_label_it_raises_no_alarm():
    lines = [*READS_THE_LABEL, *SPARES_IT, "git diff > a.patch", "git archive HEAD | tar x -C /tmp/a"]
    assert ran({"tier": "autonomous"}, lines) == lines
