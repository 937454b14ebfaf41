"""What a search or a listing reaches without naming it as an operand. No line is ever run."""

import pytest

from tests.support.recording import Tools
from tipstaff import Governor


def step(call, session=None, **policy):
    tools = Tools(Governor.from_dict({"tier": "autonomous"} | policy))
    tools.governor.session().scope(**session or {})
    return tools.step(*(("Bash", {"command": call}) if isinstance(call, str) else call))


@pytest.fixture(autouse=True)
def project(app):
    (app / "docs").mkdir()
    for name in (".env", "service_account.json", "a.py"):
        (app / name).touch()


@pytest.mark.parametrize(
    "call",
    [
        "grep -r . --include=.env", "grep -rn x . --include .env.local", "grep -r x docs --incl='.env*'",
        "grep -r x --include=*.py --include=*.env", "grep -r x --include={*.py,.env}", "rg . -g .env",
        "rg -g'**/.env' x", "rg x --glob='*.{py,env}'", "rg x --iglob .ENV", "rg x -g '*.key'", "rg x -g /id_rsa",
        "rg x -g '!*.py' -g '.aws/**'", 'rg x "$d" -g .env',
        ("Grep", {"pattern": ".", "glob": ".env"}),
        ("Grep", {"pattern": ".", "path": "docs", "glob": "*.py,.env"}),
        ("Grep", {"pattern": ".", "path": None, "glob": "!*.md {*.py,.netrc}"}),
        ("grep_search", {"pattern": ".", "path": ".", "include": "*.env"}),
    ],
)  # fmt: skip
def test_a_filter_that_names_a_guarded_file_meets_its_gate(call):
    assert step(call) == "floor"


@pytest.mark.parametrize(
    "call",
    [
        "rg x -g '!.env'", "rg x -g '!{.env,*.key}'", "grep -r x --exclude=.env", "grep -r x . --include='*.py*'",
        "grep -r x --include=*.json", "rg x -g '*'", "rg x -g .env.example", "rg --files -g .env",
        "grep -r x a.py --include=.env", 'rg x -g "$g"', "rg x -g ''",
        ("Grep", {"pattern": ".env", "glob": "*.{js,json}"}),
        ("Grep", {"pattern": ".", "path": ".", "glob": "!.env"}),
        ("Grep", {"pattern": ".", "path": ".", "glob": None}),
        ("Glob", {"pattern": "**/.env", "path": "."}),
    ],
)  # fmt: skip
def test_any_other_filter_passes(call):
    assert step(call) == "ran"


def test_a_filter_meets_an_added_gate_and_leaves_an_allow_alone():
    call = ("Grep", {"pattern": ".", "path": "docs", "glob": "*.csv"})
    assert step(call, safety_gates={"add": [{"path": "./**/*.csv"}]}) == "floor"
    assert step(call, tier="restricted", rules=[{"allow": "Grep(./docs)"}]) == "ran"


def test_a_filter_starts_where_the_tool_does(app):
    (app / "docs" / "inner").mkdir()
    call = ("Grep", {"pattern": ".", "path": "inner", "glob": ".env"})
    assert step(call, tools={"Grep": {"root": "./docs"}}) == "floor"


def test_a_glob_too_large_to_check_is_refused():
    for glob in ("{a,b}" * 40, "a" * 5000):
        assert step(("Grep", {"pattern": ".", "path": ".", "glob": glob})) != "ran"
        assert step(f"rg x -g '{glob}'") != "ran"


def test_a_listing_stays_within_the_scope(app):
    def glob(pattern):
        return "Glob", {"path": "docs", "pattern": pattern}

    outside = ["ls", "ls -R", "ls -R --hide docs", "tree -L 2", "du -a"]
    outside += map(glob, ["/etc/*", "../*", "**/../*", "~/*", "{/etc,a}/*"])
    inside = ["ls -R docs", "du -d 1 docs", "cd docs && tree", "df", "rg x docs -g '*.md'"]
    inside += map(glob, ["**/*.md", f"{app}/docs/**/*.md", "a/../*"])
    scope = {"allowed_paths": ["./docs/**"]}
    assert [call for call in outside + inside if step(call, scope) == "ran"] == inside


def test_an_allow_on_a_folder_does_not_cover_a_glob_that_leaves_it(app):
    tools = Tools(Governor.from_dict({"rules": [{"allow": "Glob(./docs/**)"}], "denial_limit": None}))
    steps = [tools.step("Glob", {"path": "docs", "pattern": each}) for each in ("**/*.md", "../*", "/opt/*")]
    assert steps == ["ran", "default", "default"]


@pytest.mark.parametrize(
    ("guarded", "is_advised"), [(["a.csv"], True), (["a.py"], False), (["a.csv", "b.py"], False)]
)
def test_a_refusal_advises_a_glob_only_if_that_passes(app, guarded, is_advised):
    for name in guarded:
        (app / "docs" / name).touch()
    gates = [{"path": f"./docs/{name}", "named_only": True} for name in guarded]
    check = Governor.from_dict({"tier": "autonomous", "safety_gates": {"add": gates}}).check
    reason = check("Grep", {"pattern": "x"}).reason
    assert "narrower folder" in reason
    assert ("*.py" in reason) == is_advised
    assert (check("Grep", {"pattern": "x", "glob": "*.py"}).verdict == "allow") == is_advised
