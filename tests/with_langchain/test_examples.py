import re
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


def output_of(name):
    done = subprocess.run([sys.executable, EXAMPLES / name], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def in_one_line(text):
    return " ".join(text.split())


def test_the_demo_shows_each_gate_and_leaves_nothing_behind(app):
    output = output_of("demo.py")
    said, outcomes = in_one_line(output), re.findall(r"(?m)^  (ran|refused|person) ", output)
    files, refunds = ["ran", "refused", "person", "ran"], ["refused", "ran", "ran", "ran", "refused"]
    assert outcomes == [*files, *refunds, *["ran"] * 4, "refused"]
    assert "Look the order up first" in said and "The budget daily_refunds" in said
    assert "with the token [REDACTED:tipstaff:secret]" in said
    assert "Prune in March. reports/2025.txt Apples: 41 tonnes README.md # Orchard planner" in said
    assert "refunded 80 on A-1 Next" in said
    assert list(app.iterdir()) == []


@pytest.mark.slow
def test_the_agent_example_runs_the_edited_refund(app):
    assert "Refunded 20.00 for order A-1. tool: Refunded 150.00 for order A-2." in in_one_line(
        output_of("langchain_agent.py")
    )
