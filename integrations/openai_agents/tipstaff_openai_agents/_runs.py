"""What `Runner` was given. The SDK tells a tool nothing of its `Session`, so this wraps the runner."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from typing import Any

from agents import ItemHelpers, RunContextWrapper, RunState, function_tool, get_current_trace
from agents.run import AgentRunner, get_default_agent_runner, set_default_agent_runner
from agents.run_internal.run_grouping import resolve_run_grouping

from tipstaff import PolicyError
from tipstaff.integration import AgentRun, Terms, require_attributes

Context = RunContextWrapper[Any]
_GO_ON: dict[str, Any] = {"tool_not_found_behavior": "return_error_to_model"}
_RESULTS = ("_output", "compaction", "item_reference")  # How the types of items that may hold one end.
_current: ContextVar["Run | None"] = ContextVar("tipstaff_openai_agents_run", default=None)


class Run:
    """One call of `Runner`. With no `options`, it stands for work that did not come through there."""

    def __init__(self, input: Any, options: dict[str, Any], parent: "Run | None" = None) -> None:
        resumes = isinstance(input, RunState)
        self.root: Run = parent.root if parent else self
        self.pending = input.get_interruptions() if resumes else []
        self.session = ""
        self.notes: dict[str, str] = {}
        self.started: set[Terms] = set()
        self._input = input.pending_input if resumes else input
        self._options = options
        self._is_new = bool(options) and not resumes
        self._met: set[Terms] = set()

    def find_session(self, ctx: Context) -> None:
        config = self._options.get("run_config")
        group = config.get("group_id") if isinstance(config, dict) else getattr(config, "group_id", None)
        _, named = resolve_run_grouping(  # It makes an id up where none of these is given.
            conversation_id=self._options.get("conversation_id"),
            session=self._options.get("session"),
            group_id=group or getattr(get_current_trace(), "group_id", None),
        )
        self.session = named if self._is_new else notes(ctx).get("session", named)

    def has_results(self, ctx: Context) -> bool:
        # `turn_input` has the `Session`'s items. A `conversation_id` may be on its first turn.
        types = [str(dict(item).get("type")) for item in (*self._items(), *ctx.turn_input)]
        goes_on = not self._is_new or bool(self._options.get("previous_response_id"))
        return goes_on or any(each.endswith(_RESULTS) for each in types)

    async def meet(self, terms: Terms, run: AgentRun) -> None:
        """Pass on the user's words, once. A run within a run has none: a tool or a hook started it."""
        if self is not self.root or terms in self._met:
            return
        if not self._met:  # Later agents, and a resume, stay in a given session.
            self.session = self.notes["session"] = terms.session(self.session).id
        self._met.add(terms)
        said = [item["content"] for item in self._items() if item.get("role") == "user"]
        for place, content in enumerate(said, 1):
            text = content if isinstance(content, str) else "\n".join(p.get("text", "") for p in content)
            await run.hear(text, None if place == len(said) else "earlier")

    def _items(self) -> list[dict[str, Any]]:
        return list(map(dict, ItemHelpers.input_to_new_input_list(self._input)))


def current() -> Run:
    return _current.get() or Run([], {})


def notes(ctx: Context) -> dict[str, str]:
    """Text that a saved `RunState` keeps, among its approvals and under a name that no tool can have."""
    return ctx._get_or_create_approval_entry("tipstaff: notes").rejection_messages


async def agent_run(terms: Terms, ctx: Context) -> AgentRun:
    if not (_current.get() or notes(ctx) or isinstance(get_default_agent_runner(), _Watching)):
        raise PolicyError("the run's session cannot be found: call set_default_agent_runner before govern")
    root = current().root
    if not root.session:
        root.find_session(ctx)
    notes(ctx)["session"] = root.session
    if current() is root:
        root.notes = notes(ctx)
    run = AgentRun(terms, root.session, ctx)
    if (own := _current.get()) and terms not in own.started:  # Not while a `RunState` is only being loaded.
        has_results = root.has_results(ctx)
        if has_results or own is root:  # A run within the root cannot see all of its history.
            await run.start(has_results=has_results)
        own.started.add(terms)
    return run


def watch_runs() -> None:
    require_attributes(RunContextWrapper(None), "_approvals", "_get_or_create_approval_entry")
    sample = function_tool(lambda: None, name_override="function_tool")
    require_attributes(sample, "__wrapped__", "_agent_instance", "_mcp_tool_binding")
    require_attributes(sample.on_invoke_tool, "_invoke_tool_impl")
    if not isinstance(get_default_agent_runner(), _Watching):
        set_default_agent_runner(_Watching(get_default_agent_runner()))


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
    if any(hasattr(each, "terms") for each in (agent, *agent.mcp_servers)):
        config = options.get("run_config") or {}  # By default, a call to a hidden tool would end the run.
        options["run_config"] = _GO_ON | config if isinstance(config, dict) else replace(config, **_GO_ON)
    token = _current.set(Run(input, options, _current.get()))
    try:
        yield
    finally:
        _current.reset(token)
