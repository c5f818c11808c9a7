"""Take in the lines that a person added to a page of items, or changed there."""

import re
from contextlib import suppress
from dataclasses import replace
from datetime import date, datetime
from functools import cached_property
from pathlib import Path, PurePosixPath

from evoca.base import fenced_yaml
from evoca.base.clock import to_time
from evoca.base.errors import InvalidInput
from evoca.core.gate.records import Record, Write
from evoca.core.gate.register import retraction_write
from evoca.core.gate.versions import new_version
from evoca.exchange.files import entities, tree
from evoca.exchange.files.front_matter import own_fields, plain_key, split_markdown
from evoca.exchange.files.intake import NOT_TAKEN, Deferred, EditedFile, Intake, Leftover, Leftovers
from evoca.exchange.files.items import STRUCK, PageItem, Passage, passages, unescaped
from evoca.exchange.files.pages import PageKind, TreeFile, folded
from evoca.kinds.episodes import NOTE_WRITTEN, REMEMBERED, episode_write
from evoca.kinds.facts import writes
from evoca.kinds.facts.queries import Fact, holding_spans
from evoca.kinds.facts.values import entity_key, predicate_key
from evoca.kinds.reflections import REFLECTED, reflection_write

_OUR_HEADING = re.compile(rf"## (?:{tree.HEADINGS}|{entities.HEADINGS})", re.I)
_OUR_FIELDS = ("name", "aliases", "alias", "date")
_GUIDE = {" ".join(passage.content.split()) for passage in passages(tree.GUIDE)}


class ItemEdits:
    """The changes in one page of a day, a dream or an entity."""

    def __init__(self, intake: Intake, file: EditedFile, sort: PageKind) -> None:
        self._intake, self._file, self._sort = intake, file, sort
        self._note = split_markdown(file.text, file.place)
        self._page = intake.pages.get(file.path, TreeFile(file.path, ""))
        self._stem = PurePosixPath(file.path).stem
        self._subject = self._page.name or str(self._note.get("name") or self._stem)
        self._passages = passages(self._note.body)

    def take(self) -> Leftovers:
        """Take in each change on its own, and return those that were not."""
        own = {k: v for k, v in own_fields(self._note).items() if plain_key(k) not in _OUR_FIELDS}
        kept = Leftovers([], own, self._subject)
        ids = {passage.id for passage in self._passages if passage.id}
        # A new line would bring back the name of an entity that was forgotten.
        is_gone = self._sort == "entity" and not self._page.text and self._intake.any_withdrawn(ids)
        for number, passage in enumerate(self._passages):
            if passage.is_untouched or self._is_boilerplate(passage, number):
                continue
            try:
                if passage.id:
                    self._edited(passage, passage.id)
                elif is_gone:
                    raise Deferred
                else:
                    self._added(passage)
            except NOT_TAKEN as error:
                kept.parts.append(Leftover.of(passage.text, error))
        if self._sort == "entity" and not is_gone:
            try:
                for alias in self._new_aliases:
                    merger = writes.merge_write(alias, self._subject)
                    self._intake.take(self._file, (alias, self._subject), [merger])
            except Deferred:
                kept.fields = {**kept.fields, "aliases": [*self._aliases, *self._new_aliases]}
        return kept

    def _is_boilerplate(self, passage: Passage, number: int) -> bool:
        is_title = number == 0 and passage.text.startswith("# ")
        is_bare = not passage.content.strip("-*_ ")
        is_ours = _words(passage.content) in _GUIDE or bool(_OUR_HEADING.fullmatch(passage.text))
        return is_title or is_bare or is_ours

    def _added(self, passage: Passage) -> None:
        first, _, more = passage.content.partition("\n")
        may_state = self._sort == "entity" and (passage.is_listed or ":: " in first)
        if may_state and (statement := entities.read_statement(first, self._intake.order)):
            for write in entities.statement_writes(self._subject, statement, self._names):
                self._state(write)
            for nested in passages(more):
                self._added(nested)
            return
        write = self._episode_write(passage.content, self._day())
        self._intake.take(self._file, (self._stem, _words(passage.content)), [write])

    def _state(self, write: Write) -> None:
        data = write.data
        claim = list(data.items())[2:]
        identity = (entity_key(self._subject), predicate_key(data["predicate"]), *claim)
        occasion = ""
        if self._intake.is_recent(self._file) and isinstance(data["object"], str):
            with self._intake.access.read() as snapshot:
                holds = holding_spans(snapshot, self._subject, data["predicate"], data["object"])
            occasion = "" if holds else self._page.text
        self._intake.take(self._file, identity, [write], occasion)

    def _edited(self, passage: Passage, id: str) -> None:
        intake, content = self._intake, passage.content
        identity = (passage.anchor, _words(content))
        base = intake.base(self._file, id)
        if base is None or intake.was_withdrawn(self._file, identity):
            return
        if self._page.item_text(passage.anchor):
            item = self._page.items.get(passage.anchor or "") or tree.item_of(base)
            if changes := self._item_writes(item, content):
                intake.take(self._file, identity, changes)
        elif not intake.earlier(identity):
            intake.conflict(self._file, f"{passage.text}\n", id)

    def _item_writes(self, item: PageItem, content: str) -> list[Write]:
        struck = STRUCK.search(content)
        is_struck = struck is not None and _words(item.body) in _words(struck[1])
        if item.fact and is_struck:
            return [writes.fact_retraction_write(item.id)]
        if item.fact:
            return self._restating_writes(item, item.fact, content)
        if is_struck and not item.nested and (item.record or not item.lead):
            return [retraction_write(item.id)]
        if item.record is None or self._sort == "dream":
            raise InvalidInput(
                "this line reports what is stated elsewhere: change it there, and delete it here"
            )
        text = unescaped(content.removeprefix(item.lead))
        is_same = _words(text) == _words(unescaped(item.body))
        return [] if is_same else self._rewording_writes(item.record, text)

    def _rewording_writes(self, record: Record, text: str) -> list[Write]:
        if record.type == REFLECTED:
            new = replace(reflection_write(record.data["task"], text), at=record.at)
        else:
            new = self._episode_write(text, record.at)
        if record.type not in (REMEMBERED, REFLECTED, NOTE_WRITTEN):
            # What was said stays as it was said.
            return [replace(new, derived_from=(record.id,), metadata=record.metadata)]
        with self._intake.access.read() as snapshot:
            return [new_version(snapshot, record, new)]

    def _restating_writes(self, item: PageItem, fact: Fact, content: str) -> list[Write]:
        lines = (f"{item.lead}{item.body}", content)
        old, new = (entities.read_statement(line, self._intake.order, item.body) for line in lines)
        if old is None or new is None:
            raise InvalidInput("a fact is written as `since 2026-03-02 · lives in: [[Lyon]]`")
        return entities.edit_writes(fact, old, new, self._names)

    @cached_property
    def _aliases(self) -> list[str]:
        """The other names that the entity has in the store."""
        return list(split_markdown(self._page.text, self._file.place).get("aliases") or ())

    @cached_property
    def _new_aliases(self) -> list[str]:
        given = self._note.get("aliases", "alias") or []
        listed = given if isinstance(given, list) else str(given).split(",")
        names = [str(each).strip() for each in (*listed, self._note.get("name") or "")]
        # One that a sync wrote has an item of its own in the same file.
        written = [unescaped(passage.content) for passage in self._passages if passage.id]
        known = set(map(entity_key, [self._subject, *self._aliases, *written]))
        return [name for name in names if name and entity_key(name) not in known]

    @cached_property
    def _names(self) -> dict[str, str]:
        pages = (page for page in self._intake.pages.values() if page.path.startswith("entities/"))
        return {folded(PurePosixPath(page.path).stem): page.name for page in pages}

    def _episode_write(self, text: str, at: datetime | None) -> Write:
        if self._sort != "entity":
            return episode_write(text, None, at, None, None)
        write = episode_write(f"{self._subject}: {text}", None, at, None, None)
        return replace(write, data={**write.data, "about": self._subject})

    def _day(self) -> datetime | None:
        """When a line counts as said, if that is not now."""
        with suppress(ValueError):
            day = date.fromisoformat(self._stem)
            if self._sort == "day" and day != self._intake.access.now().date():
                return to_time(day)
        return None


def with_passages(page: TreeFile, kept: Leftovers) -> str:
    """The page with a person's passages: each in place of the item that it changes, or last."""
    text = page.text
    for part in kept.parts:
        item = page.item_text(Passage(part.text).anchor)
        if item and item in text:
            text = text.replace(item, part.text, 1)
        else:
            text += f"\n{part.text}\n"
    return with_fields(page, text, kept)


def with_fields(page: TreeFile, text: str, kept: Leftovers) -> str:
    """The page's `text`, with the front matter that a person gave it."""
    if kept.fields:
        note = split_markdown(text, Path(page.path))
        ours = {key: value for key, value in note.fields.items() if key not in kept.fields}
        text = fenced_yaml.dump({**kept.fields, **ours}) + text[len(note.head) :]
    return text


def _words(text: str) -> str:
    return " ".join(text.split())
