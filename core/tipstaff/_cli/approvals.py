"""`tipstaff approvals`: answer queued requests."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

from tipstaff._approvals.queue import NotWaiting, Queue
from tipstaff._approvals.request import Answer
from tipstaff._approvals.ticket import Ticket
from tipstaff._arguments.edits import with_changes
from tipstaff._audit.record import event
from tipstaff._cli.options import DEFAULT_POLICY, JsonOption, PolicyOption, say, say_json
from tipstaff._cli.stored import ByOption, StateOption, local_time, open_shared_store, pass_on, person
from tipstaff._cli.table import Table
from tipstaff._errors import TipstaffError

app = typer.Typer()
approvals = typer.Typer()
app.add_typer(approvals, name="approvals")

IdArgument = Annotated[
    str, typer.Argument(metavar="ID", help="The request, as `tipstaff approvals` lists it.")
]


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
    tickets = Queue(open_shared_store(policy, state)).waiting()
    if as_json:
        say_json([_described(ticket) for ticket in tickets])
    elif tickets:
        Table("ID", "ASKED", "AGENT", "SESSION", "TOOL", "ARGUMENTS").print(
            [_cells(each) for each in tickets]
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
    ticket = Queue(open_shared_store(policy, state)).find(id)
    if as_json:
        say_json(_described(ticket))
        return
    request, answer = ticket.request, ticket.answer
    status = f"{_status(ticket)} by {answer.by}" if answer else f"waiting until {local_time(ticket.expires)}"
    facts = [("Request", ticket.id), ("Status", status), ("Asked", local_time(ticket.created))]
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
    policy: PolicyOption = DEFAULT_POLICY,
    state: StateOption = None,
    as_json: JsonOption = False,
) -> None:
    """Let a call run, once."""
    answer = Answer(True, for_session=for_session, args=_read_args(args), by=person(by))
    _answer(id, answer, policy, state, as_json)


@approvals.command()
def reject(
    id: IdArgument,
    note: Annotated[str | None, typer.Option(help="What to tell the model.")] = None,
    by: ByOption = None,
    policy: PolicyOption = DEFAULT_POLICY,
    state: StateOption = None,
    as_json: JsonOption = False,
) -> None:
    """Refuse a call."""
    _answer(id, Answer(False, note=note and _masked(note, policy), by=person(by)), policy, state, as_json)


def _answer(id: str, answer: Answer, policy: Path, state: str | None, as_json: bool) -> None:
    store = open_shared_store(policy, state)
    try:
        queue = Queue(store)
        if answer.args is not None:
            answer = replace(answer, args=with_changes(queue.find(id).request.args, answer.args))
        ticket = queue.answer(id, answer)
    except NotWaiting as late:
        if late.answer is None:
            raise
        if as_json:
            say_json({"id": id, "error": str(late)})
        else:
            say(f"Too late: {late}.")
        raise typer.Exit(1) from None
    request = ticket.request
    names = {"agent": request.agent, "session": request.session, "tool": request.tool}
    store.log.append(event("approve" if answer.approved else "reject", str(answer.by), request=id, **names))
    if as_json:
        say_json(_described(ticket))
    else:
        say(f"{_status(ticket).capitalize()} {request.tool} for {request.agent}, as {answer.by}.")
        if answer.args is not None:
            say("The edited call is validated and judged afresh; `tipstaff log` shows whether it ran.")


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


def _status(ticket: Ticket) -> str:
    return "waiting" if ticket.answer is None else "approved" if ticket.answer.approved else "rejected"


def _described(ticket: Ticket) -> dict[str, Any]:
    data = ticket.to_data()
    kept = {name: data[name] for name in ("version", "id", "created", "expires", "answer")}
    return {**kept, "status": _status(ticket), **data["request"]}


def _cells(ticket: Ticket) -> list[str]:
    asked = ticket.request
    return [ticket.id, local_time(ticket.created), asked.agent, asked.session, asked.tool, _text(asked.args)]


def _text(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
