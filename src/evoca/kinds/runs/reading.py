"""Find a run, and read its journal."""

from itertools import pairwise
from typing import NamedTuple

from evoca.errors import NotFound
from evoca.gate import records
from evoca.gate.records import Record
from evoca.kinds.runs.entries import STARTED, SUCCESSORS, UNLINKED, Status, start_key
from evoca.ledger.snapshot import Snapshot
from evoca.limits import brief
from evoca.storage.columns import to_column

CUT = "part of its journal was forgotten or withdrawn, so it cannot be replayed"


class Found(NamedTuple):
    """A run: the id of its first record, and its status by the journal alone."""

    run: str
    status: Status


def find_run(snapshot: Snapshot, id: str) -> Found:
    """The run with this id, or whose first record has it. Raises `NotFound`."""
    for run in (snapshot.new_id(STARTED, start_key(id)), to_column(id)):
        if status := snapshot.sql.value(
            "SELECT status FROM runs WHERE scope = ? AND run = ?", snapshot.scope, run
        ):
            return Found(run, status)
    raise NotFound(f"this scope has no run with the id {brief(id)}")


def entries_of(snapshot: Snapshot, run: str) -> list[Record]:
    """Every live entry of a run, oldest first."""
    seqs = snapshot.sql.column(
        "SELECT seq FROM run_entries WHERE scope = ? AND run = ? ORDER BY seq", snapshot.scope, run
    )
    return records.load(snapshot, seqs)


def links_of(snapshot: Snapshot, run: str) -> list[Record]:
    """The entries that a replay reads, each derived from the one before."""
    return [record for record in entries_of(snapshot, run) if record.type not in UNLINKED]


def last_link(snapshot: Snapshot, run: str) -> Record:
    """The entry from which the run's next one must derive."""
    seq = snapshot.sql.value(
        """SELECT seq FROM run_entries WHERE scope = ? AND run = ? AND linked = 1
        ORDER BY seq DESC LIMIT 1""",
        snapshot.scope,
        run,
    )
    return records.load(snapshot, [seq])[0]


def is_cut(snapshot: Snapshot, links: list[Record]) -> bool:
    """Whether an entry is missing among or after `links`: a replay would then repeat its step."""
    if any(b.lineage.derived_from[0].id != a.id for a, b in pairwise(links)):
        return True
    # Envelopes and edges outlive erasure, so they show that the last entry once had a successor.
    last = links[-1].id
    children = snapshot.sql.column(
        "SELECT child FROM edges WHERE scope = ? AND parent = ? AND derived = 1",
        snapshot.scope,
        last,
    )
    return any(
        event.type in SUCCESSORS and event.lineage.derived_from[0].id == last
        for event in snapshot.events_by_id(children).values()
    )
