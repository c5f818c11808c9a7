"""Tell whether a turn mentions a phrase, and whether two spellings name one sender or event.

A phrase is matched as whole words, in order, in any case, accent or inflection.

So "price of oil" matches "oil prices" and "GPT-4" matches "gpt4", while "IT" does not match "it
is", nor "C++" "C#". Stemming also joins some unrelated words, such as puerto and puerta.
"""

import re
import unicodedata
from collections.abc import Sequence
from functools import cache, cached_property, lru_cache
from typing import NamedTuple

from evoca.language import lexicon
from evoca.language.lexicon import GENERAL, Language, all_stop_words, languages, listed, table
from evoca.language.terms import MAX_WORD, fold, is_unspaced, stem, words

_MORE_SLACK = 2
"""The further stop words that may stand where a phrase has one: "cancel *all of my* orders"."""

_THOUSANDS = re.compile(r"(?<!\d)(?<!\d[.,])\d{1,3}(?:([.,'])\d{3})(?:\1\d{3})*(?!\d)")
_PARTING = re.compile(r"(?<=\+\+)(?=\d)|[ºª™]")
"""Where words part in `C++17` and `Nº7`, though folding and splitting would not see it."""

_ADDRESSED = re.compile(r"([^<]*)<([^<>]+)>\s*")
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
    slack: int
    """How many stop words may come before it. With any, so may punctuation."""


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
    def spoken(self) -> tuple[Language, ...]:
        """The languages that it may be in: those with the most stop words in it."""
        return lexicon.candidates([token.word for token in self.tokens])

    def joined(self, place: int) -> str | None:
        """The two words at `place` as one, if they are written like `e-mail` or `21 719`."""
        if place + 1 >= len(self.tokens):
            return None
        first, (second, gap) = self.tokens[place].word, self.tokens[place + 1]
        if first.isdigit() and second.isdigit():
            return first + second if gap == " " and len(second) == 3 else None
        return first + second if gap in _JOINERS else None


class Phrase:
    """Words to look out for. `language` is that of the sentence they came from, if any."""

    def __init__(self, text: str, language: str | None = None) -> None:
        self._text = text
        self._known = tuple(each for each in languages() if each.code == language)
        self._steps = _steps(text)
        self._dotted = text.startswith(".") and text[1:2].isalpha()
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
        if self._text.isupper() and fold(self._text) in all_stop_words():
            return re.search(rf"\b{re.escape(self._text)}\b", text.raw) is not None
        spoken = self._known or text.spoken
        for steps in self._orders:
            first = _keys(steps[0].word) | _keys("".join(step.word for step in steps[:2]))
            for start in {place for key in first for place in text.places.get(key, ())}:
                if self._dotted and not text.tokens[start].gap.endswith("."):  # .NET is not net
                    continue
                if _follows(steps, text, start, spoken):
                    return True
        return False


def sender_key(name: str) -> str:
    """`name` without case, accents or a title."""
    parts = [part.strip(".,\"'@") or part for part in fold(name).split()]
    if len(parts) > 1 and parts[0] in _titles():
        del parts[0]
    key = " ".join(parts)
    return roles().get(key, key)


def speaker_keys(speaker: str) -> set[str]:
    """The key of each sender that `speaker` is.

    `Ana Ruiz <ana@example.com>` is Ana, Ana Ruiz and ana@example.com. She is not Ruiz or Anabel.
    """
    addressed = _ADDRESSED.fullmatch(speaker)
    name, *address = addressed.groups() if addressed else (speaker,)
    parts = name.split()
    beginnings = (" ".join(parts[:length]) for length in range(1, len(parts) + 1))
    return set(map(sender_key, (speaker, *address, *beginnings)))


def event_key(name: str) -> str:
    """The same for `deploy.finished`, `deploy_finished` and `Deploy finished`."""
    return " ".join(words(name)) or name.strip()


@cache
def roles() -> dict[str, str]:
    """Each name of a role, such as `cliente`, with the one that stands for them all."""
    rows = (row for each in languages() for row in table("intents", each)["roles"].items())
    return {name: role for role, names in rows for name in names.split()}


def _follows(steps: Sequence[_Step], text: Text, start: int, spoken: tuple[Language, ...]) -> bool:
    """Whether `steps` stand in `text` from `start` on. Either may write two words as one."""
    reached: list[set[int]] = [{start}, *(set() for _ in steps)]
    for number, step in enumerate(steps):
        for place in reached[number]:
            word = text.tokens[place].word
            readings = [(step.word, 1, word, 1)]
            if joined := text.joined(place):
                readings.append((step.word, 1, joined, 2))
            if (following := steps[number + 1 : number + 2]) and not word.isdigit():
                readings.append((step.word + following[0].word, 2, word, 1))
            for wanted, taken, found, width in readings:
                if _same(wanted, found, step.is_name, spoken):
                    if number + taken == len(steps):
                        return True
                    onward = _next(text, place + width, steps[number + taken])
                    reached[number + taken].update(onward)
    return False


def _next(text: Text, place: int, step: _Step) -> list[int]:
    """Where `step` may stand, if the word before it ends at `place`."""
    places: list[int] = []
    within_reach = text.tokens[place : place + step.slack + _MORE_SLACK + 1]
    for later, (word, gap) in enumerate(within_reach, place):
        if not step.slack and _BREAK.search(gap):
            before = text.tokens[later - 1].word
            if before not in listed("intents", "number_marks") and before not in _titles():
                break
        places.append(later)
        is_mark = step.word.isdigit() and word in listed("intents", "number_marks")
        if not (is_mark or (step.slack and word in all_stop_words())):
            break
    return places


@lru_cache(maxsize=10_000)
def _same(wanted: str, found: str, is_name: bool, spoken: tuple[Language, ...]) -> bool:
    if wanted == found:
        return True
    if any(found in language.stop_words for language in spoken):  # "cans" is not in "I can"
        return False
    for language in _stemmers(wanted):
        # The default stemmer is mild. Others would take "care" for "car", and Marta for martes.
        is_bold = language in languages()[1:]
        if is_bold and language not in spoken:
            continue
        if _singulars(wanted, language) & _singulars(found, language):
            return True
        if stem(wanted, language) == stem(found, language) and not (is_bold and is_name):
            return True
    return False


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
    endings = table("intents", language)["plurals"] if language in languages() else {}
    found = {word.removesuffix(end) + new for end, new in endings.items() if word.endswith(end)}
    return {word, *(singular for singular in found if len(singular) > 2)}


def _tokens(text: str) -> list[_Token]:
    """The words of `text`. In a script with no spaces, each character is one."""
    parted = fold(_PARTING.sub(" ", text))
    plain = _THOUSANDS.sub(lambda match: match[0].replace(match[1], ""), parted)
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
    article, _, rest = phrase.partition(" ")
    if article in listed("intents", "articles") and not all_stop_words().issuperset(words(rest)):
        phrase = rest
    tokens = _tokens(phrase)
    names = {word for part in phrase.split() if not part.islower() for word in words(part)}
    steps: list[_Step] = []
    slack = 0
    for place, (word, gap) in enumerate(tokens):
        is_inner = 0 < place < len(tokens) - 1
        slack += _BREAK.search(gap) is not None
        is_mark = is_inner and word in listed("intents", "number_marks")
        if is_mark and tokens[place + 1].word.isdigit():
            continue
        is_name = word in names and len(word) > 2
        matters = gap == "-" or is_name or word in listed("intents", "negations")
        if is_inner and word in all_stop_words() and not matters:
            slack += 1
        else:
            steps.append(_Step(word, word in names, slack))
            slack = 0
    return steps


def _swapped(phrase: str) -> list[list[_Step]]:
    """Other orders of the same words: "price of oil" is also "oil price"."""
    halves = (
        re.split(table("intents", language)["parts"]["swap"], phrase) for language in languages()
    )
    orders = [_steps(f"{pair[1]} {pair[0]}") for pair in halves if len(pair) == 2]
    needed = sorted(step.word for step in _steps(phrase)) if orders else []
    return [steps for steps in orders if sorted(step.word for step in steps) == needed]


@cache
def _titles() -> frozenset[str]:
    return listed("intents", "titles").union(map(fold, listed(GENERAL, "titles")))
