"""`scope.files`: keep a folder in step with memory, and take erased text out of it."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from evoca.base.clock import DateOrder
from evoca.base.errors import Conflict, InvalidInput
from evoca.base.limits import brief, check_path
from evoca.base.trust import Source, check_source
from evoca.core.gate import sharing
from evoca.core.gate.access import Access
from evoca.core.gate.records import Receipt
from evoca.exchange.files.browsing import Files
from evoca.kinds.bookkeeping import folder_write, folders_of

if TYPE_CHECKING:
    from evoca.exchange.files.folder import Folder


@dataclass(frozen=True, slots=True)
class Synced:
    """What a sync did. Paths start at the folder, with forward slashes."""

    receipts: dict[str, list[Receipt]]
    """What became of each file's changes."""

    written: list[str]
    removed: list[str]
    conflicts: list[str]
    """Every conflict copy in the folder, new or not."""

    problems: list[str]
    """For each change that was not taken in, and each file not written: the place and the cause."""

    skipped: dict[str, str]
    """What was passed over, with why."""

    @property
    def ok(self) -> bool:
        """Whether nothing is left for a person to settle."""
        return not (self.conflicts or self.problems)


class SyncedFiles(Files):
    """The host's view of the tree, which can also be put in a folder."""

    def sync_folder(
        self,
        path: str | os.PathLike[str],
        *,
        source: Source | None = None,
        date_order: DateOrder | None = None,
    ) -> Synced:
        """Take in the folder's changes as `source`'s, by default the user's; then write the tree.

        A file that cannot be read or is refused stops no other, and the result names it. Raises
        `Conflict` if the folder is another scope's, and `InvalidInput` if it cannot be used.
        """
        from evoca.exchange.files.folder import Folder, skipped_if_idle

        source = check_source(source) or Source.user()
        if date_order not in (None, "dmy", "mdy"):
            raise InvalidInput(f"date_order is 'dmy' or 'mdy', not {brief(date_order)}")
        folder = Folder(check_path(path, "a folder").expanduser())
        try:
            folder.root.mkdir(mode=0o700, parents=True, exist_ok=True)
            skipped = skipped_if_idle(self._access, folder, source, date_order)
            if skipped is not None:
                return Synced({}, [], [], [], [], skipped)
            from evoca.exchange.files.reconciling import Reconciler

            self._check_owner(folder, source)
            with folder.locked():
                self._claim(folder)
                reconciler = Reconciler(self._access, folder, source, date_order)
                reconciler.run()
        except OSError as error:
            cause = "it is a file" if isinstance(error, FileExistsError) else error.strerror
            raise InvalidInput(f"cannot sync with {error.filename or path}: {cause}") from None
        intake = reconciler.intake
        return Synced(
            intake.receipts,
            reconciler.written,
            reconciler.removed,
            sorted(reconciler.conflicts),
            reconciler.problems,
            intake.skipped,
        )

    def _check_owner(self, folder: "Folder", source: Source) -> None:
        from evoca.exchange.files.reconciling import is_readable, is_untrusted, was_erased

        with self._access.read() as snapshot:
            uid, untrusted = snapshot.head.uid, is_untrusted(snapshot, source)
        owner = folder.owner()
        if owner and owner != uid and not was_erased(self._access, owner):
            raise Conflict(f"{folder.root} is synced with another scope or store; choose another")
        if not owner and untrusted and any(is_readable(path) for path, _ in folder.walk()):
            raise Conflict(
                f"{folder.root} has files of its own, and untrusted ones are taken out of a synced "
                "folder; use `evoca import` to read them and leave them there"
            )

    def _claim(self, folder: "Folder") -> None:
        """Note the folder before any text is in it, so that no erasure can miss it."""
        with self._access.read() as snapshot:
            is_known = str(folder.root) in folders_of(snapshot)
        if not is_known:
            self._access.submit(folder_write(str(folder.root)))
        with self._access.read() as snapshot:
            uid = snapshot.head.uid
        if folder.state().scope != uid:
            folder.save(uid, ())


@dataclass(frozen=True, slots=True)
class SyncedFolder:
    """A folder that a scope was synced with."""

    access: Access
    uid: str
    path: str
    id: str
    """The id of the record that notes the folder."""


def folders_reached(access: Access) -> list[SyncedFolder]:
    """The folders of this scope, and of those that read it."""
    with access.read() as snapshot:
        readers = [Access(access.store, name) for name in sharing.readers(snapshot)]
    found = []
    for each in (access, *readers):
        with each.read() as snapshot:
            found += [
                SyncedFolder(each, snapshot.head.uid, *pair)
                for pair in folders_of(snapshot).items()
            ]
    return found


def purge_synced_folders(folders: Iterable[SyncedFolder]) -> list[str]:
    """Write each tree again, keeping edits for the next sync. Returns why text may remain."""
    return [reason for each in folders for reason in _purge(each, everything=False)]


def empty_synced_folders(folders: Iterable[SyncedFolder]) -> list[str]:
    """Remove every file that a sync wrote, edited or not. Returns why text may remain."""
    return [reason for each in folders for reason in _purge(each, everything=True)]


def _purge(synced: SyncedFolder, *, everything: bool) -> list[str]:
    from evoca.exchange.files.folder import Folder
    from evoca.exchange.files.reconciling import Reconciler

    folder = Folder(Path(synced.path))
    try:
        # Only a folder that says so itself is touched, whatever a restored ledger may name.
        if folder.owner() != synced.uid:
            return [
                f"the synced folder {synced.path} is not there, so any copy of it needs a sync "
                f"(if it is gone for good, forget {synced.id})"
            ]
        with folder.locked():
            reconciler = Reconciler(synced.access, folder, None)
            if everything:
                reconciler.remove_all()
            else:
                reconciler.run()
        if everything:
            folder.remove_own_files()
    except (Conflict, InvalidInput, OSError) as error:
        return [f"the synced folder {synced.path} could not be changed: {error}"]
    left = dict.fromkeys(reconciler.unpurged)
    return [f"{folder.root / path} could not be read or changed" for path in left]
