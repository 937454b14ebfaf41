"""Asks a person through a LangGraph interrupt, in the format of `HumanInTheLoopMiddleware`.

`interrupt()` hands out answers in the order in which a task's calls reach it, so one call can be given the
answer to another. Here each question has an interrupt id of its own, and an answer is filed under that id in
the task's list of answers, which LangGraph saves with the checkpoint. An answer that comes with no id
belongs to the interrupt that the checkpoint shows as waiting.
"""

import asyncio
import logging
import threading
from collections.abc import Awaitable, Callable, Mapping
from hashlib import sha256
from typing import Any

from langgraph.errors import GraphInterrupt
from langgraph.types import Interrupt

from tipstaff import Answer, ApprovalRequest
from tipstaff.integration import in_thread
from tipstaff_langchain import _internals as internal

_FILED_UNDER = "tipstaff/1"
_EXTRAS = {"by": (str, "a name"), "for_session": (bool, "true or false")}
_CHANGED = (
    "The call of %s changed between its question and the answer, so it is asked about again. "
    "No answer can reach a call whose arguments, session or context differ on every replay."
)
_filing = threading.Lock()


def interrupts(name: str, call_id: str | None, awaited: bool) -> Callable[[int], "_Interrupts"] | None:
    """The way to suspend this call. Only a graph with a checkpointer can be resumed."""
    config, loop = internal.configurable(), asyncio.get_running_loop() if awaited else None
    if internal.SCRATCHPAD not in config or config.get(internal.CHECKPOINTER) in (None, False):
        return None
    return lambda party: _Interrupts(config, name, f"{call_id} {party}", loop)


class _Interrupts:
    unique = True
    keeps_result = True  # A node that makes several calls replays them all for each answer.

    def __init__(
        self, configurable: Mapping[str, Any], name: str, call: str, loop: asyncio.AbstractEventLoop | None
    ) -> None:
        """`call` tells this call from others in the same task. `loop` is the caller's, if it can await."""
        self._config, self._name, self._loop = configurable, name, loop
        self._task: str = configurable["checkpoint_ns"]
        self._asked = 0
        # Models repeat call ids, but the task differs from turn to turn and is the same on a replay.
        self.key = f"{self._task} {call}"

    def ask(self, request: ApprovalRequest) -> Answer | Awaitable[Answer]:
        return self._ask(request) if self._loop is None else in_thread(None, self._ask, request)

    def _ask(self, request: ApprovalRequest) -> Answer:
        self._asked += 1
        prefix = _hex(self._task, 8)
        place = prefix + _hex(f"{self.key} {self._name} {self._asked}", 6)
        question = place + _hex(f"{self.key} {request.digest} {self._asked}", 18)
        # A sibling call may end the task at any moment, so whichever comes first files the new answer.
        answered = self._file_new_answers(prefix)
        scratchpad = self._config[internal.SCRATCHPAD]
        with _filing:
            filed = _filed(scratchpad.resume)
            if filed:
                self._config[internal.SEND]([(internal.RESUME, scratchpad.resume)])
        if question in filed:
            scratchpad.interrupt_counter()  # The tool's own `interrupt()` must pass over this answer.
            return _as_answer(filed[question], (self._name, request.tool))
        if any(id.startswith(place) for id in answered):
            logging.getLogger("tipstaff").warning(_CHANGED, self._name)
        self._spend_bare_answers()
        raise GraphInterrupt([Interrupt(value=_as_question(request, self._name), id=question)])

    def _file_new_answers(self, prefix: str) -> list[str]:
        """The ids of the questions that they answer."""
        scratchpad, by_id = self._config[internal.SCRATCHPAD], self._config.get(internal.RESUME_MAP)
        has_bare = by_id is None and scratchpad.get_null_resume(False) is not None
        waiting = self._waiting_interrupt() if has_bare else ""
        with _filing:
            given = {waiting: scratchpad.get_null_resume(True)} if waiting.startswith(prefix) else by_id or {}
            filed = _filed(scratchpad.resume)
            new = [id for id in given if id.startswith(prefix) and id not in filed and given[id] is not None]
            scratchpad.resume.extend({_FILED_UNDER: id, "answer": given[id]} for id in new)
        return new

    def _waiting_interrupt(self) -> str:
        """LangGraph refuses an answer with no id where several wait, so this is the one that was shown."""
        for task, channel, interrupts in self._saved_writes(self._saved_as(self._task.rpartition("|")[0])):
            if (task, channel) == (self._config[internal.TASK_ID], internal.INTERRUPT):
                return str(interrupts[0].id) if len(interrupts) == 1 else ""
        return ""

    def _saved_as(self, namespace: str) -> str:
        """The caller of a functional task is listed like a graph, but with its own graph's checkpoint."""
        checkpoints: Mapping[str, str] = self._config["checkpoint_map"]
        return min((each for each in checkpoints if checkpoints[each] == checkpoints[namespace]), key=len)

    def _spend_bare_answers(self) -> None:
        """LangGraph keeps an answer that had no id, and `invoke(None)` offers it to the next question."""
        for graph in set(map(self._saved_as, self._config["checkpoint_map"])):
            if any(
                (task, channel) == (internal.NO_TASK, internal.RESUME) and answer is not None
                for task, channel, answer in self._saved_writes(graph)
            ):
                self._checkpointer("put_writes", graph, [(internal.RESUME, None)], internal.NO_TASK)

    def _saved_writes(self, graph: str) -> list[tuple[str, str, Any]]:
        saved = self._checkpointer("get_tuple", graph)
        return (saved and saved.pending_writes) or []

    def _checkpointer(self, method: str, graph: str, *args: object) -> Any:
        checkpointer = self._config[internal.CHECKPOINTER]
        place = {"checkpoint_ns": graph, "checkpoint_id": self._config["checkpoint_map"][graph]}
        # LangGraph saves under the id's text, except for 0, and yet hands the task the id as it was given.
        if thread := self._config.get("thread_id"):
            place["thread_id"] = str(thread)
        args = ({"configurable": {**self._config, **place}}, *args)
        try:
            return getattr(checkpointer, method)(*args)
        except NotImplementedError:
            if self._loop is None:
                raise
        return asyncio.run_coroutine_threadsafe(
            getattr(checkpointer, f"a{method}")(*args), self._loop
        ).result()


def _hex(text: str, digits: int) -> str:
    """LangGraph takes 32 hex digits for an interrupt's id."""
    return sha256(f"tipstaff {text}".encode(errors="surrogatepass")).hexdigest()[:digits]


def _filed(answers: list[Any]) -> dict[str, Any]:
    return {
        entry[_FILED_UNDER]: entry["answer"]
        for entry in answers
        if isinstance(entry, dict) and _FILED_UNDER in entry
    }


def _as_question(request: ApprovalRequest, name: str) -> dict[str, Any]:
    description = "\n".join([f"{request.tool} needs approval:", *(f"- {why}" for why in request.reasons)])
    return {
        "action_requests": [{"name": name, "args": dict(request.args), "description": description}],
        "review_configs": [{"action_name": name, "allowed_decisions": ["approve", "edit", "reject"]}],
    }


def _as_answer(decision: Any, names: tuple[str, str]) -> Answer:
    match decision:
        case {"decisions": [{**only}], **beside}:
            decision = {**only, **_shared(beside, only)}
    match decision:
        case {"type": "approve"}:
            return Answer(True, **_extras(decision))
        case {"type": "edit", "edited_action": {"name": name, "args": {**args}}}:
            if name not in names:
                raise ValueError(f"an edit may change the arguments of {names[0]!r}, but not the tool")
            return Answer(True, args={str(key): value for key, value in args.items()}, **_extras(decision))
        case {"type": "reject" | "respond"}:
            return Answer(False, note=decision.get("message"), **_extras(decision))
    raise ValueError(
        'resume with one decision to approve, edit or reject: {"decisions": [{"type": "approve"}]}'
    )


def _shared(beside: Mapping[Any, Any], decision: Mapping[Any, Any]) -> dict[str, Any]:
    """A server may stamp `by` beside the decisions that a browser sent, which must not overrule it."""
    shared = _extras(beside)
    for key, value in _extras(decision).items():
        if shared.setdefault(key, value) != value:
            raise ValueError(f"the answer gives `{key}` twice, with different values")
    return shared


def _extras(given: Mapping[Any, Any]) -> dict[str, Any]:
    """What Tipstaff adds to LangChain's format. A null is as if left out."""
    extras = {key: given[key] for key in _EXTRAS if given.get(key) is not None}
    for key, value in extras.items():
        kind, wanted = _EXTRAS[key]
        if not isinstance(value, kind):
            raise ValueError(f"`{key}` in an answer must be {wanted}, not {type(value).__name__}")
    return extras
