"""Tipstaff for Pydantic AI."""

from tipstaff.integration import needs

with needs("pydantic-ai", "pydantic_ai"):
    from tipstaff_pydantic_ai._capability import GovernorCapability
    from tipstaff_pydantic_ai._govern import govern

__all__ = ["GovernorCapability", "govern"]
