"""Tipstaff for Microsoft Agent Framework."""

try:
    import agent_framework  # noqa: F401
except ModuleNotFoundError as error:
    if error.name != "agent_framework":
        raise
    raise ModuleNotFoundError(
        "tipstaff_agent_framework needs Agent Framework: pip install 'tipstaff[agent-framework]'"
    ) from None

from tipstaff_agent_framework._govern import govern
from tipstaff_agent_framework._middleware import GovernorMiddleware

__all__ = ["GovernorMiddleware", "govern"]
