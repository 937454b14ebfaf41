"""Tipstaff for LangChain and LangGraph."""

from importlib.util import find_spec

if not all(map(find_spec, ("langchain", "langchain_core", "langgraph"))):
    raise ModuleNotFoundError(
        "tipstaff_langchain needs LangChain; install the extra `tipstaff[langchain]`", name="langchain"
    )

from tipstaff_langchain._govern import govern
from tipstaff_langchain._middleware import GovernorMiddleware

__all__ = ["GovernorMiddleware", "govern"]
