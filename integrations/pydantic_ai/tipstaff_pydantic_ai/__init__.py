"""Tipstaff for Pydantic AI."""

try:
    import pydantic_ai  # noqa: F401
except ModuleNotFoundError as error:
    if error.name != "pydantic_ai":
        raise
    raise ModuleNotFoundError(
        "tipstaff_pydantic_ai needs Pydantic AI: pip install 'tipstaff[pydantic-ai]'", name=error.name
    ) from None

from tipstaff_pydantic_ai._capability import GovernorCapability
from tipstaff_pydantic_ai._govern import govern

__all__ = ["GovernorCapability", "govern"]
