"""One user's, team's or agent's memory. Nothing crosses from one scope to another."""

import os
from pathlib import Path
from typing import Any

from evoca.gate import erasure
from evoca.gate.access import Access
from evoca.gate.erasure import Erasure
from evoca.gate.log import LogEntry, read_log
from evoca.gate.review import Review
from evoca.handle import Handle
from evoca.importers.importing import Imported, Progress, import_file
from evoca.kinds.episodes import session_ids
from evoca.kinds.owner import owner_of
from evoca.runs.access import session_access
from evoca.runs.api import Runs
from evoca.runs.projections import project
from evoca.session import Session
from evoca.text.dates import DateOrder
from evoca.trust import Source, check_source


class Scope(Handle):
    """The host's handle on a scope. A write with no source counts as the user's."""

    def __init__(self, access: Access) -> None:
        super().__init__(access)
        self.name = access.scope
        self.review = Review(access)
        self.runs = Runs(access)

    @property
    def owner(self) -> str | None:
        """Who "I" is in turns that have no speaker, if the host has said."""
        with self._access.read() as snapshot:
            return owner_of(snapshot)

    def session(self, id: str | None = None, *, budget: int | None = None) -> Session:
        """Open a session, or resume the one with this id, even after it was closed.

        When a turn takes its window past `budget` tokens, it compacts itself.
        """
        return Session(session_access(self._access, id), budget)

    def sessions(self) -> list[str]:
        """The id of each session that has a turn, oldest first."""
        with self._access.read() as snapshot:
            return session_ids(snapshot)

    def import_file(
        self,
        path: str | os.PathLike[str],
        *,
        source: Source | None = None,
        date_order: DateOrder | None = None,
        progress: Progress | None = None,
    ) -> Imported:
        """Import a transcript. Importing it again, or a longer or mended copy, repeats nothing.

        `source` is the origin of every turn; `date_order` says how to read 01/02/2024. Raises
        `InvalidInput`, naming each bad line, before anything is stored.
        """
        return import_file(
            self._access,
            Path(path),
            source=check_source(source),
            date_order=date_order,
            progress=progress,
        )

    def project(self, name: str) -> Any:
        """What the projection `name` gives for this scope now. Raises `NotFound`."""
        return project(self._access, name)

    def log(self, *, limit: int = 50, before: int | None = None) -> list[LogEntry]:
        """The last `limit` events, oldest first. To page back, give a `seq` as `before`."""
        return read_log(self._access, limit, before)

    def forget(self, id: str) -> Erasure:
        """Erase one record, with all that derives from it. Raises `NotFound`."""
        return erasure.forget(self._access, id)

    def erase(self) -> Erasure:
        """Erase the whole scope, and its name. Writing to the name again starts a new scope."""
        return erasure.erase(self._access)

    def __repr__(self) -> str:
        return f"Scope({self.name!r})"
