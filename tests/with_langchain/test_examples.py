import subprocess
import sys
from pathlib import Path

EXAMPLES = Path(__file__).parents[2] / "examples"


def output_of(name):
    done = subprocess.run([sys.executable, EXAMPLES / name], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return " ".join(done.stdout.split())


def test_the_demo_shows_each_gate_and_leaves_nothing_behind(app):
    said = output_of("demo.py")
    outcomes = [word for word in said.split() if word in ("ran", "refused", "Approved.")]
    assert outcomes == ["ran", "refused", "Approved.", *["ran"] * 5, "refused"]
    assert "with the token [REDACTED:tipstaff:secret]" in said
    assert "Prune in March. reports/2025.txt Apples: 41 tonnes README.md # Orchard planner" in said
    assert list(app.iterdir()) == []


def test_the_agent_example_runs_the_edited_refund(app):
    assert "Refunded 20.00 for order A-1. tool: Refunded 150.00 for order A-2." in output_of(
        "langchain_agent.py"
    )
