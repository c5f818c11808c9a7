"""Fit the classifier of statements: `python -m benchmarks.fit_statements ../shared/data`.

It is a softmax regression on the model-labelled sentences in `sentences/WRITER.*.tsv`, on altered
copies of them, and on the user's turns in the data sets, which cues label roughly. It writes
`language/words/statements/weights.tsv`. With `--without` it writes nothing, and scores each
sentence by weights that were fitted without its writer, or without its fifth of the data.
"""

import argparse
import random
import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import islice
from operator import attrgetter
from pathlib import Path
from unittest.mock import patch

import numpy as np

from benchmarks.labelled import read_lines
from evoca.language import shapes
from evoca.language.lexicon import Language
from evoca.language.prose import Sentence, own_sentences
from evoca.language.statements import LONGEST, find_statements

RIDGE = 0.07
STEPS = 70
FEATURES = 12_000
"""How many are kept: those that move the scores most."""

_TASTE = re.compile(
    r"\bI(?:'m|'ve| am| have)? (?:\w+ ){0,3}"
    r"(?:(?:dis)?liked?|loved?|enjoy(?:ed|ing)?|prefer|adored?|hate|fan of|drawn to|gone off)"
    r"\b(?! (?:it|that|this|how|the way|to|you|your)\b)|\bI used to"
)
_ARTS = re.compile(r"[Ss]peaking of|reminds me|\b(?:book|movie|film|music|travel|climate|anymore)")
_SPEAKER = {"I", "WE", "ME", "MY", "OUR", "HE"}
_LASTING = {"LIKE", "PREFER", "HATE", "KIN", "LIFE", "HABIT", "CHANGE", "HOME"}
_HEALTH = {"ILL", "DRUG", "DIET", "FOOD", "BODY"}


@dataclass(frozen=True)
class Example:
    labels: tuple[str, ...]
    """The right one is among these."""
    text: str
    source: str
    """Its writer, or its data set."""
    weight: float = 1.0
    person: int = 0


def written() -> list[Example]:
    found = {}
    for path in sorted(Path(__file__).with_name("sentences").glob("*.tsv")):
        for line in path.read_text(encoding="utf-8").splitlines():
            label, text = line.split("\t")
            found[text] = Example((label,), text, path.name.partition(".")[0])
    return list(found.values())


def cued(transcript: Path, person: int) -> Iterator[Example]:
    """The user's sentences, each with the labels that its cues leave open."""
    probes = transcript.parent / "probes" / transcript.name
    wanted = [s for row in read_lines(probes) for s in row["should"]] if probes.exists() else []
    for turn in (turn["text"] for turn in read_lines(transcript) if turn["role"] == "user"):
        for text in (each.text for each in own_sentences(turn)):
            spelt, language = read(text)
            classes = {shapes.shape(w, language).removesuffix("-ED") for w in spelt.split()}
            if text.endswith("?") or len(text) > LONGEST or len(spelt.split()) < 2:
                continue
            if turn in wanted:
                labels, weight = ("preference", "constraint")[: 1 + bool(classes & _HEALTH)], 1.0
            elif (_TASTE.search(text) and _ARTS.search(text)) or (
                {"I", "LIKE"} <= classes and any(value in text for value in wanted)
            ):
                labels, weight = ("preference",), 0.7
            elif re.match("Always .* when I ask", text):
                labels, weight = ("rule",), 0.3
            elif classes & _SPEAKER and classes & _HEALTH:
                labels, weight = ("none", "constraint", "preference", "detail"), 1.0
            elif classes & _SPEAKER and (classes & _LASTING or _TASTE.search(text)):
                labels, weight = ("none", "preference", "detail"), 1.5
            else:
                labels, weight = ("none",), 0.2 if classes & _SPEAKER else 0.5
            yield Example(labels, text, transcript.parent.name, weight, person)


def expository(transcript: Path, person: int) -> list[Example]:
    """Some of the assistant's impersonal sentences, which read as a pasted article does."""
    turns = [turn["text"] for turn in read_lines(transcript) if turn["role"] == "assistant"]
    found = []
    for turn in random.Random(0).sample(turns, min(len(turns), 300)):
        for text in (each.text for each in islice(own_sentences(turn), 1, 3)):
            spelt, language = read(text)
            classes = {shapes.shape(word, language) for word in spelt.split()}
            if text.endswith(".") and not classes & {*_SPEAKER, "YOU", "MUST", "ALWAYS", "KEEP"}:
                found.append(Example(("none",), text, "assistant", 0.5, person))
    return found


def altered(examples: list[Example]) -> Iterator[Example]:
    """Each example with other content words and typos, and joined to a passing remark."""
    chance = random.Random(0)
    remarks, alike = defaultdict(list), defaultdict(list)
    for each in examples:
        spelt, language = read(each.text)
        if each.labels == ("none",) and len(each.text) < 45 and "?" not in each.text:
            remarks[language].append(spelt)
        for word in spelt.split():
            alike[shapes.shape(word, language), language].append(word)

    def other(word: str, language: Language) -> str:
        shape = shapes.shape(word, language)
        if shape == "NAME":
            return word.lower()
        if shape.startswith("-") and chance.random() < 0.4:
            return chance.choice(alike[shape, language])
        if len(word) > 5 and chance.random() < 0.1:
            cut = chance.randrange(3, len(word) - 1)
            return word[:cut] + word[cut + 1 :]
        return word

    for each in examples:
        spelt, language = read(each.text)
        yield replace(each, text=" ".join(other(w, language) for w in spelt.split()), weight=0.5)
        parts = [spelt, chance.choice(remarks[language])]
        chance.shuffle(parts)
        yield replace(each, text=", ".join(parts), weight=0.3)


@cache
def read(text: str):
    return shapes.spell(Sentence(text, 0))


def fit(examples: list[Example], weak: list[Example]) -> dict[str, tuple[int, ...]]:
    """The weights, fitted on all features and then again on those that matter most.

    Only features of the written examples count, so the file holds no wording of the transcripts.
    """
    known = {feature for each in examples for feature in shapes.features(*read(each.text))}
    examples = [*examples, *altered(examples), *weak]
    rows = [sorted(shapes.features(*read(each.text))) for each in examples]
    counts = Counter(feature for row in rows for feature in row)
    names = sorted(feature for feature, count in counts.items() if count >= 3 and feature in known)
    weights, _ = descend(examples, rows, names)
    effect = np.abs(weights).max(axis=0) * np.array([counts[name] for name in names]) ** 0.25
    names = sorted(names[index] for index in np.argsort(-effect, kind="stable")[:FEATURES])
    weights, bias = descend(examples, rows, names)
    table = zip(["bias", *names], np.column_stack([bias, weights]).T, strict=True)
    return {name: tuple(round((w - row[0]) / shapes.UNIT) for w in row[1:]) for name, row in table}


def descend(examples: list[Example], rows: list[list[str]], names: list[str]):
    """Gradient descent with Adam's steps. Gives a row of weights, and a bias, for each label."""
    column = {name: index for index, name in enumerate(names)}
    cells = [(i, column[name]) for i, row in enumerate(rows) for name in row if name in column]
    row_of, column_of = np.array(cells).T.copy()
    scale = np.array([len(row) for row in rows]) ** -0.5
    truth = np.array([[label in each.labels for each in examples] for label in shapes.LABELS])
    weight = np.array([each.weight for each in examples])
    both, mean, square = (np.zeros((len(truth), len(names) + 1)) for _ in range(3))
    for step in range(1, STEPS + 1):
        sums = np.array([np.bincount(row_of, each[column_of], len(rows)) for each in both])
        odds = np.exp(sums * scale + both[:, -1:])
        error = (odds / odds.sum(axis=0) - odds * truth / (odds * truth).sum(axis=0)) * weight
        slope = np.array(
            [np.bincount(column_of, each[row_of], len(names) + 1) for each in error * scale]
        )
        slope += RIDGE * both
        slope[:, -1] = error.sum(axis=1)
        mean, square = 0.85 * mean + 0.15 * slope, 0.99 * square + 0.01 * slope**2
        rate = 0.5 * (1 - step / (STEPS + 1))
        both -= rate * mean / (np.sqrt(square / (1 - 0.99**step)) + 1e-8)
    return both[:, :-1], both[:, -1]


def validate(examples: list[Example], weak: list[Example], fold: Callable[[Example], str]) -> None:
    """Print what `find_statements` makes of each sentence, with its fold left out of the fit."""
    rows = defaultdict(Counter)
    for part in sorted(set(map(fold, examples))):
        weights = fit(*([each for each in some if fold(each) != part] for some in (examples, weak)))
        with patch.object(shapes, "_weights", lambda weights=weights: weights):
            for each in (each for each in examples + weak if fold(each) == part):
                found = find_statements(each.text)
                rows[each.source, "/".join(each.labels)][
                    found[0].category if found else "none"
                ] += 1
    print(f"\n{'% given as':<56}" + "".join(f"{label[:6]:>7}" for label in shapes.LABELS))
    for (source, labels), row in sorted(rows.items()):
        shares = "".join(f"{100 * row[label] / row.total():7.1f}" for label in shapes.LABELS)
        print(f"{source:<12}{labels:<38}{row.total():6}{shares}")


def fifth(example: Example) -> str:
    """A fifth of the written sentences goes with a fifth of the transcripts."""
    return str((example.person or zlib.crc32(example.text.encode())) % 5)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--without", choices=["writer", "fifth"])
    arguments = parser.parse_args()
    transcripts = enumerate(sorted(arguments.data.glob("*/*.jsonl")), start=1)
    found = (each for n, path in transcripts for each in (*cued(path, n), *expository(path, n)))
    weak = list({each.text: each for each in found}.values())
    if arguments.without:
        validate(written(), weak, fifth if arguments.without == "fifth" else attrgetter("source"))
        return
    lines = ("\t".join([name, *map(str, row)]) + "\n" for name, row in fit(written(), weak).items())
    shapes.WEIGHTS.write_text("".join(lines), encoding="utf-8")


if __name__ == "__main__":
    main()
