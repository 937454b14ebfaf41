"""Builds the governor that one entry of `tests/cases` describes."""

from pathlib import Path

import yaml

from tests.support.org import signed_org
from tests.support.recording import Tools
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
    for name in case.get("files", ()):
        (app / name).parent.mkdir(parents=True, exist_ok=True)
        (app / name).touch()
    for name, target in case.get("links", {}).items():
        (app / name).symlink_to(target)
    policy = case["policy"]
    if "org" in case:
        policy = {**policy, "org": signed_org(app.parent / "org", case["org"])}
    provider = Provider(*(Rule(**rule) for rule in case.get("provider", ())))
    governor = Governor.from_dict(policy, root=app, providers=[provider])
    start_session(case, governor)
    return governor


def start_session(case, governor):
    governor.session("s1").end()
    session = governor.session("s1", context=case.get("context"))
    session.scope(**case.get("scope", {}))
    if "trust" in case:
        session.trust(case["trust"])
    for tool, args, result in case.get("before", ()):
        assert Tools(governor).step(tool, args, result, agent="bot", session="s1") == "ran"
