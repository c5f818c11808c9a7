"""The page `profile.md`: write it, and take in the lines that were added, changed or deleted.

Its front matter lists the statements that it was written with. That tells a line that a person
deleted from one that the store has gained since.
"""

import re
from collections.abc import Iterator
from dataclasses import replace

from evoca.base.errors import InvalidInput
from evoca.core.gate import records
from evoca.core.gate.records import Record
from evoca.core.ledger.transaction import Snapshot
from evoca.exchange.files.front_matter import own_fields, split_markdown
from evoca.exchange.files.intake import NOT_TAKEN, EditedFile, Intake, Leftover, Leftovers
from evoca.exchange.files.items import (
    STRUCK,
    Passage,
    escaped,
    inline,
    item_lines,
    passages,
    unescaped,
)
from evoca.exchange.files.pages import TreeFile, page_text
from evoca.kinds import profile
from evoca.language.statements import Category

PROFILE = "profile.md"

_LISTED = "evoca-statements"
_GUIDE = "Add a line under a heading, reword one, move it to another heading, or delete it."
_HEADINGS = {category: f"## {category.title()}s" for category in profile.CATEGORIES}
_CATEGORY = re.compile(rf"^#+ [\s*_]*({'|'.join(_HEADINGS)})s?\W*$", re.I | re.M)
_NO_CATEGORY = "a statement goes under Rules, Constraints, Preferences, Details or Findings"


def profile_page(snapshot: Snapshot, path: str) -> TreeFile:
    """The statements that hold, oldest first. An empty category has its heading too."""
    statements = profile.statement_listing(snapshot).all()
    parts, listed = ["# Profile", _GUIDE], []
    for category, heading in _HEADINGS.items():
        lines = [
            item_lines(each.id, "", escaped(each.text), inline(str(each.source)))
            for each in statements
            if each.category == category
        ]
        parts += [heading, "\n".join(lines)] if lines else [heading]
        listed += lines
    ids = tuple(each.id for each in statements)
    text = page_text(snapshot, "profile", {_LISTED: " ".join(ids)}, "\n\n".join(parts))
    return TreeFile(path, text, ids, listed)


def has_categories(text: str) -> bool:
    """Whether a file that a person made is laid out as the profile's page."""
    return _CATEGORY.search(text) is not None


def with_lines(page: TreeFile, kept: Leftovers) -> str:
    """The page with the lines that were not taken in, each under the heading that it had."""
    text = page.text
    for part in reversed(kept.parts):
        if item := page.item_text(Passage(part.text).anchor):
            text = text.replace(f"\n{item}\n", "\n", 1)
        above = f"\n{part.heading or _GUIDE}\n"
        text = text.replace(above, f"{above}\n{part.text}\n", 1)
    return text


class ProfileEdits:
    """The changes in the profile's page."""

    def __init__(self, intake: Intake, file: EditedFile) -> None:
        self._intake, self._file = intake, file
        self._note = split_markdown(file.text, file.place)
        self._lines = list(_by_category(self._note.body))
        self._page = next(page for page in intake.pages.values() if page.sort == "profile")
        listed = re.findall(r"[a-z]{12}", str(self._note.get(_LISTED) or ""))
        present = {line.id for line, _ in self._lines}
        with intake.access.read() as snapshot:
            absent = records.find(snapshot, [id for id in listed if id not in present])
            # The same change again is a new one, unless it comes from an old copy of the file.
            self._occasion = str(snapshot.head.seq) if intake.is_recent(file) else ""
        self._deleted = [record for record in absent if record.type == profile.ADDED]

    def take(self) -> Leftovers:
        """Take in each change on its own, and return those that were not."""
        kept = Leftovers([], own_fields(self._note))
        # Of a line and its edited copy, the copy is the new statement.
        seen = {line.id for line, _ in self._lines if line.is_untouched}
        for line, category in self._lines:
            try:
                if line.id and (line.is_untouched or line.id not in seen):
                    seen.add(line.id)
                    self._edited(line, line.id, category)
                elif retyped := self._retyped(line):
                    self._edited(line, retyped.id, category)
                else:
                    self._added(line, category)
            except NOT_TAKEN as error:
                heading = _HEADINGS[category] if category else ""
                kept.parts.append(Leftover.of(line.text, error)._replace(heading=heading))
        for record in self._deleted:
            try:
                self._end(record)
            except NOT_TAKEN as error:
                kept.parts += [
                    Leftover.of(_struck(item), error)._replace(heading=_heading_of(record))
                    for item in self._page.listed
                    if Passage(item).id == record.id
                ]
        return kept

    def _retyped(self, line: Passage) -> Record | None:
        """The statement that a line still says, though it has lost its anchor."""
        for record in self._deleted:
            if _says(line, record):
                self._deleted.remove(record)
                return record
        return None

    def _added(self, line: Passage, category: Category | None) -> None:
        text = unescaped(line.content)
        identity = ("statement", text.split())
        if STRUCK.fullmatch(line.content) or self._intake.was_withdrawn(self._file, identity):
            return
        if category is None or line.text.startswith("#"):
            raise InvalidInput(_NO_CATEGORY)
        write = profile.statement_write(text, category)
        self._intake.take(self._file, identity, [write], self._occasion)

    def _edited(self, line: Passage, id: str, category: Category | None) -> None:
        intake = self._intake
        if (base := intake.base(self._file, id)) is None:
            return
        if base.type != profile.ADDED:  # a line that was copied from another page
            self._added(line, category)
            return
        if STRUCK.fullmatch(line.content):
            self._end(base)
            return
        is_same = line.is_untouched or _says(line, base)
        if is_same and category in (None, base.data["category"]):
            return
        text = base.data["text"] if is_same else unescaped(line.content)
        identity = (id, text.split(), category)
        if self._holds(base):
            write = profile.update_write(id, text)
            data = {**write.data, "category": category or base.data["category"]}
            # It goes when the words that it was made from are forgotten or revoked.
            write = replace(write, data=data, derived_from=(id,))
            intake.take(self._file, identity, [write], self._occasion)
        elif not (intake.was_withdrawn(self._file, identity) or intake.earlier(identity)):
            heading = _HEADINGS[category] if category else _heading_of(base)
            intake.conflict(self._file, f"{heading}\n\n{line.text}\n", id)

    def _end(self, saying: Record) -> None:
        if self._holds(saying):
            ending = profile.end_write(saying.id)
            self._intake.take(self._file, (saying.id, "ended"), [ending], self._occasion)

    def _holds(self, saying: Record) -> bool:
        with self._intake.access.read() as snapshot:
            return bool(profile.holding_among(snapshot, [saying.seq], profile.CATEGORIES))


def _by_category(body: str) -> Iterator[tuple[Passage, Category | None]]:
    """Each line that is not our own wording, with the category of the heading above it."""
    category = None
    for number, line in enumerate(passages(body)):
        if named := _CATEGORY.fullmatch(line.text):
            category = profile.check_category(named[1])
        elif re.match(r"#+ ", line.text):
            category = None
            if number or not line.text.startswith("# "):
                yield line, None
        elif line.content.strip("-*_ ") and line.content.split() != _GUIDE.split():
            yield line, category


def _says(line: Passage, saying: Record) -> bool:
    return unescaped(line.content).split() == unescaped(escaped(saying.data["text"])).split()


def _heading_of(saying: Record) -> str:
    return _HEADINGS[saying.data["category"]]


def _struck(item: str) -> str:
    """A deletion that has to wait, in a form that the next sync reads as one."""
    line = Passage(item)
    return f"- ~~{' '.join(line.content.split())}~~ ^{line.anchor}"
