"""Tipstaff for AutoGen."""

from tipstaff.integration import needs

with needs("autogen", "autogen_agentchat", "autogen_core"):
    from tipstaff_autogen._govern import govern
    from tipstaff_autogen._tool import GovernedTool
    from tipstaff_autogen._workbench import GovernedWorkbench

__all__ = ["GovernedTool", "GovernedWorkbench", "govern"]
