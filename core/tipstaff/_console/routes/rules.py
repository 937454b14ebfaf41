"""The org's rules in the API."""

from fastapi import APIRouter

from tipstaff._console import messages as m
from tipstaff._console import rule_edits
from tipstaff._console.console import Org
from tipstaff._console.routes.base import Admin, Filter, Id, Reviewer, api_router
from tipstaff._console.rule_id import rule_id
from tipstaff._org.document import Row


def api(org: Org) -> APIRouter:
    router = api_router()
    publisher = org.publisher

    @router.post("/admin/tool-policy")
    def set_rule(person: Admin, rule: m.NewRule) -> m.RuleSet:
        """Add a rule, or replace the one for the same tool, scope and `when`."""
        org.check_id(rule.orgId)
        fields = {key: value for key, value in rule if key != "orgId" and value not in (None, "")}
        row, published = rule_edits.set_rule(publisher, fields, person.name)
        return m.RuleSet(**dict(_stored(row)), serial=published.document.serial)

    @router.get("/admin/tool-policy")
    def get_policy(_: Reviewer) -> m.Policy:
        """Every rule, pause and option."""
        publisher.refresh()
        document = publisher.latest.document
        return m.Policy(
            orgId=document.org,
            serial=document.serial,
            expires=document.expiry,
            paused=document.paused,
            forbid=document.forbid,
            on_expiry=document.on_expiry,
            rules=list(map(_stored, document.tool_denies)),
        )

    @router.delete("/admin/tool-policy/{id}")
    def remove_rule(person: Admin, id: Id) -> m.Changed:
        return m.Changed(serial=rule_edits.remove_rule(publisher, id, person.name).document.serial)

    @router.put("/admin/options")
    def set_options(person: Admin, options: m.Options) -> m.Changed:
        return m.Changed(serial=publisher.set_options(options.model_dump(), person.name).document.serial)

    @router.get("/tools")
    def list_tools(_: Reviewer, agent: Filter) -> list[m.ReportedVerdict]:
        """An agent's tools, each with the verdict that the agent's own engine gave."""
        return org.fleet.verdicts(org.agent(agent).name)

    return router


def _stored(row: Row) -> m.StoredRule:
    return m.StoredRule(id=rule_id(row), **row.model_dump())
