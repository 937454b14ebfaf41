"""What test modules share lives in `tests/support/`, or in a module beside them that holds no tests."""

import ast
from pathlib import Path

import pytest

TESTS = Path(__file__).parent


def imported_test_modules(source):
    names = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            names += [f"{node.module or ''}.{alias.name}" for alias in node.names]
    return [name for name in names if any(part.startswith("test_") for part in name.split("."))]


def test_nothing_imports_from_a_test_module():
    found = {str(file): imported_test_modules(file.read_text()) for file in TESTS.rglob("*.py")}
    assert {file: names for file, names in found.items() if names} == {}


@pytest.mark.parametrize(
    "line",
    [
        "from tests.a.test_b import c",
        "from tests.a import test_b",
        "import tests.test_b",
        "from . import test_b",
    ],
)
def test_each_form_of_such_an_import_is_seen(line):
    assert imported_test_modules(f"def helper():\n    {line}")
