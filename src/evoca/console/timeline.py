"""An entity's facts on an axis of days. A fact holds on a day if it does at that day's end, in UTC.

Today ends now, so that what the slider shows for it is what the agent would read.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime

from evoca import Fact
from evoca.kinds.facts.names import predicate_words
from evoca.kinds.facts.values import in_words

_MARGIN = 0.04
"""The share of the axis that is left before the first change."""


@dataclass(frozen=True, slots=True)
class Link:
    """A fact, seen from one entity. Days are ordinals."""

    fact: Fact
    predicate: str
    other: str
    is_entity: bool
    """Whether `other` is an entity, and not a literal."""

    incoming: bool
    first: int
    end: int | None
    """The first day on which it no longer holds."""

    def state(self, day: int) -> str:
        """`future`, `holds` or `ended`. The page's script has the same rule."""
        if day < self.first:
            return "future"
        return "holds" if self.end is None or day < self.end else "ended"


@dataclass(frozen=True, slots=True)
class Axis:
    """The days that the slider covers."""

    first: int
    last: int

    def place(self, day: int | None) -> float:
        """How far along `day` is, in percent. `None` is the far end."""
        share = 1 if day is None else (day - self.first) / (self.last - self.first)
        return round(100 * min(max(share, 0), 1), 2)


def links_of(name: str, facts: Sequence[Fact], now: datetime) -> list[Link]:
    """The facts that mention the entity `name`, as its links."""
    return [
        Link(
            fact,
            predicate_words(fact.predicate),
            fact.subject if incoming else in_words(fact.object),
            incoming or isinstance(fact.object, str),
            incoming,
            _day(fact.since, now),
            _day(fact.until, now) if fact.until else None,
        )
        for fact in facts
        for incoming in [fact.subject != name]
    ]


def axis_of(links: Sequence[Link], *also: int) -> Axis:
    """An axis that covers every change among `links`, and the days `also`."""
    days = [*also, *(day for link in links for day in (link.first, link.end) if day)]
    first, last = min(days), min(max(days), date.max.toordinal())
    first = max(first - max(round((last - first) * _MARGIN), 1), 1)
    return Axis(first, max(last, first + 1))


def _day(change: datetime, now: datetime) -> int:
    day = change.astimezone(UTC).toordinal()
    return day + 1 if change > now and day == now.toordinal() else day
