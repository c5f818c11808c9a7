"""Find what a turn asks to be reminded of, or promises to do, at a stated time or event."""

import re
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cache

from evoca.language.lexicon import Language, compile_patterns, languages, listed, pattern, table
from evoca.language.prose import Sentence, keys, own_sentences
from evoca.language.times import find_schedules

# The most words in an action. A promise that rambles is a plan thought aloud.
_LONGEST_REQUEST = 40
_LONGEST_PROMISE = 10
_ANY_DAY = datetime(2000, 1, 3, tzinfo=UTC)
"""Only where a time stands matters here. The intent that is made of it counts from the turn."""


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
    leans: bool = field(default=False, compare=False)
    """The action does not say what it is about: "refill it"."""
    preface: str = field(default="", compare=False)
    """What its sentence says before it."""


def commitments(text: str) -> list[Commitment]:
    """The commitments of `text` that have both an action and a trigger, one to a sentence."""
    readers = [_Reader(language) for language in languages()]
    readings = ((reader.read(sentence) for reader in readers) for sentence in own_sentences(text))
    return list(dict.fromkeys(filter(None, (next(filter(None, each), None) for each in readings))))


def commits(sentence: Sentence, language: Language) -> bool:
    """Whether `sentence` asks for a reminder, promises, or names something owed, timed or not."""
    said, reader = keys(sentence.spelt_out(language)), _Reader(language)
    lead = reader.lead(said)
    if lead and not reader.pattern("empty").search(said[lead.end() :]):
        return True
    return bool(reader.pattern("obligation").search(said))


class _Reader:
    """One language's `commitments` lists. Its patterns are matched against a sentence's keys."""

    def __init__(self, language: Language) -> None:
        self._language = language

    def pattern(self, name: str) -> re.Pattern[str]:
        return pattern("commitments", name, self._language)

    def lead(self, said: str) -> re.Match[str] | None:
        """The words that make a request or a promise, unless they are only supposed."""
        lead = self.pattern("request").search(said) or self.pattern("promise").search(said)
        unreal = lead and pattern("claims", "unreal", self._language).search(said[: lead.start()])
        return None if unreal else lead

    def read(self, sentence: Sentence) -> Commitment | None:
        words = sentence.spelt_out(self._language)
        said = keys(words)
        if not (lead := self.lead(said)):
            return None
        asked = lead.re is self.pattern("request")
        if (not asked and said.endswith("? ")) or not (parts := self._parts(said, lead, asked)):
            return None
        action, trigger = ([words[i] for i in _indexes(said, part)] for part in parts)
        longest = _LONGEST_REQUEST if asked else _LONGEST_PROMISE
        if not 0 < len(action) <= longest or self.pattern("vague").search(keys(trigger)):
            return None
        # "It is moved to Friday" does not say when to remind.
        if action[-1].key in listed("commitments", "dangling", self._language):
            return None
        if not asked and self.pattern("empty").search(keys(action)):
            return None
        then, when = sentence.written(action), sentence.written(trigger)
        # In "when the report comes, remind me to read it" the trigger says what.
        explained = parts[1].start < parts[0].start and _events(self._language).match(keys(trigger))
        leans = not explained and bool(self.pattern("leaning").match(keys(action)))
        opening = self.pattern("opening").search(said, 0, lead.start())
        before = words[: said.count(" ", 0, min((opening or lead).start(), parts[1].start))]
        preface = sentence.written(before) if before else ""
        return Commitment(then, when, sentence.text, not asked, leans, preface)

    def _parts(self, said: str, lead: re.Match[str], asked: bool) -> tuple[range, range] | None:
        """Where the action and its trigger stand. The trigger is first, in the middle or last."""
        times = self._times(said)
        # A comma or a full stop inside a time, as in "March 3, 2027", does not end the action.
        stops = self.pattern("end").finditer(said, lead.end())
        stop = next((s for s in stops if not any(s.start() in time for time in times)), None)
        start, end = lead.end(), stop.start() if stop else len(said)
        opening = self.pattern("opening").search(said, 0, lead.start())
        before = said[: opening.start() if opening else lead.start()]
        events = _events(self._language) if asked else self.pattern("event")
        trigger = _fronted(before, times, events)
        if trigger is None and before and not (opening and opening["apart"]):
            return None
        if trigger is None and pattern("claims", "hedge", self._language).search(before):
            return None
        if asked and trigger is None and (middle := self._middle(said, start, end, times)):
            trigger, start = middle, middle.stop
        if asked:
            if not (link := self.pattern("link").match(said, start)):
                return None  # "Remind me when the shop opens" asks a question.
            start = link.end()
        if trigger is None and (trigger := _last(said, start, end, times, events)):
            end = trigger.start
        if trigger is None or (asked and self.pattern("past").search(said, start, end)):
            return None
        return range(start, end), trigger

    def _times(self, said: str) -> list[range]:
        """Where each time stands that could be a trigger, with the space after it."""
        describing = listed("commitments", "describing", self._language)
        # Folding again could change the length of a key, so other characters are hidden.
        plain = said.encode("ascii", "replace").decode()
        return [
            range(found.start, found.end + 1)
            for found in find_schedules(plain, _ANY_DAY, self._language)
            if found.value.every or plain[found.start :].partition(" ")[0] not in describing
            if f" {plain}"[found.start] == plain[found.end] == " "
        ]

    def _middle(self, said: str, start: int, end: int, times: list[range]) -> range | None:
        """The trigger in "remind me tomorrow to call"."""
        if time := next((time for time in times if time.start == start), None):
            return time
        event = _events(self._language).match(said, start, end)
        link = event and self.pattern("link").search(said, event.end(), end)
        # "Remind me when to water them" has no event between the two.
        return range(start, link.start()) if event and link and link.start() > event.end() else None


def _fronted(before: str, times: list[range], events: re.Pattern[str]) -> range | None:
    """The trigger in "When Aidan replies, remind me" or "Tomorrow I'll send"."""
    skipped = re.match(r"(?:\S+ , |[^\w\s] )?", before)
    for start in (0, skipped.end() if skipped else 0):
        trigger = range(start, len(before))
        if trigger in times or (events.match(before, start) and " , " not in before[start:]):
            return trigger
    return None


def _last(
    said: str, start: int, end: int, times: list[range], events: re.Pattern[str]
) -> range | None:
    """The trigger that ends the action."""
    if event := events.search(said, start, end):
        return range(event.start(), end) if event.end() < end else None
    return next((time for time in times if time.start >= start and time.stop == end), None)


def _indexes(said: str, part: range) -> range:
    return range(said.count(" ", 0, part.start), said.count(" ", 0, part.stop))


@cache
def _events(language: Language) -> re.Pattern[str]:
    """What brings in the event of a request."""
    file = table("commitments", language)
    return compile_patterns([*file["event"], *file["condition"]], "commitments", language)
