"""The sample holds the entries of a call that the first release left paused."""

import json
from pathlib import Path

import pytest

from tests.support.pausing import Replay
from tipstaff import Governor, ToolDenied
from tipstaff.integration import ToolGate


@pytest.mark.parametrize(("tier", "answer"), [("supervised", True), ("autonomous", False)])
def test_a_journal_of_format_1_still_takes_its_answer_once(tier, answer, app):
    governor = Governor.from_dict(
        {"approvals": {"via": "framework"}, "tier": tier}, state="sqlite:///state.db"
    )
    for key, text in json.loads(Path(__file__).with_name("journal-v1.json").read_text()).items():
        governor._engine.store.swap("pause", key, None, text)
    gate, ran = ToolGate(governor, "pay", session="s"), []
    with pytest.raises(ToolDenied):
        for _ in range(2):
            gate.call(ran.append, {"n": 1}, pause=Replay([answer], unique=True))
    assert ran == [{"n": 1}] * answer
