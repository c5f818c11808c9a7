"""SQLite and PostgreSQL behind one small interface. No other package knows which is in use."""

import os
import re

from evoca.base.errors import InvalidInput, MissingExtra
from evoca.core.storage.database import Database


def open_database(target: str | os.PathLike[str]) -> Database:
    """Connect to a file path, `:memory:`, or a `postgresql://` URL."""
    if not isinstance(target, str | os.PathLike) or not os.fspath(target):
        raise InvalidInput("a store is a file path or a postgresql:// URL")
    location = os.fspath(target)
    if is_server(location):
        try:
            from evoca.core.storage.postgres import Postgres
        except ImportError as error:
            raise MissingExtra.named("postgres", "PostgreSQL") from error
        return Postgres(location)

    from evoca.core.storage.sqlite import SQLite

    if scheme := re.match(r"([a-z][\w+]+)://", location, re.I):
        hint = "; for a server, use evoca.Client" if scheme[1].lower().startswith("http") else ""
        raise InvalidInput(
            f"a store is a file path or a postgresql:// URL, not a {scheme[1]}:// URL{hint}"
        )
    return SQLite(location)


def is_server(location: str) -> bool:
    """Whether `location` names a database server rather than a file."""
    return location.startswith(("postgresql://", "postgres://"))
