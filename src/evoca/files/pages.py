"""One file of the tree, and the stamp by which a sync knows it again."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeAlias, cast, get_args

from evoca.files.items import Item, passages
from evoca.files.names import digest
from evoca.gate import records
from evoca.gate.records import Record
from evoca.kinds.facts.model import Fact
from evoca.ledger.snapshot import Snapshot
from evoca.storage.database import marks
from evoca.trust import Trust

Sort: TypeAlias = Literal["index", "day", "dream", "entity", "block", "skill", "note", "intents"]

STAMP_KEY = "evoca-sync"

_BLANK = "0" * 10
_STAMP = re.compile(
    rf"evoca[-_ ]?sync\W{{1,9}}({'|'.join(get_args(Sort))})-([0-9a-f]{{16}})-([0-9a-f]{{10}})", re.I
)
_ID = re.compile(r"^[ \t]*evoca[-_ ]?id\W{1,9}([a-z]{12})\b", re.I | re.M)
_HEAD = re.compile(r"\s*+(?:---[ \t]*\n.*?(?:\n---[ \t]*$|\Z)|[{\[](?!\[).*)", re.S | re.M)


class Stamp(NamedTuple):
    """What a file says of the sync that wrote it. It is found even in broken front matter."""

    sort: Sort
    scope: str
    """The scope's opaque id."""

    revision: str
    """A hash of the text as it was written."""

    is_untouched: bool
    id: str | None
    """The record, if the whole file is one."""


@dataclass(frozen=True, slots=True)
class Page:
    """A file as the store has it now."""

    path: str
    text: str
    ids: tuple[str, ...] = ()
    """The records that its name and front matter show: for a block, skill or note, its own."""

    items: Mapping[str, Item] = field(default_factory=dict)
    """By anchor."""

    name: str = ""
    """Of its entity, block or skill."""

    @property
    def sort(self) -> Sort:
        """What kind of page it is."""
        return cast(Stamp, stamp_of(self.text)).sort

    @property
    def revision(self) -> str:
        """The revision in its stamp."""
        return cast(Stamp, stamp_of(self.text)).revision

    def shows(self, lines: Iterable[int]) -> set[str]:
        """The records whose text is on these lines, which count from 0."""
        owners = {
            passage.line + offset: (item.id,)
            for passage in (passages(self.text) if self.items else ())
            if (item := self.items.get(passage.anchor or ""))
            for offset in range(passage.text.count("\n") + 1)
        }
        return {id for n in lines for id in owners.get(n, self.ids)}


def blank_stamp(snapshot: Snapshot, sort: Sort) -> str:
    """The value of `STAMP_KEY`, for `sealed` to complete. It must be the last field."""
    return f"{sort}-{snapshot.head.uid or '0' * 16}-{_BLANK}"


def sealed(text: str) -> str:
    """`text` with its revision in its stamp."""
    text = text.encode("utf-8", "backslashreplace").decode()
    start, end = _stamps(text)[-1].span(3)
    return f"{text[:start]}{_revision(text, start, end)}{text[end:]}"


def stamp_of(text: str) -> Stamp | None:
    """The stamp of a file, or `None` if a person made it."""
    if not (found := _stamps(text)):
        return None
    sort, scope, revision = (part.lower() for part in found[-1].groups())
    is_untouched = revision == _revision(text, *found[-1].span(3))
    ids = _ID.findall(text, 0, found[-1].endpos)
    return Stamp(cast(Sort, sort), scope, revision, is_untouched, ids[-1] if ids else None)


def markdown(snapshot: Snapshot, sort: Sort, fields: Mapping[str, Any], body: str) -> str:
    """The text of a page, stamped."""
    from evoca.text import fenced_yaml

    head = fenced_yaml.dump({**fields, STAMP_KEY: blank_stamp(snapshot, sort)})
    return sealed(f"{head}\n{body}\n")


def listing(
    snapshot: Snapshot,
    sort: Sort,
    path: str,
    fields: Mapping[str, Any],
    title: str,
    sections: Sequence[tuple[str, Sequence[Item]]],
) -> Page:
    """A page of items under headings. Its front matter names their sources."""
    items = [item for _, listed in sections for item in listed]
    shown: list[Record | Fact] = [each for i in items if (each := i.record or i.fact)]
    sources = {str(each.source): each.id for each in shown}
    parts = [f"# {title}"]
    for heading, listed in sections:
        parts += [f"## {heading}", "\n".join(item.text for item in listed)] if listed else []
    provenance = {"evoca-sources": sorted(sources)} if sources else {}
    text = markdown(snapshot, sort, {**fields, **provenance}, "\n\n".join(parts))
    firsts = [listed[0].id for _, listed in sections if listed]
    named = [item.id for item in items if not (item.record or item.fact or item.lead)]
    ids = tuple(dict.fromkeys([*firsts, *sources.values(), *named]))
    return Page(path, text, ids, {item.anchor: item for item in items}, fields.get("name", ""))


def is_visible(record: Record) -> bool:
    """Whether the tree may show a record's text."""
    return record.live and record.trust > Trust.UNTRUSTED


def visible(snapshot: Snapshot, *types: str) -> list[Record]:
    """The records of these types that the tree may show, oldest first."""
    seqs = snapshot.sql.column(
        f"SELECT seq FROM events WHERE scope = ? AND type IN ({marks(types)}) ORDER BY seq",
        snapshot.scope,
        *types,
    )
    return list(filter(is_visible, records.load(snapshot, seqs)))


def _stamps(text: str) -> list[re.Match[str]]:
    head = _HEAD.match(text)
    return list(_STAMP.finditer(text, 0, head.end())) if head else []


def _revision(text: str, start: int, end: int) -> str:
    return digest(f"{text[:start]}{text[end:]}".strip(), len(_BLANK))
