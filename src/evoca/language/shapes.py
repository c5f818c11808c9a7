"""A linear classifier that tells from a sentence's shape whether it is a standing statement.

A shape is the sentence with its function words kept and the rest replaced by their class or their
ending: "I really hate olives" is `I VERY HATE -s`. The classes are shared between languages.
`benchmarks/fit_statements.py` fits the weights.
"""

import math
from collections.abc import Iterable, Iterator, Mapping
from functools import cache, lru_cache
from itertools import combinations, pairwise
from pathlib import Path

from evoca.language.lexicon import Language, detect, languages, listed, pattern, table
from evoca.language.prose import QUOTED, Sentence, Word
from evoca.language.terms import stem

TOPIC = "statements"
LABELS = ("none", "rule", "constraint", "preference", "detail")
WEIGHTS = Path(__file__).parent / "words" / TOPIC / "weights.tsv"
"""Each line is a feature and its weight for each label but the first, in units of `UNIT`."""
UNIT = 0.05

_BREAKS = frozenset(",;:—–-(")
_UNREAD = frozenset(".!¡¿?…)")


def spell(sentence: Sentence) -> tuple[str, Language]:
    """The sentence as `prose.keys` gives it, less its opening fillers, and its language.

    A name keeps its capital.
    """
    language = detect([word.key for word in sentence.words])
    spelt = "".join(f"{_key(word, language)} " for word in sentence.spelt_out(language))
    fillers = listed(TOPIC, "fillers") | listed(TOPIC, "joiners", language) | _BREAKS | {"¡"}
    while True:
        first, _, rest = spelt.partition(" ")
        if first in fillers:
            spelt = rest
        elif aside := pattern(TOPIC, "aside", language).match(spelt):
            spelt = spelt[aside.end() :]
        else:
            return spelt, language


def chances(spelt: str, language: Language) -> dict[str, float]:
    """How likely each of `LABELS` is, for a sentence that `spell` has read."""
    found = features(spelt, language)
    rows = filter(None, map(_weights().get, found))
    scale = UNIT / math.sqrt(len(found))
    sums = zip(_weights()["bias"], *rows, strict=True)
    odds = [1.0, *(math.exp(UNIT * bias + scale * sum(rest)) for bias, *rest in sums)]
    return {label: each / sum(odds) for label, each in zip(LABELS, odds, strict=True)}


def features(spelt: str, language: Language) -> set[str]:
    """The words of a sentence, and each clause's opening, runs of shapes and pairs of classes."""
    words = [word for word in spelt.split() if word not in _UNREAD]
    plain = [word.lower() for word in words]
    found = {f"length {min(len(words).bit_length(), 5)}", *map(" ".join, pairwise(plain))}
    for word in plain:
        found.update(_parts(word))
    for number, clause in enumerate(_clauses(words, language)):
        shapes = ["^", *(shape(word, language) for word in clause), "$"]
        found.update(shapes, map("+".join, pairwise(shapes)))
        found.update(map("+".join, zip(shapes, shapes[1:], shapes[2:], strict=False)))
        classes = dict.fromkeys(filter(str.isupper, shapes))
        found.update(map("&".join, combinations(classes, 2)))
        found.update(f"^{shapes[1]}&{each}" for each in classes)
        found.add(f"^{clause[0].lower()}")
        found.update(_gist(clause, shapes[1:-1]))
        if number == 0:
            found.update((f"^^{shapes[1]}", f"^^{shapes[1]}+{shapes[2]}"))
    return found


@lru_cache(maxsize=20_000)
def shape(word: str, language: Language) -> str:
    """A word's class in capitals; else itself, if a stop word or a mark; else its ending."""
    if found := _classes(language).get(word):
        return found
    if word[0].isupper():
        return "NAME"
    if word in language.stop_words or not word[0].isalnum():
        return word
    if word[0].isdigit():
        return "DRUG" if word.endswith("mg") else "NUMBER"
    bare = word.removesuffix("'s")
    for each in (language, *languages()):
        if found := _classes(each).get(bare):
            return found
        is_inflected = len(bare) > 3 and bare.endswith(tuple(listed(TOPIC, "inflections", each)))
        if is_inflected and (found := _stems(each).get(stem(bare, each))):
            return found + ("-ED" if bare.endswith("ed") else "")
    if len(bare) > 5 and (found := _misspelt(language).get(_letters(bare))):
        return found
    if word.endswith(tuple(listed(TOPIC, "medical", language))):
        return "ILL"
    endings = table(TOPIC, language)["words"]["endings"].split()
    return "-" + next(filter(word.endswith, endings), "")


def _key(word: Word, language: Language) -> str:
    is_name = word.start > 0 and word.text.istitle() and shape(word.key, language)[0] == "-"
    return word.key.capitalize() if is_name else word.key


def _gist(clause: list[str], shapes: list[str]) -> Iterator[str]:
    """The families in a clause, in pairs and threes, with what its first taste is a taste for."""
    families = [_families().get(each.removesuffix("-ED"), "") for each in shapes]
    gist = {
        *filter(None, families),
        *{"NOT", "THIS", "YOU", "CHANGE", "NAME", QUOTED}.intersection(shapes),
    }
    gist.add(f"FIRST-{families[0] or shapes[0]}")
    if "TASTE" in families:
        after = clause[families.index("TASTE") + 1 :]
        gist.remove("TASTE")
        gist.add("REACTION" if after and after[0] in listed(TOPIC, "pointers") else "TASTE")
    for size in (1, 2, 3):
        yield from ("*" + "*".join(some) for some in combinations(sorted(gist), size))


def _clauses(words: list[str], language: Language) -> Iterable[list[str]]:
    joiners, fillers = listed(TOPIC, "joiners", language), listed(TOPIC, "fillers")
    clauses: list[list[str]] = [[]]
    for word in words:
        if word in _BREAKS or word in joiners:
            clauses.append([])
        elif clauses[-1] or word not in fillers:
            clauses[-1].append(word)
    return filter(None, clauses)


@lru_cache(maxsize=20_000)
def _parts(word: str) -> tuple[str, ...]:
    """A word, with the start and the end that it shares with its other forms and misspellings."""
    return (f"={word}", f"{word[:4]}~", f"~{word[-3:]}") if len(word) > 4 else (f"={word}",)


@cache
def _classes(language: Language) -> Mapping[str, str]:
    rows = table(TOPIC, language)["classes"]
    return {word: name for name, row in rows.items() for word in row.split()}


@cache
def _families() -> Mapping[str, str]:
    rows = table(TOPIC, languages()[0])["families"]
    return {name: family for family, row in rows.items() for name in row.split()}


@cache
def _stems(language: Language) -> Mapping[str, str]:
    """The classes by stem, but for the short words, whose stems too many others share."""
    classes = _classes(language).items()
    return {stem(word, language): name for word, name in classes if len(word) > 3}


@cache
def _misspelt(language: Language) -> Mapping[str, str]:
    return {_letters(word): name for word, name in _classes(language).items() if len(word) > 6}


def _letters(word: str) -> str:
    """What is left the same when a word's inner letters are doubled, undoubled or swapped."""
    return word[:2] + "".join(sorted(set(word))) + word[-1]


@cache
def _weights() -> Mapping[str, tuple[int, ...]]:
    rows = (line.split("\t") for line in WEIGHTS.read_text(encoding="utf-8").splitlines())
    return {feature: tuple(map(int, weights)) for feature, *weights in rows}
