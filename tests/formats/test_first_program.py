"""The samples are never edited: what a program could do with the first release, it can do with every later one."""

import re
import runpy
from pathlib import Path

import pytest

HERE = Path(__file__).parent


@pytest.mark.slow
def test_a_program_for_the_first_release_prints_what_it_did_then(app, capsys):
    runpy.run_path(str(HERE / "program-v1.py"))
    assert capsys.readouterr().out == (HERE / "program-v1.txt").read_text()


def parts(line):
    """A line of the public surface: its name, its parameters in order, and those that go by name."""
    if line.startswith("$ "):
        name, *flags = line.split(" --")
        return name, [], set(flags)
    name, _, parameters = line.removesuffix(")").partition("(")
    ordered, _, named = parameters.partition("*, ")
    return name + "()" * line.endswith(")"), re.findall(r"[^, ]+", ordered), set(re.findall(r"[^, ]+", named))


def broken(before, now):
    offered = {name: rest for name, *rest in map(parts, now)}

    def is_kept(name, ordered, named):
        if name not in offered:
            return False
        ordered_now, named_now = offered[name]
        added = {*ordered_now[len(ordered) :], *named_now - named}
        is_optional = name.startswith("$ ") or all("=" in each for each in added)
        return ordered_now[: len(ordered)] == ordered and named <= named_now and is_optional

    return [line for line in before if not is_kept(*parts(line))]


def test_every_name_parameter_and_flag_of_the_first_release_is_still_offered():
    before, now = (HERE / "public-api-v1.txt").read_text(), (HERE.parent / "public_api.txt").read_text()
    assert broken(before.splitlines(), now.splitlines()) == []


@pytest.mark.parametrize(
    ("before", "now"),
    [
        ("f(a)", "g(a)"),
        ("f(a, b=1)", "f(a, c=1, b=1)"),
        ("f(a, b=1)", "f(a, b=2)"),
        ("f(a, b=1)", "f(a, *, b=1)"),
        ("f(a)", "f(a, *, b)"),
        ("$ tipstaff log --all --json", "$ tipstaff log --json"),
    ],
)
def test_each_kind_of_break_is_seen(before, now):
    assert broken([before], [now]) == [before]
