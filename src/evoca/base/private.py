"""Find the text that its writer put inside `<private>` tags, and leave it out."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator

KIND = "private text"
LEFT_OUT = f"[redacted {KIND}]"

MARK = re.compile(r"\[redacted [^\]\n]+\]")
"""What stands in stored text for a private passage or a credential."""

_EMPTIED = "<private></private>"
# Some JSON writers escape the brackets or the slash. `<private key>` is a placeholder and no tag.
_TAG = (
    r"(?:<|\\u003c)(?P<closes>\\?/)?private(?: {1,9}[\w-]{1,40}=[^<>\n]{0,200}?)?\s{0,9}"
    r"(?:>|\\u003e)"
)


def without_private(text: str) -> str:
    """`text` with a mark in place of each private passage. An unclosed one runs to the end."""
    return _replaced(text, spans, LEFT_OUT) if (spans := _spans(text)) else text


def private_passages(text: str) -> list[str]:
    """What `without_private` takes out of `text`, tags and all."""
    return [text[start:end] for start, end in _spans(text)]


def private_pieces(whole: str, pieces: Iterable[str]) -> Iterator[str]:
    """Each piece of `whole`, with what is private in the whole emptied, for the gate to mark.

    A cut can part a passage from its tags. The pieces' lines must come in the whole's order. A
    line that is not found there is taken for private.
    """
    spans, cursor = _spans(whole), 0
    if not spans:
        yield from pieces
        return
    ends = [end for _, end in spans]
    for piece in pieces:
        lines: list[str] = []
        for line in piece.split("\n"):
            words = line.strip()
            start = whole.find(words, cursor)
            if start < 0:
                line = _EMPTIED
            elif words:
                cursor = start + len(words)
                near = spans[bisect_right(ends, start) : bisect_right(ends, cursor) + 1]
                own = [(max(a - start, 0), b - start) for a, b in near if a < cursor]
                line = line.replace(words, _replaced(words, own, _EMPTIED))
            lines.append(line)
        yield re.sub(rf"{_EMPTIED}(?:\s*+{_EMPTIED})+", _EMPTIED, "\n".join(lines))


def _spans(text: str) -> list[tuple[int, int]]:
    if "private" not in text.lower():
        return []
    tags = list(re.finditer(_TAG, text, re.IGNORECASE))
    last_closing = max((tag.start() for tag in tags if tag["closes"]), default=-1)
    spans, depth, start = [], 0, 0
    for tag in tags:
        around = text[tag.start() - 1 : tag.start()] + text[tag.end() : tag.end() + 1]
        if not tag["closes"]:
            if around == "``" and tag.start() > last_closing:  # it only speaks of the tag
                continue
            start, depth = start if depth else tag.start(), depth + 1
        elif depth and not (depth := depth - 1):
            spans.append((start, tag.end()))
    return [*spans, (start, len(text))] if depth else spans


def _replaced(text: str, spans: list[tuple[int, int]], mark: str) -> str:
    kept, position = [], 0
    for start, end in spans:
        kept.append(text[position:start])
        position = end
    return mark.join([*kept, text[position:]])
