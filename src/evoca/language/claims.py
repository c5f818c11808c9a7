"""Find the lasting facts that a turn states, favouring precision.

A rule counts only at the start of a clause, so "if I live", "do I live" and "he says I live" never
match. Its object must be of the right kind, and nothing around it may make it a supposition, a plan
or a passing remark.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

from evoca.language.grammar import Grammar, Pattern, grammars
from evoca.language.lexicon import listed
from evoca.language.objects import Objects, Span
from evoca.language.prose import QUOTED, Sentence, Word, keys, own_sentences
from evoca.language.terms import text_terms
from evoca.language.times import find_period, find_schedules

_WINDOW = 16
_LONGEST_OBJECT = 80
_JOB = {"works_at", "works_as"}
TASTES = ("likes", "dislikes")
_MOODS = (*TASTES, "uses")


@dataclass(frozen=True, slots=True)
class StatedFact:
    """One thing that a sentence says is so or, if `ended`, is no longer so."""

    subject: str | None
    """A name as written, or `None` for the speaker."""
    predicate: str
    object: str
    quote: str
    """The sentence, verbatim."""
    since: datetime | None = None
    """When it began, or ended, if the sentence says. Only a new job may begin after the turn."""
    ended: bool = False
    matter: str | None = None
    """What the object is the one favourite of: "composer"."""
    replaces: str | None = None
    """The id of a fact that it takes the place of, according to a model."""


def claims(text: str, said_at: datetime) -> list[StatedFact]:
    """The distinct claims of `text`, in order. Dates in it are counted from `said_at`."""
    found: list[list[StatedFact]] = [[]]
    previous: dict[Grammar, _SentenceReader] = {}
    for sentence in own_sentences(text):
        readers = {grammar: _SentenceReader(sentence, grammar, said_at) for grammar in grammars()}
        if any(reader.is_joke for reader in readers.values()):
            found[-1] = []
        else:
            found.append(
                [c for g, reader in readers.items() for c in reader.claims(previous.get(g))]
            )
        previous = readers
    distinct: dict[tuple[str | None, str, str, bool], StatedFact] = {}
    for claim in (claim for batch in found for claim in batch):
        key = claim.subject, claim.predicate, claim.object.casefold()
        if not claim.ended:  # "from Python 2 to Python 3" does not give Python up
            distinct.pop((*key, True), None)
        distinct.setdefault((*key, claim.ended), claim)
    # "I start at Stanford on Monday" is a job only for someone who has just left one.
    left = {claim.predicate for claim in distinct.values() if claim.ended}
    return [c for c in distinct.values() if (c.since or said_at) <= said_at or c.predicate in left]


def taste_key(thing: str) -> frozenset[str]:
    """What two wordings of one taste share, as "Ravel" and "listening to Ravel's music" do."""
    words = [word.key.removesuffix("'s") for word in Sentence(thing, 0).words]
    core = [word for word in words if word not in listed("claims", "framing")]
    return frozenset(text_terms(" ".join(core)) or core or words)


class _SentenceReader:
    """One sentence, read in one language."""

    def __init__(self, sentence: Sentence, grammar: Grammar, said_at: datetime) -> None:
        self._sentence, self._grammar, self._said_at = sentence, grammar, said_at
        self._quote = sentence.text
        self._words = [
            word._replace(key=",") if word.key in grammar.words.asides else word
            for word in sentence.spelt_out(grammar.language)
        ]
        self._patterns = grammar.patterns
        self._objects = Objects(self._words, grammar)
        self.is_joke = bool(grammar.patterns.joke.search(keys(self._words)))

    def claims(self, previous: "_SentenceReader | None") -> Iterator[StatedFact]:
        mine = gave_up = False
        for opening, at in self._clauses():
            found = list(self._clause(opening, at, mine))
            yield from found
            plain = self._patterns.statement.match(keys(self._words[at : at + _WINDOW]))
            # "I used to" governs the verbs after it, so they state nothing of the present.
            past = any(claim.ended and claim.predicate in TASTES for claim in found)
            mine = not past and (bool(plain) or any(claim.subject is None for claim in found))
            gave_up |= past
        if not gave_up:
            yield from self._given_up(previous)
        yield from self._kin()

    def _given_up(self, previous: "_SentenceReader | None") -> Iterator[StatedFact]:
        """The taste in "Speaking of jazz, I'm not into it any more", in one sentence or two."""
        places = [i for i, w in enumerate(self._words) if w.key not in self._grammar.words.adverbs]
        said = keys([self._words[i] for i in places])
        if not (match := self._patterns.given_up.search(said)) or self._quote.endswith("?"):
            return
        at = places[said.count(" ", 0, match.start())]
        reader, span = self, self._objects.last_named(at)
        if previous and at <= next((subject for _, subject in self._clauses()), 0):
            reader, span = previous, previous._objects.last_named(len(previous._words))
        if span and not self._is_hedged(at) and not self._patterns.doubt.search(said):
            yield StatedFact(None, "likes", reader._text(span), self._quote, ended=True)

    def _clauses(self) -> Iterator[tuple[int, int]]:
        """Where each clause opens, and where its subject stands, past "well" or "last May"."""
        grammar, words, at = self._grammar, self._words, 0
        while at < len(words):
            opening = at
            while at < len(words):
                if lead_in := grammar.patterns.lead_in.match(keys(words[at : at + 8])):
                    at += lead_in[0].count(" ")
                elif (
                    self._separates(at)
                    or words[at].key in grammar.openers
                    or words[at].key.isdigit()
                ):
                    at += 1
                else:
                    break
            if at < len(words):
                yield opening, at
            while at < len(words) and not self._separates(at):
                at += 1

    def _separates(self, at: int) -> bool:
        word = self._words[at]
        return word.key in self._grammar.words.joiners or (word.is_mark and len(word.key) != 2)

    def _window(self, at: int) -> tuple[str, list[int]]:
        """The keys from word `at` on with adverbs left out, and where each one stands."""
        ahead = range(at, min(at + _WINDOW, len(self._words)))
        kept = [i for i in ahead if self._words[i].key not in self._grammar.words.adverbs]
        return keys([self._words[i] for i in kept]), kept

    def _match(
        self, about: str, at: int, subject: str = ""
    ) -> Iterator[tuple[Pattern, list[Span]]]:
        """The rules that match at word `at`, with `subject` put back, and their objects."""
        window, places = self._window(at)
        for rule in self._grammar.rules:
            if about in rule.about.split() and (match := rule.says.match(subject + window)):
                used = match[0].count(" ") - subject.count(" ")
                if used < 1 and rule.object != "job":
                    continue
                start = places[used - 1] + 1 if used > 0 else at
                while self._objects[start].key in self._grammar.words.adverbs:
                    start += 1
                if spans := self._objects.read(rule.object, start):
                    yield rule, spans

    def _clause(self, opening: int, at: int, mine: bool) -> Iterator[StatedFact]:
        """The claims of one clause. If the last one was `mine`, this one may leave "I" out."""
        subject, found = None, next(self._match("speaker", at), None)
        if not found and opening == 0:
            found = self._apposition()
        if not found and (mine or opening == 0):
            matches = (
                m for each in self._grammar.subjects for m in self._match("speaker", at, each)
            )
            found = next((match for match in matches if mine or match[0].bare), None)
        if not found and (name := self._subject(at)):
            subject = self._text(name)
            found = next(self._match("other", name[1] + (self._objects[name[1]].key == ",")), None)
        if not found or self._is_hedged(at):
            return
        rule, spans = found
        if not self._is_whole(rule, spans):
            return
        end = next((i for i in range(spans[-1][1], len(self._words)) if self._ends(i)), None)
        clause = self._words[opening:end]
        if (end is not None and self._words[end].key == "?") or not self._lasts(rule, clause, at):
            return
        since = self._since(rule, clause)
        if rule.planned != bool(since and since > self._said_at):
            return
        favourite = rule.says.match(self._window(at)[0])
        matter = favourite.groupdict().get("matter") if favourite else None
        for _ in range(3):  # "a nurse at Mercy, based in Lyon"
            for span in spans:
                if len(text := self._text(span)) <= _LONGEST_OBJECT:
                    yield StatedFact(
                        subject, rule.predicate, text, self._quote, since, rule.ended, matter
                    )
            if not (found := self._sequel(rule, spans)) or not self._is_whole(*found):
                break
            if not rule.leads and not {rule.predicate, found[0].predicate} <= _JOB:
                since = None
            rule, spans = found

    def _sequel(self, rule: Pattern, spans: list[Span]) -> tuple[Pattern, list[Span]] | None:
        """The rule that goes on from the last object of `rule`, as "to Vitest" does from "Jest"."""
        topics = (rule.leads,) if rule.ended else (rule.leads, rule.predicate)
        return next(
            (m for about in topics if about for m in self._match(about, spans[-1][1])), None
        )

    def _is_whole(self, rule: Pattern, spans: list[Span]) -> bool:
        """Whether an ending is of the whole fact, with nothing after it to narrow it."""
        if not rule.ended or rule.object == "taste":
            return True
        if rule.leads and self._objects.is_exchanged(spans[-1][1]):
            return True
        return self._objects.is_complete(spans[-1]) or bool(self._sequel(rule, spans))

    def _apposition(self) -> tuple[Pattern, list[Span]] | None:
        """The occupation in "As a nurse, I work nights"."""
        for rule, spans in self._match("opening", 0):
            if self._patterns.myself.match(keys(self._words[spans[-1][1] :][:4])):
                return rule, spans
        return None

    def _ends(self, at: int) -> bool:
        dated = self._patterns.since.match(keys(self._words[at : at + 3]))
        in_date = self._words[at].key == "," and self._words[at - 1].key[:1].isdigit()
        return self._separates(at) and not dated and not in_date

    def _subject(self, at: int) -> Span | None:
        """The third party who opens a clause: "Marta", or "my sister Eva"."""
        tie = self._tie(at)
        name = tie[1] if tie else self._objects.person(at)
        if not name or keys(self._words[name[0] : name[1]]).strip() in self._grammar.words.tools:
            return None
        return name

    def _is_hedged(self, at: int) -> bool:
        """Whether an "if" or a "she said" earlier in the sentence still governs word `at`."""
        before = keys(self._words[:at])
        if self._patterns.unreal.search(before):
            return True
        return bool(self._patterns.hedge.search(self._patterns.contrast.split(before)[-1]))

    def _lasts(self, rule: Pattern, clause: list[Word], at: int) -> bool:
        grammar, said = self._grammar, keys(clause)
        if rule.planned:
            return not grammar.patterns.hedge.search(said)
        if grammar.patterns.doubt.search(said):
            return False
        if rule.object == "taste" and grammar.patterns.unchanged.search(keys(self._words[at:])):
            return False
        if rule.event:
            return rule.ended or not grammar.patterns.undone.search(keys(self._words[at:]))
        if rule.predicate in _MOODS and grammar.patterns.momentary.search(said):
            return False
        return not grammar.patterns.passing.search(said)

    def _since(self, rule: Pattern, clause: list[Word]) -> datetime | None:
        said = keys(clause)
        if rule.planned:
            times = find_schedules(said, self._said_at, self._grammar.language)
            start = next((found.value.at for found in times if not found.value.every), None)
            return start and start.replace(hour=0, minute=0, second=0, microsecond=0)
        if not rule.event:
            if not (marker := self._patterns.since.search(said)):
                return None
            length, as_date = self._grammar.duration
            said = re.sub(length, as_date, said[marker.start() :])
        period = find_period(said, self._said_at, None if rule.event else "back")
        return period.start if period else None

    def _kin(self) -> Iterator[StatedFact]:
        """The people and pets whom the speaker names as theirs."""
        grammar = self._grammar
        if not any(word.key.removesuffix("'s") in grammar.kin for word in self._words):
            return
        ties = [(at, self._tie(at)) for at in range(len(self._words))]
        for _, at in self._clauses():
            if name := self._objects.person(at):
                match = grammar.patterns.is_my.match(keys(self._words[name[1] : name[1] + 6]))
                if match and match["kin"] in grammar.kin and not self._quote.endswith("?"):
                    ties.append((at, (grammar.kin[match["kin"]], name)))
        for at, tie in ties:
            if tie and not grammar.patterns.unreal.search(keys(self._words[:at])):
                yield StatedFact(None, tie[0], self._text(tie[1]), self._quote)

    def _tie(self, at: int) -> tuple[str, Span] | None:
        """The tie and the name in "my sister Eva" or "my dog is called Rex", from word `at`."""
        grammar = self._grammar
        match = grammar.patterns.kinship.match(keys(self._words[at : at + 7]))
        if not match or match["kin"] not in grammar.kin:
            return None
        at += match[0].count(" ")
        if named := grammar.patterns.named.match(keys(self._words[at : at + 4])):
            at += named[0].count(" ")
            is_sure = grammar.patterns.naming.search(match[0] + named[0])
            if is_sure and (name := self._objects.name(at)) and not self._quote.endswith("?"):
                return grammar.kin[match["kin"]], name
        elif match[0].endswith("'s "):
            return None
        elif grammar.patterns.copula.match(keys(self._words[at : at + 1])):
            stated = not (self._quote.endswith("?") or self._is_hedged(at))
            name = self._objects.sole_person(at + 1) if stated else None
            return name and (grammar.kin[match["kin"]], name)
        comma = self._objects[at].key == ","
        name = self._objects.person(at + comma, owner=True)
        # Without a second comma the name may be the listener's: "I miss my dog, Ana".
        if not name or (comma and self._objects[name[1]].key != ","):
            return None
        return grammar.kin[match["kin"]], name

    def _text(self, span: Span) -> str:
        words = self._words[span[0] : span[1]]
        if words[0].key == QUOTED:
            return words[0].text.strip(" .,!")
        text = self._sentence.written(words)
        return text[:-2] if words[-1].key.endswith("'s") and self._is_owner(span) else text

    def _is_owner(self, span: Span) -> bool:
        """Whether the name is a possessive, as in "my son Leo's school" but not "at Macy's"."""
        return any(
            word.key in self._grammar.kin for word in self._words[max(span[0] - 2, 0) : span[0]]
        )
