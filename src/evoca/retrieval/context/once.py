"""Show a thing once, and not as a statement, a fact and a turn.

Statements are packed first. What one of them has said is then left out of every later item.
"""

from dataclasses import replace
from typing import TYPE_CHECKING

from evoca.language.prose import sentences
from evoca.language.questions import content_stems

if TYPE_CHECKING:
    from evoca.retrieval.context.packing import Candidate, Item

_GAP = "… "
_FEWEST_WORDS = 3
"""What is left of a turn is worth a line if it has this many words that are no stop words."""


class Shown:
    """The statements that a context holds so far."""

    def __init__(self) -> None:
        self._sentences: list[tuple[Item, str]] = []

    def add(self, item: "Item") -> None:
        """Note an item that has been given its place."""
        if item.kind == "statement":
            self._sentences += [(item, each.strip()) for each in sentences(item.text)]

    def rest_of(self, candidate: "Candidate") -> "Candidate | None":
        """The candidate, less what has been shown; `None` if that leaves nothing."""
        item = candidate.item
        same = [(each, text) for each, text in self._sentences if each.source == item.source]
        if item.kind == "statement":
            is_new = {each.strip() for each in sentences(item.text)} - {text for _, text in same}
            return candidate if is_new else None
        if item.kind == "fact":
            said = " ".join(text for each, text in same if each.at == item.at).casefold()
            return None if candidate.gist and candidate.gist.casefold() in said else candidate
        if item.kind == "note":
            rest = "\n".join(line for line in item.text.split("\n") if not self._quotes(line))
            return _saying(candidate, rest) if rest else None
        if item.kind != "episode" or not any(text in item.text for _, text in same):
            return candidate
        rest = _without(item.text, {text for _, text in same})
        is_worth_it = len(content_stems(rest[:400])) >= _FEWEST_WORDS or rest == item.text
        return _saying(candidate, rest) if is_worth_it else None

    def _quotes(self, line: str) -> bool:
        return any(f": {text} [" in line for _, text in self._sentences)


def _without(text: str, shown: set[str]) -> str:
    pieces: list[str] = []
    for sentence in sentences(text):
        piece = _GAP if sentence.strip() in shown else sentence
        if piece != _GAP or pieces[-1:] != [_GAP]:
            pieces.append(piece)
    return "".join(pieces).rstrip() if _GAP in pieces else text


def _saying(candidate: "Candidate", text: str) -> "Candidate":
    return replace(candidate, item=replace(candidate.item, text=text))
