"""Find where a name or a plain phrase begins and ends in a sentence."""

import re
from typing import TypeAlias

from evoca.extraction.grammar import Grammar
from evoca.extraction.prose import Word, keys

Span: TypeAlias = tuple[int, int]

LONGEST = 6
"""The most words in a phrase."""

_I = re.compile(r"I\b")
_END = Word("", ".", 0, 0)


class Phrases:
    """The words of one sentence. Past its end, every word is a full stop."""

    def __init__(self, words: list[Word], grammar: Grammar) -> None:
        self._words, self._grammar = words, grammar
        # Capitals mark names only for a writer who uses them, and not for every word.
        cased = [w.is_capitalised for w in words[1:] if not (w.is_mark or _I.match(w.text))]
        self._uncased = not any(cased) and not (words and words[0].is_capitalised)
        self._careless = not any(cased)
        self._shouted = len(cased) > 1 and all(w.text == w.text.upper() for w in words)

    def __getitem__(self, at: int) -> Word:
        return self._words[at] if at < len(self._words) else _END

    def person(self, at: int, owner: bool = False) -> Span | None:
        """A capitalised name that could be someone's. Only an `owner` may be a possessive."""
        span, grammar = self._proper(at), self._grammar
        if not span or (not owner and self[span[1] - 1].key.endswith("'s")):
            return None
        lists = (grammar.tongues, grammar.peoples, grammar.kin, grammar.common, grammar.vague)
        return None if any(self._key(span) in words for words in lists) else span

    def _key(self, span: Span) -> str:
        return keys(self._words[span[0] : span[1]]).strip()

    def _skip(self, at: int) -> int:
        """Where the phrase starts, past "a little", "both" or an article that is not in a name."""
        if match := self._grammar.degree.match(keys(self._words[at : at + 5])):
            at += match[0].count(" ")
        article = self[at].key in self._grammar.articles
        return at + (article and (self._shouted or not self[at].is_capitalised))

    def _proper(self, at: int) -> Span | None:
        grammar, end = self._grammar, at
        if grammar.label.match(keys(self._words[at : at + 2])):
            return None
        while end - at < LONGEST and not self._shouted:
            step = end
            if end > at and self[step].key in grammar.particles:
                step += 1 + (self[step + 1].key in grammar.articles)
            word = self[step]
            if not word.is_capitalised or word.key == "i":
                break
            plain = word.key in grammar.stops or word.key in grammar.times
            part = word.key in grammar.articles or word.text.isupper()
            part = part or (
                step > 0 and word.key in grammar.links and self[step + 1].is_capitalised
            )
            if plain and not part and (step == at or word.key in grammar.calendar):
                break
            end = step + 1
        return (at, end) if end > at and self._key((at, end)) not in grammar.articles else None

    def _plain(self, at: int, longest: int) -> Span | None:
        """Up to `longest` words that run to a mark or a stop word."""
        grammar, end = self._grammar, at
        while not self[end].is_mark and end - at <= longest:
            key = self[end].key
            if (
                key in grammar.stops
                or key in grammar.articles
                or (end > at and key in grammar.times)
            ):
                break
            end += 1
        return (at, end) if 0 < end - at <= longest else None

    def _goes_on(self, at: int) -> bool:
        """Whether word `at` belongs to the phrase before it."""
        return self[at].key not in self._grammar.times and bool(self._plain(at, LONGEST))

    def _named(self, at: int, known: frozenset[str]) -> Span | None:
        """A name. One in lower case must be `known`, or come from a writer with no capitals."""
        grammar, start = self._grammar, self._skip(at)
        if span := self._proper(start):
            return (
                None if self[span[1] - 1].key.endswith("'s") and known is grammar.places else span
            )
        for begin in (at, start):
            for end in range(begin + 3, begin, -1):
                if self._key((begin, end)) in known and not self._goes_on(end):
                    return begin, min(end, len(self._words))
        if start > at or not (self._uncased or self._shouted) or not (span := self._plain(at, 2)):
            return None
        ordinary = (grammar.common, grammar.vague, grammar.times, grammar.workplaces)
        for word in self._words[at : span[1]]:
            if word.key[0].isdigit() or word.key.endswith(grammar.endings):
                return None
            if any(word.key in words or word.key.removesuffix("s") in words for words in ordinary):
                return None
        return None if self[span[1]].key in ("of", "de") else span
