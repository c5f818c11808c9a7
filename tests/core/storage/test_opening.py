"""Each way in which a store can fail to open gets its own message, and harms nothing."""

import os
import socket
import sqlite3
import stat
import subprocess
import sys

import pytest

from evoca import InvalidInput, Memory, MissingExtra, StorageError
from evoca.core.storage import migrations
from tests.support import run_sql, texts

pytestmark = pytest.mark.unmade

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions and limits")


@posix_only
def test_store_and_its_side_files_are_private(tmp_path):
    with Memory(tmp_path / "a.db") as memory:
        memory.scope("ana").remember("secret")
        modes = {file.name: stat.S_IMODE(file.stat().st_mode) for file in tmp_path.iterdir()}
    assert modes == {"a.db": 0o600, "a.db-wal": 0o600, "a.db-shm": 0o600}


def test_memories_outlive_the_process_that_wrote_them(target):
    with Memory(target) as memory:
        memory.scope("ana").remember("I like tea")
    with Memory(target) as memory:
        assert texts(memory.scope("ana").recall("tea")) == ["I like tea"]


@pytest.mark.parametrize("content", [b"x", b"shopping list\n" * 100])
def test_file_that_is_not_a_database_is_named_and_left_alone(tmp_path, content):
    path = tmp_path / "notes.txt"
    path.write_bytes(content)
    with pytest.raises(StorageError, match=r"notes\.txt is not an Evoca store"):
        Memory(path)
    assert path.read_bytes() == content


def test_another_programs_database_is_left_alone(tmp_path):
    path = tmp_path / "app.db"
    run_sql(str(path), "CREATE TABLE orders (id)")
    before = path.read_bytes()
    with pytest.raises(StorageError, match="another program's"):
        Memory(path)
    assert path.read_bytes() == before


def test_missing_folder_and_folder_are_told_apart(tmp_path):
    with pytest.raises(StorageError, match="its folder does not exist"):
        Memory(tmp_path / "nowhere" / "a.db")
    with pytest.raises(StorageError, match="is a folder"):
        Memory(tmp_path)


def test_newer_format_is_refused(target):
    Memory(target).close()
    run_sql(target, "INSERT INTO evoca_format VALUES (99, 'future')")
    with pytest.raises(StorageError, match=r"format 99.*Upgrade Evoca"):
        Memory(target)


def test_newer_derived_tables_are_refused(target):
    Memory(target).close()
    run_sql(target, "UPDATE evoca_views SET version = 99 WHERE name = 'index'")
    with pytest.raises(StorageError, match="newer Evoca"):
        Memory(target)


def test_older_derived_tables_are_rebuilt_on_opening(target):
    with Memory(target) as memory:
        memory.scope("ana").remember("I like tea")
    run_sql(target, "UPDATE evoca_views SET version = 0 WHERE name = 'index'")
    run_sql(target, "DELETE FROM postings")
    with Memory(target) as memory:
        assert texts(memory.scope("ana").recall("tea")) == ["I like tea"]


def test_migration_commits_with_its_record_or_not_at_all(target, monkeypatch):
    with Memory(target) as memory:
        memory.scope("ana").remember("I like tea")
    released = migrations.MIGRATIONS
    step = "CREATE TABLE extra (id INTEGER)"

    broken = migrations.Migration("extra", (step, "not SQL"))
    monkeypatch.setattr(migrations, "MIGRATIONS", (*released, broken))
    with pytest.raises(StorageError):
        Memory(target)

    monkeypatch.setattr(migrations, "MIGRATIONS", (*released, migrations.Migration("x", (step,))))
    with Memory(target) as memory:
        assert texts(memory.scope("ana").recall("tea")) == ["I like tea"]
    assert run_sql(target, "SELECT max(version) FROM evoca_format") == [(len(released) + 1,)]


def test_unreachable_server_is_named_without_its_password():
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        port = unheard.getsockname()[1]
        with pytest.raises(StorageError, match=f"cannot reach postgresql://127.0.0.1:{port}") as e:
            Memory(f"postgresql://ana:hunter2@127.0.0.1:{port}/memory")
    assert "hunter2" not in str(e.value)


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://ana:hunter2%zz@127.0.0.1:1/memory",
        "postgresql://ana:x@hunter2@127.0.0.1:1/memory",
        "postgresql://127.0.0.1:hunter2/x@127.0.0.1:1/memory",
        "mysql://ana:hunter2@127.0.0.1:1/memory",
    ],
)
def test_malformed_url_does_not_leak_its_password(url):
    with pytest.raises((StorageError, InvalidInput)) as error:
        Memory(url)
    assert "hunter2" not in str(error.value)


def test_missing_driver_names_the_extra(monkeypatch):
    monkeypatch.delitem(sys.modules, "evoca.core.storage.postgres", raising=False)
    monkeypatch.setitem(sys.modules, "psycopg", None)
    with pytest.raises(MissingExtra, match="the 'postgres' extra"):
        Memory("postgresql://127.0.0.1:1/memory")


def test_closed_store_says_so(memory, ana):
    memory.close()
    with pytest.raises(StorageError, match="is closed"):
        ana.recall("tea")


@pytest.mark.slow
def test_full_database_is_named_and_loses_nothing(tmp_path, monkeypatch):
    connect = sqlite3.connect

    def small(*arguments, **options):
        connection = connect(*arguments, **options)
        connection.execute("PRAGMA max_page_count = 300")
        return connection

    monkeypatch.setattr(sqlite3, "connect", small)
    with Memory(tmp_path / "a.db") as memory:
        ana = memory.scope("ana")
        ana.remember("I like tea")
        with pytest.raises(StorageError, match="is full"):
            ana.remember("tea " * 400_000)
        assert texts(ana.recall("tea")) == ["I like tea"]
        assert memory.verify(views=True).ok


@pytest.mark.slow
@posix_only
def test_write_that_the_system_refuses_is_reported_and_loses_nothing(tmp_path):
    program = """
import resource, sys, evoca
ana = evoca.Memory(sys.argv[1]).scope("ana")
ana.remember("I like tea")
resource.setrlimit(resource.RLIMIT_FSIZE, (1_000_000, 1_000_000))
try:
    ana.remember("tea " * 400_000)
except evoca.StorageError as error:
    print(error)
"""
    path = tmp_path / "a.db"
    printed = subprocess.check_output([sys.executable, "-c", program, path], text=True)
    assert "disk" in printed and "full" in printed
    with Memory(path) as memory:
        assert texts(memory.scope("ana").recall("tea")) == ["I like tea"]


@pytest.mark.slow
def test_connections_that_the_server_dropped_are_replaced(new_postgres):
    url = f"{new_postgres()}&application_name=dropped_{os.getpid()}"
    with Memory(url) as memory:
        ana = memory.scope("ana")
        ana.remember("I like tea")
        run_sql(
            url,
            "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity "
            "WHERE application_name = current_setting('application_name') "
            "AND pid <> pg_backend_pid()",
        )
        assert ana.remember("I like jazz").status == "stored"
