"""Small things that tests share."""

import os
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from evoca import Source

PAGE = Source.web("https://example.com/")


class Clock:
    """A clock that moves only when it is told to."""

    def __init__(self):
        self.now = datetime(2026, 6, 15, 12, tzinfo=UTC)

    def __call__(self):
        return self.now

    def advance(self, **span):
        self.now += timedelta(**span)


def needed(present, reason):
    """Skip on a laptop that lacks a server or a program. In CI, that is a failure."""
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def run_sql(target, statement):
    """Run SQL on a store behind Evoca's back, and return any rows."""
    if target.startswith("postgresql://"):
        import psycopg

        connection = psycopg.connect(target)
    else:
        connection = sqlite3.connect(target)
    with closing(connection):
        cursor = connection.execute(statement)
        rows = cursor.fetchall() if cursor.description else []
        connection.commit()
        return rows


def everything_stored(target):
    """Every byte of a SQLite store's files, or every row of a PostgreSQL store, lower-cased."""
    if target.startswith("postgresql://"):
        import psycopg

        with psycopg.connect(target) as connection:
            listing = "SELECT tablename FROM pg_tables WHERE schemaname = current_schema"
            tables = connection.execute(listing).fetchall()
            rows = [connection.execute(f"TABLE {table}").fetchall() for (table,) in tables]
        return repr(rows).encode().lower()
    path = Path(target)
    return b"".join(file.read_bytes() for file in path.parent.glob(f"{path.name}*")).lower()


def texts(results):
    return [result.text for result in results]
