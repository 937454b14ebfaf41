"""Tipstaff for Microsoft Agent Framework."""

from tipstaff.integration import needs

with needs("agent-framework", "agent_framework"):
    from tipstaff_agent_framework._govern import govern
    from tipstaff_agent_framework._middleware import GovernorMiddleware

__all__ = ["GovernorMiddleware", "govern"]
