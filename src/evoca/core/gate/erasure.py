"""Remove text for good, and find the records that still hold the same words."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from evoca.base.errors import StorageError
from evoca.core.gate import records, sharing
from evoca.core.gate.access import Access
from evoca.core.gate.lineage import descendants
from evoca.core.gate.records import Record
from evoca.core.gate.register import Register
from evoca.core.gate.versions import versions
from evoca.core.ledger.events import Event, Ref
from evoca.core.ledger.transaction import ID_LENGTH, Snapshot, Transaction
from evoca.core.storage.database import to_column
from evoca.language.lexicon import all_stop_words
from evoca.language.prose import sentences
from evoca.language.terms import is_unspaced, words

_PHRASE_WORDS = 3
"""This many words in a row, less those such as "the" and "of", may be a quotation."""

_QUOTED_SHARE, _QUOTED_WORDS = 0.8, 8
"""It is one if this share of its sentence's words, or this many, are there too."""

_SHORTEST_VALUE = 3
_ID = re.compile(rf"\b[a-z]{{{ID_LENGTH}}}\b")
_SHORT_ID = re.compile(r"§([a-z]{3,})")
_TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\dT[\d:.+-]+")
_LABELS = frozenset({"role", "speaker", "subject", "predicate", "name", "id", "ids", "type"})
"""Fields that say whose or what a record is, and which many records share."""

_HOLDERS_NAMED = 10


@dataclass(frozen=True, slots=True)
class Holder:
    """A record that holds the words."""

    scope: str
    id: str
    type: str
    """As in the log, such as `block.set` or `run.stepped`."""


@dataclass(frozen=True, slots=True)
class Erasure:
    """What was erased."""

    records: int
    remains: str | None
    """Why the disk may still hold the text; `None` if it does not."""

    holders: tuple[Holder, ...] = ()
    """The other records that hold some of the same words. `remains` names the first few."""

    leftovers: tuple[str, ...] = ()
    """The reasons in `remains` other than the holders, such as a folder that was out of reach."""

    def with_remains(self, reasons: Iterable[str | None]) -> "Erasure":
        """Internal: this erasure, with more leftovers, and `remains` in step with its fields."""
        leftovers = (*filter(None, reasons), *self.leftovers)
        remains = "; ".join(filter(None, [*leftovers, holders_in_words(self.holders)]))
        return replace(self, remains=remains or None, leftovers=leftovers)


def forget(access: Access, ids: Sequence[str]) -> Erasure:
    """Erase these records and their descendants, or none if one raises `NotFound`."""
    register = access.store.gate.register
    with access.transaction() as tx:
        erased = {id for id, event in tx.events_by_id(ids).items() if event.payload is None}
        named = [records.require(tx, id) for id in ids if id not in erased]
        worded = [version for record in named for version in versions(tx, record)]
        same = [id for r in worded for id in (r.id, *register.kind_of(r.type).erased_with(tx, r))]
        reached = descendants(tx, map(tx.ref, [*ids, *same]))
        wording = _Wording(records.find(tx, same), records.find(tx, list(reached)))
        gone = list(map(tx.ref, reached))
        count, readers = _erase_from(tx, register, gone), sharing.readers(tx)
    count += _erase_copies(access, readers, gone)
    remains = _scrub(access)
    holders: list[Holder] = []
    try:
        for scope in (access.scope, *readers):
            with access.store.ledger.read(scope) as snapshot:
                holders += wording.holders_in(snapshot, scope)
    except StorageError as error:  # the erasure itself has committed
        failure = f"the search for other copies failed: {error}"
        return Erasure(count, None).with_remains([failure, remains])
    return Erasure(count, None, tuple(holders)).with_remains([remains])


def erase(access: Access) -> Erasure:
    """Erase every record of the scope, and its name."""
    with access.read() as snapshot:
        # A token may name a scope that was never written to.
        exists = snapshot.head.seq > 0 or snapshot.sql.value(
            "SELECT 1 FROM token_scopes WHERE name = ? LIMIT 1", to_column(access.scope)
        )
        readers = sharing.readers(snapshot)
        gone = [snapshot.ref(event.id) for event in snapshot.events()] if readers else []
    # The copies go first: once the name has gone, an interrupted call could not be repeated.
    count = _erase_copies(access, readers, gone)
    if exists:
        with access.transaction() as tx:
            count += tx.sql.value("SELECT count(*) FROM records WHERE scope = ?", tx.scope)
            tx.erase_scope()
    return Erasure(count, None).with_remains([_scrub(access)])


def holders_in_words(holders: Sequence[Holder]) -> str | None:
    """The sentence that ends an erasure's `remains`, when other records hold the words."""
    if not holders:
        return None
    shown = ", ".join(f"{holder.id} ({holder.type})" for holder in holders[:_HOLDERS_NAMED])
    more = f" and {len(holders) - _HOLDERS_NAMED:,} more" if len(holders) > _HOLDERS_NAMED else ""
    return f"some of the same words are in {shown}{more}"


def _erase_copies(access: Access, readers: Iterable[str], gone: Sequence[Ref]) -> int:
    """Erase what the scopes that read this one have derived from its records."""
    count = 0
    for reader in readers:
        with access.store.ledger.write(reader) as tx:
            count += _erase_from(tx, access.store.gate.register, gone)
    return count


def _erase_from(tx: Transaction, register: Register, roots: Sequence[Ref]) -> int:
    seqs = [record.seq for record in records.find_oldest_first(tx, descendants(tx, roots))]
    for seq in reversed(seqs):
        # One at a time: dropping a retraction alters the standing of its target.
        register.drop(tx, records.load(tx, [seq])[0])
    if seqs:
        tx.erase_payloads(seqs)
    return len(seqs)


def _scrub(access: Access) -> str | None:
    try:
        return access.store.ledger.database.scrub()
    except StorageError as error:  # the erasure itself has committed
        return str(error)


class _Wording:
    """The words of some records, ready to be looked for.

    A record holds them if it repeats most of a sentence, or a fact's value. One that is linked to
    them (it names one, is another version of one, or is next to one in lineage) needs only to
    share a word.
    """

    def __init__(self, erased: Sequence[Record], derived: Sequence[Record]) -> None:
        """`derived` are the records that derive from `erased`. Only their facts' values count."""
        self._ids = {record.id for record in (*erased, *derived)}
        self._parents = {ref.id for record in erased for ref in record.lineage.derived_from}
        self._names = {(r.type, r.data["name"]) for r in erased if "name" in r.data}
        self._words: set[str] = set()
        self._pairs: set[tuple[str, ...]] = set()
        self._phrases: dict[tuple[str, ...], frozenset[str]] = {}
        """Each with the words of its sentence."""

        for record in erased:
            whole = _content(record)
            for text in _texts(record.data):
                for terms in map(_terms, (text, *sentences(text))):
                    self._words.update(terms)
                    self._pairs.update(pairwise(terms))
                    self._phrases |= dict.fromkeys(_runs(terms, _PHRASE_WORDS), frozenset(terms))
            if 0 < len(terms := _terms(whole)) < _PHRASE_WORDS and len(whole) >= _SHORTEST_VALUE:
                self._phrases[tuple(terms)] = frozenset(terms)
        for record in derived:
            value = _content(record) if "object" in record.data else ""
            terms = _terms(value)[:_PHRASE_WORDS]
            if len(value) >= _SHORTEST_VALUE and terms and self._words.issuperset(terms):
                self._phrases[tuple(terms)] = frozenset(terms)
        self._lengths = {len(phrase) for phrase in self._phrases}

    def holders_in(self, snapshot: Snapshot, scope: str) -> list[Holder]:
        """The other records of a scope that hold the words, found in one pass over its events."""
        others = (e for e in snapshot.events() if e.id not in self._ids) if self._words else ()
        return [Holder(scope, event.id, event.type) for event in others if self._is_held_by(event)]

    def _is_held_by(self, event: Event) -> bool:
        data = (event.payload or {}).get("data", {})
        shares = False
        for text in _texts(data):
            terms = _terms(text)
            if not self._words.isdisjoint(terms):
                shares = True
                if tuple(terms) in self._pairs or self._is_quoted_in(terms):
                    return True
        # A correction keeps the subject and the predicate of the fact that it corrects.
        corrects = "object" in data and not self._ids.isdisjoint(data.get("ids", ()))
        return corrects or (shares and self._is_linked(event, data))

    def _is_quoted_in(self, terms: Sequence[str]) -> bool:
        """Texts made from one pattern, with another name or number in it, are not copies."""
        runs = (run for length in self._lengths for run in _runs(terms, length))
        present = set(terms)
        for sentence in {self._phrases[run] for run in runs if run in self._phrases}:
            enough = min(_QUOTED_WORDS, _QUOTED_SHARE * min(len(sentence), len(present)))
            if len(present & sentence) >= enough:
                return True
        return False

    def _is_linked(self, event: Event, data: dict[str, object]) -> bool:
        return (
            event.id in self._parents
            or (event.type, str(data.get("name"))) in self._names
            or any(ref.id in self._ids for ref in event.lineage.saw)
            or not self._ids.isdisjoint(_ID.findall(str(data)))
            or any(id.startswith(c) for c in _SHORT_ID.findall(str(data)) for id in self._ids)
        )


def _content(record: Record) -> str:
    """The one field that a record is written for: a fact's value, or a text."""
    return " ".join(_texts(record.data.get("object", record.data.get("text"))))


def _texts(value: object, *, top: bool = True) -> Iterator[str]:
    if isinstance(value, str):
        if not _TIMESTAMP.fullmatch(value):
            yield value
    elif isinstance(value, dict):
        for key, inner in value.items():
            if not (top and key in _LABELS):
                yield from _texts(inner, top=False)
    elif isinstance(value, list):
        for inner in value:
            yield from _texts(inner, top=False)


def _runs(terms: Sequence[str], length: int) -> Iterable[tuple[str, ...]]:
    return zip(*(terms[start:] for start in range(length)), strict=False)


def _terms(text: str) -> list[str]:
    """Not stemmed: a stem depends on the language around a word, which a copy may not keep."""
    terms: list[str] = []
    common = all_stop_words()
    for word in words(text):
        if not word.isascii() and is_unspaced(word):
            terms += map("".join, pairwise(word))
        elif word not in common:
            terms.append(word)
    return terms
