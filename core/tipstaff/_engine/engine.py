"""What stands behind a `Governor`: the current policy, the store, and the gathering of each case."""

from __future__ import annotations

import os
import time
from collections.abc import Mapping, Sequence
from contextvars import ContextVar
from dataclasses import replace
from functools import lru_cache
from hashlib import sha256
from typing import Any, NamedTuple

from tipstaff._approvals.request import Approver
from tipstaff._arguments.json_schema import bind_schema
from tipstaff._arguments.snapshot import Snapshot
from tipstaff._base.names import server_of
from tipstaff._base.session_state import View
from tipstaff._call import Call
from tipstaff._decision import TraceEntry
from tipstaff._engine.judgement import PERMISSION, Judgement
from tipstaff._engine.setup import Setup
from tipstaff._engine.tool_access import tool_access
from tipstaff._errors import announce
from tipstaff._files.document import Document
from tipstaff._files.watched import Watched
from tipstaff._finding import DENY, Verdict
from tipstaff._org.source import open_org
from tipstaff._permission.case import Authority, Case, Layer
from tipstaff._permission.tally import SET_ASIDE
from tipstaff._policy.checks.suspicions import suspicions
from tipstaff._policy.overlay import watch_overlay
from tipstaff._policy.policy import DEFAULT_AGENT, Policy
from tipstaff._reading.profile import Profile
from tipstaff._reading.reading import UNSET, Reading
from tipstaff._state.store import Store

_NAME = (str, type(None))
_POLICY = Authority.POLICY
_TOOLS_REPORTED = 10_000
open_sessions: ContextVar[tuple[tuple[object, str], ...]] = ContextVar("tipstaff_sessions", default=())
"""The engine and id of each enclosing `with`, innermost last."""


class Tool(NamedTuple):
    """What is known of a tool apart from any one call."""

    name: str
    agent: str
    plugin: str | None = None
    root: str | None = None
    profiles: tuple[Profile, ...] = ()
    called: str | None = None
    """The name that the model knows, where rules see another."""
    shell: tuple[str, str | None] | None = None
    """Where the framework restarts a persistent shell: the running one's id, and where it started."""
    aliases: tuple[str, ...] = ()
    """Other names by which rules know it, where an adapter has renamed it."""

    @property
    def names(self) -> tuple[str, ...]:
        return (self.name, *self.aliases)

    @property
    def shell_key(self) -> str:
        return self.name if self.shell is None else f"{self.name}\t{self.shell[0]}"

    @property
    def server(self) -> str | None:
        return server_of(self.name)


class KnownTool(NamedTuple):
    """All that governing a tool has learnt of it."""

    tool: Tool
    schema: Mapping[str, Any] | None = None
    converts: bool = False
    """Its arguments are given the schema's types before they are judged."""

    def bound(self, args: Mapping[str, Any]) -> Mapping[str, Any]:
        """The arguments as the gates would see them in a real call."""
        if self.schema is None or not isinstance(args, Mapping):
            return args
        bound = bind_schema(args, self.schema)
        return bound if self.converts else {**bound, **args}


@lru_cache(maxsize=4096)
def tool_of(name: str, agent: str | None, plugin: str | None) -> Tool:
    if not (isinstance(name, str) and isinstance(agent, _NAME) and isinstance(plugin, _NAME)):
        raise TypeError("tool, agent and plugin are given as text")
    return Tool(name, DEFAULT_AGENT if agent is None else agent, plugin)


class Engine:
    def __init__(
        self,
        origin: str | Document,
        root: str,
        store: Store,
        approver: Approver | None,
        providers: Sequence[object],
    ) -> None:
        """`origin` is the path of a file to watch, or a policy that never changes."""
        self.root, self.store, self.approver, self._providers = root, store, approver, tuple(providers)
        self.default_session = f"default-{os.urandom(6).hex()}"
        self.tools: set[tuple[str, str, str | None, str | None]] = set()
        self.governed: dict[tuple[str, str], KnownTool] = {}
        """The tools that this process has governed, by agent and case-folded name."""
        self.given: list[KnownTool] = []
        """Those that a command was given, which stand for any agent's."""
        self.recorded: list[KnownTool] | None = None
        """Those that the store knew of when one was first looked for there."""
        self.clock = time.time
        self.overlay = watch_overlay(root)
        self.file: Watched[Setup] | None = None
        self._setup: Setup | None = None
        if isinstance(origin, Document):
            self._own_files = store.files
            self._build(origin, repr(origin.data).encode(errors="backslashreplace"))
        else:
            path = os.path.join(os.getcwd(), origin)
            self._own_files, self._name = (path, *store.files), origin
            self.file = Watched(path, origin, self._parse)

    def setup(self) -> Setup:
        if self.file is not None:
            return self.file.current()
        return self.last_setup

    @property
    def last_setup(self) -> Setup:
        assert self._setup is not None
        return self._setup

    def session(self, given: str | None, frameworks: str | None = None) -> str:
        if given is not None:
            if not isinstance(given, str):
                raise TypeError("a session is given as text, such as `session.id`")
            return given
        if enclosing := open_sessions.get():
            # Another Governor's session counts, since they may share a store, but never displaces our own.
            return next((id for engine, id in reversed(enclosing) if engine is self), enclosing[-1][1])
        return self.default_session if frameworks is None else frameworks

    def judge(
        self,
        tool: Tool,
        args: Mapping[str, Any],
        session: str,
        best_arguments: bool = False,
        context: Mapping[str, Any] | None = None,
    ) -> Judgement:
        """`context` stands in for the session's own, to ask what would happen."""
        if type(args) is not dict and not isinstance(args, Mapping):
            raise TypeError(f"the arguments must be a mapping of names to values, not {type(args).__name__}")
        setup, overlay, snapshot = self.setup(), self.overlay.current(), Snapshot(args)
        policy, org = setup.policy, setup.org.current() if setup.org else None
        view = self.store.view(tool.agent, session)
        context = view.session.context if context is None else context
        call = Call(tool.name, snapshot.value, tool.agent, session, context, tool.plugin)
        profile = setup.profile_of(tool.name, call.args, tool.profiles, tool.aliases)
        reading = self._reading(tool, call, view, profile)
        layers = [Layer(_POLICY, policy.tipstaff_rules(call))]
        if overlay.digest:
            layers.append(Layer(Authority.OVERLAY, overlay.tipstaff_rules(call)))
        if org is not None:
            layers.append(Layer(Authority.ORG, org.tipstaff_rules(call)))
        if setup.providers.has_rules:
            layers += setup.providers.layers(call)
        case = Case(
            call,
            reading,
            view,
            self.store.passages,
            policy,
            overlay,
            org,
            setup.gates,
            layers,
            self.clock(),
            best_arguments,
            tool.aliases,
        )
        judgement = Judgement(setup, case, snapshot, self._broken_files())
        if setup.providers.has_unnamed_profiles:
            # A profile can loosen in many ways, so one from an unnamed provider holds only where it does not.
            profile = setup.profile_of(tool.name, call.args, tool.profiles, tool.aliases, unnamed=False)
            plain = self._reading(tool, call, view, profile)
            if plain.profile != reading.profile:
                judgement = max(
                    judgement, Judgement(setup, replace(case, reading=plain), snapshot), key=_strictness
                )
        if judgement.tally.aside:
            _announce_set_aside(judgement)
        return judgement

    def note_use(self, tool: Tool) -> None:
        if len(self.tools) < _TOOLS_REPORTED:
            self.tools.add((tool.agent, tool.name, tool.plugin, tool.server))

    def close(self) -> None:
        if self.last_setup.org is not None:
            self.last_setup.org.close()
        self.store.close()

    def _reading(self, tool: Tool, call: Call, view: View, profile: Profile) -> Reading:
        folder = UNSET
        if profile.persistent:
            folder = view.session.folders.get(tool.shell_key, tool.shell[1] if tool.shell else UNSET)
        return Reading(call.args, profile, root=self.root, tool_root=tool.root, folder=folder)

    def _broken_files(self) -> Sequence[TraceEntry]:
        if self.overlay.problem is None and (self.file is None or self.file.problem is None):
            return ()
        return [
            TraceEntry(
                PERMISSION,
                "error",
                DENY,
                "broken edit",
                f"{file.problem} (the last good version is in force)",
                "noted",
            )
            for file in (self.file, self.overlay)
            if file and file.problem
        ]

    def _parse(self, content: bytes) -> Setup:
        from tipstaff._files.yaml import parse_document

        return self._build(parse_document(content, self._name), content)

    def _build(self, document: Document, content: bytes) -> Setup:
        last = self._setup
        policy = Policy(
            document, self.root, sha256(content).hexdigest()[:16], last.policy.skill_files if last else {}
        )
        last_org = last.org if last else None
        kept = last_org is not None and last_org.settings == policy.settings.org
        org = last_org if kept else open_org(policy.settings.org, self.root, self.store)
        try:
            setup = Setup(policy, self._providers, org, self._own_files)
            for _, source, text in suspicions(policy, setup.profile_of):
                setup.warn(source, text)
            self._setup = setup
        except BaseException:
            if org is not None and not kept:
                org.close()
            raise
        if org is not None:
            org.tools, org.judge = self.tools.copy, self._tool_access
        if last_org is not None and not kept:
            last_org.close()
        return self._setup

    def _tool_access(self, agent: str, name: str, plugin: str | None, server: str | None) -> dict[str, Any]:
        known = self.governed.get((agent, name.casefold()))
        tool = known.tool._replace(plugin=plugin) if known else Tool(name, agent, plugin)
        return tool_access(self.judge(tool, {}, "", best_arguments=True))


def _strictness(judgement: Judgement) -> tuple[int, int]:
    order = list(Verdict)
    return order.index(judgement.effect), order.index(judgement.winner.verdict)


def _announce_set_aside(judgement: Judgement) -> None:
    announced = judgement.setup.announced
    for finding, why in judgement.tally.aside:
        if why == SET_ASIDE and finding.source not in announced:
            announced.add(finding.source)
            name = finding.source.removeprefix("provider:")
            announce(
                f"the rule `{judgement.setup.mask_rule(finding.rule)}` of the provider {name!r} is set "
                "aside: a provider can only tighten verdicts until the policy names it in providers.require"
            )
