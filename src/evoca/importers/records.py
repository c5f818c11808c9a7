"""Stream the records of a JSON file: its lines, its array's items, or the lists that it wraps."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import count
from typing import Any

from evoca.errors import InvalidInput
from evoca.importers.fields import plain
from evoca.importers.inputs import Document
from evoca.importers.items import Item, Problem
from evoca.importers.scanner import Scanner, Unparsed

_WRAPPERS = frozenset(
    ("conversations", "results", "relations", "memories", "intents", "data", "items")
)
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
    scanner, arrays = Scanner(document), count(1)
    has_lines = False

    def items(wrapper: str | None) -> Iterator[Record]:
        array = next(arrays)
        for number, (line, value) in enumerate(scanner.items(), 1):
            yield Record(value, document, line, array, number, wrapper)

    try:
        while mark := scanner.peek():
            if mark == "[":
                yield from items(None)
            elif mark == "{" and not has_lines and _is_wrapper(scanner.glimpse()):
                for key in map(plain, scanner.keys()):
                    if scanner.peek() == "[" and key in _WRAPPERS:
                        yield from items(key)
                    else:
                        scanner.value()
            else:
                yield _line(scanner, document, is_first=not has_lines)
                has_lines = True
    except Unparsed as error:
        raise InvalidInput(f"{document.path}:{error.line}: {error}") from None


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


def _line(scanner: Scanner, document: Document, *, is_first: bool) -> Record | Problem:
    line = scanner.line
    try:
        return Record(scanner.value(), document, line)
    except Unparsed as error:
        # With no other record before or after it, the file is one value over many lines.
        is_whole = not scanner.skip_record() and is_first
        return Problem(f"{document.path}:{error.line if is_whole else line}: {error}", is_whole)


def _is_wrapper(openings: dict[str, str]) -> bool:
    """Whether an object only holds a list of records, and is not one itself."""
    lists = (plain(key) for key, opening in openings.items() if opening == "[")
    return _OWN_CONTENT.isdisjoint(map(plain, openings)) and not _WRAPPERS.isdisjoint(lists)
