"""Import a file, a folder or an archive: check it all, then store it in batches.

Only one conversation, note or line is held at a time, with one batch of records. A write that the
policy refuses keeps out the rest of its conversation, and a native transcript stops there. In a dry
run, rate limits start afresh with each batch. A branch that is rewound after it was imported stays
in the store.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import groupby, islice
from pathlib import Path

from evoca.base.clock import DateOrder
from evoca.base.errors import InvalidInput, PolicyError
from evoca.base.limits import brief, check_function, check_name
from evoca.base.trust import Source, Trust
from evoca.core.gate import taint
from evoca.core.gate.access import Access
from evoca.core.gate.policy import current_policy, policy_in
from evoca.core.gate.records import Receipt, Write
from evoca.core.ledger.transaction import Transaction
from evoca.exchange.importers import checking
from evoca.exchange.importers.checking import CheckedFile
from evoca.exchange.importers.formats import FORMATS, choose, read_items
from evoca.exchange.importers.inputs import InputFile, Options, open_input
from evoca.exchange.importers.items import ImportedTurn, ImportProblem, SkillFile, Skip
from evoca.exchange.importers.recorded import RecordedTurns
from evoca.exchange.importers.repeats import RepeatedNotes
from evoca.exchange.importers.result import Imported, Progress
from evoca.kinds.episodes import UNNAMED_TOOL
from evoca.kinds.skills.folders import import_folder
from evoca.retrieval.recall.vectors import Vectors

_PROBLEMS_KEPT = 100

_BATCH_TURNS = 2_000
_BATCH_CHARACTERS = 4_000_000
_REFUSED = "refused, or in a conversation that was"


def import_file(
    access: Access,
    path: Path,
    *,
    format: str | None = None,
    dry_run: bool = False,
    source: Source | None = None,
    user: str | None = None,
    date_order: DateOrder | None = None,
    progress: Progress | None = None,
) -> Imported:
    """Store what can be read, and count the rest. Raises if nothing can be, or the file is bad."""
    if date_order not in (None, "dmy", "mdy"):
        raise InvalidInput("date_order is 'dmy' or 'mdy'")
    if format not in (None, *FORMATS):
        raise InvalidInput(f"format is one of {', '.join(FORMATS)}, not {brief(format)}")
    check_function(progress, "progress")
    user = None if user is None else check_name(user, "user")
    writer = DryRunAccess(access) if dry_run else ImportAccess(access.store, access.scope)
    with access.read() as snapshot:
        policy = current_policy(snapshot.sql)
    importer = _Importer(writer, Options(access.store.ledger.now(), source, date_order, policy))
    with open_input(path) as found:
        files = importer.check(found, format)
        importer.store(files, checking.owner_of(files, path, access.scope, user), progress)
    result = importer.result(path, files)
    if not (result.stored or result.duplicates):
        if importer.refusal:
            raise importer.refusal
        if result.problems:
            raise _nothing_imported(path, result.problems)
        if not files:
            heading = f"{path} holds no file in {format or 'any format that is read'}"
            left = (f"  skipped {count:,}: {why}" for why, count in result.skipped.items())
            raise InvalidInput("\n".join([heading, *left]))
    return result


class ImportAccess(Access):
    """Submits writes so that a tool result taints its session even if it is a duplicate."""

    def submit_in(self, tx: Transaction, writes: Sequence[Write]) -> list[Receipt]:
        receipts: list[Receipt] = []
        for end, write in enumerate(writes, 1):
            is_outside = write.carries or write.data.get("role") == "tool"
            if is_outside and write.session and not taint.is_tainted(tx, write.session):
                receipts += self._submit_to_gate(tx, writes[len(receipts) : end])
                trusts = (receipts[-1].trust, *map(policy_in(tx).trust_of, write.carries))
                if Trust.UNTRUSTED in trusts and not taint.is_tainted(tx, write.session):
                    taint.taint(tx, write.session, [receipts[-1].id])
        return receipts + self._submit_to_gate(tx, writes[len(receipts) :])

    def _submit_to_gate(self, tx: Transaction, writes: Sequence[Write]) -> list[Receipt]:
        return super().submit_in(tx, writes)


class DryRunAccess(ImportAccess):
    """Passes each batch through the real gate, and rolls it back.

    One long transaction would shut other writers out, so what a batch needs from the ones before it
    is kept here: their keys, their taint and the tools that they called.
    """

    def __init__(self, access: Access) -> None:
        super().__init__(access.store, access.scope)
        self._trusts: dict[int, Trust] = {}
        self._tainted: set[str] = set()
        self._tools: dict[tuple[str | None, str], str] = {}

    def submit_all(self, writes: Sequence[Write]) -> list[Receipt]:
        sessions = {write.session for write in writes if write.session}
        with suppress(_RollBack), self.transaction() as tx:
            for session in sessions & self._tainted:
                taint.taint(tx, session, [])
            receipts = self.submit_in(tx, [self._with_tool_name(write) for write in writes])
            self._tainted |= {session for session in sessions if taint.is_tainted(tx, session)}
            raise _RollBack
        for write, receipt in zip(writes, receipts, strict=True):
            self._trusts.setdefault(hash((write.type, write.key)), receipt.trust)
        return receipts

    def _submit_to_gate(self, tx: Transaction, writes: Sequence[Write]) -> list[Receipt]:
        earlier = [self._trusts.get(hash((write.type, write.key))) for write in writes]
        new = [write for write, trust in zip(writes, earlier, strict=True) if trust is None]
        receipts = iter(super()._submit_to_gate(tx, new))
        return [next(receipts) if t is None else Receipt("", "duplicate", t) for t in earlier]

    def _with_tool_name(self, write: Write) -> Write:
        for call in write.data.get("calls", ()):
            self._tools[write.session, call["id"]] = call["name"]
        tool = self._tools.get((write.session, write.data.get("answers", "")))
        is_unnamed = write.source == UNNAMED_TOOL
        return replace(write, source=Source.tool(tool)) if tool and is_unnamed else write


class _RollBack(Exception):
    """Ends a transaction without committing it."""


def _nothing_imported(path: Path, problems: Sequence[str]) -> InvalidInput:
    heading = f"nothing was imported from {path}:"
    if problems[0].startswith(heading):
        return InvalidInput(problems[0])
    return InvalidInput("\n".join([heading, *problems[: checking.PROBLEMS_SHOWN]]))


class _Importer:
    """Checks files, stores those that pass, and counts what became of each record."""

    def __init__(self, access: Access, options: Options) -> None:
        self._access, self._options = access, options
        self._skills: dict[str, Path] = {}
        self._refused: set[str] = set()
        self.refusal: PolicyError | InvalidInput | None = None
        self._handled = self._duplicates = self._untrusted = self._quarantined = self._redacted = 0
        self._kinds: Counter[str] = Counter()
        self._skipped: Counter[str] = Counter()
        self._problems: list[str] = []
        self._notes = RepeatedNotes()

    def check(self, found: InputFile | list[InputFile], format: str | None) -> list[CheckedFile]:
        files = []
        for chosen in choose(found, format):
            if not isinstance(chosen, tuple):
                self._leave_out(chosen)
            elif not (file := checking.check(*chosen, self._options)).faults:
                files.append(file)
            else:
                error = _nothing_imported(file.document.path, [f.message for f in file.faults])
                self._leave_out(ImportProblem(str(error)))
        return files

    def store(self, files: list[CheckedFile], owner: str | None, progress: Progress | None) -> None:
        taken: dict[str, set[str]] = {}
        with self._access.read() as snapshot:
            sessions = [
                checking.session_for(snapshot, f.sample, taken) if f.sample else "" for f in files
            ]
        # In a format that says whose a record is, one with no user is not the owner's.
        owners = {file.format: owner for file in files if file.users}
        writes = (
            write
            for file, session in zip(files, sessions, strict=True)
            for write in self._writes(file, session, owners.get(file.format))
        )
        total = sum(file.records for file in files)
        is_strict = all(file.format == "transcript" for file in files)
        reported = 0
        for batch in _batches(writes):
            try:
                self._submit(batch)
            except (PolicyError, InvalidInput):
                if is_strict:
                    raise
                # One conversation at a time, so that the others are not lost with it.
                for _, group in groupby(batch, key=lambda write: write.session or write.key):
                    self._submit_or_refuse(list(group))
            self._embed(range(reported, reported := self._handled), total, progress)
            if progress:
                progress(reported, total)

    def result(self, path: Path, files: list[CheckedFile]) -> Imported:
        return Imported(
            str(path),
            list(dict.fromkeys(file.format for file in files)),
            self._kinds.total(),
            dict(self._kinds.most_common()),
            self._duplicates,
            self._untrusted,
            self._quarantined,
            self._redacted,
            {reason: count for reason, count in self._skipped.most_common() if count},
            self._problems,
            isinstance(self._access, DryRunAccess),
            self._notes.notices(self._access),
        )

    def _embed(self, batch: range, total: int, progress: Progress | None) -> None:
        """Embed a stored batch. That is most of its time, so progress moves on meanwhile."""

        def report(done: int, pending: int) -> None:
            if progress and done < pending:
                progress(batch.start + len(batch) * done // pending, total)

        if not isinstance(self._access, DryRunAccess):
            Vectors(self._access).catch_up(progress=report)

    def _writes(self, file: CheckedFile, session: str, owner: str | None) -> Iterator[Write]:
        turns = checking.TurnWriter(session, self._options.source)
        recorded = RecordedTurns(self._access) if file.format == "claude-code" else None
        for item in read_items(file.document, file.format, self._options):
            if isinstance(item, Skip | ImportProblem):
                self._leave_out(item)
                continue
            self._handled += 1
            if isinstance(item, SkillFile):
                self._propose(item)
            elif owner and item.user != owner:
                self._leave_out(Skip("another user's, or nobody's"))
            elif isinstance(item, ImportedTurn):
                yield turns.write(recorded.keyed(item) if recorded else item)
            else:
                yield checking.capped_write(item.write, self._options.source)

    def _propose(self, skill: SkillFile) -> None:
        if (other := self._skills.setdefault(skill.name, skill.path)) != skill.path:
            self._leave_out(ImportProblem(f"{skill.path}: {other} is named {skill.name} too"))
            return
        try:
            result = import_folder(self._access, skill.path, self._options.source)
            self._count("skill", result.receipts[skill.name])
        except PolicyError as error:
            self._refuse(str(skill.path), error, 1)

    def _submit(self, writes: list[Write]) -> None:
        # A refused turn may have been a tool's result, so the rest of its session stays out too.
        kept = [write for write in writes if write.session not in self._refused]
        for write, receipt in zip(kept, self._access.submit_all(kept), strict=True):
            self._count(write.type.partition(".")[0], receipt)
            self._notes.add(write, receipt)
        self._skipped[_REFUSED] += len(writes) - len(kept)

    def _submit_or_refuse(self, writes: list[Write]) -> None:
        try:
            self._submit(writes)
        except (PolicyError, InvalidInput) as error:
            first = writes[0]
            self._refused.update([first.session] if first.session else [])
            said = brief(first.data.get("text") or first.data.get("then"))
            self._refuse(first.session or said, error, len(writes))

    def _refuse(self, what: str, error: PolicyError | InvalidInput, count: int) -> None:
        self.refusal = self.refusal or error
        self._leave_out(ImportProblem(f"{what}: {error}"), _REFUSED, count)

    def _leave_out(self, item: Skip | ImportProblem, why: str = "unreadable", n: int = 1) -> None:
        self._skipped[item.reason if isinstance(item, Skip) else why] += n
        if isinstance(item, ImportProblem) and len(self._problems) < _PROBLEMS_KEPT:
            self._problems.append(item.message)

    def _count(self, kind: str, receipt: Receipt) -> None:
        if receipt.status == "duplicate":
            self._duplicates += 1
            return
        self._kinds[kind] += 1
        self._untrusted += receipt.trust == Trust.UNTRUSTED
        self._quarantined += receipt.status == "quarantined"
        self._redacted += receipt.redacted


def _batches(writes: Iterator[Write]) -> Iterator[list[Write]]:
    while True:
        batch, characters = [], 0
        for write in islice(writes, _BATCH_TURNS):
            batch.append(write)
            data = write.data
            characters += len(data.get("text", "")) + len(str(data.get("calls", "")))
            characters += len(str(data.get("parts", "")))
            if characters > _BATCH_CHARACTERS:
                break
        if not batch:
            return
        yield batch
