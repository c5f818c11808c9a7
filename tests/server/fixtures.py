"""Fixtures for tests over HTTP. Each folder that imports `server` has one of its own."""

import uuid

import pytest

from evoca import Memory
from tests.server.serving import serving
from tests.support import Clock


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """One server on SQLite for the tests that keep to scopes of their own."""
    with (
        Memory(tmp_path_factory.mktemp("served") / "store.db", clock=Clock()) as memory,
        serving(memory) as server,
    ):
        yield server


@pytest.fixture
def name():
    """A scope that no other test uses."""
    return uuid.uuid4().hex
