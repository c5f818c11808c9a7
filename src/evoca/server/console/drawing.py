"""Lay out an entity's neighbours as a graph, and its facts on an axis of days.

A drawing holds the links of every date, and the slider only dims them, so nothing moves. A change
that is due later today counts as tomorrow's, so that today shows what the agent would read now.
"""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime
from itertools import accumulate

from evoca import Fact
from evoca.base.text import one_line
from evoca.base.zones import zone_of
from evoca.kinds.facts.values import in_words, predicate_words
from evoca.server.console.rendering import on_its_day

_MARGIN = 0.04
"""The share of the axis that is left before the first change."""

_ROW = 42
_NODE_HEIGHT = 30
_LETTER = 7.6
"""An allowance for a letter's width, since the browser chooses the font."""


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
            *days_of(fact.since, fact.until, now),
        )
        for fact in facts
        for incoming in [fact.subject != name]
    ]


def days_of(since: datetime, until: datetime | None, now: datetime) -> tuple[int, int | None]:
    """The first day on which a fact holds, and the first on which it no longer does."""
    return _day(since, now), _day(until, now) if until else None


def axis_of(links: Sequence[Link], *also: int) -> Axis:
    """An axis that covers every change among `links`, and the days `also`."""
    days = [*also, *(day for link in links for day in (link.first, link.end) if day)]
    first, last = min(days), min(max(days), date.max.toordinal())
    first = max(first - max(round((last - first) * _MARGIN), 1), 1)
    return Axis(first, max(last, first + 1))


@dataclass(frozen=True, slots=True)
class Node:
    """A box, by its top left corner."""

    name: str
    label: str
    x: float
    y: float
    width: float
    links: Sequence[Link] = ()


@dataclass(frozen=True, slots=True)
class Edge:
    """An arrow from subject to object, with its predicate's label above it."""

    path: str
    label: str
    x: float
    y: float
    links: Sequence[Link]
    """One for each stretch of time in which it held."""


@dataclass(frozen=True, slots=True)
class Drawing:
    """What an SVG needs."""

    width: int
    height: int
    focus: Node
    nodes: list[Node]
    edges: list[Edge]


Neighbour = list[list[Link]]
"""The links to one neighbour, grouped by the edge that shows them."""


def wide(name: str, links: Sequence[Link]) -> Drawing:
    """The entity in the middle, with its neighbours on both sides."""
    neighbours = _neighbours(links)
    rows = sum(map(len, neighbours))
    starts = list(accumulate(map(len, neighbours), initial=0))
    half = min(range(len(starts)), key=lambda place: abs(2 * starts[place] - rows - 0.5))
    height = max(starts[half], rows - starts[half], 2) * _ROW + 24
    centre, middle = 480, height / 2
    label, width = _fitted(name, 150)
    focus = Node(name, label, centre - width / 2 - 8, middle - 19, width + 16)
    drawing = Drawing(2 * centre, height, focus, [], [])
    for side, group in ((1, neighbours[:half]), (-1, neighbours[half:])):
        top = middle - (sum(map(len, group)) - 1) * _ROW / 2
        start, bend, run, end = (centre + side * dx for dx in (focus.width / 2 + 2, 165, 265, 288))
        for neighbour in group:
            y = top + (len(neighbour) - 1) * _ROW / 2
            node = _node(neighbour, end, y, 185, side)
            drawing.nodes.append(node)
            for edge in neighbour:
                # Lines leave from different heights, so that arrowheads do not pile up.
                leave = middle + (top - middle) / height * 30
                turn, merge = (start + bend) / 2, (run + end) / 2
                points = [(start, leave), (turn, leave), (turn, top), (bend, top)]
                points += [(bend, top), (run, top), (run, top)]
                points += [(merge, top), (merge, y + (top - y) / 5), (end, y + (top - y) / 5)]
                drawing.edges.append(_edge(edge, points, (bend + run) / 2, top, 140))
                top += _ROW
    return drawing


def narrow(name: str, links: Sequence[Link]) -> Drawing:
    """The entity at the top, with its neighbours in one column, for a phone."""
    neighbours = _neighbours(links)
    label, width = _fitted(name, 300)
    focus = Node(name, label, 1, 2, width + 16)
    drawing = Drawing(340, sum(map(len, neighbours)) * _ROW + 56, focus, [], [])
    top, trunk, run, end = 74.0, 16, 140, 160
    for neighbour in neighbours:
        y = top + (len(neighbour) - 1) * _ROW / 2
        drawing.nodes.append(_node(neighbour, end, y, 178, 1))
        for edge in neighbour:
            arrive = y + (top - y) / 5
            points = [(trunk + 6, top), (trunk + 6, top), (run, top), (run, top)]
            points += [(run + 10, top), (run + 10, arrive), (end, arrive)]
            drawing.edges.append(_edge(edge, points, (trunk + run) / 2 + 8, top, 140))
            top += _ROW
    return drawing


def _day(change: datetime, now: datetime) -> int:
    day = on_its_day(change, zone_of(now) or "UTC").toordinal()
    return day + 1 if change > now and day == now.toordinal() else day


def _neighbours(links: Sequence[Link]) -> list[Neighbour]:
    found: dict[tuple[str, bool], dict[tuple[str, bool], list[Link]]] = {}
    for link in links:
        edges = found.setdefault((link.other, link.is_entity), {})
        edges.setdefault((link.predicate, link.incoming), []).append(link)
    return [list(edges.values()) for edges in found.values()]


def _node(neighbour: Neighbour, x: float, y: float, room: int, side: int) -> Node:
    links = [link for edge in neighbour for link in edge]
    label, width = _fitted(links[0].other, room)
    left = x if side > 0 else x - width
    return Node(links[0].other, label, left, y - _NODE_HEIGHT / 2, width, links)


def _edge(
    links: Sequence[Link], points: Sequence[tuple[float, float]], x: float, y: float, room: int
) -> Edge:
    """`points` run outwards from the entity: a start, and then three for each cubic curve."""
    start, *rest = (f"{px:.1f},{py:.1f}" for px, py in points[:: -1 if links[0].incoming else 1])
    return Edge(f"M{start} C{' '.join(rest)}", _fitted(links[0].predicate, room)[0], x, y, links)


def _fitted(text: str, room: int) -> tuple[str, float]:
    """`text` cut to fit a box of at most `room`, and the width of that box."""
    line = one_line(text)
    widths = list(accumulate(map(_width, line), initial=24.0))
    if widths[-1] <= room:
        return line, round(max(widths[-1], 44), 1)
    fitting = sum(width + _LETTER <= room for width in widths) - 1
    return f"{line[:fitting].rstrip()}…", room


def _width(char: str) -> float:
    if unicodedata.east_asian_width(char) in "WF" or char in "MWmw@":
        return _LETTER * 1.75
    return _LETTER * (1.2 if char.isupper() else 0.55 if char in " iljt.,:'/" else 1)
