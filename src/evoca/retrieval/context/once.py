"""Show a thing once, and not as a statement, a fact and a turn.

Statements are packed first. What one of them has said is then left out of every later item.
"""

import re
from collections.abc import Container
from dataclasses import replace
from datetime import datetime
from typing import TYPE_CHECKING

from evoca.base.trust import Source
from evoca.core.gate.wording import content_words
from evoca.language.prose import sentences

if TYPE_CHECKING:
    from evoca.retrieval.context.packing import Candidate, Item

_MARK = re.compile(r"(?:\[[^\]\n]*\d{4}-\d\d-\d\d[^\]\n]*\] )*")
_GAP = "… "
_FEWEST_WORDS = 3
"""What is left of a turn is worth a line if it has this many words that are no stop words."""


class ShownStatements:
    """The statements that a context holds so far."""

    def __init__(self) -> None:
        self._sentences: dict[Source, dict[str, datetime]] = {}
        """By source, each sentence with the time when it was said."""

    def add(self, item: "Item") -> None:
        """Note an item that has been given its place."""
        if item.kind == "statement":
            text = split_mark(item.text)[1]
            said = self._sentences.setdefault(item.source, {})
            said.update(dict.fromkeys(map(str.strip, sentences(text)), item.at))

    def rest_of(self, candidate: "Candidate") -> "Candidate | None":
        """The candidate, less what has been shown; `None` if that leaves nothing."""
        mark, text = split_mark(candidate.item.text)
        rest = self._rest_of(_saying(candidate, text) if mark else candidate)
        return _saying(rest, mark + rest.item.text) if rest and mark else rest

    def _rest_of(self, candidate: "Candidate") -> "Candidate | None":
        item = candidate.item
        same = self._sentences.get(item.source, {})
        if item.kind == "statement":
            is_new = any(each.strip() not in same for each in sentences(item.text))
            return candidate if is_new else None
        if item.kind == "fact":
            said = " ".join(text for text, at in same.items() if at == item.at).casefold()
            return None if candidate.gist and candidate.gist.casefold() in said else candidate
        if item.kind == "note":
            rest = "\n".join(line for line in item.text.split("\n") if not self._quotes(line))
            is_bare = not rest or (rest != item.text and lists_only_topics(rest))
            return None if is_bare else _saying(candidate, rest)
        if item.kind != "episode" or not any(text in item.text for text in same):
            return candidate
        rest = _without(item.text, same)
        is_worth_it = len(set(content_words(rest[:400]))) >= _FEWEST_WORDS or rest == item.text
        return _saying(candidate, rest) if is_worth_it else None

    def _quotes(self, line: str) -> bool:
        return any(f": {text} [" in line for said in self._sentences.values() for text in said)


def lists_only_topics(note: str) -> bool:
    """Whether the text of a closing note tells nothing but its session's topics."""
    return note.startswith("Topics: ") and "\n" not in note


def with_mark(text: str, mark: str) -> str:
    """`text` after a dated remark of ours, which is no part of what it says."""
    return f"[{mark}] {text}"


def split_mark(text: str) -> tuple[str, str]:
    """Undo `with_mark`: the marks as they are written, and the rest."""
    rest = _MARK.sub("", text, count=1)
    return text[: len(text) - len(rest)], rest


def _without(text: str, shown: Container[str]) -> str:
    pieces: list[str] = []
    for sentence in sentences(text):
        piece = _GAP if sentence.strip() in shown else sentence
        if piece != _GAP or pieces[-1:] != [_GAP]:
            pieces.append(piece)
    return "".join(pieces).rstrip() if _GAP in pieces else text


def _saying(candidate: "Candidate", text: str) -> "Candidate":
    return replace(candidate, item=replace(candidate.item, text=text))
