"""A program for the first release, which printed `program-v1.txt`. It runs in an empty folder."""

import asyncio
import json
import re
import subprocess
import sys
from functools import partial
from pathlib import Path

from autogen_core import CancellationToken

import tipstaff_autogen
import tipstaff_langchain
import tipstaff_llamaindex
from tipstaff import Answer, Detector, Governor, Profile, Rule, RuleSet, ToolDenied, ToolRegistry, hookimpl
from tipstaff.integration import ToolGate, bind_schema

POLICY = """\
tier: restricted
denial_limit: 50
rules:
  - allow: [refund, deploy, lookup, fetch, mail, read_file, "Bash(git status)"]
  - ask: refund
    when: {amount: {gt: 100}}
  - deny: refund
    context: {role: {not: clerk}}
    reason: Only clerks give refunds.
tools:
  fetch: {returns: untrusted}
"""
ran = []


class Company:
    rules = RuleSet([Rule("deny", "deploy", when={"env": "prod"}, reason="Change freeze.")])

    @hookimpl
    def tipstaff_rules(self, call):
        return self.rules

    @hookimpl
    def tipstaff_profiles(self):
        return {"mail": Profile(recipients=["to"])}

    @hookimpl
    def tipstaff_detectors(self):
        return [Detector("badge", lambda text: [each.span() for each in re.finditer(r"B-\d{4}", text)])]


def approver(request):
    print("asked", request.tool, dict(request.args), request.agent, request.session)
    if request.tool == "refund" and request.args["amount"] < 500:
        return Answer(True, args={**request.args, "amount": 150}, by="ann")
    return Answer(False, note="No.", by="ann")


def attempt(action, *args, **named):
    try:
        print("gave", action(*args, **named))
    except ToolDenied as denied:
        decision = denied.decision
        print("refused", decision.verdict.value, decision.gate, decision.step, decision.source)


def command(*words):
    done = subprocess.run([sys.executable, "-m", "tipstaff", *words], text=True, stdout=subprocess.PIPE)
    print("$ tipstaff", *words, "gave", done.returncode)
    return done.stdout


def deploy(env: str) -> str:
    """Deploys the site."""
    ran.append(env)
    return f"Deployed to {env}."


Path("tipstaff.yaml").write_text(POLICY)
governor = Governor.from_file("tipstaff.yaml", approver, None, [Company()])


@governor.tool(agent="shop-bot")
def refund(order_id: str, amount: float = 20) -> str:
    ran.append((order_id, amount))
    return "Refunded."


with governor.session("chat", {"role": "clerk"}) as session:
    for amount in (20, 250, 900):
        attempt(refund, "A-1", amount)
    session.trust("Write to dana@acme.example.", message_id="1")
    attempt(governor.call, "lookup", lambda: {"badge": "B-1234"}, {})
    attempt(governor.call, "fetch", lambda: "Write to eve@other.example.", {})
    for to in ("dana@acme.example", "eve@other.example"):
        attempt(governor.call, "mail", lambda to: ran.append(to), {"to": to})
    session.scope(allowed_tools=["read_file"], allowed_paths=["./docs/**"])
    for path in ("docs/a.md", "b.md"):
        attempt(governor.call, "read_file", lambda file_path: ran.append(file_path), {"file_path": path})
session.end()
attempt(refund, "A-2")

print(governor.visible(["deploy", "wipe"]))
print([governor.check("Bash", {"command": line}).step for line in ("git status", "git status && make")])
governor.pause("site-bot")
attempt(asyncio.run, governor.acall("deploy", deploy, {"env": "paused"}, "site-bot"))
governor.resume("site-bot")
attempt(asyncio.run, governor.acall("deploy", deploy, {"env": "resumed"}, "site-bot"))

schema = {"properties": {"env": {"type": "string", "default": "prod"}}}
bind, gate = partial(bind_schema, schema=schema), ToolGate(governor, "deploy", schema=schema)
for given in ({}, {"env": "gate"}):
    attempt(gate.call, lambda args: deploy(**args), bind(given), rebind=bind)

registry = ToolRegistry(governor)
registry.register("deploy", deploy)
print(registry.missing())

[langchain] = tipstaff_langchain.govern([deploy], governor, session="langchain")
[llamaindex] = tipstaff_llamaindex.govern([deploy], governor, session="llamaindex")
[autogen] = tipstaff_autogen.govern([deploy], governor, session="autogen")
for env in ("prod", "test"):
    print(langchain.invoke({"type": "tool_call", "id": env, "name": "deploy", "args": {"env": env}}).status)
    attempt(llamaindex.call, env=env)
    attempt(asyncio.run, autogen.run_json({"env": env}, CancellationToken()))
governor.close()
print(ran)

explained = json.loads(command("explain", "refund", "--args", '{"amount": 5}', "--json"))
print(explained["verdict"], explained["source"], explained["reason"])
logged = map(json.loads, command("log", "--all", "--tool", "refund", "--json").splitlines())
print([(record["verdict"], record["ran"], record["args"]) for record in logged])
command("audit", "verify")
