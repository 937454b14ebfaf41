"""Tipstaff for LlamaIndex."""

from tipstaff.integration import needs

with needs("llamaindex", "llama_index"):
    from tipstaff_llamaindex._approval import ApprovalEvent
    from tipstaff_llamaindex._govern import agovern, govern

__all__ = ["ApprovalEvent", "agovern", "govern"]
