"""Tipstaff for LlamaIndex."""

try:
    import llama_index.core  # noqa: F401
except ModuleNotFoundError as error:
    if error.name not in ("llama_index", "llama_index.core"):
        raise
    raise ModuleNotFoundError(
        "tipstaff_llamaindex needs LlamaIndex: pip install 'tipstaff[llamaindex]'", name=error.name
    ) from None

from tipstaff_llamaindex._approval import ApprovalEvent
from tipstaff_llamaindex._govern import agovern, govern

__all__ = ["ApprovalEvent", "agovern", "govern"]
