"""One sync: compare the texts with the passages that stand, and pass the difference to the gate.

A passage belongs to the place of its file, so a folder and one inside it share their passages, and
no sync touches one that lies elsewhere.
"""

import posixpath
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path

from evoca.base.errors import InvalidInput, NotFound, PolicyError
from evoca.base.text import plural
from evoca.base.trust import EVOCA, Source, Trust
from evoca.core.gate import records, sharing
from evoca.core.gate.access import Access
from evoca.core.gate.policy import current_policy
from evoca.core.gate.records import Record, Write
from evoca.core.gate.register import RETRACTED, retraction_write
from evoca.core.gate.versions import new_version
from evoca.core.ledger.transaction import Snapshot
from evoca.exchange.documents.documents import SyncedDocuments
from evoca.exchange.documents.matching import Stored, predecessors
from evoca.exchange.documents.passages import DocumentPassage, passages_of
from evoca.exchange.documents.places import below, moved, stored_under
from evoca.exchange.documents.reading import DocumentTexts
from evoca.exchange.files.items import digest
from evoca.exchange.importers.items import history_write
from evoca.kinds.documents import DOCUMENTS_SYNCED, DocumentCollection, collections_of
from evoca.kinds.episodes import REMEMBERED
from evoca.kinds.forgetting import forgotten_ids
from evoca.retrieval.recall.vectors import Vectors

_FILES_AT_ONCE = 100
_LAYOUT = 1
"""Raise it when the same text gives other passages."""


class DocumentSync:
    """Plans from one snapshot, and commits a few files at a time, each whole or not at all."""

    def __init__(
        self, access: Access, found: DocumentTexts, source: Source | None, sender: Trust | None
    ) -> None:
        self._access, self._found, self._source = access, found, source
        self._ceiling = Trust.OPERATOR if sender is None else sender
        with access.read() as snapshot:
            self._policy = current_policy(snapshot.sql)
            self._is_shared = sharing.is_shared(snapshot)
            # Two first syncs at once choose one id, and so write the same records.
            id = digest(f"{found.path} {len(collections_of(snapshot))}", 12)
        self._home = DocumentCollection(id, found.path, found.is_file, sender is not None)
        self._sources = {file: self._source_of(file) for file in found.texts}
        self._problems = dict(found.problems)
        self._passages: dict[str, list[DocumentPassage]] = {}
        self._unsettled: set[str] = set()
        self._numbers: dict[str, Iterator[int]] = defaultdict(count)
        self._counts: Counter[str] = Counter()

    def run(self, left: Sequence[str]) -> SyncedDocuments:
        """Sync. `left` are the paths from which this folder or file may have moved."""
        self._find_home(left)
        with self._access.read() as snapshot:
            stored = stored_under(snapshot, self._home)
            marks = self._marks(snapshot, stored)
            settled = set(self._home.settled)
            plans = self._plan(snapshot, stored, {f for f in marks if marks[f] in settled})
        files = list(plans)
        for start in range(0, len(files), _FILES_AT_ONCE):
            self._submit({file: plans[file] for file in files[start : start + _FILES_AT_ONCE]})
        if plans:
            with self._access.read() as snapshot:
                stored = stored_under(snapshot, self._home)
                marks = self._marks(snapshot, stored)
            Vectors(self._access).catch_up()
        done = {marks[file] for file in marks.keys() - self._unsettled - self._problems.keys()}
        if done != settled:
            self._access.submit(replace(self._home, settled=done).write())
        return self._result([each.record for group in stored.values() for each in group])

    def _find_home(self, left: Sequence[str]) -> None:
        """Record a new or moved collection before its passages, so that a crash loses none."""
        with self._access.read() as snapshot:
            known = collections_of(snapshot)
            if home := next((each for each in known if each.path == self._home.path), None):
                self._home = replace(self._home, id=home.id, settled=home.settled)
                changed = [self._home] if home != self._home else []
            else:
                wordings = {p.wording for file in self._found.texts for p in self._read(file)}
                changed = moved(snapshot, known, left, self._home, wordings) or [self._home]
                self._home = changed[0]
        if changed:
            self._access.submit_all([each.write() for each in changed])

    def _read(self, file: str) -> list[DocumentPassage]:
        if file not in self._passages:
            self._passages[file] = []
            try:
                self._passages[file] = passages_of(file, self._found.texts[file], self._place(file))
            except InvalidInput as error:
                self._problems[file] = str(error)
        return self._passages[file]

    def _place(self, file: str) -> Path:
        return Path(self._found.given, "" if self._found.is_file else file)

    def _source_of(self, file: str) -> Source:
        """A file is named from its folder's name, or by another path that the policy trusts."""
        if self._source:
            return self._source
        found, folder = self._found, self._home.folder
        given = posixpath.dirname(found.given) if found.is_file else found.given
        names = (posixpath.join(each, file) for each in (posixpath.basename(folder), given, folder))
        sources = [Source.document(posixpath.normpath(name)) for name in names]
        return max(sources, key=self._policy.trust_of)

    def _trust_of(self, source: Source) -> Trust:
        return min(self._policy.trust_of(source), self._ceiling)

    def _marks(self, snapshot: Snapshot, stored: dict[str, list[Stored]]) -> dict[str, str]:
        """For each file, a hash of all that its plan depends on."""
        marks = {}
        for file, text in self._found.texts.items():
            standing = [(s.record.id, int(s.record.trust)) for s in stored.get(file, ())]
            trust = int(self._trust_of(self._sources[file]))
            basis = f"{_LAYOUT} {file!r} {trust} {standing} {text}"
            marks[file] = snapshot.new_id(DOCUMENTS_SYNCED, basis)
        return marks

    def _plan(
        self, snapshot: Snapshot, stored: dict[str, list[Stored]], settled: set[str]
    ) -> dict[str, list[Write]]:
        """The writes that each file needs, whether it is there or has gone."""
        read = {file: self._read(file) for file in self._found.texts if file not in settled}
        unread = [*self._problems, *self._found.skipped]
        new: list[DocumentPassage] = []
        old: list[Stored] = []
        for file in sorted((read.keys() | stored.keys()) - settled):
            if file in read and file not in self._problems:
                self._compare(read[file], stored.get(file, []), new, old)
            elif all(below(file, each) is None for each in unread):
                old += stored[file]
        # What a held version would replace stays until a reviewer decides.
        going = {each.record.id for each in old}
        standing = [each.record for group in stored.values() for each in group]
        awaited = {id for record in standing if record.id not in going for id in record.retires}
        old = [each for each in old if each.record.id not in awaited]
        forgotten = forgotten_ids(snapshot) if new else set()
        keys = {p: key for p in new if (key := self._key(snapshot, p, forgotten))}
        self._counts["withdrawn"] = len(new) - len(keys)
        self._unsettled |= {passage.file for passage in new if passage not in keys}
        live = [each for each in old if each.record.live]
        earlier = predecessors(list(keys), live, self._found.texts)
        plans: dict[str, list[Write]] = defaultdict(list)
        for passage, key in keys.items():
            plans[passage.file].append(self._write(snapshot, passage, key, earlier.get(passage)))
        replaced = {record.id for record in earlier.values()}
        for file, record in old:
            if record.id not in replaced:
                plans[file].append(self._ending(file, record))
        return plans

    def _compare(
        self,
        passages: list[DocumentPassage],
        stored: list[Stored],
        new: list[DocumentPassage],
        old: list[Stored],
    ) -> None:
        """Add to `new` and `old` what one file and its stored passages do not have in common."""
        best = {each.wording: each for each in sorted(stored, key=lambda each: each.record.trust)}
        kept = set()
        for passage in passages:
            same, trust = best.get(passage.wording), self._origin(passage)[1]
            if same and same.record.trust >= trust:
                kept.add(same.record.id)
            else:
                new.append(passage)
        old += [each for each in stored if each.record.id not in kept]

    def _origin(self, passage: DocumentPassage) -> tuple[Source, Trust]:
        source = self._sources[passage.file]
        # A clipped page can name any origin, so only the caller's word earns a source's trust.
        if passage.origin not in (None, source):
            return passage.origin or source, Trust.UNTRUSTED
        return source, self._trust_of(source)

    def _key(self, snapshot: Snapshot, passage: DocumentPassage, forgotten: set[str]) -> str | None:
        """The next key for these words, or `None` if they were forgotten, revoked or rejected."""
        while True:
            number = next(self._numbers[passage.wording])
            key = f"passage/{passage.wording}/{number}"
            if (event := snapshot.event(snapshot.new_id(REMEMBERED, key))) is None:
                return key
            if event.payload is None or any(
                (earlier.status in ("revoked", "rejected") or earlier.id in forgotten)
                and earlier.metadata.get("collection") == self._home.id
                and event.trust >= self._origin(passage)[1]
                for earlier in records.load(snapshot, [event.seq])
            ):
                self._numbers[passage.wording] = count(number)
                return None

    def _write(
        self, snapshot: Snapshot, passage: DocumentPassage, key: str, old: Record | None
    ) -> Write:
        source, trust = self._origin(passage)
        metadata = {"file": passage.file, "heading": passage.heading, "collection": self._home.id}
        write = history_write(passage.text, source, None, key, metadata)
        write = replace(write, data={**write.data, "passage": passage.wording}, ceiling=trust)
        if old is None:
            return write
        write = new_version(snapshot, old, write)
        # The words are the file's, so a less trusted version before them does not lower them.
        return replace(write, derived_from=()) if old.trust < trust else write

    def _ending(self, file: str, record: Record) -> Write:
        source = self._source_of(file)
        key = f"passage/{record.id}/{self._trust_of(source)}"
        if record.trust == Trust.UNTRUSTED:  # it was in no default read, so no reviewer is asked
            source = EVOCA
        return retraction_write(record.id, source=source, key=key)

    def _submit(self, plans: dict[str, list[Write]]) -> None:
        writes = [(file, write) for file, planned in plans.items() for write in planned]
        try:
            with self._access.transaction() as tx:
                receipts = self._access.submit_in(tx, [write for _, write in writes])
                endings = [r.id for r, (_, w) in zip(receipts, writes, strict=True) if w.changes]
                touched = [*endings, *(id for _, write in writes for id in write.changes)]
                standings = {record.id: record.status for record in records.find(tx, touched)}
        except (InvalidInput, NotFound, PolicyError) as error:
            if len(plans) == 1:
                self._problems[writes[0][0]] = f"{self._place(writes[0][0])}: {error}"
            for file in plans if len(plans) > 1 else ():
                self._submit({file: plans[file]})
            return
        for (file, write), receipt in zip(writes, receipts, strict=True):
            is_ending = write.type == RETRACTED
            if receipt.status == "duplicate" or (is_ending and receipt.status != "stored"):
                self._unsettled.add(file)
                self._counts["held endings"] += is_ending and standings.get(receipt.id) == "held"
            elif not is_ending:
                self._counts["updated" if write.replaces else "added"] += 1
            else:
                self._counts["ended"] += standings.get(write.data["id"]) == "stored"

    def _result(self, standing: list[Record]) -> SyncedDocuments:
        counts = self._counts
        awaited = {id for record in standing for id in record.retires}
        current = sum(record.id not in awaited for record in standing) - counts["held endings"]
        withheld = [r for r in standing if r.live and r.trust == Trust.UNTRUSTED]
        held = sum(not record.live for record in standing) + counts["held endings"]
        return SyncedDocuments(
            len(self._found.texts.keys() - self._problems.keys()),
            counts["added"],
            counts["updated"],
            counts["ended"],
            current - counts["added"] - counts["updated"],
            len(withheld),
            held,
            list(self._notices(withheld, held)),
            [self._problems[file] for file in sorted(self._problems)],
            self._found.skipped,
        )

    def _notices(self, withheld: Iterable[Record], held: int) -> Iterator[str]:
        as_operator = "sync with source=Source.operator() (--source operator)"
        is_clipped = Counter(
            record.source.kind == "web" and record.source != self._source for record in withheld
        )
        if untrusted := is_clipped[False]:
            name = posixpath.basename(self._home.folder)
            files = posixpath.basename(self._home.path) if self._home.is_file else "*"
            trusting = (
                f"add 'document:{name}/{files}' to the policy's trusted_sources "
                "(evoca policy --trust-source) and sync again, or "
            )
            remedy = "" if self._source else trusting
            remedy += as_operator if self._ceiling else "sync with a token of more trust"
            yield (
                f"{plural(untrusted, 'passage')} withheld from recall and contexts, as untrusted. "
                f"To put them in effect, {remedy}."
            )
        if clipped := is_clipped[True]:
            yield (
                f"{plural(clipped, 'passage')} withheld, from files that name a web page as their "
                "origin. If those are your own, move the link into a sentence and sync again."
            )
        if held:
            why = ", since a shared scope takes only an operator's writes" * self._is_shared
            yield (
                f"{plural(held, 'change')} held and not in effect{why}. Approve them with "
                f"scope.review (evoca review), or {as_operator}."
            )
        if withdrawn := self._counts["withdrawn"]:
            yield (
                f"{plural(withdrawn, 'passage')} left out, whose words were forgotten, revoked or "
                "rejected. Take them out of the files, or reword them."
            )
