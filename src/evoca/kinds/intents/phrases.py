"""Whether a text mentions a phrase: whole words, in order, in any case, accent or inflection."""

import re
import unicodedata
from collections.abc import Collection, Sequence
from functools import cache, cached_property, lru_cache
from typing import NamedTuple

from evoca.kinds.intents.vocabulary import listed, table
from evoca.text.languages import Language, languages
from evoca.text.terms import MAX_WORD, fold, is_unspaced, stem, words

_LONGEST_GAP = 3
"""The stop words that may stand where a phrase has some: "cancel *all of my* orders"."""

_THOUSANDS = re.compile(r"(?<![\d.,])\d{1,3}(?:([.,' ])\d{3})(?:\1\d{3})*(?!\d)")
_VERSIONED = re.compile(r"(?<=\+\+)(?=\d)")
_JOINERS = frozenset("-‐‑.'’_")
_BREAK = re.compile(r"[!?;,。、]|[.:]\s|\n\s*\n")
# Alphabets that belong to none of our languages, each with the stemmer of its commonest one.
_SCRIPTS = {
    script: Language(stemmer, stemmer, frozenset())
    for script, stemmer in (
        ("CYRILLIC", "russian"),
        ("GREEK", "greek"),
        ("ARABIC", "arabic"),
        ("DEVANAGARI", "hindi"),
    )
}


class _Token(NamedTuple):
    word: str
    gap: str
    """What stands between it and the word before."""


class _Step(NamedTuple):
    """One word that a phrase needs."""

    word: str
    is_name: bool
    loose: bool
    """Stop words or punctuation may come before it."""


class Text:
    """A turn's text, ready to be searched for phrases."""

    def __init__(self, raw: str) -> None:
        self.raw = raw
        self.tokens = _tokens(raw)

    @cached_property
    def places(self) -> dict[str, list[int]]:
        """Each key under which a phrase in this text could be filed, with where it stands."""
        spots: dict[str, list[int]] = {}
        for place, token in enumerate(self.tokens):
            spots.setdefault(token.word, []).append(place)
            if joined := self.joined(place):
                spots.setdefault(joined, []).append(place)
        places: dict[str, list[int]] = {}
        for word, found in spots.items():
            for key in _keys(word):
                places.setdefault(key, []).extend(found)
        return places

    @cached_property
    def spoken(self) -> list[Language]:
        """The languages that it may be in: those with the most stop words in it."""
        counts = {
            language: sum(token.word in language.stop_words for token in self.tokens)
            for language in languages()
        }
        return [language for language, count in counts.items() if count == max(counts.values())]

    def joined(self, place: int) -> str | None:
        """The two words at `place` as one, if they are written like `e-mail` or `Node.js`."""
        pair = self.tokens[place : place + 2]
        if (
            len(pair) == 2
            and pair[1].gap in _JOINERS
            and not _is_number(pair[0].word, pair[1].word)
        ):
            return pair[0].word + pair[1].word
        return None


class Phrase:
    """Words to look out for. `language` is that of the sentence they came from, if any."""

    def __init__(self, text: str, language: str | None = None) -> None:
        self._text = text
        self._known = [each for each in languages() if each.code == language]
        self._steps = _steps(text)
        self._orders = [self._steps, *_swapped(text)]

    def anchors(self) -> list[set[str]]:
        """For each word, keys of which every text that mentions the phrase has one."""
        found: dict[str, set[str]] = {}
        for steps in self._orders:
            spelt = [step.word for step in steps]
            for place, word in enumerate(spelt):
                pairs = ("".join(spelt[max(start, 0) : start + 2]) for start in (place - 1, place))
                found.setdefault(word, set()).update(*map(_keys, {word, *pairs}))
        return [found[step.word] for step in self._steps]

    def is_in(self, text: Text) -> bool:
        """Whether `text` mentions it."""
        # Only their capitals tell "IT" and "US" from the commonest of words.
        if self._text.isupper() and fold(self._text) in _stop_words():
            return re.search(rf"\b{re.escape(self._text)}\b", text.raw) is not None
        spoken = self._known or text.spoken
        for steps in self._orders:
            first = _keys(steps[0].word) | _keys("".join(step.word for step in steps[:2]))
            for start in {place for key in first for place in text.places.get(key, ())}:
                dotted = text.tokens[start].gap.endswith(".") or not self._text.startswith(".")
                if dotted and _follows(steps, text, start, spoken):
                    return True
        return False


def _follows(steps: Sequence[_Step], text: Text, place: int, spoken: Collection[Language]) -> bool:
    """Whether `steps` stand in `text` from `place` on. Either may write two words as one."""
    step, word = steps[0], text.tokens[place].word
    readings = [(step.word, 1, word, 1)]
    if joined := text.joined(place):
        readings.append((step.word, 1, joined, 2))
    if len(steps) > 1 and not _is_number(step.word, steps[1].word):
        readings.append((step.word + steps[1].word, 2, word, 1))
    for wanted, taken, found, width in readings:
        if _same(wanted, found, step.is_name, spoken):
            rest = steps[taken:]
            if not rest or any(
                _follows(rest, text, later, spoken) for later in _next(text, place + width, rest[0])
            ):
                return True
    return False


def _next(text: Text, place: int, step: _Step) -> list[int]:
    """Where `step` may stand, if the word before it ends at `place`."""
    skippable = _stop_words() if step.loose else frozenset()
    if step.word.isdigit():
        skippable |= listed("number_marks")
    places: list[int] = []
    for later, token in enumerate(text.tokens[place : place + _LONGEST_GAP + 1], place):
        abbreviated = text.tokens[later - 1].word in listed("number_marks") | listed("titles")
        if _BREAK.search(token.gap) and not (step.loose or abbreviated):
            break
        places.append(later)
        if token.word not in skippable:
            break
    return places


def _same(wanted: str, found: str, is_name: bool, spoken: Collection[Language]) -> bool:
    if wanted == found:
        return True
    if found in _stop_words():  # "cans" is not in "I can"
        return False
    return any(
        _singulars(wanted, language) & _singulars(found, language)
        # Other stemmers than English's would take Marta for martes.
        or (stem(wanted, language) == stem(found, language) and not (is_name and ours))
        for language in _stemmers(wanted)
        if not (ours := language in languages()[1:]) or language in spoken
    )


@lru_cache(maxsize=50_000)
def _keys(word: str) -> frozenset[str]:
    """Two words that can count as the same share one of these."""
    keys = {word[:MAX_WORD]}
    for language in _stemmers(word):
        keys |= {stem(word, language), *_singulars(word, language)}
    return frozenset(keys)


def _stemmers(word: str) -> Sequence[Language]:
    if not word[-1].isalpha() or is_unspaced(word) or len(word) > MAX_WORD:
        return ()
    script = unicodedata.name(word[0], "").partition(" ")[0]
    return [_SCRIPTS[script]] if script in _SCRIPTS else languages()


def _singulars(word: str, language: Language) -> set[str]:
    endings = table(language)["plurals"] if language in languages() else {}
    found = {word.removesuffix(end) + new for end, new in endings.items() if word.endswith(end)}
    return {word, *(singular for singular in found if len(singular) > 2)}


def _tokens(text: str) -> list[_Token]:
    """The words of `text`. In a script with no spaces, each character is one."""
    plain = _THOUSANDS.sub(lambda match: match[0].replace(match[1], ""), fold(text))
    plain = fold(_VERSIONED.sub(" ", plain))
    tokens, end = [], 0
    for word in words(plain):
        start = max(plain.find(word, end), end)
        gap, end = plain[end:start], start + len(word)
        if is_unspaced(word):
            tokens += [_Token(sign, "" if place else gap) for place, sign in enumerate(word)]
        else:
            tokens.append(_Token(word, gap))
    return tokens


def _steps(phrase: str) -> list[_Step]:
    tokens = _tokens(phrase)
    names = {word for part in phrase.split() if not part.islower() for word in words(part)}
    steps: list[_Step] = []
    loose = False
    for place, (word, gap) in enumerate(tokens):
        inner = 0 < place < len(tokens) - 1
        if inner and word in listed("number_marks") and tokens[-1].word.isdigit():
            continue
        negation = word in listed("negations")
        if inner and word in _stop_words() and gap != "-" and not negation:
            loose = True
        else:
            steps.append(_Step(word, word in names, loose or _BREAK.search(gap) is not None))
            loose = False
    return steps


def _swapped(phrase: str) -> list[list[_Step]]:
    """Other orders of the same words: "price of oil" is also "oil price"."""
    halves = (re.split(table(language)["parts"]["swap"], phrase) for language in languages())
    orders = [_steps(f"{pair[1]} {pair[0]}") for pair in halves if len(pair) == 2]
    needed = sorted(step.word for step in _steps(phrase)) if orders else []
    return [steps for steps in orders if sorted(step.word for step in steps) == needed]


def _is_number(*parts: str) -> bool:
    return all(part.isdigit() for part in parts)


@cache
def _stop_words() -> frozenset[str]:
    return frozenset().union(*(language.stop_words for language in languages()))
