"""What an integration puts in front of each of a framework's tools."""

import os
from collections import Counter
from collections.abc import AsyncGenerator, AsyncIterable, Callable, Iterable, Mapping
from typing import Any, NoReturn, Self, TypeVar
from weakref import WeakValueDictionary

from tipstaff._approvals.suspension import Pause
from tipstaff._base.locks import ForkSafeLock
from tipstaff._base.names import bare_name, served_name, server_of
from tipstaff._engine import drivers
from tipstaff._engine.attempt import Attempt, Rebind
from tipstaff._engine.catalogue import enrol
from tipstaff._engine.engine import Engine, KnownTool, tool_of
from tipstaff._engine.functions import without_gate
from tipstaff._engine.governor import STATE_VARIABLE, Governor
from tipstaff._engine.invalid import count_invalid, refuse
from tipstaff._engine.refusals import fault
from tipstaff._engine.visibility import is_declared, is_visible
from tipstaff._errors import PolicyError, announce
from tipstaff._finding import DENY
from tipstaff._policy.checks.fit import lack_profiles
from tipstaff._policy.checks.gaps import limit_on_a_server
from tipstaff._reading.profile import Profile

T = TypeVar("T")
Arguments = Mapping[str, Any]
Shell = tuple[str, str | None]
GovernorOrPath = Governor | str | os.PathLike[str]

_by_path: WeakValueDictionary[tuple[str, str | None], Governor] = WeakValueDictionary()
_opening = ForkSafeLock()


def as_governor(governor: GovernorOrPath) -> Governor:
    """One path gives one `Governor`, so that toolkits governed apart share their default session."""
    if isinstance(governor, Governor):
        return governor
    if not isinstance(governor, str | os.PathLike):
        raise TypeError(f"a Governor or the path of a policy is needed, not {type(governor).__name__}")
    key = os.path.abspath(os.path.expanduser(governor)), os.environ.get(STATE_VARIABLE)
    with _opening:
        known = _by_path.get(key)
        if known is not None and (file := known._engine.file) is not None:
            file.current()
            if file.problem:
                raise PolicyError(file.problem)
            return known
        fresh = _by_path[key] = Governor.from_file(governor)
        return fresh


def check_names(
    governor: GovernorOrPath,
    *,
    agent: str | None = None,
    session: str | None = None,
    plugin: str | None = None,
    server: str | None = None,
) -> Governor:
    """Refuse an unknown agent or plugin or a wrong name at once, even where there are no tools yet."""
    if server is not None and (not server or "__" in server or server.endswith("_") or "*" in server):
        raise PolicyError(f"the server name {server!r} cannot be empty, hold '__' or '*', or end in '_'")
    governor = as_governor(governor)
    governor._engine.session(session)
    governor._engine.setup().policy.require(tool_of("", agent, plugin).agent, plugin)
    return governor


def require_unique(names: Iterable[str]) -> None:
    """One of two tools with the same name would shadow the other, and rules cannot tell them apart."""
    for name, count in Counter(name.casefold() for name in names).items():
        if count > 1:
            raise PolicyError(
                f"two tools have the name {name!r}; rename one, or govern each with its own server="
            )


def refuse_edit(edited: dict[str, Any]) -> NoReturn:
    """The `rebind` for a gate behind another, which has judged the arguments and would not see an edit."""
    raise ValueError("another gate has already passed these arguments, so they can no longer be edited")


class ToolGate:
    """The three gates, for one tool.

    `schema` and `description` are recorded for `check` and the commands, and `schema` says which names an
    edit may add. `own_name` is the tool's name before an adapter renamed it, as `mcp__server__tool` where the
    adapter has a name for the server.
    `root` is the tool's own folder for relative paths. `profile` adds what the integration knows of
    the tool, and `annotations` are an MCP server's: empty where it gives none, and None for any other tool.
    `signals` are the exceptions by which the framework pauses or steers a run. `essence` reduces a result to
    what the model reads, without ids or times that differ on every call. `listed=False` keeps a name
    that is no real tool's out of `lint` and the console.
    """

    def __init__(
        self,
        governor: GovernorOrPath,
        name: str,
        *,
        agent: str | None = None,
        session: str | None = None,
        plugin: str | None = None,
        server: str | None = None,
        schema: Mapping[str, Any] | None = None,
        description: str = "",
        root: str | os.PathLike[str] | None = None,
        profile: Profile | None = None,
        annotations: Mapping[str, Any] | None = None,
        signals: tuple[type[BaseException], ...] = (),
        essence: Callable[[Any], Any] | None = None,
        listed: bool = True,
        own_name: str | None = None,
    ) -> None:
        self.governor = as_governor(governor)
        if listed or agent is not None:
            check_names(self.governor, agent=agent, session=session, plugin=plugin, server=server)
        self._engine, self._host = self.governor._engine, drivers.Host(signals, essence)
        self._session, self._schema, self._is_served = session, schema, annotations is not None
        ruled, *aliases = _names(name, own_name or name, server)
        self._tool = tool_of(ruled, agent, plugin)._replace(
            called=name,
            aliases=tuple(aliases),
            root=None if root is None else os.fspath(root),
            profiles=tuple(filter(None, (profile, _from_annotations(annotations or {})))),
        )
        if listed:
            enrol(self._engine, KnownTool(self._tool, schema, converts=True), description)

    @property
    def name(self) -> str:
        """The name that rules see."""
        return self._tool.name

    def is_declared(self) -> bool:
        """False where skills or a plugin's lists leave this tool out, so that `govern` does too."""
        engine, tool = self._engine, self._tool
        if is_declared(engine, tool):
            return True
        if tool.called and tool.called != tool.name and is_declared(engine, tool._replace(name=tool.called)):
            announce(f"{tool.name} is left out: a list that declares a server's tool needs this whole name")
        return False

    def is_visible(self, session: str | None = None) -> bool:
        return is_visible(self._engine, self._tool, self.session(session))

    def forbids(self, args: Arguments, *, session: str | None = None) -> bool:
        """Whether a call with these arguments would be denied, other than as a loop. Nothing is logged."""
        try:
            judgement = self._engine.judge(self._tool, args, self.session(session))
        except Exception:
            return True
        return judgement.effect is DENY and judgement.winner.step != "spin"

    def session(self, frameworks: str | None = None) -> str:
        """The session of a call made now, given the framework's own id for it, if any."""
        return self._engine.session(self._session, frameworks)

    def call(
        self,
        run: Callable[[Arguments], T],
        args: Arguments,
        *,
        session: str | None = None,
        rebind: Rebind | None = None,
        pause: Pause | None = None,
        shell: Shell | None = None,
    ) -> T:
        """`run(args)`, redacted, or `ToolDenied`. `run` must use the arguments that it is given.

        `session` is the framework's own id. `rebind` validates arguments that a person has edited, and
        fills their defaults. `pause` is the framework's way to wait for a person, where it has one just now.
        `shell` is the id of a persistent shell that the framework may restart, and where it started.
        """
        return drivers.call(self._attempt(args, session, rebind, pause, shell), run, self._host)

    async def acall(
        self,
        run: Callable[[Arguments], Any],
        args: Arguments,
        *,
        session: str | None = None,
        rebind: Rebind | None = None,
        pause: Pause | None = None,
        shell: Shell | None = None,
    ) -> Any:
        return await drivers.acall(self._attempt(args, session, rebind, pause, shell), run, self._host)

    def astream(
        self,
        run: Callable[[Arguments], AsyncIterable[T]],
        args: Arguments,
        *,
        session: str | None = None,
        rebind: Rebind | None = None,
        pause: Pause | None = None,
        shell: Shell | None = None,
    ) -> AsyncGenerator[T, None]:
        """For a tool that yields. The gates run when the first item is asked for."""
        return drivers.astream(self._attempt(args, session, rebind, pause, shell), run, self._host)

    def unwrapped(self, function: Callable[..., T]) -> Callable[..., T]:
        """`function` without its `@governor.tool`, where this gate would judge it in just the same way."""
        return without_gate(function, self._engine, self._tool)

    def invalid(self, args: object, problem: str, *, session: str | None = None) -> None:
        """Count a call that the framework turned away itself. Raises `ToolDenied` once that is a loop."""
        try:
            refusal = count_invalid(self._engine, self._tool, args, problem, self.session(session))
        except Exception as error:
            refusal = fault(self.name, error, self._engine.last_setup)
        if refusal is not None:
            raise refusal

    def refuse(self, args: object, reason: str, *, session: str | None = None) -> NoReturn:
        """Record and raise the refusal of a call whose effects the integration cannot govern."""
        try:
            refusal = refuse(self._engine, self._tool, args, reason, self.session(session))
        except Exception as error:
            refusal = fault(self.name, error, self._engine.last_setup)
        raise refusal

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def _attempt(
        self,
        args: Arguments,
        session: str | None,
        rebind: Rebind | None,
        pause: Pause | None,
        shell: Shell | None,
    ) -> Attempt:
        tool = self._tool if shell is None else self._tool._replace(shell=shell)
        return Attempt(self._engine, tool, args, self.session(session), rebind, pause, self._schema)


def check_servers(gates: Iterable[ToolGate]) -> None:
    """Warn, once for each MCP server among these tools, where too little is known of what they do."""
    served: dict[tuple[Engine, str], list[KnownTool]] = {}
    nameless: dict[Engine, None] = {}
    for gate in gates:
        if server := server_of(*gate._tool.names):
            served.setdefault((gate._engine, server), []).append(KnownTool(gate._tool, gate._schema))
        elif gate._is_served:
            nameless[gate._engine] = None
    for setup in (engine.setup() for engine in nameless):
        if limit := limit_on_a_server(setup.policy):
            text = "an MCP server's tools were governed without `server=`, so no name like {} holds for them"
            setup.warn(limit[0], text.format(limit[1]))
    for (engine, server), tools in served.items():
        setup, checked = engine.setup(), f"server {server}"
        if checked not in setup.announced and lack_profiles(setup, tools):
            setup.announced.add(checked)
            setup.warn(
                setup.policy.document.place("tools"),
                f"the tools of the server {server!r} have no profile, so Tipstaff cannot tell which of them "
                "return a stranger's text or send data out; `tipstaff lint` drafts lines for `tools:`",
            )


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
    """A server is believed only where it says that its tool is the more dangerous."""
    hints = {key.replace("_", "").lower(): value for key, value in annotations.items()}
    acts = hints.get("destructivehint") is True or hints.get("readonlyhint") is False
    is_open = hints.get("openworldhint") is True
    if not (acts or is_open):
        return None
    return Profile(acts=acts, network=is_open, returns="untrusted" if is_open else None)
