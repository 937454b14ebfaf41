"""The two pages print exactly what they say that they do."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.cli_run import tipstaff
from tests.support.review import write

DOCS = Path(__file__).parents[2] / "docs"


@pytest.mark.parametrize(("page", "codes"), [("rollout.md", [0, 0, 0, 0, 1, 1, 0]), ("checking.md", [0])])
def test_each_command_prints_what_the_page_shows(page, codes, app, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    ended = []
    for kind, text in re.findall(r"^```(\w+)\n(.*?)^```", (DOCS / page).read_text(), re.S | re.M):
        if name := re.match(r"# (\S+\.\w+)\n", text):
            write(name[1], text)
        for command in text.split("$ ")[1:] if kind == "console" else ():
            line, _, shown = command.partition("\n")
            program, *words = shlex.split(line)
            if program == "python":
                subprocess.run([sys.executable, *words], check=True)
            else:
                ran = tipstaff(*words)
                assert ran.out == shown
                ended.append(ran.code)
    sys.modules.pop("shop", None)
    assert ended == codes
