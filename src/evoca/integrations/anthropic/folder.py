"""`/memories` as entries. Nothing here touches a disk: a directory is only its files' prefix."""

import re
from collections import Counter
from collections.abc import Sequence
from urllib.parse import unquote

from evoca.errors import InvalidInput
from evoca.gate import records
from evoca.gate.records import Record
from evoca.kinds import entries
from evoca.kinds.entries import Path
from evoca.ledger.snapshot import Snapshot
from evoca.limits import check_text
from evoca.text.quoting import one_line, printable

ROOT: Path = ("memories",)
MAX_PATH = 1_000


def parsed(text: str) -> Path:
    """The path that `text` names. Raises `InvalidInput` unless it plainly stays in the folder."""
    check_text(text, "Error: The path", limit=MAX_PATH)
    path = tuple(name for name in text.split("/") if name not in ("", "."))
    if not text.startswith("/") or path[:1] != ROOT:
        raise InvalidInput(f"Error: The path must start with /memories, got: {one_line(text)}")
    # It could escape nothing here, but a host may one day write these paths to a disk.
    if ".." in re.split(r"[/\\]", unquote(unquote(text))) or "\\" in text:
        raise InvalidInput(f"Error: The path {one_line(text)} would leave /memories")
    if printable(text) != text or "\n" in text or "\t" in text:
        raise InvalidInput(f"Error: The path {one_line(text)} holds a control character")
    return path


def spelt(path: Path) -> str:
    """A path as Claude writes it."""
    return "/" + "/".join(path)


def files_in(snapshot: Snapshot, path: Path) -> list[Record]:
    """The file at `path`, or every file below it."""
    if file := entries.current(snapshot, path):
        return [file]
    return records.load(snapshot, [head.last for head in entries.under(snapshot, path)])


def check_parents(snapshot: Snapshot, path: Path) -> None:
    """Raise `InvalidInput` if a file stands where `path` needs a directory."""
    for length in range(2, len(path)):
        if entries.head(snapshot, path[:length]):
            raise InvalidInput(f"Error: {spelt(path[:length])} is a file, not a directory")


def listing(path: Path, files: Sequence[Record]) -> str:
    """The sizes of a directory and of what is in it, two levels deep."""
    sizes: Counter[Path] = Counter({path: 0})
    for file in files:
        full, size = tuple(file.data["path"]), len(file.data["value"].encode("utf-8", "replace"))
        sizes[path] += size
        for length in range(len(path) + 1, min(len(path) + 2, len(full)) + 1):
            if full[length - 1].startswith(".") or full[length - 1] == "node_modules":
                break
            sizes[full[:length] + (("",) if length < len(full) else ())] += size
    return "\n".join(f"{_size(size)}\t{spelt(each)}" for each, size in sorted(sizes.items()))


def numbered(lines: Sequence[str], first: int, last: int) -> str:
    """The lines from `first` to `last`, which count from 1, each after its number."""
    return "\n".join(f"{n:6}\t{line}" for n, line in enumerate(lines[first - 1 : last], first))


def _size(size: int) -> str:
    if size < 1024:
        return f"{size}B"
    return f"{size / 1024:.1f}K" if size < 1024**2 else f"{size / 1024**2:.1f}M"
