"""A loopback proxy in front of the tests' own PostgreSQL server. It counts round trips, and can freeze."""

import socket
import threading
import time
from contextlib import suppress
from urllib.parse import urlsplit


class Wire:
    turns = 0
    """How often a client has spoken after the server did, which is once for each round trip."""

    def __init__(self, url, delay=0.0):
        """`delay` is added to each round trip, in seconds."""
        self._server = urlsplit(url).hostname, urlsplit(url).port
        self._listener = socket.create_server(("127.0.0.1", 0), backlog=128)
        self.url = url.replace(f":{self._server[1]}/", f":{self._listener.getsockname()[1]}/", 1)
        self._delay, self._sockets, self._trap = delay, [], None
        self._flowing, self._counting = threading.Event(), threading.Lock()
        self._flowing.set()

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        self.thaw()
        for each in (self._listener, *self._sockets):
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
            each.close()

    @property
    def connections(self):
        """How many have been made so far."""
        return len(self._sockets) // 2

    def freeze(self, turn=None, answer=False):
        """Pass no more bytes: from now, or from that many turns ahead. With `answer`, that turn still arrives."""
        if turn is None:
            self._flowing.clear()
        else:
            self._trap = self.turns + turn, answer

    def thaw(self):
        self._trap = None
        self._flowing.set()

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                server = socket.create_connection(self._server)
                self._sockets += [client, server]
                spoke_last = [server]
                for ends in (client, server, False), (server, client, True):
                    ends[0].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    threading.Thread(target=self._pass, args=(*ends, spoke_last), daemon=True).start()

    def _pass(self, source, target, is_answer, spoke_last):
        with suppress(OSError):
            while data := source.recv(1 << 16):
                is_new_turn, spoke_last[0] = not is_answer and spoke_last[0] is not source, source
                if is_new_turn:
                    with self._counting:
                        self.turns += 1
                    time.sleep(self._delay)
                if self._trap == (self.turns, is_answer):
                    self._flowing.clear()
                self._flowing.wait()
                target.sendall(data)
        with suppress(OSError):
            target.shutdown(socket.SHUT_WR)
