"""Tell which stored passage each new one is the next version of."""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Sequence
from functools import cache
from typing import NamedTuple

from evoca.core.gate.records import Record
from evoca.exchange.documents.passages import DocumentPassage
from evoca.language.terms import search_words

_ALIKE = 0.5
_COMPARED = 50


class Stored(NamedTuple):
    """A passage in the store."""

    file: str
    """Its file's path from the folder that is being synced."""

    record: Record

    @property
    def heading(self) -> str:
        return str(self.record.metadata["heading"])

    @property
    def wording(self) -> str:
        return str(self.record.data["passage"])

    @property
    def body(self) -> str:
        return str(self.record.data["text"]).partition("\n\n")[2]


def predecessors(
    new: Sequence[DocumentPassage], old: Sequence[Stored], files: Collection[str]
) -> dict[DocumentPassage, Record]:
    """For each of `new` that takes the place of one of `old`, that one. `files` are there now."""
    words = cache(lambda text: frozenset(search_words(text)))

    def likeness(passage: DocumentPassage, stored: Stored) -> float:
        first, second = words(passage.body), words(stored.body)
        return len(first & second) / max(len(first | second), 1)

    known = {stored.file for stored in old}

    def if_renamed(each: DocumentPassage | Stored) -> Hashable:
        return (each.file if each.file in known and each.file in files else None, each.heading)

    # From the surest sign to the weakest: what the two must share, and how alike they must be.
    signs: list[tuple[Callable[[DocumentPassage | Stored], Hashable], float]] = [
        (lambda each: (each.file, each.wording), 0),
        (lambda each: each.wording, 0),
        (lambda each: (each.file, each.heading), _ALIKE),
        (lambda each: each.file, _ALIKE),
        (if_renamed, _ALIKE),
        (lambda each: (each.file, each.heading), 0),
    ]
    found: dict[DocumentPassage, Record] = {}
    for shared, least in signs:
        taken = {record.id for record in found.values()}
        groups: dict[Hashable, list[Stored]] = defaultdict(list)
        for stored in old:
            if stored.record.id not in taken:
                groups[shared(stored)].append(stored)
        for passage in new:
            if passage not in found and (group := groups.get(shared(passage))):
                scores = [likeness(passage, stored) for stored in group[:_COMPARED]]
                if max(scores) >= least:
                    found[passage] = group.pop(scores.index(max(scores))).record
    return found
