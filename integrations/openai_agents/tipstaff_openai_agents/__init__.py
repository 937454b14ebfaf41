"""Tipstaff for the OpenAI Agents SDK."""

try:
    import agents  # noqa: F401
except ModuleNotFoundError as error:
    if error.name != "agents":
        raise
    raise ModuleNotFoundError(
        "tipstaff_openai_agents needs the OpenAI Agents SDK: pip install 'tipstaff[openai-agents]'",
        name=error.name,
    ) from None

from tipstaff_openai_agents._gate import reasons
from tipstaff_openai_agents._govern import govern, govern_agent

__all__ = ["govern", "govern_agent", "reasons"]
