"""What a query asks for, and what kind of text a turn is, as far as word lists can tell."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache, lru_cache

from evoca.language import lexicon
from evoca.language.keywords import query_terms
from evoca.language.lexicon import GENERAL, Language, detect, languages, listed, pattern, table
from evoca.language.terms import search_words, stem, words

# These bits are stored in the index.
QUESTION = 1
PERSONAL = 2
DATED = 4
NUMBERED = 8
NAMED = 16
SMALL_TALK = 32

MAX_WORDS = 150
"""Of a longer query, only the start is searched for names."""

MAX_NAME_WORDS = 5

_SEPARATORS = re.compile(r"[\s,;!?¿¡()\[\]{}\"“”«»*`，。？！、]+")
_NAME = re.compile(r"[^\s.!?:]\s+[A-ZÀ-Þ]|^[A-ZÀ-Þ]\w+['’]s\b")
_POSSESSIVE = re.compile(r"['’]s?$", re.I)
_WORD = re.compile(r"(\w+)(?:['’]s\b)? ?")
_NUMBER = re.compile(r"\d")
_INNER_NAME = re.compile(r" (?<=[a-zà-ÿ,] )[A-ZÀ-Þ]\w+\b(?!:)")
_SMALL_TALK_SHARE = 0.3
_FIGURES = re.compile(r"\d+(?:st|nd|rd|th|am|pm)?")


@dataclass(frozen=True, slots=True)
class Asking:
    """What a query is after."""

    time: bool
    amount: bool
    name: bool
    summary: bool
    of_assistant: bool
    """It asks what the assistant said, where most queries ask what the user did."""


class QueryWords:
    """The words of one query, as they bear on facts."""

    def __init__(self, query: str) -> None:
        self._text, self._words = query, search_words(query)
        self._language = detect(self._words)
        self._content = [word for word in self._words if word not in self._language.stop_words]
        self.stems = stems_of(self._content)
        self.hints = stems_of(self._words) - self.stems
        """The stems of its stop words, such as "where"."""

    def says(self, name: str) -> bool:
        """Whether it has a phrase of that list. With no stop word, any language's list counts."""
        language = self._language if self._content != self._words else None
        text = f" {' '.join(self._words)} "
        return any(f" {phrase} " in text for phrase in listed("questions", name, language))

    def speaks_of_another(self) -> bool:
        """Whether it has a capitalised name, or a word such as "she"."""
        return bool(_NAME.search(self._text)) or self.says("other")

    def cued_predicates(self) -> list[str]:
        """The predicates that the word lists say it may ask for."""
        return [key for key, cues in _all_cues().items() if cues & (self.stems | self.hints)]

    def other_words(self) -> list[str]:
        """Its words, apart from stop words and those that ask for a predicate."""
        return [word for word in self._content if stems_of([word]).isdisjoint(_any_cue())]

    def possible_names(self) -> Iterator[str]:
        """Each run of words that could be a name, with and without the marks around it."""
        tokens = [token for token in _SEPARATORS.split(self._text) if token][:MAX_WORDS]
        stop_words = self._language.stop_words
        for start in range(len(tokens)):
            for end in range(min(start + MAX_NAME_WORDS, len(tokens)), start, -1):
                phrase = " ".join(tokens[start:end])
                # "Will" and "US" may be names; "will", "us" and "I" are not.
                if (phrase.islower() or phrase == "I") and stop_words.issuperset(words(phrase)):
                    continue
                bare = phrase.rstrip(".:").lstrip("'‘@")
                yield from dict.fromkeys((phrase, bare, _POSSESSIVE.sub("", bare)))


def traits_of(text: str, found: list[str], language: Language) -> int:
    """The bits that hold for `text`, whose folded words are `found`."""
    first_person, times, numbers = _trait_words(language)
    content = set(found) - language.stop_words
    pleasantries = len(content & listed("questions", "small_talk"))
    return (
        QUESTION * ("?" in text or "？" in text)
        | PERSONAL * (not first_person.isdisjoint(found))
        | DATED * (not times.isdisjoint(found))
        | NUMBERED * (_NUMBER.search(text) is not None or not numbers.isdisjoint(found))
        | NAMED * (_INNER_NAME.search(text) is not None)
        | SMALL_TALK * (pleasantries >= _SMALL_TALK_SHARE * (len(content) + 1))
    )


def asking(query: str) -> Asking:
    """What `query` is after. It may be too short to show its language, so all are tried."""
    spaced = f" {' '.join(search_words(query))} "
    names = ("asks_time", "asks_amount", "asks_name", "asks_summary", "asks_assistant")
    return Asking(
        *(any(pattern("questions", n, each).search(spaced) for each in languages()) for n in names)
    )


def names_only_a_time(query: str) -> bool:
    """Whether `query` has no subject: all its words are of time, or of talking and doing."""
    known = _words_of_no_subject()
    return all(word in known or _FIGURES.fullmatch(word) for word in search_words(query))


@cache
def talk_terms() -> frozenset[str]:
    """The first stem of each word that is about the conversation, such as "mention"."""
    return frozenset(stem(word, languages()[0]) for word in listed("questions", "talk"))


def without_terms(query: str, terms: set[str]) -> str:
    """`query` without the words that have one of these search terms, unless they are all of it."""

    def kept(word: re.Match[str]) -> str:
        return word[0] if all(map(terms.isdisjoint, query_terms(word[1]))) else ""

    return (_WORD.sub(kept, query) if terms else query) or query


def stems_of(found: Iterable[str]) -> frozenset[str]:
    """The stems of folded words, in every language."""
    return frozenset(stem(word, language) for word in found for language in languages())


@lru_cache(maxsize=4096)
def content_stems(name: str) -> frozenset[str]:
    """The stems of the words in `name` that are stop words in no language."""
    return stems_of(word for word in words(name) if word not in lexicon.all_stop_words())


def predicate_cues(predicate: str) -> frozenset[str]:
    """The stems that the word lists say ask for `predicate`."""
    return _all_cues().get(predicate, frozenset())


@cache
def _all_cues() -> dict[str, frozenset[str]]:
    cues: dict[str, frozenset[str]] = {}
    for language in languages():
        for key, row in table("questions", language)["asks"].items():
            stems = {stem(word, language) for word in row.split()}
            cues[key] = cues.get(key, content_stems(key)) | stems
    return cues


@cache
def _any_cue() -> frozenset[str]:
    return frozenset[str]().union(*_all_cues().values())


@cache
def _words_of_no_subject() -> frozenset[str]:
    lists = (listed("questions", name) for name in ("times", "talk", "no_subject"))
    numbers = (row.split() for each in languages() for row in table(GENERAL, each)["numbers"])
    return lexicon.all_stop_words().union(lexicon.calendar_names(short=True), *lists, *numbers)


@cache
def _trait_words(language: Language) -> tuple[frozenset[str], frozenset[str], frozenset[str]]:
    return (
        listed("questions", "first_person", language),
        listed("questions", "times", language) | lexicon.calendar_names(language),
        frozenset(row.split()[0] for row in table(GENERAL, language)["numbers"][1:]),
    )
