"""The org's rules as a list, in the editor and beside each agent's tools."""

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated, Any

from fastapi import APIRouter, Form, Query, Request, Response

from tipstaff._base.names import NamePattern, entry_for, split_entry
from tipstaff._console import rule_words
from tipstaff._console.access import Person
from tipstaff._console.console import Org
from tipstaff._console.refusal import Refusal
from tipstaff._console.responses import own_address, page
from tipstaff._console.routes.base import Admin, Filter, Id, Reviewer
from tipstaff._console.routes.forms import Name, Undo, confirm, done, page_router
from tipstaff._console.rule_advice import Reported
from tipstaff._console.rule_draft import CHOICES, Condition, Draft, read_json
from tipstaff._console.rule_edits import Rules, as_seen, by_id, new_row, swap, valid_row, version
from tipstaff._console.rule_id import rule_id
from tipstaff._console.rule_overlap import Limits
from tipstaff._console.rule_trial import try_call
from tipstaff._console.rule_words import described
from tipstaff._console.tool_access import LAYERS, is_whole, tool_access
from tipstaff._org.document import Row

Shown = Annotated[int, Query(ge=1, le=2000)]
_SHOWN = 25
_ADD_A_CONDITION = 'press "Add a condition"'
_HELPERS: dict[str, Any] = {"rule_id": rule_id, "version": version, "words": rule_words, "choices": CHOICES}


def pages(org: Org) -> APIRouter:
    router = page_router()
    publisher = org.publisher

    def show(request: Request, template: str, **values: Any) -> Response:
        return page(request, template, document=publisher.latest.document, **_HELPERS, **values)

    def reported_for(request: Request) -> Reported:
        reported: Reported = request.scope.setdefault("tipstaff.reported", Reported(org))
        return reported

    def current() -> Rules:
        return by_id(publisher.latest.document)

    def change(
        request: Request, by: Person, old: Sequence[Row], new: Sequence[Row], *doubts: str
    ) -> Response:
        """Asks first if the change loosens or is in doubt, and offers to take it back."""
        if old == new:
            return done(request, f"Nothing was changed. {_told('The rule is already', new)}")
        verb, past = (
            ("Replace", "Replaced") if old and new else ("Add", "Added") if new else ("Remove", "Removed")
        )
        if warnings := dict.fromkeys([*doubts, *reported_for(request).loosenings(old, new)]):
            rules = _told("Now", old), _told("New", new)
            confirm(request, f"{verb} this rule?", *filter(None, rules), *warnings, button=verb)
        swap(publisher, old, new, by.name)
        outcome = f"{_told('Now', new)} {_told('Before', old)}" if old and new else _told(past, [*old, *new])
        former = json.dumps([row.model_dump(exclude_none=True) for row in old], separators=(",", ":"))
        return done(
            request, outcome, Undo("/rules/undo", {"seen": " ".join(map(version, new)), "former": former})
        )

    def editor(draft: Draft, reported: Reported) -> dict[str, Any]:
        arguments = {}
        with suppress(Refusal):
            named = valid_row({"tool": reported.entry(draft.tool), "action": "deny"}, publisher.org)
            arguments = reported.arguments(named)
        return {"draft": draft, "reported": reported, "arguments": arguments}

    def show_draft(request: Request, draft: Draft, **values: Any) -> Response:
        back = own_address(str(request.state.form.get("back", "/rules")))
        return show(request, "rule", back=back, **editor(draft, reported_for(request)), **values)

    def drafted(draft: Draft, rules: Rules, reported: Reported) -> tuple[list[Row], Row]:
        """The rule that is being edited, if one is, and the rule that the draft makes."""
        edited = as_seen(rules, draft.seen.split()[:1])
        rule = draft._replace(tool=reported.entry(draft.tool)).rule(*edited)
        row = new_row(rule, publisher.org, _ADD_A_CONDITION)
        is_new_tool = all(row.tool != each.tool for each in edited)
        if is_new_tool and (doubt := reported.doubt(row)):
            raise Refusal(422, f"{doubt}; name the tool alone and {_ADD_A_CONDITION}")
        return edited, row

    @router.get("/agent")
    def agent(
        request: Request,
        _: Reviewer,
        name: Filter,
        tool: Filter = "",
        verdict: Filter = "",
        setting: Filter = "",
        shown: Shown = _SHOWN,
    ) -> Response:
        found = org.agent(name)
        tools = tool_access(publisher.latest.document, found, org.fleet.verdicts(found.name))
        filters = {"name": name, "tool": tool, "verdict": verdict, "setting": setting}
        fitting = [each for each in tools if each.fits(tool, verdict, setting)]
        listing = {"rows": fitting, "total": len(tools), "shown": shown, "filters": filters}
        return show(request, "agent", agent=found, layers=LAYERS, is_whole=is_whole, **listing)

    @router.get("/rules")
    def rules(
        request: Request,
        _: Reviewer,
        tool: Filter = "",
        verdict: Filter = "",
        level: Filter = "",
        shown: Shown = _SHOWN,
        agent: Filter = "",
    ) -> Response:
        """With `agent`, the editor starts on a condition for that agent's `tool`."""
        rows, words = publisher.latest.document.tool_denies, tool.casefold().split()
        fitting = [
            row
            for row in reversed(rows)
            if verdict in ("", row.action) and level in ("", row.scope)
            if all(word in described(row).casefold() for word in words)
        ]
        filters = {"tool": tool, "verdict": verdict, "level": level}
        draft = (
            Draft(entry_for(tool), "deny", "agent", agent, conditions=(Condition(),)) if agent else Draft()
        )
        listing = {"rows": fitting, "total": len(rows), "shown": shown, "filters": filters}
        return show(request, "rules", limits=Limits(rows), **editor(draft, reported_for(request)), **listing)

    @router.post("/rules")
    def save(request: Request, person: Admin) -> Response:
        draft, rules, reported = Draft.sent(request.state.form), current(), reported_for(request)
        try:
            old, row = drafted(draft, rules, reported)
        except Refusal as refusal:
            return show_draft(request, draft, problem=refusal)
        doubts = list(reported.slips(row))
        if (taken := rules.get(rule_id(row))) and taken not in old:
            old.append(taken)
            doubts.insert(
                0, "There is already a rule for this tool, scope and conditions, which would be lost."
            )
        return change(request, person, old, [row], *doubts)

    @router.post("/rules/draft")
    def revise(request: Request, _: Admin, step: Name) -> Response:
        """The editor's buttons that save nothing: `add` a condition, remove one by its number, or `try`."""
        draft = Draft.sent(request.state.form)
        kept = [each for number, each in enumerate(draft.conditions) if str(number) != step]
        draft = draft._replace(conditions=(*kept, Condition()) if step == "add" else tuple(kept))
        if step != "try":
            return show_draft(request, draft)
        try:
            edited, row = drafted(draft, rules := current(), reported := reported_for(request))
            if not draft.sample:
                return show_draft(request, _with_sample(draft, row, reported))
            replaced = {*map(rule_id, (*edited, row))}
            others = [other for id, other in rules.items() if id not in replaced]
            called = draft.sample_tool or NamePattern(split_entry(row.tool)[0]).text
            caller = draft.scopeId if row.scope == "agent" else draft.sample_agent
            trial = try_call(row, others, called, caller, read_json(draft.sample, "the sample"))
        except Refusal as refusal:
            return show_draft(request, draft, problem=refusal)
        return show_draft(request, draft, trial=trial, tried=row, slips=list(reported.slips(row)))

    @router.post("/rules/switch")
    def switch(
        request: Request, person: Admin, tool: Name, agent: Name, action: Name = "", seen: Name = ""
    ) -> Response:
        """A setting on an agent's page. The rule keeps its reason."""
        rule = {"tool": entry_for(tool), "action": action or "deny", "scope": "agent", "scopeId": agent}
        old = as_seen(current(), seen.split()[:1], [row := valid_row(rule, publisher.org)])
        new = (
            old[0].model_copy(update={"action": row.action})
            if old and rule_id(old[0]) == rule_id(row)
            else row
        )
        return change(request, person, old, [new] if action else [])

    @router.post("/rules/undo")
    def undo(request: Request, person: Admin, former: Annotated[str, Form()], seen: Name = "") -> Response:
        if not isinstance(rules := read_json(former, "the former rule"), list):
            raise Refusal(422, "the former rules are a list")
        rows = [valid_row(rule, publisher.org) for rule in rules]
        return change(request, person, as_seen(current(), seen.split(), rows), rows)

    @router.post("/rules/{id}/edit")
    def edit(request: Request, _: Admin, id: Id, seen: Name = "") -> Response:
        [row] = as_seen(current(), [_of(id, seen)])
        return show_draft(request, Draft.of(row, seen))

    @router.post("/rules/{id}/remove")
    def remove(request: Request, person: Admin, id: Id, seen: Name = "") -> Response:
        return change(request, person, as_seen(current(), [_of(id, seen)]), [])

    return router


def _of(id: str, seen: str) -> str:
    """A form that does not say what it saw of this rule has seen no version of it."""
    return f"{id}.{seen.partition('.')[2]}"


def _told(lead: str, rows: Sequence[Row]) -> str:
    return " ".join(f"{lead}: {described(row)}." for row in rows)


def _with_sample(draft: Draft, row: Row, reported: Reported) -> Draft:
    """A call for the admin to fill in."""
    arguments, name = reported.arguments(row), NamePattern(split_entry(row.tool)[0])
    blanks = {"number": 0, "true or false": False}
    tested = row.when or [each for each in arguments if "." not in each]
    sample = json.dumps(
        {each: blanks.get(arguments.get(each, ""), "") for each in tested}, ensure_ascii=False
    )
    covered = (each.tool for each in reported.named_by(row) if name.prefix is not None)
    return draft._replace(sample=sample, sample_tool=next(covered, ""))
