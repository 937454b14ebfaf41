"""An `AssistantAgent` waits in the queue until the right people have answered."""

import asyncio

import pytest

from tests.contract.autogen_driver import run
from tests.support.autogen_parts import SMALL
from tests.support.recording import records
from tipstaff import Answer, Governor, TipstaffError
from tipstaff_autogen import govern

POLICY = """\
rules: [{ask: refund, approvers: {group: managers, count: 2}}]
approvals: {via: [framework, queue], requester: context.user, timeout: 30}
"""


async def test_two_managers_release_a_call_and_the_requester_is_not_one(policy, office):
    policy.write_text(POLICY)
    governor = Governor.from_file(policy)
    governor.session("chat", context={"user": "pat"})
    running = asyncio.create_task(run(govern(office.refund, governor, session="chat"), [[SMALL]]))
    while not (running.done() or governor.approvals.pending()):
        await asyncio.sleep(0.01)
    [request] = governor.approvals.pending()
    with pytest.raises(TipstaffError):
        governor.approvals.answer(request.id, Answer(True, by="pat", groups=["managers"]))
    for name in "ann", "bob":
        assert office.ran == []
        governor.approvals.answer(request.id, Answer(True, by=name, groups=["managers"]))
    assert ((await running).replies, office.ran) == (["Refunded 5."], [SMALL])
    assert records(governor, "approval", "approver") == [("approved", "ann, bob")]
