"""Give each turn of a file its session and its key, so that a second import repeats nothing.

A turn with no id is known by a hash of what it says, who said it, when and in which session, with a
count of the identical turns before it in the file. A longer or mended copy gives the old turns the
same keys, while a turn that was said twice gets two.
"""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import replace
from itertools import count
from unicodedata import normalize

from evoca.clock import to_micros
from evoca.gate.writes import Write
from evoca.importers.items import Entry
from evoca.kinds.episodes import turn_seqs
from evoca.kinds.turns import TURN_ADDED
from evoca.ledger.snapshot import Snapshot
from evoca.trust import Source, Trust

SAMPLE = 50
"""How many of a file's first turns tell a copy from another chat."""


class TurnWriter:
    """Takes one file's turns in order. `session` is for those that name none."""

    def __init__(self, session: str, source: Source | None = None) -> None:
        self._session, self._source = session, source
        self._seen: dict[int, int] = {}

    def write(self, entry: Entry) -> Write:
        """The write that adds the turn."""
        write = entry.turn.write(
            entry.session or self._session,
            source=entry.source or entry.turn.share_of(self._source),
            at=entry.at,
            key=entry.key or self._key(entry),
            metadata=entry.metadata,
            carries=entry.carries,
        )
        return within(write, self._source)

    def _key(self, entry: Entry) -> str:
        turn = entry.turn
        speaker = turn.speaker and normalize("NFC", turn.speaker)
        text = normalize("NFC", turn.text)
        fields = (
            # A dated turn is the same turn in whichever file it comes.
            entry.session or (None if entry.at else self._session),
            entry.at and to_micros(entry.at),
            entry.metadata.get("id"),
            (turn.role, speaker, text, turn.answers, [call.id for call in turn.calls]),
        )
        hashed = hashlib.blake2b(json.dumps(fields).encode(), digest_size=11)
        identity = int.from_bytes(hashed.digest())
        self._seen[identity] = repeats = self._seen.get(identity, 0) + 1
        return f"import:{identity:x}:{repeats}"


def within(write: Write, source: Source | None) -> Write:
    """The caller's word that a whole file is untrusted outranks what a part says of itself."""
    outside = source is not None and source.kind in ("web", "document")
    return replace(write, ceiling=Trust.UNTRUSTED) if outside else write


def session_for(snapshot: Snapshot, sample: Sequence[Entry], taken: dict[str, set[str]]) -> str:
    """The session for turns that name none: an earlier import's, if this file is a copy of it.

    Two different chats may both hold an "ok", so a copy must share more than half of its opening.
    `taken` holds the openings of this import's other files, which are not stored yet.
    """
    opening = {write.key or "" for write in map(TurnWriter("").write, sample)}
    for number in count(1):
        session = f"import-{number}"
        if session in taken:
            size, shared = len(taken[session]), len(taken[session] & opening)
        else:
            size = len(turn_seqs(snapshot, session))
            writes = map(TurnWriter(session).write, sample if size else ())
            shared = len(
                snapshot.events_by_id([snapshot.new_id(TURN_ADDED, w.key) for w in writes])
            )
        if not size or 2 * shared > min(size, len(sample)):
            break
    taken.setdefault(session, set()).update(opening)
    return session
