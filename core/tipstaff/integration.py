"""What it takes to bring Tipstaff to a framework. The built-in integrations use nothing else."""

from tipstaff._approvals.suspension import Pause
from tipstaff._arguments.binding import Binder, mark_generated
from tipstaff._arguments.json_schema import bind_schema
from tipstaff._classification.redaction import is_notice
from tipstaff._classification.shapes import register_shape
from tipstaff._integration.tool_gate import (
    ToolGate,
    as_governor,
    check_names,
    check_servers,
    refuse_edit,
    require_unique,
)

__all__ = [
    "Binder",
    "Pause",
    "ToolGate",
    "as_governor",
    "bind_schema",
    "check_names",
    "check_servers",
    "is_notice",
    "mark_generated",
    "refuse_edit",
    "register_shape",
    "require_unique",
]
