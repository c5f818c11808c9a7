"""The terms under which a text is indexed, and those that a query looks up.

A text is stemmed in its own language, and a term names it, so Spanish `care` is not English `car`.
A query is stemmed in the languages of the records that it searches. A short text may show no
language: it is read as English, and also keeps every other stemmer's stems as guesses, which a
query looks up only if it or a record shows another language.

An identifier gives its whole and its parts.
"""

import re
import string
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from functools import lru_cache
from itertools import chain, filterfalse, repeat
from typing import NamedTuple

from evoca.language.lexicon import DEFAULT
from evoca.language.snowball import (
    Detected,
    SearchLanguage,
    by_script,
    detect_among,
    homographs,
    roots,
    search_languages,
    written_in,
)
from evoca.language.terms import (
    MAX_WORD,
    Term,
    accented_words,
    character_pairs,
    fold,
    is_unspaced,
    words,
)

MAX_GUESSED_WORDS = 6
MIN_GUESS = 4
"""A shorter stem joins too many words to be guessed."""

MAX_IDENTIFIER = 300
MAX_PATH_PARTS = 5

_MARKS = string.punctuation + "“”‘’"
# Most runs of the command never need these, so they are compiled at their first use.
_MAY_BE_ACCENTED = "[\x80-\u1fff\u2c00-\uffff]"
_DIGIT = r"\d"
_JOINED = r"[^\W_]+(?:(?:[-.]|_+|/[._]*)[^\W_]+)*"
_SEPARATOR = "[-./_]+"
_CAMEL_PART = r"[A-Z]{2,}s(?![a-z])|[A-Z]+(?![a-z])\d*|[A-Z]?[a-z]+\d*|\d+"
_CODE = r"([a-z]+)(\d{3,})"
_VERSION_OR_TICKET = r"\d+(?:\.\d+)+|(?<![a-z0-9])[a-z]{2,}-\d+(?![\d.])"
_VERSION_MARK = r"^v(?=\d+\.\d)"
_CAPITALISED = r"(?<=\w )[A-Z]\w+|\b[A-Z]{2,}\b"


class Identifier(tuple[str, ...]):
    """A query's term for the whole of a name in code, a version, a path or an error code."""

    __slots__ = ()


class TextTerms(NamedTuple):
    """What the index keeps of a text."""

    counts: Counter[str]
    length: int
    """Its content words, each counted once however many terms it gives."""

    languages: str
    """The codes of the languages that it is stemmed in, each with a `?` if that is in doubt."""


class _Reading(NamedTuple):
    """What one identifier holds, beside its plain words."""

    parts: tuple[str, ...]
    wholes: tuple[str, ...]
    """Names without their separators, which are stemmed as words are."""

    literals: tuple[str, ...]
    may_be_prose: bool
    """Prose has hyphens too, and "well-known" is no more telling than another word."""


def index_terms(text: str, folded: list[str] | None = None) -> TextTerms:
    """The terms of `text`. `folded` is its `search_words`, if the caller has them."""
    found = folded
    if found is None or (not text.isascii() and re.search(_MAY_BE_ACCENTED, text)):
        found = accented_words(text)
    terms: list[str] = []
    length, codes = 0, set()
    groups = _content(found)
    extra: list[str] = []
    for reading in _identifiers(text):
        extra += reading.parts + reading.wholes
        terms += reading.literals
    for script, (detected, content) in groups.items():
        if not "".join(content).isascii():
            for run in filter(is_unspaced, content):
                terms += [*run, *character_pairs(run)]
                length += 2 * len(run) - 1
            content[:] = filterfalse(is_unspaced, content)
        length += len(content)
        first, *rest = detected.languages
        terms += chain.from_iterable(map(_terms, content, repeat(first)))
        for each in rest:
            own = [word for word in content if word not in each.stop_words]
            terms += chain.from_iterable(map(_terms, own, repeat(each)))
        if not detected.is_certain and len(content) <= MAX_GUESSED_WORDS:
            terms += [term for word in content for term in _all_guesses(word, script)]
        doubt = "" if detected.is_certain else "?"
        codes.add(first.code)
        codes.update(each.code + doubt for each in rest)
    english = search_languages()[DEFAULT]
    terms += [_terms(word, english)[0] for word in extra if word not in english.stop_words]
    return TextTerms(Counter(terms), length, " ".join(sorted(codes - {DEFAULT})))


def query_terms(query: str, held: Collection[str] = ("es",)) -> list[Term]:
    """The distinct terms of `query`, for records whose `TextTerms.languages` are among `held`.

    The query is plain text: no character in it is syntax.
    """
    codes, english = set(" ".join(held).split()), search_languages()[DEFAULT]
    found, wholes, parts = accented_words(query), list[Term](), list[str]()
    marked: set[str] = set()
    for reading in _identifiers(query):
        parts += reading.wholes
        marked.update(() if reading.may_be_prose else reading.wholes)
        wholes += [Identifier((literal,)) for literal in reading.literals]
        # "iPhone" and "McDonald" are not asking for a phone or for Donald.
        if len(reading.parts) != 2 or len(reading.parts[0]) > 2 or reading.parts[1].isdigit():
            parts += [part for part in reading.parts if part not in english.stop_words]
    groups, terms = _content(found, query), list[Term]()
    for script, more in by_script(parts).items():
        groups.setdefault(script, (detect_among(more, script), []))[1].extend(more)
    for script, (detected, content) in groups.items():
        tried, guessed = _languages_to_try(script, detected, codes)
        for word in dict.fromkeys(content):
            if is_unspaced(word):
                pieces = [word] if len(word) <= 2 else [*character_pairs(word), *word]
                terms += [(piece,) for piece in pieces]
                continue
            stems = [term for each in (english, *tried) for term in _terms(word, each)]
            # A stemmer may cut a word's base form shorter than it cuts the inflected ones.
            stems += [f"{each.code}:{fold(word)}" for each in tried if each is not english]
            stems += [term for each in guessed for term in _guesses(word, each)]
            terms.append((Identifier if word in marked else tuple)(dict.fromkeys(stems)))
    return list({term[0]: term for term in terms + wholes}.values())


def term_finder(terms: Collection[str]) -> Callable[[str], set[str]]:
    """A function for which of a query's `terms` a piece of text holds, whatever its language."""
    wanted = set(terms)
    codes = tuple(sorted({term.partition(":")[0] for term in wanted if ":" in term} - {"?"}))
    return lambda text: wanted.intersection(
        chain.from_iterable(map(_chunk_terms, text.split(), repeat(codes)))
    )


@lru_cache(maxsize=50_000)
def _chunk_terms(chunk: str, codes: tuple[str, ...]) -> tuple[str, ...]:
    found, terms = accented_words(chunk), list[str]()
    for reading in _identifiers(chunk):
        found += reading.parts + reading.wholes
        terms += reading.literals
    for run in filter(is_unspaced, found):
        terms += [*run, *character_pairs(run)]
    for each in map(search_languages().__getitem__, (DEFAULT, *codes)):
        terms += [t for word in found if word not in each.stop_words for t in _terms(word, each)]
    return tuple(terms)


def _languages_to_try(
    script: str, detected: Detected, codes: set[str]
) -> tuple[list[SearchLanguage], list[SearchLanguage]]:
    """The languages whose own terms a query looks up, and those whose guesses it does."""
    if detected.is_certain and detected.languages[0].code == DEFAULT:
        # Every record in doubt has English terms too.
        return [each for each in written_in(script) if each.code in codes], []
    shown = [e for e in written_in(script) if e.code in codes or e in detected.languages]
    hinted = [each for each in written_in(script) if f"{each.code}?" in codes]
    return shown + hinted, [each for each in shown if each.code != DEFAULT]


def _content(found: list[str], query: str | None = None) -> dict[str, tuple[Detected, list[str]]]:
    """For each script, the language of its words, and those that are not stop words.

    Where the language is in doubt, a text keeps every word that may mean something, so that none
    is lost. A `query` keeps those that are known to, or are written as names.
    """
    groups, scripts = {}, by_script(found)
    for script, group in scripts.items():
        detected = detect_among(group, script)
        first, *rest = detected.languages
        dropped = first.stop_words
        if rest:
            lists = [each.stop_words.intersection(group) for each in detected.languages]
            dropped = frozenset.intersection(*lists)
            if detected.is_certain or query is not None:
                names = homographs().union(words(" ".join(re.findall(_CAPITALISED, query or ""))))
                dropped |= frozenset.union(*lists) - names
            else:
                dropped |= lists[0] - homographs()
        groups[script] = (detected, [word for word in group if word not in dropped])
    if any(content for _, content in groups.values()):
        return groups
    # "To be or not to be" has nothing but stop words, and must still be found.
    return {script: (groups[script][0], list(group)) for script, group in scripts.items()}


@lru_cache(maxsize=100_000)
def _terms(word: str, language: SearchLanguage) -> tuple[str, ...]:
    prefix = "" if language.code == DEFAULT else f"{language.code}:"
    return tuple(prefix + root for root in roots(word, language))


def _guesses(word: str, language: SearchLanguage) -> list[str]:
    if len(word) < MIN_GUESS or word in language.stop_words or re.search(_DIGIT, word):
        return []
    return [f"?:{root}" for root in roots(word, language) if len(root) >= MIN_GUESS]


@lru_cache(maxsize=20_000)
def _all_guesses(word: str, script: str) -> tuple[str, ...]:
    return tuple({guess for each in written_in(script)[1:] for guess in _guesses(word, each)})


def _identifiers(text: str) -> Iterator[_Reading]:
    chunks = [c for c in text.split() if not (c.isalpha() and c.islower())]
    return chain.from_iterable(
        [_read_word(c) if len(c) <= MAX_WORD else _read_chunk(c) for c in chunks]
    )


def _read_chunk(chunk: str) -> tuple[_Reading, ...]:
    """The identifiers in a stretch of text that has no space."""
    bare = chunk.strip(_MARKS)
    if len(bare) < 2 or bare.isdigit() or (bare.isalpha() and bare[1:].islower()):
        return ()
    if not bare.isascii():  # a script with no spaces may run straight into an identifier
        bare = "".join(" " if is_unspaced(letter) else letter for letter in bare)
    found = re.findall(_JOINED, bare.replace("\\", "/"))
    return tuple(filter(None, (_read(each) for each in found if len(each) <= MAX_IDENTIFIER)))


_read_word = lru_cache(maxsize=50_000)(_read_chunk)


@lru_cache(maxsize=100_000)
def _read(joined: str) -> _Reading | None:
    parts: list[str] = []
    wholes: list[str] = []
    literals: list[str] = []
    split = re.split(_SEPARATOR, joined)
    for word in split:
        if len(pieces := _word_parts(word)) > 1:
            parts += pieces
            wholes.append(fold(word))
    if split[1:] and not search_languages()[DEFAULT].stop_words.issuperset(map(str.lower, split)):
        folded = fold(joined)
        if re.match(_VERSION_MARK, folded):
            folded = folded[1:]
            parts.append(folded.partition(".")[0])
        steps = folded.split("/")[-MAX_PATH_PARTS:]
        tails = ["/".join(steps[start:]) for start in range(len(steps))]
        names = folded.replace("/", ".").split(".")
        for name in dict.fromkeys([*tails, *names, *re.findall(_VERSION_OR_TICKET, folded)]):
            if "." in name or "/" in name or (name[:1].isdigit() and "-" in name):
                literals.append(name)
            elif "-" in name or "_" in name.strip("_"):
                wholes.append(name.replace("-", "").replace("_", ""))
    if not wholes and not literals:
        return None
    may_be_prose = "-" in joined and joined.replace("-", "").isalpha()
    return _Reading(tuple(parts), tuple(dict.fromkeys(wholes)), tuple(literals), may_be_prose)


@lru_cache(maxsize=100_000)
def _word_parts(word: str) -> tuple[str, ...]:
    """`HTTPServer` to `http` and `server`, and `TS2307` to `ts` and `2307`."""
    if len(word) > MAX_WORD or (word.isalpha() and word[1:].islower()):
        return ()
    if code := re.fullmatch(_CODE, word.lower()):
        return code.groups()
    if word.isupper() or word[1:].islower():
        return ()
    # The pattern reads the shape of the word, so that it serves every alphabet.
    shape = "".join("A" if c.isupper() else c if c in "s0123456789" else "a" for c in word)
    return tuple(fold(word[slice(*part.span())]) for part in re.finditer(_CAMEL_PART, shape))
