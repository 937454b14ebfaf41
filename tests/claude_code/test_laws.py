"""No deny comes out weaker and no allow wider, against git's own matcher and a model of the one for commands."""

import random
import re
import subprocess
from itertools import product

import pytest

from tests.support.imported import imported
from tests.support.slow import slow_except

NAMES = ["a", "b", "ab", "a.x", "[a]"]
PIECES = ["a", "b", "*", "**", "a*", "*.x", "?", "[ab]", "[!a]", "**.x", "\\[a\\]", "{a,b}"]
PATHS = ["/".join(names) for depth in (1, 2, 3) for names in product(NAMES, repeat=depth)]
WORDS = ["a", "b", "ab", "-f", "a/b", "'a b'"]
STARRED = ["*", "*", "a*", "*b", "a*b", "-*"]
LINES = [" ".join(line) for count in range(4) for line in product(["tool", "toolb"], *[WORDS] * count)]


def ignored_by_git(app, pattern):
    (app / ".gitignore").write_text(pattern + "\n")
    command = ["git", "check-ignore", "--no-index", "--stdin"]
    return subprocess.run(command, input="\n".join(PATHS), text=True, capture_output=True).stdout.split()


@pytest.mark.parametrize("seed", slow_except(range(25), 0, 1, 2))
def test_paths(app, seed):
    chance = random.Random(seed)
    pattern = chance.choice(["", "", "/"]) + "/".join(chance.choices(PIECES, k=chance.randint(1, 3)))
    subprocess.run(["git", "init", "-q"], check=True)
    matched = ignored_by_git(app, pattern)
    denying = imported(deny=[f"Edit({pattern})"])
    assert [path for path in matched if denying.verdict(f"Write {path}") != "deny"] == []
    allowing = imported(allow=[f"Edit({pattern})"])
    # Claude Code takes `a/**` for `a` itself too.
    matched += ignored_by_git(app, re.sub(r"\A/?(.*?)(/\*\*)+\Z", r"/\1", pattern))
    assert [
        path for path in PATHS if path not in matched and allowing.verdict(f"Write {path}") == "allow"
    ] == []


def matches(pattern, line):
    if pattern.count("*") == 1 and pattern.endswith(" *") and line == pattern[:-2]:
        return True
    return re.fullmatch(".*".join(map(re.escape, pattern.split("*"))), line) is not None


@pytest.mark.parametrize("seed", slow_except(range(25), 0, 1, 2))
def test_commands(app, seed):
    chance = random.Random(seed)
    words = chance.choices(WORDS + STARRED, k=chance.randint(0, 3))
    pattern = " ".join([chance.choice(["tool", "tool", "tool*", "*b"]), *words])
    lines = {line: matches(pattern, line) for line in LINES}
    denying = imported(deny=[f"Bash({pattern})"])
    assert [line for line in lines if lines[line] and denying.verdict(f"Bash {line}") != "deny"] == []
    allowing = imported(allow=[f"Bash({pattern})"])
    # Quotes change the text, and not the command.
    others = [line for line in lines if not (lines[line] or matches(pattern, line.replace("'", "")))]
    assert [line for line in others[::3] if allowing.verdict(f"Bash {line}") == "allow"] == []
