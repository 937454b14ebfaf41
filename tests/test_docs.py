"""Runs the examples of each page, top to bottom, in a scratch folder, and looks for what the docs leave out.

- A block whose first line is a comment with a file's name, or that follows `<!-- file: NAME -->`, is written to
  that file. Any other YAML block must load as a policy.
- Python blocks share a namespace. A comment that ends in `prints TEXT` must be true.
- Each `$` line of a console block must exit with 0, unless the block follows `<!-- exit: 0 1 -->`, with one code
  for each command. Output that is shown under it must be all that it prints, but for `...`. Times and hex ids
  may differ, and the scratch folder is `/app`.
- A block that follows `<!-- not run -->` is skipped.
"""

import ast
import asyncio
import inspect
import os
import re
import sys
from importlib import import_module
from pathlib import Path
from types import ModuleType

import pytest

import tipstaff
from tests.contract.driver import FRAMEWORKS
from tests.support import documented
from tests.support.pages import PAGES, ROOT, anchors, blocks, check, commands, unprinted
from tests.support.slow import slow_except
from tipstaff._files.yaml import parse_document
from tipstaff._policy.providers import HOOKS
from tipstaff._policy.settings import PolicySettings

TEXTS = {str(page.relative_to(ROOT)): page.read_text() for page in PAGES}
EXAMPLES = {page: [block for block in blocks(text) if block.is_run] for page, text in TEXTS.items()}
RUN = [page for page in EXAMPLES if EXAMPLES[page]]
# Each `$` line starts an interpreter, so a page with two or more is slow.
QUICK = [page for page in RUN if sum(f"\n{block.text}".count("\n$ ") for block in EXAMPLES[page]) < 2]
GUIDES = [text for page, text in TEXTS.items() if page != "CONTRIBUTING.md"]
# The page and heading that describe the keys directly under each place. Elsewhere only a YAML example counts.
REFERENCE = {
    "": ("policy.md", "The policy file"),
    "rules": ("policy.md", "Rules"),
    "agents.*": ("policy.md", "Agents"),
    "skills.*": ("skills.md", "Skills declare tools"),
    "plugins.*": ("skills.md", "Plugins"),
    "tools.*": ("profiles.md", "Tool profiles"),
    "classification": ("classification.md", "Classification: labels"),
    "org": ("org.md", "The policy's `org:` section"),
}


@pytest.fixture(autouse=True)
def openai_tracing():
    """A page switches it off for the whole process. Other tests read spans, with no exporter."""
    yield
    if agents := sys.modules.get("agents"):
        agents.set_trace_processors([])
        agents.set_tracing_disabled(False)


@pytest.mark.filterwarnings("ignore:.*a restart refills")
@pytest.mark.parametrize("page", slow_except(RUN, "README.md", *QUICK))
def test_the_examples_run(page, app, monkeypatch, capsys):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("PYTHONUNBUFFERED", "1")  # Keeps output and errors in the order that a terminal shows.
    monkeypatch.syspath_prepend(app)
    monkeypatch.setitem(sys.modules, "example", module := ModuleType("example"))
    for block in EXAMPLES[page]:
        if block.file:
            (app / block.file).parent.mkdir(parents=True, exist_ok=True)
            (app / block.file).write_text(block.text)
            if block.file == "tipstaff.yaml":
                tipstaff.Governor.from_file(block.file, state="memory").close()
        elif block.kind == "yaml":
            tipstaff.Governor.from_dict(parse_document(block.text, page).data).close()
        elif block.kind == "python":
            code = compile(block.text, page, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
            if inspect.iscoroutine(pending := eval(code, vars(module))):
                asyncio.run(pending)
            assert unprinted(block.text, capsys.readouterr().out) == []
        else:
            for command in commands(block):
                check(command)


@pytest.mark.parametrize("page", TEXTS)
def test_every_link_leads_to_a_file_and_a_heading(page):
    for name, heading in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", TEXTS[page]):
        target = (ROOT / page).parent / name if name else ROOT / page
        assert target.exists(), name
        assert not heading or heading in anchors(target.read_text()), f"{name}#{heading}"


def test_the_readme_lists_every_page():
    assert [page for page in list(TEXTS)[1:] if f"({page})" not in TEXTS["README.md"]] == []


def test_every_policy_key_is_in_an_example_or_its_reference():
    policies = [policy for text in GUIDES for policy in documented.policies(text)]
    about = {
        place: documented.section(TEXTS[f"docs/reference/{page}"], heading)
        for place, (page, heading) in REFERENCE.items()
    }
    unset = [key for key in documented.keys(PolicySettings) if not documented.sets_key(policies, key)]
    assert [
        key for key in unset if not documented.names_key(about.get(key.rpartition(".")[0], ""), key)
    ] == []


def test_every_command_is_written_as_code():
    names = documented.command_names()
    assert [name for name in names if not any(documented.names_command(text, name) for text in GUIDES)] == []


def test_every_hook_is_written_as_code():
    assert set(HOOKS) - documented.python_names("\n".join(GUIDES)) == set()


@pytest.mark.parametrize(
    "package",
    ["tipstaff", "tipstaff.integration", *(f"tipstaff_{name}" for name in FRAMEWORKS)],
)
def test_every_public_name_is_written_as_code_on_a_page_that_names_its_package(package):
    written = documented.python_names("\n".join(text for text in GUIDES if package in text))
    assert set(import_module(package).__all__) - written == set()
