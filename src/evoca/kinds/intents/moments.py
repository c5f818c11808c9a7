"""Read a time to come, or a recurrence: "tomorrow at 9", "en dos horas", "every Monday".

Each language rewrites its phrases into one set of short forms, which are then taken out of the
text one by one. If a word is left over, the text was not understood: nothing is skipped.
"""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from evoca.errors import InvalidInput
from evoca.kinds.intents.recurrence import Recurrence, shifted
from evoca.kinds.intents.vocabulary import table
from evoca.kinds.intents.zones import to_zone
from evoca.text.dates import parse_date
from evoca.text.languages import Language, languages
from evoca.text.periods import find_period
from evoca.text.terms import fold, words

_LONGEST = 200
_UNIT = r"(?:s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?|d|days?|w|weeks?|mo|months?|y|years?)"
_AMOUNT = rf"(\d{{1,9}}(?:\.\d+)?) ?({_UNIT})(?![a-z])"
_SECONDS = {"s": 1, "m": 60, "h": 3600}
_DAYS = {"d": 1, "w": 7}
_HOURS = {"morning": 9, "afternoon": 15, "evening": 19, "night": 21}
_LAST_AFTERNOON_HOUR = 5
"""A bare "at 5" is 17:00, and "at 6" is 06:00."""

_CLOCK = (
    r"(?:\bat (?=\d)|(?<![\d:+-])(?=\d\d?(?::\d\d|(?:\.\d\d)? ?[ap]m\b)))"
    r"(?P<hour>\d\d?)(?:[:.](?P<minute>\d\d)(?::00)?(?P<early>-15)?)? ?(?P<half>[ap]m)?\b"
)
_ZONE = re.compile(r"\b(?:[A-Za-z]{3,}(?:/[A-Za-z_-]{3,})+|(?:UTC|GMT)(?:[+-][\d:]+)?)$")
_ISO = re.compile(r"(?:\w+ )?(\d{4}-\d\d-\d\d[T ]\d\d:\S+)")
_NUMERIC_DATE = r"\b\d\d?[/.-]\d\d?[/.-]\d{4}\b"


@dataclass(frozen=True, slots=True)
class Schedule:
    """When something first comes, and how it repeats. With no `at`, a recurrence starts now."""

    at: datetime | None
    every: Recurrence | None = None


def read_schedule(text: str, now: datetime, *, repeats: bool = False) -> Schedule | None:
    """What `text` says, counted from `now` in its zone; `None` if any of it is not about time.

    With `repeats` it is a recurrence even with no "every". Raises `InvalidInput` for an unknown
    zone or an ambiguous date.
    """
    text = " ".join(text.split())
    if len(text) > _LONGEST:
        return None
    zone = _ZONE.search(text)
    if zone and read_schedule(text[: zone.start()], now, repeats=repeats):
        local = now.astimezone(to_zone(zone[0]))
        schedule = read_schedule(text[: zone.start()], local, repeats=repeats)
        return schedule and Schedule(schedule.at or _first(schedule.every, local), schedule.every)
    if not repeats and (iso := _ISO.fullmatch(text)):
        with suppress(ValueError):
            time = datetime.fromisoformat(iso[1])
            return Schedule(time if time.tzinfo else time.replace(tzinfo=now.tzinfo))
    for language in languages():
        try:
            if schedule := _Reading(text, language).schedule(now, repeats):
                return schedule
        except InvalidInput:
            raise
        except (ValueError, OverflowError):  # 25 o'clock, or a million years from now
            continue
    return None


def read_span(text: str) -> timedelta | None:
    """The length of time in "90m", "two hours" or "3 días"; `None` if that is not what it is."""
    for language in languages() if len(text) <= _LONGEST else ():
        reading = _Reading(text, language)
        with suppress(OverflowError):
            if (span := reading.span()) and not span.months and reading.is_spent():
                return timedelta(span.days, span.seconds)
    return None


class _Reading:
    """One text in one language, while its parts are taken out."""

    def __init__(self, text: str, language: Language) -> None:
        self._dates, time = language.table("dates"), table(language)["time"]
        self._fillers = {*time["fillers"].split(), "at", "in", "next"}
        rows = enumerate(self._dates["numbers"], 1)
        numbers = {row.split()[0]: n for n, row in rows if n > 1} | time["numbers"]
        spelt = "|".join(sorted(numbers, key=len, reverse=True))
        self._text = re.sub(rf"\b(?:{spelt})\b", lambda word: str(numbers[word[0]]), fold(text))
        self._text = re.sub(r"\b([2-9])0[ -](?:y )?([1-9])\b(?= ?[a-z])", r"\1\2", self._text)
        for pattern, replacement in time["rewrites"]:
            self._text = re.sub(pattern, replacement, self._text)
        self._weekdays = {
            name: number
            for each in (languages()[0], language)
            for number, row in enumerate(each.table("dates")["weekdays"], 1)
            for name in row.split()
        }

    def schedule(self, now: datetime, repeats: bool) -> Schedule | None:
        clock = self._clock()
        repeats = bool(self._take_all(r"\bevery\b")) or repeats
        schedule = self._recurring(now, clock) if repeats else self._single(now, clock)
        return schedule if self.is_spent() else None

    def is_spent(self) -> bool:
        return self._fillers.issuperset(words(self._text))

    def span(self) -> Recurrence | None:
        """The sum of the amounts, such as "1h 30m". More than one of its fields may be set."""
        amounts = self._take_all(rf"(?<![\d.-]){_AMOUNT}")
        seconds = days = months = 0.0
        for amount in amounts:
            number, unit = float(amount[1]), amount[2]
            if unit.startswith(("mo", "y")):
                months += number * (12 if unit[0] == "y" else 1)
            else:
                seconds += number * _SECONDS.get(unit[0], 0)
                days += number * _DAYS.get(unit[0], 0)
        if not amounts or months % 1:
            return None
        return Recurrence("", round(seconds + days % 1 * 86_400), int(days), int(months))

    def _single(self, now: datetime, clock: tuple[int, int] | None) -> Schedule | None:
        hour, minute = clock or (0, 0)
        if span := self.span():
            later = shifted(now, span.months, span.days).astimezone(UTC)
            later = (later + timedelta(seconds=span.seconds)).astimezone(now.tzinfo)
            return Schedule(_on(later, hour, minute) if clock else later)
        next_week = self._take(r"\bnext week\b")
        day, weekdays = self._date(now), self._days_of_week()
        if next_week and not day:
            day = now + timedelta(6 - now.weekday() + min(weekdays, default=1))
        if day:
            # "Midnight tonight" is at the end of the day.
            ended = clock == (0, 0) and day.date() == now.date()
            return Schedule(_on(day + timedelta(ended), hour, minute))
        monthly = self._day_of_month(weekdays)
        if not (clock or weekdays or monthly) or len(weekdays) > 1:
            return None
        self._take(r"\bmonths?\b" if monthly else "(?!)")
        since = _on(now, 23, 59) if weekdays and self._take(r"\bnext\b") else now
        days = monthly or f"* * {min(weekdays, default='*')}"
        at = Recurrence(f"{minute} {hour} {days}").after(since, since)
        return Schedule(at) if at else None

    def _recurring(self, now: datetime, clock: tuple[int, int] | None) -> Schedule | None:
        hour, minute = clock or (0, 0)
        if day := self._date(now):
            self._take(r"\byears?\b")
            return Schedule(None, Recurrence.of_cron(f"{minute} {hour} {day.day} {day.month} *"))
        weekdays = self._days_of_week()
        monthly = self._day_of_month(weekdays)
        self._text = re.sub(r"(\d+) +(?=\D)", r"\1 ", self._text)
        bare_unit = r"(?<!\d )\b(?=(?:second|minute|hour|day|week|month|year)s?\b)"
        self._text = re.sub(bare_unit, "1 ", self._text)
        if weekdays and (skipping := self._take(r"^\s*(\d)\s*$")):  # every other Monday
            self._text = f"{skipping[1]} weeks"
        span = self.span()
        if span and span.seconds:
            if clock or weekdays or monthly or span.months:
                return None
            return Schedule(None, Recurrence(seconds=span.seconds + span.days * 86_400))
        if span and bool(span.days) == bool(span.months):
            return None
        if not (clock or weekdays or monthly):
            return Schedule(None, span) if span else None
        days = monthly or f"* * {','.join(map(str, weekdays)) or '*'}"
        cron = Recurrence.of_cron(f"{minute} {hour} {days}")
        implied = Recurrence(months=1) if monthly else Recurrence(days=7 if weekdays else 1)
        if span in (None, implied, Recurrence(days=1)):
            return Schedule(None, cron)
        # An interval that cron cannot say starts at the first day that fits, if it stays on it.
        assert span is not None
        drifts = len(weekdays) > 1 or (weekdays and (span.months or span.days % 7))
        if drifts or (monthly and (span.days or "L" in monthly)):
            return None
        return Schedule(cron.after(now, now), span)

    def _clock(self) -> tuple[int, int] | None:
        clock, part = self._take(_CLOCK), self._take(rf"\b({'|'.join(_HOURS)})\b")
        if clock is None:
            return (_HOURS[part[1]], 0) if part else None
        hour, minute = int(clock["hour"]), int(clock["minute"] or 0)
        if hour > (12 if clock["half"] else 23) or minute > 59:
            raise ValueError(clock[0])
        if clock["half"]:
            hour = hour % 12 + (12 if clock["half"] == "pm" else 0)
        elif part and part[1] == "night" and (hour == 12 or hour < 5):
            hour %= 12
        elif part:
            hour += 12 if part[1] != "morning" and 0 < hour < 12 else 0
        elif hour <= _LAST_AFTERNOON_HOUR and not clock["hour"].startswith("0"):
            hour += 12
        return divmod((hour * 60 + minute - (15 if clock["early"] else 0)) % 1440, 60)

    def _date(self, now: datetime) -> datetime | None:
        """A day that is named or dated. One with no year is the next to come."""
        named = "|".join(sorted(self._dates["days"], key=len, reverse=True))
        if day := self._take(rf"\b(?:{named})\b"):
            return now + timedelta(self._dates["days"][day[0]])
        if self._take(r"\bnext month\b"):
            return shifted(now.replace(day=1), 1, 0)
        if numeric := self._take(rf"{_NUMERIC_DATE}|\b\d{{4}}-\d\d-\d\d\b"):
            return parse_date(numeric[0]).replace(tzinfo=now.tzinfo)
        month = rf"(?:{'|'.join(' '.join(self._dates['months']).split())})\b\.?"
        filler = rf"(?:(?:{'|'.join(self._dates['fillers'].split())}) )?"
        number = r"\d\d?(?:st|nd|rd|th)?\b"
        dated = self._take(
            rf"\b(?:{number} {filler}{month}|{month} {number})(?P<year>,? {filler}\d{{4}}\b)?"
        )
        if dated is None:
            return None
        period = find_period(dated[0], now)
        if period is None or period.unit != "day":
            raise ValueError(dated[0])
        passed = not dated["year"] and period.end <= now
        return shifted(period.start, 12, 0) if passed else period.start

    def _days_of_week(self) -> list[int]:
        name = "|".join(self._weekdays)
        days: set[int] = set()
        for found in self._take_all(rf"\b({name})(?:-({name}))?\b"):
            first, last = self._weekdays[found[1]], self._weekdays[found[2] or found[1]]
            days.update((first + step - 1) % 7 + 1 for step in range((last - first) % 7 + 1))
        return sorted(days)

    def _day_of_month(self, weekdays: list[int]) -> str | None:
        """Cron's last three fields for "the 15th", "the last day" or "the 1st Monday"."""
        if len(weekdays) > 1 or (weekdays and "month" not in self._text):
            return None
        found = self._take(r"\b(?:last|([12]?[1-9]|[123]0|31)(?:st|nd|rd|th))\b(?: +days?\b)?")
        if found is None:
            return None
        if not weekdays:
            return f"{'L' if found[1] in (None, '31') else found[1]} * *"
        if int(found[1] or 0) > 5:
            raise ValueError(found[0])
        return f"* * {weekdays[0]}{f'#{found[1]}' if found[1] else 'L'}"

    def _take(self, pattern: str) -> re.Match[str] | None:
        if found := re.search(pattern, self._text):
            self._text = f"{self._text[: found.start()]} {self._text[found.end() :]}"
        return found

    def _take_all(self, pattern: str) -> list[re.Match[str]]:
        found = list(re.finditer(pattern, self._text))
        self._text = re.sub(pattern, " ", self._text)
        return found


def _first(every: Recurrence | None, now: datetime) -> datetime | None:
    return every.after(now, now) if every else None


def _on(day: datetime, hour: int, minute: int) -> datetime:
    return day.replace(hour=hour, minute=minute, second=0, microsecond=0, fold=0)
