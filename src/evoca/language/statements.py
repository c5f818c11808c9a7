"""Standing statements: the sentences of a turn that will still matter in a later session."""

import re
from dataclasses import dataclass
from typing import Literal, TypeAlias

from evoca.language.prose import keys, own_sentences

Category: TypeAlias = Literal["rule", "constraint", "preference", "detail", "finding"]

LONGEST = 400

_CUES: list[tuple[Category, int, str]] = [
    ("constraint", 90, r"allerg|alerg|intoleran|can't (have|eat)|vegetarian|vegan|diabet|epipen"),
    ("rule", 85, r"^(please )?(always|never|nunca|siempre) |from now on|a partir de ahora"),
    (
        "preference",
        60,
        r"\bi (\w+ ){0,2}(prefer|like|love|hate|dislike|avoid|enjoy|used to) |me gusta",
    ),
    ("detail", 40, r"\b(my|our|mi) (son|daughter|wife|husband|sister|dog|hij[oa]) |\bwe use "),
]


@dataclass(frozen=True, slots=True)
class Said:
    """A standing statement, in the speaker's words."""

    text: str
    """One or more whole sentences, verbatim."""
    category: Category
    importance: int
    """From 0 to 100: how likely a later prompt is to need it."""
    leans: bool = False
    """Whether `text` begins with a sentence of the speaker's previous turn."""


def find_statements(text: str, before: str = "") -> list[Said]:
    """The standing statements of one turn. `before` is the same speaker's previous turn."""
    found = []
    for sentence in own_sentences(text):
        if len(sentence.text) > LONGEST or sentence.text.endswith("?"):
            continue
        for category, importance, cue in _CUES:
            if re.search(cue, keys(sentence.words)):
                found.append(Said(sentence.text, category, importance))
                break
    return found
