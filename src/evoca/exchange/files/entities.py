"""A page for each entity, and the writes that a new or edited fact on such a page asks for.

A page shows what holds now, the entity's timeline, and the facts that point to it.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date, datetime

from evoca.base.clock import DateOrder, parse_date, to_time
from evoca.core.gate import records
from evoca.core.gate.records import Write
from evoca.core.ledger.transaction import Snapshot
from evoca.exchange.files.day_lines import visible_texts
from evoca.exchange.files.items import PageItem, escaped, inline, unescaped
from evoca.exchange.files.pages import Names, TreeFile, folded, item_page
from evoca.kinds.episodes import TURN_ADDED
from evoca.kinds.facts import tables, values, writes
from evoca.kinds.facts.queries import Fact, facts_of, sort_spans
from evoca.kinds.facts.timeline import vocabulary_of
from evoca.kinds.facts.values import Literal, Value
from evoca.language import lexicon

_SECTIONS = ("Now", "Timeline", "Linked from", "Also called", "Notes")

HEADINGS = "|".join(_SECTIONS)
"""Matches each heading that these pages can have."""

_SINCE, _UNTIL, _TO, _AND = (
    "|".join(lexicon.listed("pages", name)) for name in ("since", "until", "to", "and")
)
_BEFORE = re.compile(
    rf"((?=(?:{_SINCE}|{_TO}) |[^:\[]{{0,30}}\d)[^\[]{{4,100}}?) [·|—–-] (?=[^\[:]+::? )(.+)",
    re.I,
)
_AFTER = re.compile(
    rf"(.+?),? \(?((?:{_SINCE}|{_UNTIL}) [^()\[\]\"]{{0,40}}\d[^()\[\]\"]{{0,60}})\)?", re.I
)
_PERIOD = re.compile(rf"(?:(?:{_SINCE}) )?(.*?)(?:(?:^|,? )(?:{_TO}|→) (.+))?", re.I)
_PAIR = re.compile(r"\**(\w[\w'.-]*(?: [\w'.-]+){0,5}?)\**::?\**\s+(.+)")
_LINK = re.compile(r"\[\[([^\[\]|#]+)(?:#[^\[\]|]*)?(?:\|([^\[\]]*))?\]\]")
_NUMBER = re.compile(r"-?(?:0|[1-9]\d{0,17})(\.\d{1,15})?")


@dataclass(slots=True)
class _Entity:
    name: str = ""
    path: str = ""
    facts: list[tuple[Fact, str]] = field(default_factory=list)
    """Each with the key of its object."""

    linked: list[tuple[Fact, str]] = field(default_factory=list)
    """The facts whose object it is, each with the key of its subject."""

    aliases: dict[str, str] = field(default_factory=dict)
    """Each other name, with the id of its merge."""

    notes: list[PageItem] = field(default_factory=list)

    @property
    def link(self) -> str:
        stem = self.path.removeprefix("entities/").removesuffix(".md")
        label = " ".join(self.name.replace("]", ")").replace("[", "(").split())
        return f"[[{stem}]]" if stem == self.name else f"[[{stem}|{inline(label)}]]"


def entity_pages(snapshot: Snapshot, names: Names) -> Iterator[TreeFile]:
    """A page for everything that a fact mentions, or that a person has written about."""
    entities = _load_entities(snapshot)
    for _, entity in sorted(entities.items()):
        entity.path = names.named("entities", entity.name)
    cited = [fact.evidence[0] for entity in entities.values() for fact, _ in entity.facts]
    turns = [r for r in records.find(snapshot, cited) if r.type == TURN_ADDED]
    days = {turn.id: f"[[{turn.filed_at.date()}]]" for turn in turns}
    for entity in entities.values():
        stated = [(fact, _statement(fact, entities.get(key))) for fact, key in entity.facts]
        sections = (
            [PageItem(f.id, body, fact=f) for f, body in stated if _holds(f, snapshot.now)],
            [
                PageItem(fact.id, body, f"{_period(fact)} · ", _origin(fact, days), fact=fact)
                for fact, body in sorted(stated, key=lambda pair: pair[0].since)
            ],
            [_backlink(fact, entities[key], entity) for fact, key in entity.linked],
            [PageItem(id, inline(alias)) for alias, id in entity.aliases.items()],
            entity.notes,
        )
        fields = {"name": entity.name} | ({"aliases": [*entity.aliases]} if entity.aliases else {})
        titled = list(zip(_SECTIONS, sections, strict=True))
        yield item_page(snapshot, "entity", entity.path, fields, inline(entity.name), titled)


@dataclass(frozen=True, slots=True)
class EntityLine:
    """What a line says of its page's entity."""

    predicate: str
    spelt: str
    """The value, as the line has it."""

    since: datetime | None = None
    until: datetime | None = None

    def objects(self, entities: Mapping[str, str]) -> list[Value]:
        """The value, or each of a list of links. `entities` has names by folded file name."""
        if re.fullmatch(rf"(?:@(?:[\s,;]|\b(?:{_AND})\b)*)+\.?", _LINK.sub("@", self.spelt)):
            return [_linked(target, label, entities) for target, label in _LINK.findall(self.spelt)]
        return [_typed_value(unescaped(_LINK.sub(r"\1", self.spelt)))]


def read_statement(line: str, order: DateOrder | None, was: str = "") -> EntityLine | None:
    """The fact on a line, or `None` if it is prose. Raises `InvalidInput` for a bad date.

    `was` is the `predicate: value` that the line had, which may be odder than a person's can.
    """
    line, period = " ".join(line.split()), ""
    predicate, _, old_value = was.partition(": ")
    if was and (kept := re.fullmatch(rf"(?:(.*?) [·|—–-] )?{re.escape(predicate)}: (.+)", line)):
        period, value = kept.groups("")
    else:
        if before := _BEFORE.fullmatch(line):
            period, line = before.groups()
        if (pair := _PAIR.fullmatch(line)) is None:
            return None
        predicate, value = pair.groups()
    if value != old_value and (after := _AFTER.fullmatch(value)):
        value, period = after[1], f"{period} {after[2]}".strip()
    ends = _PERIOD.fullmatch(period)
    assert ends is not None
    since, until = (to_time(parse_date(end, order)) if end else None for end in ends.groups())
    return EntityLine(predicate, value, since, until)


def statement_writes(subject: str, new: EntityLine, entities: Mapping[str, str]) -> list[Write]:
    """The writes that state a new line."""
    predicate = new.predicate.lower().replace(" ", "_")
    return [
        writes.fact_write(subject, predicate, value, since=new.since, until=new.until)
        for value in new.objects(entities)
    ]


def edit_writes(
    fact: Fact, old: EntityLine, new: EntityLine, entities: Mapping[str, str]
) -> list[Write]:
    """The writes that an edit of a fact's line asks for.

    On a line with no dates, a new value is a change from now. In the timeline, it is a correction.
    """
    objects = [fact.object] if new.spelt == old.spelt else new.objects(entities)
    since = None if new.since == old.since else new.since
    until = fact.until if new.until == old.until else new.until
    predicate = fact.predicate

    def stated(some: list[Value], start: datetime | None, end: datetime | None) -> list[Write]:
        return [writes.fact_write(fact.subject, predicate, v, since=start, until=end) for v in some]

    if values.predicate_key(new.predicate) != values.predicate_key(old.predicate):
        predicate = new.predicate.lower().replace(" ", "_")
    elif old.since is None and objects != [fact.object]:
        added = [value for value in objects if value != fact.object]
        ended = [writes.end_write(fact.id, since)] if added == objects else []
        return [*ended, *stated(added, since, new.until)]
    elif since is None and objects == [fact.object]:
        if until == fact.until:
            return []
        if until and (fact.until is None or until < fact.until):
            return [writes.end_write(fact.id, until)]
    elif since is None and len(objects) == 1 and until == fact.until:
        return [writes.correction_write(fact.id, objects[0])]
    return [writes.fact_retraction_write(fact.id), *stated(objects, since or fact.since, until)]


def _load_entities(snapshot: Snapshot) -> dict[str, _Entity]:
    entities: dict[str, _Entity] = defaultdict(_Entity)
    found = sort_spans(tables.select_spans(snapshot, "outranked = 0"))
    for span, fact in zip(found, facts_of(snapshot, found, None), strict=True):
        entities[span.subject].name = fact.subject
        entities[span.subject].facts.append((fact, span.object))
        if not values.is_literal(span.object):
            entities[span.object].name = str(fact.object)
            entities[span.object].linked.append((fact, span.subject))

    resolved = vocabulary_of(snapshot).entity
    for record in visible_texts(snapshot, "about"):
        if about := record.data.get("about"):
            key = resolved(values.entity_key(about))
            entity = entities[key]
            entity.name = entity.name or tables.find_labels(snapshot, [key]).get(key, about)
            text = escaped(record.data["text"].removeprefix(f"{about}: "))
            remark = f"{inline(str(record.source))}, {record.at.date()}"
            entity.notes.append(PageItem(record.id, text, remark=remark, record=record))

    merges = snapshot.sql.column(
        "SELECT seq FROM fact_merges WHERE scope = ? ORDER BY seq", snapshot.scope
    )
    for merge in records.load(snapshot, merges):
        for name in (merge.data["name"], merge.data["into"]):
            key = values.entity_key(name)
            if resolved(key) != key and resolved(key) in entities:
                entities[resolved(key)].aliases.setdefault(name, merge.id)
    return dict(entities)


def _holds(fact: Fact, now: datetime) -> bool:
    return fact.since <= now and (fact.until is None or now < fact.until)


def _statement(fact: Fact, target: _Entity | None) -> str:
    value = target.link if target else inline(values.in_words(fact.object))
    is_text = target is None and isinstance(fact.object, str | Literal)
    return f"{inline(values.predicate_words(fact.predicate))}: " + (
        f'"{value}"' if is_text else value
    )


def _period(fact: Fact) -> str:
    since = fact.since.date()
    return f"{since} to {fact.until.date()}" if fact.until else f"since {since}"


def _origin(fact: Fact, days: Mapping[str, str]) -> str:
    parts = [inline(str(fact.source)), days.get(fact.evidence[0]), fact.conflict and "disputed"]
    return ", ".join(part for part in parts if part)


def _backlink(fact: Fact, subject: _Entity, entity: _Entity) -> PageItem:
    body = f"{inline(values.predicate_words(fact.predicate))}: {inline(entity.name)}"
    return PageItem(fact.id, body, f"{subject.link} · ", _period(fact))


def _linked(target: str, label: str, entities: Mapping[str, str]) -> str:
    stem = target.strip().rpartition("/")[2].removesuffix(".md")
    name = entities.get(folded(stem), stem)
    # Where a name could not be a file's, the label holds it, and that is what a person edits.
    return unescaped(label) if label and folded(name) != folded(stem) else name


def _typed_value(text: str) -> Value:
    if len(text) > 1 and text[0] in '"“' and text[-1] in '"”':
        return Literal(text[1:-1])
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    if number := _NUMBER.fullmatch(text):
        return float(text) if number[1] else int(text)
    if re.match(r"\d{4}-\d\d-\d\d", text):
        with suppress(ValueError):
            return datetime.fromisoformat(text) if text[10:] else date.fromisoformat(text)
    return text
