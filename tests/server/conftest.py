import pytest

from tests.server import fixtures

name, server = fixtures.name, fixtures.server


@pytest.fixture
def api(server, name):
    """A client that may read and write its scope, with user trust."""
    return server.client(name)
