"""Read what a query asks of the facts: which entities, which predicates, and when."""

import re
from collections.abc import Iterator
from functools import cache, lru_cache

from evoca.kinds.facts import labels
from evoca.kinds.facts.names import entity_key, predicate_words
from evoca.kinds.facts.reading import DEFAULT_SELF, self_name
from evoca.kinds.facts.vocabulary import vocabulary_of
from evoca.ledger.snapshot import Snapshot
from evoca.text.languages import Language, detect, languages
from evoca.text.periods import find_period
from evoca.text.terms import is_unspaced, stem, words

TOPIC = "facts"
MAX_WORDS = 150
"""Of a longer query, only the start is searched for names."""

MAX_NAME_WORDS = 5
MAX_ENTITIES = 12

_SEPARATORS = re.compile(r"[\s,;!?¿¡()\[\]{}\"“”«»*`，。？！、]+")
_NAME = re.compile(r"[^\s.!?:]\s+[A-ZÀ-Þ]|^[A-ZÀ-Þ]\w+['’]s\b")
_POSSESSIVE = re.compile(r"['’]s?$", re.I)


class Question:
    """One query, read against one scope's names."""

    def __init__(self, snapshot: Snapshot, query: str, speaker: str | None = None) -> None:
        self.text = query[:4000]
        found = words(self.text)
        language = detect(found)
        entity = vocabulary_of(snapshot).entity
        keys = list(dict.fromkeys(_possible_names(self.text, language)))
        known = labels.find(snapshot, keys)

        self.named = list(dict.fromkeys(entity(key) for key in keys if key in known))[:MAX_ENTITIES]
        """The keys of the entities that it names."""

        own = {entity(entity_key(name)) for name in _asker(self_name(snapshot), speaker)}
        self.selves = sorted(own) if _says("self", found, language) else []
        """The keys of whoever asks, if it says "I" or "my"."""

        self.period = find_period(self.text, snapshot.now)
        self.wants_past = _says("past", found, language)
        self._stems = _stems([word for word in found if word not in language.stop_words])
        self._hints = _stems(found) - self._stems
        in_full = [words(known[key]) for key in keys if key in known]
        self._unclaimed = self._stems - _stems([w for name in in_full if name[1:] for w in name])
        self.cued = [key for key, cues in _cues().items() if cues & (self._stems | self._hints)]
        """The predicates that the word lists say it may ask for."""

        names_nobody = not (
            self.named or self.selves or _NAME.search(self.text) or _says("other", found, language)
        )
        self.implied = sorted(own) if names_nobody else []
        """The keys of whoever asks, if it speaks of nobody, as "allergies" does."""

        rest = [w for w in found if w not in language.stop_words and not _stems([w]) & _any_cue()]
        self.is_bare = len(rest) <= (self.period is not None) + self.wants_past
        """Whether it has no words but those that ask for a predicate or say when."""

    def asks_for(self, predicate: str) -> float:
        """1 if its words ask for the predicate, and 0.5 if only a word like "where" hints at it."""
        name = predicate_words(f"{predicate}>" if ":" in predicate else predicate)
        if self._stems & (_cues().get(predicate, frozenset()) | _content(name)):
            return 1.0
        return 0.5 if self.hints_at(predicate) else 0.0

    def hints_at(self, predicate: str) -> bool:
        """Whether a word like "where" suits the predicate."""
        return bool(self._hints & _cues().get(predicate, frozenset()))

    def mentions(self, name: str) -> bool:
        """Whether it shares a word with `name`. "Mia Rojas" does not mention every other Rojas."""
        runs = [word for word in words(name[:200]) if is_unspaced(word)]
        return bool(self._unclaimed & _content(name[:200])) or any(run in self.text for run in runs)


def _asker(owner: str, speaker: str | None) -> list[str]:
    """The names that "I" may stand for: the owner's, unless someone else is plainly speaking."""
    if speaker is None:
        return [owner, DEFAULT_SELF]
    is_another = owner != DEFAULT_SELF and set(words(owner)).isdisjoint(words(speaker))
    return [speaker] if is_another else [speaker, owner, DEFAULT_SELF]


def _possible_names(text: str, language: Language) -> Iterator[str]:
    tokens = [token for token in _SEPARATORS.split(text) if token][:MAX_WORDS]
    for start in range(len(tokens)):
        for end in range(min(start + MAX_NAME_WORDS, len(tokens)), start, -1):
            phrase = " ".join(tokens[start:end])
            # "Will" and "US" may be names; "will", "us" and "I" are not.
            if (phrase.islower() or phrase == "I") and language.stop_words.issuperset(
                words(phrase)
            ):
                continue
            bare = phrase.rstrip(".:").lstrip("'‘@")
            yield from map(entity_key, {phrase: 0, bare: 0, _POSSESSIVE.sub("", bare): 0})


def _stems(found: list[str]) -> frozenset[str]:
    return frozenset(stem(word, language) for word in found for language in languages())


@lru_cache(maxsize=4096)
def _content(name: str) -> frozenset[str]:
    return _stems([w for w in words(name) if not any(w in each.stop_words for each in languages())])


def _says(listing: str, found: list[str], language: Language) -> bool:
    """Whether a listed phrase is among the words. With no stop word, any language's list counts."""
    spoken = languages() if language.stop_words.isdisjoint(found) else (language,)
    text = f" {' '.join(found)} "
    phrases = (phrase for each in spoken for phrase in each.table(TOPIC)[listing].split())
    return any(f" {phrase.replace('_', ' ')} " in text for phrase in phrases)


@cache
def _any_cue() -> frozenset[str]:
    return frozenset[str]().union(*_cues().values())


@cache
def _cues() -> dict[str, frozenset[str]]:
    cues: dict[str, frozenset[str]] = {}
    for language in languages():
        for key, listed in language.table(TOPIC)["asks"].items():
            stems = {stem(word, language) for word in listed.split()}
            cues[key] = cues.get(key, _content(predicate_words(key))) | stems
    return cues
