"""Builds the governor that one entry of `tests/cases` describes."""

from pathlib import Path

import yaml

from tests.support.org import signed_org
from tipstaff import Governor, Rule, hookimpl


def load(name):
    return yaml.safe_load((Path(__file__).parents[1] / "cases" / f"{name}.yaml").read_text())


class Provider:
    def __init__(self, *rules):
        self.rules = list(rules)

    @hookimpl
    def tipstaff_rules(self, call):
        return self.rules


def governor_for(case, app):
    for name, target in case.get("links", {}).items():
        (app / name).symlink_to(target)
    policy = case["policy"]
    if "org" in case:
        policy = {**policy, "org": signed_org(app.parent / "org", case["org"])}
    provider = Provider(*(Rule(**rule) for rule in case.get("provider", ())))
    governor = Governor.from_dict(policy, root=app, providers=[provider])
    governor.session("s1", context=case.get("context")).scope(**case.get("scope", {}))
    return governor
