"""Count the topics and names of many texts. A text counts once, however often it is repeated."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field

from evoca.extraction.mentions import names, topics
from evoca.text.quoting import without_recalled
from evoca.text.terms import fold, text_terms

_READ = 2_000
"""The characters of each text that are read: its subject shows early."""


@dataclass(slots=True)
class Tally:
    """One topic or name, as first written, and the places of the texts that hold it."""

    key: str
    name: str
    places: list[int] = field(default_factory=list)


def tally_topics(texts: Mapping[int, str]) -> list[Tally]:
    """The topics, the commonest first. "Invoice" and "invoices" are one."""
    return _tally(texts, topics, lambda topic: " ".join(text_terms(topic)))


def tally_names(texts: Mapping[int, str]) -> list[Tally]:
    """The proper names, the commonest first."""
    return _tally(texts, names, fold)


def _tally(
    texts: Mapping[int, str], find: Callable[[str], Iterable[str]], key_of: Callable[[str], str]
) -> list[Tally]:
    distinct: dict[str, int] = {}
    for place, text in texts.items():
        distinct.setdefault(without_recalled(text).strip()[:_READ], place)
    tallies: dict[str, Tally] = {}
    for text, place in distinct.items():
        for key, name in {key_of(name): name for name in find(text)}.items():
            tallies.setdefault(key, Tally(key, name)).places.append(place)
    return sorted(tallies.values(), key=lambda tally: -len(tally.places))
