"""Read the native transcript: JSON Lines, one turn a line."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from functools import lru_cache
from pathlib import Path
from typing import Any

from evoca.clock import to_time
from evoca.errors import InvalidInput
from evoca.gate.writes import MAX_KEY
from evoca.kinds.turns import Turn
from evoca.limits import brief, check_content, check_metadata, check_name
from evoca.messages.reading import read_message
from evoca.text.dates import DateOrder, parse_date
from evoca.text.files import read_lines
from evoca.trust import Source

# Each field, then its other names. Keys are matched without case, spaces, hyphens or underscores.
_NAMES = {
    "content": "text content message",
    "role": "role",
    "name": "speaker name author",
    "session": "session sessionid conversation conversationid",
    "at": "at timestamp time date datetime createdat",
    "metadata": "metadata",
    "key": "key",
    "pin": "pin pinned",
    "source": "source",
    "tool_calls": "toolcalls",
    "tool_call_id": "toolcallid",
}
_FIELDS = {
    alias: (field, rank)
    for field, names in _NAMES.items()
    for rank, alias in enumerate(names.split())
}
_MESSAGE_FIELDS = ("role", "content", "name", "tool_calls", "tool_call_id")


@dataclass(frozen=True, slots=True)
class Entry:
    """One turn as a file gives it."""

    turn: Turn
    session: str | None
    at: datetime | None
    metadata: dict[str, Any]
    key: str | None = None
    source: Source | None = None
    carries: tuple[Source, ...] = ()


@dataclass(frozen=True, slots=True)
class Problem:
    """A line that cannot be read, named by file and line."""

    message: str


def read_transcript(path: Path, order: DateOrder | None = None) -> Iterator[Entry | Problem]:
    """Each turn of the file in order, or what is wrong with its line."""
    for number, line in read_lines(path):
        if line.strip():
            try:
                yield from _entries(_fields(line), order)
            except InvalidInput as error:
                yield Problem(f"{path}:{number}: {error}")


def _fields(line: str) -> dict[str, Any]:
    """The line's values under our names. Keys that we do not know go into its metadata."""
    try:
        given = json.loads(line, strict=False)
    except json.JSONDecodeError as error:
        raise InvalidInput(
            f"this is not JSON ({error.msg}, column {error.pos + 1}); a transcript has one JSON "
            "object on each line"
        ) from None
    except (RecursionError, ValueError):
        raise InvalidInput("the line is nested too deeply, or has a number too long") from None
    if not isinstance(given, dict):
        raise InvalidInput(f"a line is a JSON object with a text, not {brief(given)}")
    fields: dict[str, Any] = {}
    others: dict[str, Any] = {}
    for key in sorted(given, key=_rank):
        field, value = _field(key)[0], given[key]
        if value is None or (value == "" and field != "content"):
            continue
        if field and field not in fields:
            fields[field] = value
        else:
            others[key] = value
    fields["metadata"] = check_metadata(others) | check_metadata(fields.get("metadata"))
    return fields


@lru_cache(maxsize=256)
def _field(key: str) -> tuple[str, int]:
    return _FIELDS.get(re.sub(r"[\s_-]", "", key.lower()), ("", 0))


def _rank(key: str) -> int:
    return _field(key)[1]


def _entries(fields: dict[str, Any], order: DateOrder | None) -> list[Entry]:
    if "content" not in fields and "tool_calls" not in fields:
        raise InvalidInput('the line has no "text" (or "content")')
    for field in ("content", "name", "session", "key", "tool_call_id"):
        if type(fields.get(field)) in (int, float):
            fields[field] = str(fields[field])
    session = check_name(fields["session"], "session") if "session" in fields else None
    key = check_content(fields["key"], "key", limit=MAX_KEY - 8) if "key" in fields else None
    at = _time(fields["at"], order) if "at" in fields else None
    source = _source(fields)
    pinned = str(fields.get("pin")).lower() in ("true", "1", "yes")
    message = {"role": "user"} | {name: fields[name] for name in _MESSAGE_FIELDS if name in fields}
    return [
        Entry(
            replace(reading.turn, imported=True, pinned=pinned),
            session,
            at,
            fields["metadata"],
            f"{key}/{place}" if key and place else key,
            source,
            reading.carries,
        )
        for place, reading in enumerate(read_message(message))
    ]


def _time(value: object, order: DateOrder | None) -> datetime:
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        raise InvalidInput(f"at must be a date, not {brief(value)}")
    return to_time(parse_date(value, order))


def _source(fields: dict[str, Any]) -> Source | None:
    """A file may say that a line came from outside, but may not claim more trust than its role."""
    given = fields.get("source")
    match given:
        case None:
            return None
        case {"kind": "web" | "document" | "tool" as kind, "name": name}:
            return Source(kind, name)
        case str() if re.match(r"(web|document|tool|https?)(:|$)", given, re.I):
            return Source.parse(given)
    fields["metadata"].setdefault("source", given)
    return None
