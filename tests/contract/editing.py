"""An approver who edits a call, and a tool `pay` whose one argument has a given type."""

from pydantic import BaseModel

from tests.contract.driver import FRAMEWORKS, load
from tipstaff import Answer, Governor

VALIDATING = [name for name in FRAMEWORKS if name not in ("llamaindex", "agent_framework")]
"""The other two give a tool a nested model as a mapping."""


class Line(BaseModel):
    amount: int


def editing(**changes):
    return Governor.from_dict({}, approver=lambda asked: Answer(True, args={**asked.args, **changes}))


def governed(framework, governor, kind, ran):
    def pay(x: kind):
        """Pay."""
        ran.append(x)

    driver = load(framework)
    return driver.govern([driver.tool(pay)], governor)


async def paid(framework, governor, kind, value):
    ran = []
    await load(framework).run(governed(framework, governor, kind, ran), [[("pay", {"x": value})]])
    return ran
