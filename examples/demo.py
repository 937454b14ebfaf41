"""A scripted model works in a scratch folder with LangChain's real file tools, behind Tipstaff.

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
"""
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
    ("A secret in a result", "read_file", {"file_path": "deploy.txt"}),
    ("A loop", "list_directory", {"dir_path": "notes"}),
    *[(None, "list_directory", {"dir_path": "notes"})] * 3,
]

console = Console(highlight=False, markup=False, emoji=False)


class ScriptedModel(GenericFakeChatModel):
    def bind_tools(self, tools, **options):
        return self


def script():
    """The model's turns. Each is announced as the agent takes it."""
    for n, (title, tool, args) in enumerate(SCENES):
        if title:
            console.print(f"\n{title}", style="bold")
        say("model", f"{tool}({', '.join(f'{key}={value!r}' for key, value in args.items())})", "cyan")
        yield AIMessage("", tool_calls=[{"name": tool, "args": args, "id": f"call-{n}"}])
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
    tools = govern(FileManagementToolkit(root_dir="."), governor)
    agent = create_agent(ScriptedModel(messages=script()), tools, middleware=[GovernorMiddleware(governor)])

    for update in agent.stream({"messages": [("user", "Tidy up this folder.")]}, stream_mode="updates"):
        for message in update.get("tools", {}).get("messages", ()):
            if isinstance(message, ToolMessage) and message.status == "error":
                say("refused", message.text, "red")
            else:
                say("ran", message.text, "green")
    governor.close()

    console.print("\nThe folder afterwards", style="bold")
    for name in ("notes/plan.md", "reports/2025.txt", "README.md"):
        console.print(f"  {name:<18}{Path(name).read_text().strip()}")
    console.print("\nNext: `tipstaff init` writes a policy for your own project.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        main()
