"""What stands behind a `Governor`. It holds the current policy and the store, and gathers each case."""

import os
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from contextvars import ContextVar
from functools import cache, partial
from hashlib import sha256
from typing import TYPE_CHECKING, Any

from tipstaff._approvals.queue import Queue
from tipstaff._approvals.request import Approver
from tipstaff._approvals.standing import DEFAULT_SESSION, notification
from tipstaff._approvals.ticket import Ticket
from tipstaff._arguments.snapshot import Snapshot
from tipstaff._audit.record import Record
from tipstaff._base.session_state import Finder, View, no_passages
from tipstaff._base.worktrees import in_main_checkout
from tipstaff._budgets.charges import receipt
from tipstaff._budgets.tally import tally
from tipstaff._call import Call
from tipstaff._crossover import rule as crossover
from tipstaff._engine.catalogue import Catalogue, KnownTool
from tipstaff._engine.consent import is_with_a_person
from tipstaff._engine.judgement import Judgement, judge
from tipstaff._errors import announce
from tipstaff._files.document import Document
from tipstaff._files.watched import Watched
from tipstaff._finding import SET_ASIDE, STRICTNESS, Finding
from tipstaff._notify.notifier import finish_sending
from tipstaff._org.opening import open_org
from tipstaff._org.source import OrgSource
from tipstaff._permission import pins, scope
from tipstaff._permission.by_name import BestCase, judge_by_name
from tipstaff._permission.case import Authority, Case, Layer
from tipstaff._policy.checks.errors import check_policy
from tipstaff._policy.checks.suspicions import suspicions
from tipstaff._policy.lock import watch_lock
from tipstaff._policy.overlay import watch_overlay
from tipstaff._policy.policy import Policy
from tipstaff._reading.reading import UNSET, Reading
from tipstaff._reading.tool import Tool
from tipstaff._remember.keeping import is_same_context
from tipstaff._remember.seen import SessionRecords
from tipstaff._rules.environment import Moment
from tipstaff._rules.index import RuleIndex
from tipstaff._state.memory import MemoryStore
from tipstaff._state.store import STATE_FOLDER, Store

if TYPE_CHECKING:
    from tipstaff._org.settings import OrgSettings

_POLICY = Authority.POLICY
_SESSION_ID = (type(None), str)
open_sessions: ContextVar[tuple[tuple[object, str], ...]] = ContextVar("tipstaff_sessions", default=())
"""The engine and id of each enclosing `with`, innermost last."""
run_context: ContextVar[tuple[str, Mapping[str, Any]] | None] = ContextVar("tipstaff_context", default=None)
"""A session, and the context of the framework's run that uses it. Another run may store another meanwhile."""


class Engine:
    policy: Policy
    """The last version that loaded. `current_policy` looks for an edit first."""
    is_sandbox = False
    """Whether it only serves a command that reviews a policy, and runs no tool."""
    spans_conversations = False
    """Whether one session may hold several, so that no approval is good for the whole of it."""

    def __init__(
        self,
        origin: str | Document,
        root: str,
        store: Store,
        approver: Approver | None,
        providers: Sequence[object] | None,
        own_files: Sequence[str] = (),
    ) -> None:
        """`origin` is the path of a file to watch, or a policy that never changes."""
        self.root, self.store, self.approver = root, store, approver
        self._providers, self._own_files = providers, [*own_files, *store.files]
        self.default_session = DEFAULT_SESSION + os.urandom(6).hex()
        self.catalogue = Catalogue(store)
        self.queue = Queue(store, self._announce)
        self.unmarked: set[str] = set()
        """Sessions with results that they have not seen, which the store failed to note."""
        self.clock = time.time
        self.overlay, self.lock = watch_overlay(root), watch_lock(root)
        self.file: Watched[Policy] | None = None
        if isinstance(origin, Document):
            self._load(origin, repr(origin.data).encode(errors="backslashreplace"))
        else:
            from tipstaff._files.yaml import parse_document

            self._own_files.append(path := os.path.join(os.getcwd(), origin))
            self.file = Watched(path, origin, lambda text: self._load(parse_document(text, origin), text))

    def current_policy(self) -> Policy:
        return self.policy if self.file is None else self.file.current()

    def session(self, given: str | None, framework_session: str | None = None) -> str:
        """A call's session: the one given, an enclosing `with`, the framework's, or else the default."""
        if not (isinstance(given, _SESSION_ID) and isinstance(framework_session, _SESSION_ID)):
            raise TypeError("a session is given as text, such as `session.id`")
        if given is not None:
            return given
        if enclosing := open_sessions.get():
            # Another Governor's session counts, since they may share a store, but never displaces our own.
            return next((id for engine, id in reversed(enclosing) if engine is self), enclosing[-1][1])
        return self.default_session if framework_session is None else framework_session

    def enrol(self, known: KnownTool, description: str) -> None:
        """Check the policy against a tool that is being governed, and record the tool."""
        self.catalogue.enrol(known, description, self.current_policy(), self.overlay.current())

    def publish(self, record: Record) -> None:
        """Hand a committed record to the audit sinks, and to the queued requests that led to it."""
        if "requests" in record:
            self.queue.conclude(record)
        self.policy.sinks.send(record)

    def _announce(self, ticket: Ticket) -> None:
        if (policy := self.policy).notifier:
            url = policy.org.page_of(ticket.id) if policy.org else None
            policy.notifier.announce(self.store, notification(ticket, url))

    def close(self) -> None:
        if self.policy.org is not None:
            self.policy.org.close()
        finish_sending(self.store)
        self.store.close()

    # Gathering facts

    def judge(
        self,
        tool: Tool,
        args: Mapping[str, Any],
        session: str,
        context: Mapping[str, Any] | None = None,
        as_unspent: bool = False,
        was_asked: bool = False,
        view: View | None = None,
    ) -> Judgement:
        """Gather the facts and decide. `context` stands in for the session's, to ask what would happen.

        `as_unspent` may take each budget's total for zero. The caller must then read them and recount.
        `was_asked` says that a person has been asked about this call, which no lock then takes back.
        `view` saves reading the store. It may be out of date, so the caller must then recount.
        """
        case = self._gather(tool, args, session, context, view)
        judgement = self._judge(case._replace(is_with_a_person=True) if was_asked else case, as_unspent)
        if judgement.winner.step == "rate_limit":
            unlocked = self._judge(case._replace(is_with_a_person=True), as_unspent=False)
            if is_with_a_person(unlocked, self.queue):
                return unlocked
        return judgement

    def _judge(self, case: Case, as_unspent: bool) -> Judgement:
        judgement = judge(self._with_budgets(case, as_unspent) if case.policy.budgets else case)
        if case.policy.providers.has_unnamed_profiles:
            # A profile can loosen in many ways, so one from an unnamed provider holds only where it does not.
            reading, passages = self._read(case.policy, case.tool, case.call, case.view, unnamed=False)
            if reading.profile != case.reading.profile:
                plain = judge(self._with_budgets(case._replace(reading=reading, passages=passages)))
                judgement = max(judgement, plain, key=_strictness)
        if judgement.aside:
            _announce_set_aside(case.policy, judgement.aside)
        return judgement

    def judge_by_name(
        self, tool: Tool, session: str, context: Mapping[str, Any] | None = None, briefly: bool = False
    ) -> BestCase:
        best = judge_by_name(self._gather(tool, {}, session, context), briefly)
        _announce_set_aside(best.case.policy, best.aside)
        return best

    def _gather(
        self,
        tool: Tool,
        args: Mapping[str, Any],
        session: str,
        context: Mapping[str, Any] | None,
        view: View | None = None,
    ) -> Case:
        if type(args) is not dict and not isinstance(args, Mapping):
            raise TypeError(f"the arguments must be a mapping of names to values, not {type(args).__name__}")
        policy, overlay, snapshot = self.current_policy(), self.overlay.current(), Snapshot(args)
        org = policy.org.current() if policy.org else None
        view = view or self.store.view(tool.agent, session)
        state = view.session
        if context is None:
            run = run_context.get()
            context = run[1] if run and run[0] == session else state.context or {}
        call = Call(tool.name, snapshot.value, tool.agent, session, context, tool.plugin)
        reading, passages = self._read(policy, tool, call, view)
        agent = policy.agent_or_unlisted(tool.agent)
        layers = _layers(tool, _POLICY, policy.tipstaff_rules(call))
        if overlay.digest:
            layers += _layers(tool, Authority.OVERLAY, overlay.tipstaff_rules(call))
        if org is not None:
            layers += _layers(tool, Authority.ORG, org.tipstaff_rules(call))
        for name, is_named, indexes in policy.providers.rules(call) if policy.providers.has_rules else ():
            authority = Authority.PROVIDER if is_named else Authority.UNNAMED_PROVIDER
            layers += _layers(tool, authority, indexes, f"provider:{name}")
        if state.scope is not None:
            layers += _layers(tool, _POLICY, [scope.denied_tools(state.scope)])
        broken = self.file.problem if self.file else None, self.overlay.problem
        now, moment = self.clock(), None
        if policy.may_have_clauses:
            if state.shelves and not is_same_context(context, state.context):
                state = state.without_records()
            moment = Moment(now, SessionRecords(policy.recipes, self.store.shelves, session, state, now), {})
        return Case(
            tool,
            call,
            snapshot,
            reading,
            policy,
            agent,
            overlay,
            org,
            layers,
            view,
            now,
            passages,
            broken,
            moment,
            pins.finding(tool, self.lock),
            (),
            None,
            self.spans_conversations,
        )

    def _with_budgets(self, case: Case, as_unspent: bool = False) -> Case:
        if not (charges := case.policy.budgets.charges(case.tool, case.environment, case.policy.mask_rule)):
            return case
        receipts = case.view.session.receipts
        if receipts and (paid := receipt(case.digest, charges)) in receipts:
            return case._replace(receipt=paid)
        # With an unnamed provider's profile, the totals help to choose between two judgements.
        may_skip = as_unspent and not case.policy.providers.has_unnamed_profiles
        read = None if may_skip else self.store.ledger.ends
        return case._replace(tallies=[tally(charge, read, case.now) for charge in charges])

    def _read(
        self, policy: Policy, tool: Tool, call: Call, view: View, unnamed: bool = True
    ) -> tuple[Reading, Finder]:
        """What the arguments mean, and a way to look values up if the crossover rule has a say."""
        profile = policy.profile_of(tool.name, call.args, tool.profiles, tool.aliases, unnamed)
        folder = UNSET
        if profile.persistent:
            folder = view.session.folders.get(tool.shell_key, tool.shell[1] if tool.shell else UNSET)
        reading = Reading(call.args, profile, self.root, tool.root, folder)
        if view.session.untrusted is not None and crossover.applies(reading):
            return reading, cache(partial(self.store.holders, call.session))
        return reading, no_passages

    # Loading a policy

    def _load(self, document: Document, content: bytes) -> Policy:
        last: Policy | None = getattr(self, "policy", None)
        last_org = last.org if last else None
        with ExitStack() as on_failure:

            def org_for(settings: "OrgSettings | None") -> OrgSource | None:
                if last_org is not None and last_org.settings == settings:
                    return last_org
                if org := self._open_org(settings):
                    on_failure.callback(org.close)
                return org

            digest, skill_files = sha256(content).hexdigest()[:16], last.skill_files if last else {}
            policy = Policy(
                document, self.root, digest, self._providers, org_for, self._own_files, skill_files
            )
            check_policy(policy)
            self._warn_about(policy)
            on_failure.pop_all()
        self.policy = policy
        if policy.org is not None:
            policy.org.tools, policy.org.judge = self.catalogue.in_use, self.judge_tool_in_use
            policy.org.announce = self._announce
        if last_org is not None and last_org is not policy.org:
            last_org.close()
        return policy

    def _open_org(self, settings: "OrgSettings | None") -> OrgSource | None:
        return open_org(settings, self.root, self.store)

    def _warn_about(self, policy: Policy) -> None:
        for problem in suspicions(policy):
            policy.warn(problem.source, problem.text)
        for place, text in policy.notifier.problems:
            policy.warn(place, text)
        if self.approver is not None and policy.settings.approvals.notify:
            place = policy.document.place("approvals", "notify")
            policy.warn(
                place, "nobody is notified, since the program's approver is asked in place of the queue"
            )
        own = os.path.join(self.root, STATE_FOLDER)
        if own != in_main_checkout(own) and own in map(os.path.dirname, self.store.files):
            policy.warn(own, "the project's pauses and budgets miss this store; move it away to share them")
        for name, budget in policy.budgets.items():
            if isinstance(self.store, MemoryStore) and "session" not in budget.per:
                policy.warn(
                    policy.document.place("budgets", name),
                    f"the state is in memory, so a restart refills the budget {name!r} and each process has "
                    "its own; use SQLite or PostgreSQL",
                )

    def judge_tool_in_use(self, name: str, agent: str, plugin: str | None) -> dict[str, Any]:
        """What the console lists for a tool."""
        known = self.catalogue.governed.get((agent, name.casefold()))
        tool = known.tool._replace(plugin=plugin) if known else Tool(name, agent, plugin)
        return self.judge_by_name(tool, "").summary() | {"schema": known and known.schema}


def _layers(tool: Tool, authority: Authority, indexes: Sequence[RuleIndex], source: str = "") -> list[Layer]:
    """The rules in these indexes that name the tool."""
    layers = []
    for index in indexes:
        allows, limits = index.naming(tool.name, tool.agent, tool.aliases)
        if allows or limits:
            layers.append(Layer(authority, allows, limits, source))
    return layers


def _strictness(judgement: Judgement) -> tuple[int, int, int]:
    return STRICTNESS[judgement.effect], STRICTNESS[judgement.winner.verdict], len(judgement.case.tallies)


def _announce_set_aside(policy: Policy, aside: Sequence[Finding]) -> None:
    for finding in aside:
        if finding.force is SET_ASIDE and policy.is_news(finding.source):
            name = finding.source.removeprefix("provider:")
            announce(
                f"the rule `{policy.mask_rule(finding.rule)}` of the provider {name!r} is set "
                "aside: a provider can only tighten verdicts until the policy names it in providers.require"
            )
