"""The clock, and times and zones as callers give them and as the database holds them.

A value that is known to be a date is read here. `language.times` finds the times in running text.
"""

import re
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta, timezone, tzinfo
from functools import cache
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from evoca.base.errors import InvalidInput
from evoca.base.limits import MAX_NAME, brief

if TYPE_CHECKING:
    from dateutil.parser import parserinfo

Clock: TypeAlias = Callable[[], datetime]
Time: TypeAlias = datetime | date | str
Zone: TypeAlias = tzinfo | str
DateOrder: TypeAlias = Literal["dmy", "mdy"]

# By language, without accents. The full name comes first, and then its short forms.
MONTHS = {
    "en": ["january jan", "february feb", "march mar", "april apr", "may", "june jun", "july jul",
           "august aug", "september sept sep", "october oct", "november nov", "december dec"],
    "es": ["enero ene", "febrero feb", "marzo mar", "abril abr", "mayo may", "junio jun",
           "julio jul", "agosto ago", "septiembre setiembre sept sep", "octubre oct",
           "noviembre nov", "diciembre dic"],
}  # fmt: skip
WEEKDAYS = {
    "en": ["monday mon", "tuesday tues tue", "wednesday wed", "thursday thurs thu", "friday fri",
           "saturday sat", "sunday sun"],
    "es": ["lunes", "martes", "miercoles", "jueves", "viernes", "sabado", "domingo"],
}  # fmt: skip

NO_ZONE = timezone(timedelta(0), "no zone")
"""Marks a time that was given with no zone. It counts as UTC until a scope places it in its own."""

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_OFFSET = re.compile(r"(?:UTC|GMT)?([+-])([01]?\d|2[0-3])(?::?([0-5]\d))?", re.I)
_EPOCH_NUMBER = re.compile(r"-?\d{9,19}(\.\d+)?")
_NUMERIC = re.compile(r"(?<![\d:./-])(\d{1,2})([/.\- ])(\d{1,2})\2(\d{4}|\d{2})(?![\d:])")
_YEAR = r"(?:19|20)\d\d"
_YEAR_FIRST = re.compile(
    rf"(?<![^\W_])({_YEAR})(?:[-./ ](\d\d?)[-./ ](\d\d?)|(\d\d)(\d\d)(?:\d{{4}}|\d{{6}})?)(?!\d)"
)
_YEAR_LAST = re.compile(rf"(?<!\d)(\d\d?)[-. ](\d\d?)[-. ]{_YEAR}(?!\d)")
_DAY, _MONTH = r"\d\d?(?:st|nd|rd|th)?", r"[^\W\d]{3,10}\.?"
_IN_WORDS = re.compile(
    rf"\b(?=((?:{_DAY} (?:de |of )?{_MONTH}|{_MONTH} {_DAY}),? (?:de )?{_YEAR})\b)"
)
_JOINERS = " -–—_,.:|()[]"
# dateutil reads "GMT+2" as POSIX does, two hours behind; people mean two hours ahead.
_NAMED_OFFSET = re.compile(r"\b(?:GMT|UTC)(?=[+-]\d)|(?<=\d) \([A-Za-z ]+\)$")
# Abbreviations with one meaning. CST, BST and IST each have several.
_ZONES = {
    "UTC": 0, "GMT": 0, "Z": 0, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "JST": 9,
    "EST": -5, "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7,
}  # fmt: skip


def system_clock() -> datetime:
    """The present time."""
    return datetime.now(UTC)


def to_time(value: Time) -> datetime:
    """`value` as an aware datetime in its own zone; with no zone it is in `NO_ZONE`."""
    if isinstance(value, str):
        value = parse_date(value)
    if isinstance(value, datetime):
        aware = value if value.utcoffset() is not None else value.replace(tzinfo=NO_ZONE)
        try:
            aware.astimezone(UTC)
        except OverflowError:
            raise InvalidInput(f"the time {aware.isoformat()} is out of range") from None
        return aware
    if isinstance(value, date):
        return datetime(value.year, value.month, value.day, tzinfo=NO_ZONE)
    raise InvalidInput(f"a time is a datetime, a date or an ISO string, not {brief(value)}")


def optional_time(value: Time | None) -> datetime | None:
    """As `to_time`, with `None` passed through."""
    return None if value is None else to_time(value)


def to_micros(time: datetime) -> int:
    """Microseconds since 1970: how both databases hold a time."""
    return (time - _EPOCH) // _MICROSECOND


def from_micros(micros: int) -> datetime:
    """The inverse of `to_micros`, in UTC."""
    return _EPOCH + timedelta(microseconds=micros)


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
        names = _zone_names()
        if name.lower() in names:
            return ZoneInfo(names[name.lower()])
        from difflib import get_close_matches

        cities = {key.rpartition("/")[2]: each for key, each in names.items()} | names
        for close in get_close_matches(name.lower(), cities, 1, 0.75):
            raise InvalidInput(f"{brief(value)} is not a time zone; did you mean {cities[close]}?")
    raise InvalidInput(
        f"{brief(value)} is not a time zone; give a name such as Europe/Madrid, or an offset "
        "such as -03:00"
    )


@cache
def _zone_names() -> dict[str, str]:
    from zoneinfo import available_timezones

    return {name.lower(): name for name in sorted(available_timezones())}


def zone_name(time: datetime) -> str:
    """What `to_zone` takes for the zone of `time`. A zone with no name becomes its offset."""
    name = getattr(time.tzinfo, "key", None) or getattr(time.tzinfo, "zone", None)
    if name:
        return str(name)
    offset = time.strftime("%z")
    return f"{offset[:3]}:{offset[3:5]}" if time.utcoffset() else "UTC"


def parse_date(value: str | float, order: DateOrder | None = None) -> datetime:
    """The time that `value` spells: ISO 8601, a Unix time, or English or Spanish words.

    The result has no zone if `value` has none. `order` says how to read 01/02/2024; without it,
    such a date raises `InvalidInput`, as does anything that is not a whole date.
    """
    text = str(value).strip()
    if _EPOCH_NUMBER.fullmatch(text):
        return _from_epoch(float(text))
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        return _from_words(text, order)


def split_date(name: str, order: DateOrder | None = None) -> tuple[datetime | None, str]:
    """The day, if any, in a name such as `2026-03-02 standup`, and the rest of the name.

    Raises `InvalidInput` if that day is ambiguous.
    """
    for day, (start, end) in _days_in(name.replace("_", "-"), order):
        return day, f"{name[:start].rstrip(_JOINERS)} {name[end:].lstrip(_JOINERS)}".strip()
    return None, name


def _days_in(name: str, order: DateOrder | None) -> Iterator[tuple[datetime, tuple[int, int]]]:
    for found in _YEAR_FIRST.finditer(name):
        year, month, day = (int(part) for part in found.groups() if part)
        with suppress(ValueError):
            yield datetime(year, month, day), found.span()
    for found in _YEAR_LAST.finditer(name):
        one, other = sorted(map(int, found.groups()))
        if 1 <= one <= 12 and other <= 31:
            yield parse_date(found[0], order), found.span()
    for found in _IN_WORDS.finditer(name.replace("-", " ")):
        with suppress(InvalidInput):
            yield parse_date(found[1]), found.span(1)


def _from_epoch(number: float) -> datetime:
    while abs(number) >= 1e11:  # milliseconds, microseconds or nanoseconds
        number /= 1000
    try:
        return _EPOCH + timedelta(seconds=number)
    except OverflowError:
        raise InvalidInput(f"the Unix time {number:.0f} is out of range") from None


def _from_words(text: str, order: DateOrder | None) -> datetime:
    from dateutil import parser

    unreadable = InvalidInput(f"{brief(text)} is not a date; write it as 2026-03-02T09:15:00Z")
    if len(text) > 100:
        raise unreadable
    numeric = _NUMERIC.search(text)
    if numeric and order is None:
        first, second = int(numeric[1]), int(numeric[3])
        if first != second and max(first, second) <= 12:
            raise InvalidInput(
                f"the date {brief(text)} is ambiguous: the day or the month could come first. "
                "Write it as YYYY-MM-DD or, for an import, give --date-order dmy or mdy"
            )
    unaccented = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text))
    try:
        # Parts that the text leaves out come from the default, so two defaults expose them.
        one, other = (
            parser.parse(
                _NAMED_OFFSET.sub("", unaccented),
                _vocabulary(),
                default=default,
                dayfirst=numeric is not None and order == "dmy",
                tzinfos=_zone,
            )
            for default in (datetime(2000, 1, 1), datetime(2004, 3, 2))
        )
        one.utcoffset()
    except InvalidInput:
        raise
    except (ValueError, ArithmeticError):
        raise unreadable from None
    if one != other:
        raise InvalidInput(f"the date {brief(text)} is incomplete: it needs a year, month and day")
    return one


def _zone(name: str | None, offset: int | None) -> tzinfo | None:
    if offset is not None:
        return timezone(timedelta(seconds=offset))
    if name is None:
        return None
    if name not in _ZONES:
        raise InvalidInput(f"the time zone {name} is ambiguous; write an offset such as -06:00")
    return timezone(timedelta(hours=_ZONES[name]))


@cache
def _vocabulary() -> "parserinfo":
    from dateutil.parser import parserinfo

    class Vocabulary(parserinfo):
        JUMP = [*parserinfo.JUMP, "the", "de", "del", "las", "el"]  # noqa: RUF012
        MONTHS = _in_any_language(MONTHS)
        WEEKDAYS = _in_any_language(WEEKDAYS)

    return Vocabulary()


def _in_any_language(names: dict[str, list[str]]) -> list[Any]:
    return [tuple(" ".join(row).split()) for row in zip(*names.values(), strict=True)]
