"""Real stores for every test. One that takes `target`, `memory` or `ana` runs on both databases."""

import os
import subprocess
import sys
import uuid
from pathlib import Path

import pytest
from hypothesis import settings

from evoca import Memory
from tests.support import Clock, needed

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture
def new_postgres():
    """Makes URLs of empty PostgreSQL stores, each in a schema of its own."""
    server = os.environ.get("EVOCA_TEST_POSTGRES")
    needed(server, "set EVOCA_TEST_POSTGRES to the URL of a PostgreSQL server")
    import psycopg

    schemas = []

    def make():
        schemas.append(f"test_{uuid.uuid4().hex}")
        return f"{server}{'&' if '?' in server else '?'}options=-csearch_path%3D{schemas[-1]}"

    yield make
    with psycopg.connect(server, autocommit=True) as connection:
        for schema in schemas:
            connection.execute(f"DROP SCHEMA IF EXISTS {schema} CASCADE")


@pytest.fixture(params=["sqlite", "postgres"])
def target(request, tmp_path):
    if request.param == "sqlite":
        return str(tmp_path / "store.db")
    return request.getfixturevalue("new_postgres")()


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def memory(target, clock):
    with Memory(target, clock=clock) as memory:
        yield memory


@pytest.fixture
def ana(memory):
    return memory.scope("ana")


@pytest.fixture
def scope(clock):
    """A scope on SQLite alone, for behaviour that does not touch the database's differences."""
    with Memory(":memory:", clock=clock) as memory:
        yield memory.scope("ana")


@pytest.fixture
def shared():
    """The folder of benchmark conversations and cases, which is not part of the project."""
    folder = Path(os.environ.get("EVOCA_SHARED", Path(__file__).parents[2] / "shared"))
    if not folder.is_dir():
        pytest.skip("the data sets are absent: put them in ../shared or set EVOCA_SHARED")
    return folder


@pytest.fixture
def evoca(tmp_path):
    """Runs the real command in a scratch folder, and checks its exit status."""

    def run(*arguments, status=0, input="", env=None):
        clean = {key: value for key, value in os.environ.items() if not key.startswith("EVOCA_")}
        done = subprocess.run(
            [sys.executable, "-m", "evoca", *map(str, arguments)],
            cwd=tmp_path,
            env=clean | (env or {}),
            input=input,
            capture_output=True,
            encoding="utf-8",
            timeout=120,
        )
        assert done.returncode == status, done.stderr
        assert "Traceback" not in done.stderr
        assert "EVOCA_DEBUG" not in done.stderr
        return done

    return run
