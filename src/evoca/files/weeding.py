"""Take what was forgotten, erased or revoked out of the folders that show it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from evoca.errors import Conflict, InvalidInput
from evoca.gate import sharing
from evoca.gate.access import Access
from evoca.kinds.folders import folders_of

if TYPE_CHECKING:
    from evoca.files.folder import Folder


@dataclass(frozen=True, slots=True)
class Reached:
    """A folder that a scope was synced with."""

    access: Access
    uid: str
    path: str
    id: str
    """Of the record that notes it."""


def folders_reached(access: Access) -> list[Reached]:
    """The folders of this scope, and of those that read it."""
    with access.read() as snapshot:
        readers = [Access(access.store, name) for name in sharing.readers(snapshot)]
    found = []
    for each in (access, *readers):
        with each.read() as snapshot:
            found += [
                Reached(each, snapshot.head.uid, *pair) for pair in folders_of(snapshot).items()
            ]
    return found


def weed(folders: Iterable[Reached]) -> list[str]:
    """Write each tree again, keeping edits for the next sync. Returns why text may remain."""
    return [reason for each in folders for reason in _attempt(each, _weed)]


def wipe(folders: Iterable[Reached]) -> list[str]:
    """Remove every file that a sync wrote, edited or not. Returns why text may remain."""
    return [reason for each in folders for reason in _attempt(each, _wipe)]


def _attempt(reached: Reached, work: Callable[[Reached, "Folder"], list[str]]) -> list[str]:
    from evoca.files.folder import Folder

    folder = Folder(Path(reached.path))
    try:
        # Only a folder that says so itself is touched, whatever a restored ledger may name.
        if folder.owner() != reached.uid:
            return [
                f"the synced folder {reached.path} is not there, so any copy of it needs a sync "
                f"(if it is gone for good, forget {reached.id})"
            ]
        left = work(reached, folder)
    except (Conflict, InvalidInput, OSError) as error:
        return [f"the synced folder {reached.path} could not be changed: {error}"]
    return [f"{folder.root / path} could not be read or changed" for path in dict.fromkeys(left)]


def _weed(reached: Reached, folder: "Folder") -> list[str]:
    from evoca.files.reconciling import Reconciler

    with folder.locked():
        done = Reconciler(reached.access, folder, None)
        done.run()
    return done.unweeded


def _wipe(reached: Reached, folder: "Folder") -> list[str]:
    from evoca.files.reconciling import Reconciler

    with folder.locked():
        left = Reconciler(reached.access, folder, None).remove_all()
    folder.disown()
    return left
