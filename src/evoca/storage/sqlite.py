"""The embedded store: one SQLite file, in WAL mode, synced at every commit."""

import os
import sqlite3
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path

from evoca.errors import StorageError
from evoca.storage.database import Database, Row, Sql, marks

APPLICATION_ID = 0x45564F43  # "EVOC"
BUSY_SECONDS = 60.0

_CAUSES = {
    sqlite3.SQLITE_NOTADB: "{path} is not an Evoca store: it is not a SQLite file",
    sqlite3.SQLITE_FULL: "the disk that holds {path} is full; free some space and try again",
    sqlite3.SQLITE_IOERR: "the system failed to read or write {path}; its disk may be full",
    sqlite3.SQLITE_CORRUPT: "{path} is damaged; restore it from a backup or an export",
    sqlite3.SQLITE_READONLY: "{path} or its folder is read-only",
    sqlite3.SQLITE_CANTOPEN: "cannot open {path}; check that it and its folder can be written",
    sqlite3.SQLITE_BUSY: "another process has kept {path} locked for too long; try again",
}


class _Transaction(Sql):
    for_update = ""  # BEGIN IMMEDIATE has locked the whole file
    now_micros = "CAST((julianday('now') - 2440587.5) * 86400000000 AS BIGINT)"
    among = "IN (SELECT value FROM json_each(?))"

    def __init__(self, connection: sqlite3.Connection) -> None:
        super().__init__()
        self._connection = connection

    def packed(self, values: Iterable[int]) -> str:
        return f"[{','.join(map(str, values))}]"

    def define(self, statement: str) -> None:
        self.run(statement.replace("SERIAL PRIMARY KEY", "INTEGER PRIMARY KEY"))

    def tables(self) -> set[str]:
        return set(self.column("SELECT name FROM sqlite_master WHERE type = 'table'"))

    def _fetch(self, statement: str, values: Row) -> list[Row]:
        return self._connection.execute(statement, values).fetchall()

    def _execute(self, statement: str, values: Row) -> int:
        return self._connection.execute(statement, values).rowcount

    def _insert_many(self, table: str, rows: list[Row]) -> None:
        self._connection.executemany(f"INSERT INTO {table} VALUES ({marks(rows[0])})", rows)


class SQLite(Database):
    """A pool of connections to one file, or one connection to `:memory:`."""

    def __init__(self, location: str) -> None:
        self.label = location
        self._in_memory = location == ":memory:"
        self._path = location if self._in_memory else str(_create(location))
        self._idle: list[sqlite3.Connection] = []
        self._inherited: list[sqlite3.Connection] = []
        self._closed = False
        self._pid = os.getpid()
        # Threads queue here; SQLite's own busy handler polls, and would let one of them starve.
        self._writer = threading.RLock()
        with self._connection() as connection:
            self._claim(connection)

    def read(self) -> AbstractContextManager[Sql]:
        return self._transaction("BEGIN")

    @contextmanager
    def write(self, *, alone: bool = False, durable: bool = True) -> Iterator[Sql]:
        self._notice_fork()
        # A plain BEGIN that reads and then writes fails at once if another process wrote between.
        with self._writer, self._transaction("BEGIN IMMEDIATE", durable) as sql:
            yield sql

    def scrub(self) -> str | None:
        with self._writer, self._connection() as connection:
            connection.execute("VACUUM")
            connection.execute("PRAGMA busy_timeout = 2000")
            busy = connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
            connection.execute(f"PRAGMA busy_timeout = {BUSY_SECONDS * 1000:.0f}")
        if busy:
            return f"a reader has {self.label} open, so its write-ahead log still holds the text"
        return None

    def close(self) -> None:
        self._notice_fork()
        self._closed = True
        while self._idle:
            self._idle.pop().close()

    @contextmanager
    def _transaction(self, begin: str, durable: bool = True) -> Iterator[Sql]:
        with self._connection() as connection:
            try:
                if not durable:
                    connection.execute("PRAGMA synchronous = NORMAL")
                connection.execute(begin)
                sql = _Transaction(connection)
                yield sql
                sql.flush()
                connection.execute("COMMIT")
            finally:
                if connection.in_transaction:
                    connection.execute("ROLLBACK")
                if not durable:
                    connection.execute("PRAGMA synchronous = FULL")

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        if self._closed:
            raise StorageError(f"the store {self.label} is closed")
        self._notice_fork()
        try:
            with self._writer if self._in_memory else nullcontext():
                connection = self._take()
                try:
                    yield connection
                finally:
                    if self._closed:
                        connection.close()
                    else:
                        self._idle.append(connection)
        except sqlite3.Error as error:
            cause = _CAUSES.get(_code(error), "SQLite failed on {path}")
            raise StorageError(f"{cause.format(path=self.label)} ({error})") from error

    def _take(self) -> sqlite3.Connection:
        try:
            return self._idle.pop()
        except IndexError:
            pass
        connection = sqlite3.connect(
            self._path, timeout=BUSY_SECONDS, isolation_level=None, check_same_thread=False
        )
        try:
            connection.execute("PRAGMA synchronous = FULL")
            connection.execute("PRAGMA cache_size = -32000")
        except sqlite3.Error:
            connection.close()
            raise
        return connection

    def _notice_fork(self) -> None:
        if self._pid != os.getpid():
            # A child must neither use nor close its parent's connections.
            self._inherited += self._idle
            self._idle, self._pid, self._writer = [], os.getpid(), threading.RLock()

    def _claim(self, connection: sqlite3.Connection) -> None:
        """Mark an empty file as ours, and leave any other program's file untouched."""
        owner, tables = connection.execute(
            "SELECT application_id, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id"
        ).fetchone()
        if owner != APPLICATION_ID:
            if owner or tables:
                raise StorageError(
                    f"{self.label} is not an Evoca store: it is another program's SQLite database"
                )
            connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
        deadline = time.monotonic() + BUSY_SECONDS
        while True:
            try:
                connection.execute("PRAGMA journal_mode = WAL")
                return
            except sqlite3.OperationalError as error:
                # The switch to WAL ignores the busy timeout when two processes race for it.
                if _code(error) != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
                time.sleep(0.01)


def _code(error: sqlite3.Error) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def _create(location: str) -> Path:
    """Make the file, private to its owner, unless it exists. Its side files copy its mode."""
    try:
        path = Path(location).expanduser().absolute()
        if path.is_dir():
            raise StorageError(f"{location} is a folder; a store is a file such as agent.db")
        os.close(os.open(path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
    except FileExistsError:
        # SQLite takes a file of one byte for an empty database, and would overwrite it.
        if path.is_file() and path.stat().st_size == 1:
            raise StorageError(_CAUSES[sqlite3.SQLITE_NOTADB].format(path=location)) from None
    except FileNotFoundError:
        raise StorageError(f"cannot create {location}: its folder does not exist") from None
    except (OSError, ValueError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise StorageError(f"cannot create {location}: {cause}") from None
    return path
