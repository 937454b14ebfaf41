"""Runs the examples of each page, top to bottom, in a scratch folder.

A block whose first line is a comment with a file's name is written to that file. Any other YAML block must
load as a policy. Python blocks share a namespace, and the `$` lines of console blocks are run.
"""

import ast
import asyncio
import inspect
import os
import re
import subprocess
import sys
from pathlib import Path
from types import ModuleType

import pytest

import tipstaff
from tipstaff._cli import _MODULES
from tipstaff._files.yaml import parse_document
from tipstaff._policy.providers import HOOKS
from tipstaff._policy.settings import PolicySettings

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^(?:(<!-- not run -->)\n+|<!-- file: (\S+) -->\n)?```(\w+)\n(.*?)^```", re.S | re.M)
FILE_NAME = re.compile(r"\A# ([\w./-]+\.\w+)\n")
RUNNABLE = ("yaml", "python", "console")


def blocks(page):
    """The language, the file's name if any, and the text of each block that is run or written."""
    found = [
        (kind, name or next(iter(FILE_NAME.findall(text)), None), text)
        for skip, name, kind, text in BLOCK.findall(page.read_text())
        if not skip
    ]
    return [(kind, name, text) for kind, name, text in found if name or kind in RUNNABLE]


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda page: page.name)
def test_the_examples_run(page, app, monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.syspath_prepend(app)
    monkeypatch.setitem(sys.modules, "example", module := ModuleType("example"))
    for kind, name, text in blocks(page):
        if name:
            (app / name).parent.mkdir(parents=True, exist_ok=True)
            (app / name).write_text(text)
            if name == "tipstaff.yaml":
                tipstaff.Governor.from_file(name, state="memory").close()
        elif kind == "yaml":
            tipstaff.Governor.from_dict(parse_document(text, page.name).data).close()
        elif kind == "python":
            code = compile(text, page.name, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
            if inspect.iscoroutine(pending := eval(code, vars(module))):
                asyncio.run(pending)
        else:
            for line in re.findall(r"^\$ ((?:tipstaff|python|pytest) (?:.*\\\n)*.*)", text, re.M):
                done = subprocess.run(line, shell=True, text=True, capture_output=True, timeout=120)
                assert done.returncode in (0, 1) and "Traceback" not in done.stderr, (
                    line,
                    done.stdout,
                    done.stderr,
                )


def test_every_link_leads_to_a_file_and_every_page_is_listed():
    links = {
        (page.parent / target).resolve()
        for page in PAGES
        for target in re.findall(r"\]\((?!https?:|#)([^)#\s]+)", page.read_text())
    }
    assert [link for link in links if not link.exists()] == []
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if f"{page.name})" not in readme] == []


def test_every_hook_command_policy_key_and_public_name_is_in_the_docs():
    text = "".join(page.read_text() for page in PAGES)
    names = [
        *HOOKS,
        *(f"tipstaff {command}" for command in _MODULES),
        *PolicySettings.model_fields,
        *tipstaff.__all__,
    ]
    assert [name for name in names if not re.search(rf"\b{name}\b", text)] == []
