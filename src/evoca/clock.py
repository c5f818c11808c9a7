"""Times as callers give them, as results carry them, and as the database holds them."""

from collections.abc import Callable
from datetime import UTC, date, datetime, timedelta
from typing import TypeAlias

from evoca.errors import InvalidInput
from evoca.limits import brief
from evoca.text.dates import parse_date

Clock: TypeAlias = Callable[[], datetime]
Time: TypeAlias = datetime | date | str

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)


def system_clock() -> datetime:
    """The present time."""
    return datetime.now(UTC)


def to_time(value: Time) -> datetime:
    """`value` as an aware datetime in its own zone; with no zone it is UTC."""
    if isinstance(value, str):
        value = parse_date(value)
    if isinstance(value, datetime):
        aware = value if value.utcoffset() is not None else value.replace(tzinfo=UTC)
        try:
            aware.astimezone(UTC)
        except OverflowError:
            raise InvalidInput(f"the time {aware.isoformat()} is out of range") from None
        return aware
    if isinstance(value, date):
        return datetime(value.year, value.month, value.day, tzinfo=UTC)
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
