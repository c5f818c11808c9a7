"""Standing statements: the sentences of a turn that will still matter in a later session.

`shapes.py` judges one sentence. This module chooses the sentences that are the speaker's own, and
keeps each with the one that it leans on.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

from evoca.base.private import MARK
from evoca.language.commitments import commitments
from evoca.language.lexicon import Language, languages, pattern
from evoca.language.prose import Sentence, keys, own_sentences
from evoca.language.shapes import TOPIC, chances, shape, spell
from evoca.language.terms import text_terms, words

Category: TypeAlias = Literal["rule", "constraint", "preference", "detail", "finding"]

LONGEST = 400
"""The most characters in a statement."""

_WORTH: dict[Category, int] = {"constraint": 100, "rule": 95, "preference": 70, "detail": 65}
"""The importance of a statement that is certainly of this category."""
_KEPT = 0.4
"""A sentence is kept if it is this likely to be a statement."""
_KEPT_IN_QUESTION = 0.8
"""The same for the words before a question, which mostly serve that question alone."""
_FEWEST_WHOLE = 3
"""Fewer words than this before a redaction, as in "I love …", say nothing without it."""
_BINDING = 0.47
"""It is a rule or a constraint, and so in every context, if it is this likely to be either."""
_DOCUMENT = 300
"""The fewest characters of prose in which a pasted text is looked for by its voice."""


@dataclass(frozen=True, slots=True)
class Said:
    """A standing statement, in the speaker's words."""

    text: str
    """One or more whole sentences, verbatim."""
    category: Category
    importance: int
    """From 0 to 100: how likely a later prompt is to need it."""
    leans: bool = False
    """Whether the first line of `text` is a sentence of an earlier turn."""


@dataclass(frozen=True, slots=True)
class _Judged:
    """A sentence, and the statement that it makes alone, if any."""

    sentence: Sentence
    spelt: str
    language: Language
    said: Said | None

    @property
    def end(self) -> int:
        return self.sentence.start + len(self.sentence.text)

    @property
    def is_antecedent(self) -> bool:
        """Whether it may name what the next sentence is about, which "That's great!" does not."""
        is_remark = self.sentence.text.endswith(("?", "!")) or self.has_class("THIS", "YOU")
        return bool(self.said or self.has_class("KIN") or (_matter(self) and not is_remark))

    @property
    def is_personal(self) -> bool:
        """Whether it speaks of its writer, reports a fault or gives an order."""
        opening = shape(self.spelt.partition(" ")[0] or ".", self.language)
        is_order = opening in ("DO", "KEEP", "VERB", "ALWAYS", "NOT", "do")
        return is_order or self.has_class("I", "ME", "MY", "WE", "FAULT")

    @property
    def is_rule(self) -> bool:
        return self.said is not None and self.said.category == "rule"

    @property
    def narrows(self) -> bool:
        return self.opens("narrowing") and not self.sentence.text.endswith("?")

    def opens(self, *names: str) -> bool:
        return any(pattern(TOPIC, name, self.language).match(self.spelt) for name in names)

    def has_class(self, *names: str) -> bool:
        return any(shape(word, self.language) in names for word in self.spelt.split())


def find_statements(text: str, *before: str) -> list[Said]:
    """The standing statements of one turn. `before` is the speaker's last few, oldest first."""
    judged = _judged(text)
    if before and judged and judged[0].said is None and judged[0].narrows:
        # It is no statement alone, but says more about one that ended the turn before.
        earlier = _judged(before[-1])
        if earlier and (narrowed := earlier[-1].said):
            judged[0] = replace(judged[0], said=replace(narrowed, text=judged[0].sentence.text))
    runs: list[list[_Judged]] = []
    for previous, this in zip([None, *judged], judged, strict=False):
        if runs and runs[-1][-1] is previous and _continues(runs[-1], this):
            runs[-1].append(this)
        elif this.said:
            leans = previous and not previous.said and _leans_on(previous, this)
            runs.append([previous, this] if previous and leans else [this])
    found = [_joined(text, run) for run in runs]
    if before and runs and runs[0][0] is judged[0] and judged[0].opens("leaning", "narrowing"):
        found[0] = _with_antecedent(found[0], before)
    return list(dict.fromkeys(found))


def speakers_own(text: str, *, for_a_rule: bool) -> list[Sentence]:
    """The sentences of a turn that were not pasted. A rule cannot be reported speech either."""
    return [each.sentence for each in _judged(text) if not (for_a_rule and each.has_class("SAY"))]


def _judged(text: str) -> list[_Judged]:
    """The speaker's own sentences in a turn, each with its verdict."""
    judged: list[_Judged] = []
    for sentence in own_sentences(text):
        spelt, language = spell(sentence)
        whole = keys(sentence.spelt_out(language))
        if len(judged) > 1 and _holds("pasted", whole):
            judged.clear()
        if _holds("pasting", whole):
            break
        if not _has_a_gap(sentence.text, language):
            judged.append(_Judged(sentence, spelt, language, _verdict(sentence, spelt, language)))
    if _is_document(judged):
        return [each for each in judged if each.has_class("I", "MY") and not each.is_rule]
    return judged


def _has_a_gap(sentence: str, language: Language) -> bool:
    """Whether a redaction took a part of the sentence, and not just an aside before or after it."""
    if len(parts := MARK.split(sentence)) == 1:
        return False
    said = [each for each in map(words, parts) if each]
    if len(said) != 1:
        return True
    if not words(parts[0]):  # what follows an aside begins as a sentence does
        return not "".join(parts).lstrip()[0].isupper()
    return len(said[0]) < _FEWEST_WHOLE or said[0][-1] in language.stop_words


def _holds(name: str, spelt: str) -> bool:
    return any(pattern(TOPIC, name, language).search(spelt) for language in languages())


def _is_document(judged: list[_Judged]) -> bool:
    """Whether a text is long and, like an article, mostly impersonal."""
    is_long = len(judged) > 3 and sum(len(each.sentence.text) for each in judged) >= _DOCUMENT
    return is_long and 2 * sum(each.is_personal for each in judged) <= len(judged)


def _verdict(sentence: Sentence, spelt: str, language: Language) -> Said | None:
    if len(sentence.text) > LONGEST:
        return None
    if pattern("commitments", "request", language).search(spelt) and commitments(sentence.text):
        return None  # a reminder is an intent, which ends when it is done
    needed = _KEPT
    is_question = re.search(r"\?\W*$", sentence.text) is not None
    if is_question and (tag := pattern(TOPIC, "tag", language).search(spelt)):
        spelt, is_question = spelt[: tag.start()].rstrip(" ,"), False
    if is_question and not pattern(TOPIC, "requesting", language).match(spelt):
        asking = pattern(TOPIC, "asking", language).search(spelt)
        spelt, needed = spelt[: asking.start()] if asking else "", _KEPT_IN_QUESTION
    if len(re.findall(r"\w\S*", spelt)) < 2:
        return None
    chance = chances(spelt, language)
    if 1 - chance["none"] < needed:
        return None
    is_binding = chance["rule"] + chance["constraint"] >= max(_BINDING, needed)
    choices: list[Category] = ["rule", "constraint"] if is_binding else ["preference", "detail"]
    importance = round(sum(worth * chance[category] for category, worth in _WORTH.items()))
    return Said(sentence.text, max(choices, key=chance.__getitem__), importance)


def _continues(run: list[_Judged], this: _Judged) -> bool:
    """Whether a sentence says more on the matter of the statement before it."""
    last = run[-1]
    if this.end - run[0].sentence.start > LONGEST or not _touch(last, this):
        return False
    if this.narrows:
        return True
    if this.said is None:
        return False
    if this.opens("leaning"):
        return True
    categories = {each.said and each.said.category for each in (last, this)}
    if categories == {"preference"} and _holds("contrasting", this.spelt):
        return True
    return "detail" not in categories and bool(_matter(last) & _matter(this))


def _matter(judged: _Judged) -> set[str]:
    """The terms of a sentence that belong to no class."""
    unclassed = (
        word
        for word in judged.spelt.split()
        if shape(word, judged.language)[0] == "-" or word[0].isupper()
    )
    return set(text_terms(" ".join(unclassed)))


def _touch(first: _Judged, second: _Judged) -> bool:
    """Whether no more than a paragraph break, and so no code or quotation, lies between the two."""
    return second.sentence.start - first.end <= 4


def _leans_on(previous: _Judged, this: _Judged) -> bool:
    fits = this.end - previous.sentence.start <= LONGEST and _touch(previous, this)
    # Wherever its "it" stands, a sentence about a medicine or an illness must not lose the name.
    is_medical = previous.has_class("DRUG", "ILL") and this.has_class("THIS", "it", "them")
    return fits and (is_medical or (this.opens("leaning") and previous.is_antecedent))


def _joined(text: str, run: list[_Judged]) -> Said:
    """One statement for adjacent sentences, with the category of the one that binds most."""
    said = [each.said for each in run if each.said]
    category = max((each.category for each in said), key=_WORTH.__getitem__)
    importance = max(each.importance for each in said)
    return Said(text[run[0].sentence.start : run[-1].end], category, importance)


def _with_antecedent(said: Said, before: Sequence[str]) -> Said:
    """`said` after the last sentence of `before` that names a relative, or else anything."""
    naming: list[_Judged] = []
    for turn in reversed(before):
        earlier = _judged(turn)
        naming = [each for each in earlier if each.has_class("KIN")] or [
            each for each in earlier if each.is_antecedent and not each.opens("leaning")
        ]
        # Only a turn that itself leans on the one before leads further back.
        if naming or not earlier or not earlier[0].opens("leaning"):
            break
    if not naming or len(text := f"{naming[-1].sentence.text}\n{said.text}") > LONGEST:
        return said
    return replace(said, text=text, leans=True)
