"""Times as a scope with a time zone sees them. Where a zone is `None`, every time stays as it is.

Python adds and compares the times of one `ZoneInfo` by the wall clock, which is wrong across a
change of daylight saving. So a local time has a fixed offset, whose label names its zone. Code that
counts days takes the zone's rules back with `on_calendar`.
"""

from datetime import UTC, datetime, timedelta, timezone
from functools import lru_cache

from evoca.base.clock import NO_ZONE, Zone, to_zone, zone_name
from evoca.base.errors import InvalidInput

_rules = lru_cache(maxsize=1024)(to_zone)


def check_zone(value: Zone) -> str:
    """The name under which a zone is stored. Raises `InvalidInput`, with a suggestion."""
    name = zone_name(datetime.now(to_zone(value)))
    if name == "localtime":
        raise InvalidInput("localtime differs between machines; give a name such as Europe/Madrid")
    _rules(name)  # a tzinfo's own name may be one that no reader could look up
    return name


def local(time: datetime, zone: str | None) -> datetime:
    """The same moment on the clocks of `zone`."""
    if zone is None:
        return time
    try:
        return time.astimezone(_labelled(time.astimezone(_rules(zone)).utcoffset(), zone))
    except OverflowError:  # the first or last day that a datetime can hold
        return time


def zone_of(time: datetime) -> str | None:
    """The zone that `local` put a time in."""
    label = time.tzinfo.tzname(None) if isinstance(time.tzinfo, timezone) else ""
    return label[1:-1] if label.startswith("[") else None


def on_calendar(time: datetime) -> datetime:
    """A local time with its zone's rules, so that a day later is the same hour of the next day."""
    zone = zone_of(time)
    return time if zone is None else time.astimezone(_rules(zone))


def placed(time: datetime, zone: str | None) -> datetime:
    """A time that a caller gave with no zone, read on the clocks of `zone`. Any other stays."""
    if time.tzinfo is not NO_ZONE:
        return time
    return local(time.replace(tzinfo=_rules(zone) if zone else UTC), zone)


def as_given(time: datetime, zone: str | None) -> datetime:
    """A time that a caller gave, in `zone` unless it has a day of its own.

    One with another offset than UTC has. So has midnight in UTC, which is how a plain date is
    stored while a scope has no zone.
    """
    if zone is None:
        return time
    there, offset = local(time, zone), time.utcoffset()
    has_own_day = offset or time.time() == datetime.min.time()
    return time if has_own_day and there.utcoffset() != offset else there


def to_the_minute(time: datetime) -> str:
    """Such as `2026-03-02 09:00 Europe/Madrid`."""
    return f"{time:%Y-%m-%d %H:%M} {zone_of(time) or zone_name(time)}"


@lru_cache(maxsize=1024)
def _labelled(offset: timedelta, zone: str) -> timezone:
    return timezone(offset, f"[{zone}]")
