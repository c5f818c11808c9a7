"""Any Python string, in a form that both databases take: they refuse NUL and lone surrogates."""

import json
import re
from typing import Any

_SURROGATE = re.compile("[\ud800-\udfff]")
_UNSTORABLE = re.compile("[\x00\x01\ud800-\udfff]")
_ESCAPED = re.compile("\x01([0-9a-f]{4})")
_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), allow_nan=False).encode


def to_column(text: str) -> str:
    """`text` for a TEXT column. Different strings stay different, and most are unchanged."""
    return _UNSTORABLE.sub(lambda match: f"\x01{ord(match[0]):04x}", text)


def from_column(stored: str) -> str:
    """The inverse of `to_column`."""
    return _ESCAPED.sub(lambda match: chr(int(match[1], 16)), stored)


def to_json(value: Any) -> str:
    """Compact JSON for a TEXT column. Loading it and encoding it again gives the same text."""
    text = _encode(value)
    if text.isascii() or not _SURROGATE.search(text):
        return text
    # A JSON reader joins the halves of a pair, so join them now to keep the text stable.
    joined = text.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
    return _SURROGATE.sub(lambda match: f"\\u{ord(match[0]):04x}", joined)
