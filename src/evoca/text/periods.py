"""Find the stretch of time that running text speaks of: "yesterday", "in March", "hace dos años".

`dates` reads a value known to be a date. Here most of the text is not one, and "may" or "sat" must
not be taken for one, so only the expressions in each language's `dates` table count.
"""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache
from typing import Literal, TypeAlias

from evoca.text.languages import Language, detect, languages
from evoca.text.terms import fold, words

Unit: TypeAlias = Literal["day", "week", "weekend", "month", "year"]
_Reader: TypeAlias = Callable[[re.Match[str], datetime], "Period"]

_YEAR = r"(?P<year>(?:19|20)\d\d)(?![.,]?\d)"
_PIECE = re.compile(r"[a-z]+|19|20")
_CLAUSE = 200
_DIGIT = re.compile(r"\d")
_DAY = r"(?P<day>[0-3]?\d)(?:st|nd|rd|th)?"


@dataclass(frozen=True, slots=True)
class Period:
    """A half-open stretch of time, one `unit` long."""

    start: datetime
    end: datetime
    unit: Unit

    def __str__(self) -> str:
        first = self.start.date().isoformat()
        if self.unit in ("week", "weekend"):
            return f"the {self.unit} of {first}"
        return first[: {"day": 10, "month": 7, "year": 4}[self.unit]]


def find_period(text: str, said_at: datetime) -> Period | None:
    """The first period that `text` names, counted from `said_at` in that time's own zone.

    A bare month or weekday is the latest one that had begun by then, and a day with no year is the
    nearest one, unless its clause speaks of the future.
    """
    folded = fold(text)
    pieces = set(_PIECE.findall(folded))
    possible = [language for language in languages() if not pieces.isdisjoint(_cues(language))]
    if possible[1:]:
        spoken = detect(words(folded))
        possible.sort(key=lambda language: language is not spoken)
    for language in possible:
        if period := _finder(language).find(folded, said_at):
            return period
    return None


def _period(unit: Unit, within: datetime, shift: int = 0) -> Period:
    """The `unit` that holds `within`, moved by `shift` units."""
    day = within.replace(hour=0, minute=0, second=0, microsecond=0)
    if unit in ("month", "year"):
        length = 1 if unit == "month" else 12
        first = day.year * 12 + (day.month - 1 if unit == "month" else 0) + shift * length
        start, end = (day.replace(m // 12, m % 12 + 1, 1) for m in (first, first + length))
        return Period(start, end, unit)
    if unit == "day":
        return Period(day + timedelta(shift), day + timedelta(shift + 1), unit)
    monday = day + timedelta(7 * shift - day.weekday())
    return Period(monday + timedelta(5 if unit == "weekend" else 0), monday + timedelta(7), unit)


class _Finder:
    """One language's expressions, each with the method that reads it."""

    def __init__(self, language: Language) -> None:
        table = language.table("dates")
        self._days: dict[str, int] = table["days"]
        self._rewrites: dict[str, str] = table.get("rewrites", {})
        self._tense = re.compile(
            rf"\b(?:{_any('future', table['future'])}|{'|'.join(table['past'])})\b"
        )
        self._clause_end = re.compile(rf"[.!?;\n]|\b(?:{'|'.join(table['clauses'].split())})\b")
        self._months = _numbered(table["months"])
        self._weekdays = _numbered(table["weekdays"])
        self._numbers = _numbered(table["numbers"])
        self._units: dict[str, Unit] = {
            word: unit for unit, spellings in table["units"].items() for word in spellings.split()
        }
        # Alone, only a full name counts: "in the sun" and "del mar" are not dates.
        full_names = [row.split()[0] for row in (*table["months"], *table["weekdays"])]
        short_days = [day for day in self._weekdays if day not in ("sun", "sat")]
        slots = {
            "name": _any("name", [*self._units, *full_names, *short_days]),
            "count": _any("count", [*self._numbers, r"\d{1,3}"]),
            "unit": _any("unit", self._units),
        }
        month = _any("month", self._months) + r"\.?"
        filler = rf"(?:(?:{'|'.join(table['fillers'].split())}) )?"
        after = rf"(?:{'|'.join(table['prepositions'].split())})[ -]"
        year = rf"(?:,? {filler}{_YEAR})"
        rules: list[tuple[str, _Reader]] = [
            (rf"{_YEAR}-(?P<month>[01]\d)-(?P<day>[0-3]\d)(?:t\d\d)?", self._calendar),
            (rf"(?:{after})?{_DAY} {filler}{month}{year}?", self._calendar),
            (rf"(?:{after})?{month} {_DAY}{year}?", self._calendar),
            (rf"(?:{after})?{month}{year}", self._calendar),
            (rf"{after}{_YEAR}", self._calendar),
            (_any("name", self._days), lambda m, at: _period("day", at, self._days[m["name"]])),
            (after + _any("name", full_names), lambda m, at: self._named(m, at, None)),
        ]
        relative: dict[str, _Reader] = {
            "last": lambda m, at: self._named(m, at, -1),
            "this": lambda m, at: self._named(m, at, 0),
            "next": lambda m, at: self._named(m, at, 1),
            "ago": lambda m, at: self._counted(m, at, -1),
            "ahead": lambda m, at: self._counted(m, at, 1),
        }
        for key, read in relative.items():
            rules += [(rf"(?:{after})?{form.format(**slots)}", read) for form in table[key]]
        self._rules = [(re.compile(rf"\b{pattern}\b"), read) for pattern, read in rules]
        self._wordy_rules = [rule for rule in self._rules if rule[1] != self._calendar]

    def find(self, folded: str, said_at: datetime) -> Period | None:
        for phrase, replacement in self._rewrites.items():
            folded = folded.replace(phrase, replacement)
        rules = self._rules if _DIGIT.search(folded) else self._wordy_rules
        found = [(m, read) for pattern, read in rules if (m := pattern.search(folded))]
        for match, read in sorted(found, key=lambda pair: (pair[0].start(), -pair[0].end())):
            try:
                return read(match, said_at)
            except (ValueError, OverflowError):  # 31 February, or a year that does not exist
                continue
        return None

    def _calendar(self, match: re.Match[str], said_at: datetime) -> Period:
        parts = match.groupdict()
        year = int(parts.get("year") or said_at.year)
        if "month" not in parts:
            return _period("year", said_at.replace(year, 1, 1))
        month = self._months.get(parts["month"]) or int(parts["month"])
        if "day" not in parts:
            return _period("month", said_at.replace(year, month, 1))
        day = said_at.replace(year, month, int(parts["day"]))
        if not parts["year"] and self._looks_ahead(match):
            day = day if day >= said_at else day.replace(year + 1)
        elif not parts["year"] and abs(day - said_at) > timedelta(183):
            day = day.replace(year + (1 if day < said_at else -1))
        return _period("day", day)

    def _named(self, match: re.Match[str], said_at: datetime, direction: int | None) -> Period:
        name = match["name"]
        if name in self._units:
            return _period(self._units[name], said_at, direction or 0)
        unit: Unit
        if name in self._months:
            unit, cycle, shift = "month", 12, self._months[name] - said_at.month
        else:
            unit, cycle, shift = "day", 7, self._weekdays[name] - said_at.isoweekday()
        if direction is None:
            shift = shift % cycle if self._looks_ahead(match) else -(-shift % cycle)
        elif direction:
            shift = direction * (direction * shift % cycle or cycle)
        return _period(unit, said_at, shift)

    def _looks_ahead(self, date: re.Match[str]) -> bool:
        """By the last sign of tense in the clause up to the date, or else the first after it."""
        start, end = date.span()
        before = self._clause_end.split(date.string[max(start - _CLAUSE, 0) : start])[-1]
        after = self._clause_end.split(date.string[end : end + _CLAUSE])[0]
        signs = [*self._tense.finditer(before + date[0])][-1:] or [*self._tense.finditer(after)]
        return bool(signs and signs[0]["future"])

    def _counted(self, match: re.Match[str], said_at: datetime, direction: int) -> Period:
        count = self._numbers.get(match["count"]) or int(match["count"])
        return _period(self._units[match["unit"]], said_at, direction * count)


@cache
def _cues(language: Language) -> frozenset[str]:
    """Every expression holds one of these pieces. Most texts hold none, and cost no search."""
    table = language.table("dates")
    names = [*table["months"], *table["weekdays"], *table["units"].values()]
    phrases = [*table["days"], *table.get("rewrites", ())]
    longest = [max(phrase.split(), key=len) for phrase in phrases]
    return frozenset(_PIECE.findall(" ".join([*names, *longest, "19 20"])))


@cache
def _finder(language: Language) -> _Finder:
    return _Finder(language)


def _numbered(rows: list[str]) -> dict[str, int]:
    return {word: number for number, row in enumerate(rows, 1) for word in row.split()}


def _any(group: str, choices: Iterable[str]) -> str:
    return f"(?P<{group}>{'|'.join(sorted(choices, key=len, reverse=True))})"
