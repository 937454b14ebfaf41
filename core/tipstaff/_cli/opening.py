"""Opens the policy and the state that a command works on, as a running agent would."""

from pathlib import Path

from tipstaff._engine.governor import Governor
from tipstaff._files.above import no_such_policy
from tipstaff._files.claude_code import refuse_claude_settings
from tipstaff._state.opening import store_beside
from tipstaff._state.store import Store


def open_governor(policy: Path) -> Governor:
    return Governor.from_file(_existing(policy))


def open_policy_store(policy: Path) -> Store:
    """The policy is not loaded, so that the kill switch works while it is broken."""
    return store_beside(_existing(policy))


def _existing(policy: Path) -> Path:
    refuse_claude_settings(str(policy))
    if not policy.expanduser().exists():
        raise no_such_policy(policy)
    return policy
