"""A synced folder on disk, and how to know without reading it that a sync has nothing to do.

A sync that leaves nothing to do notes a hash of all that it depended on: the end of the ledger, the
policy, its arguments, and each file's signature. Losing the note loses nothing.
"""

import json
import os
import shutil
import sqlite3
import stat
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self, TypeAlias

from evoca.base.clock import DateOrder, to_micros
from evoca.base.decoding import read_text
from evoca.base.errors import Conflict, InvalidInput
from evoca.base.limits import MAX_PAYLOAD
from evoca.base.trust import Source
from evoca.core.gate.access import Access
from evoca.core.gate.policy import stored_policy
from evoca.core.ledger.transaction import Snapshot
from evoca.exchange.files.items import digest
from evoca.exchange.files.pages import stamp_of

OWN = ".evoca"
REFUSED = f"{OWN}/refused"

_STATE = f"{OWN}/state.json"
_DRAFT = f"{OWN}/draft"
_LOCK_WAIT = 120
_TICK = 0.011
"""Linux and macOS date files at least this finely, in seconds."""

Signature: TypeAlias = tuple[int, int, int, int]
"""A file's size, time of writing, inode, and time of any change, which no editor can set back."""


@dataclass(frozen=True, slots=True)
class SyncState:
    """What a folder knows of its last sync. It holds no text, and losing it loses nothing."""

    scope: str = ""
    revisions: frozenset[str] = frozenset()
    intact: frozenset[str] = frozenset()
    """For each file that held just its page, a hash of its path, signature and revision."""


class Folder:
    """Reads and writes the files under `root`. Paths are relative to it, with forward slashes."""

    def __init__(self, root: Path) -> None:
        self.root = Path(os.path.realpath(root))
        self.signatures: dict[str, Signature | None] = {}
        """The signature of each file, as it was when it was last read or written here."""

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other syncs and erasures out. Raises `Conflict` if one does not finish."""
        self._inside(OWN).mkdir(exist_ok=True)
        # SQLite's lock works on every system, and ends with the process that holds it.
        with closing(sqlite3.connect(self._inside(f"{OWN}/lock"), timeout=_LOCK_WAIT)) as lock:
            try:
                lock.execute("PRAGMA journal_mode = MEMORY")
                lock.execute("BEGIN EXCLUSIVE")
            except sqlite3.Error as error:
                raise Conflict(f"cannot lock {self.root / OWN / 'lock'}: {error}") from None
            (self.root / _DRAFT).unlink(missing_ok=True)
            yield

    def state(self) -> SyncState:
        """The state, or an empty one if it is absent or damaged."""
        try:
            saved = json.loads(self.read(_STATE))
            intact = frozenset(saved.get("intact", ()))
            return SyncState(str(saved["scope"]), frozenset(saved["revisions"]), intact)
        except (InvalidInput, ValueError, KeyError, TypeError, RecursionError):
            return SyncState()

    def owner(self) -> str:
        """The opaque id of the scope that it shows, if it shows one. A clone has no state."""
        if scope := self.state().scope:
            return scope
        for path in ("index.md", "intents.json"):
            with suppress(InvalidInput):
                if stamp := stamp_of(self.read(path)):
                    return stamp.scope
        return ""

    def save(self, scope: str, revisions: Iterable[str], intact: Iterable[str] = ()) -> None:
        """Record whose folder it is, and the pages that it was given."""
        state = {"scope": scope, "revisions": sorted(revisions), "intact": sorted(intact)}
        self.write_own(f"{OWN}/.gitignore", "*\n")
        self.write_own(_STATE, json.dumps(state))

    def write_own(self, path: str, text: str) -> None:
        """Make a file of our own hold `text`."""
        with suppress(InvalidInput):
            if self.read(path) == text:
                return
        self.write(path, text, force=True)

    def walk(self, under: str = "") -> Iterator[tuple[str, Signature | str]]:
        """Each path that is not hidden, in order, with its signature or why it is not opened."""
        with os.scandir(self._inside(under)) as found:
            entries = {entry.name: entry for entry in found if entry.name[0] != "."}
        for name in sorted(entries):
            path = f"{under}/{name}" if under else name
            try:
                status = os.lstat(entries[name])
                if stat.S_ISREG(status.st_mode):
                    yield path, _signature(status)
                elif stat.S_ISDIR(status.st_mode) and not path.endswith("node_modules"):
                    yield from self.walk(path)
                else:
                    self._inside(path)
                    yield path, "not a plain file"
            except InvalidInput:
                yield path, "a link, which is never followed"
            except OSError as error:
                yield path, str(error.strerror)

    def scan(self) -> dict[str, Signature | str]:
        """What `walk` finds, with the changes that were refused."""
        found = dict(self.walk())
        return found | dict(self.walk(REFUSED)) if (self.root / REFUSED).is_dir() else found

    def settled(self, texts: Mapping[str, str]) -> dict[str, Signature]:
        """The files that hold these texts, and cannot change without a change of signature.

        An edit within one tick of the disk's clock may keep a signature. So a file counts only if
        it is older than that clock was before the file was read.
        """
        if not texts:
            return {}
        time.sleep(_TICK)
        os.utime(self._inside(OWN))
        now, found = self._inside(OWN).stat().st_mtime_ns, {}
        for path, text in texts.items():
            with suppress(InvalidInput, OSError, UnicodeEncodeError):
                is_same, signature = self.read(path) == text, self.signatures[path]
                if is_same and signature and signature[1] != now and signature[3] < now:
                    found[path] = signature
        return found

    def read(self, path: str) -> str:
        """A file's text, in any encoding. Raises `InvalidInput`, naming file, line and cause."""
        self.signatures[path] = signature = self._signature(path)
        if signature and signature[0] > MAX_PAYLOAD:
            raise InvalidInput(f"{self.root / path}: it is over {MAX_PAYLOAD:,} bytes")
        return read_text(self._inside(path))

    def write(self, path: str, text: str, *, force: bool = False) -> None:
        """Make or replace a file. Without `force`, raises `Conflict` if it changed since read."""
        target, draft = self._inside(path), self._inside(_DRAFT)
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("xb") as file:
                file.write(text.encode())
                file.flush()
                os.fsync(file.fileno())
            with suppress(FileNotFoundError):
                shutil.copymode(target, draft)
            if not force:
                self._check_unchanged(path)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
        self.signatures[path] = self._signature(path)

    def remove(self, path: str) -> None:
        """Delete a file, and the folders that this empties. Raises as `write` does."""
        self._check_unchanged(path)
        self._inside(path).unlink()
        self.signatures[path] = None
        with suppress(OSError):
            for parent in Path(path).parents[:-1]:
                (self.root / parent).rmdir()

    def remove_own_files(self) -> None:
        """Remove all that is ours besides the pages. The lock must have been released."""
        shutil.rmtree(self._inside(OWN))

    def _check_unchanged(self, path: str) -> None:
        now, before = self._signature(path), self.signatures.get(path)
        if (now and now[:3]) != (before and before[:3]):  # a new mode or tag is no edit
            raise Conflict(
                f"{self.root / path}: it changed during the sync, or is not a file that can be "
                "read, so it was left as it is"
            )

    def _signature(self, path: str) -> Signature | None:
        try:
            return _signature(self._inside(path).lstat())
        except (FileNotFoundError, NotADirectoryError):
            return None

    def _inside(self, path: str) -> Path:
        full = self.root / path
        if ".." in full.parts or Path(os.path.realpath(full)) != full:
            raise InvalidInput(f"{full}: it is behind a link, which a sync never follows")
        return full


def _signature(status: os.stat_result) -> Signature:
    return status.st_size, status.st_mtime_ns, status.st_ino, status.st_ctime_ns


_NOTE = f"{OWN}/idle.json"
_LAYOUT = 2
"""Raise it when the same memory gives other pages."""


class SyncInputs(NamedTuple):
    """What a sync depends on besides the folder."""

    digest: str
    since: int
    until: int | None
    """When time alone changes a page, in microseconds."""

    @classmethod
    def of(
        cls, snapshot: Snapshot, source: Source | None, order: DateOrder | None, until: int | None
    ) -> Self:
        """The inputs of a sync that sees `snapshot`."""
        given = (snapshot.head.hash, stored_policy(snapshot.sql), source, order, snapshot.zone)
        return cls(digest(ascii((_LAYOUT, given))), to_micros(snapshot.now), until)


def skipped_if_idle(
    access: Access, folder: Folder, source: Source, order: DateOrder | None
) -> dict[str, str] | None:
    """If a sync would do nothing, the paths that it would skip, with why. Otherwise `None`."""
    with suppress(InvalidInput, ValueError, LookupError, TypeError, RecursionError):
        note = json.loads(folder.read(_NOTE))
        with access.read() as snapshot:
            now = SyncInputs.of(snapshot, source, order, None)
        then = SyncInputs(*note["basis"])
        is_timely = then.since <= now.since and (then.until is None or now.since < then.until)
        if then.digest == now.digest and is_timely:
            found = folder.scan()
            if note["files"] == _digest(folder, found):
                paths = sorted(found)
                return {paths[place]: why for place, why in note["skipped"]}
    return None


def save_idle_state(
    folder: Folder,
    inputs: SyncInputs,
    found: Mapping[str, Signature | str],
    skipped: Mapping[str, str],
) -> None:
    """Note that a sync with these inputs and files has nothing to do but skip these paths."""
    places = {path: place for place, path in enumerate(sorted(found))}
    numbered = [(places[path], why) for path, why in skipped.items()]
    note = {"basis": inputs, "files": _digest(folder, found), "skipped": numbered}
    folder.write_own(_NOTE, json.dumps(note))


def _digest(folder: Folder, found: Mapping[str, Signature | str]) -> str:
    return digest(repr((str(folder.root), sorted(found.items()))))
