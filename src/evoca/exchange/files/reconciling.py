"""One pass over a folder: take in what people changed, and then write the tree as it is now."""

import re
from collections.abc import Iterator, Mapping, Set
from contextlib import contextmanager
from pathlib import PurePosixPath

from evoca.base.clock import DateOrder
from evoca.base.errors import Conflict, InvalidInput
from evoca.base.trust import Source, Trust
from evoca.core.gate.access import Access
from evoca.core.gate.policy import current_policy
from evoca.core.ledger.transaction import Snapshot
from evoca.exchange.files import tree
from evoca.exchange.files.document_edits import defer_if_clipped, take_block, take_note, take_skill
from evoca.exchange.files.folder import REFUSED, Folder, Signature, SyncInputs, save_idle_state
from evoca.exchange.files.intake import NOT_TAKEN, Deferred, EditedFile, Intake, Leftovers
from evoca.exchange.files.intents import INTENTS, take_intents, with_entries
from evoca.exchange.files.item_edits import ItemEdits, with_fields, with_passages
from evoca.exchange.files.items import digest
from evoca.exchange.files.pages import PageKind, TreeFile, folded, next_change, stamp_of
from evoca.exchange.files.profile import ProfileEdits, has_categories, with_lines
from evoca.exchange.files.secrets import lost_secrets, with_own_body
from evoca.kinds.facts.queries import entity_name

_ID = re.compile(r"(?<![a-z])[a-z]{12}(?![a-z])")
_CONFLICT_COPY = re.compile(r"\.conflict-(?:[a-z]{12}-)?[0-9a-f]{6}(?:\.\w+)?$")
_NOT_READ = "only Markdown and intents.json are read"
_DOCUMENTS = {"block": take_block, "skill": take_skill, "note": take_note}
_PLACES: dict[str, PageKind] = {
    r"intents\.json": "intents",
    r"skills/.+/skill\.md": "skill",
    r"blocks/[^/]+\.md": "block",
    r"entities/.+\.md": "entity",
    r"sessions/\d{4}-\d\d-\d\d\.md": "day",
    r"(?!skills/).+\.(?:md|markdown)": "note",
}


class Reconciler:
    """Brings a folder and its scope into step. The caller holds the folder's lock.

    With no `source`, every edit stays for a later sync.
    """

    def __init__(
        self, access: Access, folder: Folder, source: Source | None, order: DateOrder | None = None
    ) -> None:
        self._access, self._folder, self._state = access, folder, folder.state()
        with access.read() as snapshot:
            self._uid, self._seq = snapshot.head.uid, snapshot.head.seq
            pages = self._build(snapshot, source, order)
            self._is_untrusted = source is not None and is_untrusted(snapshot, source)
        self.intake = Intake(access, source, order, pages, self._state.revisions)
        self.written: list[str] = []
        self.removed: list[str] = []
        self.conflicts: list[str] = []
        self.problems: list[str] = []
        self.unpurged: list[str] = []
        """The files that could not be changed, and may show what was withdrawn."""

        self._texts: dict[str, str] = {}
        self._found: dict[str, Signature | str] = {}
        self._unread: dict[str, Signature] = {}
        """The files that are known to hold their page, and so were not opened."""

        self._leftovers: dict[str, Leftovers] = {}
        self._left: set[str] = set()

    def run(self) -> None:
        """Take in the changes, and write the tree. A file that fails is named in `problems`."""
        self._read_all()
        for path, text in self._texts.items():
            if path not in self._unread:
                self._take(EditedFile(path, self._folder.root / path, text, stamp_of(text)))
        for path, text, id in self.intake.conflicts:
            self._set_aside(path, text, id)
        with self._access.read() as snapshot:
            pages = self.intake.pages
            if snapshot.head.seq != self._seq:
                pages = self._build(snapshot, self.intake.source, self.intake.order)
            self._follow_entities(snapshot, pages)
        # Removals come first: where case is folded, an old name may stand in a new one's way.
        for path in sorted(self._texts.keys() - pages.keys() - self._left):
            self._remove(path)
        for page in pages.values():
            if page.path not in self._left:
                self._write(page)
        self._save(pages)

    def remove_all(self) -> None:
        """Remove the pages and the conflict copies. Those that stay are in `unpurged`."""
        self._read_all()
        stamps = {path: stamp_of(text) for path, text in self._texts.items()}
        ours = [
            path
            for path, stamp in stamps.items()
            if (stamp.scope == self._uid if stamp else path in self.intake.pages)
        ]
        for path in (*ours, *self.conflicts):
            with self._guarded(path):
                self._save_secrets(path, "")
                self._folder.remove(path)

    def _build(
        self, snapshot: Snapshot, source: Source | None, order: DateOrder | None
    ) -> Mapping[str, TreeFile]:
        """The tree as `snapshot` has it. What it depends on is kept for the next sync to check."""
        pages = tree.build(snapshot, self._access.store.gate.register)
        until = next_change(snapshot, pages.values())
        self._inputs = SyncInputs.of(snapshot, source, order, until)
        return pages

    def _read_all(self) -> None:
        self._found = self._folder.scan()
        self.intake.present = frozenset(self._found)
        for path, found in self._found.items():
            if isinstance(found, str) or not is_readable(path):
                self.intake.skipped[path] = found if isinstance(found, str) else _NOT_READ
                continue
            page = self.intake.pages.get(path)
            if page and _intact_mark(page, found) in self._state.intact:
                self._texts[path] = page.text
                self._unread[path] = self._folder.signatures[path] = found
                continue
            self._left.add(path)
            with self._guarded(path):
                text = self._folder.read(path)
                if not _CONFLICT_COPY.search(path):
                    self._texts[path] = text
                    self._left.remove(path)
                elif self._cites_withdrawn(f"{path}\n{text}"):
                    self._folder.remove(path)
                    self.removed.append(path)
                elif not path.startswith(REFUSED):
                    self.conflicts.append(path)

    def _take(self, file: EditedFile) -> None:
        page = self.intake.pages.get(file.path)
        if page and (file.text == page.text or not file.text.strip()):
            return
        sort = file.stamp.sort if file.stamp else page.sort if page else _kind_at(file.path)
        if sort == "profile" and not (file.stamp or has_categories(file.text)):
            sort, page = "note", None
        try:
            if sort is None:
                self.intake.skipped[file.path] = "only the SKILL.md of a skill's folder is read"
                raise Deferred
            if not self._has_no_changes(file):
                self._take_changes(file, sort)
            if not (page or file.stamp or self._was_accounted_for(file.path)):
                self.intake.skipped[file.path] = "there is nothing in it to take"
                raise Deferred
        except NOT_TAKEN as error:
            self._leave(file, error)

    def _was_accounted_for(self, path: str) -> bool:
        intake, kept = self.intake, self._leftovers.get(path, Leftovers())
        is_set_aside = self._is_untrusted or any(each[0] == path for each in intake.conflicts)
        return path in intake.receipts or path in intake.skipped or is_set_aside or bool(kept.parts)

    def _has_no_changes(self, file: EditedFile) -> bool:
        """Whether the file has nothing to give, and can be written again or removed."""
        if (stamp := file.stamp) is None:
            return False
        if stamp.scope != self._uid:
            if not was_erased(self._access, stamp.scope):
                raise InvalidInput(
                    "it was written from another scope or store; move it away, or delete its "
                    "`evoca-` fields to take it in as new"
                )
            self.intake.skip_withdrawn(file)
            return True
        if stamp.is_untouched:
            # A note that was moved or copied says where it belongs.
            shown = [p.path for p in self.intake.pages.values() if p.ids == (stamp.id,)]
            is_numbered = re.search(r"~\d+\.\w+$", file.path)  # by us, to tell it from another
            return stamp.sort != "note" or shown in ([], [file.path]) or bool(is_numbered)
        return stamp.id is not None and self.intake.base(file, stamp.id) is None

    def _take_changes(self, file: EditedFile, sort: PageKind) -> None:
        defer_if_clipped(self.intake, file, sort)
        if sort in _DOCUMENTS:
            _DOCUMENTS[sort](self.intake, file)
            return
        if sort == "intents":
            kept = take_intents(self.intake, file)
        elif sort == "profile":
            kept = ProfileEdits(self.intake, file).take()
        else:
            kept = ItemEdits(self.intake, file, sort).take()
        if not self._is_untrusted:
            self._leftovers[file.path] = kept
        elif kept.parts:
            self.problems += [f"{file.place}: {part.cause}" for part in kept.parts if part.cause]
            self._set_aside(file.path, file.text, None)

    def _leave(self, file: EditedFile, error: Exception) -> None:
        if not isinstance(error, Deferred):
            is_placed = str(error).startswith(str(file.place))
            self.problems.append(str(error) if is_placed else f"{file.place}: {error}")
            if self._is_untrusted:
                self._set_aside(file.path, file.text, None)
                return
        self._left.add(file.path)
        if self._cites_withdrawn(file.text) and not isinstance(error, Deferred):
            self.unpurged.append(file.path)

    def _set_aside(self, path: str, text: str, id: str | None, name: str | None = None) -> None:
        """Keep `text`, made from record `id`, beside `path`, or hidden if it is untrusted."""
        stem, _, suffix = (name or path).rpartition(".")
        copy = f"{stem}.conflict-{f'{id}-' if id else ''}{digest(text, 6)}.{suffix}"
        if self._is_untrusted:
            copy = f"{REFUSED}/{PurePosixPath(copy).name}"
            self.problems.append(f"{self._folder.root / path}: its change was moved to {copy}")
        was_left = path in self._left
        self._left.add(path)  # unless the copy is safely made
        with self._guarded(path):
            if copy not in self.intake.present and copy not in self.conflicts:
                self._folder.write(copy, text.encode("utf-8", "backslashreplace").decode())
                self.conflicts += [] if self._is_untrusted else [copy]
            if not was_left:
                self._left.remove(path)

    def _follow_entities(self, snapshot: Snapshot, pages: Mapping[str, TreeFile]) -> None:
        """A person's front matter goes to the entity's page, if that has another name."""
        for path, kept in list(self._leftovers.items()):
            if path not in pages and kept.fields and (name := entity_name(snapshot, kept.subject)):
                for page in (p for p in pages.values() if p.name == name and p.sort == "entity"):
                    there = self._leftovers.setdefault(page.path, Leftovers())
                    there.fields = {**there.fields, **kept.fields}

    def _remove(self, path: str) -> None:
        """Remove a file that is not in the tree, unless a change in it would be lost."""
        text, kept = self._texts[path], self._leftovers.get(path, Leftovers())
        if kept.parts and not self._cites_withdrawn(text):
            self._report(path, text, kept)
            return
        for part in kept.parts:
            # The file's name may be the very thing that was forgotten.
            name = PurePosixPath(path).with_stem("lines").as_posix()
            self._set_aside(path, f"{part.text}\n", None, name)
        if path not in self._left:
            with self._guarded(path):
                self._save_secrets(path, "")
                self._folder.remove(path)
                self.removed.append(path)
                del self._texts[path]

    def _write(self, page: TreeFile) -> None:
        text, kept = page.text, self._leftovers.get(page.path, Leftovers())
        if kept.parts and page.sort == "intents":
            text = with_entries(text, [part.text for part in kept.parts])
        elif page.sort == "profile":
            text = with_fields(page, with_lines(page, kept), kept)
        elif kept.parts or kept.fields:
            text = with_passages(page, kept)
        elif page.sort in ("note", "block") and page.path in self._texts:
            text = with_own_body(text, self._texts[page.path], self._folder.root / page.path)
        self._report(page.path, text, kept)
        if text != self._texts.get(page.path):
            with self._guarded(page.path):
                self._save_secrets(page.path, text)
                self._folder.write(page.path, text)
                self.written.append(page.path)
                self._texts[page.path] = text
                self._unread.pop(page.path, None)

    def _save_secrets(self, path: str, after: str) -> None:
        """Before a file comes to hold `after`, keep what of it memory never had, and would lose."""
        before = self._texts.get(path)
        if before is None or any(before == copied for _, copied, _ in self.intake.conflicts):
            return
        was_redacted = any(each.redacted for each in self.intake.receipts.get(path, ()))
        if lost := lost_secrets(before, after, was_redacted=was_redacted):
            copy = PurePosixPath(path).with_name(f"private-{digest(lost, 6)}.txt").as_posix()
            self._folder.write_own(copy, lost)
            self.intake.skipped[path] = f"memory keeps no secret, so its own were moved to {copy}"

    def _report(self, path: str, text: str, kept: Leftovers) -> None:
        """Name each part that was not taken in, by the line that it has in `text`."""
        lines = [line.strip(" \t,") for line in text.split("\n")] if kept.parts else []
        for part in (part for part in kept.parts if part.cause):
            own = [line.strip(" \t,") for line in part.text.split("\n")]
            starts = [n for n in range(len(lines)) if lines[n : n + len(own)] == own] or [0]
            self.problems.append(f"{self._folder.root / path}:{starts[-1] + 1}: {part.cause}")

    def _save(self, pages: Mapping[str, TreeFile]) -> None:
        # A file that was left has not been given its page's latest version.
        revisions = {
            page.revision
            for page in pages.values()
            if page.path not in self._left or page.revision in self.intake.revisions
        }
        opened = {path: text for path, text in self._texts.items() if path not in self._unread}
        settled = self._unread | self._folder.settled(opened)
        intact = {
            path: _intact_mark(page, signature)
            for path, signature in settled.items()
            if (page := pages.get(path)) and page.text == self._texts[path]
        }
        self._folder.save(self._uid, revisions, intact.values())
        self._note_if_idle(settled, intact.keys())

    def _note_if_idle(self, settled: Mapping[str, Signature], intact: Set[str]) -> None:
        """Leave a note if another pass over this store and these files would do nothing."""
        if self.conflicts or self.problems or settled.keys() != self._texts.keys():
            return
        intake = self.intake
        did_nothing = not (intake.receipts or intake.conflicts or self.written or self.removed)
        if did_nothing or intact == settled.keys():
            found = {p: f for p, f in self._found.items() if p not in self.removed} | dict(settled)
            skipped = {
                p: why for p, why in intake.skipped.items() if p in found and p not in intact
            }
            save_idle_state(self._folder, self._inputs, found, skipped)

    def _cites_withdrawn(self, text: str) -> bool:
        return self.intake.any_withdrawn(set(_ID.findall(text)))

    @contextmanager
    def _guarded(self, path: str) -> Iterator[None]:
        try:
            yield
        except (Conflict, InvalidInput, OSError, UnicodeEncodeError) as error:
            cause = error.strerror if isinstance(error, OSError) else None
            if isinstance(error, UnicodeEncodeError):
                cause = "this locale cannot spell the name; use a UTF-8 one"
            self.problems.append(f"{self._folder.root / path}: {cause}" if cause else str(error))
            self._left.add(path)
            self.unpurged.append(path)


def is_readable(path: str) -> bool:
    """Whether a sync opens the file at `path`."""
    is_markdown = path.lower().endswith((".md", ".markdown"))
    return is_markdown or folded(path) == INTENTS or bool(_CONFLICT_COPY.search(path))


def is_untrusted(snapshot: Snapshot, source: Source) -> bool:
    """Whether the store's policy withholds what `source` writes."""
    return current_policy(snapshot.sql).trust_of(source) == Trust.UNTRUSTED


def was_erased(access: Access, uid: str) -> bool:
    """Whether this store once had a scope with this opaque id."""
    with access.read() as snapshot:
        return bool(snapshot.sql.value("SELECT 1 FROM scopes WHERE uid = ? AND name IS NULL", uid))


def _intact_mark(page: TreeFile, signature: Signature) -> str:
    return digest(f"{page.path} {signature} {page.revision}", 20)


def _kind_at(path: str) -> PageKind | None:
    sorts = (sort for place, sort in _PLACES.items() if re.fullmatch(place, folded(path)))
    return next(sorts, None)
