"""An allow covers only what is certain, and a deny meets whatever might be. No line is ever run."""

import pytest

from tests.support.shell_rules import allowing, denying, ran
from tipstaff import Governor, PolicyError

ALLOWED = ["ls *", "cd:*", "echo *", "grep *", "find *", "git *", "sed *", "export *", "env *", "timeout *", "xargs *",
           "sudo apt-get *", "cat docs/*", "FOO=* make", "npm run test:*", "> ./out/**", "read *"]  # fmt: skip


def test_an_allow_covers_its_command_in_every_plain_form(app):
    (app / "out").mkdir()
    lines = [
        "/bin/ls -l", "timeout 5 nice ls", "env LANG=C ls", "sh -c 'ls | grep a'", "bash <<E\nls\nE", "x=ls; $x",
        "ls | xargs -0 grep a", "find . -exec grep a {} +", "git --no-pager log", "sudo apt-get update",
        "cat docs/a.md", "FOO=1 make", "npm run test -- -x", "for f in a b; do echo $f; done", "export a=1; ls",
        "ls > out/a 2>> out/b", "cd out && ls > a", "ls &> /dev/null", "sed -n 1,5p a", "echo $((1 + 2))",
    ]  # fmt: skip
    assert ran(allowing(*ALLOWED), lines) == lines


def test_nothing_else_rides_on_an_allow(app):
    (app / "out").mkdir()
    (app / "out" / "link").symlink_to("../a")
    lines = [
        "sudo ls", "./ls", "/tmp/ls", "PATH=x ls", "PATH=x; ls", "export PATH=x; ls", "read PATH; ls", "LS",
        "for PATH in x; do ls; done", "LD_PRELOAD=x ls", "env LD_PRELOAD=x ls", "env make", "timeout 5 make",
        "env -i -S make", "env -u A -S 'make a'",
        "ls | xargs rm", "timeout2 5 ls", "./env ls", "bash --rcfile x -c ls", "bash x.sh", 'sh -c "ls $x"',
        "git -c core.pager=x status", "git rebase -x make", "git fetch --upload-p=x", "git submodule foreach x",
        "find . -exec rm {} +", "find . -delete", "find . -fprint a", "find . $(ls)", "sed '1e make' a",
        "ls() { echo; }; ls", "alias ls=make", "cat docs/../a", "cat docs/a b", "cat $f", "npm run tests",
        "ls > a", "ls > out/../a", "ls > out/link", "ls > out/$f", "cd out; cd ..; ls > a", "ls || cd out; ls > a",
        "cd out/none; ls > a", "ls > /dev/tcp/host.example/1", "ls || x=ls; $x", "x='a[$(make)]'; echo $((x))",
        "x=$(ls); echo $((x))", "echo ${x@P}", "echo &>/dev/null make", "echo $'\\' ; make #'", "ls 'a", "", "ls\0",
    ]  # fmt: skip
    assert ran(allowing(*ALLOWED), lines) == []


def test_an_option_that_makes_a_viewer_write_must_be_spelt_out(app):
    lines = ["sort a", "git log -3", "sort -ro b a", "sort --out=b a", "git log --output=b", "tree -o b"]
    assert ran(allowing("sort *", "git log *", "tree *"), lines) == lines[:2]
    assert ran(allowing("sort -o *"), ["sort -o b a"]) == ["sort -o b a"]


def test_a_deny_sees_through_to_its_command(app):
    lines = [
        "sudo -u me git push", "env -i A=1 nohup git push", "echo a | xargs git push", "find . -exec git push \\;",
        "git -c a=b --no-pager push", "GIT push", "g\\it 'pu'sh", "git {push,a}", "git pus?", "eval git push",
        "x=push; git $x", "git $x", "$(cat f)", "f() { git push; }", "echo git push | sh", "uv run git push",
        "ssh host.example git push", "docker exec c git push", "trap 'git push' EXIT", "git -c alias.p=push p",
        "python -c \"import os; os.system('git push')\"", "x=status; a && x=push; git $x", "git 'push",
        "x=status; while a; do git $x; x=push; done", "git submodule foreach git push", "ls | xargs git",
    ]  # fmt: skip
    assert ran(denying("git push *"), lines) == []


def test_a_deny_leaves_other_commands_alone(app):
    lines = [
        "git pushd", "git commit -m push", "git stash push", "git log $x", "x=status; git $x", "man git push",
        "[[ -f a && -f b ]] && ((n++))", "$VENV/bin/python a.py", 'eval "$(pyenv init -)"', "ls # git push",
    ]  # fmt: skip
    assert ran(denying("git push *"), lines) == lines


def test_a_deny_takes_options_in_any_order(app):
    lines = ["rm -fr a", "rm a -r -f", "rm -vrf a", "rm -r a"]
    assert ran(denying("rm -rf *"), lines) == ["rm -r a"]
    assert ran(denying("git push --force *"), ["git push origin --force", "git push origin"]) == [
        "git push origin"
    ]


def test_a_deny_on_redirects(app):
    assert ran(denying("> ./src/**"), ["ls > src/a", "cd src && ls >> a", "ls > $f", "ls > a"]) == ["ls > a"]


@pytest.mark.parametrize("pattern", ["git 'a", "curl * | sh", "ls > a", ">"])
def test_a_pattern_that_can_never_match_is_an_error(app, pattern):
    with pytest.raises(PolicyError, match="pattern"):
        Governor.from_dict({"rules": [{"deny": "Bash", "when": {"command": {"command": pattern}}}]})


@pytest.mark.parametrize(
    ("pattern", "met", "spared"),
    [
        (
            "git push --force*",
            ["git push --force origin main", "git push origin --force-with-lease", "git -C a push --force b"],
            ["git push origin main", "git pull --force a"],
        ),
        (
            "*--no-verify*",
            ["git commit --no-verify -m a", "sudo git push --no-verify", "git commit $flags"],
            ["git commit -m a", "ls *.py", "git commit -m \"$(cat <<'E'\na\nE\n)\""],
        ),
        ("git push*", ["git push origin main", "GIT --new a push b", "git $x b"], ["git stash push a"]),
        ("git*push", ["git push", "git -C a push", "GIT subtree push"], ["git push origin", "gh push"]),
        ("git*push*main", ["git push origin main"], ["git push main origin"]),
        ("* --force*", ["npm i --force a", "git push a --force-with-lease b"], ["npm i a--force"]),
        ("rm -rf*", ["rm -rf a b", "rm a -fr", "rm -rfv a"], ["rm -r a"]),
        ("rm -rf /*", ["rm -rf /tmp/a b", "rm -fr /tmp/a b"], ["rm -rf a b"]),
        ("*DROP TABLE*", ["psql -c 'DROP TABLE a' db"], ["psql -c 'select 1'"]),
        ("ship destroy*prod*", ["ship destroy a prod b", "ship --as me destroy a prod"], ["ship plan prod"]),
        ("cat *.pem", ["cat a b.pem"], ["cat b.pem a"]),
        ("HUSKY=0 *", ["HUSKY=0 git commit", "env HUSKY=0 git commit"], ["HUSKY=1 git commit"]),
    ],
)
def test_in_a_deny_a_star_joined_to_a_word_reaches_later_words(app, pattern, met, spared):
    assert ran(denying(pattern), met + spared) == spared


def test_in_an_allow_it_stays_within_its_word(app):
    assert ran(allowing("git push*", "cat *.md"), ["git push", "git push a", "cat a b.md"]) == ["git push"]
