"""Fold text, split it into words, and stem them as the English and Spanish rules read them.

`keywords.py` builds the index's terms on these, in every language that has a stemmer.
"""

import re
import unicodedata
from functools import cache, lru_cache
from typing import TypeAlias

from evoca.language.lexicon import DEFAULT, GENERAL, Language, detect, languages, listed, table

try:
    from Stemmer import Stemmer
except ImportError:  # PyStemmer has no build for the newest Python; these are the same algorithms
    from snowballstemmer import stemmer as Stemmer

Term: TypeAlias = tuple[str, ...]
"""One word of a query: each term under which the index may hold it."""

MAX_WORD = 48

_ACCENTS = re.compile("[\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u00ad\u200b-\u200d\ufe0f]")
# Letters that Unicode does not take apart into a base and an accent.
_LETTERS = str.maketrans(
    {"ł": "l", "ø": "o", "đ": "d", "ð": "d", "ı": "i", "ħ": "h", "æ": "ae", "œ": "oe", "þ": "th"}
)
# Scripts with no spaces between words (Thai, Lao, Khmer, kana, Han), and Hangul with its suffixes.
_UNSPACED = (
    "\u0e00-\u0eff\u1780-\u17ff\u3041-\u30fa\u30fc\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003ffff"
)
_ASCII_WORD = re.compile(r"[a-z0-9]+(?:(?:\+\+|(?<=\b[a-z])#)(?![a-z0-9]))?")
# Most runs of the command never need these two, so they are compiled at their first use.
_WORD = (
    rf"[{_UNSPACED}]+"
    rf"|(?:[^\W_{_UNSPACED}]|[\u0900-\u0963\u0966-\u0dff])+(?:(?:\+\+|(?<=\b[a-z])#)(?![a-z0-9]))?"
    r"|[\u2600-\u27bf\U0001f300-\U0001faff]"
)
_UNSPACED_RUN = f"[{_UNSPACED}]"


def fold(text: str) -> str:
    """`text` without case or accents: `Łódź` and `lodz` fold alike, as do `ß` and `ss`."""
    if text.isascii():
        return text.lower()
    bare = _ACCENTS.sub("", unicodedata.normalize("NFKD", text).casefold())
    return unicodedata.normalize("NFC", bare.translate(_LETTERS))


def words(text: str) -> list[str]:
    """The folded words of `text`. A run of a script that has no spaces is one word."""
    return _split(fold(text))


def search_words(text: str) -> list[str]:
    """As `words`, but a contraction gives the same with or without its apostrophe."""
    return _with_apostrophes(words(text))


def accented_words(text: str) -> list[str]:
    """As `search_words`, but with the accents that stemmers read."""
    if not text.isascii():
        text = _ACCENTS.sub("", unicodedata.normalize("NFKC", text).lower())
    return _with_apostrophes(_split(text.lower()))


def _split(text: str) -> list[str]:
    return _ASCII_WORD.findall(text) if text.isascii() else re.findall(_WORD, text)


def _with_apostrophes(found: list[str]) -> list[str]:
    known = contractions()
    if known.keys().isdisjoint(found):
        return found
    return [part for word in found for part in known.get(word, word).split("'")]


@cache
def contractions(language: Language | None = None) -> dict[str, str]:
    """`whats` to `what's`, in `language` or else in any."""
    return {
        bare: full
        for each in ([language] if language else languages())
        for full in table(GENERAL, each)["contractions"]
        if (bare := full.replace("'", "")) not in listed(GENERAL, "not_contractions", each)
    }


def is_unspaced(word: str) -> bool:
    """Whether `word` is a run of a script, such as Chinese, that does not mark where words end."""
    return not word.isascii() and re.match(_UNSPACED_RUN, word) is not None


@lru_cache(maxsize=100_000)
def stem(word: str, language: Language) -> str:
    """The term for a folded word. It names its language, so Spanish `care` is not English `car`."""
    root = snowball_stem(word, language.stemmer)
    return root if language.code == DEFAULT else f"{language.code}:{root}"


def snowball_stem(word: str, stemmer: str) -> str:
    """What the Snowball algorithm of that name leaves of `word`."""
    # A stemmer is not thread-safe, and making one costs less than a lock would.
    root: str = Stemmer(stemmer).stemWord(word[:MAX_WORD])
    return root


def text_terms(text: str) -> list[str]:
    """One stem for each content word of `text`. Stored keys are made of these."""
    found = search_words(text)
    language = detect(found)
    terms: list[str] = []
    for word in [word for word in found if word not in language.stop_words] or found:
        if word.isascii() or not is_unspaced(word):
            terms.append(_term(word, language))
        else:
            terms += [*word, *character_pairs(word)]
    return terms


@lru_cache(maxsize=100_000)
def _term(word: str, language: Language) -> str:
    return stem(base_forms(language).get(word, word), language)


@cache
def base_forms(language: Language) -> dict[str, str]:
    """`went` to `go`: what a stemmer cannot know."""
    groups = [group.split() for group in table(GENERAL, language)["forms"].split(",")]
    return {form: base for base, *forms in groups for form in forms}


def character_pairs(run: str) -> list[str]:
    """Each two neighbouring characters."""
    return [run[i : i + 2] for i in range(len(run) - 1)]
