"""What the reading tools return: cited, fenced and bounded, as a context is."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from evoca.base.errors import NotFound
from evoca.base.limits import brief
from evoca.base.text import estimate_tokens, fenced, plural
from evoca.base.trust import Trust
from evoca.core.gate import records
from evoca.core.gate.access import AgentAccess
from evoca.core.gate.records import Record
from evoca.core.gate.sharing import shared_with
from evoca.core.gate.short_ids import full_id
from evoca.core.ledger.transaction import Snapshot
from evoca.exchange.files.browsing import is_file, note_shown, pages_at, search
from evoca.exchange.files.pages import TreeFile
from evoca.kinds.episodes import TURN_ADDED, turn_seqs
from evoca.kinds.skills.tables import SKILL_ADDED, current_seqs
from evoca.language.keywords import query_terms
from evoca.retrieval.context.packing import Candidate, Item, Section, cited, pack
from evoca.retrieval.context.superseded import marked
from evoca.retrieval.recall.search import Hit

PAGE = 4_000
"""The characters of a record that one call returns."""

_HITS_BUDGET = 1_500
_HIT_TOKENS = 250
_LONGEST_MATCH = 400
_NEIGHBOURS = 2
_NEIGHBOUR_TOKENS = 120
_READABLE = ("episode", "turn", "fact", "note", "reflection", "block", "intent", "statement")


@dataclass(frozen=True, slots=True)
class ToolResult:
    """A tool's text, and the ids of the records that it shows."""

    text: str
    shown: tuple[str, ...] = ()
    verbatim: bool = False
    """It holds stored text alone, and nothing from the call's arguments."""


def hits_page(access: AgentAccess, query: str, hits: list[Hit]) -> ToolResult:
    """The hits, each cut to the passage that matches."""
    if not hits:
        return ToolResult("Nothing matches. Try other words, or fewer.")
    weights = {stem: 1.0 for term in query_terms(query) for stem in term}
    found = [
        Candidate(Item(h.id, h.kind, h.text, h.at, h.source, h.trust), session=h.session)
        for h in hits
    ]
    for place, hit in enumerate(hits):
        if hit.superseded_at:
            found[place] = marked(found[place], f"superseded on {hit.superseded_at.date()}")
    with access.read() as snapshot:
        events = snapshot.events_by_id([hit.id for hit in hits])
        found = [replace(c, seq=events[c.item.id].seq) if c.item.id in events else c for c in found]
        section = Section("Found", found, longest=_HIT_TOKENS, weights=weights, by_day=True)
        sections = cited(snapshot, [section])
    return _packed(sections, _HITS_BUDGET)


def record_page(access: AgentAccess, id: str, offset: int) -> ToolResult:
    """A page of one record, with the turns around it or those that it was drawn from."""
    with access.read() as own:
        wanted = [full_id(own, id)]
        matches = [
            (snapshot, record)
            for snapshot in (own, *shared_with(own).values())
            for record in records.find(snapshot, wanted)
            if may_read(access, snapshot, record)
        ]
        if not matches:
            raise NotFound(f"there is no record {brief(id)} to read; recall gives ids")
        snapshot, record = matches[0]
        around = [r for r in _surroundings(snapshot, record) if may_read(access, snapshot, r)]
        describe = access.store.gate.register.describe
        calls = [f"{call['name']}({call['arguments']})" for call in record.data.get("calls", ())]
        text, end = "\n".join([describe(record), *calls]).strip(), offset + PAGE
        more = f": for more, read it with offset {end}" if end < len(text) else ""
        page = Candidate.of(record, "record", text[offset:end] or "(no text here)")
        nearby = [Candidate.of(r, "record", t) for r in around if not offset and (t := describe(r))]
        sections = [
            Section(f"The record{more}", [page], by_day=True),
            Section("Around it", nearby, longest=_NEIGHBOUR_TOKENS, by_day=True),
        ]
        sections = cited(own, sections)
    access.record_exposure([each.item for each in (page, *nearby)])
    return _packed(sections, 4 * PAGE)


def files_page(access: AgentAccess, path: str, pattern: str | None, offset: int) -> ToolResult:
    """At most a page of text from `offset`, with the records that it shows."""
    pages = pages_at(access, path)
    if pattern:
        lines = (_Line(_cut(str(m)), page, m.line - 1) for page, m in search(pages, pattern))
    elif is_file(pages[0], path):
        lines = (_Line(text, pages[0], n) for n, text in enumerate(pages[0].text.split("\n")[:-1]))
    else:
        lines = (line for line in _listing(pages, is_root=not path.strip("/\\. ")))
    text, shown, place, end = "", set[str](), 0, offset + PAGE
    for line in lines:
        if place < end and (part := f"{line.text}\n"[max(offset - place, 0) : end - place]):
            text += part
            shown.update(
                line.page.ids[:1] if line.number is None else line.page.shows([line.number])
            )
        if (place := place + len(line.text) + 1) > end:
            break
    if not text:
        return ToolResult(
            "Nothing matches. Try a shorter pattern." if pattern else "There is no more."
        )
    note_shown(access, shown)
    more = f"\nFor more, call again with offset {end}." if place > end else ""
    return ToolResult(fenced("tool_result", text) + more, tuple(sorted(shown)), verbatim=True)


class _Line(NamedTuple):
    text: str
    page: TreeFile
    number: int | None
    """Its place in the page, or `None` if it only names the page."""


def may_read(access: AgentAccess, snapshot: Snapshot, record: Record) -> bool:
    """A session may read what it has seen: its own turns, and what it has been shown a part of.

    Of the rest it may read only what is trusted.
    """
    if record.live and record.type == SKILL_ADDED:
        return record.seq in current_seqs(snapshot)
    if not record.live or record.type.partition(".")[0] not in _READABLE:
        return False
    if record.type == TURN_ADDED and record.session == access.session:
        return True
    private = record.data.get("role") == "system" or record.data.get("recalled")
    return (record.trust > Trust.UNTRUSTED or record.id in access.untrusted_seen) and not private


def _surroundings(snapshot: Snapshot, record: Record) -> list[Record]:
    if record.type != TURN_ADDED:
        cited = [ref.id for ref in record.lineage.derived_from]
        return records.find(snapshot, cited[: 2 * _NEIGHBOURS])
    seqs = turn_seqs(snapshot, record.session or "")
    place = seqs.index(record.seq)
    return records.load(snapshot, seqs[:place][-_NEIGHBOURS:] + seqs[place + 1 :][:_NEIGHBOURS])


def _packed(sections: list[Section], budget: int) -> ToolResult:
    # The default estimate, since a caller's counter may be in other units than these budgets.
    packed = pack(sections, budget, estimate_tokens, "")
    return ToolResult(packed.text, tuple(line.item.id for line in packed.lines), verbatim=True)


def _listing(pages: list[TreeFile], *, is_root: bool) -> Iterator[_Line]:
    """Every file under a folder. At the root, a folder takes one line."""
    tops: dict[str, list[TreeFile]] = {}
    for page in pages:
        tops.setdefault(page.path.partition("/")[0] if is_root else page.path, []).append(page)
    for top, (first, *others) in tops.items():
        count = f"{top}/ ({plural(len(others) + 1, 'file')})"
        yield _Line(top if top == first.path else count, first, None)


def _cut(line: str) -> str:
    """A long line's start, and its end, where its record's id is."""
    return line if len(line) <= _LONGEST_MATCH else f"{line[: _LONGEST_MATCH - 40]} … {line[-37:]}"
