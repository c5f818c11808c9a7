"""How large an input may be, and the checks that refuse it early."""

import math
import os
from collections.abc import Mapping
from contextlib import suppress
from datetime import date
from pathlib import Path
from typing import Any

from evoca.base.errors import InvalidInput

MAX_TEXT = 2_000_000
MAX_QUERY = 100_000
MAX_NAME = 400
MAX_NESTING = 64
MAX_PAYLOAD = 32_000_000
MAX_FILE = 256_000_000
MAX_COUNT = 10_000_000


def check_text(value: object, what: str = "text", *, limit: int = MAX_TEXT) -> str:
    """Return `value` if it is a string within the limit, even an empty one."""
    if not isinstance(value, str):
        raise InvalidInput(f"{what} must be a string, not {type(value).__name__}")
    if len(value) > limit:
        raise InvalidInput(f"{what} has {len(value):,} characters; the limit is {limit:,}")
    return value


def check_content(value: object, what: str = "text", *, limit: int = MAX_TEXT) -> str:
    """Return `value` if it is a string within the limit that holds more than white space."""
    text = check_text(value, what, limit=limit)
    if not text.strip():
        raise InvalidInput(f"{what} is empty")
    return text


def check_name(value: object, what: str) -> str:
    """Return `value` if it can name something: any string that is short and not empty."""
    if not (name := check_text(value, what, limit=MAX_NAME)):
        raise InvalidInput(f"{what} is empty")
    return name


def check_count(value: object, what: str, *, least: int = 1) -> int:
    """Return `value` if it is a whole number from `least` up."""
    if not isinstance(value, int) or isinstance(value, bool) or not least <= value <= MAX_COUNT:
        raise InvalidInput(
            f"{what} must be a whole number from {least} to {MAX_COUNT:,}, not {brief(value)}"
        )
    return value


def check_function(value: object, what: str) -> None:
    """Refuse anything but a function or `None`."""
    if value is not None and not callable(value):
        raise InvalidInput(f"{what} must be a function, not {brief(value)}")


def check_path(value: str | os.PathLike[str], what: str = "a file") -> Path:
    """Return `value` as a path, if a file could have it."""
    with suppress(TypeError, UnicodeEncodeError):
        if (spelt := os.fsencode(value)) and b"\0" not in spelt:
            return Path(value)
    raise InvalidInput(f"path must name {what}, not {brief(value)}")


def check_json(value: object, what: str, _depth: int = 0) -> Any:
    """Return a copy of `value` made of JSON types alone. Dates become ISO strings."""
    if value is None or isinstance(value, str | bool):
        return value
    if isinstance(value, int):
        if value.bit_length() > 4096:
            raise InvalidInput(f"{what} holds a number too large to store")
        return value
    if isinstance(value, float):
        if not math.isfinite(value):
            raise InvalidInput(f"{what} holds {value}, which JSON cannot store")
        return value
    if isinstance(value, date):
        return value.isoformat()
    if _depth >= MAX_NESTING:
        raise InvalidInput(f"{what} is nested more than {MAX_NESTING} levels deep")
    if isinstance(value, list | tuple):
        return [check_json(item, what, _depth + 1) for item in value]
    if isinstance(value, Mapping):
        for key in value:
            if not isinstance(key, str):
                raise InvalidInput(f"{what} has the key {brief(key)}; keys must be strings")
        return {key: check_json(item, what, _depth + 1) for key, item in value.items()}
    raise InvalidInput(f"{what} holds a {type(value).__name__}, which JSON cannot store")


def check_metadata(value: object) -> dict[str, Any]:
    """Return `value` as a JSON object; `None` gives an empty one."""
    if value is None:
        return {}
    if not isinstance(value, Mapping):
        raise InvalidInput(f"metadata must be a mapping, not {type(value).__name__}")
    return dict(check_json(value, "metadata"))


def brief(value: object) -> str:
    """A `repr` short enough for an error message, or for a result's own."""
    shown = repr(value[:80] if isinstance(value, str) else value)
    if len(shown) <= 72:
        return shown
    return f"{shown[:70]}…{shown[-1]}" if isinstance(value, str) else f"{shown[:71]}…"
