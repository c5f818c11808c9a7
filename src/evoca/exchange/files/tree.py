"""The whole tree, worked out from a snapshot each time, so that it cannot drift from the store.

So any sync that has work to do, and `forget`, cost in proportion to the scope, though only the
files that changed are opened. The pages of entities and dreams cost most, and an open store keeps
them for the next browse, until something other than a conversation is written.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import date, datetime
from functools import cache, partial
from itertools import starmap
from typing import Any, NamedTuple

from evoca.base.clock import to_micros
from evoca.base.fenced_yaml import trimmed
from evoca.base.limits import MAX_COUNT
from evoca.base.text import one_line, printable
from evoca.base.trust import Source, Trust
from evoca.core.gate import records
from evoca.core.gate.records import Record
from evoca.core.gate.register import Register
from evoca.core.gate.taint import TAINTED
from evoca.core.ledger.transaction import Snapshot
from evoca.dreaming.proposals import written_by
from evoca.exchange.files import entities, pages
from evoca.exchange.files.day_lines import DayRecord, visible_days, visible_texts, was_said
from evoca.exchange.files.intents import INTENTS, intents_page
from evoca.exchange.files.items import PageItem, escaped, inline, item_lines
from evoca.exchange.files.pages import Line, Names, TreeFile
from evoca.exchange.files.profile import PROFILE, profile_page
from evoca.kinds.blocks import Block, all_blocks
from evoca.kinds.bookkeeping import TOOL_ANSWERED, dream_ids, dream_records
from evoca.kinds.episodes import NOTE_WRITTEN, REMEMBERED, TURN_ADDED
from evoca.kinds.reflections import REFLECTED
from evoca.kinds.skills.content import render_markdown
from evoca.kinds.skills.folders import FILE
from evoca.kinds.skills.versions import Skill, current_skills
from evoca.language.prose import without_recalled
from evoca.sessions.window import COMPACTED

_OWN_SECTIONS = {REMEMBERED: "Remembered", REFLECTED: "Lessons"}
_DREAM_SECTIONS = {
    "statement": "Profile",
    "fact": "Facts",
    "entity": "Merged names",
    "intent": "Commitments",
    "skill": "Skills",
}
_QUOTES = 2
_CITATION = re.compile(r" \[[a-z]{12}\]$", re.M)

HEADINGS = "|".join([*_OWN_SECTIONS.values(), *_DREAM_SECTIONS.values(), r"\d\d:\d\d · .*"])
"""Matches each heading that these pages can have."""


def day_pages(snapshot: Snapshot, only: str | None = None) -> Iterator[TreeFile]:
    """A page for each day, or `only` one: its sessions, and then what was remembered."""
    source_name = cache(lambda kind, name: str(Source(kind, name)))

    def line(record: DayRecord) -> Line:
        source = source_name(*record.payload["source"])
        lead, body, remark = _wording(record.type, record.payload["data"], record.at, source)
        return item_lines(record.id, lead, body, remark), source

    for day, found in visible_days(snapshot, only):
        sessions: dict[str, list[DayRecord]] = defaultdict(list)
        apart: dict[str, list[DayRecord]] = {heading: [] for heading in _OWN_SECTIONS.values()}
        for record in found:
            heading, session = _OWN_SECTIONS.get(record.type), record.payload.get("session", "")
            (apart[heading] if heading else sessions[session]).append(record)
        in_order = sorted(sessions.items(), key=lambda pair: datetime.fromisoformat(pair[1][0].at))
        sections = [
            (heading, list(map(line, listed)))
            for heading, listed in (*starmap(_session, in_order), *apart.items())
        ]
        fields = {"date": date.fromisoformat(day)}
        yield pages.list_page(snapshot, "day", f"sessions/{day}.md", fields, day, sections)


def item_of(record: Record) -> PageItem:
    """A record as its day's page shows it."""
    at, source = record.filed_at.isoformat(), str(record.source)
    lead, body, remark = _wording(record.type, record.data, at, source)
    return PageItem(record.id, body, lead, remark, record=record)


def dream_pages(snapshot: Snapshot, register: Register) -> Iterator[TreeFile]:
    """A report for each day with a dream: what it wrote that is in effect, and the evidence."""
    days: dict[date, dict[str, list[Record]]] = defaultdict(dict)
    for id in reversed(dream_ids(snapshot, MAX_COUNT)):
        if written := list(filter(_is_visible, written_by(snapshot, id))):
            days[dream_records(snapshot, id)[0].filed_at.date()][id] = written
    for day, dreams in sorted(days.items()):
        sections: dict[str, list[PageItem]] = {heading: [] for heading in _DREAM_SECTIONS.values()}
        written = [record for each in dreams.values() for record in each]
        quotes = _quotes(snapshot, written)
        for record in written:
            said = inline(one_line(register.describe(record).partition("\n")[0], 200))
            cited = [quotes[ref.id] for ref in record.lineage.derived_from if ref.id in quotes]
            heading = _DREAM_SECTIONS[record.type.partition(".")[0]]
            sections[heading] += [PageItem(record.id, said, record=record), *cited[:_QUOTES]]
        fields = {"date": day, "evoca-dreams": list(dreams)}
        path, title = f"dreams/dream-{day}.md", f"Dream of {day}"
        yield pages.item_page(snapshot, "dream", path, fields, title, list(sections.items()))


def _is_visible(record: Record) -> bool:
    return record.live and record.trust > Trust.UNTRUSTED


def _wording(type: str, data: Mapping[str, Any], at: str, source: str) -> tuple[str, str, str]:
    """The lead, the body and the remark of a record's item. `at` is in ISO 8601."""
    if type == TURN_ADDED:
        speaker, text = inline(data["speaker"]) if "speaker" in data else data["role"], data["text"]
        return f"{at[11:16]} **{speaker}**: ", escaped(without_recalled(text)), ""
    if type == NOTE_WRITTEN:
        return "**Note.** ", escaped(_CITATION.sub("", data["text"])), ""
    if type == REFLECTED:
        return f"**{inline(data['task'])}**: ", escaped(data["lesson"]), inline(source)
    return "", escaped(data["text"]), inline(source)


def _session(name: str, said: Sequence[DayRecord]) -> tuple[str, list[DayRecord]]:
    """A session's heading, and its records with the closing notes first."""
    notes_first = sorted(said, key=lambda each: -each.trust if each.type == NOTE_WRITTEN else 0)
    return f"{said[0].at[11:16]} · {inline(name)}", notes_first


def _quotes(snapshot: Snapshot, written: Sequence[Record]) -> dict[str, PageItem]:
    """By id, the words that these records came from and that the tree may show."""
    cited = {ref.id for record in written for ref in record.lineage.derived_from}
    quotes = {}
    for turn in records.find(snapshot, sorted(cited)):
        if _is_visible(turn) and was_said(turn):
            quote = f"“{inline(one_line(without_recalled(turn.data['text']), 160))}”"
            lead = f"[[{turn.filed_at.date()}]] {item_of(turn).lead}"
            quotes[turn.id] = PageItem(turn.id, quote, lead, nested=True, record=turn)
    return quotes


INDEX = "index.md"
GUIDE = """\
# Memory

An agent's memory, kept by Evoca. Edit it or add to it, and then run `evoca files sync` again.

- `profile.md`: standing rules, preferences and findings. Add, reword, move or delete a line.
- `blocks/`: what the agent is shown on every step. Edit the text, or add a file.
- `sessions/`: each day's notes, words and lessons. Add a line to have it remembered.
- `entities/`: people, places and things. Edit a fact, or add one as `- lives in: [[Lyon]]`.
- `skills/`: approved procedures. An edit waits for a reviewer.
- `dreams/`: what each night's dream learned, and from which words.
- `intents.json`: what to do later. Add `{"when": "…", "then": "…"}`, or set a status to `done`.

Any other Markdown file that you add is remembered as a note.

Deleting a file or a line erases nothing. To take a line back, `~~strike it through~~`.
To erase it, give `evoca forget` the twelve letters after its `^`."""

_DAY = re.compile(r"sessions/(\d{4}-\d\d-\d\d)(?:\.md)?")

_CONVERSATION = {TURN_ADDED, TOOL_ANSWERED, TAINTED, COMPACTED, NOTE_WRITTEN, REFLECTED}
_CACHED_FOLDERS = 16


class _CachedPages(NamedTuple):
    files: list[TreeFile]
    seq: int
    hash: bytes
    since: int
    until: int | None

    def is_current(self, snapshot: Snapshot) -> bool:
        now = to_micros(snapshot.now)
        if now < self.since or (self.until is not None and now >= self.until):
            return False
        place = (snapshot.scope, self.seq)
        hash = snapshot.sql.value("SELECT hash FROM events WHERE scope = ? AND seq = ?", *place)
        later = "SELECT DISTINCT type FROM events WHERE scope = ? AND seq > ?"
        return hash == self.hash and _CONVERSATION.issuperset(snapshot.sql.column(later, *place))


class RecentPages:
    """The pages of entities and dreams that an open store made last, for browsing only.

    They cost far more to make than a day's page, and a conversation's events cannot change them.
    """

    def __init__(self) -> None:
        self._cached: dict[tuple[str, str], _CachedPages] = {}

    def of(
        self, snapshot: Snapshot, folder: str, make: Callable[[], Iterable[TreeFile]]
    ) -> list[TreeFile]:
        """The pages that `make` gives for this folder of the tree."""
        head = snapshot.head
        cached = self._cached.get((head.uid, folder))
        if cached is None or not cached.is_current(snapshot):
            made = list(make())
            times = (to_micros(snapshot.now), pages.next_change(snapshot, made))
            bare = [replace(page, items={}) for page in made]
            cached = _CachedPages(bare, head.seq, head.hash, *times)
        # Each step is atomic, so there is no lock for a forked child to inherit while it is held.
        self._cached.pop((head.uid, folder), None)
        self._cached[head.uid, folder] = cached
        for oldest in list(self._cached)[:-_CACHED_FOLDERS]:
            self._cached.pop(oldest, None)
        return cached.files


def build(
    snapshot: Snapshot, register: Register, under: str = "", recent: RecentPages | None = None
) -> dict[str, TreeFile]:
    """Every page by its path, in order. With `under`, others may be left out.

    With `recent`, the pages are for reading alone.
    """
    names, day = Names(), _DAY.fullmatch(under)
    parts: dict[str, Callable[[], Iterable[TreeFile]]] = {
        INDEX: lambda: [TreeFile(INDEX, pages.page_text(snapshot, "index", {}, GUIDE))],
        INTENTS: lambda: [intents_page(snapshot)],
        "blocks": lambda: block_pages(snapshot, names),
        "skills": lambda: skill_pages(snapshot),
        "entities": lambda: entities.entity_pages(snapshot, names),
        "sessions": lambda: day_pages(snapshot, day and day[1]),
        "dreams": lambda: dream_pages(snapshot, register),
    }
    if recent:
        for name in ("entities", "dreams"):
            parts[name] = partial(recent.of, snapshot, name, parts[name])
    top = pages.folded(under).partition("/")[0]
    made = [page for name, part in parts.items() if top in ("", name) for page in part()]
    names.reserve([INDEX, *(page.path for page in made)])
    made += note_pages(snapshot, names)
    if top == "" or top.startswith("profile"):  # last, so that a note of this name keeps it
        made.append(profile_page(snapshot, names.chosen(PROFILE)))
    return {page.path: page for page in sorted(made, key=lambda page: page.path)}


def block_pages(snapshot: Snapshot, names: Names) -> Iterator[TreeFile]:
    """A page for each block that holds text."""
    for block in all_blocks(snapshot):
        fields = {"name": block.name, "editable_by": str(block.editable_by), "limit": block.limit}
        fields |= _provenance(block, "evoca-")
        text = pages.page_text(snapshot, "block", fields, as_body(block.text))
        yield TreeFile(names.named("blocks", block.name), text, (block.id,), name=block.name)


def skill_pages(snapshot: Snapshot) -> Iterator[TreeFile]:
    """The approved version of each skill, in the Agent Skills format."""
    for skill in current_skills(snapshot):
        provenance = _provenance(skill) | {"sync": pages.blank_stamp(snapshot, "skill")}
        text = pages.with_revision(render_markdown(skill.content, provenance))
        yield TreeFile(f"skills/{skill.name}/{FILE}", text, (skill.id,), name=skill.name)


def note_pages(snapshot: Snapshot, names: Names) -> Iterator[TreeFile]:
    """Each note that came from a file, where its writer put it."""
    for record in visible_texts(snapshot, "file"):
        fields = record.data.get("front_matter", {}) | _provenance(record, "evoca-")
        text = pages.page_text(snapshot, "note", fields, as_body(note_body(record)))
        yield TreeFile(names.chosen(record.data["file"]), text, (record.id,))


def note_body(note: Record) -> str:
    """A note's text, without the paragraph of its properties that leads it for recall."""
    text: str = note.data["text"]
    return text.partition("\n\n")[2] if note.data.get("properties") else text


def as_body(text: str) -> str:
    """Stored text as a file holds it."""
    return trimmed(printable(text))


def _provenance(shown: Block | Skill | Record, prefix: str = "") -> dict[str, str]:
    return {
        f"{prefix}id": shown.id,
        f"{prefix}source": str(shown.source),
        f"{prefix}trust": str(shown.trust),
        f"{prefix}added": shown.at.isoformat(timespec="seconds"),
    }
