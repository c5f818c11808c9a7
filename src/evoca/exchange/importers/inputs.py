"""What a reader is given: files from a folder or a zip archive, which is never extracted."""

import os
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO

from evoca.base.clock import DateOrder
from evoca.base.decoding import joined, read_pieces
from evoca.base.errors import InvalidInput
from evoca.base.trust import Source
from evoca.core.gate.policy import Policy

MARKDOWN = (".md", ".markdown", ".mdown")
IN_EXPORT = "a file that came with the export"

_INNER_EXPORT = re.compile(r"conversations__.*\.zip", re.I)
_NOT_SEARCHED = ("node_modules", "__MACOSX", "__pycache__")
# Exported JSON shrinks about tenfold, and a bomb a thousandfold.
_MAX_RATIO = 200
_SMALL = 32 << 20


@dataclass(frozen=True, slots=True)
class Options:
    """What the caller said about the files, and when."""

    now: datetime
    source: Source | None = None
    date_order: DateOrder | None = None
    policy: Policy = field(default_factory=Policy)


@dataclass(frozen=True, slots=True)
class InputFile:
    """One file, on the disk or in an archive."""

    path: Path
    """The path that messages give. In an archive, it is the archive's and then the member's."""

    name: PurePosixPath
    """Its path below the folder, or in the archive."""

    open: Callable[[], IO[bytes]]
    modified: datetime | None = None
    zipped: bool = False
    unread: str | None = None
    """Why it must not be opened, if it must not."""

    @property
    def suffix(self) -> str:
        return self.name.suffix.lower()

    def pieces(self) -> Iterator[str]:
        """Its text, in short pieces. Raises `InvalidInput`, naming the file."""
        try:
            with self.open() as binary:
                yield from read_pieces(binary, self.path)
        except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError) as error:
            raise InvalidInput(f"{self.path}: the archive is damaged ({error})") from None
        except OSError as error:
            raise InvalidInput(f"cannot read {self.path}: {error.strerror}") from None

    def text(self, limit: int) -> str:
        """All its text. Raises `InvalidInput` if that is over `limit` characters."""
        return joined(self.pieces(), self.path, limit)


@contextmanager
def open_input(path: Path) -> Iterator[InputFile | list[InputFile]]:
    """The file at `path` or, if that is a folder or an archive, its files in order of name."""
    with ExitStack() as stack:
        try:
            if path.is_dir():
                found: InputFile | list[InputFile] = list(_in_folder(path))
            elif path.exists() and not path.is_file():
                raise InvalidInput(f"cannot read {path}: it is not a regular file")
            elif _is_zip(path):
                found = list(_unpacked(path, stack))
            else:
                found = _on_disk(path, PurePosixPath(path.name))
        except OSError as error:
            raise InvalidInput(f"cannot read {error.filename or path}: {error.strerror}") from None
        yield sorted(found, key=lambda each: each.name) if isinstance(found, list) else found


def _unpacked(path: Path, stack: ExitStack) -> Iterator[InputFile]:
    """OpenAI's privacy portal puts the export in a second archive, beside bills and uploads."""
    archive = _archive(path, lambda: path.open("rb"), stack)
    members = dict(_in_archive(archive, path, path.stat().st_size))
    inner = {m for m, document in members.items() if _INNER_EXPORT.fullmatch(document.name.name)}
    for member, outer in members.items():
        if member in inner:
            export = _archive(outer.path, outer.open, stack)
            for _, document in _in_archive(export, outer.path, member.compress_size):
                yield replace(document, name=outer.name / document.name)
        else:
            yield replace(outer, unread=IN_EXPORT) if inner else outer


def _archive(path: Path, open: Callable[[], IO[bytes]], stack: ExitStack) -> zipfile.ZipFile:
    try:
        return stack.enter_context(zipfile.ZipFile(stack.enter_context(open())))
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, ValueError, OSError):
        raise InvalidInput(f"{path}: the archive is damaged or cut short; fetch it again") from None


def _is_zip(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) in (b"PK\x03\x04", b"PK\x05\x06")


def is_hidden(name: str) -> bool:
    """Whether a file or a folder of this name is passed over."""
    return name.startswith(".") or name in _NOT_SEARCHED


def _on_disk(path: Path, name: PurePosixPath, unread: str | None = None) -> InputFile:
    modified = None if unread else datetime.fromtimestamp(max(path.stat().st_mtime, 0), UTC)
    return InputFile(path, name, lambda: path.open("rb"), modified, unread=unread)


def _in_folder(root: Path) -> Iterator[InputFile]:
    def refuse(error: OSError) -> None:
        raise error

    for folder, subfolders, names in os.walk(root, onerror=refuse):
        subfolders[:] = [name for name in subfolders if not is_hidden(name)]
        for name in (*subfolders, *names):
            path = Path(folder, name)
            if is_hidden(name) or (name in subfolders and not path.is_symlink()):
                continue
            is_plain = path.is_file() and not path.is_symlink()
            unread = None if is_plain else "a link or a special file"
            yield _on_disk(path, PurePosixPath(path.relative_to(root).as_posix()), unread)


def _in_archive(
    archive: zipfile.ZipFile, path: Path, packed: int
) -> Iterator[tuple[zipfile.ZipInfo, InputFile]]:
    # A member never yields more than its declared size. The sum also catches members that overlap.
    size = sum(member.file_size for member in archive.infolist())
    if size > _SMALL + _MAX_RATIO * packed:
        raise InvalidInput(
            f"{path} would unpack to {size:,} bytes, over {_MAX_RATIO} times its size. "
            "If you trust it, unzip it and import the folder"
        )
    for member in archive.infolist():
        parts = [p for p in member.filename.replace("\\", "/").split("/") if p.strip(".")]
        if member.is_dir() or not parts or any(map(is_hidden, parts)):
            continue
        if member.flag_bits & 1:
            raise InvalidInput(f"{path} has a password; unzip it and import the folder")
        # The other methods put no bound on what one read may unpack.
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise InvalidInput(f"{path} has an unusual compression; unzip it and import the folder")
        name, opener = PurePosixPath(*parts), partial(archive.open, member)
        yield member, InputFile(path / name, name, opener, _modified(member), zipped=True)


def _modified(member: zipfile.ZipInfo) -> datetime | None:
    try:
        return datetime(*member.date_time, tzinfo=UTC)
    except ValueError:
        return None
