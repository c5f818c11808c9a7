"""The languages that search stems, and which of them some words are in.

These are for search alone. The rules for facts, times and intents read those of `lexicon.py`.
"""

import tomllib
import unicodedata
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from evoca.language.lexicon import DEFAULT, languages
from evoca.language.terms import base_forms, fold, is_unspaced, snowball_stem

LATIN = "LATIN"
ENOUGH_CLUES = 2


@dataclass(frozen=True, eq=False)
class SearchLanguage:
    """One entry of `snowball.toml`. Its stop words are there with and without their accents."""

    code: str
    stemmer: str
    stop_words: frozenset[str]
    letters: frozenset[str]
    endings: tuple[str, ...]
    respell: Mapping[str, str]
    forms: Mapping[str, str]


class Detected(NamedTuple):
    """The languages that some words may be in. In doubt, their script's usual one comes first."""

    languages: tuple[SearchLanguage, ...]
    is_certain: bool


@cache
def search_languages() -> dict[str, SearchLanguage]:
    """Every language, by its code."""
    ruled, found = {language.code: language for language in languages()}, {}
    for code, entry in _file()["languages"].items():
        written = unicodedata.normalize("NFKC", entry.get("stop_words", ""))
        stop_words = frozenset(f"{written} {fold(written)}".split())
        found[code] = SearchLanguage(
            code,
            entry["stemmer"],
            stop_words | ruled[code].stop_words if code in ruled else stop_words,
            frozenset(entry.get("letters", "")),
            tuple(entry.get("endings", "").split()),
            entry.get("respell", {}),
            base_forms(ruled[code]) if code in ruled else {},
        )
    return found


@cache
def homographs() -> frozenset[str]:
    """The stop words that mean something in another language, such as "war" and "son"."""
    return frozenset(_file()["homographs"].split())


@cache
def written_in(script: str) -> tuple[SearchLanguage, ...]:
    """The languages of a script, the usual one first. One with none is read as English is."""
    known = search_languages()
    found = [
        each
        for each in known.values()
        if script in (_script(min(each.stop_words)[0]), _script(max(each.stop_words)[0]))
    ]
    return tuple(found) or (known[DEFAULT],)


def by_script(found: list[str]) -> Mapping[str, list[str]]:
    """The words of each script, so that a Russian text's English words are read as English."""
    if "".join(found).isascii():
        return {LATIN: found}
    groups = defaultdict(list)
    for word in found:
        groups[_script(word[0])].append(word)
    return groups


def detect_among(found: list[str], script: str) -> Detected:
    """What the stop words, letters and endings of these words, all of one script, point to."""
    usual, *others = written_in(script)
    if not others:
        return Detected((usual,), True)
    present = set(found)
    common = present & usual.stop_words
    foreign, shared = _stop_words_of_others(script)
    is_usual = not common <= shared
    clues = present & foreign
    # Most texts end here: the stop words leave no other language a chance.
    if is_usual and len(common) > ENOUGH_CLUES * (len(clues) + 1):
        return Detected((usual,), True)
    letters, doubtful = set("".join(present)), present & homographs() - common
    spelled = [word for word in present if len(word) > 5 and word.endswith(_endings())]
    if not clues and "".join(letters).isascii() and (is_usual or not spelled):
        return Detected((usual,), is_usual)
    to_beat = len(common) + len(letters & usual.letters)
    scores: dict[SearchLanguage, tuple[float, float]] = {}
    for each in others:
        own = len(clues & each.stop_words) + min(len(letters & each.letters), ENOUGH_CLUES)
        if own := own + bool(spelled and any(word.endswith(each.endings) for word in spelled)):
            both, weak = len(common & each.stop_words), len(doubtful & each.stop_words)
            scores[each] = (own + both + weak / 2, own + (both + weak) / 2)
    score, evidence = best = max(scores.values(), default=(0.0, 0.0))
    if score < to_beat or (score == to_beat and is_usual):
        return Detected((usual,), is_usual)
    leaders = tuple(each for each in scores if scores[each] == best)
    if evidence >= ENOUGH_CLUES and score > to_beat:
        return Detected(leaders, True)
    return Detected((usual, *leaders), False)


def roots(word: str, language: SearchLanguage) -> tuple[str, ...]:
    """The folded stems of `word` without its accents and with them, since people type both."""
    bare = fold(word)
    if bare in language.forms or language.code == DEFAULT:
        word = bare = language.forms.get(bare, bare)
    if word.isascii() and not language.respell:
        return (fold(snowball_stem(word, language.stemmer) or word),)
    found = []
    for spelling in dict.fromkeys((bare, word)):
        ending = next(filter(spelling.endswith, language.respell), None)
        regular = spelling.removesuffix(ending) + language.respell[ending] if ending else spelling
        found.append(fold(snowball_stem(regular, language.stemmer) or regular))
    return tuple(dict.fromkeys(found))


@cache
def _script(letter: str) -> str:
    if letter.isascii() or not letter.isalpha() or is_unspaced(letter):
        return LATIN
    return unicodedata.name(letter, LATIN).partition(" ")[0]


@cache
def _stop_words_of_others(script: str) -> tuple[frozenset[str], frozenset[str]]:
    """Those that speak against the script's usual language, and those that cannot speak for it."""
    usual, *others = written_in(script)
    theirs = frozenset[str]().union(*(each.stop_words for each in others))
    return theirs - usual.stop_words - homographs(), theirs | homographs()


@cache
def _endings() -> tuple[str, ...]:
    return tuple(ending for each in search_languages().values() for ending in each.endings)


@cache
def _file() -> Mapping[str, Any]:
    return tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
