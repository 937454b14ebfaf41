"""Agent Framework's `Agent` around a scripted model."""

import json

from agent_framework import (
    Agent,
    AgentSession,
    BaseChatClient,
    ChatMiddlewareLayer,
    ChatResponse,
    ChatResponseUpdate,
    Content,
    FunctionInvocationLayer,
    Message,
    ResponseStream,
    tool,
)

from tests.contract.driver import FINAL, Asked, Transcript
from tipstaff_agent_framework import GovernorMiddleware, govern

__all__ = ["Scripted", "agent", "delegate", "govern", "run", "schema", "tool", "whole"]


class Scripted(FunctionInvocationLayer, ChatMiddlewareLayer, BaseChatClient):
    """It finds its place in the script from the messages, so a new one can go on with a saved session."""

    def __init__(self, turns, middleware=None, **configuration):
        configuration = {"include_detailed_errors": True, **configuration}
        super().__init__(middleware=middleware, function_invocation_configuration=configuration)
        self.turns, self.shown, self.read = turns, [], []

    def _inner_get_response(self, *, messages, stream, options, **kwargs):
        self.shown.append([getattr(each, "name", each) for each in options.get("tools") or ()])
        start = max(n for n, message in enumerate(messages) if message.role == "user" and message.text)
        self.read = results(messages[start:])
        number = len({call.split("-")[1] for call, _ in self.read})
        contents = [
            Content.from_function_call(f"call-{number}-{n}", name, arguments=json.dumps(args))
            for n, (name, args) in enumerate(self.turns[number] if number < len(self.turns) else ())
        ] or [Content.from_text(FINAL)]

        async def updates():
            for content in contents:
                yield ChatResponseUpdate(role="assistant", contents=[content])

        async def response():
            return ChatResponse(messages=[Message("assistant", contents)])

        return ResponseStream(updates(), finalizer=ChatResponse.from_updates) if stream else response()


def results(messages):
    """`(call id, text)` for each result among the messages, in the order of the script."""
    found = [(c.call_id, c.result) for m in messages for c in m.contents if c.type == "function_result"]
    return sorted(found, key=lambda pair: [int(part) for part in pair[0].split("-")[1:]])


def schema(tool):
    return tool.to_json_schema_spec()


def whole(governor, *, context=None, **options):
    of_run = (lambda run: context(run.function_invocation_kwargs)) if callable(context) else context
    return GovernorMiddleware(governor, context=of_run, **options)


def agent(tools, turns, whole=None, *, middleware=(), name="assistant", **options):
    model = Scripted(turns, max_consecutive_errors_per_request=100)
    return Agent(model, name=name, tools=tools, middleware=[*filter(None, [whole]), *middleware], **options)


def delegate(tools, turns, whole=None):
    return agent(tools, turns, whole, name="helper").as_tool(description="Hand a task to the helper.")


async def run(
    tools, turns, message="Go.", *, stream=False, whole=None, session=None, deps=None, resume=None, **options
):
    assistant = agent(tools, turns, whole, **options)
    # The framework takes an answer only with a session.
    can_wait = whole and "framework" in whole._terms.governor._engine.policy.settings.approvals.via
    conversation = AgentSession(session_id=session) if session or can_wait else None
    if resume:
        saved = json.loads(resume[0])
        conversation, requests = (
            AgentSession.from_dict(saved["session"]),
            map(Content.from_dict, saved["requests"]),
        )
        answers = zip(requests, resume[1], strict=True)
        message = Message("user", [request.to_function_approval_response(yes) for request, yes in answers])
    started, updates = (
        assistant.run(message, stream=stream, session=conversation, function_invocation_kwargs=deps),
        [],
    )
    if stream:
        updates = [update async for update in started]
    response = await (started.get_final_response() if stream else started)
    requests, model = response.user_input_requests, assistant.client
    saved = {
        "session": conversation and conversation.to_dict(),
        "requests": [each.to_dict() for each in requests],
    }
    everything = [vars(content) for each in (*updates, *response.messages) for content in each.contents]
    return Transcript(
        replies=[text for _, text in model.read],
        shown=model.shown[0] if model.shown else [],
        final=response.text,
        everything=f"{everything} {response.to_dict()} {saved}",
        asked=list(map(_asked, requests)),
        saved=json.dumps(saved),
    )


def _asked(request):
    call, shown = request.function_call, request.additional_properties
    return Asked(call.name, shown.get("args", call.parse_arguments()), shown.get("reasons", []))
