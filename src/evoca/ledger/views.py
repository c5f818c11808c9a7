"""Views: tables derived from the events, in the events' own transaction."""

import json
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, ClassVar

from evoca.errors import StorageError
from evoca.ledger.events import Event
from evoca.storage.database import Sql

if TYPE_CHECKING:
    from evoca.ledger.transaction import Transaction


class View:
    """Owns some tables, each with a `scope` column, and keeps them in step with the events.

    A view reads no clock, model or policy, so replaying a scope's events gives the same rows.
    """

    name: ClassVar[str]
    version: ClassVar[int] = 1
    """Raise it when the tables, or what goes in them, change. Opening a store then rebuilds."""

    schema: ClassVar[tuple[str, ...]] = ()

    @property
    def tables(self) -> list[str]:
        """The tables that `schema` creates."""
        return re.findall(r"CREATE TABLE (\w+)", " ".join(self.schema))

    def apply(self, tx: "Transaction", event: Event) -> None:
        """Take in one event. Every view is given every event, erased ones included."""

    def clear(self, tx: "Transaction") -> None:
        """Delete the scope's rows."""
        for table in self.tables:
            tx.sql.run(f"DELETE FROM {table} WHERE scope = ?", tx.scope)


def are_current(sql: Sql, views: Sequence[View], label: str) -> bool:
    """Whether the stored tables are those of `views`. Raises `StorageError` if they are newer."""
    ours = {view.name: view.version for view in views}
    stored: dict[str, int] = dict(sql.rows("SELECT name, version FROM evoca_views"))
    if newer := [name for name, version in stored.items() if version > ours.get(name, 0)]:
        raise StorageError(
            f"{label} was last opened by a newer Evoca (its '{newer[0]}' tables are newer than "
            "this version knows). Upgrade Evoca to open it"
        )
    return stored == ours


def recreate(sql: Sql, views: Sequence[View]) -> None:
    """Drop every derived table, and create those of `views`, empty."""
    for owned in sql.column("SELECT owns FROM evoca_views"):
        for table in json.loads(owned):
            sql.run(f"DROP TABLE IF EXISTS {table}")
    sql.run("DELETE FROM evoca_views")
    for view in views:
        for statement in view.schema:
            sql.define(statement)
        sql.insert("evoca_views", (view.name, view.version, json.dumps(view.tables)))
