"""Fit sections of candidates into a token budget. `layout` says how they are written."""

from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, Self

from evoca.base.limits import brief
from evoca.base.text import TokenCounter
from evoca.base.trust import Source, Trust
from evoca.core.gate.records import Record
from evoca.core.gate.short_ids import short_ids
from evoca.core.ledger.transaction import Snapshot
from evoca.language.prose import excerpt
from evoca.retrieval.context import layout
from evoca.retrieval.context.layout import CLOSING, OPENING, Label
from evoca.retrieval.context.once import ShownStatements

_SHORTEST_PASSAGE = 16
"""The fewest tokens to which an item is cut."""

_KEPT_FOR_RECALL = 120
"""The fewest tokens that the standing part leaves for due intents, whether or not any is due."""

_MISSES = 3
"""When this many candidates do not fit even when cut, the room is taken to be used up."""


@dataclass(frozen=True, slots=True)
class Item:
    """One record in a context. `text` is the part of it that is shown."""

    id: str
    kind: str
    text: str
    at: datetime
    source: Source
    trust: Trust
    metadata: dict[str, Any] = field(default_factory=dict)
    short_id: str = ""
    """The start of `id` by which the text cites it. The model's tools take either."""

    @classmethod
    def of(cls, record: Record, kind: str, text: str) -> Self:
        """Internal: the item that shows `record` as `text`."""
        return cls(
            record.id, kind, text, record.at, record.source, record.trust, dict(record.metadata)
        )

    def __repr__(self) -> str:
        return f"Item({self.id}, {self.kind}, {self.at.date()}, {self.source}, {brief(self.text)})"


@dataclass(frozen=True, slots=True)
class Candidate:
    """An item that a section offers."""

    item: Item
    remark: Callable[[str], str] | None = None
    """Given the text as it is shown, what to add to the citation: our words, never stored ones."""

    rests_on: tuple[str, ...] = ()
    """Ids of other records whose content the item shows."""

    session: str | None = None
    seq: int = 0
    """With `session`, its place in a section that goes by day."""

    gist: str = ""
    """For a fact, the words that make it needless if a statement of the same turn shows them."""

    @classmethod
    def of(cls, record: Record, kind: str, text: str) -> Self:
        """The candidate that shows `record` as `text`."""
        return cls(Item.of(record, kind, text), session=record.session, seq=record.seq)


def with_speaker(record: Record) -> str:
    """A record's text, after its speaker's name if its source does not give that already."""
    text, speaker = record.data["text"], record.data.get("speaker")
    return f"{speaker}: {text}" if speaker and speaker != record.source.name else str(text)


@dataclass(frozen=True, slots=True)
class Section:
    """One heading's candidates, best first."""

    title: str
    candidates: Sequence[Candidate]
    share: float = 1.0
    """The part of the budget that it may take before later sections have had their turn."""

    beyond: int = 0
    """How many more records are relevant, besides the candidates."""

    longest: int | None = None
    """The tokens to which an item is cut. With none, it is cut only if it would not fit."""

    weights: Mapping[str, float] = field(default_factory=dict)
    """What each query term is worth, for choosing the passage of an item that is cut."""

    by_day: bool = False
    """Whether its lines are grouped by day and session, in the order in which they were said, each
    with its speaker. Otherwise it is a list, best first, grouped by source and with no dates."""

    oldest_first: bool = False
    """Whether a list is written in the order in which it was said, once the best are chosen."""

    optional: bool = False
    """Whether what does not fit goes uncounted, since the prompt did not ask for it."""

    urgent: bool = False
    """Whether its first item goes in even if that takes more than its share."""

    untrusted: bool = False
    """Whether it is fenced, and held to its share even when there is room."""

    standing: bool = False
    """Whether it is in the part that every prompt shares. It must depend on the budget alone."""

    unprompted: bool = False
    """Whether it is shown even for an acknowledgement, which recalls nothing."""

    capped: bool = False
    """Whether it is held to its share even when there is room."""

    overflow: Callable[[int], str] | None = None
    """Given how many of its records did not fit, a sentence that says so in place of the usual."""

    short_ids: Mapping[str, str] = field(default_factory=dict)
    """What to write for each id, which `cited` fills in. Any other is written in full."""


@dataclass(frozen=True, slots=True)
class Line:
    """A candidate as it is shown."""

    item: Item
    rests_on: tuple[str, ...]
    text: str
    group: tuple[Label, str]
    """The label of its heading, and what tells apart two groups with one label."""

    seq: int


@dataclass(frozen=True, slots=True)
class Packed:
    """The text of a context, the lines in it, and how many candidates it leaves out."""

    text: str
    tokens: int
    lines: list[Line]
    omitted: int


def cited(snapshot: Snapshot, sections: Sequence[Section]) -> list[Section]:
    """The sections, with a short id for each item."""
    items = [each.item for section in sections for each in section.candidates]
    in_notes = [id for i in items if i.kind == "note" for id in layout.CITATION.findall(i.text)]
    short = short_ids(snapshot, [*(item.id for item in items), *in_notes])
    return [replace(section, short_ids=short) for section in sections]


def pack_parts(
    sections: Sequence[Section], budget: int, count: TokenCounter, notice: str
) -> tuple[Packed, Packed]:
    """The standing part and the recalled part, which `joined` are at most `budget` tokens.

    The standing part is packed first, so that nothing about one prompt can change it. In a
    budget too small for two parts there is none, and every section goes by its priority.
    """
    room = budget - max(budget // 10, _KEPT_FOR_RECALL)
    standing = pack([each for each in sections if each.standing], budget, count, "", room)
    whole = [
        each.item.text for section in sections if section.standing for each in section.candidates
    ]
    is_whole = {line.item.text for line in standing.lines}.issuperset(whole)
    if not standing.text or (budget < 2 * _KEPT_FOR_RECALL and not is_whole):
        return Packed("", 0, [], 0), pack(sections, budget, count, notice)
    rest = [each for each in sections if not each.standing]
    room = budget - count(f"{standing.text}\n")
    while True:
        recalled = pack(rest, budget, count, notice, room, standing.lines)
        excess = count(joined(standing, recalled)) - budget
        if excess <= 0 or not recalled.text:
            return standing, recalled
        room = recalled.tokens - 1


def joined(*parts: Packed) -> str:
    """The text of the parts, one after another."""
    return "\n".join(part.text for part in parts if part.text)


def pack(
    sections: Sequence[Section],
    budget: int,
    count: TokenCounter,
    notice: str,
    ceiling: int | None = None,
    before: Sequence[Line] = (),
) -> Packed:
    """The text of as many candidates as fit in `ceiling` tokens, which is never exceeded.

    `sections` come in order of priority. Each first takes its share of `budget`, and then each in
    turn takes what room is left. A `notice` goes before them all. The ceiling is by default the
    budget. What the lines `before` have shown is not shown again.
    """
    once = ShownStatements()
    for line in before:
        once.add(line.item)
    ceiling = budget if ceiling is None else ceiling
    drafts = [_Draft(each, count, once) for each in sections if each.candidates or each.beyond]
    room = ceiling - count("\n".join([OPENING, notice, _footer(drafts), CLOSING]))
    for draft in drafts:
        room -= draft.fill(min(room, int(budget * draft.section.share)), cut=False)
        if draft.section.urgent and not draft.lines:
            room -= draft.fill(room, cut=False, most=1)
    for draft in drafts:
        if not draft.section.untrusted and not draft.section.capped:
            room -= draft.widen(room)
            room -= draft.fill(room, cut=True)

    for draft in drafts:
        draft.discount_repeats()

    # The untrusted section has its room set aside early, but is read last.
    shown = sorted(drafts, key=lambda draft: draft.section.untrusted)
    while (filled := [draft for draft in drafts if draft.lines]) or notice:
        lines = [line for draft in shown for line in draft.lines]
        parts = [OPENING, notice, *(draft.text() for draft in shown), _footer(drafts), CLOSING]
        text = "\n".join(filter(None, parts))
        # A caller's tokenizer need not count the whole as the sum of its lines.
        if (tokens := count(text)) <= ceiling:
            return Packed(text, tokens, lines, sum(draft.omitted for draft in drafts))
        if not filled:
            break
        filled[-1].lines.pop()
    return Packed("", 0, [], sum(draft.omitted for draft in drafts))


class _Draft:
    """A section while it is being filled."""

    def __init__(self, section: Section, count: TokenCounter, once: ShownStatements) -> None:
        self.section = section
        self._once = once
        self._repeats = 0
        self.lines: list[Line] = []
        self._count = count
        self._waiting = deque(section.candidates)
        self._missed: list[Candidate] = []
        self._openers: dict[tuple[Label, str], Candidate] = {}
        """The candidate that pays for each group's heading."""

        self._shortened: tuple[Candidate, int] | None = None
        """The last line's candidate and cost, if it was cut to fit."""

    @property
    def omitted(self) -> int:
        offered = len(self.section.candidates) + self.section.beyond - self._repeats
        return 0 if self.section.optional else offered - len(self.lines)

    def text(self) -> str:
        groups: dict[tuple[Label, str], list[str]] = {}
        in_time = sorted(self.lines, key=lambda line: (line.item.at, line.seq))
        for line in in_time if self.section.by_day or self.section.oldest_first else self.lines:
            groups.setdefault(line.group, []).append(line.text)
        return (
            self._under_title([(key[0], lines) for key, lines in groups.items()]) if groups else ""
        )

    def fill(self, room: int, *, cut: bool, most: int | None = None) -> int:
        """Take candidates, in order, into `room` tokens, and return the tokens used.

        Without `cut`, stop at the first that does not fit, unless the section would be empty.
        """
        before, spent = len(self.lines), 0 if self.lines else self._count(self._under_title([]))
        misses = 0
        while self._waiting and room - spent > _SHORTEST_PASSAGE and misses < _MISSES:
            if len(self.lines) == most or (self._shortened and not cut):
                break
            if (candidate := self._once.rest_of(self._waiting[0])) is None:
                self._repeats += 1
                self._waiting.popleft()
                continue
            line, cost = self._line(candidate, self.section.longest or max(room, 1 << 20))
            # Half a fact misleads, and saves little.
            may_cut = not self.lines or (cut and candidate.item.kind != "fact")
            if is_cut := may_cut and cost > room - spent:
                line, cost = self._cut_to_fit(candidate, room - spent)
            if cost <= room - spent:
                self._shortened = (candidate, cost) if is_cut else None
                self.lines.append(line)
                self._once.add(line.item)
                self._openers.setdefault(line.group, candidate)
                spent += cost
            elif not cut:
                break
            else:
                misses += 1
                self._missed.append(candidate)
            self._waiting.popleft()
        return spent if len(self.lines) > before else 0

    def discount_repeats(self) -> None:
        """Once all is filled: a candidate that more room would not have shown is not omitted."""
        for candidate in () if self.section.optional else (*self._missed, *self._waiting):
            if self._once.rest_of(candidate) is None:
                self._repeats += 1
            else:
                self._once.add(candidate.item)

    def widen(self, room: int) -> int:
        """Give up to half of `room` to a line that was cut to its share. Returns what it took."""
        if self._shortened is None:
            return 0
        candidate, before = self._shortened
        line, cost = self._cut_to_fit(candidate, before + room // 2)
        if not before < cost <= before + room:
            return 0
        self.lines[-1] = line
        return cost - before

    def _under_title(self, groups: list[tuple[Label, list[str]]]) -> str:
        return layout.section(self.section.title, groups, untrusted=self.section.untrusted)

    def _cut_to_fit(self, candidate: Candidate, room: int) -> tuple[Line, int]:
        """The candidate cut to fit `room`, if a passage worth reading can."""
        allowed = room - self._showing(candidate, "")[1]
        while True:
            longest = min(allowed, self.section.longest or allowed)
            line, cost = self._line(candidate, max(longest, _SHORTEST_PASSAGE))
            if cost <= room or allowed <= _SHORTEST_PASSAGE:
                return line, cost
            allowed -= max(cost - room, allowed // 8)

    def _line(self, candidate: Candidate, longest: int) -> tuple[Line, int]:
        shown = excerpt(candidate.item.text, self.section.weights, longest, self._count)
        return self._showing(candidate, shown)

    def _showing(self, candidate: Candidate, shown: str) -> tuple[Line, int]:
        """The line that shows this much of a candidate, and its cost with any heading it needs."""
        item, section = candidate.item, self.section
        short_id, who = section.short_ids.get(item.id, item.id), layout.who(item.source)
        group: tuple[Label, str] = (f"from {who}", "")
        speaker = ""
        if section.by_day:
            group, speaker = (item.at.date(), candidate.session or ""), who
        remark = candidate.remark(shown) if candidate.remark else ""
        is_note = item.kind == "note"
        body = layout.with_short_citations(shown, section.short_ids) if is_note else shown
        text = layout.line(short_id, speaker, remark, body)
        item = replace(item, text=shown, short_id=short_id)
        heading = ""
        if self._openers.get(group, candidate) is candidate:
            first = next((each[0] for each in self._openers if each != group), None)
            heading = f"{layout.group_heading(group[0], first)}\n"
        line = Line(item, candidate.rests_on, text, group, candidate.seq)
        return line, self._count(f"{heading}{text}\n")


def _footer(drafts: list[_Draft]) -> str:
    """What did not fit: in a section's own words if it has any, and the rest as one number."""
    own = [d.section.overflow(d.omitted) for d in drafts if d.section.overflow and d.omitted]
    rest = sum(draft.omitted for draft in drafts if not draft.section.overflow)
    return "\n".join(f"({line})" for line in own + [f"{rest} more did not fit."] * bool(rest))
