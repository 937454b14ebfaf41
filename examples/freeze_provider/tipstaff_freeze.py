"""No production deploys while `CHANGE_FREEZE` is set. Anyone may look at a deploy's status."""

import os

from tipstaff import Call, Rule, RuleSet, hookimpl

STATUS = Rule("allow", "deploy_status")
USUAL = RuleSet([STATUS])
FROZEN = RuleSet([STATUS, Rule("deny", "deploy", when={"env": "prod"}, reason="Change freeze.")])


@hookimpl
def tipstaff_rules(call: Call) -> RuleSet:
    return FROZEN if os.environ.get("CHANGE_FREEZE") else USUAL
