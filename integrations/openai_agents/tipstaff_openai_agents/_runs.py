"""What `Runner` was given. The SDK tells a tool nothing of its `Session`, so this wraps the runner."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from typing import Any

from agents import ItemHelpers, RunContextWrapper, RunState, get_current_trace
from agents.run import AgentRunner, get_default_agent_runner, set_default_agent_runner
from agents.run_internal.run_grouping import resolve_run_grouping

from tipstaff import PolicyError
from tipstaff.integration import AgentRun, Terms

Context = RunContextWrapper[Any]


class Hiding:
    """An agent or a server that hides some of its tools."""


class Run:
    """One call of `Runner`. With no `options`, it stands for a run that did not come through there."""

    def __init__(self, input: Any = (), parent: "Run | None" = None, **options: Any) -> None:
        self.root: Run = parent.root if parent else self
        self._options, self._resumes = options, isinstance(input, RunState)
        self.pending = input.get_interruptions() if self._resumes else []
        self._input = input.pending_input if self._resumes else input
        self.session, self.has_lost_history, self.notes = "", False, dict[str, str]()
        self.marked, self.heard, self.refused = set[Terms](), set[Terms](), set[str]()

    def said(self) -> list[str]:
        """The user's messages. A run within a run was started by a tool or a hook, so it has none."""
        said = [item["content"] for item in self._items() if self is self.root and item.get("role") == "user"]
        return [c if isinstance(c, str) else "\n".join(part.get("text", "") for part in c) for c in said]

    def find_session(self, ctx: Context) -> None:
        given, config = self._options.get, self._options.get("run_config")
        group = config.get("group_id") if isinstance(config, dict) else getattr(config, "group_id", None)
        kind, self.session = resolve_run_grouping(  # It makes an id up where none of these is given.
            conversation_id=given("conversation_id"),
            session=given("session"),
            group_id=group or getattr(get_current_trace(), "group_id", None),
        )
        if kind in ("group", "run") and "session" in notes(ctx) and (self._resumes or not self._options):
            self.session = notes(ctx)["session"]
        elif kind == "run":
            kinds = [str(dict(item).get("type")) for item in (*self._items(), *ctx.turn_input)]
            self.has_lost_history = any(k.endswith("_output") for k in kinds) or bool(
                given("previous_response_id")
            )

    def _items(self) -> list[dict[str, Any]]:
        return list(map(dict, ItemHelpers.input_to_new_input_list(self._input or [])))


_current: ContextVar[Run | None] = ContextVar("tipstaff_openai_agents_run", default=None)


def current() -> Run:
    return _current.get() or Run()


def notes(ctx: Context) -> dict[str, str]:
    """Text that a saved `RunState` keeps, among its approvals and under a name that no tool can have."""
    return ctx._get_or_create_approval_entry("tipstaff: notes").rejection_messages


async def agent_run(terms: Terms, ctx: Context) -> AgentRun:
    if not (_current.get() or notes(ctx) or isinstance(get_default_agent_runner(), _Watching)):
        raise PolicyError("the run's session cannot be found: call set_default_agent_runner before govern")
    if not (root := current().root).session:
        root.find_session(ctx)
    notes(ctx)["session"] = root.session
    if current() is root:
        root.notes = notes(ctx)
    run = AgentRun(terms, root.session, ctx)
    if root.has_lost_history and terms not in root.marked:
        await run.lost_history()
        root.marked.add(terms)
    return run


class _Watching(AgentRunner):
    def __init__(self, inner: AgentRunner) -> None:
        self._inner = inner

    async def run(self, starting_agent: Any, input: Any, **options: Any) -> Any:
        with _within(starting_agent, input, options):
            return await self._inner.run(starting_agent, input, **options)

    def run_sync(self, starting_agent: Any, input: Any, **options: Any) -> Any:
        with _within(starting_agent, input, options):
            return self._inner.run_sync(starting_agent, input, **options)

    def run_streamed(self, starting_agent: Any, input: Any, **options: Any) -> Any:
        with _within(starting_agent, input, options):
            return self._inner.run_streamed(starting_agent, input, **options)


@contextmanager
def _within(agent: Any, input: Any, options: dict[str, Any]) -> Iterator[None]:
    if any(isinstance(each, Hiding) for each in (agent, *agent.mcp_servers)):
        # By default a call to a hidden tool would end the run.
        config, go_on = options.get("run_config") or {}, {"tool_not_found_behavior": "return_error_to_model"}
        options["run_config"] = go_on | config if isinstance(config, dict) else replace(config, **go_on)
    token = _current.set(Run(input, _current.get(), **options))
    try:
        yield
    finally:
        _current.reset(token)


def watch_runs() -> None:
    for name in "_approvals", "_tool_invocations", "_get_or_create_approval_entry":
        if not hasattr(RunContextWrapper(None), name):
            raise PolicyError(f"nothing can be governed with this OpenAI Agents SDK: a context has no {name}")
    if not isinstance(runner := get_default_agent_runner(), _Watching):
        set_default_agent_runner(_Watching(runner))
