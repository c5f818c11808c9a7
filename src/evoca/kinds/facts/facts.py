"""`scope.facts`: what is true, when it was true, and when that was known."""

from collections.abc import Sequence
from datetime import timedelta

from evoca.base.clock import Time
from evoca.base.errors import Conflict, NotFound
from evoca.base.trust import Source
from evoca.core.gate import records
from evoca.core.gate.access import Access
from evoca.core.gate.policy import check_names
from evoca.core.gate.records import Receipt
from evoca.core.gate.register import retraction_write
from evoca.kinds.facts import queries, writes
from evoca.kinds.facts.past import believed_facts
from evoca.kinds.facts.queries import Dispute, Entity, Fact
from evoca.kinds.facts.timeline import Predicate, vocabulary_of
from evoca.kinds.facts.values import Value


class Facts:
    """A scope's facts. Nothing is overwritten, and a change with too little trust is held.

    Every method raises `InvalidInput` for a bad argument. One that takes an id raises `NotFound` if
    it is not a fact's, and `Conflict` if that fact is not in effect.
    """

    def __init__(self, access: Access) -> None:
        self._access = access

    def add(
        self,
        subject: str,
        predicate: str,
        object: Value,
        *,
        since: Time | None = None,
        until: Time | None = None,
        source: Source | None = None,
        key: str | None = None,
    ) -> Receipt:
        """State a fact, from now or `since`. Stating it again adds evidence.

        For a predicate that holds one value at a time, this is a change: the earlier value ends.

        Of two values with no `since` in one tick of the clock, the second is a change. A repeat may
        give an `until`, and the latest among the most trusted holds. A fact that is dated before
        the latest of its subject and predicate costs more to add, since that timeline is worked out
        again.
        """
        return self._access.submit(
            writes.fact_write(
                subject, predicate, object, since=since, until=until, source=source, key=key
            )
        )

    def get(
        self,
        subject: str | None = None,
        predicate: str | None = None,
        *,
        at: Time | None = None,
        known_at: Time | None = None,
    ) -> list[Fact]:
        """The facts that are true now or `at`, as believed now or at `known_at`.

        With `known_at` alone, they are those believed then to be true then.

        `known_at` replays the subject's records up to that moment or, with no subject, all the
        scope's.
        """
        subject, predicate = queries.checked_names(subject, predicate)
        time, known = self._access.time(at), self._access.time(known_at)
        with self._access.read() as snapshot:
            if known:
                found = believed_facts(snapshot, subject, predicate, time or known, known)
            else:
                spans = queries.holding_spans(snapshot, subject, predicate, at=time)
                found = queries.facts_of(snapshot, spans, time or snapshot.now)
        self._access.record_exposure(found)
        return found

    def history(self, subject: str, predicate: str) -> list[Fact]:
        """Every value that the subject has had, oldest first. What was corrected never held."""
        with self._access.read() as snapshot:
            found = queries.history(snapshot, subject, predicate).all()
        self._access.record_exposure(found)
        return found

    def end(
        self,
        id: str,
        at: Time | None = None,
        *,
        source: Source | None = None,
        key: str | None = None,
    ) -> Receipt:
        """Say that a fact stopped being true, now or `at`. It stays in the history."""
        return self._access.submit(writes.end_write(id, at, source=source, key=key))

    def correct(
        self, id: str, object: Value, *, source: Source | None = None, key: str | None = None
    ) -> Receipt:
        """Say that a fact's value was `object` all along. The receipt's id is the new fact's."""
        return self._access.submit(writes.correction_write(id, object, source=source, key=key))

    def retract(self, id: str, *, source: Source | None = None, key: str | None = None) -> Receipt:
        """Say that a fact never was true. Only `known_at` still shows it."""
        return self._access.submit(writes.fact_retraction_write(id, source=source, key=key))

    def define(
        self,
        predicate: str,
        *,
        many: bool,
        stale_after: timedelta | float | None = None,
        source: Source | None = None,
        key: str | None = None,
    ) -> Receipt:
        """Say whether a predicate holds many values at a time, for past facts too.

        A fact with no new evidence for `stale_after` (a number counts days) is flagged as stale.
        """
        write = writes.definition_write(predicate, many, stale_after, source, key)
        return self._access.submit(write)

    def merge(
        self, name: str, into: str, *, source: Source | None = None, key: str | None = None
    ) -> Receipt:
        """Make `name` and `into` one entity, called `into`. `unmerge` undoes it."""
        return self._access.submit(writes.merge_write(name, into, source=source, key=key))

    def alias(
        self, entity: str, alias: str, *, source: Source | None = None, key: str | None = None
    ) -> Receipt:
        """Give an entity another name. It is `merge(alias, entity)`."""
        return self.merge(alias, entity, source=source, key=key)

    def unmerge(self, id: str, *, source: Source | None = None, key: str | None = None) -> Receipt:
        """Undo a merge or an alias, by its receipt's id. Each fact goes back to its own name."""
        with self._access.read() as snapshot:
            if records.require(snapshot, id).type != writes.MERGED:
                raise NotFound(f"{id} is not a merge or an alias")
        return self._access.submit(retraction_write(id, source=source, key=key))

    def conflicts(self) -> list[Dispute]:
        """The open conflicts. `settle` ends one."""
        with self._access.read() as snapshot:
            groups = queries.conflicting_spans(snapshot)
            disputes = [queries.dispute_of(snapshot, rivals) for rivals in groups]
        self._access.record_exposure([f for d in disputes for f in (*d.holding, *d.outranked)])
        return disputes

    def settle(
        self, id: str, *, over: Sequence[str] | None = None, source: Source | None = None
    ) -> list[Receipt]:
        """Keep this side of a conflict. An older rival ends when it begins; others are retracted.

        There is a receipt for each rival. Raises `Conflict` if there is none, or if they are not
        just those whose ids are `over`.
        """
        with self._access.read() as snapshot:
            record = records.require(snapshot, id)
            if record.type not in writes.STATING:
                raise NotFound(f"{id} is not a fact: its type is {record.type}")
            sides = queries.with_rivals(snapshot, record)
        if len(sides) < 2:
            raise Conflict("that fact is not in a conflict, which may have been settled already")
        kept, *rivals = sides
        if over is not None and set(check_names(over, "over")) != {rival.id for rival in rivals}:
            raise Conflict("the values in that conflict have changed")
        return self._access.submit_all(
            [
                writes.end_write(rival.id, kept.since, source=source)
                if rival.since < kept.since
                else writes.fact_retraction_write(rival.id, source=source)
                for rival in rivals
            ]
        )

    def stale(self) -> list[Fact]:
        """The facts that hold, but are past their predicate's `stale_after`."""
        with self._access.read() as snapshot:
            found = queries.stale_facts(snapshot).all()
        self._access.record_exposure(found)
        return found

    def entities(self) -> list[Entity]:
        """Every entity that a fact mentions, the most mentioned first."""
        with self._access.read() as snapshot:
            return queries.entities(snapshot).all()

    def predicates(self) -> list[Predicate]:
        """The predefined predicates and those that were defined, by name."""
        with self._access.read() as snapshot:
            defined = vocabulary_of(snapshot).predicates
        return [defined[key] for key in sorted(defined)]
