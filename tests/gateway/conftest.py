"""A gateway takes a second to start, so a module's tests share one. Each has a fresh policy and session."""

import pytest

from tests.gateway.wired import OPEN, Office, Puppet, Wire, tool

TOOLS = [
    tool("refund", amount={"type": "integer", "default": 500}, note={"type": "string"}),
    tool("read_note", path={"type": "string"}),
    tool("reviews", {"openWorldHint": True}),
    tool("clear_stock", {"destructiveHint": True}),
]


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    office = Office(tmp_path_factory.mktemp("gateway"))
    server = Puppet(office.folder)
    with Wire(office, "--session", "s", "--agent", "desk", *server.command) as client:
        yield office, client, server
    office.governor.close()


@pytest.fixture
def office(shared):
    office, client, server = shared
    office.write(OPEN)
    (office.folder / "tipstaff.lock").unlink(missing_ok=True)
    office.governor.resume("desk")
    office.governor.session("s").end()
    server.reset(TOOLS)
    server.send(method="notifications/tools/list_changed")
    client.greet()
    client.ask("ping")
    client.forget()
    server.forget()
    office.forget_log()
    return office


@pytest.fixture
def client(shared, office):
    return shared[1]


@pytest.fixture
def server(shared, office):
    return shared[2]


@pytest.fixture
def own_office(tmp_path):
    yield (office := Office(tmp_path))
    office.governor.close()
