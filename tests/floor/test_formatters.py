"""A formatter writes the paths that it is given. No line is ever run."""

from pathlib import Path

import pytest

from tests.support.cli_run import tipstaff
from tipstaff import Governor

NAMING = [
    "black migrations/0001.py", "black -l 100 migrations", "python -m black migrations/*.py", "isort migrations",
    "uv run ruff format migrations/0001.py", "ruff check --fix ../shared/lib.py", "black ../shared",
    ".venv/bin/ruff -q check ../shared --fix-only", "cd migrations && ruff format", "eslint --fix migrations/a.js",
    "npx prettier --write migrations/a.js", "npx prettier -w 'migrations/**/*.js'", "gofmt -l -w migrations/a.go",
    "cargo fmt -- migrations/a.rs", ".venv/bin/autopep8 -ri migrations", "node_modules/.bin/biome check --write ../shared",
    "rustfmt migrations/a.rs", "clang-format -i migrations/a.c", "find migrations -name '*.py' | xargs black",
]  # fmt: skip
SWEEPING = [
    "black .", "ruff format", "ruff check --select I --fix", "isort --profile black .", "npx prettier --write .",
    "npx prettier --write '**/*.py'", "cd src && black ..",
]  # fmt: skip
HARMLESS = [
    "black --check migrations", "black --diff ../shared", "ruff format --check .", "ruff check migrations",
    "ruff check --fix --diff .", "isort -c migrations", "npx prettier --check .", "eslint --fix-dry-run migrations",
    "gofmt -l migrations", "cargo fmt --check", "cargo test fmt", "black --version", "ruff help format", "black -",
    "black src", "ruff format src/a.py && python src/a.py && git diff", "black src --exclude migrations",
    "black --config ../shared/pyproject.toml src", "eslint --fix .", "gofmt -w .", "cargo fmt",
]  # fmt: skip


@pytest.fixture
def coding(app):
    for name in (
        ".git/hooks/a.py",
        ".claude/settings.json",
        "src/a.py",
        "migrations/0001.py",
        "../shared/lib.py",
    ):
        (app / name).parent.mkdir(parents=True, exist_ok=True)
        (app / name).write_text("{}")
    assert tipstaff("init", "--preset", "coding").code == 0
    policy = Path("tipstaff.yaml")
    preset = policy.read_text().replace("&shown [", "&shown [../shared/**, ")

    def verdicts(lines, gate=None):
        gates = f"safety_gates: {{add: [{{path: ./migrations/**, {gate}}}, {{path: ../shared/**, {gate}}}]}}"
        policy.write_text(preset + (gates if gate else ""))
        check = Governor.from_file(policy).check
        return {line: check("Bash", {"command": line}).verdict for line in lines}

    return verdicts


def test_a_gate_on_writing_stops_a_formatter_that_would_change_the_file(coding):
    expected = dict.fromkeys(NAMING + SWEEPING, "deny") | dict.fromkeys(HARMLESS, "allow")
    assert coding(expected, "access: write") == expected


def test_named_only_lets_a_formatter_sweep_past(coding):
    expected = dict.fromkeys(NAMING, "deny") | dict.fromkeys(SWEEPING, "allow")
    assert coding(expected, "access: write, named_only: true") == expected


def test_a_default_gate_stops_only_a_formatter_that_names_its_file(coding):
    expected = dict.fromkeys(SWEEPING + HARMLESS, "allow")
    expected |= dict.fromkeys(["npx prettier --write tipstaff.yaml", "black .git/hooks/a.py"], "deny")
    assert coding(expected) == expected


def test_only_covers_no_formatter(app):
    check = Governor.from_dict({"rules": [{"allow": "*", "only": {"writes": ["/**"]}}]}).check
    assert {check("Bash", {"command": line}).verdict for line in NAMING + SWEEPING + HARMLESS} == {"ask"}
