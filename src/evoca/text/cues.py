"""Find the sentences of a text that state a decision, an open problem, its fix, or a commitment."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Literal, TypeAlias, get_args

from evoca.text.languages import Language, candidates
from evoca.text.passages import sentences
from evoca.text.quoting import without_recalled
from evoca.text.terms import fold, words

Label: TypeAlias = Literal["resolved", "decision", "problem", "commitment"]

LONGEST_SENTENCE = 400

_CODE = re.compile(r"```.*?(?:```|\Z)", re.S)


@dataclass(frozen=True, slots=True)
class Cue:
    """A labelled sentence: `text[start:end]`."""

    label: Label
    start: int
    end: int


def cues(text: str) -> Iterator[Cue]:
    """Each such sentence, in order. Code and recalled text are passed over."""
    prose = _CODE.sub(lambda match: "\n" * len(match[0]), without_recalled(text))
    spoken, start = candidates(words(prose[:2000])), 0
    for sentence in sentences(prose):
        stated = sentence.rstrip()
        labels = (_label(stated[:LONGEST_SENTENCE], language) for language in spoken)
        if len(stated) > 12 and (label := next(filter(None, labels), None)):
            indent = len(stated) - len(stated.lstrip(" \t-*•"))
            yield Cue(label, start + indent, start + min(len(stated), LONGEST_SENTENCE))
        start += len(sentence)


def _label(sentence: str, language: Language) -> Label | None:
    folded = fold(sentence).replace("’", "'").lstrip(" \t-*•¿¡")
    patterns = _patterns(language)
    # A heading or a lead-in announces something, and does not state it.
    if folded.startswith("#") or folded.rstrip("*").endswith(":"):
        return None
    if patterns["chatter"].search(folded):
        return None
    labels: tuple[Label, ...] = ("problem",) if folded.endswith("?") else get_args(Label)
    return next((label for label in labels if patterns[label].search(folded)), None)


@cache
def _patterns(language: Language) -> dict[str, re.Pattern[str]]:
    table = language.table("cues")
    return {key: re.compile(rf"\b(?:{'|'.join(table[key])})\b") for key in table}
