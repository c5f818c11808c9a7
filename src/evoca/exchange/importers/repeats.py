"""Say when importing notes again cannot do what was meant, since an import only adds."""

from collections import defaultdict

from evoca.base.text import plural
from evoca.base.trust import Trust
from evoca.core.gate import records
from evoca.core.gate.access import Access
from evoca.core.gate.records import Receipt, Write
from evoca.core.metadata import having_value
from evoca.kinds.episodes import REMEMBERED, is_passage

_SYNC = "`evoca documents sync` (scope.documents.sync)"
_NAMED = 3


class RepeatedNotes:
    """The sections that one import has met, to compare with those that came in before."""

    def __init__(self) -> None:
        self._ids: dict[str, set[str]] = defaultdict(set)
        self._repeats: list[str] = []

    def add(self, write: Write, receipt: Receipt) -> None:
        """Note what became of a write, if it is a note's section."""
        if (write.key or "").startswith("note:"):
            self._ids[write.metadata["file"]].add(receipt.id)
            # A clipping is capped, so no source would have put it in effect.
            if receipt.status == "duplicate" and write.ceiling > Trust.UNTRUSTED:
                self._repeats.append(receipt.id)

    def notices(self, access: Access) -> list[str]:
        """A sentence on old text that is still recalled, and one on repeats that are not."""
        edited, notices = [], []
        with access.read() as snapshot:
            for file, ids in self._ids.items():
                if any(
                    each.type == REMEMBERED
                    and each.live
                    and each.data.get("imported")
                    and not (each.id in ids or is_passage(each))
                    for each in records.load(
                        snapshot, snapshot.sql.column(having_value(snapshot, "file", file))
                    )
                ):
                    edited.append(file)
            repeats = records.find(snapshot, self._repeats)
        if edited:
            more = f" and {len(edited) - _NAMED:,} more" if edited[_NAMED:] else ""
            notices.append(
                f"Memory also keeps other text that was imported as {', '.join(edited[:_NAMED])}"
                f"{more}, since an import only adds. For documents that change, forget what was "
                f"imported, and use {_SYNC}."
            )
        if idle := sum(
            r.status == "held" or (r.live and r.trust == Trust.UNTRUSTED) for r in repeats
        ):
            notices.append(
                f"{plural(idle, 'section')} already there, but held or withheld, and so not in "
                "effect: a record keeps the trust that it came in with. Approve them with "
                f"`evoca review`, or use {_SYNC} with a source of more trust."
            )
        return notices
