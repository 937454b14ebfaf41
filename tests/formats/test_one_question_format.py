"""The sample holds the entries of a followed session, in which a call waits for its one answer."""

import json
from contextlib import suppress
from pathlib import Path

import pytest

from tipstaff import Governor, ToolDenied
from tipstaff.integration import AgentRun, Arguments, Governance, OneQuestion, Terms


@pytest.mark.filterwarnings("error::tipstaff.PolicyWarning")
@pytest.mark.parametrize(("user", "runs"), [("ada", 1), ("bob", 0)])
async def test_a_question_of_format_1_takes_its_answer_once_and_in_its_own_context(user, runs, app):
    governor = Governor.from_dict({"approvals": {"via": "framework"}}, state="sqlite:///state.db")
    for kind, key, text in json.loads(Path(__file__).with_name("one-question-v1.json").read_text()):
        governor._engine.store.swap(kind, key, None, text)
    terms, ran = Terms(governor, context=lambda _: {"user": user}), []
    run, question = AgentRun(terms, "s"), OneQuestion("call-1", True)
    await run.start(has_results=True)
    for _ in range(2):
        with suppress(ToolDenied):
            await run.call(Governance(terms, "pay"), ran.append, Arguments({"n": 1}), question=question)
    assert ran == [{"n": 1}] * runs
