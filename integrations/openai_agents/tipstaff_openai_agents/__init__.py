"""Tipstaff for the OpenAI Agents SDK."""

from tipstaff.integration import needs

with needs("openai-agents", "agents"):
    from tipstaff_openai_agents._gate import reasons
    from tipstaff_openai_agents._govern import govern, govern_agent

__all__ = ["govern", "govern_agent", "reasons"]
