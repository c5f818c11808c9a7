"""Schemas on the tests' PostgreSQL server, and an empty store that passes from test to test."""

import uuid
from contextlib import contextmanager

from evoca import Memory

BOOKKEEPING = ("evoca_format", "evoca_views")

# Any change to a definition gives its row in the catalogue another xmin.
DEFINITIONS = """
    SELECT relname, relkind, c.xmin::text,
        ARRAY(SELECT xmin::text FROM pg_attribute WHERE attrelid = c.oid ORDER BY attnum),
        ARRAY(SELECT oid FROM pg_constraint WHERE conrelid = c.oid ORDER BY oid),
        ARRAY(SELECT oid FROM pg_trigger WHERE tgrelid = c.oid ORDER BY oid)
    FROM pg_class c WHERE relnamespace = to_regnamespace(%s) ORDER BY relname"""


def new_schema_name():
    return f"test_{uuid.uuid4().hex}"


class Server:
    """Making and dropping a store's tables takes far longer than most tests, so one is reused."""

    def __init__(self, url, connection):
        self._url, self._connection = url, connection
        self._spare = None

    def url(self, schema):
        return f"{self._url}{'&' if '?' in self._url else '?'}options=-csearch_path%3D{schema}"

    def drop(self, schema):
        self._connection.execute(f"DROP SCHEMA IF EXISTS {schema} CASCADE")

    @contextmanager
    def empty_store(self):
        """The URL of a store without records. One whose tables were altered is not lent again."""
        schema, as_made = self._spare or self._make_store()
        self._spare = None
        yield self.url(schema)
        # Under another name, it is out of reach of any connection that the test left open.
        renamed = new_schema_name()
        if self._definitions(schema) == as_made[0] and self._bookkeeping(schema) == as_made[1]:
            self._empty(schema, as_made[0])
            self._connection.execute(f"ALTER SCHEMA {schema} RENAME TO {renamed}")
            self._spare = renamed, as_made
        else:
            self.drop(schema)

    def close(self):
        if self._spare:
            self.drop(self._spare[0])

    def _make_store(self):
        schema = new_schema_name()
        Memory(self.url(schema)).close()
        return schema, (self._definitions(schema), self._bookkeeping(schema))

    def _definitions(self, schema):
        return self._connection.execute(DEFINITIONS, [schema]).fetchall()

    def _bookkeeping(self, schema):
        return [set(self._connection.execute(f"TABLE {schema}.{name}")) for name in BOOKKEEPING]

    def _empty(self, schema, definitions):
        names = [(name, kind) for name, kind, *_ in definitions if name not in BOOKKEEPING]
        tables = [f"{schema}.{name}" for name, kind in names if kind == "r"]
        sequences = [f"{schema}.{name}" for name, kind in names if kind == "S"]
        statements = [
            f"LOCK {', '.join(tables)}",  # waits for a killed process's last commit
            *(f"DELETE FROM {table}" for table in tables),
            *(f"SELECT setval('{sequence}', 1, false)" for sequence in sequences),
        ]
        self._connection.execute("; ".join(statements))
