"""`scope.forgotten`: what users asked a model to forget, until it is erased or brought back."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from evoca.base.errors import Conflict, NotFound
from evoca.base.limits import brief, check_name
from evoca.base.text import plural
from evoca.core.gate import records
from evoca.core.gate.access import Access
from evoca.core.gate.audit import LogEntry, entry_of
from evoca.core.gate.erasure import Erasure
from evoca.core.gate.kind import kind_of_type
from evoca.core.gate.records import Record
from evoca.core.gate.register import REVOKED, decide, retire
from evoca.core.ledger.transaction import Snapshot
from evoca.exchange.files.syncing import folders_reached, purge_synced_folders
from evoca.kinds.forgetting import forgettings, is_extract, left_over, retractions_of, taken_by
from evoca.sessions.closing import close


@dataclass(frozen=True, slots=True)
class Forgetting:
    """One call of the tool `forget`. Its records are out of effect, but their text is kept."""

    id: str
    at: datetime
    session: str
    records: list[LogEntry]
    """The memories that it took, oldest first."""

    def __repr__(self) -> str:
        return f"Forgetting({self.id}, {self.at.date()}, {plural(len(self.records), 'record')})"


class Forgotten:
    """For the host and its people. A call that takes an id raises `NotFound` if none waits."""

    def __init__(self, access: Access, forget: Callable[..., Erasure]) -> None:
        self._access, self._forget = access, forget

    def list(self) -> Sequence[Forgetting]:
        """What waits to be erased, oldest first. A held request is in `review.pending()`."""
        register, found = self._access.store.gate.register, []
        with self._access.read() as snapshot:
            for each in forgettings(snapshot):
                taken = [r for r in taken_by(snapshot, each) if kind_of_type(r.type)]
                events = snapshot.events_by_seq([record.seq for record in taken])
                if entries := [entry_of(register, events[r.seq], r) for r in taken]:
                    found.append(Forgetting(each.id, each.at, each.session or "", entries))
        self._access.record_exposure(entry for each in found for entry in each.records)
        return found

    def erase(
        self, id: str, *, dry_run: bool = False, seen: Iterable[str] | None = None
    ) -> Erasure:
        """Erase all that it took, for good, as `scope.forget` does."""
        with self._access.read() as snapshot:
            taken = {record.id: record for record in taken_by(snapshot, _require(snapshot, id))}
        # The rest goes with these. If a note were named, all that it quotes would count as a copy.
        ids = [
            record.id
            for record in taken.values()
            if not any(ref.id in taken for ref in record.lineage.derived_from)
        ]
        if not ids:
            return Erasure(0, None, dry_run=dry_run)
        return self._forget(*ids, dry_run=dry_run, seen=seen)

    def undo(self, id: str, *, by: str) -> Sequence[str]:
        """Bring back what it took, and return the ids. Raises `Conflict` if that was erased."""
        with self._access.transaction() as tx:
            forgetting = _require(tx, id)
            if not (taken := taken_by(tx, forgetting)):
                raise Conflict(f"what {id} took has been erased, so it cannot be brought back")
            # A note has been written again since, and closing writes the next version of that.
            notes = {record.id for record in taken if is_extract(record)}
            undone = [r for r in retractions_of(tx, forgetting)[1:] if r.data["id"] not in notes]
            decide(tx, REVOKED, [forgetting, *undone], check_name(by, "the reviewer's name"))
        _refresh(self._access, taken)
        return [r.id for r in taken if kind_of_type(r.type) and r.id not in notes]


def settle(access: Access, ids: Iterable[str]) -> list[str]:
    """Finish any forgettings among `ids`, which have just taken effect.

    What was drawn from their records while they were held goes too, and so does the text in notes
    and synced folders. Returns why a folder may still show it.
    """
    wanted, taken = set(ids), []
    with access.read() as snapshot:
        chosen = [each for each in forgettings(snapshot) if each.id in wanted]
    for each in chosen:
        with access.transaction() as tx:
            retire(tx, replace(each, retires=left_over(tx, each)))
            taken += taken_by(tx, each)
    return _refresh(access, taken) if taken else []


def _refresh(access: Access, changed: Sequence[Record]) -> list[str]:
    for session in dict.fromkeys(record.session for record in changed if is_extract(record)):
        close(access.open_session(session), None)
    return purge_synced_folders(folders_reached(access))


def _require(snapshot: Snapshot, id: str) -> Record:
    if (record := records.require(snapshot, id)) not in forgettings(snapshot):
        raise NotFound(f"{brief(id)} is no forgetting that waits to be erased")
    return record
