"""Open a text file as people save it: UTF-8, -16 or -32, with any BOM and any line end."""

import codecs
import io
from collections.abc import Iterator
from pathlib import Path
from typing import IO, cast

from evoca.errors import InvalidInput
from evoca.limits import MAX_PAYLOAD

_MAX_LINE = 2 * MAX_PAYLOAD
_PIECE = 1 << 16
_BAD_BYTES = "\udcff"  # half a character, which no valid text decodes to
_BOMS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)

codecs.register_error("evoca.mark", lambda error: (_BAD_BYTES, cast(UnicodeDecodeError, error).end))


def read_lines(path: Path) -> Iterator[tuple[int, str]]:
    """Each line of `path` with its number. Raises `InvalidInput`, naming the file and the line."""
    try:
        with path.open("rb") as binary:
            text, number = _decoded(binary), 0
            while line := text.readline(_MAX_LINE + 1):
                number += 1
                if len(line) > _MAX_LINE:
                    raise InvalidInput(
                        f"{path}:{number}: the line is over {_MAX_LINE:,} characters"
                    )
                # Files joined with `cat` have a BOM at each seam.
                yield number, _checked(line, path, number).removeprefix("\ufeff")
    except OSError as error:
        raise InvalidInput(f"cannot read {path}: {error.strerror}") from None


def read_pieces(binary: IO[bytes], path: Path) -> Iterator[str]:
    """The text of the open file `path` in short pieces, however long its lines are."""
    text, number = _decoded(binary), 1
    while piece := text.read(_PIECE):
        yield _checked(piece, path, number)
        number += piece.count("\n")


def read_text(path: Path) -> str:
    """The whole of `path`, with plain line ends. Raises as `read_lines` does."""
    return "".join(line for _, line in read_lines(path))


def _decoded(binary: IO[bytes]) -> io.TextIOWrapper:
    buffered = io.BufferedReader(cast(io.RawIOBase, binary))
    # Decoding runs ahead of the text in hand, so bad bytes are marked now and found later.
    return io.TextIOWrapper(buffered, _encoding(buffered.peek(4)[:4]), "evoca.mark")


def _checked(text: str, path: Path, line: int) -> str:
    if (place := text.find(_BAD_BYTES)) >= 0:
        line += text.count("\n", 0, place)
        raise InvalidInput(
            f"{path}:{line}: this is not UTF-8 or UTF-16 text; save the file as UTF-8"
        )
    return text


def _encoding(head: bytes) -> str:
    for bom, encoding in _BOMS:
        if head.startswith(bom):
            return encoding
    if len(head) == 4 and head.count(0) == 2 and head[0:1] != head[1:2]:
        return "utf-16-be" if head[0] == 0 else "utf-16-le"
    return "utf-8-sig"
