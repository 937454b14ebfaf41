"""What `lint` and `diff` conclude about two command patterns holds for the engine."""

from itertools import product

import pytest

from tipstaff._reading.shell import CommandPattern, read_script
from tipstaff._review.logic.wildcards import CommandShape

PATTERNS = [
    "*", "git *", "git*", "git*push", "git push", "git push *", "git push*", "git p*", "git p* a", "git p* *", "git *a",
    "git * a", "git push a *", "git push a*", "git push -f*", "git push -f *", "git push -f* a", "git push -fu*",
    "git push -fu *", "git * -f*", "* -f*", "*-f*", "* a", "*a", "A=1 git *", "A=* git push*",
]  # fmt: skip
WORDS = ["push", "pull", "a", "b", "-f", "-uf", "-C", "--new", "'push a'", '"$x"', "$x", "p?"]


@pytest.mark.slow
def test_a_pattern_is_said_to_be_within_another_only_where_it_is(app):
    lines = [" ".join(("git", *words)) for count in range(4) for words in product(WORDS, repeat=count)]
    parts = [read_script(line, str(app)).parts[0] for line in (*lines, "A=1 git push", "gitk a", "ls -f a")]
    met, covered = (
        {text: {part for part in parts if test(CommandPattern(text), part, "/")} for text in PATTERNS}
        for test in (CommandPattern.may_match, CommandPattern.covers)
    )
    shapes = {text: CommandShape(text, "/") for text in PATTERNS}
    for inner, outer in product(PATTERNS, repeat=2):
        assert not shapes[inner].met_by(shapes[outer]) or met[inner] <= met[outer], (inner, outer)
        assert not shapes[inner].covered_by(shapes[outer]) or covered[inner] <= covered[outer], (inner, outer)
    assert [text for text in PATTERNS if not covered[text] <= met[text]] == []
    assert shapes["git push a *"].met_by(shapes["git push*"])
    assert shapes["git push -f*"].met_by(shapes["git push *"])
