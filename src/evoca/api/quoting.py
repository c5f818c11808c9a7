"""Text for a person to read, in which a record is quoted where the API would give its id."""

import re
from collections.abc import Iterable

from evoca.base.text import one_line
from evoca.core.gate import records
from evoca.core.gate.records import Record
from evoca.core.gate.register import Register
from evoca.core.ledger.transaction import ID_LENGTH, Snapshot
from evoca.kinds.bookkeeping import DREAM_APPLIED
from evoca.kinds.episodes import NOTE_WRITTEN
from evoca.kinds.facts import writes as fact_writes
from evoca.retrieval.context.layout import CITATION

ID = re.compile(rf"\b[a-z]{{{ID_LENGTH}}}\b")
_LONGEST_QUOTE = 160


def record_in_words(snapshot: Snapshot, register: Register, record: Record) -> str:
    """What a record says, quoting those that it acts on. An id in a user's own text stays."""
    fields = str([record.data.get(name) for name in ("id", "ids", "by", "forgets")])
    return _quoting(snapshot, register, _plain(register, record), ID.findall(fields))


def message_in_words(snapshot: Snapshot, register: Register, message: str) -> str:
    """One of Evoca's messages, quoting each record that it names."""
    return _quoting(snapshot, register, message, ID.findall(message))


def _quoting(snapshot: Snapshot, register: Register, text: str, ids: Iterable[str]) -> str:
    events = snapshot.events_by_id([id for id in ids if id in text])
    names = {id: "a forgotten record" for id, event in events.items() if event.payload is None}
    for named in records.find(snapshot, list(events)):
        words = _plain(register, named)
        inner = dict.fromkeys(snapshot.events_by_id(ID.findall(words)), "a record")
        names[named.id] = f"“{one_line(_replacing(words, inner), _LONGEST_QUOTE)}”"
    return _replacing(text, names)


def _replacing(text: str, names: dict[str, str]) -> str:
    return ID.sub(lambda found: names.get(found[0], found[0]), text)


def _plain(register: Register, record: Record) -> str:
    # A reviewer must see the dates that a held fact claims.
    if record.type in fact_writes.STATING and record.status != "held":
        return fact_writes.sentence(record.data)
    text = register.describe(record)
    if record.type == NOTE_WRITTEN:
        return CITATION.sub("", text)
    if record.type == DREAM_APPLIED:
        return text.replace(f"dream {record.data['dream']}", "a dream")
    return text
