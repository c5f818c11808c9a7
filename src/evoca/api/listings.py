"""A scope's lists, a page at a time.

A cursor holds no state on the server, so any replica can follow it.
"""

import base64
import hashlib
import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Concatenate, Generic, ParamSpec, TypeVar, cast

from evoca.api.handle import Handle
from evoca.base.errors import InvalidInput
from evoca.core.gate.access import Shown
from evoca.core.gate.listing import Listing
from evoca.core.gate.review import Held, held_listing
from evoca.core.ledger.transaction import Snapshot
from evoca.core.storage.database import Row, to_column
from evoca.kinds.facts.queries import Dispute, conflicting_spans, dispute_of
from evoca.kinds.intents.states import Intent, Status, intent_listing

P = ParamSpec("P")
T = TypeVar("T")

_BAD_CURSOR = "cursor must be the `next` of an earlier page"


@dataclass(frozen=True, slots=True)
class Page(Generic[T]):
    """Part of a list. Give `next` as `cursor` for the rest; it is null on the last page."""

    items: list[T]
    next: str | None = None


@dataclass(frozen=True, slots=True)
class Paging:
    """The page that was asked for. Its methods raise `InvalidInput` for a bad cursor."""

    limit: int
    cursor: str | None

    @property
    def offset(self) -> int:
        """The number at the head of the cursor."""
        number = (self.cursor or "0").partition(".")[0]
        if not (number.isascii() and number.isdigit() and len(number) < 8):
            raise InvalidInput(_BAD_CURSOR)
        return int(number)

    def read(
        self,
        handle: Handle,
        listing_of: Callable[Concatenate[Snapshot, P], Listing[T]],
        *arguments: P.args,
        **options: P.kwargs,
    ) -> Page[T]:
        """The page of a list that is in the database, of which it reads no more.

        The cursor is the next item's place in the order, so it holds even if that item has gone.
        """
        with handle._access.read() as snapshot:
            listing = listing_of(snapshot, *arguments, **options)
            items, key = listing.starting_at(self.key(list(listing.order.values())), self.limit)
        handle._access.record_exposure(cast(Shown, i) for i in items if hasattr(i, "trust"))
        return Page(items, cursor_at(key) if key else None)

    def of(self, items: Sequence[T]) -> Page[T]:
        """The page of a list that is in hand.

        The cursor names the next item, so changes ahead of it skip and repeat nothing. If that item
        has itself gone, the list starts again: a repeat is better than a gap.
        """
        start, wanted = self.offset, (self.cursor or "").partition(".")[2]
        if wanted and not (start < len(items) and _fingerprint(items[start]) == wanted):
            start = next((n for n, item in enumerate(items) if _fingerprint(item) == wanted), 0)
        end = start + self.limit
        following = f"{end}.{_fingerprint(items[end])}" if end < len(items) else None
        return Page(list(items[start:end]), following)

    def of_conflicts(self, handle: Handle) -> Page[Dispute]:
        """The page of the open conflicts between facts."""
        with handle._access.read() as snapshot:
            rivalries = self.of(conflicting_spans(snapshot))
            disputes = [dispute_of(snapshot, rivals) for rivals in rivalries.items]
        handle._access.record_exposure(f for d in disputes for f in (*d.holding, *d.outranked))
        return Page(disputes, rivalries.next)

    def of_intents(self, handle: Handle, status: Status | None) -> Page[Intent]:
        """The page of every intent, or of those with one status, oldest first."""
        handle.intents._catch_up()
        return self.read(handle, intent_listing, status)

    def of_held(self, handle: Handle, source: str | None) -> Page[Held]:
        """The page of the writes that wait for review, or of those from one source."""
        return self.read(handle, held_listing, handle._access.store.gate.register, source)

    def key(self, types: list[type]) -> Row:
        """The place that the cursor names, as values of these types; empty for the start."""
        # A cursor that `of` made names no key, so the list starts again.
        if not self.cursor or re.fullmatch(r"[0-9]{1,7}\.[0-9a-f]+", self.cursor):
            return ()
        try:
            key = json.loads(base64.urlsafe_b64decode(f"{self.cursor}=="))
        except (ValueError, RecursionError):
            raise InvalidInput(_BAD_CURSOR) from None
        if not (isinstance(key, list) and list(map(type, key)) == types and all(map(_fits, key))):
            raise InvalidInput(_BAD_CURSOR)
        return tuple(key)


def cursor_at(key: Row) -> str:
    """The cursor for a page that begins at this place in a list's order."""
    return base64.urlsafe_b64encode(json.dumps(key).encode()).decode().rstrip("=")


def _fits(value: int | str) -> bool:
    """Whether a column could hold `value`."""
    return abs(value) < 2**63 if isinstance(value, int) else to_column(value) == value


def _fingerprint(item: object) -> str:
    identity = getattr(item, "id", None) or getattr(item, "name", None) or item
    return hashlib.sha256(ascii(identity).encode()).hexdigest()[:12]
