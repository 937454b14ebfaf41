"""Tipstaff for LangChain and LangGraph."""

from tipstaff.integration import needs

with needs("langchain", "langchain", "langchain_core", "langgraph"):
    from tipstaff_langchain._govern import govern
    from tipstaff_langchain._middleware import GovernorMiddleware

__all__ = ["GovernorMiddleware", "govern"]
