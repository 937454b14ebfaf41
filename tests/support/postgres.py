"""A throwaway PostgreSQL server. Only `tests/conftest.py` imports the fixtures: each import starts a server."""

import os
import shutil
import socket
import subprocess
import tempfile
from itertools import count
from pathlib import Path

import pytest

from tests.support.needs import missing

PASSWORD = "-".join(["throwaway", "pass", "phrase"])


def programs():
    """The folder of the server's programs, which Debian keeps off the PATH."""
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    return found and Path(found).resolve().parent


class Server:
    """Listens on a free loopback port. Run by root, it runs as `nobody`, since PostgreSQL refuses root."""

    def __init__(self, fsync=False):
        self._fsync = fsync
        self._numbers = count(1)

    def __enter__(self):
        self._folder = Path(tempfile.mkdtemp(prefix="tipstaff-postgres-"))
        self._user = {"user": "nobody", "extra_groups": []} if os.geteuid() == 0 else {}
        (self._folder / "password").write_text(PASSWORD)
        if self._user:
            for path in (self._folder, self._folder / "password"):
                shutil.chown(path, "nobody")
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.port = probe.getsockname()[1]
        try:
            options = "--no-sync --no-locale -E UTF8 -U tipstaff -A password --pwfile password"
            self._run("initdb", "-D", "data", *options.split())
            with (self._folder / "data" / "postgresql.conf").open("a") as settings:
                settings.write(
                    f"port = {self.port}\nlisten_addresses = '127.0.0.1'\nunix_socket_directories = ''\n"
                    f"fsync = {self._fsync}\nmax_connections = 300\n"
                )
            self.start()
        except BaseException:
            shutil.rmtree(self._folder)
            raise
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self._folder)

    def start(self):
        if not self._running():
            self._run("pg_ctl", "start", "-D", "data", "-w", "-l", "log")

    def stop(self):
        """Stop at once, as in a crash."""
        if self._running():
            self._run("pg_ctl", "stop", "-D", "data", "-w", "-m", "immediate")

    def new_database(self):
        """The URL of an empty schema, which is much quicker to make than a whole database."""
        import psycopg  # Not every environment has it.

        url = f"postgresql://tipstaff:{PASSWORD}@127.0.0.1:{self.port}/postgres"
        name = f"test{next(self._numbers)}"
        with psycopg.connect(url, autocommit=True) as connection:
            connection.execute(f"CREATE SCHEMA {name}")
        return f"{url}?options=-csearch_path%3D{name}"

    def _running(self):
        return (self._folder / "data" / "postmaster.pid").exists()

    def _run(self, program, *arguments):
        command = [programs() / program, *arguments]
        done = subprocess.run(command, cwd=self._folder, capture_output=True, text=True, **self._user)
        assert done.returncode == 0, done.stdout + done.stderr


@pytest.fixture(scope="session")
def postgres_server():
    if not programs():
        missing("install PostgreSQL (Debian: apt-get install postgresql)")
    with Server() as server:
        yield server


@pytest.fixture
def postgres_url(postgres_server):
    """An empty database."""
    postgres_server.start()
    return postgres_server.new_database()
