"""How one of a framework's tools is governed. An integration sends every call of the tool through here."""

import os
from collections.abc import AsyncGenerator, Callable, Iterable, Mapping
from functools import partial
from typing import Any, NamedTuple, NoReturn, Self, TypeVar

from tipstaff._approvals.suspension import Suspension
from tipstaff._arguments.binding import Arguments, Rebind, Values
from tipstaff._arguments.generated import own_copy
from tipstaff._arguments.json_schema import Schema
from tipstaff._arguments.snapshot import check_repeats
from tipstaff._base.definition import Fingerprint, fingerprint
from tipstaff._base.names import bare_name, served_name, server_of
from tipstaff._engine import drivers, turned_away
from tipstaff._engine.catalogue import KnownTool
from tipstaff._engine.engine import Engine
from tipstaff._engine.functions import undecorated
from tipstaff._engine.life import Attempt
from tipstaff._engine.running import Host
from tipstaff._engine.session import Session
from tipstaff._engine.visibility import is_as_pinned, is_declared, is_visible
from tipstaff._errors import LimitError, announce
from tipstaff._finding import DENY, SPIN
from tipstaff._integration.terms import Party, Terms, require_unique
from tipstaff._policy.checks.gaps import check_nameless_server, check_server
from tipstaff._policy.checks.pins import missed_pins
from tipstaff._reading.profile import Profile
from tipstaff._reading.tool import Tool, tool_of

T = TypeVar("T")
Shell = tuple[str, str | None]
Suspend = Callable[[int], Suspension | None]
OnEdit = Callable[[str], object]


class _Enrolment(NamedTuple):
    """The tool as one party knows it."""

    engine: Engine
    tool: Tool
    own_session: str | None

    def session(self, given: str | Session | None) -> str:
        # A framework's id may be a number or a UUID, which would miss the scope that was set for its text.
        id = given.id if isinstance(given, Session) else None if given is None else str(given)
        return self.engine.session(self.own_session, id)


class BaseGovernance:
    """A tool under some terms, with all that can be asked of it short of a call.

    docs/integrations/other-frameworks.md says what each parameter means.
    """

    def __init__(
        self,
        terms: Terms,
        name: str,
        *,
        schema: Schema | None = None,
        description: str = "",
        own_name: str | None = None,
        root: str | os.PathLike[str] | None = None,
        profile: Profile | None = None,
        annotations: Mapping[str, Any] | None = None,
        signals: tuple[type[BaseException], ...] = (),
        stable_part: Callable[[Any], Any] | None = None,
        data_part: Callable[[Any], Any] | None = None,
        earlier: "BaseGovernance | None" = None,
        listed: bool = True,
        definition: Mapping[str, Any] | None = None,
    ) -> None:
        if definition is not None:
            schema = definition.get("inputSchema") if schema is None else schema
            annotations = (definition.get("annotations") or {}) if annotations is None else annotations
            description = description or definition.get("description") or ""
            own_name = own_name or definition.get("name")
        self._terms: Terms = terms.after(earlier._terms if earlier else None)
        self._called, self._schema, self._is_served = name, schema, annotations is not None
        own = own_name or name
        self._host = Host(signals, stable_part, data_part)
        seen = None if definition is None else fingerprint(definition)

        def enrolled(party: Party) -> _Enrolment:
            ruled, *aliases = _names(name, own, party.server)
            tool = tool_of(ruled, party.agent, party.plugin)._replace(
                called=name,
                aliases=tuple(aliases),
                root=None if root is None else os.fspath(root),
                profiles=tuple(filter(None, (profile, _from_annotations(annotations or {})))),
            )
            if seen or ((schema is not None or description) and server_of(*tool.names)):
                # Where a model is shown more than a name, the name alone cannot vouch for it.
                tool = tool._replace(fingerprint=seen or Fingerprint(bare_name(own) or own))
            if listed:
                party.check()
                party.governor._engine.enrol(KnownTool(tool, schema, converts=True), description)
            return _Enrolment(party.governor._engine, tool, party.session)

        # An earlier party goes on knowing the tool by the name that it had then.
        kept = dict(zip(earlier._terms._parties, earlier._enrolments, strict=True)) if earlier else {}
        *inner, outermost = self._terms._parties
        self._enrolments: list[_Enrolment] = [kept.get(party) or enrolled(party) for party in inner]
        self._enrolments.append(enrolled(outermost))

    @property
    def name(self) -> str:
        """The name that rules see."""
        return self._enrolments[-1].tool.name

    def is_declared(self) -> bool:
        """False where skills, a plugin's lists or the lock leave this tool out, so that `govern` does too."""
        for engine, tool, _ in self._enrolments:
            if not is_declared(engine, tool):
                if tool.name != self._called and is_declared(engine, tool._replace(name=self._called)):
                    announce(
                        f"{tool.name} is left out: a list that declares a server's tool needs this whole name"
                    )
                return False
        return all(is_as_pinned(each.engine, each.tool) for each in self._enrolments)

    def is_visible(self, session: str | None = None) -> bool:
        """Whether to show the tool to the model on this turn."""
        return all(is_visible(each.engine, each.tool, each.session(session)) for each in self._enrolments)

    def can_suspend(self) -> bool:
        """Whether a policy, as it stands, would ask about this tool through the framework."""
        engines = (each.engine for each in self._enrolments if each.engine.approver is None)
        return any("framework" in engine.current_policy().settings.approvals.via for engine in engines)

    def forbids(self, args: Values, *, session: str | None = None) -> bool:
        """Whether a call with these arguments would be denied, other than as a loop. Nothing is logged."""
        try:
            judged = [each.engine.judge(each.tool, args, each.session(session)) for each in self._enrolments]
        except Exception:
            return True
        return any(each.effect is DENY and each.winner.gate != SPIN for each in judged)

    def unwrapped(self, function: Callable[..., T]) -> Callable[..., T]:
        """`function` without its `@governor.tool`, where that would only judge each call a second time."""
        for engine, tool, _ in self._enrolments:
            function = undecorated(function, engine, tool)
        return function

    def invalid(self, args: object, problem: str, *, session: str | None = None) -> None:
        """Count a call that the framework turned away itself. Raises `ToolDenied` once that is a loop."""
        first = self._enrolments[-1]
        turned_away.count_invalid(first.engine, first.tool, args, problem, first.session(session))

    def refuse(self, args: object, reason: str, *, session: str | None = None) -> NoReturn:
        """Record and raise the refusal of a call whose effects the integration cannot govern."""
        first = self._enrolments[-1]
        turned_away.refuse(first.engine, first.tool, args, reason, first.session(session))

    def check_size(self, args: object, *, session: str | None = None) -> None:
        """Refuse arguments that shared parts make vast, before a framework prints or copies them."""
        try:
            check_repeats(args)
        except LimitError as error:
            first = self._enrolments[-1]
            turned_away.refuse(first.engine, first.tool, args, str(error), first.session(session), "limit")

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def _drive(
        self,
        driver: Callable[[Attempt, Any, Host], Any],
        function: Callable[..., Any],
        arguments: Arguments,
        session: str | None,
        suspend: Suspend | None,
        shell: Shell | None,
        on_edit: OnEdit | None = None,
    ) -> Any:
        """Take the call past each party, the latest first, and then to the function."""

        def past(number: int, then: Callable[[Values], Any], values: Values) -> Any:
            attempt = self._attempt(number, values, arguments.rebind, session, suspend, shell, on_edit)
            return driver(attempt, then, self._host)

        run = partial(arguments.apply, function)
        for number in range(1, len(self._enrolments) + 1):
            run = partial(past, number, run)
        return run(arguments.values)

    def _attempts(self, arguments: Arguments, suspend: Suspend) -> list[Attempt]:
        """The call as each party would see it, the latest first."""
        numbers = range(len(self._enrolments), 0, -1)
        return [self._attempt(number, arguments.values, None, None, suspend) for number in numbers]

    def _attempt(
        self,
        number: int,
        values: Values,
        rebind: Rebind | None,
        session: str | None,
        suspend: Suspend | None,
        shell: Shell | None = None,
        on_edit: OnEdit | None = None,
    ) -> Attempt:
        engine, tool, _ = party = self._enrolments[number - 1]
        return Attempt(
            engine,
            tool if shell is None else tool._replace(shell=shell),
            own_copy(values),
            party.session(session),
            rebind if number == len(self._enrolments) else refuse_edit,
            self._schema,
            suspend(number) if suspend else None,
            on_edit,
        )


class Governance(BaseGovernance):
    """Each method runs `function` on the judged arguments and redacts the result, or raises `ToolDenied`."""

    def call(
        self,
        function: Callable[..., T],
        arguments: Arguments,
        *,
        session: str | None = None,
        suspend: Suspend | None = None,
        shell: Shell | None = None,
        on_edit: OnEdit | None = None,
    ) -> T:
        return self._drive(drivers.call, function, arguments, session, suspend, shell, on_edit)  # type: ignore[no-any-return]

    async def acall(
        self,
        function: Callable[..., Any],
        arguments: Arguments,
        *,
        session: str | None = None,
        suspend: Suspend | None = None,
        shell: Shell | None = None,
        on_edit: OnEdit | None = None,
    ) -> Any:
        return await self._drive(drivers.acall, function, arguments, session, suspend, shell, on_edit)

    def astream(
        self,
        function: Callable[..., Any],
        arguments: Arguments,
        *,
        session: str | None = None,
        suspend: Suspend | None = None,
        shell: Shell | None = None,
        on_edit: OnEdit | None = None,
    ) -> AsyncGenerator[Any, None]:
        """For a tool that yields. The gates run when the first item is asked for."""
        return self._drive(drivers.astream, function, arguments, session, suspend, shell, on_edit)  # type: ignore[no-any-return]


def declared(terms: Terms, governed: Iterable[tuple[T, BaseGovernance]]) -> list[T]:
    """What `govern` returns: these tools, checked as a set, without those that the agent does not declare."""
    if not (pairs := list(governed)):
        terms._parties[-1].check()
    require_unique(governance._called for _, governance in pairs)
    check_servers(governance for _, governance in pairs)
    return [tool for tool, governance in pairs if governance.is_declared()]


def check_servers(gates: Iterable[BaseGovernance]) -> None:
    """Warn once of each MCP server among these tools that is too little known, or that its pins miss."""
    served: dict[tuple[Engine, str | None], list[tuple[Tool, Schema | None]]] = {}
    for each in gates:
        for engine, tool, _ in each._enrolments:
            if (server := server_of(*tool.names)) or each._is_served:
                served.setdefault((engine, server), []).append((tool, each._schema))
    for (engine, server), tools in served.items():
        policy = engine.current_policy()
        for problem in missed_pins(engine.lock.current(), server, (tool for tool, _ in tools)):
            policy.warn(problem.source, problem.text)
        if server is None:
            check_nameless_server(policy)
        else:
            check_server(policy, server, tools)


def refuse_edit(edited: dict[str, Any]) -> NoReturn:
    """The `rebind` for arguments that another party has passed, and would not see again."""
    raise ValueError("another governor has already passed these arguments, so they can no longer be edited")


def _names(called: str, own: str, server: str | None) -> list[str]:
    """The name that rules and the log see, and then any other by which rules know the tool."""
    if server is None:
        return list(dict.fromkeys((called, own)))
    bare = own != called and bare_name(own)
    names = [served_name(server, called), served_name(server, bare or own)]
    if called.endswith(f"_{bare or own}"):  # A name that someone chose stays. An adapter's prefix goes.
        names.reverse()
    return list(dict.fromkeys([*names, own] if bare else names))


def _from_annotations(annotations: Mapping[str, Any]) -> Profile | None:
    """What a server's hints add. They count only where they make its tool the more dangerous."""
    hints = {key.replace("_", "").lower(): value for key, value in annotations.items()}
    acts = hints.get("destructivehint") is True or hints.get("readonlyhint") is False
    is_open = hints.get("openworldhint") is True
    if not (acts or is_open):
        return None
    return Profile(acts=acts, network=is_open, returns="untrusted" if is_open else None)
