"""Real stores for every test. One that takes `target`, `memory` or `ana` runs on both databases."""

import gc
import os
from collections import Counter
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import pytest
from hypothesis import settings

from evoca import Memory
from evoca.retrieval.graph.engine import Engine
from tests.command import in_a_new_process, in_this_process, run_command
from tests.postgres import Server, new_schema_name
from tests.support import Clock, needed

os.environ["TZ"] = "UTC"  # commands and hooks follow the machine's zone

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """The modules and tests that are loaded now last to the end, so no sweep need visit them."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Whatever runs on PostgreSQL is slow, and needs no mark of its own."""
    for item in items:
        parameters = item.callspec.params.values() if hasattr(item, "callspec") else ()
        names = {*item.fixturenames, *(each for each in parameters if isinstance(each, str))}
        if names & {"postgres", "new_postgres"}:
            item.add_marker("slow")


def pytest_terminal_summary(terminalreporter):
    """One line for each reason to skip, however many tests share it."""
    reasons = Counter(report.longrepr[2] for report in terminalreporter.stats.get("skipped", ()))
    for reason, count in reasons.most_common():
        terminalreporter.line(f"{count} skipped: {reason.removeprefix('Skipped: ')}")


@pytest.fixture(scope="session", autouse=True)
def _own_data_folder(tmp_path_factory):
    """Commands follow the hooks that are installed, which must not be the developer's."""
    os.environ["XDG_DATA_HOME"] = str(tmp_path_factory.mktemp("data"))


@pytest.fixture(scope="session")
def postgres_server():
    url = os.environ.get("EVOCA_TEST_POSTGRES")
    needed(url, "set EVOCA_TEST_POSTGRES to the URL of a PostgreSQL server")
    import psycopg

    with psycopg.connect(url, autocommit=True) as connection:
        server = Server(url, connection)
        yield server
        server.close()


@pytest.fixture
def new_postgres(postgres_server):
    """Makes URLs of PostgreSQL stores that do not exist yet, each in a schema of its own."""
    schemas = []

    def make():
        schemas.append(new_schema_name())
        return postgres_server.url(schemas[-1])

    yield make
    for schema in schemas:
        postgres_server.drop(schema)


@pytest.fixture(params=["sqlite", "postgres"])
def target(request, tmp_path):
    """Where a store without records opens. With the mark `unmade`, it has no tables yet."""
    if request.param == "sqlite":
        yield str(tmp_path / "store.db")
    elif request.node.get_closest_marker("unmade"):
        yield request.getfixturevalue("new_postgres")()
    else:
        with request.getfixturevalue("postgres_server").empty_store() as url:
            yield url


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture(scope="session")
def lend_sparql():
    """Passes one SPARQL process from store to store, since it starts slower than most tests run."""
    idle = Engine()

    @contextmanager
    def lend(memory):
        engine = memory._store.part(Engine)
        engine._process, idle._process = idle._process, None
        yield
        engine._process, idle._process = None, engine._process

    yield lend
    idle.close()


@pytest.fixture
def memory(target, clock, lend_sparql):
    with Memory(target, clock=clock) as memory, lend_sparql(memory):
        yield memory


@pytest.fixture
def ana(memory):
    return memory.scope("ana")


@pytest.fixture
def scope(clock, lend_sparql):
    """A scope on SQLite alone, for behaviour that does not touch the database's differences."""
    with Memory(":memory:", clock=clock) as memory, lend_sparql(memory):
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
    """Runs the command in this process, in a scratch folder, and checks its exit status."""
    return partial(run_command, in_this_process, tmp_path)


@pytest.fixture
def evoca_process(tmp_path):
    """As `evoca`, in a process of its own: for imports, signals, encodings and the environment."""
    return partial(run_command, in_a_new_process, tmp_path)
