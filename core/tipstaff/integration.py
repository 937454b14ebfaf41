"""What it takes to bring Tipstaff to a framework. The built-in integrations use nothing else."""

from tipstaff._approvals.one_question import OneQuestion
from tipstaff._approvals.suspension import Suspension as Pause
from tipstaff._arguments.binding import Arguments, Binder
from tipstaff._arguments.generated import mark_generated
from tipstaff._arguments.json_schema import bind_schema
from tipstaff._arguments.schemas import judged_schema
from tipstaff._classification.redaction import is_notice
from tipstaff._classification.shapes import register_shape
from tipstaff._engine.inside import is_inside_tool
from tipstaff._integration.agent_run import AgentRun
from tipstaff._integration.framework import needs, require_attributes
from tipstaff._integration.given import listed, ungovernable
from tipstaff._integration.governance import Governance, check_servers, declared, refuse_edit
from tipstaff._integration.in_thread import in_thread
from tipstaff._integration.roster import Roster
from tipstaff._integration.terms import Terms, as_governor, require_unique
from tipstaff._integration.tool_gate import ToolGate, check_names

__all__ = [
    "AgentRun",
    "Arguments",
    "Binder",
    "Governance",
    "OneQuestion",
    "Pause",
    "Roster",
    "Terms",
    "ToolGate",
    "as_governor",
    "bind_schema",
    "check_names",
    "check_servers",
    "declared",
    "in_thread",
    "is_inside_tool",
    "is_notice",
    "judged_schema",
    "listed",
    "mark_generated",
    "needs",
    "refuse_edit",
    "register_shape",
    "require_attributes",
    "require_unique",
    "ungovernable",
]
