"""Read the end of the log that an agent keeps of its own session."""

import json
import os
from collections.abc import Iterator
from pathlib import Path

from evoca.base.decoding import as_text
from evoca.exchange.importers.fields import Fields, fields_of

_TAIL = 8_000_000
"""How many bytes are read from the end of a transcript."""


def entries_since(path: str, id: str) -> Iterator[Fields]:
    """Each line from the first that holds `id`; none if the file cannot be read.

    The format is the program's own, and its last line may be half written, so a line that is not
    understood is passed over.
    """
    tail = _read_tail(Path(path)) if id else ""
    if (start := tail.find(json.dumps(id))) < 0:
        return
    for line in tail[tail.rfind("\n", 0, start) + 1 :].split("\n"):
        try:
            yield fields_of(json.loads(line))
        except (ValueError, RecursionError):
            continue


def _read_tail(path: Path) -> str:
    try:
        if not path.is_file():
            return ""
        with path.open("rb") as file:
            file.seek(max(file.seek(0, os.SEEK_END) - _TAIL, 0))
            return as_text(file, "replace").read()
    except (OSError, UnicodeError):
        return ""
