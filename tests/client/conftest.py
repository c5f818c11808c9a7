import pytest

from evoca import Client
from tests.server import fixtures

name, server = fixtures.name, fixtures.server


@pytest.fixture(scope="session")
def client(server):
    with Client(server.url, token=server.secret()) as client:
        yield client


@pytest.fixture(params=["embedded", "client"])
def memory(request, server, client):
    """The served store: opened in this process, and then over HTTP."""
    return client if request.param == "client" else server.memory


@pytest.fixture
def scope(memory, name):
    return memory.scope(name)
