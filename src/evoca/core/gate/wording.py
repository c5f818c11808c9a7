"""Find the records that hold some given words, or the words of other records."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

from evoca.base.errors import InvalidInput
from evoca.base.limits import brief
from evoca.core.gate.kind import kind_of_type
from evoca.core.gate.records import Record
from evoca.core.ledger.events import Event
from evoca.core.ledger.transaction import ID_LENGTH, Snapshot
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
_LABELS = frozenset(
    {"role", "speaker", "subject", "predicate", "name", "id", "ids", "type", "tool"}
)
"""Fields that say whose or what a record is, and which many records share."""

_STRUCTURE = frozenset(
    {"role", "type", "id", "answers", "call_id", "status", "category", "importance", "version"}
)
"""Fields, at any depth, that Evoca or a provider fills in."""

_ESCAPES = re.compile(r"(?:\\u[0-9a-fA-F]{4}|\\[nrt\\])+")


class Wording:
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
                for terms in map(content_words, (text, *sentences(text))):
                    self._words.update(terms)
                    self._pairs.update(pairwise(terms))
                    self._phrases |= dict.fromkeys(_runs(terms, _PHRASE_WORDS), frozenset(terms))
            if (
                0 < len(terms := content_words(whole)) < _PHRASE_WORDS
                and len(whole) >= _SHORTEST_VALUE
            ):
                self._phrases[tuple(terms)] = frozenset(terms)
        for record in derived:
            value = _content(record) if "object" in record.data else ""
            terms = content_words(value)[:_PHRASE_WORDS]
            if len(value) >= _SHORTEST_VALUE and terms and self._words.issuperset(terms):
                self._phrases[tuple(terms)] = frozenset(terms)
        # A call names records by their ids, which say nothing of their words.
        self._words -= self._ids
        self._lengths = {len(phrase) for phrase in self._phrases}

    def holders_in(self, snapshot: Snapshot) -> list[Event]:
        """The other records of a scope that hold the words, found in one pass over its events."""
        others = (e for e in snapshot.events() if e.id not in self._ids) if self._words else ()
        return list(filter(self._is_held_by, others))

    def _is_held_by(self, event: Event) -> bool:
        data = (event.payload or {}).get("data", {})
        shares = False
        for text in _texts(data):
            terms = content_words(text)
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


def holding_words(snapshot: Snapshot, text: str) -> list[str]:
    """The ids of the memories and run journals, of any standing, that hold every word of `text`.

    Case, accents and order do not count. Raises `InvalidInput` if `text` has no word.
    """
    wanted = words(text)
    if not wanted:
        raise InvalidInput(f"there is no word to look for in {brief(text)}")
    found = []
    for event in snapshot.events():
        if event.payload and (kind_of_type(event.type) or event.type.startswith("run.")):
            values = [event.payload.get("data"), event.payload.get("metadata")]
            present = set(words(" ".join(_every_text(values))))
            runs = " ".join(filter(is_unspaced, present))
            if all(word in present or (is_unspaced(word) and word in runs) for word in wanted):
                found.append(event.id)
    return found


def said_in(record: Record) -> list[str]:
    """What a record says, without the fields that tell whose or what it is."""
    return list(_every_text({k: v for k, v in record.data.items() if k not in _LABELS}))


def words_of(found: Iterable[Record]) -> set[str]:
    """The words that these records say, less those such as "the" and "of"."""
    return {word for record in found for text in said_in(record) for word in content_words(text)}


def _every_text(value: object, field: str = "") -> Iterator[str]:
    if isinstance(value, dict):
        for key in value.keys() - _STRUCTURE:
            yield from _every_text(value[key], key)
    elif isinstance(value, list):
        for inner in value:
            yield from _every_text(inner, field)
    elif isinstance(value, str) and not _TIMESTAMP.fullmatch(value):
        if field == "arguments":  # JSON, in which an escape would hide a word
            value = _ESCAPES.sub(lambda found: json.loads(f'"{found[0]}"'), value)
        yield value
    elif type(value) in (int, float):
        yield str(value)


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


def content_words(text: str) -> list[str]:
    """Not stemmed: a stem depends on the language around a word, which a copy may not keep."""
    terms: list[str] = []
    common = all_stop_words()
    for word in words(text):
        if not word.isascii() and is_unspaced(word):
            terms += map("".join, pairwise(word))
        elif word not in common:
            terms.append(word)
    return terms
