"""Read a value that is a date, however it is spelt, and refuse to guess at an ambiguous one."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from functools import cache
from typing import TYPE_CHECKING, Literal, TypeAlias

from evoca.errors import InvalidInput
from evoca.limits import brief
from evoca.text.languages import languages
from evoca.text.terms import fold

if TYPE_CHECKING:
    from dateutil.parser import parserinfo

DateOrder: TypeAlias = Literal["dmy", "mdy"]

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
        return datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=number)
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
    try:
        # Parts that the text leaves out come from the default, so two defaults expose them.
        one, other = (
            parser.parse(
                _NAMED_OFFSET.sub("", re.sub(r"[^\x00-\x7f]", lambda m: fold(m[0]), text)),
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

    tables = [language.table("dates") for language in languages()]

    def names(key: str) -> list[tuple[str, ...]]:
        rows = zip(*(table[key] for table in tables), strict=True)
        return [tuple(" ".join(row).split()) for row in rows]

    fillers = {word for table in tables for word in table["fillers"].split()} - {"a"}  # a.m.
    words = {"MONTHS": names("months"), "WEEKDAYS": names("weekdays")}
    vocabulary: parserinfo = type(
        "Vocabulary", (parserinfo,), {**words, "JUMP": [*parserinfo.JUMP, *fillers]}
    )()
    return vocabulary
