"""Lint says of an open wrapper what the engine does with it. No line is ever run."""

import pytest

from tests.support.cli_run import tipstaff
from tests.support.recording import Tools
from tests.support.review import write
from tipstaff import Governor

GIVES_AWAY = [
    "sudo *", "sudo:*", "npx *", "uv run *", "ssh *", "docker run *", "eval *", "watch *", "timeout 5 sudo *",
]  # fmt: skip
OPEN = ["env *", "env -i -S *", "timeout *", "xargs *", "nice -n 5 *", "sudo env *"]


@pytest.mark.parametrize("pattern", GIVES_AWAY + OPEN)
def test_lint_agrees_with_the_engine(app, pattern):
    policy = {"rules": [{"allow": f"Bash({pattern})"}]}
    write("tipstaff.yaml", policy)
    kinds = [finding["kind"] for finding in tipstaff("lint", "--json").json["findings"]]
    step = Tools(Governor.from_dict(policy)).step("Bash", {"command": f"{pattern[:-2]} make make"})
    assert (kinds, step == "ran") == (
        (["open-wrapper"], False) if pattern in OPEN else (["gives-away"], True)
    )
