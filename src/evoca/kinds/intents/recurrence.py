"""How often an intent comes round, and when it next does."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import count

from evoca.errors import InvalidInput
from evoca.limits import brief

_DAY = 86_400


@dataclass(frozen=True, slots=True)
class Recurrence:
    """A cron line or one interval. Days and months keep the time of day when the clocks change."""

    cron: str = ""
    seconds: int = 0
    days: int = 0
    months: int = 0

    @classmethod
    def of_span(cls, span: timedelta) -> "Recurrence":
        """Every `span`, which counts as days on the calendar if it is a whole number of them."""
        seconds = round(span.total_seconds())
        if seconds < 1:
            raise InvalidInput(f"a recurrence must be a second or longer, not {span}")
        return cls(seconds=seconds) if seconds % _DAY else cls(days=seconds // _DAY)

    @classmethod
    def of_cron(cls, line: str) -> "Recurrence":
        """Raises `InvalidInput`, naming the field, if `line` is not a cron line."""
        from cronsim import CronSim, CronSimError

        try:
            CronSim(line, datetime.min)
        except (CronSimError, ValueError, TypeError, AssertionError) as error:
            raise InvalidInput(f"{brief(line)} is not a cron line: {str(error).lower()}") from None
        return cls(cron=" ".join(line.split()))

    def after(self, time: datetime, start: datetime) -> datetime | None:
        """The first occurrence later than `time`, in the zone of `start`. `None` if there is none.

        Intervals are counted from `start`, so that a late completion does not shift them.
        """
        # Times in one zone compare by the wall clock, which repeats an hour each autumn.
        time = time.astimezone(UTC)
        try:
            later = (each for each in self._around(time, start) if each.astimezone(UTC) > time)
            return next((each.astimezone(UTC).astimezone(start.tzinfo) for each in later), None)
        except (OverflowError, ValueError):  # past the year 9999
            return None

    def _around(self, time: datetime, start: datetime) -> Iterator[datetime]:
        first = start.astimezone(UTC)
        if self.cron:
            from cronsim import CronSim

            since = max(time, first - timedelta(seconds=1))
            return CronSim(self.cron, since.astimezone(start.tzinfo))
        longest = timedelta(days=self.days + 31 * self.months, seconds=self.seconds)
        turns = count(max((time - first) // longest - 1, 0))
        if self.seconds:
            return (first + longest * turn for turn in turns)
        return (shifted(start, self.months * turn, self.days * turn) for turn in turns)

    def __str__(self) -> str:
        if self.cron:
            from cronsim import CronSim

            words = CronSim(self.cron, datetime.min).explain()
            words = words[0].lower() + words[1:]
            return words if "every" in words else f"regularly {words}"
        span = timedelta(self.days, self.seconds)
        return f"every {_counted(self.months, 'month') if self.months else in_words(span)}".replace(
            "every 1 ", "every "
        )


def shifted(time: datetime, months: int, days: int) -> datetime:
    """`time`, later on the calendar. A month after 31 January is the last day of February."""
    from dateutil.relativedelta import relativedelta

    return time + relativedelta(months=months, days=days)


def in_words(span: timedelta) -> str:
    """`90 minutes`, `1 day`."""
    seconds = round(span.total_seconds())
    units = (("week", 7 * _DAY), ("day", _DAY), ("hour", 3600), ("minute", 60), ("second", 1))
    return next(_counted(seconds // size, unit) for unit, size in units if not seconds % size)


def _counted(number: int, unit: str) -> str:
    return f"{number} {unit}{'' if number == 1 else 's'}"
