"""Read the object of a claim, and refuse one that is not the kind of thing its rule expects."""

import re
from collections.abc import Callable, Container
from typing import TypeAlias

from evoca.language.grammar import Grammar
from evoca.language.prose import QUOTED, Word, keys

Span: TypeAlias = tuple[int, int]

LONGEST = 6
"""The most words in a phrase."""

_LISTED = ("thing", "choice", "allergen", "language", "tool", "job", "taste")
_VERSION = re.compile(r"v?\d")
_I = re.compile(r"I\b")
_END = Word("", ".", 0, 0)


class Objects:
    """The words of one sentence, with a reader for each kind of object.

    A reader is the method that a rule's `object` names. It gives the span of the object that starts
    at a word. Past the end is a full stop.
    """

    def __init__(self, words: list[Word], grammar: Grammar) -> None:
        self._words, self._grammar, self._lists = words, grammar, grammar.words
        # Capitals mark names only for a writer who uses them, and not for every word.
        cased = [w.is_capitalised for w in words[1:] if not (w.is_mark or _I.match(w.text))]
        self._uncased = not any(cased) and not (words and words[0].is_capitalised)
        self._careless = not any(cased)
        self._shouted = len(cased) > 1 and all(w.text == w.text.upper() for w in words)

    def __getitem__(self, at: int) -> Word:
        return self._words[at] if at < len(self._words) else _END

    def read(self, kind: str, at: int) -> list[Span]:
        """The objects of one `kind` that are listed from word `at` on."""
        read: Callable[[int], Span | None] = getattr(self, kind)
        if not (span := read(at)):
            return []
        found, closed = [span], 1
        while kind in _LISTED:
            end = span[1] + (kind == "tool" and bool(_VERSION.match(self[span[1]].key)))
            at = end + (self[end].key == ",")
            joined = self[at].key in self._lists.ands
            if at + joined == end or not (span := read(at + joined)):
                break
            if self[span[1]].key in self._lists.verbs:  # "I like jazz and Ana likes rock"
                break
            found.append(span)
            # After a bare comma comes anything: "I love jazz, Ana". A list ends with "and".
            closed = len(found) if joined or kind in ("language", "tool") else closed
            if joined and self[span[1]].key == ",":
                break
        # In "clear, measurable goals" the comma parts two adjectives, and the first is no thing.
        first = self[found[0][0]]
        if kind in ("thing", "choice") and closed == 1 < len(found) and not first.is_capitalised:
            lengths = [end - start for start, end in found[:2]]
            if lengths[1] > 1 and (lengths[0] == 1 or first.key.endswith("ing")):
                return []
        return found[:closed]

    def is_complete(self, span: Span) -> bool:
        """Whether nothing follows to narrow a change: "I left Ana at the station" is an errand."""
        after = keys(self._words[span[1] : span[1] + 3])
        return self[span[1]].is_mark or bool(self._grammar.patterns.parting.match(after))

    def person(self, at: int, owner: bool = False) -> Span | None:
        """A name that could be someone's. Only an `owner` may be a possessive.

        It is capitalised or, from a writer with no capitals, a known given name.
        """
        span = self._proper(at)
        is_given = self[at].key.removesuffix("'s") in self._lists.given_names
        if not span and self._careless and is_given:
            span = at, at + 1
        if not span or (not owner and self[span[1] - 1].key.endswith("'s")):
            return None
        lists = self._lists
        ordinary = (lists.tongues, lists.peoples, self._grammar.kin, lists.common, lists.vague)
        return None if self._is_in(span, *ordinary) else span

    def sole_person(self, at: int) -> Span | None:
        """A name that is all that is said: "my boss is Eva", not "my boss is Eva's age"."""
        span = self.person(at)
        if span and not self[at].is_capitalised:
            span = self.name(at) or span  # with the surname
        is_given = self[at].key in self._lists.given_names
        describes = self[at].text.isupper() or self[at].key.endswith(tuple(self._lists.demonyms))
        if not span or (describes and not is_given):
            return None
        known = (self._lists.places, self._lists.companies, self._lists.tools)
        closed = self[span[1]].is_mark or self[span[1]].key in self._lists.ands
        return span if closed and not self._is_in(span, *known) else None

    def name(self, at: int) -> Span | None:
        """What follows "is called". A writer with no capitals may give any uncommon word."""
        if self._careless or self._shouted:
            span = self._plain(at, 3)
            ordinary = self._lists.common | self._lists.vague
            if not span or any(w.key in ordinary for w in self._words[at : span[1]]):
                return None
            closed = self[span[1]].is_mark or self[span[1]].key in self._lists.joiners
            return span if closed and not self[at].key.endswith(("ed", "ing")) else None
        return self.person(at) or self._month(at)

    def _key(self, span: Span) -> str:
        return keys(self._words[span[0] : span[1]]).strip()

    def _is_in(self, span: Span, *lists: Container[str]) -> bool:
        key = self._key(span)
        return any(key in each for each in lists)

    def _skip(self, at: int) -> int:
        """Where the phrase starts, past "a little", "both" or an article that is not in a name."""
        if match := self._grammar.patterns.degree.match(keys(self._words[at : at + 5])):
            at += match[0].count(" ")
        article = self[at].key in self._lists.articles
        return at + (article and (self._shouted or not self[at].is_capitalised))

    def _proper(self, at: int) -> Span | None:
        grammar, end = self._grammar, at
        if grammar.patterns.label.match(keys(self._words[at : at + 2])):
            return None
        while end - at < LONGEST and not self._shouted:
            step = end
            if end > at and self[step].key in self._lists.particles:
                step += 1 + (self[step + 1].key in self._lists.articles)
            word = self[step]
            if not word.is_capitalised or word.key == "i":
                break
            plain = word.key in grammar.stops or word.key in grammar.times
            is_link = step > 0 and word.key in self._lists.links and self[step + 1].is_capitalised
            part = word.key in self._lists.articles or word.text.isupper() or is_link
            if plain and not part and (step == at or word.key in grammar.calendar):
                break
            end = step + 1
        is_name = end > at and not self._is_in((at, end), self._lists.articles)
        return (at, end) if is_name else None

    def _plain(self, at: int, longest: int) -> Span | None:
        """Up to `longest` words that run to a mark or a stop word."""
        grammar, end = self._grammar, at
        while not self[end].is_mark and end - at <= longest:
            key = self[end].key
            is_time = end > at and key in grammar.times
            if key in grammar.stops or key in self._lists.articles or is_time:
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
            is_possessive = self[span[1] - 1].key.endswith("'s")
            return None if is_possessive and known is self._lists.places else span
        for begin in (at, start):
            for end in range(begin + 3, begin, -1):
                if self._key((begin, end)) in known and not self._goes_on(end):
                    return begin, min(end, len(self._words))
        if start > at or not (self._uncased or self._shouted) or not (span := self._plain(at, 2)):
            return None
        ordinary = (self._lists.common, self._lists.vague, grammar.times, self._lists.workplaces)
        for word in self._words[at : span[1]]:
            if word.key[0].isdigit() or word.key.endswith(tuple(self._lists.endings)):
                return None
            if any(word.key in words or word.key.removesuffix("s") in words for words in ordinary):
                return None
        return None if self[span[1]].key in ("of", "de") else span

    def place(self, at: int) -> Span | None:
        lists = self._lists
        span = self._named(at, lists.places)
        if not span or self._is_in(span, lists.common, lists.vague):
            return None
        return None if self._is_in((span[0], span[0] + 1), lists.tools, lists.companies) else span

    def company(self, at: int) -> Span | None:
        lists = self._lists
        span = self._named(at, lists.companies)
        if not span or self._is_in(span, lists.places, lists.common, lists.vague, lists.tongues):
            return None
        if "'s" in self._key(span) and self._goes_on(span[1]):  # "Acme's Lyon office"
            return None
        return None if self._is_in(span, lists.tools - lists.companies) else span

    def employer(self, at: int) -> Span | None:
        """A company by name, or a kind of workplace: "a bakery"."""
        if span := self.company(at):
            return span
        start = self._skip(at)
        span = self._plain(start, 3) if start > at else None
        head = span and self[span[0] if self._grammar.head_first else span[1] - 1]
        if head and head.key in self._lists.workplaces:
            return self._proper(start) or span
        return None

    def former(self, at: int) -> Span | None:
        """What was joined or left, if it can be an employer."""
        span = self.company(at)
        if not span or self[span[1]].key == "'" or not self.is_complete(span):
            return None
        return span if self._lists.clubs.isdisjoint(self._key(span).split()) else None

    def _month(self, at: int) -> Span | None:
        """April and Julio are names too, where a name must follow."""
        if self[at].key in self._grammar.calendar and self[at].is_capitalised:
            return at, (self._proper(at + 1) or (at, at + 1))[1]
        return None

    def role(self, at: int) -> Span | None:
        """Whatever follows "I work as"."""
        span = self._plain(self._skip(at), 4)
        if not span or self[span[0]].key in self._lists.not_jobs:
            return None
        start, end = span
        if self[end].key in ("of", "de") and self[end + 1].key in self._lists.pointers:
            return None  # "the owner of this account"
        if self[end].key in ("of", "de") and (field := self._plain(end + 1, 2)):
            # "Head of Sales" is a title, and "CTO of Acme" a title and an employer.
            owned = self[end + 1].is_capitalised and self[end + 1].key not in self._lists.common
            return span if owned else (start, field[1])
        return span

    def job(self, at: int) -> Span | None:
        """What follows "I am", if it is an occupation."""
        grammar, start = self._grammar, self._skip(at)
        span, whole = self._plain(start, 4), self.role(at)
        if not span or not whole:
            return None
        found = [word.key for word in self._words[span[0] : span[1]]]
        if not grammar.head_first and found[-1] in ("based", "working", "living", "looking"):
            found.pop()
            whole = (start, start + len(found))
        if not found or not self._lists.not_jobs.isdisjoint(found):
            return None
        head = found[0 if grammar.head_first else -1].rpartition("-")[2]
        forms = (head, head[:-1] + "o", head.removesuffix("a"))
        is_job = head.endswith(tuple(self._lists.job_endings)) or self._lists.jobs & set(forms)
        return whole if is_job else None

    def language(self, at: int) -> Span | None:
        start = self._skip(at)
        for end in (start + 3, start + 2, start + 1):
            if end <= len(self._words) and self._key((start, end)) in self._lists.tongues:
                return None if self._goes_on(end) else (start, end)  # "French people"
        return None

    def tool(self, at: int) -> Span | None:
        start = self._skip(at)
        span = self._proper(start)
        if not span:
            return (start, start + 1) if self[start].key in self._lists.tools else None
        key, after = self._key(span), self[span[1]]
        if key in self._lists.tongues or key.endswith("'s") or self[start].key in self._lists.vague:
            return None
        # In "the Pomodoro technique" or "AI tools" the name only describes the thing.
        described = self._goes_on(span[1]) and not _VERSION.match(after.key)
        return None if described and (start > at or key not in self._lists.tools) else span

    def known_tool(self, at: int) -> Span | None:
        span = self.tool(at)
        return span if span and self._is_in(span, self._lists.tools) else None

    def successor(self, at: int) -> Span | None:
        """What takes a tool's place. One of the two must be known: people are replaced too."""
        if not any(word.key in self._lists.tools for word in self._words[:at]):
            return self.known_tool(at)
        if (span := self.tool(at)) or self.is_exchanged(at - 1):
            return span
        span = self._named(at, self._lists.tools)
        return span if span and self.is_complete(span) else None

    def is_exchanged(self, at: int) -> bool:
        """Whether word `at` opens what something was given up for."""
        return bool(self._grammar.patterns.in_exchange.match(keys(self._words[at : at + 2])))

    def taste(self, at: int) -> Span | None:
        """What is given up. It only has to match a fact, so "Ravel's music" will do."""
        start = at
        while self[start].key in self._lists.framing and not self[start + 1].is_mark:
            start += 1
        span = self.thing(start, definite=True) or self._proper(start) or self._plain(start, 4)
        span = span or self.thing(at, definite=True)
        if not span or self._grammar.patterns.narrowing.match(keys(self._words[span[1] :][:2])):
            return None
        return span

    def last_named(self, before: int) -> Span | None:
        """The phrase that a pronoun at word `before` stands for: "Jazz? Honestly, not into it"."""
        grammar, end = self._grammar, before
        fillers = grammar.openers | self._lists.joiners
        while end and (self[end - 1].is_mark or self[end - 1].key in fillers):
            end -= 1
        starts = range(max(end - 4, 0), end)
        return next((s for at in starts if (s := self._plain(at, 4)) and s[1] == end), None)

    def allergen(self, at: int) -> Span | None:
        span = self.thing(at, definite=True)
        return None if not span or self[span[0]].key in self._lists.not_allergens else span

    def choice(self, at: int) -> Span | None:
        """What is preferred, whole: "writing" is not the point of "writing in the mornings"."""
        span, grammar = self.thing(at), self._grammar
        if not span or not grammar.patterns.activity.match(f"{self[span[0]].key} "):
            return span
        after = self[span[1]].key
        if after in self._lists.links and not grammar.patterns.instead.match(f"{after} "):
            rest = self._plain(self._skip(span[1] + 1), 3)
            return rest and (span[0], rest[1])
        return span

    def thing(self, at: int, definite: bool = False) -> Span | None:
        """A phrase that means the same outside the conversation: not "it" or "the colours"."""
        grammar, start = self._grammar, self._skip(at)
        if self[start].key == QUOTED:
            title = self[start].text
            return (start, start + 1) if title[0].isupper() and title.count(" ") < 6 else None
        name, span = self._proper(start), self._plain(start, 4)
        if name and (not span or name[1] >= span[1]):
            return None if self[name[1] - 1].key.endswith("'s") else name
        if not span or grammar.patterns.label.match(keys(self._words[start : start + 2])):
            return None
        end = span[1]
        article = self[start - 1].key if start > at else ""
        is_particular = article in self._lists.particular and not definite
        if is_particular and not self._is_in(span, self._lists.generic):
            return None
        # "Playing the piano" and "novelas de misterio" are incomplete without their second half.
        while end - start < LONGEST and grammar.patterns.binding.match(
            keys(self._words[end - 1 : end + 2])
        ):
            step = end + (self[end].key in self._lists.links)
            if not (more := self._plain(self._skip(step), 3)):
                return None
            end = more[1]
        after = self[end].key
        if after in self._lists.pointers and after not in self._lists.joiners and after != "i":
            return None
        found = [word.key for word in self._words[start:end]]
        if not self._lists.vague.isdisjoint((found[0], found[-1])) or found[0][0].isdigit():
            return None
        if found[-1] in self._lists.incomplete or found[0] in grammar.calendar:
            return None
        return None if any(key.endswith("'s") for key in found) else (start, end)
