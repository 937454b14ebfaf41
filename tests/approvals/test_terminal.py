"""The terminal prompt, through a real pseudo-terminal."""

import os
import select
import subprocess
import sys

import pytest

pty = pytest.importorskip("pty")

PROGRAM = """
from tipstaff import Governor, ToolDenied
governor = Governor.from_dict({"approvals": {"via": "terminal", "timeout": %s}, "denial_limit": None})
for _ in range(%s):
    try:
        governor.call("refund", lambda **args: print("ran", args["amount"]), {"amount": 500, "memo": "\\x1b[2Jhi"})
    except ToolDenied as denied:
        print(denied)
"""


def converse(dialogue, calls=1, timeout=60):
    """Types each answer once its cue is on the screen. Gives the screen and the program's output."""
    ours, theirs = pty.openpty()
    command = [sys.executable, "-c", PROGRAM % (timeout, calls)]
    with subprocess.Popen(command, stdin=theirs, stderr=theirs, stdout=subprocess.PIPE, text=True) as child:
        screen, read = "", 0
        for cue, typed in dialogue:
            while (found := screen.find(cue, read)) < 0:
                assert select.select([ours], [], [], 60)[0], screen
                screen += os.read(ours, 4096).decode()
            read = found + len(cue)
            os.write(ours, typed.encode())
        output = child.communicate(timeout=60)[0].splitlines()
    os.close(ours)
    os.close(theirs)
    return screen, output


def test_once_asks_again_and_for_the_session_does_not():
    screen, output = converse([("Allow?", "y\n"), ("Allow?", "\n"), ("Allow?", "S\n")], calls=3)
    assert output == ["ran 500"] * 3
    assert "amount: 500" in screen and "why: no rule matches" in screen and "\x1b" not in screen


def test_a_refusal_carries_its_note_and_an_edit_changes_the_call():
    dialogue = [("Allow?", "n\n"), ("A note", "Too much\n"), ("Allow?", "e\n"), ("as JSON", "oops\n")]
    dialogue += [("Allow?", "e\n"), ("as JSON", '{"amout": 50}\n')]
    screen, output = converse([*dialogue, ("Allow?", "e\n"), ("as JSON", '{"amount": 50}\n')], calls=2)
    assert "no argument 'amout'; did you mean 'amount'?" in screen
    assert "Their note: Too much." in output[0]
    assert output[1:] == ["ran 50"]


def test_end_of_input_refuses():
    assert "nobody to ask" in converse([("Allow?", "\x04")])[1][0]


@pytest.mark.slow
def test_half_an_answer_that_timed_out_does_not_settle_the_next_question():
    _, output = converse([("Allow?", "y"), ("Allow?", "\n")], calls=2, timeout=1)
    assert ["no answer came in time" in line for line in output] == [True, True]
