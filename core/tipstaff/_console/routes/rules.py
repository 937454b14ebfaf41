"""The org's rules, as a list and beside each agent's tools."""

from typing import Any

from fastapi import APIRouter, Request, Response

from tipstaff._console import messages as m
from tipstaff._console import rule_edits
from tipstaff._console.console import Org
from tipstaff._console.responses import page
from tipstaff._console.routes.base import Admin, Filter, Id, Reviewer, api_router
from tipstaff._console.routes.forms import Name, Text, done, page_router
from tipstaff._console.rule_edits import rule_id
from tipstaff._console.tool_access import LAYERS, tool_access
from tipstaff._org.document import Row

_RULES_SHOWN = 500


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


def pages(org: Org) -> APIRouter:
    router = page_router()
    publisher = org.publisher

    def show(request: Request, template: str, **values: Any) -> Response:
        return page(request, template, document=publisher.latest.document, **values)

    @router.get("/agent")
    def agent(request: Request, _: Reviewer, name: Filter) -> Response:
        found = org.agent(name)
        tools = tool_access(publisher.latest.document, found, org.fleet.verdicts(found.name))
        return show(request, "agent", agent=found, tools=tools, layers=LAYERS, rule_id=rule_id)

    @router.get("/rules")
    def rules(request: Request, _: Reviewer, tool: Filter = "") -> Response:
        rows = [
            row for row in publisher.latest.document.tool_denies if tool.casefold() in row.tool.casefold()
        ]
        return show(
            request, "rules", rows=rows[::-1][:_RULES_SHOWN], total=len(rows), tool=tool, rule_id=rule_id
        )

    @router.post("/rules")
    def set_rule(
        request: Request,
        person: Admin,
        tool: Name,
        action: Name,
        scope: Name,
        scopeId: Name = "",
        reason: Text = "",
    ) -> Response:
        fields = {"tool": tool, "action": action, "scope": scope, "scopeId": scopeId, "reason": reason}
        rule_edits.set_rule(
            publisher, {key: value for key, value in fields.items() if value.strip()}, person.name
        )
        return done(request, "Saved.")

    @router.post("/rules/{id}/remove")
    def remove_rule(request: Request, person: Admin, id: Id) -> Response:
        rule_edits.remove_rule(publisher, id, person.name)
        return done(request, "Saved.")

    return router


def _stored(row: Row) -> m.StoredRule:
    return m.StoredRule(id=rule_id(row), **row.model_dump())
