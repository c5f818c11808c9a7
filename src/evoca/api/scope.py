"""One user's, team's or agent's memory. Nothing crosses from one scope to another."""

import os
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import Any

from evoca.api import history
from evoca.api.forgotten import Forgotten, settle
from evoca.api.handle import Handle
from evoca.api.history import Changes, Past
from evoca.api.session import Session
from evoca.base.clock import DateOrder, Time
from evoca.base.limits import check_name, check_path, check_text
from evoca.base.trust import Source, check_source
from evoca.core.gate import erasure, records, sharing
from evoca.core.gate.access import Access
from evoca.core.gate.audit import Explanation, LogEntry, explain, read_log
from evoca.core.gate.erasure import Erasure
from evoca.core.gate.review import Review, Revocation, revoke
from evoca.core.gate.salvage import standings
from evoca.core.gate.wording import holding_words
from evoca.core.ledger import archive
from evoca.core.ledger.archive import Transfer
from evoca.dreaming import dreamer
from evoca.dreaming.dream import Dream
from evoca.exchange.documents.documents import Documents
from evoca.exchange.files import syncing
from evoca.exchange.files.syncing import SyncedFiles, folders_reached, purge_synced_folders
from evoca.exchange.importers.result import Imported, Progress
from evoca.kinds.bookkeeping import owner_of
from evoca.kinds.episodes import TURN_ADDED, notes_of, session_ids
from evoca.runs.api import Runs
from evoca.runs.projections import project


class Scope(Handle):
    """The host's handle on a scope. A write with no source counts as the user's."""

    def __init__(self, access: Access) -> None:
        super().__init__(access)
        self.name = access.scope
        self.review = Review(access, partial(settle, access))
        self.forgotten = Forgotten(access, self.forget)
        self.runs = Runs(access)
        self.documents = Documents(access)
        self.files: SyncedFiles = SyncedFiles(access)

    @property
    def owner(self) -> str | None:
        """Who "I" is in turns that have no speaker, if the host has said."""
        with self._access.read() as snapshot:
            return owner_of(snapshot)

    @property
    def timezone(self) -> str | None:
        """The zone that its days follow, if one was set. With none, they are those of UTC."""
        with self._access.read() as snapshot:
            return snapshot.head.timezone

    @property
    def shared(self) -> bool:
        """Whether other scopes may read this one."""
        with self._access.read() as snapshot:
            return sharing.is_shared(snapshot)

    @property
    def reads(self) -> list[str]:
        """The shared scopes that this one reads, sorted."""
        return sorted(other.scope for other in self._access.shared())

    def session(self, id: str | None = None, *, budget: int | None = None) -> Session:
        """Open a session, or resume the one with this id, even after it was closed.

        When a turn takes its window past `budget` tokens, it compacts itself.
        """
        id = None if id is None else check_name(id, "a session's id")
        return Session(self._access.open_session(id), budget)

    def sessions(self) -> list[str]:
        """The id of each session that has a turn, oldest first."""
        with self._access.read() as snapshot:
            return session_ids(snapshot)

    def import_file(
        self,
        path: str | os.PathLike[str],
        *,
        format: str | None = None,
        dry_run: bool = False,
        source: Source | None = None,
        user: str | None = None,
        date_order: DateOrder | None = None,
        progress: Progress | None = None,
    ) -> Imported:
        """Import a file or folder. Importing it again, or a longer or mended copy, repeats nothing.

        Its `format` is detected. `source` is its origin, `user` picks one of several people in it,
        and `date_order` says how to read 01/02/2024. The result names the parts that were left
        out. Raises `InvalidInput`, naming each bad place, if nothing can be taken.
        """
        from evoca.exchange.importers.importing import import_file

        return import_file(
            self._access,
            check_path(path),
            format=format,
            dry_run=dry_run,
            source=check_source(source),
            user=user,
            date_order=date_order,
            progress=progress,
        )

    def dream(self, *, apply: bool = False) -> Dream:
        """Propose facts, intents and skills from what is new. Only `apply` changes memory."""
        dream = dreamer.dream(self._access)
        return dream.apply() if apply else dream

    def dreams(self, *, limit: int = 20) -> list[Dream]:
        """The latest applied dreams, newest first."""
        return dreamer.past_dreams(self._access, limit)

    def get_dream(self, id: str) -> Dream:
        """An applied dream, to read or undo. Raises `NotFound`."""
        return dreamer.past_dream(self._access, id)

    def project(self, name: str) -> Any:
        """What the projection `name` gives for this scope now. Raises `NotFound`."""
        return project(self._access, name)

    def log(self, *, limit: int = 50, before: int | None = None) -> list[LogEntry]:
        """The last `limit` events, oldest first. To page back, give a `seq` as `before`."""
        return read_log(self._access, limit, before)

    def explain(self, id: str) -> Explanation:
        """A record's lineage, back to its origins. Raises `NotFound`."""
        return explain(self._access, id)

    def as_of(self, time: Time) -> Past:
        """A copy of the scope as it stood at `time`, less what has since been erased."""
        return history.as_of(self._access, self._access.time(time))

    def diff(self, since: Time, until: Time | None = None) -> Changes:
        """What memory gained and lost between two moments; by default, up to now."""
        end = self._access.store.ledger.now() if until is None else self._access.time(until)
        return history.changes(self._access, self._access.time(since), end)

    def revoke(
        self, source: Source | str, *, dry_run: bool = False, by: str | None = None
    ) -> Revocation:
        """Withdraw all that came from a source, and all that rests on that, approved or not.

        A source's name that ends in `*` stands for every name that begins so.
        """
        reviewer = None if by is None else check_name(by, "the reviewer's name")
        revoked = revoke(self._access, source, dry_run=dry_run, by=reviewer)
        folders = [] if dry_run else folders_reached(self._access)
        return replace(revoked, remains="; ".join(purge_synced_folders(folders)) or None)

    def forget(
        self, id: str, *more: str, dry_run: bool = False, seen: Iterable[str] | None = None
    ) -> Erasure:
        """Erase records, with all that derives from them: all, or none if one raises `NotFound`.

        The result's `holders` are the other records that hold some of the same words. A dry run
        changes nothing, and its `preview` lists what would go. Give those ids as `seen`, and any
        other record raises `Conflict`, with nothing erased.
        """
        ids = [check_text(each, "id") for each in (id, *more)]
        if dry_run:
            return erasure.forget(self._access, ids, dry_run=True)
        with self._access.read() as snapshot:
            found = records.find(snapshot, ids)
            turns = [record for record in found if record.type == TURN_ADDED]
            noted = [t.session for t in turns if t.session and notes_of(snapshot, t.session)]
        erased = erasure.forget(self._access, ids, seen=seen)
        # A session's notes may have gone with the turn; write them again without it.
        for session in dict.fromkeys(noted):
            self.session(session).close()
        return erased.with_remains(purge_synced_folders(folders_reached(self._access)))

    def forget_matching(self, text: str, *, dry_run: bool = False) -> Erasure:
        """As `forget`, for each record that holds every word of `text`, held and ended ones too.

        Case, accents and order do not count. Raises `InvalidInput` if `text` has no word.
        """
        with self._access.read() as snapshot:
            ids = holding_words(snapshot, check_text(text))
        return self.forget(*ids, dry_run=dry_run) if ids else Erasure(0, None, dry_run=dry_run)

    def export(self, path: str | os.PathLike[str]) -> Transfer:
        """Write this scope alone to a JSON Lines file, for `Memory.restore` or for its owner.

        Raises `NotFound` if it was never written to.
        """
        return archive.export(self._access.store.ledger, check_path(path), standings, self.name)

    def erase(self) -> Erasure:
        """Erase the whole scope, and its name. Writing to the name again starts a new scope."""
        folders = folders_reached(self._access)
        # Its own folders go first: once it is erased, nothing says where they are.
        left = syncing.empty_synced_folders(
            each for each in folders if each.access.scope == self.name
        )
        erased = erasure.erase(self._access)
        return erased.with_remains(
            left + purge_synced_folders(each for each in folders if each.access.scope != self.name)
        )

    def __repr__(self) -> str:
        return f"Scope({self.name!r})"
