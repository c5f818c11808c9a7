"""The dated pages: what was said and noted each day, and what each night's dream made of it."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date

from evoca.dreaming.applying import written_by
from evoca.files.items import Item, escaped, inline
from evoca.files.pages import Page, is_visible, listing, visible
from evoca.gate import records
from evoca.gate.records import Record
from evoca.gate.register import Register
from evoca.kinds.dreams import applications, dream_ids
from evoca.kinds.episodes import REMEMBERED, is_speech
from evoca.kinds.notes import NOTE_WRITTEN
from evoca.kinds.reflections import REFLECTED
from evoca.kinds.turns import TURN_ADDED
from evoca.ledger.snapshot import Snapshot
from evoca.limits import MAX_COUNT
from evoca.text.quoting import one_line, without_recalled

_APART = {REMEMBERED: "Remembered", REFLECTED: "Lessons"}
_DREAMT = {"fact": "Facts", "entity": "Merged names", "intent": "Commitments", "skill": "Skills"}
_CITATION = re.compile(r" \[[a-z]{12}\]$", re.M)
_QUOTES = 2

HEADINGS = "|".join([*_APART.values(), *_DREAMT.values(), r"\d\d:\d\d · .*"])
"""Matches each heading that these pages can have."""


def day_pages(snapshot: Snapshot) -> Iterator[Page]:
    """A page for each day: every session's note and words, then what was remembered."""
    days: dict[date, list[Record]] = defaultdict(list)
    for record in visible(snapshot, TURN_ADDED, NOTE_WRITTEN, *_APART):
        has_own_place = "file" in record.data or "about" in record.data
        if not has_own_place and (record.type != TURN_ADDED or _was_said(record)):
            days[record.at.date()].append(record)
    for day, found in sorted(days.items()):
        sessions: dict[str, list[Record]] = defaultdict(list)
        for record in found:
            if record.type not in _APART:
                sessions[record.session or ""].append(record)
        sections = [
            _session(id, said) for id, said in sorted(sessions.items(), key=lambda s: s[1][0].at)
        ]
        sections += [
            (heading, [_item(record) for record in found if record.type == type])
            for type, heading in _APART.items()
        ]
        yield listing(snapshot, "day", f"sessions/{day}.md", {"date": day}, str(day), sections)


def dream_pages(snapshot: Snapshot, register: Register) -> Iterator[Page]:
    """A report for each day with a dream: what it wrote that is in effect, and the evidence."""
    days: dict[date, dict[str, list[Record]]] = defaultdict(dict)
    for id in reversed(dream_ids(snapshot, MAX_COUNT)):
        if written := list(filter(is_visible, written_by(snapshot, id))):
            days[applications(snapshot, id)[0].recorded_at.date()][id] = written
    for day, dreams in sorted(days.items()):
        sections: dict[str, list[Item]] = {heading: [] for heading in _DREAMT.values()}
        for record in (record for written in dreams.values() for record in written):
            sections[_DREAMT[record.type.partition(".")[0]]] += _dreamt(snapshot, register, record)
        fields = {"date": day, "evoca-dreams": list(dreams)}
        path, title = f"dreams/dream-{day}.md", f"Dream of {day}"
        yield listing(snapshot, "dream", path, fields, title, list(sections.items()))


def _was_said(turn: Record) -> bool:
    return is_speech(turn) and bool(without_recalled(turn.data["text"]).strip())


def _session(id: str, found: Sequence[Record]) -> tuple[str, list[Item]]:
    notes_first = sorted(found, key=lambda r: -r.trust if r.type == NOTE_WRITTEN else 0)
    return f"{found[0].at:%H:%M} · {inline(id)}", list(map(_item, notes_first))


def _item(record: Record) -> Item:
    data, source = record.data, inline(str(record.source))
    if record.type == NOTE_WRITTEN:
        return Item(
            record.id, escaped(_CITATION.sub("", data["text"])), "**Note.** ", record=record
        )
    if record.type == REFLECTED:
        lead = f"**{inline(data['task'])}**: "
        return Item(record.id, escaped(data["lesson"]), lead, source, record=record)
    if record.type == REMEMBERED:
        return Item(record.id, escaped(data["text"]), remark=source, record=record)
    lead = f"{record.at:%H:%M} **{inline(data.get('speaker') or data['role'])}**: "
    return Item(record.id, escaped(without_recalled(data["text"])), lead, record=record)


def _dreamt(snapshot: Snapshot, register: Register, record: Record) -> Iterator[Item]:
    said = register.describe(record).partition("\n")[0]
    yield Item(record.id, inline(one_line(said, 200)), record=record)
    cited = records.find(snapshot, [ref.id for ref in record.lineage.derived_from])
    turns = [r for r in cited if is_visible(r) and is_speech(r) and _was_said(r)]
    for turn in turns[:_QUOTES]:
        quote = f"“{inline(one_line(without_recalled(turn.data['text']), 160))}”"
        item = _item(turn)
        yield replace(item, body=quote, lead=f"[[{turn.at.date()}]] {item.lead}", nested=True)
