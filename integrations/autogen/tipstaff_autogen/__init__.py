"""Tipstaff for AutoGen."""

try:
    import autogen_agentchat  # noqa: F401
except ModuleNotFoundError as error:
    if error.name not in ("autogen_agentchat", "autogen_core"):
        raise
    raise ModuleNotFoundError(
        "tipstaff_autogen needs AutoGen: pip install 'tipstaff[autogen]'", name=error.name
    ) from None

from tipstaff_autogen._govern import govern
from tipstaff_autogen._tool import GovernedTool
from tipstaff_autogen._workbench import GovernedWorkbench

__all__ = ["GovernedTool", "GovernedWorkbench", "govern"]
