"""Find what a turn asks to be reminded of, or promises to do, at a stated time or event."""

import re
from dataclasses import dataclass, field
from functools import cache

from evoca.extraction.grammar import Grammar, grammars, phrases
from evoca.extraction.prose import Word, keys, respell, sentences, split, written
from evoca.text.languages import Language, languages

# The most words in an action. A promise that rambles is a plan thought aloud.
_LONGEST_REQUEST = 40
_LONGEST_PROMISE = 10


@dataclass(frozen=True, slots=True)
class Commitment:
    """Something to do, and the words that say when."""

    then: str
    when: str
    """The trigger as written: "when Aidan replies", "tomorrow at 9", "el viernes"."""
    quote: str
    """The sentence, verbatim."""
    promised: bool = field(default=False, compare=False)
    """The speaker will do it, and is not asking for it to be done."""


def commitments(text: str) -> list[Commitment]:
    """The commitments of `text` that have both an action and a trigger, one to a sentence."""
    found = []
    for sentence in sentences(text):
        words = split(sentence)
        if any(reader.is_pasted(words) for reader in _readers()):
            break
        readings = (reader.read(sentence, words) for reader in _readers())
        if commitment := next(filter(None, readings), None):
            found.append(commitment)
    return list(dict.fromkeys(found))


class _Reader:
    """One language's `commitments` table. Its patterns are matched against a sentence's keys."""

    def __init__(self, language: Language, grammar: Grammar) -> None:
        table = language.table("commitments")
        self._grammar, self._dangling = grammar, table["dangling"].split()

        def pattern(name: str) -> re.Pattern[str]:
            return phrases(table[name], table["slots"])

        self._request, self._promise = pattern("request"), pattern("promise")
        self._time, self._event = pattern("time"), pattern("event")
        self._trigger = phrases([*table["event"], *table["condition"]])
        self._opening, self._link = pattern("opening"), pattern("link")
        self._end, self._empty = pattern("end"), pattern("empty")
        self._vague, self._past = pattern("vague"), pattern("past")

    def is_pasted(self, words: list[Word]) -> bool:
        """Whether what follows this sentence is someone else's text."""
        return bool(self._grammar.pasted.search(keys(words)))

    def read(self, sentence: str, words: list[Word]) -> Commitment | None:
        words = respell(words, self._grammar.spellings)
        said = keys(words)
        request = self._request.search(said)
        if not (lead := request or self._promise.search(said)):
            return None
        before = said[: lead.start()]
        if self._grammar.unreal.search(before) or (not request and said.endswith("? ")):
            return None
        if not (parts := self._parts(said, lead, asked=bool(request))):
            return None
        action, trigger = ([words[i] for i in _indexes(said, part)] for part in parts)
        longest = _LONGEST_REQUEST if request else _LONGEST_PROMISE
        if not 0 < len(action) <= longest or self._vague.search(keys(trigger)):
            return None
        if action[-1].key in self._dangling:  # "it is moved to Friday" does not say when to remind
            return None
        if not request and self._empty.search(keys(action)):
            return None
        return Commitment(
            written(sentence, action), written(sentence, trigger), sentence, not request
        )

    def _parts(self, said: str, lead: re.Match[str], asked: bool) -> tuple[range, range] | None:
        """Where the action and its trigger stand. The trigger is first, in the middle or last."""
        stop = self._end.search(said, lead.end())
        start, end = lead.end(), stop.start() if stop else len(said)
        opening = self._opening.search(said, 0, lead.start())
        before = said[: opening.start() if opening else lead.start()]
        events = self._trigger if asked else self._event
        trigger = self._fronted(before, events)
        if trigger is None and before and not (opening and opening["apart"]):
            return None
        if trigger is None and self._grammar.hedge.search(before):
            return None
        if asked and trigger is None and (middle := self._middle(said, start, end)):
            trigger, start = middle, middle.stop
        if asked:
            if not (link := self._link.match(said, start)):
                return None  # "Remind me when the shop opens" asks a question.
            start = link.end()
        if trigger is None and (trigger := self._last(said, start, end, events)):
            end = trigger.start
        if trigger is None or (asked and self._past.search(said, start, end)):
            return None
        return range(start, end), trigger

    def _fronted(self, before: str, events: re.Pattern[str]) -> range | None:
        """The trigger in "When Aidan replies, remind me" or "Tomorrow I'll send"."""
        skipped = re.match(r"(?:\S+ , |[^\w\s] )?", before)
        for start in (0, skipped.end() if skipped else 0):
            if self._time.fullmatch(before, start):
                return range(start, len(before))
            if events.match(before, start) and " , " not in before[start:]:
                return range(start, len(before))
        return None

    def _middle(self, said: str, start: int, end: int) -> range | None:
        """The trigger in "remind me tomorrow to call"."""
        if time := self._time.match(said, start, end):
            return range(start, time.end())
        event = self._trigger.match(said, start, end)
        link = event and self._link.search(said, event.end(), end)
        # "Remind me when to water them" has no event between the two.
        return range(start, link.start()) if event and link and link.start() > event.end() else None

    def _last(self, said: str, start: int, end: int, events: re.Pattern[str]) -> range | None:
        if event := events.search(said, start, end):
            return range(event.start(), end) if event.end() < end else None
        times = list(self._time.finditer(said, start, end))
        return range(times[-1].start(), end) if times and times[-1].end() == end else None


def _indexes(said: str, part: range) -> range:
    return range(said.count(" ", 0, part.start), said.count(" ", 0, part.stop))


@cache
def _readers() -> tuple[_Reader, ...]:
    return tuple(map(_Reader, languages(), grammars()))
