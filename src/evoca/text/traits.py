"""What kind of text a turn or a query is, as far as word lists can tell."""

import re
from dataclasses import dataclass
from functools import cache

from evoca.text.languages import Language, languages
from evoca.text.terms import words

# These bits are stored in the index.
QUESTION = 1
PERSONAL = 2
DATED = 4
NUMBERED = 8

_NUMBER = re.compile(r"\d")


@dataclass(frozen=True, slots=True)
class Asking:
    """What a query is after."""

    time: bool
    amount: bool
    of_assistant: bool
    """It asks what the assistant said, where most queries ask what the user did."""


@dataclass(frozen=True, slots=True)
class _Lists:
    first_person: frozenset[str]
    times: frozenset[str]
    numbers: frozenset[str]


def traits_of(text: str, found: list[str], language: Language) -> int:
    """The bits that hold for `text`, whose folded words are `found`."""
    lists = _lists(language)
    numbered = _NUMBER.search(text) is not None or not lists.numbers.isdisjoint(found)
    return (
        QUESTION * ("?" in text or "？" in text)
        | PERSONAL * (not lists.first_person.isdisjoint(found))
        | DATED * (not lists.times.isdisjoint(found))
        | NUMBERED * numbered
    )


def asking(query: str) -> Asking:
    """What `query` is after. It may be too short to show its language, so all are tried."""
    spaced = f" {' '.join(words(query))} "
    return Asking(*(cue.search(spaced) is not None for cue in _cues()))


@cache
def _cues() -> list[re.Pattern[str]]:
    tables = [language.table("recall") for language in languages()]
    return [
        re.compile(f" (?:{'|'.join(phrase for table in tables for phrase in table[key])}) ")
        for key in ("asks_time", "asks_amount", "asks_assistant")
    ]


@cache
def _lists(language: Language) -> _Lists:
    table, dates = language.table("recall"), language.table("dates")
    names = [row.split()[0] for row in (*dates["months"], *dates["weekdays"])]
    return _Lists(
        frozenset(table["first_person"].split()),
        frozenset([*table["times"].split(), *names]),
        frozenset(row.split()[0] for row in dates["numbers"][1:]),
    )
