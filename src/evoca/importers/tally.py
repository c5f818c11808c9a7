"""Count what an import took, and what it left."""

from collections import Counter

from evoca.gate.writes import Receipt
from evoca.importers.items import Problem, Skip
from evoca.importers.result import Imported
from evoca.trust import Trust

_PROBLEMS_KEPT = 100


class Tally:
    """The counts so far."""

    def __init__(self) -> None:
        self.handled = self.duplicates = 0
        self.problems: list[str] = []
        self._untrusted = self._quarantined = self._redacted = 0
        self._kinds: Counter[str] = Counter()
        self.skipped: Counter[str] = Counter()

    @property
    def stored(self) -> int:
        return self._kinds.total()

    def took(self, kind: str, receipt: Receipt) -> None:
        """Count a record that passed the gate."""
        if receipt.status == "duplicate":
            self.duplicates += 1
            return
        self._kinds[kind] += 1
        self._untrusted += receipt.trust == Trust.UNTRUSTED
        self._quarantined += receipt.status == "quarantined"
        self._redacted += receipt.redacted

    def left(self, item: Skip | Problem) -> None:
        """Count something that was left out."""
        if isinstance(item, Skip):
            self.skipped[item.reason] += 1
        else:
            self.skipped["unreadable"] += 1
            self.name(item.message)

    def name(self, problem: str) -> None:
        """Keep a problem's message, unless there are too many."""
        if len(self.problems) < _PROBLEMS_KEPT:
            self.problems.append(problem)

    def result(self, path: str, formats: list[str], dry_run: bool) -> Imported:
        """The final counts, the commonest first."""
        return Imported(
            path,
            formats,
            self.stored,
            dict(self._kinds.most_common()),
            self.duplicates,
            self._untrusted,
            self._quarantined,
            self._redacted,
            dict(self.skipped.most_common()),
            self.problems,
            dry_run,
        )
