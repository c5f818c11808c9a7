"""A record's versions: the write that rewords one, and the chain that such writes make."""

from dataclasses import replace

from evoca.core.gate import records
from evoca.core.gate.kind import kind_of_type
from evoca.core.gate.lineage import descendants
from evoca.core.gate.records import Record, Write
from evoca.core.ledger.transaction import Snapshot


def new_version(snapshot: Snapshot, old: Record, new: Write, *, retire: bool = True) -> Write:
    """`new` as the next version of `old`, with its metadata and no more than its trust.

    Once it is stored, the gate retracts `old` and what was drawn from it. So a version that is held
    changes nothing, and one that is revoked brings them back. `retire` is false for a kind that
    keeps every version live and puts the latest in effect.
    """
    drawn = descendants(snapshot, [snapshot.ref(old.id)]) if retire else ()
    retired = [
        record.id
        for record in records.find_oldest_first(snapshot, drawn)
        # A tool's result that showed the old text stays in its window, beside its call.
        if kind_of_type(record.type) and record.live and "recalled" not in record.data
    ]
    return replace(
        new,
        metadata={**old.metadata, **new.metadata},
        derived_from=(old.id,),
        replaces=old.id,
        retires=tuple(retired),
    )


def versions(snapshot: Snapshot, record: Record) -> list[Record]:
    """The record, with the versions that took effect before and after it, oldest first."""
    chain = {record.id: record}
    while earlier := _predecessor(snapshot, record):
        chain[earlier.id] = record = earlier
    for later in records.find_oldest_first(
        snapshot, descendants(snapshot, map(snapshot.ref, chain))
    ):
        if (earlier := _predecessor(snapshot, later)) and earlier.id in chain:
            chain[later.id] = later
    return sorted(chain.values(), key=lambda version: version.seq)


def _predecessor(snapshot: Snapshot, record: Record) -> Record | None:
    """The version whose place `record` took."""
    if record.replaces:
        found = records.find(snapshot, [record.replaces]) if record.status == "stored" else []
    else:  # a synced note names it in its data, and retracts it by a record of its own
        found = [
            r for r in records.find(snapshot, [record.data.get("replaces", "")]) if r.retractions
        ]
    return found[0] if found else None
