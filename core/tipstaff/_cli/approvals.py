"""`tipstaff approvals`: answer queued requests."""

import json
import time
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

from tipstaff._approvals.queue import Queue, answer_event
from tipstaff._approvals.request import Answer
from tipstaff._approvals.standing import Standing
from tipstaff._approvals.ticket import NotWaiting, Ticket, as_data
from tipstaff._arguments.edits import with_changes
from tipstaff._cli.options import DEFAULT_POLICY, JsonOption, PolicyOption, say, say_json
from tipstaff._cli.stored import (
    ByOption,
    StateOption,
    announcer_of_file,
    local_time,
    open_shared_store,
    pass_on,
    person,
)
from tipstaff._cli.table import Table
from tipstaff._errors import TipstaffError

app = typer.Typer()
approvals = typer.Typer()
app.add_typer(approvals, name="approvals")

IdArgument = Annotated[
    str, typer.Argument(metavar="ID", help="The request, as `tipstaff approvals` lists it.")
]
GroupOption = Annotated[
    list[str] | None,
    typer.Option("--group", metavar="NAME", help="A group that you are in. Repeat it for several."),
]
_FOLLOW_SECONDS = 2


@approvals.callback(invoke_without_command=True)
def bare(
    context: typer.Context,
    policy: PolicyOption = DEFAULT_POLICY,
    state: StateOption = None,
    as_json: JsonOption = False,
) -> None:
    """List, show, approve and reject the calls that wait in the queue."""
    if context.invoked_subcommand is None:
        list_waiting(policy, state, as_json)
    else:
        pass_on(context)


@approvals.command("list")
def list_waiting(
    policy: PolicyOption = DEFAULT_POLICY, state: StateOption = None, as_json: JsonOption = False
) -> None:
    """List the open requests, oldest first."""
    store = open_shared_store(policy, state)
    standings = Standing.of_all(Queue(store).waiting(), store)
    if as_json:
        say_json(list(map(_described, standings)))
    elif standings:
        Table("ID", "ASKED", "AGENT", "SESSION", "TOOL", "ARGUMENTS").print(
            [_cells(each.ticket) for each in standings]
        )
    else:
        say("No requests are waiting.")


@approvals.command()
def show(
    id: IdArgument,
    policy: PolicyOption = DEFAULT_POLICY,
    state: StateOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show a request, with its whole arguments and every reason."""
    store = open_shared_store(policy, state)
    standing = Standing.of(ticket := Queue(store).find(id), store)
    if as_json:
        say_json(_described(standing))
        return
    request, answer, status = ticket.shown, ticket.answer, str(ticket.status)
    if answer:
        status += f" by {answer.by}"
    elif status == "waiting":
        status += f" until {local_time(ticket.expires)}"
    facts = [("Request", ticket.id), ("Status", status), ("", str(standing))]
    facts += [("Asked", local_time(ticket.created))]
    facts += [("Agent", request.agent), ("Session", request.session), ("Context", _text(request.context))]
    facts += [("Tool", request.tool), *(("Reason", reason) for reason in request.reasons)]
    for name, value in facts:
        say(f"{name:<9}{value}")
    for line in f"Arguments {json.dumps(request.args, ensure_ascii=False, indent=2)}".split("\n"):
        say(line)


@approvals.command()
def approve(
    id: IdArgument,
    for_session: Annotated[
        bool, typer.Option("--for-session", help="Also approve this same call for the rest of its session.")
    ] = False,
    args: Annotated[
        str | None,
        typer.Option(metavar="JSON", help="The arguments to change. The call is then judged afresh."),
    ] = None,
    by: ByOption = None,
    group: GroupOption = None,
    policy: PolicyOption = DEFAULT_POLICY,
    state: StateOption = None,
    as_json: JsonOption = False,
) -> None:
    """Let a call run, once. Where several people must approve, this is one approval."""
    answer = Answer(True, for_session=for_session, args=_read_args(args), by=person(by), groups=group or ())
    _answer(id, answer, policy, state, as_json)


@approvals.command()
def reject(
    id: IdArgument,
    note: Annotated[str | None, typer.Option(help="What to tell the model.")] = None,
    by: ByOption = None,
    group: GroupOption = None,
    policy: PolicyOption = DEFAULT_POLICY,
    state: StateOption = None,
    as_json: JsonOption = False,
) -> None:
    """Refuse a call."""
    answer = Answer(False, note=note and _masked(note, policy), by=person(by), groups=group or ())
    _answer(id, answer, policy, state, as_json)


def _answer(id: str, answer: Answer, policy: Path, state: str | None, as_json: bool) -> None:
    store = open_shared_store(policy, state)
    try:
        queue = Queue(store, announcer_of_file(policy, store))
        if answer.args is not None:
            answer = replace(answer, args=with_changes(queue.find(id).shown.args, answer.args))
        ticket = queue.answer(id, answer)
    except NotWaiting as late:
        if late.answer is None:
            raise
        if as_json:
            say_json({"id": id, "error": str(late)})
        else:
            say(f"Too late: {late}.")
        raise typer.Exit(1) from None
    store.log.append(answer_event(id, ticket))
    standing = Standing.of(_followed(queue, ticket), store)
    if as_json:
        say_json(_described(standing))
        return
    request = ticket.request
    if ticket.answer:
        say(f"{ticket.status.capitalize()} {request.tool} for {request.agent}, as {answer.by}.")
    else:
        say(" ".join(standing.progress()))
    if answer.for_session and not ticket.quorum.offers_session:
        say("This request cannot be approved for the session, so the approval is for one call.")
    if ticket.id != id:
        say(f"The edited request is {ticket.id}.")
    if prospects := " ".join(standing.prospects()):
        say(prospects)


def _followed(queue: Queue, ticket: Ticket) -> Ticket:
    """The request once its call has acted on the answer, where a call waits and is quick about it."""
    deadline = time.monotonic() + _FOLLOW_SECONDS
    while ticket.answer and (ticket.is_awaited or ticket.ending == "used") and not ticket.outcome:
        if time.monotonic() > deadline:
            break
        time.sleep(0.05)
        ticket = queue.find(ticket.id)
    return ticket


def _masked(note: str, policy: Path) -> str:
    """Without the kinds of data that the policy switches on. The queue masks secrets even with no policy."""
    from tipstaff._classification.gate import Classifier
    from tipstaff._files.yaml import load_document
    from tipstaff._policy.settings import PolicySettings

    try:
        document = load_document(policy.expanduser())
        return Classifier(document.validate(PolicySettings).classification, "/", document.place).mask_text(
            note
        )
    except TipstaffError:
        return note


def _read_args(text: str | None) -> dict[str, Any] | None:
    if text is None:
        return None
    try:
        args = json.loads(text)
        json.dumps(args, allow_nan=False)
    except (ValueError, RecursionError) as error:
        raise TipstaffError(f"--args is not JSON: {error}") from None
    if not isinstance(args, dict):
        raise TipstaffError("--args must be a JSON object of argument names and values")
    return args


def _described(standing: Standing) -> dict[str, Any]:
    ticket = standing.ticket
    return {
        "version": 1,
        **{name: getattr(ticket, name) for name in ("id", "created", "expires", "status")},
        "answer": ticket.answer and as_data(ticket.answer),
        "standing": str(standing),
        **as_data(ticket.shown),
    }


def _cells(ticket: Ticket) -> list[str]:
    asked = ticket.shown
    return [ticket.id, local_time(ticket.created), asked.agent, asked.session, asked.tool, _text(asked.args)]


def _text(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
