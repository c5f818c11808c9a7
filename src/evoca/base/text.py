"""Small jobs on text in any language: quote it safely, shorten it, compare it, count tokens."""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import Literal, TypeAlias, get_args

Tag: TypeAlias = Literal["memory", "untrusted", "summary", "tool_result", "instructions"]

# Controls, direction overrides, invisible tag characters and lone surrogates.
_UNPRINTABLE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\U000e0000-\U000e007f]"
)
_GAP = r"[\s\u00ad\u200b-\u200f\u2060\ufeff]*+"
_OUR_TAG = rf"(?i)[<＜](?={_GAP}/?{_GAP}(?:{'|'.join(_GAP.join(tag) for tag in get_args(Tag))}))"
_HEADING = re.compile(r"^[ \t]*+#+(?= )|#{2,}+(?= )", re.M)

_MARKDOWN = re.compile(r"[\\`*_\[\]<>#|~&]")


def plural(count: int, noun: str, irregular: str = "") -> str:
    """`1 turn`, `2,000 turns`. `irregular` is the plural of a noun that takes no plain s."""
    return f"{count:,} {noun if count == 1 else irregular or noun + 's'}"


def changed_lines(before: str, after: str) -> list[str]:
    """The lines that went, marked `-`, and those that came, marked `+`."""
    from difflib import unified_diff

    lines = list(unified_diff(before.splitlines(), after.splitlines(), lineterm="", n=0))
    return [f"{line[0]} {line[1:]}" for line in lines[2:] if not line.startswith("@@")]


def printable(text: str) -> str:
    """`text` with plain line breaks, and anything that a terminal would obey shown as an escape."""
    if text.isprintable():
        return text
    lines = "\n".join(text.splitlines())
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], lines)


def one_line(text: str, limit: int = 80) -> str:
    """`text` as one printable line of at most `limit` characters."""
    line = printable(" ".join(text[: limit * 4].split()))
    return line if len(line) <= limit and len(text) <= limit * 4 else f"{line[: limit - 1]}…"


def markdown(text: str, limit: int = 200) -> str:
    """`text` as one line of Markdown that can hold no link, image, tag or emphasis."""
    return _MARKDOWN.sub(r"\\\g<0>", one_line(text, limit))


def inert(text: str) -> str:
    """`text` unable to open or close one of our tags."""
    text = printable(text)
    # The pattern is slow to compile, and most texts hold no bracket.
    return re.sub(_OUR_TAG, "&lt;", text) if "<" in text or "＜" in text else text


def quoted(text: str) -> str:
    """`text` as the body of one list item: it cannot start a heading, a tag or another item."""
    plain = inert(text)
    if "#" in plain:
        plain = _HEADING.sub(lambda match: match[0].replace("#", r"\#"), plain)
    return "\n  | ".join(line for line in plain.split("\n") if line.strip())


def fenced(tag: Tag, text: str) -> str:
    """`text` between tags that it cannot close."""
    return f"<{tag}>\n{inert(text)}\n</{tag}>"


TokenCounter: TypeAlias = Callable[[str], int]

# One match is one token: a few letters, a digit or a mark. So is any space but one before a word.
_ASCII_TOKEN = re.compile(r"[A-Z]?[a-z]{1,4}|[A-Z]{1,2}|[^ \x80-\U0010ffff]")
_SPACE_TOKEN = re.compile(r" (?=[ \d])")
# Tokenizers trained mostly on English cut Romance words finer; their endings identify them.
_ROMANCE_ENDING = re.compile(r"[a-z][a-z](?:[ao][sn]?|[ai]r)\b")
# Byte-level tokenizers spend up to a token a byte on a rare character, and fewer on common ones.
_TOKENS_PER_BYTE = 0.75
_LONGEST_WORD = 32


def estimate_tokens(text: str) -> int:
    """An upper estimate for common tokenizers. `benchmarks/tokens.py` measures it."""
    tokens = len(_SPACE_TOKEN.findall(text)) + sum(
        [_tokens_in_word(s) if len(s) <= _LONGEST_WORD else _tokens_in(s) for s in text.split(" ")]
    )
    if text.isascii():
        return tokens
    other_bytes = len(text.encode("utf-8", "surrogatepass")) - len(text.encode("ascii", "ignore"))
    return tokens + int(other_bytes * _TOKENS_PER_BYTE) + 1


def _tokens_in(stretch: str) -> int:
    return len(_ASCII_TOKEN.findall(stretch)) + len(_ROMANCE_ENDING.findall(stretch))


_tokens_in_word = lru_cache(maxsize=20_000)(_tokens_in)
