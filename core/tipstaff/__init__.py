"""Tipstaff decides allow, ask or deny for every tool call that an AI agent makes."""

from tipstaff._approvals.request import Answer, ApprovalRequest
from tipstaff._call import Call
from tipstaff._classification.assets import Asset
from tipstaff._classification.detector import Detector
from tipstaff._decision import Decision, ToolDenied, TraceEntry
from tipstaff._engine.governor import Governor
from tipstaff._engine.registry import ToolRegistry
from tipstaff._engine.session import Session
from tipstaff._errors import PolicyError, PolicyWarning, StateError, TipstaffError
from tipstaff._finding import Verdict
from tipstaff._reading.profile import Profile
from tipstaff._rules.hook import hookimpl
from tipstaff._rules.provided import Rule, RuleSet

__all__ = [
    "Answer",
    "ApprovalRequest",
    "Asset",
    "Call",
    "Decision",
    "Detector",
    "Governor",
    "PolicyError",
    "PolicyWarning",
    "Profile",
    "Rule",
    "RuleSet",
    "Session",
    "StateError",
    "TipstaffError",
    "ToolDenied",
    "ToolRegistry",
    "TraceEntry",
    "Verdict",
    "hookimpl",
]
