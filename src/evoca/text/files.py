"""Open a text file as people save it: UTF-8, -16 or -32, with any BOM and any line end."""

import codecs
import io
from collections.abc import Iterator
from pathlib import Path

from evoca.errors import InvalidInput
from evoca.limits import MAX_PAYLOAD

_MAX_LINE = 2 * MAX_PAYLOAD
_BOMS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def read_lines(path: Path) -> Iterator[tuple[int, str]]:
    """Each line of `path` with its number. Raises `InvalidInput`, naming the file and the line."""
    number = 0
    try:
        with path.open("rb") as binary:
            encoding = _encoding(binary.peek(4)[:4])
            # Decoding runs ahead of the line in hand, so bad bytes are marked now and found later.
            errors = "surrogateescape" if encoding == "utf-8" else "strict"
            text = io.TextIOWrapper(binary, encoding, errors)
            while line := text.readline(_MAX_LINE + 1):
                number += 1
                if len(line) > _MAX_LINE:
                    raise InvalidInput(
                        f"{path}:{number}: the line is over {_MAX_LINE:,} characters"
                    )
                if not line.isascii():
                    line.encode("utf-8")
                # Files joined with `cat` have a BOM at each seam.
                yield number, line.removeprefix("\ufeff")
    except UnicodeError:
        raise InvalidInput(
            f"{path}:{max(number, 1)}: this is not UTF-8 or UTF-16 text; save the file as UTF-8"
        ) from None
    except OSError as error:
        raise InvalidInput(f"cannot read {path}: {error.strerror}") from None


def read_text(path: Path) -> str:
    """The whole of `path`, with plain line ends. Raises as `read_lines` does."""
    return "".join(line for _, line in read_lines(path))


def _encoding(head: bytes) -> str:
    for bom, encoding in _BOMS:
        if head.startswith(bom):
            return encoding
    if len(head) == 4 and head.count(0) == 2 and head[0:1] != head[1:2]:
        return "utf-16-be" if head[0] == 0 else "utf-16-le"
    return "utf-8"
