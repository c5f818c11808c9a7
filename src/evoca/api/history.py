"""What memory held at a past moment: the ledger up to then, replayed into a throw-away store."""

from dataclasses import dataclass
from datetime import datetime
from itertools import takewhile
from typing import Self

from evoca.api.catalogue import all_kinds
from evoca.api.handle import Handle
from evoca.base.limits import MAX_COUNT, brief
from evoca.base.trust import Trust
from evoca.core import index
from evoca.core.gate import records
from evoca.core.gate.access import Access, AccessFor, Store
from evoca.core.gate.gate import Gate
from evoca.core.ledger.events import GENESIS, SCOPE_CREATED
from evoca.core.ledger.ledger import Ledger
from evoca.core.storage import open_database
from evoca.core.storage.database import to_json
from evoca.exchange.files.day_lines import DayLines
from evoca.kinds import entries


@dataclass(frozen=True, slots=True)
class Holding:
    """One trusted thing that memory held."""

    id: str
    kind: str
    text: str

    def __repr__(self) -> str:
        return f"Holding({self.id}, {self.kind}, {brief(self.text)})"


@dataclass(frozen=True, slots=True)
class Changes:
    """What memory held at the later of two moments and not the earlier, and the reverse."""

    added: list[Holding]
    removed: list[Holding]

    def __repr__(self) -> str:
        return f"Changes({len(self.added)} added, {len(self.removed)} removed)"


class Past(Handle):
    """A scope as it was, with its clock stopped. It is a copy in memory: writes to it are lost."""

    def holdings(self) -> list[Holding]:
        """All that was in effect: blocks, statements, facts, skills, open intents and texts."""
        held = [Holding(b.id, "block", f"{b.name}: {b.text}") for b in self.blocks.list()]
        held += [Holding(s.id, "statement", s.text) for s in self.profile.list()]
        held += [Holding(fact.id, "fact", str(fact)) for fact in self.facts.get()]
        held += [
            Holding(s.id, "skill", f"{s.name}, version {s.version}") for s in self.skills.list()
        ]
        held += [
            Holding(intent.id, "intent", f"{intent.then} ({intent.status})")
            for intent in self.intents.list()
            if intent.status not in ("done", "cancelled", "expired")
        ]
        describe = self._access.store.gate.register.describe
        with self._access.read() as snapshot:
            latest = records.load(
                snapshot, [head.last for head in entries.paths_under(snapshot, ())]
            )
            held += [Holding(r.id, "entry", describe(r)) for r in latest if r.trust >= Trust.AGENT]
            for kind in ("reflection", "note", "episode"):
                wanted = index.Filter(index.partitions([kind], Trust.AGENT))
                found = records.load(snapshot, index.latest(snapshot, wanted, MAX_COUNT)[::-1])
                held += [Holding(record.id, kind, describe(record)) for record in found]
        return held

    def close(self) -> None:
        """Free the copy."""
        self._access.store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def as_of(access: Access, time: datetime) -> Past:
    """The scope as it stood at `time`, less all that has since been erased."""
    gate = Gate(all_kinds())
    ledger = Ledger(open_database(":memory:"), [*gate.views, DayLines()], lambda: time)
    with access.read() as snapshot, ledger.write(access.scope) as copy:
        # Lineage names the scope by its id, and keys are hashed under its secret.
        copy.head.uid, copy.head.secret = snapshot.head.uid or copy.head.uid, snapshot.head.secret
        copy.sql.run("UPDATE scopes SET uid = ?, secret = ?", copy.head.uid, copy.head.secret)
        for event in takewhile(lambda event: event.recorded_at <= time, snapshot.events()):
            if event.type != SCOPE_CREATED:
                copy.store(event, GENESIS, (event.payload and to_json(event.payload)) or None)
        copy.replay()
    ledger.choose_zone = lambda stored: snapshot.zone  # the present one, however late it was set
    store = Store(ledger, gate, access.store.count_tokens, None, None)
    return Past(AccessFor(access, store, access.scope))


def changes(access: Access, since: datetime, until: datetime) -> Changes:
    """The difference between two moments. A fact that only gained evidence has not changed."""
    with as_of(access, since) as earlier, as_of(access, until) as later:
        before, after = _holdings_by_key(earlier), _holdings_by_key(later)
    return Changes(
        [held for key, held in after.items() if key not in before],
        [held for key, held in before.items() if key not in after],
    )


def _holdings_by_key(past: Past) -> dict[tuple[str, str], Holding]:
    return {
        (held.kind if held.kind == "fact" else held.id, held.text): held for held in past.holdings()
    }
