"""A real console on a loopback port, in a thread."""

import json
import re
import sqlite3
import threading
from contextlib import closing

import httpx

from tests.support.org import eventually
from tests.support.watch import Watch
from tipstaff._console.console import Console, Org
from tipstaff._console.server import Server, listen
from tipstaff._state.opening import open_store

ADMIN, DEVICE = "the-admin-of-these-tests", "a-device-in-these-tests"


class Served:
    def __init__(self, folder, state=None, org="acme", port=0, lifetime=3600, hosts=(), device=DEVICE):
        self.folder = folder
        self.store = open_store(state or f"sqlite:///{folder}/console.db")
        self._watch = Watch(self.store)
        part = org and Org.open(self.store, org, folder, lifetime)
        self.console = Console(self.store, part, {"admin": ADMIN, "device": device})
        self._server, listener = Server(self.console, hosts), listen("127.0.0.1", port)
        self.port = listener.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        self._thread = threading.Thread(target=self._server.run, args=[[listener]], daemon=True)
        self._thread.start()
        eventually(lambda: self._server.started)
        self._clients = []
        self.admin, self.device = self.client(ADMIN), self.client(device)

    def stop(self):
        self._server.should_exit = True
        self._thread.join()
        for client in self._clients:
            client.close()
        self.store.close()

    def client(self, token=None):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        self._clients.append(
            httpx.Client(base_url=self.url, headers=headers, timeout=60, trust_env=False, verify=False)
        )
        return self._clients[-1]

    def signed_in(self, token=ADMIN):
        """A client with a cookie, and the key that its forms carry."""
        client = self.client()
        page = client.post("/sign-in", data={"token": token}, follow_redirects=True)
        return client, re.search(r'name="form_key" value="(\w+)"', page.text)[1]

    def section(self, **more):
        """The `org:` section that joins an agent to this console."""
        key = str(self.folder / "org.pub")
        return {"id": "acme", "bundle": f"{self.url}/api/policy", "public_key": key, **more}

    def get(self, path, **query):
        return self.admin.get(path, params=query).raise_for_status().json()

    def post(self, path, **body):
        response = self.admin.post(path, json=body).raise_for_status()
        return response.json() if response.content else None

    def agent(self, name="bot", **expected):
        """What the console says of an agent, as soon as that has these fields."""

        def found():
            agents = self.get("/api/agents")
            return [each for each in agents if each.items() >= {"name": name, **expected}.items()]

        return eventually(found)[0]

    def policy(self):
        """The pauses, and each rule's action by its tool."""
        policy = self.get("/api/admin/tool-policy")
        return policy["paused"], {rule["tool"]: rule["action"] for rule in policy["rules"]}

    def back_up(self):
        """Gives the function that restores the backup, also under a running console."""
        backup = sqlite3.connect(":memory:")
        with closing(sqlite3.connect(self.folder / "console.db")) as live:
            live.backup(backup)

        def restore():
            with closing(sqlite3.connect(self.folder / "console.db", timeout=20)) as live:
                backup.backup(live)

        return restore

    def relayed(self):
        """The open requests, as soon as an agent has reported one."""
        return self._watch.until(lambda: self.get("/api/approvals"))

    def rule(self, tool, action, scope="org", id=None, **more):
        return self.post(
            "/api/admin/tool-policy", orgId="acme", tool=tool, action=action, scope=scope, scopeId=id, **more
        )

    def token(self, name, role, **more):
        return self.post("/api/admin/tokens", name=name, role=role, **more)["token"]

    def report(self, **fields):
        report = {"version": 1, "org": "acme", "device": "laptop-7", **fields}
        # httpx's own encoder refuses lone surrogates.
        return self.device.post(
            "/api/report", content=json.dumps(report), headers={"Content-Type": "application/json"}
        )

    def records(self, kind):
        """Oldest first."""
        return [
            record
            for record in self.get("/api/activity", limit=1000)["records"][::-1]
            if record["kind"] == kind
        ]
