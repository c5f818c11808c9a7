"""Time zones as callers give them, and as an intent stores them: by name."""

import re
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from typing import TypeAlias

from evoca.errors import InvalidInput
from evoca.limits import MAX_NAME, brief

Zone: TypeAlias = tzinfo | str

_OFFSET = re.compile(r"(?:UTC|GMT)?([+-])([01]?\d|2[0-3])(?::?([0-5]\d))?", re.I)


def to_zone(value: Zone) -> tzinfo:
    """The zone with an IANA name, such as `Europe/Madrid`, or an offset, such as `-03:00`."""
    if isinstance(value, tzinfo):
        return value
    if isinstance(value, str) and len(value) <= MAX_NAME:
        name = value.strip()
        if name.upper() in ("UTC", "GMT", "Z"):
            return UTC
        if offset := _OFFSET.fullmatch(name):
            span = timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
            return timezone(-span if offset[1] == "-" else span)
        from zoneinfo import ZoneInfo

        for spelling in (name, name.title()):
            try:
                return ZoneInfo(spelling)
            except (KeyError, ValueError, OSError):
                continue
    raise InvalidInput(
        f"{brief(value)} is not a time zone; give a name such as Europe/Madrid, or an offset "
        "such as -03:00"
    )


def zone_name(time: datetime) -> str:
    """What `to_zone` takes for the zone of `time`. A zone with no name becomes its offset."""
    name = getattr(time.tzinfo, "key", None) or getattr(time.tzinfo, "zone", None)
    if name:
        return str(name)
    offset = time.strftime("%z")
    return f"{offset[:3]}:{offset[3:5]}" if time.utcoffset() else "UTC"
