"""One language's rules for claims, and the lists that they lean on. See words/claims/en.toml."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Generic, TypeVar

from evoca.language import lexicon
from evoca.language.lexicon import GENERAL, Language, compile_patterns, listed, pattern, table
from evoca.language.times import calendar_units

T = TypeVar("T")

_SHARED = ("jobs", "tools", "places", "particles", "companies", "given_names", "framing")
"""Lists of which every language's words count in any."""


@dataclass(frozen=True, slots=True)
class Pattern:
    """The words that come between a subject and the object of one predicate."""

    predicate: str
    object: str
    says: re.Pattern[str]
    about: str = "speaker"
    event: bool = False
    ended: bool = False
    bare: bool = False
    planned: bool = False
    leads: str = ""


class _ByName(Generic[T]):
    """The entries of one section of the file as attributes, each made at its first use."""

    def __init__(self, make: Callable[[str], T]) -> None:
        self._make = make

    def __getattr__(self, name: str) -> T:
        value = self.__dict__[name] = self._make(name)
        return value


class Grammar:
    """The rules of one language, with its `words` and `patterns`."""

    def __init__(self, language: Language) -> None:
        self.language, file = language, table("claims", language)
        self.words = words = _ByName(
            lambda n: listed("claims", n, None if n in _SHARED else language)
        )
        self.patterns = _ByName(lambda name: pattern("claims", name, language))
        self.subjects: list[str] = file["subjects"]
        self.duration: list[str] = file["duration"]
        self.head_first: bool = file["head_first"]
        self.kin = {word: tie for tie, row in file["kin"].items() for word in row.split()}
        self.calendar = lexicon.calendar_names(language)
        self.times = self.calendar | words.times | calendar_units(language)
        numbers = " ".join(table(GENERAL, language)["numbers"]).split()
        self.openers = words.openers.union(words.adverbs, self.times, numbers)
        self.stops = words.stops.union(
            words.links, words.joiners, words.adverbs, words.verbs, words.pointers
        )

    @cached_property
    def rules(self) -> list[Pattern]:
        return [
            Pattern(**{**row, "says": compile_patterns(row["says"], "claims", self.language)})
            for row in table("claims", self.language)["rules"]
        ]


@cache
def grammars() -> tuple[Grammar, ...]:
    """The grammar of every language."""
    return tuple(map(Grammar, lexicon.languages()))
