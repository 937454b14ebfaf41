import os
import unicodedata
from pathlib import PurePosixPath

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.recording import Tools
from tipstaff import Governor, PolicyError
from tipstaff._reading.glob import Glob
from tipstaff._reading.paths import PathPattern, Place, locate, locate_plain


def step(rules, path, tool="Edit", **policy):
    return Tools(Governor.from_dict({"rules": rules, **policy})).step(tool, {"file_path": path})


def denies(pattern, path):
    return step([{"deny": f"Edit({pattern})"}], path, tier="autonomous") == "deny"


def allows(pattern, path):
    return step([{"allow": f"Edit({pattern})"}], path) == "ran"


@pytest.mark.parametrize(
    ("pattern", "inside", "outside"),
    [
        (
            "./docs/**",
            ["docs", "docs/a", "docs/a/.b", "x/../docs//a/"],
            ["docs2/a", "docs/../a", "/usr/docs/a"],
        ),
        ("docs/", ["docs", "docs/a/b"], ["doc"]),
        ("./docs/*", ["docs/a", "docs/.a"], ["docs", "docs/a/b"]),
        ("./**/*.py", ["a.py", "a/b/.c.py", "a\nb/c.py"], ["a.pyc", "../a.py"]),
        ("./a/**/b", ["a/b", "a/x/y/b"], ["a/xb", "ab"]),
        ("./*/keys/**", ["a/keys", "a/keys/b/c"], ["keys/a", "a/b/keys/c", "a/keystore"]),
        ("./**.pem", ["a.pem", "a/b.pem"], ["a.pem2"]),
        ("./v?.txt", ["v1.txt", "vé.txt"], ["v10.txt", "v/.txt"]),
        ("./*.{md,rst}", ["a.md", "a.rst"], ["a.txt"]),
        ("./app/[id]/*", ["app/[id]/page"], ["app/x/page"]),
        ("./a+b (1)/*.c++", ["a+b (1)/x.c++"], ["aab (1)/x.c++", "a+b (1)/x.cc"]),
        ("~/notes/**", ["~/notes/a", "$HOME/notes/a", "${HOME}/notes/a"], ["notes/a", "$HOMEX/notes/a"]),
        ("$HOME/notes/**", ["../../home/u/notes/a"], ["~/notes/../a"]),
        ("//srv/data/**", ["/srv/data/a", "//srv/data/a", "/../srv/data/a"], ["srv/data/a"]),
        ("../shared/*", ["../shared/a"], ["shared/a"]),
    ],
)
def test_a_pattern_means_the_same_to_allow_and_deny(app, pattern, inside, outside):
    expected = dict.fromkeys(inside, (True, True)) | dict.fromkeys(outside, (False, False))
    assert {path: (allows(pattern, path), denies(pattern, path)) for path in expected} == expected


@pytest.mark.parametrize(
    ("pattern", "path"),
    [
        ("./secret/**", "SECRET/a"),
        ("./*.PEM", "a.pem"),
        ("./café/**", unicodedata.normalize("NFD", "CAFÉ/a")),
        ("./secret/**", "\u017fec\u200dret/a"),
        ("./secret", "secret/a/b"),
        ("./key[0-9]", "key7"),
        ("./secret/**", " secret/a"),
        ("./secret/a", "'secret/a'"),
        ("/srv/secret/**", "file:///srv/%73ecret/a"),
        ("./secret/**", "~/../secret/a"),
        ("./secret/**", "$HOME/../secret/a"),
        ("./secret/**", "a\0b"),
        ("./secret/**", "\ud800"),
        ("./secret/**", 7),
    ],
)
def test_a_path_that_some_tool_or_volume_would_match_is_denied_and_not_allowed(app, pattern, path):
    assert (allows(pattern, path), denies(pattern, path)) == (False, True)


def test_deny_matches_a_link_or_its_target_and_allow_needs_the_target(app):
    (app / "docs").mkdir()
    (app / "docs/out").symlink_to("../secret")
    assert [denies("./docs/**", "docs/out/a"), denies("./secret/**", "docs/out/a")] == [True, True]
    assert [allows("./docs/**", "docs/out/a"), allows("./secret/**", "docs/out/a")] == [False, True]


def test_deny_matches_a_link_that_is_reached_through_another(app):
    (app / "secret").mkdir()
    (app / "secret/key").symlink_to("/srv/key")
    (app / "door").symlink_to("secret")
    assert denies("./secret/*", "door/key")


def test_links_in_the_fixed_part_are_resolved_on_every_call(app):
    tools = Tools(Governor.from_dict({"rules": [{"allow": "Edit(./current/**)"}]}))
    steps = []
    for release in ("v1", "v2"):
        (app / "current").unlink(missing_ok=True)
        (app / "current").symlink_to(release)
        steps.append([tools.step("Edit", {"file_path": f"{name}/a"}) == "ran" for name in ("v1", "v2")])
    assert steps == [[True, False], [False, True]]


def test_both_meanings_of_climbing_out_of_a_link_count(app):
    (app / "docs/deep").mkdir(parents=True)
    (app / "link").symlink_to("docs/deep")
    path = "link/../a"
    assert [denies("./docs/*", path), denies("./a", path)] == [True, True]
    assert [allows("./docs/*", path), allows("./a", path), allows("./**", path)] == [False, False, True]


def test_a_folder_named_like_the_home_cannot_lead_elsewhere(app):
    (app / "~").symlink_to("secret")
    assert (allows("~/**", "~/a"), denies("./secret/**", "~/a")) == (False, True)


def test_a_loop_of_links_is_in_doubt(app):
    (app / "loop").symlink_to("loop")
    assert (allows("./**", "loop/a"), denies("./other/**", "loop/a")) == (False, True)


@pytest.mark.parametrize("path", [".env\0.txt", "\ud800/../.env", "./" * 3000 + ".env"])
def test_an_unreadable_spelling_does_not_pass_a_safety_gate(app, path):
    assert step([], path, tool="Read", tier="autonomous") in ("floor", "error")


def test_long_content_in_an_argument_named_file_is_no_error(app):
    assert Tools(Governor.from_dict({"tier": "autonomous"})).step("upload", {"file": "QUJD/" * 5000}) == "ran"


def test_a_folder_that_is_taken_whole_meets_a_deny_inside_it(app):
    rules = [{"deny": "*", "when": {"source_path": {"path": ["./a/b/key", "./x/*/key", "./**/*.pem"]}}}]
    tools = Tools(Governor.from_dict({"tier": "autonomous", "rules": rules, "denial_limit": None}))
    expected = {"a": "deny", "A/b": "deny", "x/y": "deny", "a/c": "ran", "x/y/z": "ran", "build": "ran"}
    moved = {
        name: tools.step("move_file", {"source_path": name, "destination_path": "z"}) for name in expected
    }
    assert moved == expected
    assert tools.step("list_it", {"source_path": "a"}) == "ran"


def test_a_file_moved_into_a_folder_keeps_its_name(app):
    tools = Tools(Governor.from_dict({"tier": "autonomous"}))
    steps = [
        tools.step("move_file", {"source_path": name, "destination_path": "~"}) for name in ("a", "x/.bashrc")
    ]
    assert steps[0] == "ran" != steps[1]


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [
        ("./*\udccd", "not a path|Unicode|unicode"),
        ("./*/../a", "after a wildcard"),
        ("$PWD/a", "only \\$HOME"),
        (".\\docs\\**", "backslash"),
    ],
)
def test_a_pattern_that_could_never_match_is_an_error(app, pattern, cause):
    with pytest.raises(PolicyError, match=cause):
        Governor.from_dict({"rules": [{"deny": "Edit", "when": {"file_path": {"path": pattern}}}]})


def test_many_stars_do_not_backtrack():
    path = "/" + "a" * 4000
    assert not PathPattern("/" + "*a" * 40 + "*b*a").may_match(Place("/b" + path[1:], "/b" + path[1:]), "/")


@pytest.fixture(scope="module")
def maze(tmp_path_factory):
    folder = tmp_path_factory.mktemp("maze").resolve()
    (folder / "a/b").mkdir(parents=True)
    (folder / "f").touch()
    for name, target in {
        "l": "a/b",
        "a/l": "..",
        "a/b/l": folder / "a",
        "m": "l/../l",
        "a/m": "gone/x",
    }.items():
        (folder / name).symlink_to(target)
    return str(folder)


@given(st.lists(st.sampled_from(["a", "b", "f", "l", "m", "..", ".", "", "new"]), min_size=1, max_size=8))
def test_the_target_is_where_the_system_would_arrive(maze, segments):
    text = "./" + "/".join(segments)
    place = locate(text, maze)
    assert locate_plain(text[2:], maze) in (None, place)
    assert place.target == os.path.realpath(f"{maze}/{text}")
    assert os.path.realpath(os.path.normpath(f"{maze}/{text}")) in (place.target, *place.others)


def slowly_matches(globs, names):
    if not globs:
        return not names
    if globs[0] == "**":
        return any(slowly_matches(globs[1:], names[skip:]) for skip in range(len(names) + 1))
    return bool(names) and PurePosixPath(names[0]).match(globs[0]) and slowly_matches(globs[1:], names[1:])


@given(
    st.lists(st.sampled_from(["**", "*", "a", "a*", "*b", "?", "*a*b"]), min_size=1, max_size=4),
    st.lists(st.sampled_from(["a", "b", "ab", ".b", "aab"]), min_size=1, max_size=4),
)
def test_a_glob_agrees_with_a_slow_model(globs, names):
    assert Glob("/".join(globs)).matches("/".join(names)) == slowly_matches(globs, names)
