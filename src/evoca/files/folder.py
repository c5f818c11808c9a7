"""A synced folder on disk. No link is followed, and a file is replaced in one step."""

import json
import os
import shutil
import sqlite3
import stat
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from evoca.errors import Conflict, InvalidInput
from evoca.files.pages import stamp_of
from evoca.limits import MAX_PAYLOAD
from evoca.text.files import read_text

OWN = ".evoca"
REFUSED = f"{OWN}/refused"

_STATE = f"{OWN}/state.json"
_DRAFT = f"{OWN}/draft"
_LOCK_WAIT = 120


@dataclass(frozen=True, slots=True)
class State:
    """What a folder knows of its last sync. It holds no text, and losing it loses nothing."""

    scope: str = ""
    revisions: frozenset[str] = frozenset()


class Folder:
    """Paths are relative to `root`, with forward slashes."""

    def __init__(self, root: Path) -> None:
        self.root = Path(os.path.realpath(root))
        self._as_read: dict[str, tuple[int, ...] | None] = {}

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

    def state(self) -> State:
        """The state, or an empty one if it is absent or damaged."""
        try:
            saved = json.loads(self.read(_STATE))
            return State(str(saved["scope"]), frozenset(saved["revisions"]))
        except (InvalidInput, ValueError, KeyError, TypeError, RecursionError):
            return State()

    def owner(self) -> str:
        """The opaque id of the scope that it shows, if it shows one. A clone has no state."""
        if scope := self.state().scope:
            return scope
        for path in ("index.md", "intents.json"):
            with suppress(InvalidInput):
                if stamp := stamp_of(self.read(path)):
                    return stamp.scope
        return ""

    def save(self, scope: str, revisions: Iterable[str]) -> None:
        """Record whose folder it is, and the pages that it was given."""
        self._replace(f"{OWN}/.gitignore", "*\n")
        self._replace(_STATE, json.dumps({"scope": scope, "revisions": sorted(revisions)}))

    def walk(self, under: str = "") -> Iterator[tuple[str, str | None]]:
        """Each path that is not hidden, in order, with the reason if it must not be opened."""
        with os.scandir(self._inside(under)) as entries:
            names = sorted(entry.name for entry in entries if not entry.name.startswith("."))
        for path in (f"{under}/{name}".lstrip("/") for name in names):
            try:
                mode = self._inside(path).lstat().st_mode
                if stat.S_ISDIR(mode) and not path.endswith("node_modules"):
                    yield from self.walk(path)
                else:
                    yield path, None if stat.S_ISREG(mode) else "not a plain file"
            except InvalidInput:
                yield path, "a link, which is never followed"
            except OSError as error:
                yield path, error.strerror

    def read(self, path: str) -> str:
        """A file's text, in any encoding. Raises `InvalidInput`, naming file, line and cause."""
        self._as_read[path] = signature = self._signature(path)
        if signature and signature[0] > MAX_PAYLOAD:
            raise InvalidInput(f"{self.root / path}: it is over {MAX_PAYLOAD:,} bytes")
        return read_text(self._inside(path))

    def write(self, path: str, text: str) -> None:
        """Make or replace a file. Raises `Conflict` if it is not as it was last read."""
        self._replace(path, text, unless_changed=True)

    def remove(self, path: str) -> None:
        """Delete a file, and the folders that this empties. Raises as `write` does."""
        self._check_unchanged(path)
        self._inside(path).unlink()
        self._as_read[path] = None
        with suppress(OSError):
            for parent in Path(path).parents[:-1]:
                (self.root / parent).rmdir()

    def disown(self) -> None:
        """Remove all that is ours besides the pages. The lock must have been released."""
        shutil.rmtree(self._inside(OWN))

    def _replace(self, path: str, text: str, *, unless_changed: bool = False) -> None:
        target, draft = self._inside(path), self._inside(_DRAFT)
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("xb") as file:
                file.write(text.encode())
                file.flush()
                os.fsync(file.fileno())
            with suppress(FileNotFoundError):
                shutil.copymode(target, draft)
            if unless_changed:
                self._check_unchanged(path)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
        self._as_read[path] = self._signature(path)

    def _check_unchanged(self, path: str) -> None:
        if self._signature(path) != self._as_read.get(path):
            raise Conflict(
                f"{self.root / path}: it changed during the sync, or is not a file that can be "
                "read, so it was left as it is"
            )

    def _signature(self, path: str) -> tuple[int, ...] | None:
        try:
            found = self._inside(path).lstat()
        except (FileNotFoundError, NotADirectoryError):
            return None
        return found.st_size, found.st_mtime_ns, found.st_ino

    def _inside(self, path: str) -> Path:
        full = self.root / path
        if ".." in full.parts or Path(os.path.realpath(full)) != full:
            raise InvalidInput(f"{full}: it is behind a link, which a sync never follows")
        return full
