"""Find the stored passages that lie under a path, and tell when a collection has moved."""

import posixpath
from collections import defaultdict
from collections.abc import Collection, Sequence, Set
from dataclasses import replace

from evoca.core.ledger.transaction import Snapshot
from evoca.exchange.documents.matching import Stored
from evoca.kinds.documents import DocumentCollection, collections_of, standing_passages


def below(path: str, top: str) -> str | None:
    """`path` from `top`: empty if they are the same, and `None` if it lies elsewhere."""
    start = f"{top.rstrip('/')}/"
    return "" if path == top else path[len(start) :] if path.startswith(start) else None


def stored_under(snapshot: Snapshot, home: DocumentCollection) -> dict[str, list[Stored]]:
    """By file, the passages of `home`, and those that other syncs made from the same files."""
    found: dict[str, list[Stored]] = defaultdict(list)
    for each in collections_of(snapshot):
        if below(each.path, home.path) is None and below(home.path, each.path) is None:
            continue
        for record in standing_passages(snapshot, each.id):
            file = record.metadata["file"]
            if each.id != home.id:
                place = posixpath.join(each.folder, file)
                file = None if below(place, home.path) is None else below(place, home.folder)
            if file:
                found[file].append(Stored(file, record))
    return dict(found)


def moved(
    snapshot: Snapshot,
    known: Sequence[DocumentCollection],
    left: Collection[str],
    new: DocumentCollection,
    wordings: Set[str],
) -> list[DocumentCollection]:
    """If `new` is a collection that has `left` its path: that one and those in it, at their places.

    It must have most of that one's passages, or half of them and its name. Two folders may well
    share a few, and one that is missing may only be unmounted.
    """
    shares = {}
    for old in known:
        if old.path in left and old.is_file == new.is_file:
            had = {s.wording for group in stored_under(snapshot, old).values() for s in group}
            share = len(had & wordings) / max(len(had), 1)
            is_namesake = posixpath.basename(old.path) == posixpath.basename(new.path)
            if share > 0.5 or (share == 0.5 and is_namesake):
                shares[old.path] = (is_namesake, len(had & wordings), share)
    if not shares:
        return []
    origin = max(shares, key=shares.__getitem__)
    return [
        replace(each, path=new.path + each.path[len(origin) :], was_sent=new.was_sent)
        for each in sorted(known, key=lambda each: each.path)
        if below(each.path, origin) is not None
    ]
