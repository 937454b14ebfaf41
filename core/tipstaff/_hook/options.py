"""The hook's flags. `_cli/hook.py` has their help."""

import os
from collections.abc import Sequence
from getopt import GetoptError, gnu_getopt
from pathlib import Path
from typing import NamedTuple

from tipstaff._errors import PolicyError, TipstaffError
from tipstaff._files.above import folders_with, no_such_policy

_USAGE = "the command is `tipstaff hook claude-code [--agent A] [--policy P] [--skip-prompt]`"


class Options(NamedTuple):
    policy: str
    agent: str | None
    skips_prompt: bool


def read_options(argv: Sequence[str]) -> Options:
    try:
        pairs, rest = gnu_getopt(list(argv), "", ["agent=", "policy=", "skip-prompt"])
    except GetoptError as error:
        raise TipstaffError(f"{error}; {_USAGE}") from None
    if rest != ["claude-code"]:
        raise TipstaffError(_USAGE)
    flags = dict(pairs)
    policy = os.path.expanduser(flags.get("--policy", "tipstaff.yaml"))
    return Options(policy, flags.get("--agent"), "--skip-prompt" in flags)


def enter_project(options: Options) -> None:
    """A hook starts wherever the agent has gone, and there it may have written a policy of its own."""
    if project := os.environ.get("CLAUDE_PROJECT_DIR"):
        os.chdir(project)
    # The nearer of two may be an agent's, and the farther another project's, so neither is chosen.
    if (folders := folders_with(options.policy))[1:]:
        raise PolicyError(
            f"both {folders[0] / options.policy} and {folders[1] / options.policy} could be the policy; "
            "delete one, or give --policy an absolute path"
        )
    if folders:
        os.chdir(folders[0])
    if not os.path.exists(options.policy):
        raise no_such_policy(Path(os.path.abspath(options.policy)))
