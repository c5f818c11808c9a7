"""PostgreSQL through a real PgBouncer in transaction mode, as hosted databases offer it."""

import os
import shutil
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from urllib.parse import urlsplit

import psycopg
import pytest
from psycopg.conninfo import conninfo_to_dict

from evoca import Memory
from tests.support import needed, texts

pytestmark = pytest.mark.slow

STATE = """SELECT current_setting('search_path'), current_setting('jit'),
    current_setting('synchronous_commit'), (SELECT count(*) FROM pg_prepared_statements),
    (SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid())"""


@pytest.fixture
def pgbouncer(tmp_path):
    """Starts one with `size` server connections, and gives a store's URL through it."""
    program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")
    needed(program, "install pgbouncer")

    @contextmanager
    def start(url, size):
        server = conninfo_to_dict(url)
        place = " ".join(f"{key}={value}" for key, value in server.items() if key != "options")
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        settings = tmp_path / "pgbouncer.ini"
        settings.write_text(
            f"[databases]\npooled = {place}\n[pgbouncer]\nlisten_addr = 127.0.0.1\n"
            f"listen_port = {port}\nunix_socket_dir =\nauth_type = any\npool_mode = transaction\n"
            f"default_pool_size = {size}\nserver_round_robin = 1\n"
            "log_connections = 0\nlog_disconnections = 0\n"
        )
        user = ["--user", "nobody"] if os.getuid() == 0 else []  # it refuses to run as root
        with subprocess.Popen([program, *user, settings], stderr=subprocess.PIPE) as process:
            try:
                assert any(b"process up" in line for line in process.stderr)
                yield f"postgresql://evoca@127.0.0.1:{port}/pooled?{urlsplit(url).query}"
            finally:
                process.kill()

    return start


def test_nothing_is_left_on_or_expected_of_a_server_connection(
    pgbouncer, new_postgres, monkeypatch
):
    direct = new_postgres()
    monkeypatch.delattr(psycopg.Connection, "pipeline")  # one would hang only now and then
    with (
        pgbouncer(direct, 1) as url,
        psycopg.connect(url.partition("?")[0], autocommit=True, prepare_threshold=None) as other,
    ):
        other.execute("SET search_path = elsewhere")
        before = other.execute(STATE).fetchone()
        with Memory(url) as first, Memory(url) as second:
            for memory in [first, second] * 8:  # the driver would prepare at the sixth
                memory.scope("ana").remember("I like tea")
            assert other.execute(STATE).fetchone() == before
    with Memory(direct) as memory:
        assert texts(memory.scope("ana").recall("tea", limit=20)) == ["I like tea"] * 16


def test_two_stores_share_a_few_server_connections(pgbouncer, new_postgres, tmp_path):
    (tmp_path / "notes.md").write_text("# Tea\n\nGreen tea.\n\n# Jazz\n\nCool jazz.\n")

    def use(url):
        with Memory(url) as memory, ThreadPoolExecutor(4) as threads:
            ana = memory.scope("ana")
            ids = {receipt.id for receipt in threads.map(ana.remember, ["a note"] * 30)}
            ana.import_file(tmp_path / "notes.md")
            memory.workflow("count")(lambda run: sum(run.step("one", int, "1") for _ in range(9)))
            id = ana.runs.start("count").id
            memory.work(until_idle=True)
            memory.rebuild()
            assert ana.runs.get(id).result == 9
            assert {hit.id for hit in ana.recall("note", limit=100)} >= ids
            assert memory.verify(views=True).problems == []
            return ids

    stores = new_postgres(), new_postgres()
    with pgbouncer(stores[0], 3) as url, ThreadPoolExecutor(2) as clients:
        urls = [f"{url.partition('?')[0]}?{urlsplit(store).query}" for store in stores]
        written = list(clients.map(use, urls))
    for store, ids in zip(stores, written, strict=True):
        with Memory(store) as memory:
            found = memory.scope("ana").recall("note", limit=100)
            assert {hit.id for hit in found if hit.text == "a note"} == ids
