"""An `AssistantAgent` hangs on any exception from a workbench, and on a cancelled call."""

import asyncio
import threading

import pytest
from autogen_core import CancellationToken
from autogen_core.tools import StaticWorkbench

from tests.contract.autogen_driver import run, tool
from tests.contract.driver import FINAL
from tests.support.autogen_parts import SMALL, Desk, StreamedRefund
from tests.support.org import eventually
from tests.support.recording import outcomes, records
from tipstaff import Governor
from tipstaff_autogen import govern

CANCELLED = ["The call to refund was cancelled."]


def streamed(function):
    class Streamed(StreamedRefund):
        async def run_stream(self, args, cancellation_token):
            yield await function(args.order, args.amount)

    return Streamed(None)


HOSTS = {
    "tool": lambda f, governor: {"tools": govern(f, governor)},
    "stream": lambda f, governor: {"tools": govern(streamed(f), governor)},
    "static": lambda f, governor: {"tools": None, "workbench": govern(StaticWorkbench([tool(f)]), governor)},
    "custom": lambda f, governor: {"tools": None, "workbench": govern(Desk(refund=f), governor)},
}


@pytest.fixture(params=HOSTS)
def host(request, app):
    return HOSTS[request.param]


@pytest.mark.parametrize("state", ["memory", "sqlite:///state.db"])
@pytest.mark.parametrize(
    "cancel", [CancellationToken.cancel, lambda t: threading.Thread(target=t.cancel).start()]
)
async def test_cancelling_during_an_approval_ends_the_call(host, office, state, cancel):
    token = CancellationToken()

    async def approver(request):
        cancel(token)
        await asyncio.Event().wait()

    governor = Governor.from_dict({}, approver=approver, state=state)
    seen = await run(turns=[[SMALL]], token=token, **host(office.async_refund, governor))
    assert (seen.replies, office.ran) == (CANCELLED, [])
    # AutoGen cancels the task as well. A task cancelled twice ends before the thread that writes its record.
    assert eventually(lambda: records(governor, "approval")) == [("cancelled",)]


async def test_an_approval_that_comes_after_the_cancellation_runs_nothing(host, office):
    token = CancellationToken()

    async def approver(request):
        token.cancel()
        return True

    governor = Governor.from_dict({}, approver=approver)
    seen = await run(turns=[[SMALL]], token=token, **host(office.async_refund, governor))
    assert (seen.replies, office.ran) == (CANCELLED, [])


async def test_cancelling_a_running_tool_ends_the_call(host, governor):
    token = CancellationToken()

    async def refund(order: str, amount: int) -> str:
        """Never ends."""
        token.cancel()
        await asyncio.Event().wait()

    seen = await run(turns=[[SMALL]], token=token, **host(refund, governor))
    assert (seen.replies, outcomes(governor)) == (CANCELLED, ["cancelled"])


async def test_a_token_that_was_cancelled_beforehand_runs_nothing(host, office, governor):
    (token := CancellationToken()).cancel()
    seen = await run(turns=[[SMALL]], token=token, **host(office.async_refund, governor))
    assert (seen.replies, office.ran) == (CANCELLED, [])


async def test_a_tool_that_lets_out_a_cancellation_of_its_own_is_an_error(host, governor):
    async def refund(order: str, amount: int) -> str:
        """Awaits a task that was cancelled."""
        raise asyncio.CancelledError

    assert (await run(turns=[[SMALL]], **host(refund, governor))).replies == CANCELLED


async def test_cancelling_the_callers_task_is_still_a_cancellation(governor):
    async def wait() -> None:
        await asyncio.Event().wait()

    with pytest.raises(TimeoutError):
        await asyncio.wait_for(govern(wait, governor)[0].run_json({}, CancellationToken()), 0.01)


async def test_a_fault_in_the_wrapper_is_an_error_result(governor, office, monkeypatch):
    monkeypatch.setattr("tipstaff_autogen._workbench.Arguments.of_schema", lambda *args, **kwargs: 1 / 0)
    seen = await run(None, [[SMALL]], workbench=govern(Desk(refund=office.refund), governor))
    assert (seen.final, office.ran) == (FINAL, [])


async def test_a_stream_without_a_result_is_an_error_result(governor, office):
    class Silent(Desk):
        async def call_tool_stream(self, *args):
            return
            yield

    seen = await run(None, [[SMALL]], workbench=govern(Silent(refund=office.refund), governor))
    assert seen.replies == ["refund gave no result."]


async def test_a_listing_that_fails_in_mid_run_keeps_the_last_one(governor, office, caplog):
    class Flaky(Desk):
        async def list_tools(self):
            self.events.append("list")
            if len(self.events) > 1:
                raise ConnectionError
            return await super().list_tools()

    seen = await run(None, [[SMALL]], workbench=govern(Flaky(refund=office.refund), governor))
    assert seen.replies == ["Refunded 5."]
    assert "could not be listed: ConnectionError" in caplog.text
