"""Stream the records of a JSON file: its lines, the items of its array, or the list that it wraps.

Only one record is in memory at a time. Each is parsed by the standard library, which keeps the
halves of emoji and the long numbers that real exports hold.
"""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from evoca.errors import InvalidInput
from evoca.importers.fields import fields_of
from evoca.importers.inputs import Document
from evoca.importers.items import Item, Problem

MAX_RECORD = 256_000_000

_DECODER = json.JSONDecoder(strict=False)
_NOT_SPACE = re.compile(r"[^\s\ufeff]")
_LONGEST_TOKEN = 16
_WRAPPERS = ("conversations", "results", "memories", "intents", "data", "items")
_OWN_CONTENT = frozenset(
    ("text", "content", "message", "role", "messages", "mapping", "chatmessages", "memory", "then")
)


@dataclass(frozen=True, slots=True)
class Record:
    """One JSON value, and where it is."""

    value: Any
    document: Document
    line: int
    array: int | None = None
    """Tells the items of one array from those of the next, in a file that has several."""

    number: int = 0
    """Its place in that array, since a whole export may be on one line."""

    wrapper: str | None = None
    """The key of that array, if an object holds it."""

    def problem(self, cause: object, *, fatal: bool = False) -> Problem:
        """What is wrong with this record, after its place."""
        item = f" item {self.number}:" if self.array is not None else ""
        return Problem(f"{self.document.path}:{self.line}:{item} {cause}", fatal)


def read_records(document: Document) -> Iterator[Record | Problem]:
    """Each record in order. A bad line is a problem; a bad array raises `InvalidInput`."""
    scanner, count = _Scanner(document), 0
    while mark := scanner.peek():
        count += 1
        line = scanner.line
        if mark == "[":
            for number, (line, value) in enumerate(scanner.items(), 1):
                yield Record(value, document, line, count, number)
            continue
        try:
            value = scanner.value()
        except _Unparsed as error:
            is_a_line = scanner.skip_record()
            place = f"{document.path}:{line if is_a_line else error.line}"
            yield Problem(f"{place}: {error}", fatal=count == 1 and not is_a_line)
            continue
        if wrapped := _wrapped(value):
            for number, item in enumerate(wrapped[1], 1):
                yield Record(item, document, line, count, number, wrapped[0])
        else:
            yield Record(value, document, line)


def each_record(
    document: Document, read: Callable[[Record], Iterable[Item]], *, strict: bool = False
) -> Iterator[Item]:
    """What `read` makes of each record. A bad one costs only itself or, if `strict`, the file."""
    for record in read_records(document):
        if isinstance(record, Problem):
            yield replace(record, fatal=record.fatal or strict)
            continue
        try:
            yield from list(read(record))
        except InvalidInput as error:
            yield record.problem(error, fatal=strict)


def _wrapped(value: object) -> tuple[str, list[Any]] | None:
    if not isinstance(value, dict) or "text" in value:
        return None
    fields = fields_of(value)
    names = _WRAPPERS if _OWN_CONTENT.isdisjoint(fields) else ()
    return next(((key, fields[key]) for key in names if isinstance(fields.get(key), list)), None)


class _Unparsed(Exception):
    def __init__(self, cause: str, line: int) -> None:
        super().__init__(cause)
        self.line = line


class _Scanner:
    """A place in a text, of which only the part from there on is kept."""

    def __init__(self, document: Document) -> None:
        self._path, self._pieces = document.path, document.pieces()
        self._text, self._at = "", 0
        self.line = 1

    def peek(self) -> str:
        """The next character that is not white space, or nothing at the end."""
        while (found := _NOT_SPACE.search(self._text, self._at)) is None:
            self._move(len(self._text))
            if not self._read_more():
                return ""
        self._move(found.start())
        return found[0]

    def value(self) -> Any:
        """The value that starts here."""
        while True:
            try:
                value, end = _DECODER.raw_decode(self._text, self._at)
            except json.JSONDecodeError as error:
                near_end = error.pos + _LONGEST_TOKEN > len(self._text)
                line = self.line + self._text.count("\n", self._at, error.pos)
                cause = error.msg.removesuffix(" at").removesuffix(" starting")
                if not ((near_end or "Unterminated" in cause) and self._read_more()):
                    raise _Unparsed(f"this is not JSON ({cause})", line) from None
            except (RecursionError, ValueError):
                cause = "this is nested too deeply, or has a number too long"
                raise _Unparsed(cause, self.line) from None
            else:
                # A number may go on in the next piece.
                if end + _LONGEST_TOKEN <= len(self._text) or not self._is_cut(value):
                    self._move(end)
                    return value

    def items(self) -> Iterator[tuple[int, Any]]:
        """Each item of the array that starts here, with its line."""
        self._move(self._at + 1)
        try:
            while (mark := self.peek()) != "]":
                if not mark:
                    raise _Unparsed("the file ends inside its array; it was cut short", self.line)
                yield self.line, self.value()
                if (mark := self.peek()) == ",":
                    self._move(self._at + 1)
                elif mark not in ("]", ""):
                    raise _Unparsed("this is not JSON (a comma or ] is missing)", self.line)
        except _Unparsed as error:
            raise InvalidInput(f"{self._path}:{error.line}: {error}") from None
        self._move(self._at + 1)

    def skip_record(self) -> bool:
        """Go on to the next line that opens an object, and say whether there is one."""
        while (start := self._text.find("\n{", self._at)) < 0:
            self._move(max(self._at, len(self._text) - 1))
            if not self._read_more():
                self._move(len(self._text))
                return False
        self._move(start + 1)
        return True

    def _is_cut(self, value: object) -> bool:
        return type(value) in (int, float) and self._read_more()

    def _move(self, to: int) -> None:
        self.line += self._text.count("\n", self._at, to)
        self._at = to

    def _read_more(self) -> bool:
        """Double the text in hand, so that a long record is parsed only a few times."""
        kept = len(self._text) - self._at
        if kept > MAX_RECORD:
            raise InvalidInput(
                f"{self._path}:{self.line}: one record is over {MAX_RECORD:,} characters"
            )
        pieces, size = [], 0
        for piece in self._pieces:
            pieces.append(piece)
            if (size := size + len(piece)) >= min(kept, MAX_RECORD - kept):
                break
        if pieces:
            self._text, self._at = "".join([self._text[self._at :], *pieces]), 0
        return bool(pieces)
