"""What a line is read to touch. Labels, scopes, gates and the crossover rule all depend on it."""

import os

import pytest

from tipstaff._errors import LimitError
from tipstaff._reading.shell import read_script


def touched(line):
    def name(place):
        return os.path.relpath(place.target) if place else "?"

    return {
        f"{use.access} {name(use.place)}" + "/" * use.tree + "".join(f" <{name(p)}" for p in use.copy_of)
        for use in read_script(line, os.getcwd()).files
    }


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("grep -e x -A 2 a", {"read a"}),
        ("rg x", {"read ./"}),
        ("unknown --flag a", {"read a"}),
        ("ls d; echo a", set()),
        ("cat a > b", {"read a", "write b <a"}),
        ("sort < a | gzip | tee b", {"read a", "write b <a"}),
        ('x=$(cat a); echo "$x" >> b', {"read a", "write b <a"}),
        ("cat a > b; cp b c", {"read a", "write b <a", "read b", "write c <b <a"}),
        ("cp a d", {"read a", "write d/a <a"}),
        ("cp -r d e", {"read d/", "write e/ <d"}),
        ("mv a b", {"read a", "write a", "write b <a"}),
        ("tar czf t.tgz -C d .", {"read d/", "write t.tgz <d"}),
        ("zip -r z.zip d", {"read d/", "write z.zip <d"}),
        ("sed -i s/x/y/ a", {"read a", "write a"}),
        ("rm -r d", {"write d/"}),
        ("cat d/*", {"read d/*", "read d/f"}),
        ('cat "$f"', {"read ?", "read …"}),
        ("(cd d); cat a", {"read a"}),
        ("git -C d add f; cat a", {"read d/f", "read a"}),
        ("ssh host.example cat a", set()),
    ],
)
def test_files(app, line, expected):
    (app / "d").mkdir()
    (app / "d" / "f").touch()
    (app / "a").touch()
    assert touched(line) == expected


@pytest.mark.parametrize(
    ("line", "urls", "uses_network"),
    [
        ("curl -H 'a: b' -o f https://a.example/x", ("https://a.example/x",), True),
        ('curl "https://a.example/$p" "https://a.example$p"', ("https://a.example/…", None), True),
        ("scp f me@a.example:b; nc b.example 1", ("a.example", "b.example"), True),
        ("git clone git@a.example:b.git", ("a.example",), True),
        ("echo > /dev/tcp/a.example/1", ("a.example",), True),
        ("unknown https://a.example", ("https://a.example",), True),
        ("python -m pip install x; git push", (), True),
        ("$program", (None,), True),
        ("git status; echo https://a.example; rsync -a a b", (), False),
    ],
)
def test_network(app, line, urls, uses_network):
    script = read_script(line, str(app))
    assert (script.urls, script.uses_network) == (urls, uses_network)


def test_fetching_is_told_from_sending(app):
    sending = ["curl -d a U", "curl -H 'a: b' U", "wget --post-data=a U", "echo a | nc U 1", "scp a U:"]
    fetching = ["curl -sL U | jq .", "wget -O a U", "git clone https://U/a", "scp U:a ."]
    assert [line for line in sending + fetching if read_script(line, str(app)).sends_data] == sending


@pytest.mark.parametrize(
    ("line", "after"),
    [
        ("cd a && make", "a"),
        ("mkdir a && cd a", "a"),
        ("cd a; cd -", "."),
        ("pushd a; popd", "."),
        ("(cd a); sh -c 'cd a'; cd a | cat", "."),
        ("cd $x", None),
        ("make || cd a", "a ."),
        ("cd gone", "gone ."),
    ],
)
def test_where_the_shell_stands_afterwards(app, line, after):
    if "mkdir" not in line:
        (app / "a").mkdir()
    folders = after and "\0".join(str(app / name) for name in after.split())
    assert read_script(line, str(app)).folder_after == folders


@pytest.mark.parametrize(
    ("line", "limit"),
    [
        ("é" * (128 * 1024 + 1), "256 KB"),
        ("a | " * 200 + "a", "200 stages"),
        ("$(" * 5000, "40 levels"),
        ("sudo " * 5000 + "ls", "40 levels|more work"),
        ("echo " + "{a,b}" * 40, "more work"),
        ("".join(f"f{n}() {{ f{n + 1}; f{n + 1}; }}; " for n in range(30)) + "f0", "more work"),
        ("a;" * 10_001, "10,000 commands and file names"),
        ("cat" + " a" * 10_000, "10,000 commands and file names"),
        ("for a in" + " b" * 60 + "; do " + "a;" * 170 + "done #" + "." * 9000, "10,000 commands"),
        ("echo " + "$a" * 110_000, "more work"),
    ],
    ids=["length", "stages", "nesting", "wrappers", "braces", "calls", "commands", "files", "loop", "steps"],
)
def test_a_line_past_a_limit_is_refused(app, line, limit):
    with pytest.raises(LimitError, match=limit):
        read_script(line, str(app))


def test_a_line_at_the_limit_is_read_and_the_text_of_a_heredoc_does_not_count(app):
    assert len(read_script("cat" + " a" * 9_999, str(app)).files) == 9_999
    for start in ("cat > a.sh <<'END'", "cat > a.sh <<END", "python - <<'END'"):
        assert read_script(f"{start}\n" + "a | b; c d\n" * 23_000 + "END", str(app)).parts


def test_a_long_mix_of_operators_is_read_whole(app):
    assert len(read_script("a | b | c || " * 1000 + "a | " * 199 + "d", str(app)).parts) == 3200
