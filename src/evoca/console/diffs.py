"""A diff as lines to show, with the words that changed picked out."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from itertools import groupby, pairwise
from typing import Literal, TypeAlias

from evoca import Held

Sort: TypeAlias = Literal["added", "removed", "same", "note"]

_DISPLACES = "It displaces: "
_WORDS = re.compile(r"\w+|\W")
_LONGEST_COMPARED = 2_000
"""Comparing two lines word by word takes quadratic time."""


@dataclass(frozen=True, slots=True)
class Line:
    """One line, in parts. Each part says whether it is what changed."""

    sort: Sort
    parts: tuple[tuple[str, bool], ...]


def of_change(held: Held) -> list[Line]:
    """What approving a write would alter: sentences, and lines that come and go."""
    sorts: dict[str, Sort] = {"+ ": "added", "- ": "removed"}
    lines = held.change.splitlines()
    if held.kind == "fact" and any(line.startswith(_DISPLACES) for line in lines):
        lines = [*(line.replace(_DISPLACES, "- ", 1) for line in lines), f"+ {held.text}"]
    return _marked(
        [
            _plain(sorts[line[:2]], line[2:]) if line[:2] in sorts else _plain("note", line)
            for line in lines
        ]
    )


def of_unified(diff: str) -> list[Line]:
    """A unified diff, less its headings. A gap between two hunks becomes a note."""
    sorts: dict[str, Sort] = {"+": "added", "-": "removed", " ": "same"}
    return _marked(
        [
            _plain(sorts[line[0]], line[1:]) if line[0] in sorts else _plain("note", "⋯")
            for line in diff.splitlines()[3:]
        ]
    )


def _plain(sort: Sort, text: str) -> Line:
    return Line(sort, ((text, False),))


def _marked(lines: Sequence[Line]) -> list[Line]:
    """Where removed lines are followed by added ones, compare them in pairs."""
    runs = [list(run) for _, run in groupby(lines, key=lambda line: line.sort)]
    for old, new in pairwise(runs):
        if (old[0].sort, new[0].sort) == ("removed", "added"):
            for place in range(min(len(old), len(new))):
                old[place], new[place] = _compared(old[place], new[place])
    return [line for run in runs for line in run]


def _compared(old: Line, new: Line) -> tuple[Line, Line]:
    texts = old.parts[0][0], new.parts[0][0]
    if max(map(len, texts)) > _LONGEST_COMPARED:
        return old, new
    before, after = (_WORDS.findall(text) for text in texts)
    matcher = SequenceMatcher(None, before, after)
    if matcher.ratio() < 0.6:  # marking nearly every word would help nobody
        return old, new
    steps = matcher.get_opcodes()
    went = tuple(("".join(before[i:j]), tag != "equal") for tag, i, j, _, _ in steps if i < j)
    came = tuple(("".join(after[i:j]), tag != "equal") for tag, _, _, i, j in steps if i < j)
    return replace(old, parts=went), replace(new, parts=came)
