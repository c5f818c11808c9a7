"""The shared store: PostgreSQL, through psycopg and a pool that tells busy from down."""

import os
import re
import threading
import time
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import lru_cache
from typing import Any

import psycopg
from psycopg.abc import Buffer
from psycopg.adapt import Loader
from psycopg.conninfo import conninfo_to_dict
from psycopg_pool import ConnectionPool, PoolTimeout

from evoca.base.errors import DamagedStore, StorageError
from evoca.core.storage.database import Database, Row, Sql, marks

MAX_CONNECTIONS = 16
WAIT_SECONDS = 10
DEFAULTS = {
    "connect_timeout": WAIT_SECONDS,
    # A host that vanishes sends no reset, and the system would wait for it for hours.
    "keepalives_idle": 10,
    "keepalives_interval": 2,
    "tcp_user_timeout": 20_000,
}
"""Settings that the URL may override."""

_PROBE_AFTER_SECONDS = 1.0
"""How long a caller waits for a connection before it asks whether the server is there at all."""

_KEPT_CURSORS = 16
_KEPT_ROWS = 200


class Connection(psycopg.Connection[Row]):
    """Keeps a cursor for each recent statement, since making one costs more than a round trip."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._cursors: dict[bytes, psycopg.Cursor[Row]] = {}
        self.preamble = b""
        """Statements that follow each BEGIN. There are some only behind a pooler."""
        _connections.add(self)

    def run(
        self, statement: bytes, values: Sequence[Any] | None = None, *, prepare: bool | None = None
    ) -> psycopg.Cursor[Row]:
        """Execute `statement`, on the cursor that last did."""
        cursor = self._cursors.pop(statement, None) or self.cursor()
        cursor.execute(statement, values, prepare=prepare)
        if cursor.rowcount <= _KEPT_ROWS:  # a cursor holds on to its rows
            self._cursors[statement] = cursor
            if len(self._cursors) > _KEPT_CURSORS:
                del self._cursors[next(iter(self._cursors))]
        return cursor


_connections: weakref.WeakSet[Connection] = weakref.WeakSet()


def _drop_inherited_sockets() -> None:
    """A child's copy of a socket would keep a dead parent's transaction, and its locks, alive."""
    for connection in list(_connections):
        if not connection.closed:
            # Replaced and not closed, since the driver would go on using the number.
            nothing = os.open(os.devnull, os.O_RDWR)
            os.dup2(nothing, connection.fileno(), inheritable=False)
            os.close(nothing)
    _connections.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_drop_inherited_sockets)


class Pool:
    """Lends connections. During an outage callers fail at once, until one finds the server up."""

    def __init__(self, settings: dict[str, Any], configure: Callable[[Connection], None]) -> None:
        self._settings = settings
        self._pool: ConnectionPool[Connection] = ConnectionPool(
            connection_class=Connection,
            kwargs=self._settings,
            min_size=1,
            max_size=MAX_CONNECTIONS,
            # Callers prompt each new try, so the pool's own backoff would only delay a recovery.
            reconnect_timeout=_PROBE_AFTER_SECONDS / 2,
            configure=configure,
            open=True,
        )
        self._lent: set[Connection] = set()
        self._outage: str | None = None
        self._probing = threading.Lock()

    def begin(self, begin: bytes, then: bytes) -> Connection:
        """Start a transaction, passing over the connections that a server restart has killed."""
        while True:
            connection = self._take()
            try:
                connection.run(b"; ".join((begin, connection.preamble, then)), prepare=False)
            except BaseException as error:
                stale = connection.broken and isinstance(error, psycopg.OperationalError)
                self.give_back(connection)
                if not stale:
                    raise
            else:
                self._lent.add(connection)
                return connection

    def give_back(self, connection: Connection) -> None:
        """Return a connection whose transaction has ended."""
        self._lent.discard(connection)
        self._pool.putconn(connection)

    def close(self) -> None:
        """Close every connection."""
        self._pool.close()

    def _take(self) -> Connection:
        if self._outage:
            self._probe()
        deadline = time.monotonic() + WAIT_SECONDS
        while True:
            try:
                return self._pool.getconn(_PROBE_AFTER_SECONDS)
            except PoolTimeout:
                if time.monotonic() > deadline:
                    raise PoolTimeout(f"none came free in {WAIT_SECONDS} s") from None
                if not self._lent:
                    self._probe()

    def _probe(self) -> None:
        """Raise unless the server takes a connection. Only one caller tries at a time."""
        if self._probing.acquire(blocking=False):
            try:
                psycopg.connect(**self._settings).close()
                self._outage = None
            except psycopg.OperationalError as error:
                self._outage = str(error)
            finally:
                self._probing.release()
        if cause := self._outage:
            raise psycopg.OperationalError(cause)


SCHEMA = "evoca"
_FEW_ROWS = 2
_DAMAGE = ("42P01", "42703", "XX001", "XX002")  # no such table or column; corrupt data or index

# Writers share this lock, one per schema; a writer that must be alone takes it outright.
_LOCK = "SELECT pg_advisory_xact_lock{}(1163284291, hashtext(current_setting('search_path')))"
_SEARCH_PATH = re.compile(r"(?<!\S)(?:-c\s*|--)search_path=((?:\\.|\S)*)")
_FIRST_NAME = re.compile(r'\s*(?:"((?:[^"]|"")+)"|([^\s,"]+))')
_SCHEMA_WORDS = {
    "SERIAL PRIMARY KEY": "INTEGER GENERATED ALWAYS AS IDENTITY PRIMARY KEY",
    "TEXT": 'TEXT COLLATE "C"',
    "BLOB": "BYTEA",
    "WITHOUT ROWID": "",
}


class _Transaction(Sql):
    for_update = " FOR UPDATE"
    now_micros = "CAST(extract(epoch FROM clock_timestamp()) * 1000000 AS BIGINT)"
    # Told how long a list is, the planner scans a scope rather than look each item up. Behind a
    # subquery, the length is unknown to it.
    among = "= ANY (ARRAY(SELECT unnest(CAST(? AS BIGINT[]))))"

    def __init__(self, connection: Connection) -> None:
        super().__init__()
        self._connection = connection
        self._last: tuple[bytes, list[Any]] | None = None
        """A statement that waits to travel with the commit."""

    def packed(self, values: Iterable[int]) -> str:
        return f"{{{','.join(map(str, values))}}}"

    def define(self, statement: str) -> None:
        if self.value("SELECT current_schema()") is None:
            # The setting is one quoted name.
            self._connection.run(f"CREATE SCHEMA {self.value('SHOW search_path')}".encode())
        pattern = rf"\b({'|'.join(_SCHEMA_WORDS)})\b"
        self.run(re.sub(pattern, lambda match: _SCHEMA_WORDS[match[0]], statement))
        if scoped := re.match(r"CREATE TABLE (\w+) \(\s*scope INTEGER", statement):
            # The planner takes a scope that its statistics have not seen for a single row, and
            # then scans the whole of it for each look-up. With none, all scopes are alike.
            self.run(f"ALTER TABLE {scoped[1]} ALTER COLUMN scope SET STATISTICS 0")

    def tables(self) -> set[str]:
        return set(self.column("SELECT tablename FROM pg_tables WHERE schemaname = current_schema"))

    def flush_and_run(self, statement: str, *values: object) -> None:
        # A small write has a row for each of several tables, and round trips are most of its cost.
        few = {table: rows for table, rows in self._inserts.items() if len(rows) <= _FEW_ROWS}
        inserts = _inserts(tuple((table, len(rows), len(rows[0])) for table, rows in few.items()))
        held = [value for table in few for row in self._inserts.pop(table) for value in row]
        self.flush()
        self._send_last()
        whole = f"WITH {inserts} {statement}" if few else statement
        self._last = _native(whole), _plain((*held, *values))

    def commit(self) -> None:
        """Send all that waits, and commit."""
        self.flush()
        # After a pipeline, PgBouncer now and then keeps the server connection from all others.
        if self._last is None or self._connection.preamble:
            self._send_last()
            self._connection.commit()
            return
        with self._connection.pipeline():
            self._send_last()
            self._connection.run(b"COMMIT")

    def _send_last(self) -> None:
        if last := self._last:
            self._last = None
            self._connection.run(*last)

    def _fetch(self, statement: str, values: Row) -> list[Row]:
        self._send_last()
        return self._connection.run(_native(statement), _plain(values)).fetchall()

    def _execute(self, statement: str, values: Row) -> int:
        self._send_last()
        return self._connection.run(_native(statement), _plain(values)).rowcount

    def _insert_many(self, table: str, rows: list[Row]) -> None:
        if len(rows) == 1:
            self._execute(f"INSERT INTO {table} VALUES ({marks(rows[0])})", rows[0])
            return
        self._send_last()
        with self._connection.cursor().copy(f"COPY {table} FROM STDIN".encode()) as copy:
            for row in rows:
                copy.write_row(_plain(row))


class Postgres(Database):
    """Tables in the schema `evoca`, or in the first schema of a `search_path` that the URL sets."""

    def __init__(self, url: str) -> None:
        try:
            settings = conninfo_to_dict(url)
        except (psycopg.Error, ValueError):
            # The driver's message quotes the URL, password and all.
            raise StorageError(
                "the PostgreSQL URL is malformed; write postgresql://user:password@host/database, "
                "with any special character in the password percent-encoded"
            ) from None
        if url.count("@") > 1 and "@" in f"{settings.get('host')}{settings.get('port')}":
            raise StorageError("the PostgreSQL URL has two @ signs; write the password's as %40")
        required = {"client_encoding": "utf8", "autocommit": True}
        self._settings: dict[str, Any] = {**DEFAULTS, **settings, **required}
        place = ":".join(str(settings[key]) for key in ("host", "port") if key in settings)
        self.label = f"postgresql://{place}/{settings.get('dbname', '')}"
        if "@" in self.label:
            raise StorageError("the PostgreSQL URL is malformed; percent-encode its password")
        path = SCHEMA
        if paths := _SEARCH_PATH.findall(options := self._settings.get("options", "")):
            # A pooler would refuse the option, so it is not sent.
            self._settings["options"] = _SEARCH_PATH.sub("", options).strip()
            path = re.sub(r"\\(.)", r"\1", paths[-1])
        # The pool would retry in silence, so connect once by hand to learn the cause of a failure.
        with self._errors(), psycopg.connect(**self._settings) as connection:
            self._schema = _choose_schema(connection, path)
        self._pools: dict[int, Pool] = {}
        self._closed = False
        self._pool()

    def read(self) -> AbstractContextManager[Sql]:
        return self._transaction("REPEATABLE READ READ ONLY")

    def write(self, *, alone: bool = False, durable: bool = True) -> AbstractContextManager[Sql]:
        lock = _LOCK.format("" if alone else "_shared")
        no_sync = "" if durable else "SET LOCAL synchronous_commit = off; "
        return self._transaction("READ COMMITTED", f"{no_sync}{lock}")

    def scrub(self) -> str | None:
        return "PostgreSQL keeps deleted rows until it vacuums them, and in its WAL and backups"

    def close(self) -> None:
        self._closed = True
        if pool := self._pools.pop(os.getpid(), None):
            pool.close()

    def _pool(self) -> Pool:
        """This process's pool: a forked child must leave its parent's connections alone."""
        if self._closed:
            raise StorageError(f"the store {self.label} is closed")
        if (pid := os.getpid()) not in self._pools:
            pool = Pool(self._settings, self._configure)
            if self._pools.setdefault(pid, pool) is not pool:  # another thread was quicker
                pool.close()
        return self._pools[pid]

    def _configure(self, connection: Connection) -> None:
        connection.adapters.register_loader("numeric", _NumberLoader)
        # Compiling takes longer than any of our queries. At the usual cost of a page, the planner
        # scans a scope of some thousand rows in place of looking a few of them up.
        settings = (f"search_path = {self._schema}", "jit = off", "random_page_cost = 1.1")
        # A pooler makes up the process id that it greets a client with.
        server = connection.execute("SELECT pg_backend_pid()").fetchone()
        if server == (connection.info.backend_pid,):
            connection.execute("; ".join(f"SET {each}" for each in settings).encode())
        else:
            # Each transaction may get another server connection, which other clients use too.
            connection.prepare_threshold = None
            connection.preamble = "; ".join(f"SET LOCAL {each}" for each in settings).encode()

    @contextmanager
    def _transaction(self, isolation: str, then: str = "") -> Iterator[Sql]:
        pool = self._pool()
        with self._errors():
            connection = pool.begin(f"BEGIN ISOLATION LEVEL {isolation}".encode(), then.encode())
            try:
                sql = _Transaction(connection)
                yield sql
                sql.commit()
            except BaseException:
                if not connection.closed:
                    connection.rollback()
                raise
            finally:
                pool.give_back(connection)

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except psycopg.Error as error:
            if isinstance(error, psycopg.errors.DiskFull):
                cause = f"the disk that holds {self.label} is full"
            elif isinstance(error, PoolTimeout):
                cause = f"cannot reach {self.label}, or all its connections are busy"
            elif isinstance(error, psycopg.OperationalError) and error.sqlstate is None:
                cause = f"cannot reach {self.label}"
            else:
                cause = f"PostgreSQL failed on {self.label}"
            detail = str(error).partition("\n")[0]
            kind = DamagedStore if error.sqlstate in _DAMAGE else StorageError
            raise kind.detailed(cause, detail) from None


def _choose_schema(connection: psycopg.Connection[Any], path: str) -> str:
    """The quoted name of the first schema in `path`, whether or not it exists yet.

    A missing one is passed over only if it is `$user`, or if the next that exists holds a store.
    """
    if not (first := _FIRST_NAME.match(path)):
        raise StorageError("the search_path in the PostgreSQL URL names no schema")
    # PostgreSQL lowers only the ASCII letters of a bare name.
    name = first[1].replace('""', '"') if first[1] else first[2].encode().lower().decode()
    with connection.transaction():
        connection.execute("SELECT set_config('search_path', %s, true)", [path])
        chosen: str = connection.execute(
            """SELECT quote_ident(CASE
                WHEN %(name)s = '$user' THEN coalesce(current_schema, current_user)
                WHEN EXISTS (SELECT FROM pg_tables
                    WHERE schemaname = current_schema AND tablename = 'evoca_format')
                THEN current_schema ELSE CAST(%(name)s AS NAME) END)""",
            {"name": name},
        ).fetchall()[0][0]
    return chosen


class _NumberLoader(Loader):
    """SUM gives NUMERIC here and a plain number on SQLite."""

    def load(self, data: Buffer) -> int | float:
        text = bytes(data)
        return float(text) if b"." in text else int(text)


@lru_cache(maxsize=1024)
def _native(statement: str) -> bytes:
    return statement.replace("%", "%%").replace("?", "%s").encode()


@lru_cache(maxsize=256)
def _inserts(shapes: tuple[tuple[str, int, int], ...]) -> str:
    """A WITH clause that adds, to each table, so many rows of so many columns."""
    return ", ".join(
        f"{table}_new AS (INSERT INTO {table} VALUES "
        f"{', '.join([f'({marks(range(columns))})'] * rows)})"
        for table, rows, columns in shapes
    )


def _plain(values: Row) -> list[Any]:
    """Booleans and integer enums as integers, which is how SQLite takes them."""
    return [int(value) if isinstance(value, int) else value for value in values]
