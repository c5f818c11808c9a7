"""One file of the tree: its text, a path that is safe on every system, and its stamp.

The stamp is a field of the front matter by which a sync knows a file that it wrote.
"""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple, TypeAlias, cast, get_args

from evoca.base.clock import to_micros
from evoca.core.ledger.transaction import Snapshot
from evoca.exchange.files.items import PageItem, anchor_of, digest, id_of
from evoca.kinds.intents import states

PageKind: TypeAlias = Literal[
    "index", "day", "dream", "entity", "block", "skill", "note", "intents", "profile"
]

Line: TypeAlias = tuple[str, str | None]
"""An item's text, and the source of its record if the page names that."""


STAMP_KEY = "evoca-sync"

_BLANK = "0" * 10
_STAMP = re.compile(
    rf"evoca[-_ ]?sync\W{{1,9}}({'|'.join(get_args(PageKind))})-([0-9a-f]{{16}})-([0-9a-f]{{10}})",
    re.I,
)
_ID = re.compile(r"^[ \t]*evoca[-_ ]?id\W{1,9}([a-z]{12})\b", re.I | re.M)
_HEAD = re.compile(r"\s*+(?:---[ \t]*\n.*?(?:\n---[ \t]*$|\Z)|[{\[](?!\[).*)", re.S | re.M)

_MAX_BYTES = 120
_NOT_IN_A_NAME = re.compile(r'[<>:"/\\|?*]')
_NOT_IN_A_LINK = re.compile(r"[#^\[\]`%]")
_DEVICE = re.compile(r"(?:con|prn|aux|nul|conin\$|conout\$|(?:com|lpt)\d) *(?:\.|$)")
# Coding agents obey a file with one of these names, wherever they find it.
_INSTRUCTION_FILES = ("agents", "claude", "claude.local", "gemini", "skill")


class Stamp(NamedTuple):
    """What a file says of the sync that wrote it. It is found even in broken front matter."""

    sort: PageKind
    scope: str
    """The scope's opaque id."""

    revision: str
    """A hash of the text as it was written."""

    is_untouched: bool
    id: str | None
    """The record, if the whole file is one."""


@dataclass(frozen=True)
class TreeFile:
    """A file as the store has it now."""

    path: str
    text: str
    ids: tuple[str, ...] = ()
    """The records that its name and front matter show: for a block, skill or note, its own."""

    listed: Sequence[str] = ()
    """The text of each of its items, in order."""

    items: Mapping[str, PageItem] = field(default_factory=dict)
    """Its items by anchor. A day's page keeps none, since each follows from its record alone."""

    name: str = ""
    """The name of its entity, block or skill."""

    @cached_property
    def sort(self) -> PageKind:
        """What kind of page it is."""
        return cast(Stamp, stamp_of(self.text)).sort

    @cached_property
    def revision(self) -> str:
        """The revision in its stamp."""
        return cast(Stamp, stamp_of(self.text)).revision

    def shows(self, lines: Iterable[int]) -> set[str]:
        """The records whose text is on these lines, which count from 0."""
        return {id for n in lines for id in self._owners.get(n, self.ids)}

    def item_text(self, anchor: str | None) -> str | None:
        """The text of the item with this anchor, if the page has one."""
        return next((text for text in self.listed if anchor_of(text) == anchor), None)

    @cached_property
    def _owners(self) -> dict[int, tuple[str, ...]]:
        owners: dict[int, tuple[str, ...]] = {}
        end, line = len(self.text), self.text.count("\n")
        for item in reversed(self.listed):  # from the end, where no front matter can pass for one
            start = self.text.rindex(item, 0, end)
            end, line = start, line - self.text.count("\n", start, end)
            for offset in range(item.count("\n") + 1):
                owners[line + offset] = (id_of(item),)
        return owners


def blank_stamp(snapshot: Snapshot, sort: PageKind) -> str:
    """The value of `STAMP_KEY`, for `with_revision` to complete. It must be the last field."""
    return f"{sort}-{snapshot.head.uid or '0' * 16}-{_BLANK}"


def with_revision(text: str) -> str:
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
    return Stamp(cast(PageKind, sort), scope, revision, is_untouched, ids[-1] if ids else None)


def page_text(snapshot: Snapshot, sort: PageKind, fields: Mapping[str, Any], body: str) -> str:
    """The text of a page, stamped."""
    from evoca.base import fenced_yaml

    head = fenced_yaml.dump({**fields, STAMP_KEY: blank_stamp(snapshot, sort)})
    return with_revision(f"{head}\n{body}\n")


def list_page(
    snapshot: Snapshot,
    sort: PageKind,
    path: str,
    fields: Mapping[str, Any],
    title: str,
    sections: Sequence[tuple[str, Sequence[Line]]],
) -> TreeFile:
    """A page of items under headings. Its front matter names their sources."""
    lines = [line for _, listed in sections for line in listed]
    sources = {source: text for text, source in lines if source}
    parts = [f"# {title}"]
    for heading, listed in sections:
        parts += [f"## {heading}", "\n".join([text for text, _ in listed])] if listed else []
    provenance = {"evoca-sources": sorted(sources)} if sources else {}
    text = page_text(snapshot, sort, {**fields, **provenance}, "\n\n".join(parts))
    firsts = [listed[0][0] for _, listed in sections if listed]
    ids = tuple(dict.fromkeys(map(id_of, [*firsts, *sources.values()])))
    return TreeFile(path, text, ids, [text for text, _ in lines], name=fields.get("name", ""))


def item_page(
    snapshot: Snapshot,
    sort: PageKind,
    path: str,
    fields: Mapping[str, Any],
    title: str,
    sections: Sequence[tuple[str, Sequence[PageItem]]],
) -> TreeFile:
    """As `list_page`, and the page keeps the items for an edit to act on."""
    lines = [(heading, list(map(_line, listed))) for heading, listed in sections]
    page = list_page(snapshot, sort, path, fields, title, lines)
    items = [item for _, listed in sections for item in listed]
    named = [item.id for item in items if not (item.record or item.fact or item.lead)]
    by_anchor = dict(zip(map(anchor_of, page.listed), items, strict=True))
    return replace(page, ids=tuple(dict.fromkeys([*page.ids, *named])), items=by_anchor)


def next_change(snapshot: Snapshot, pages: Iterable[TreeFile]) -> int | None:
    """When time alone next changes a page, in microseconds: a fact begins or ends, or an intent."""
    facts = [item.fact for page in pages for item in page.items.values() if item.fact]
    times = [to_micros(time) for fact in facts for time in (fact.since, fact.until) if time]
    times += [state.expires for state in states.select(snapshot)]
    now = to_micros(snapshot.now)
    return min((time for time in times if time > now), default=None)


class Names:
    """Hands out the paths of one tree. Whoever asks first gets the plain name."""

    def __init__(self) -> None:
        self._taken: set[str] = set()

    def reserve(self, paths: Iterable[str]) -> None:
        """Keep these paths from being handed out."""
        self._taken.update(map(folded, paths))

    def named(self, folder: str, name: str) -> str:
        """The path of the page for `name`, which may be any text."""
        stem = _safe(_NOT_IN_A_LINK.sub("_", name))
        if stem != unicodedata.normalize("NFC", name) or folded(stem) in _INSTRUCTION_FILES:
            stem = f"{stem}~{digest(name, 6)}"
        return self._free(f"{folder}/{stem}", ".md")

    def chosen(self, path: str) -> str:
        """A path that a person chose, as close to their spelling as every system allows."""
        stem, dot, suffix = path.rpartition(".")
        ending = f".{suffix}" if dot and suffix.lower() in ("md", "markdown") else ".md"
        return self._free("/".join(map(_safe, (stem or path).split("/"))), ending)

    def _free(self, stem: str, ending: str) -> str:
        path, number = f"{stem}{ending}", 1
        while folded(path) in self._taken:
            number += 1
            path = f"{stem}~{number}{ending}"
        self._taken.add(folded(path))
        return path


def folded(path: str) -> str:
    """The same for any two paths that some file system takes for one."""
    return unicodedata.normalize("NFKC", path).upper().casefold()


def _line(item: PageItem) -> Line:
    shown = item.record or item.fact
    return item.text, str(shown.source) if shown else None


def _stamps(text: str) -> list[re.Match[str]]:
    head = _HEAD.match(text)
    return list(_STAMP.finditer(text, 0, head.end())) if head else []


def _revision(text: str, start: int, end: int) -> str:
    return digest(f"{text[:start]}{text[end:]}".strip(), len(_BLANK))


def _safe(name: str) -> str:
    shown = "".join(c if c.isprintable() else "_" for c in unicodedata.normalize("NFC", name))
    short = _NOT_IN_A_NAME.sub("_", shown).encode()[:_MAX_BYTES].decode(errors="ignore")
    plain = short.strip(". ").replace(".conflict-", "_conflict-") or "_"
    return f"_{plain}" if _DEVICE.match(folded(plain)) else plain
