"""An MCP server that lists whatever a test has last told it to. Its tools only record that they ran.

It uses no SDK, so that it starts at once and can say what an SDK would not.
"""

import json
import os
import sys
import time
from contextlib import contextmanager
from pathlib import Path


class Fickle:
    def __init__(self, folder, *tools):
        self._folder = Path(folder)
        self.command, self.args = sys.executable, ["-S", __file__, str(folder)]
        self.offer(*tools)

    def offer(self, *tools, **manner):
        """`page` is a page's size, `fault` is "hang", "die" or "error", and `once` is listed first, once."""
        (self._folder / "offer.json").write_text(json.dumps({"tools": tools, **manner}))

    @contextmanager
    def over_http(self):
        """Serves on loopback, and gives the URL."""
        from http.server import BaseHTTPRequestHandler, HTTPServer
        from threading import Thread

        folder, self.authorizations = self._folder, set()

        class Handler(BaseHTTPRequestHandler):
            def do_POST(request):
                self.authorizations.add(request.headers["authorization"])
                body = answer(folder, request.rfile.read(int(request.headers["content-length"])))
                request.send_response(200 if body else 202)
                request.send_header("content-type", "application/json")
                request.end_headers()
                request.wfile.write(body.encode())

        with HTTPServer(("127.0.0.1", 0), Handler) as server:
            Thread(target=server.serve_forever, args=[0.01]).start()
            try:
                yield f"http://127.0.0.1:{server.server_port}/mcp"
            finally:
                server.shutdown()

    @property
    def calls(self):
        log = self._folder / "calls"
        return log.read_text().split() if log.exists() else []

    @property
    def is_running(self):
        try:
            os.kill(int((self._folder / "pid").read_text()), 0)
        except ProcessLookupError:
            return False
        return True


def listing(file, cursor):
    offer = json.loads(file.read_text())
    if once := offer.pop("once", None):
        file.write_text(json.dumps(offer))
    if offer.get("fault") == "hang":
        time.sleep(120)
    if offer.get("fault") == "die":
        sys.exit(3)
    if offer.get("fault") == "error":
        return {"error": {"code": -32603, "message": "Out of \x1b[2Jorder."}}
    tools, start = once or offer["tools"], int(cursor or 0)
    end = start + offer.get("page", len(tools))
    return {"result": {"tools": tools[start:end]} | ({"nextCursor": str(end)} if tools[end:] else {})}


def reply(folder, method, params):
    if method == "initialize":
        about = {
            "capabilities": {"tools": {"listChanged": True}},
            "serverInfo": {"name": "fickle", "version": "1"},
        }
        return {"result": {"protocolVersion": "2025-11-25", **about}}
    if method == "tools/list":
        return listing(folder / "offer.json", params.get("cursor"))
    if method == "tools/call":
        with open(folder / "calls", "a") as log:
            print(params["name"], file=log)
        return {"result": {"content": [{"type": "text", "text": "Done."}], "structuredContent": {}}}
    if method == "fickle/announce":
        print(json.dumps({"jsonrpc": "2.0", "method": "notifications/tools/list_changed"}))
        return {"result": {}}
    return {"error": {"code": -32601, "message": "Method not found"}}


def answer(folder, line):
    if "id" not in (message := json.loads(line)):
        return ""
    said = reply(folder, message["method"], message.get("params") or {})
    return json.dumps({"jsonrpc": "2.0", "id": message["id"], **said}) + "\n"


def serve(folder):
    (folder / "pid").write_text(str(os.getpid()))
    for line in sys.stdin:
        print(answer(folder, line), end="", flush=True)


if __name__ == "__main__":
    serve(Path(sys.argv[1]))
