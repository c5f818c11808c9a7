"""Read the text of a folder's documents. This is the only part of a sync that touches a disk."""

import os
import posixpath
import re
import stat
from dataclasses import dataclass, field
from pathlib import Path

from evoca.base.decoding import read_text
from evoca.base.errors import InvalidInput
from evoca.base.limits import MAX_PAYLOAD, brief, check_content, check_path
from evoca.exchange.importers.inputs import MARKDOWN, is_hidden

HTML = (".html", ".htm", ".xhtml")
TEXT = (".txt", ".text")

_MAX_PATH = 3_000
_NOT_READ = "only Markdown, text and HTML are read"


@dataclass(frozen=True, slots=True)
class DocumentTexts:
    """What a folder or a file held. Every path has forward slashes, and is only a name here."""

    path: str
    """The absolute path of the folder or the file."""

    given: str
    """That path as the caller gave it, which is how a policy may name it."""

    is_file: bool
    texts: dict[str, str] = field(default_factory=dict)
    """By each file's path from the folder."""

    problems: dict[str, str] = field(default_factory=dict)
    """The files and folders that could not be read, each with a message that names it."""

    skipped: dict[str, str] = field(default_factory=dict)

    def check(self) -> None:
        """Raise `InvalidInput` unless the paths are such as `read_documents` gives."""
        check_content(self.path, "path", limit=_MAX_PATH)
        check_content(self.given, "given", limit=_MAX_PATH)
        if not re.match(r"/|[A-Za-z]:/", self.path) or posixpath.normpath(self.path) != self.path:
            raise InvalidInput(f"path is absolute, as in /srv/handbook, not {brief(self.path)}")
        for name in self.texts:
            if len(name) > _MAX_PATH or not {"", ".", ".."}.isdisjoint(name.split("/")):
                raise InvalidInput(f"{brief(name)} is not a file's path from its folder")
            if self.is_file and name != posixpath.basename(self.path):
                raise InvalidInput(f"{brief(name)} is not the name of the file at that path")


def read_documents(path: str | os.PathLike[str]) -> DocumentTexts:
    """The documents at `path`. Raises `InvalidInput` if that itself cannot be read."""
    given = check_path(path, "a folder or a file").expanduser()
    # Links are not resolved: `current` is the same folder whichever release it points to.
    whole = Path(os.path.normpath(given.absolute()))
    found = DocumentTexts(whole.as_posix(), given.as_posix(), not given.is_dir())
    try:
        if found.is_file:
            _read(found, given, whole.name, given.stat())
        else:
            _walk(found, given, "")
    except OSError as error:
        raise InvalidInput(f"cannot read {given}: {error.strerror}; nothing was changed") from None
    if found.is_file and found.skipped:
        raise InvalidInput(f"cannot sync {given}: {found.skipped[whole.name]}")
    return found


def has_left(earlier: str, present: str) -> bool:
    """Whether what was at the path `earlier` could be what is now at `present`."""
    try:
        return Path(earlier).samefile(present)
    except (OSError, ValueError) as error:
        return isinstance(error, FileNotFoundError | NotADirectoryError)


def _walk(found: DocumentTexts, folder: Path, under: str) -> None:
    for entry in sorted(each.name for each in folder.iterdir() if not is_hidden(each.name)):
        path, name = folder / entry, under + entry
        try:
            status = path.lstat()
            if stat.S_ISDIR(status.st_mode):
                _walk(found, path, f"{name}/")
            else:
                _read(found, path, name, status)
        except OSError as error:
            found.problems[name] = f"cannot read {path}: {error.strerror}"
        except InvalidInput as error:
            found.problems[name] = str(error)


def _read(found: DocumentTexts, path: Path, name: str, status: os.stat_result) -> None:
    if not stat.S_ISREG(status.st_mode):
        found.skipped[name] = "a link or a special file"
    elif not name.lower().endswith((*MARKDOWN, *TEXT, *HTML)):
        found.skipped[name] = _NOT_READ
    elif status.st_size > MAX_PAYLOAD:
        raise InvalidInput(f"{path}: it is over {MAX_PAYLOAD:,} bytes")
    else:
        found.texts[name] = read_text(path)
