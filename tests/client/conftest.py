import uuid

import pytest

from evoca import Client, Memory
from tests.server.serving import serving
from tests.support import Clock


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with (
        Memory(tmp_path_factory.mktemp("served") / "store.db", clock=Clock()) as memory,
        serving(memory) as server,
    ):
        yield server


@pytest.fixture(scope="session")
def client(server):
    with Client(server.url, token=server.secret()) as client:
        yield client


@pytest.fixture
def name():
    return uuid.uuid4().hex


@pytest.fixture(params=["embedded", "client"])
def memory(request, server, client):
    """The served store: opened in this process, and then over HTTP."""
    return client if request.param == "client" else server.memory


@pytest.fixture
def scope(memory, name):
    return memory.scope(name)
