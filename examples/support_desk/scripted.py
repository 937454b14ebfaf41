"""A model that needs no key, and does whatever it is told: `look up A-1; refund 20 on A-1; mail Thanks`."""

import re
from uuid import uuid4

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult

COMMANDS = {
    "get_order": r"look up (?P<order_id>\S+)",
    "refund": r"refund (?P<amount>\S+) on (?P<order_id>\S+)",
    "mail_customer": r"mail (?P<text>.+)",
}


class ScriptedModel(BaseChatModel):
    @property
    def _llm_type(self):
        return "scripted"

    def bind_tools(self, tools, **options):
        return self

    def _generate(self, messages, stop=None, run_manager=None, **options):
        """Makes the latest message's calls one by one, and then repeats their results."""
        start = max(index for index, message in enumerate(messages) if message.type == "human")
        calls = [
            {"name": name, "args": found.groupdict(), "id": uuid4().hex}
            for command in messages[start].text.split(";")
            for name, pattern in COMMANDS.items()
            if (found := re.fullmatch(pattern, command.strip()))
        ]
        results = [message.text for message in messages[start:] if message.type == "tool"]
        if len(results) < len(calls):
            reply = AIMessage("", tool_calls=[calls[len(results)]])
        else:
            reply = AIMessage("\n".join(results) or "Try: look up A-1; refund 20 on A-1; mail Thanks")
        return ChatResult(generations=[ChatGeneration(message=reply)])
