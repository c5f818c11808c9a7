"""Read the object of a claim, and refuse one that is not the kind of thing its rule expects."""

import re
from collections.abc import Callable

from evoca.extraction.grammar import Grammar
from evoca.extraction.phrases import LONGEST, Phrases, Span
from evoca.extraction.prose import QUOTED, Word, keys

_LISTED = ("thing", "choice", "allergen", "language", "tool", "job")
_VERSION = re.compile(r"v?\d")


class Objects(Phrases):
    """A reader for each kind of object. It gives the span of one that starts at a word."""

    def __init__(self, words: list[Word], grammar: Grammar) -> None:
        super().__init__(words, grammar)
        self._readers: dict[str, Callable[[int], Span | None]] = {
            "place": self._place,
            "employer": self._employer,
            "company": self._company,
            "former": self._former,
            "name": self._name,
            "person": self.person,
            "job": self._job,
            "role": self._role,
            "thing": self._thing,
            "choice": self._choice,
            "allergen": self._allergen,
            "language": self._language,
            "tool": self._tool,
        }

    def read(self, kind: str, at: int) -> list[Span]:
        """The objects of one `kind` that are listed from word `at` on."""
        read, grammar = self._readers[kind], self._grammar
        if not (span := read(at)):
            return []
        found, closed = [span], 1
        while kind in _LISTED:
            end = span[1] + (kind == "tool" and bool(_VERSION.match(self[span[1]].key)))
            at = end + (self[end].key == ",")
            joined = self[at].key in grammar.ands
            if at + joined == end or not (span := read(at + joined)):
                break
            if self[span[1]].key in grammar.verbs:  # "I like jazz and Ana likes rock"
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
        return self[span[1]].is_mark or bool(self._grammar.parting.match(after))

    def sole_person(self, at: int) -> Span | None:
        """A name that is all that is said: "my boss is Eva", not "my boss is Eva's age"."""
        span, grammar = self.person(at), self._grammar
        if not span or self[at].text.isupper() or self[at].key.endswith(grammar.demonyms):
            return None
        known = (grammar.places, grammar.companies, grammar.tools)
        closed = self[span[1]].is_mark or self[span[1]].key in grammar.ands
        return span if closed and not any(self._key(span) in each for each in known) else None

    def _place(self, at: int) -> Span | None:
        grammar = self._grammar
        span = self._named(at, grammar.places)
        if not span or self._key(span) in grammar.common:
            return None
        if self[span[0]].key in grammar.tools | grammar.companies:
            return None
        return None if self._key(span) in grammar.vague else span

    def _company(self, at: int) -> Span | None:
        grammar = self._grammar
        span = self._named(at, grammar.companies)
        if not span or any(self._key(span) in words for words in (grammar.places, grammar.common)):
            return None
        if self._key(span) in grammar.vague or self._key(span) in grammar.tongues:
            return None
        if "'s" in self._key(span) and self._goes_on(span[1]):  # "Acme's Lyon office"
            return None
        return None if self._key(span) in grammar.tools - grammar.companies else span

    def _employer(self, at: int) -> Span | None:
        """A company by name, or a kind of workplace: "a bakery"."""
        if span := self._company(at):
            return span
        start = self._skip(at)
        span = self._plain(start, 3) if start > at else None
        if span and self[span[0] if self._grammar.head_first else span[1] - 1].key in (
            self._grammar.workplaces
        ):
            return self._proper(start) or span
        return None

    def _former(self, at: int) -> Span | None:
        """What was joined or left, if it can be an employer."""
        span = self._company(at)
        if not span or self[span[1]].key == "'" or not self.is_complete(span):
            return None
        return span if self._grammar.clubs.isdisjoint(self._key(span).split()) else None

    def _name(self, at: int) -> Span | None:
        if self._careless or self._shouted:
            span = self._plain(at, 3)
            ordinary = self._grammar.common | self._grammar.vague
            if not span or any(w.key in ordinary for w in self._words[at : span[1]]):
                return None
            closed = self[span[1]].is_mark or self[span[1]].key in self._grammar.joiners
            return span if closed and not self[at].key.endswith(("ed", "ing")) else None
        return self.person(at) or self._month(at)

    def _month(self, at: int) -> Span | None:
        """April and Julio are names too, where a name must follow."""
        if self[at].key in self._grammar.calendar and self[at].is_capitalised:
            return at, (self._proper(at + 1) or (at, at + 1))[1]
        return None

    def _role(self, at: int) -> Span | None:
        """Whatever follows "I work as"."""
        span = self._plain(self._skip(at), 4)
        if not span or self[span[0]].key in self._grammar.not_jobs:
            return None
        start, end = span
        if self[end].key in ("of", "de") and self[end + 1].key in self._grammar.pointers:
            return None  # "the owner of this account"
        if self[end].key in ("of", "de") and (field := self._plain(end + 1, 2)):
            # "Head of Sales" is a title, and "CTO of Acme" a title and an employer.
            owned = self[end + 1].is_capitalised and self[end + 1].key not in self._grammar.common
            return span if owned else (start, field[1])
        return span

    def _job(self, at: int) -> Span | None:
        """What follows "I am", if it is an occupation."""
        grammar, start = self._grammar, self._skip(at)
        span, whole = self._plain(start, 4), self._role(at)
        if not span or not whole:
            return None
        found = [word.key for word in self._words[span[0] : span[1]]]
        if not grammar.head_first and found[-1] in ("based", "working", "living", "looking"):
            found.pop()
            whole = (start, start + len(found))
        if not found or not grammar.not_jobs.isdisjoint(found):
            return None
        head = found[0 if grammar.head_first else -1].rpartition("-")[2]
        forms = (head, head[:-1] + "o", head.removesuffix("a"))
        return whole if head.endswith(grammar.job_endings) or grammar.jobs & set(forms) else None

    def _language(self, at: int) -> Span | None:
        start = self._skip(at)
        for end in (start + 3, start + 2, start + 1):
            if end <= len(self._words) and self._key((start, end)) in self._grammar.tongues:
                return None if self._goes_on(end) else (start, end)  # "French people"
        return None

    def _tool(self, at: int) -> Span | None:
        grammar, start = self._grammar, self._skip(at)
        span = self._proper(start)
        if not span:
            return (start, start + 1) if self[start].key in grammar.tools else None
        key, after = self._key(span), self[span[1]]
        if key in grammar.tongues or key.endswith("'s") or self[start].key in grammar.vague:
            return None
        # In "the Pomodoro technique" or "AI tools" the name only describes the thing.
        described = self._goes_on(span[1]) and not _VERSION.match(after.key)
        return None if described and (start > at or key not in grammar.tools) else span

    def _allergen(self, at: int) -> Span | None:
        span = self._thing(at, definite=True)
        return None if not span or self[span[0]].key in self._grammar.not_allergens else span

    def _choice(self, at: int) -> Span | None:
        """What is preferred, whole: "writing" is not the point of "writing in the mornings"."""
        span, grammar = self._thing(at), self._grammar
        if not span or not grammar.activity.match(f"{self[span[0]].key} "):
            return span
        after = self[span[1]].key
        if after in grammar.links and not grammar.instead.match(f"{after} "):
            rest = self._plain(self._skip(span[1] + 1), 3)
            return rest and (span[0], rest[1])
        return span

    def _thing(self, at: int, definite: bool = False) -> Span | None:
        """A phrase that means the same outside the conversation: not "it" or "the colours"."""
        grammar, start = self._grammar, self._skip(at)
        if self[start].key == QUOTED:
            title = self[start].text
            return (start, start + 1) if title[0].isupper() and title.count(" ") < 6 else None
        name, span = self._proper(start), self._plain(start, 4)
        if name and (not span or name[1] >= span[1]):
            return None if self[name[1] - 1].key.endswith("'s") else name
        if not span or grammar.label.match(keys(self._words[start : start + 2])):
            return None
        end = span[1]
        article = self[start - 1].key if start > at else ""
        if (
            article in grammar.particular
            and not definite
            and self._key(span) not in grammar.generic
        ):
            return None
        # "Playing the piano" and "novelas de misterio" are incomplete without their second half.
        while end - start < LONGEST and grammar.binding.match(keys(self._words[end - 1 : end + 2])):
            step = end + (self[end].key in grammar.links)
            if not (more := self._plain(self._skip(step), 3)):
                return None
            end = more[1]
        after = self[end].key
        if after in grammar.pointers and after not in grammar.joiners and after != "i":
            return None
        found = [word.key for word in self._words[start:end]]
        if found[0] in grammar.vague or found[-1] in grammar.vague or found[0][0].isdigit():
            return None
        if found[-1] in grammar.incomplete or found[0] in grammar.calendar:
            return None
        return None if any(key.endswith("'s") for key in found) else (start, end)
