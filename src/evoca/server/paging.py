"""Lists, a page at a time. A cursor holds no state on the server, so any replica can follow it."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Generic, TypeVar

from fastapi import Depends, Query

from evoca.errors import InvalidInput

T = TypeVar("T")

MAX_LIMIT = 1_000
_MARK = 12


@dataclass(frozen=True, slots=True)
class Page(Generic[T]):
    """Part of a list. Give `next` as `cursor` for the rest; it is null on the last page."""

    items: list[T]
    next: str | None = None


@dataclass(frozen=True, slots=True)
class Paging:
    """The page that was asked for."""

    limit: int
    cursor: str | None

    @property
    def offset(self) -> int:
        """The number at the head of the cursor."""
        number = (self.cursor or "0").partition(".")[0]
        if not (number.isascii() and number.isdigit() and len(number) < 8):
            raise InvalidInput("cursor must be the `next` of an earlier page")
        return int(number)

    def of(self, items: Sequence[T]) -> Page[T]:
        """The page of a whole list.

        The cursor names the next item, so changes ahead of it skip and repeat nothing. If that item
        has itself gone, the list starts again: a repeat is better than a gap.
        """
        start, wanted = self.offset, (self.cursor or "").partition(".")[2]
        if wanted and not (start < len(items) and _mark(items[start]) == wanted):
            start = next((n for n, item in enumerate(items) if _mark(item) == wanted), 0)
        end = start + self.limit
        following = f"{end}.{_mark(items[end])}" if end < len(items) else None
        return Page(list(items[start:end]), following)


def _mark(item: object) -> str:
    identity = getattr(item, "id", None) or getattr(item, "name", None) or item
    return hashlib.sha256(ascii(identity).encode()).hexdigest()[:_MARK]


async def _paging(
    limit: Annotated[int, Query(ge=1, le=MAX_LIMIT)] = 100,
    cursor: Annotated[str | None, Query(description="The `next` of the page before.")] = None,
) -> Paging:
    return Paging(limit, cursor or None)


Paged = Annotated[Paging, Depends(_paging)]
