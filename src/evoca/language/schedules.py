"""Work out what the parts of a time mean on the calendar: a period, a schedule or a span.

Each function takes out the parts that it uses. If one is left over, the expression was not
understood and the result is `None`: nothing is skipped.
"""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any, Literal, TypeAlias, get_args

from evoca.base.clock import parse_date
from evoca.base.errors import InvalidInput
from evoca.base.zones import on_calendar
from evoca.language.triggers import Recurrence, shifted

Parts: TypeAlias = dict[str, Any]
"""What some phrases say of a time, by name. words/times/en.toml lists the names."""

Unit: TypeAlias = Literal["day", "week", "weekend", "month", "year"]

UNITS = get_args(Unit)

_SECONDS = {"s": 1, "m": 60, "h": 3600, "second": 1, "minute": 60, "hour": 3600}
_DAYS = {"d": 1, "w": 7, "day": 1, "week": 7}
_MONTHS = {"mo": 1, "y": 12, "month": 1, "year": 12}
_HOURS = {"morning": 9, "afternoon": 15, "evening": 19, "night": 21}
_LAST_AFTERNOON_HOUR = 5
"""A bare "at 5" is 17:00, and "at 6" is 06:00."""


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


@dataclass(frozen=True, slots=True)
class Timing:
    """When something first comes, and how it repeats. With no `at`, a recurrence starts now."""

    at: datetime | None
    every: Recurrence | None = None


def to_period(parts: Parts, now: datetime, looking: Callable[[], str | None]) -> Period | None:
    """The period that `parts` name. `looking` is asked only if they could be past or to come."""
    try:
        _take_clock(parts)
        period = _take_period(parts, on_calendar(now), looking)
    except (ValueError, OverflowError):  # 31 February, or a year that does not exist
        return None
    return None if parts else period


def to_schedule(parts: Parts, now: datetime) -> Timing | None:
    """The time to come, or the recurrence. Raises `InvalidInput` for an ambiguous date."""
    try:
        clock = _take_clock(parts)
        schedule = (_recurring if parts.pop("every", None) else _single)(
            parts, on_calendar(now), clock
        )
    except InvalidInput:
        raise
    except (ValueError, OverflowError):  # 25 o'clock, or a million years from now
        return None
    return None if parts else schedule


def to_span(parts: Parts) -> timedelta | None:
    """The length of time, if it is a fixed one."""
    span = _take_span(parts)
    if span is None or span.months or parts or span.days > timedelta.max.days // 2:
        return None
    return timedelta(span.days, span.seconds)


def _take_period(parts: Parts, now: datetime, looking: Callable[[], str | None]) -> Period | None:
    unit: Unit
    if "amounts" in parts:
        count, unit = parts.pop("amounts")[0]
        is_whole = unit in UNITS and "toward" in parts and count >= 1
        return _period(unit, now, parts.pop("toward") * int(count)) if is_whole else None
    if "numeric" in parts:
        return _period("day", parse_date(parts.pop("numeric")).replace(tzinfo=now.tzinfo))
    if "days" in parts:
        return _period("day", now, parts.pop("days"))
    shift = parts.pop("shift", None)
    if shift is not None and parts.get("unit") in UNITS:
        period = _period(parts.pop("unit"), now, shift)
        if period.unit == "week" and len(parts.get("weekdays", ())) == 1:  # Friday of next week
            return _period("day", period.start, parts.pop("weekdays")[0] - 1)
        if period.unit != "year" or "month" not in parts or "year" in parts:
            return period
        parts["year"], shift = period.start.year, None  # in March last year
    if "month" in parts and "day" in parts:
        parts.pop("weekdays", None)  # it only repeats the date
        return _take_day(parts, now, {-1: "back", 1: "ahead"}.get(shift) or looking())
    if "year" in parts and shift is None:
        unit = "month" if "month" in parts else "year"
        return _period(unit, now.replace(parts.pop("year"), parts.pop("month", 1), 1))
    if "month" in parts:
        unit, cycle, away = "month", 12, parts.pop("month") - now.month
    elif "weekdays" in parts:
        unit, cycle, away = "day", 7, parts.pop("weekdays")[0] - now.isoweekday()
    else:
        return None
    if shift is None:
        away = away % cycle if looking() == "ahead" else -(-away % cycle)
    elif shift:
        away = shift * (shift * away % cycle or cycle)
    return _period(unit, now, away)


def _take_day(parts: Parts, now: datetime, looking: str | None) -> Period:
    year = parts.pop("year", None)
    day = now.replace(year or now.year, parts.pop("month"), parts.pop("day"))
    is_wrong = {"ahead": day < now, "back": day > now, None: abs(day - now) > timedelta(183)}
    if not year and is_wrong[looking]:
        day = shifted(day, 12 if day < now else -12, 0)
    return _period("day", day)


def _period(unit: Unit, within: datetime, shift: int = 0) -> Period:
    """The `unit` that holds `within`, moved by `shift` units."""
    day = within.replace(hour=0, minute=0, second=0, microsecond=0)
    if unit in ("month", "year"):
        length = _MONTHS[unit]
        first = day.year * 12 + (day.month - 1 if unit == "month" else 0) + shift * length
        start, end = (day.replace(m // 12, m % 12 + 1, 1) for m in (first, first + length))
        return Period(start, end, unit)
    if unit == "day":
        return Period(day + timedelta(shift), day + timedelta(shift + 1), unit)
    monday = day + timedelta(7 * shift - day.weekday())
    return Period(monday + timedelta(5 if unit == "weekend" else 0), monday + timedelta(7), unit)


def _single(parts: Parts, now: datetime, clock: tuple[int, int] | None) -> Timing | None:
    hour, minute = clock or (0, 0)
    if "amounts" in parts:
        if not (span := _take_span(parts)):
            return None
        later = shifted(now, span.months, span.days).astimezone(UTC)
        later = (later + timedelta(seconds=span.seconds)).astimezone(now.tzinfo)
        return Timing(_on(later, hour, minute) if clock else later)
    if not parts.keys().isdisjoint(("days", "numeric", "month")) or {"shift", "unit"} <= set(parts):
        period = _take_period(parts, now, lambda: "ahead")
        # A day that has begun falls due at once, but "this month" does not say when.
        if period is None or (period.unit != "day" and period.start <= now):
            return None
        if period.unit == "day":
            parts.pop("weekdays", None)
        # "Midnight tonight" is at the end of the day.
        ended = clock == (0, 0) and period.start.date() == now.date()
        return Timing(_on(period.start + timedelta(ended), hour, minute))
    weekdays, shift = parts.pop("weekdays", []), parts.pop("shift", 0)
    monthly = _take_day_of_month(parts, weekdays)
    if not (clock or weekdays or monthly) or len(weekdays) > 1 or shift < 0:
        return None
    if monthly and parts.get("unit") == "month":
        del parts["unit"]
    since = _on(now, 23, 59) if shift else now
    days = monthly or f"* * {min(weekdays, default='*')}"
    at = Recurrence(f"{minute} {hour} {days}").after(since, since)
    return Timing(at) if at else None


def _recurring(parts: Parts, now: datetime, clock: tuple[int, int] | None) -> Timing | None:
    hour, minute = clock or (0, 0)
    if "month" in parts and "day" in parts and parts.pop("unit", "year") == "year":
        yearly = f"{minute} {hour} {parts.pop('day')} {parts.pop('month')} *"
        return Timing(None, Recurrence.of_cron(yearly))
    weekdays = sorted(set(parts.pop("weekdays", ())))
    monthly = _take_day_of_month(parts, weekdays)
    if "unit" in parts and "amounts" not in parts:
        parts["amounts"] = [(1, parts.pop("unit"))]
    span = _take_span(parts)
    if span and span.seconds:
        if clock or weekdays or monthly or span.months:
            return None
        return Timing(None, Recurrence(seconds=span.seconds + span.days * 86_400))
    if span and bool(span.days) == bool(span.months):
        return None
    if not (clock or weekdays or monthly):
        return Timing(None, span) if span else None
    days = monthly or f"* * {','.join(map(str, weekdays)) or '*'}"
    cron = Recurrence.of_cron(f"{minute} {hour} {days}")
    implied = Recurrence(months=1) if monthly else Recurrence(days=7 if weekdays else 1)
    if span is None or span in (implied, Recurrence(days=1)):
        return Timing(None, cron)
    # An interval that cron cannot say starts at the first day that fits, if it stays on it.
    drifts = len(weekdays) > 1 or (weekdays and (span.months or span.days % 7))
    if drifts or (monthly and (span.days or "L" in monthly)):
        return None
    return Timing(cron.after(now, now), span)


def _take_span(parts: Parts) -> Recurrence | None:
    """The sum of the amounts, such as "1h 30m". More than one of its fields may be set."""
    amounts = parts.get("amounts", ())
    seconds, days, months = (
        sum(count * sizes.get(unit, 0) for count, unit in amounts)
        for sizes in (_SECONDS, _DAYS, _MONTHS)
    )
    is_fixed = not months % 1 and all(unit != "weekend" for _, unit in amounts)
    if not (amounts and is_fixed) or parts.pop("toward", 1) < 0:
        return None
    del parts["amounts"]
    return Recurrence("", round(seconds + days % 1 * 86_400), int(days), int(months))


def _take_clock(parts: Parts) -> tuple[int, int] | None:
    """The hour and the minute. Raises `ValueError` if no clock shows them."""
    part, half = parts.pop("part", None), parts.pop("half", None)
    if "hour" not in parts:
        return (_HOURS[part], 0) if part else None
    hour, minute, is_padded = parts.pop("hour"), parts.pop("minute", 0), parts.pop("is_padded")
    if hour > (12 if half else 23) or minute > 59:
        raise ValueError(hour)
    if half:
        hour = hour % 12 + (12 if half == "p" else 0)
    elif part == "night" and (hour == 12 or hour < 5):
        hour %= 12
    elif part:
        hour += 12 if part != "morning" and 0 < hour < 12 else 0
    elif 0 < hour <= _LAST_AFTERNOON_HOUR and not is_padded:
        hour += 12
    return divmod(int(hour * 60 + minute) % 1440, 60)


def _take_day_of_month(parts: Parts, weekdays: list[int]) -> str | None:
    """Cron's last three fields for "the 15th", "the last day" or "the 1st Monday of the month"."""
    units = [parts.get("unit"), *(unit for _, unit in parts.get("amounts", ()))]
    if "day" not in parts or len(weekdays) > 1 or (weekdays and "month" not in units):
        return None
    day = parts.pop("day")
    if not day or day > (5 if weekdays else 31):
        raise ValueError(day)
    if not weekdays:
        return f"{'L' if day in (-1, 31) else day} * *"
    return f"* * {weekdays[0]}{'L' if day < 0 else f'#{day}'}"


def _on(day: datetime, hour: int, minute: int) -> datetime:
    return day.replace(hour=hour, minute=minute, second=0, microsecond=0, fold=0)
