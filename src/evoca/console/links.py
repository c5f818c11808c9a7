"""Addresses of the console's pages. Names travel in the query, since a name is any string."""

from collections.abc import Mapping
from urllib.parse import quote, unquote, urlencode

from evoca.errors import InvalidInput
from evoca.limits import brief

_NAMES = frozenset({"scope", "entity", "predicate", "session", "skill", "run", "action", "step"})


def address(root: str, page: str, query: Mapping[str, object]) -> str:
    """The path and query of `page`. A value that is `None` or empty is left out."""
    given = {
        key: pack(str(value)) if key in _NAMES else str(value)
        for key, value in query.items()
        if value is not None and value != ""
    }
    return f"{root}/{page}{'?' if given else ''}{urlencode(given, errors='replace')}"


def pack(name: str) -> str:
    """`name` with escapes for what a form would alter: line breaks, NUL, lone surrogates."""
    return "".join(
        char if char.isprintable() and char != "%" else quote(char, errors="surrogatepass")
        for char in name
    )


def unpack(packed: str) -> str:
    """The inverse of `pack`. Raises `InvalidInput`."""
    try:
        return unquote(packed, errors="surrogatepass")
    except UnicodeDecodeError:
        raise InvalidInput(f"the name {brief(packed)} has an escape that is not UTF-8") from None
