"""Claude Code's side of its hooks: events in the documented form, and what it does with each reply."""

import json
import os
import subprocess
import sys
from io import BytesIO
from itertools import count
from pathlib import Path

import tipstaff
from tests.support.cli_run import tipstaff as run_command
from tipstaff._hook.respond import respond

_uses = count()
DONE = {"stdout": "done", "stderr": "", "interrupted": False, "isImage": False}


def said(reply, field):
    return reply.get("hookSpecificOutput", {}).get(field)


def decision(reply):
    return said(reply, "permissionDecision")


def answer(data, *flags):
    """The reply and the exit code for these bytes, from the hook in this process."""
    sent = []
    respond(["claude-code", *flags], BytesIO(data).read, lambda *both: sent.append(both), lambda _: None)
    [(text, code)] = sent
    return json.loads(text), code


class ClaudeCode:
    def __init__(self, project, flags=(), **fields):
        self.project, self.flags = project, flags
        self.fields = {
            "session_id": "s1",
            "transcript_path": str(project / "transcript.jsonl"),
            "cwd": str(project),
            "permission_mode": "default",
        } | fields
        self.ran, self.asked, self.told = [], [], []

    def event(self, name, **fields):
        return json.dumps({**self.fields, "hook_event_name": name, **fields}).encode()

    def send(self, name, **fields):
        reply, code = answer(self.event(name, **fields), *self.flags)
        assert code == 0 and said(reply, "hookEventName") in (name, None)
        self.told += reply.get("systemMessage", "").splitlines()
        return reply

    def prompt(self, text, **fields):
        return self.send("UserPromptSubmit", prompt=text, **fields)

    def use(self, tool, **args):
        return {"tool_name": tool, "tool_input": args, "tool_use_id": f"toolu_{next(_uses)}"}

    def before(self, use):
        return self.send("PreToolUse", **use)

    def after(self, use, output=DONE, **fields):
        return self.send("PostToolUse", **use, tool_response=output, **fields)

    def batch(self, *uses):
        return self.send("PostToolBatch", tool_calls=list(uses))

    def call(self, tool, args, output=DONE, approves=False):
        """What the model reads. The tool only notes that it ran."""
        reply = self.before(use := self.use(tool, **args))
        shown = said(reply, "permissionDecisionReason")
        if decision(reply) == "ask":
            self.asked.append(shown)
        if decision(reply) != "deny" and (decision(reply) != "ask" or approves):
            use["tool_input"] = said(reply, "updatedInput") or args
            self.ran.append(use["tool_input"])
            shown = said(self.after(use, output), "updatedToolOutput") or output
        assert self.batch(use) == {}
        return shown

    def log(self):
        rows = run_command("log", "--json", "--all", "--policy", self.project / "tipstaff.yaml").json_lines
        return [row for row in rows if row["kind"] == "call"]

    def story(self):
        """For each record: the verdict, whether it ran, how an ask ended, and the outcome."""
        return [
            (row["verdict"], row["ran"], row.get("approval"), (row.get("outcome") or {}).get("outcome"))
            for row in self.log()
        ]

    def start(self, data, *words, cwd=None, **environment):
        """The real command, in an empty environment."""
        source = str(Path(tipstaff.__file__).parent.parent)
        environment = {"HOME": os.environ["HOME"], "CLAUDE_PROJECT_DIR": str(self.project)} | environment
        environment["PYTHONPATH"] = os.pathsep.join(filter(None, [environment.get("PYTHONPATH"), source]))
        process = subprocess.Popen(
            [sys.executable, "-B", "-m", "tipstaff", "hook", *(words or ["claude-code", *self.flags])],
            cwd=cwd or self.project,
            env=environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )
        process.stdin.write(data)
        process.stdin.close()
        process.stdin = None
        return process


def ending(process):
    """The reply, the exit code and the standard error of a real command."""
    out, err = process.communicate()
    return json.loads(out), process.returncode, err.decode()
