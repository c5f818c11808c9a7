"""A table of the records that have a line on each day's page.

The table holds no text. That is taken from the payloads, and whether it may be shown is asked of
the register, on every read.
"""

import json
from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import itemgetter
from typing import Any, Literal, NamedTuple

from evoca.core.gate import records
from evoca.core.gate.records import Record
from evoca.core.ledger.events import PAYLOADS_ERASED, Event
from evoca.core.ledger.ledger import REDATED
from evoca.core.ledger.transaction import Snapshot, Transaction, View
from evoca.kinds.episodes import NOTE_WRITTEN, REMEMBERED, TURN_ADDED, is_passage, is_speech
from evoca.kinds.reflections import REFLECTED
from evoca.language.prose import without_recalled

_TYPES = (TURN_ADDED, NOTE_WRITTEN, REMEMBERED, REFLECTED)
_OWN_PLACES = ("file", "about")
_LINES = "day_lines l JOIN records r ON r.scope = l.scope AND r.seq = l.seq"
_VISIBLE = """l.scope = ? AND l.day BETWEEN ? AND ?
    AND r.status = 'stored' AND r.retractions = 0 AND r.trust > 0"""


class DayRecord(NamedTuple):
    """As much of a record as its day's page needs. It costs a fraction of a `Record` to load."""

    id: str
    type: str
    at: str
    trust: int
    payload: dict[str, Any]


class DayLines(View):
    """The day of each turn, closing note, remembered text and lesson.

    A text that came from a file has a page of its own, and `day` is then "file" or "about".
    """

    name = "day_lines"
    version = 2
    schema = (
        """CREATE TABLE day_lines (
            scope INTEGER NOT NULL, seq BIGINT NOT NULL, day TEXT NOT NULL, at TEXT NOT NULL,
            PRIMARY KEY (scope, seq)) WITHOUT ROWID""",
    )

    def apply(self, tx: Transaction, event: Event) -> None:
        if event.payload is None:
            return
        if event.type == PAYLOADS_ERASED:
            _remove(tx, event.payload["seqs"])
        elif event.type == REDATED:
            moved = range(event.payload["after"] + 1, event.seq)
            _remove(tx, moved)
            for record in records.load(tx, moved):
                _add(tx, record)
        elif event.type in _TYPES:
            _add(tx, records.appended(tx, event))


def visible_days(snapshot: Snapshot, only: str | None) -> Iterator[tuple[str, list[DayRecord]]]:
    """Each day, or `only` one, with the records that the tree may show, oldest first."""
    rows = snapshot.sql.rows(
        f"""SELECT l.day, e.id, e.type, l.at, r.trust, p.body FROM {_LINES}
        JOIN events e ON e.scope = l.scope AND e.seq = l.seq
        JOIN payloads p ON p.scope = l.scope AND p.seq = l.seq
        WHERE {_VISIBLE} ORDER BY l.seq""",
        snapshot.scope,
        *((only, only) if only else ("0000", "9999-99")),
    )
    for day, group in groupby(sorted(rows, key=itemgetter(0)), itemgetter(0)):
        found = list(group)
        try:
            # One call for the whole day takes half the time of one for each payload.
            payloads = json.loads(f"[{','.join([row[5] for row in found])}]")
            yield day, [DayRecord._make((*r[1:5], p)) for r, p in zip(found, payloads, strict=True)]
        except (ValueError, TypeError):
            records.find(snapshot, [row[1] for row in found])  # raises, naming the damaged event
            raise


def visible_texts(snapshot: Snapshot, place: Literal["file", "about"]) -> list[Record]:
    """The notes, or the lines on entities' pages, that the tree may show, oldest first."""
    statement = f"SELECT l.seq FROM {_LINES} WHERE {_VISIBLE} ORDER BY l.seq"
    return records.load(snapshot, snapshot.sql.column(statement, snapshot.scope, place, place))


def was_said(turn: Record) -> bool:
    """Whether a turn has words of a person's or the agent's own."""
    return is_speech(turn) and bool(without_recalled(turn.data["text"]).strip())


def _add(tx: Transaction, record: Record) -> None:
    if record.type not in _TYPES or (record.type == TURN_ADDED and not was_said(record)):
        return
    if is_passage(record):  # it has a file already, which is where it is edited
        return
    at = record.filed_at
    day = next((key for key in _OWN_PLACES if key in record.data), str(at.date()))
    tx.sql.insert("day_lines", (tx.scope, record.seq, day, at.isoformat()))


def _remove(tx: Transaction, seqs: Sequence[int]) -> None:
    if seqs:
        statement = f"DELETE FROM day_lines WHERE scope = ? AND seq {tx.sql.among}"
        tx.sql.run(statement, tx.scope, tx.sql.packed(seqs))
