"""A scripted model uses LangChain's real file tools in a scratch folder, and gives refunds, behind Tipstaff.

Run it with `make demo`. It needs no key and no server.
"""

import contextlib
import tempfile
import textwrap
import warnings
from pathlib import Path

from langchain.agents import create_agent
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.tools import tool
from rich.console import Console
from rich.padding import Padding
from rich.text import Text

from tipstaff import Governor
from tipstaff_langchain import GovernorMiddleware, govern

with warnings.catch_warnings(action="ignore"):  # langchain-community announces its retirement on import.
    from langchain_community.agent_toolkits import FileManagementToolkit

POLICY = """\
rules:
  - allow: [read_file, list_directory]
  - allow: write_file
    when: {file_path: {path: ./notes/**}}
  - ask: write_file
    when: {file_path: {path: ./README.md}}
    reason: The README is public.
  - deny: file_delete
    when: {file_path: {path: ./reports/**}}
    reason: Reports are kept for seven years.
  - allow: [get_order, refund]
  - deny: refund
    unless: args.amount <= seen.order[args.order_id].total
    reason: Look the order up first, and refund no more than its total.
remember:
  order: {from: get_order, key: result.order_id}
budgets:
  daily_refunds: {tools: refund, sum: amount, max: 100, per: all, within: 1d}
tools:
  refund: {targets: order_id}
"""
ORDERS = {"A-1": 80, "A-2": 60}
FAKE_TOKEN = "ghp" + "_" + "x7Kq2mVb9TzR4wLc8NfY3hJd6PsA1gUe5BoX"
FILES = {
    "README.md": "# Orchard\n",
    "reports/2025.txt": "Apples: 41 tonnes\n",
    "deploy.txt": f"Deploy from main with the token {FAKE_TOKEN}\n",
}
SCENES = [
    ("A call that a rule allows", "write_file", {"file_path": "notes/plan.md", "text": "Prune in March."}),
    ("A call that a rule denies", "file_delete", {"file_path": "reports/2025.txt"}),
    ("A call that needs a person", "write_file", {"file_path": "README.md", "text": "# Orchard planner"}),
    ("A rule on an earlier result", "refund", {"order_id": "A-1", "amount": 80}),
    (None, "get_order", {"order_id": "A-1"}),
    (None, "refund", {"order_id": "A-1", "amount": 80}),
    ("A budget", "get_order", {"order_id": "A-2"}),
    (None, "refund", {"order_id": "A-2", "amount": 60}),
    ("A secret in a result", "read_file", {"file_path": "deploy.txt"}),
    ("A loop", "list_directory", {"dir_path": "notes"}),
    *[(None, "list_directory", {"dir_path": "notes"})] * 3,
]

console = Console(highlight=False, markup=False, emoji=False)
refunded = []


@tool
def get_order(order_id: str) -> dict:
    """Look an order up."""
    return {"order_id": order_id, "total": ORDERS[order_id]}


@tool
def refund(order_id: str, amount: float) -> str:
    """Refund an order."""
    refunded.append(f"{amount:g} on {order_id}")
    return f"Refunded {refunded[-1]}."


def all_tools():
    return [*FileManagementToolkit(root_dir=".").get_tools(), get_order, refund]


class ScriptedModel(GenericFakeChatModel):
    def bind_tools(self, tools, **options):
        return self


def script():
    """The model's turns. Each is announced as the agent takes it."""
    for n, (title, name, args) in enumerate(SCENES):
        if title:
            console.print(f"\n{title}", style="bold")
        say("model", f"{name}({', '.join(f'{key}={value!r}' for key, value in args.items())})", "cyan")
        yield AIMessage("", tool_calls=[{"name": name, "args": args, "id": f"call-{n}"}])
    yield AIMessage("Done.")


def approve(request):
    """Stands in for a person. With `approvals: {via: [terminal]}` you would be asked here."""
    say("ask", " ".join(request.reasons), "yellow")
    say("person", "Approved.", "yellow")
    return True


def say(who, text, colour):
    lines = textwrap.wrap(text, max(console.width, 40) - 12)
    console.print(Text.assemble((f"  {who:<9}", colour), ("\n" + " " * 11).join(lines)))


def main():
    for name, text in {"tipstaff.yaml": POLICY, **FILES}.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)
    console.print("The policy, tipstaff.yaml", style="bold")
    console.print(Padding(POLICY.rstrip(), (0, 2), expand=False))

    governor = Governor.from_file("tipstaff.yaml", approver=approve)
    tools = govern(all_tools(), governor)
    agent = create_agent(ScriptedModel(messages=script()), tools, middleware=[GovernorMiddleware(governor)])

    request = "Tidy up this folder, and refund orders A-1 and A-2."
    for update in agent.stream({"messages": [("user", request)]}, stream_mode="updates"):
        for message in update.get("tools", {}).get("messages", ()):
            if isinstance(message, ToolMessage) and message.status == "error":
                say("refused", message.text, "red")
            else:
                say("ran", message.text, "green")
    governor.close()

    console.print("\nWhat really happened", style="bold")
    for name in ("notes/plan.md", "reports/2025.txt", "README.md"):
        console.print(f"  {name:<18}{Path(name).read_text().strip()}")
    console.print(f"  {'refunded':<18}{', '.join(refunded)}")
    console.print("\nNext: `tipstaff init` writes a policy for your own project.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        main()
