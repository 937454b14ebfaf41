"""A real gateway process, with the test in the place of its client and, if it likes, of its server."""

import json
import os
import subprocess
import sys
import threading
import time
from contextlib import suppress
from itertools import count
from pathlib import Path

import tipstaff
from tipstaff import Governor

REVISION = "io.modelcontextprotocol/protocolVersion"
CAPABILITIES = "io.modelcontextprotocol/clientCapabilities"
CLIENT = "io.modelcontextprotocol/clientInfo"
FORMS = {"elicitation": {}}
ENVIRONMENT = {"PATH": os.environ["PATH"], "PYTHONPATH": str(Path(tipstaff.__file__).parents[1])}
OPEN = "tier: autonomous\n"
_ids = count(1)


def until(condition):
    deadline = time.monotonic() + 60
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.005)
    return value


def new(capabilities=FORMS, **params):
    """Parameters of the new revision."""
    return params | {"_meta": {REVISION: "2026-07-28", CAPABILITIES: capabilities}}


def tool(name, annotations=None, **properties):
    hints = {"annotations": annotations} if annotations else {}
    return {"name": name, "inputSchema": {"type": "object", "properties": properties}, **hints}


def text(words):
    return {"content": [{"type": "text", "text": words}]}


def refusal(reply):
    assert reply["result"]["isError"] is True
    return reply["result"]["content"][0]["text"]


class Office:
    """A folder with a policy, and the state that its gateways share."""

    def __init__(self, folder, policy=OPEN):
        self.folder, self.policy = folder, folder / "tipstaff.yaml"
        self.write(policy)
        self.governor = Governor.from_file(self.policy)
        self.forget_log()

    def write(self, policy):
        (draft := self.folder / "draft").write_text(policy)
        draft.replace(self.policy)

    def arguments(self, *more, server="shop"):
        return ["-m", "tipstaff", "mcp", "--server", server, "--policy", str(self.policy), *map(str, more)]

    def forget_log(self):
        self._cursor = self.governor._engine.store.log.end()

    def log(self, kind="call"):
        rows = self.governor._engine.store.log.after(self._cursor, 10_000)[0]
        return [row for row in rows if row["kind"] == kind]

    def outcomes(self):
        return [record["outcome"] for record in self.log("outcome")]


class Peer:
    """One end of the protocol. `heard` has all that came, and `take` waits for the next message that fits."""

    def __init__(self):
        self.heard, self._taken = [], set()

    def listen(self, lines):
        for line in lines:
            self.hear(json.loads(line))

    def hear(self, message):
        self.heard.append(message)

    def write(self, data):
        self.sink.write(data)
        self.sink.flush()

    def send(self, **message):
        self.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")

    def take(self, method=None, **members):
        def found():
            for message in self.heard:
                fits = message.get("method") == method and members.items() <= message.items()
                if fits and id(message) not in self._taken:
                    self._taken.add(id(message))
                    return message
            return None

        return until(found)

    def got(self, method):
        return [message.get("params") for message in self.heard if message.get("method") == method]

    def forget(self):
        self.heard, self._taken = [], set()


class Wire(Peer):
    """The client."""

    def __init__(self, office, *more, server="shop", launcher=(), **environment):
        super().__init__()
        self._errors = office.folder / f"errors-{next(_ids)}"
        with self._errors.open("wb") as errors:
            self.process = subprocess.Popen(
                [*launcher, sys.executable, *office.arguments(*more, server=server)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                env=ENVIRONMENT | {"HOME": str(office.folder)} | environment,
                cwd="/",
            )
        self.sink = self.process.stdin
        self._reader = threading.Thread(target=self.listen, args=[self.process.stdout], daemon=True)
        self._reader.start()

    @property
    def errors(self):
        return self._errors.read_text()

    def start(self, method, **params):
        self.send(id=(id := next(_ids)), method=method, params=params)
        return id

    def ask(self, method, **params):
        return self.take(id=self.start(method, **params))

    def call(self, name, **arguments):
        return self.ask("tools/call", name=name, arguments=arguments)

    def greet(self, capabilities=FORMS):
        client = {"name": "test", "version": "1"}
        reply = self.ask(
            "initialize", protocolVersion="2025-11-25", capabilities=capabilities, clientInfo=client
        )
        self.send(method="notifications/initialized")
        return reply

    def names(self):
        return [each["name"] for each in self.ask("tools/list")["result"]["tools"]]

    def ended(self):
        code = self.process.wait(60)
        self._reader.join(60)
        return code

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with suppress(BrokenPipeError):
            self.sink.close()
        self.ended()
        self.process.stdout.close()


class Puppet(Peer):
    """The server, through two named pipes. `replies` has a reply or a function for a method; None holds it."""

    def __init__(self, folder, tools=()):
        super().__init__()
        there, back = (folder / f"pipe-{next(_ids)}" for _ in range(2))
        os.mkfifo(there)
        os.mkfifo(back)
        self.command = ["--", "sh", "-c", 'cat "$1" & exec cat > "$0"', there, back]
        self.sink = open(back, "wb", opener=lambda path, _: os.open(path, os.O_RDWR))  # noqa: SIM115
        self.reset(tools)
        threading.Thread(target=self._serve, args=[there], daemon=True).start()

    def reset(self, tools):
        self.forget()
        self.tools = list(tools)
        self.replies = {
            "initialize": {"result": {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}}},
            "tools/list": lambda _: {"result": {"tools": self.tools}},
            "tools/call": {"result": text("Done.")},
        }

    @property
    def calls(self):
        return [(params["name"], params["arguments"]) for params in self.got("tools/call")]

    def hear(self, message):
        super().hear(message)
        if "id" in message and "method" in message:
            reply = self.replies.get(message["method"], {"result": {}})
            if reply := reply(message.get("params") or {}) if callable(reply) else reply:
                self.send(id=message["id"], **reply)

    def _serve(self, path):
        with open(path, "rb") as lines, self.sink:
            self.listen(lines)
