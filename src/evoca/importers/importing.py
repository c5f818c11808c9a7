"""Write a file's turns to a scope, so that doing it again repeats nothing.

A turn's key is a hash of what it says, who said it, when and in which session, with a count of the
identical turns before it in the file. A longer or mended copy gives the old turns the same keys,
while a turn that was said twice gets two.
"""

import hashlib
import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import count, islice
from pathlib import Path
from typing import TypeAlias

from evoca.clock import to_micros
from evoca.errors import InvalidInput
from evoca.gate.access import Access
from evoca.gate.writes import Write
from evoca.importers.transcript import Entry, Problem, read_transcript
from evoca.kinds.episodes import turn_seqs
from evoca.kinds.turns import TURN_ADDED
from evoca.text.dates import DateOrder
from evoca.trust import Source, Trust

Progress: TypeAlias = Callable[[int, int], object]
"""Called with the turns handled so far and the turns in the file."""

_BATCH_TURNS = 2_000
_BATCH_CHARACTERS = 4_000_000
_SAMPLE = 50
_PROBLEMS_SHOWN = 10


@dataclass(frozen=True, slots=True)
class Imported:
    """What became of a file's turns."""

    path: str
    stored: int
    duplicates: int
    untrusted: int
    """How many of the stored turns default reads will withhold."""

    redacted: int


def import_file(
    access: Access,
    path: Path,
    *,
    source: Source | None = None,
    date_order: DateOrder | None = None,
    progress: Progress | None = None,
) -> Imported:
    """Check the whole file, then store its turns in batches. A bad line stores nothing."""
    if date_order not in (None, "dmy", "mdy"):
        raise InvalidInput("date_order is 'dmy' or 'mdy'")
    if path.exists() and not path.is_file():
        raise InvalidInput(f"cannot read {path}: it is not a regular file")
    total, sample = _check(read_transcript(path, date_order))
    session = _session_for(access, sample)
    entries = (entry for entry in read_transcript(path, date_order) if isinstance(entry, Entry))
    tally: Counter[str] = Counter()
    for batch in _batches(_writes(entries, session, source)):
        for receipt in access.submit_all(batch):
            tally["handled"] += 1
            if receipt.status != "duplicate":
                tally["stored"] += 1
                tally["untrusted"] += receipt.trust == Trust.UNTRUSTED
                tally["redacted"] += receipt.redacted
        if progress:
            progress(tally["handled"], total)
    duplicates = tally["handled"] - tally["stored"]
    return Imported(str(path), tally["stored"], duplicates, tally["untrusted"], tally["redacted"])


def _check(lines: Iterable[Entry | Problem]) -> tuple[int, list[Entry]]:
    """How many turns there are, and the first few that name no session."""
    total, problems = 0, []
    sample: list[Entry] = []
    for line in lines:
        if isinstance(line, Problem):
            problems.append(line.message)
            if len(problems) == _PROBLEMS_SHOWN:
                break
        else:
            total += 1
            if line.session is None and len(sample) < _SAMPLE:
                sample.append(line)
    if problems:
        raise InvalidInput("\n".join(["nothing was imported from this file:", *problems]))
    return total, sample


def _session_for(access: Access, sample: list[Entry]) -> str:
    """The session for turns that name none: an earlier import's, if this file is a copy of it.

    Two different chats may both hold an "ok", so a copy must share more than half of its opening.
    """
    with access.read() as snapshot:
        for number in count(1):
            session = f"import-{number}"
            size = len(turn_seqs(snapshot, session)) if sample else 0
            ids = [snapshot.new_id(TURN_ADDED, w.key) for w in _writes(sample, session, None)]
            shared = len(snapshot.events_by_id(ids))
            if not size or 2 * shared > min(size, len(sample)):
                break
    return session


def _writes(entries: Iterable[Entry], session: str, source: Source | None) -> Iterator[Write]:
    seen: dict[int, int] = {}
    for entry in entries:
        identity = _identity(entry, session)
        seen[identity] = repeats = seen.get(identity, 0) + 1
        write = entry.turn.write(
            entry.session or session,
            source=entry.source or entry.turn.share_of(source),
            at=entry.at,
            key=entry.key or f"import:{identity:x}:{repeats}",
            metadata=entry.metadata,
            carries=entry.carries,
        )
        # The caller's word that the whole file is untrusted outranks what a line says of itself.
        outside = source is not None and source.kind in ("web", "document")
        yield replace(write, ceiling=Trust.UNTRUSTED) if outside else write


def _identity(entry: Entry, session: str) -> int:
    turn = entry.turn
    fields = (
        # A dated turn is the same turn in whichever file it comes.
        entry.session or (None if entry.at else session),
        entry.at and to_micros(entry.at),
        entry.metadata.get("id"),
        (turn.role, turn.speaker, turn.text, turn.answers, [call.id for call in turn.calls]),
    )
    return int.from_bytes(hashlib.blake2b(json.dumps(fields).encode(), digest_size=11).digest())


def _batches(writes: Iterator[Write]) -> Iterator[list[Write]]:
    while True:
        batch, characters = [], 0
        for write in islice(writes, _BATCH_TURNS):
            batch.append(write)
            characters += len(write.data["text"])
            if characters > _BATCH_CHARACTERS:
                break
        if not batch:
            return
        yield batch
