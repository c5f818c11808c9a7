"""The way in: open a store, and take scopes from it."""

import os
import threading
from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from typing import Self, TypeAlias

from evoca.api import waiting
from evoca.api.catalogue import all_kinds
from evoca.api.listings import Page
from evoca.api.scope import Scope
from evoca.api.waiting import HeldInScope, RunInScope
from evoca.base.clock import Clock, Zone, system_clock
from evoca.base.errors import Conflict, InvalidInput, MissingExtra
from evoca.base.limits import brief, check_function, check_name, check_path
from evoca.base.text import TokenCounter, estimate_tokens
from evoca.base.trust import Source
from evoca.base.zones import check_zone
from evoca.core.gate import sharing
from evoca.core.gate.access import Access, Store
from evoca.core.gate.gate import Gate
from evoca.core.gate.policy import Policy, check_names, current_policy, set_policy, stored_policy
from evoca.core.gate.salvage import salvage_export, standings
from evoca.core.gate.zones import timezone_write
from evoca.core.ledger import archive
from evoca.core.ledger.archive import Transfer
from evoca.core.ledger.ledger import STORE_SCOPE, Ledger
from evoca.core.ledger.verify import Verification, verify
from evoca.core.models.embedder import EmbedderChoice, load_embedder
from evoca.core.models.language import load_model
from evoca.core.storage import open_database
from evoca.core.storage.database import Database
from evoca.dreaming import unattended
from evoca.dreaming.dream import scopes_with_news
from evoca.exchange.files.day_lines import DayLines
from evoca.kinds.bookkeeping import owner_write
from evoca.kinds.entries import scopes_holding
from evoca.kinds.facts.queries import DEFAULT_SELF
from evoca.kinds.facts.values import entity_key
from evoca.kinds.facts.writes import merge_write
from evoca.runs import run
from evoca.runs.registry import F, Registry
from evoca.runs.values import Duration

Run: TypeAlias = run.Run[Scope]
"""What a workflow is given as its first argument."""


class Memory:
    """A store: a SQLite file, created if need be, or a `postgresql://` URL. Safe across threads.

    `policy` starts a new store with that policy, and raises `Conflict` if an existing store's
    differs. `clock()` gives the time, and `count_tokens(text)` measures contexts. `embedder`, as in
    "default", adds recall by meaning. `model`, as in "ollama:llama3.2", helps with dreams, notes
    and summaries. Raises `StorageError` if the store cannot be opened.
    """

    def __init__(
        self,
        target: str | os.PathLike[str],
        *,
        policy: Policy | None = None,
        clock: Clock | None = None,
        count_tokens: TokenCounter | None = None,
        embedder: EmbedderChoice | None = None,
        model: object = None,
    ) -> None:
        check_function(clock, "clock")
        check_function(count_tokens, "count_tokens")
        if policy is not None:
            _check_policy(policy)
        encoder = None if embedder is None else load_embedder(embedder)
        reader = None if model is None else load_model(model)
        gate = Gate(all_kinds())
        database = open_database(target)
        try:
            self._ledger = Ledger(database, [*gate.views, DayLines()], clock or system_clock)
            self._store = Store(
                self._ledger, gate, count_tokens or estimate_tokens, encoder, reader
            )
            self._store.part(Registry).open_scope = Scope
            if policy is not None and policy != self.policy:
                self._start_with(policy)
        except BaseException:
            database.close()
            raise

    def scope(
        self,
        name: str,
        *,
        owner: str | None = None,
        shared: bool = False,
        reads: Sequence[str] | None = None,
        timezone: Zone | None = None,
    ) -> Scope:
        """The scope with this name: any string that is not empty. It is created by its first write.

        `owner` names the "I" of turns that have no speaker. `shared` lets other scopes read this
        one, and `reads` names the shared scopes that it reads. Its days, and times with no
        zone, follow `timezone`, such as "Europe/Madrid". All four are kept in the store.
        """
        access = Access(self._store, check_name(name, "a scope's name"))
        scope = Scope(access)
        if timezone is not None and (zone := check_zone(timezone)) != scope.timezone:
            access.submit(timezone_write(zone))
        if owner is not None and owner != scope.owner:
            writes = [owner_write(owner)]
            if (
                scope.owner is None
                and scope.facts.get(DEFAULT_SELF)
                and entity_key(owner) != DEFAULT_SELF
            ):
                # Until now, what was learned of "I" was filed under that name.
                writes.append(merge_write(DEFAULT_SELF, owner, source=Source.operator()))
            access.submit_all(writes)
        if shared and not scope.shared:
            access.submit(sharing.shared_write())
        if reads is not None and (names := check_names(reads, "reads")) != tuple(scope.reads):
            access.submit(sharing.reads_write(names))
        return scope

    def scopes(self) -> list[str]:
        """The name of every scope that has been written to, sorted."""
        return self._ledger.scopes()

    def held_writes(
        self, scopes: Sequence[str] | None = None, *, limit: int = 100, cursor: str | None = None
    ) -> Page[HeldInScope]:
        """A page of the writes that wait for review, in every scope or in `scopes`.

        A name that ends in `*` is a prefix. Give the page's `next` as `cursor` for the rest.
        """
        return waiting.held_writes(self._store, scopes, limit, cursor)

    def waiting_runs(
        self, scopes: Sequence[str] | None = None, *, limit: int = 100, cursor: str | None = None
    ) -> Page[RunInScope]:
        """A page of the runs that wait, with the arguments of `held_writes`."""
        return waiting.waiting_runs(self._store, scopes, limit, cursor)

    def scopes_with_entries(self, prefix: tuple[str, ...]) -> list[str]:
        """Internal: the name of each scope that has ever had an entry under `prefix`."""
        with self._ledger.database.read() as sql:
            return scopes_holding(sql, prefix)

    @property
    def policy(self) -> Policy:
        """The policy in force."""
        with self._ledger.database.read() as sql:
            return current_policy(sql)

    def set_policy(self, policy: Policy) -> None:
        """Put `policy` in force for every process, from the next write on."""
        with self._ledger.write(STORE_SCOPE) as tx:
            set_policy(tx, _check_policy(policy))

    def workflow(self, name: str, *, input: object = None) -> Callable[[F], F]:
        """Register a function of a `Run` and its input, which the type `input` validates."""
        return self._store.part(Registry).workflow_decorator(name, input)

    def projection(self, name: str) -> Callable[[F], F]:
        """Register a function of a scope, for `scope.project` and `context(projections=)`."""
        return self._store.part(Registry).projection_decorator(name)

    def work(
        self,
        *,
        until_idle: bool = False,
        lease: Duration = 30.0,
        concurrency: int = 1,
        stop: threading.Event | None = None,
        temporal: str | None = None,
        task_queue: str = "evoca",
    ) -> None:
        """Advance runs, in every scope, until `stop` is set or, with `until_idle`, none can go on.

        If this process dies, another takes its runs over after `lease` seconds. `temporal` is the
        address of a Temporal server to work for, on queues whose names begin with `task_queue`.
        """
        from evoca.runs.worker import Worker

        worker = Worker(self._store, lease, concurrency, stop)
        if temporal is None:
            return worker.work(until_idle=until_idle)
        try:
            from evoca.runs.temporal import Fleet
        except ImportError as error:
            raise MissingExtra.named("temporal", "Temporal") from error
        return Fleet(worker, temporal, task_queue).work(until_idle=until_idle)

    def verify(self, *, views: bool = False) -> Verification:
        """Check the file, every hash chain, and each derived table against a replay.

        `views` also requires the search index to be complete.
        """
        return verify(self._ledger.database, self._ledger.views, whole_index=views)

    def rebuild(self) -> None:
        """Recreate every derived table. Raises `StorageError` if the events were altered."""
        self._ledger.rebuild()

    def export(self, path: str | os.PathLike[str]) -> Transfer:
        """Write the whole store to a JSON Lines file that only its owner can read.

        If the store is damaged, it writes all that can be read, and the result has `problems`.
        """
        return archive.export(self._ledger, check_path(path), standings)

    def restore(self, path: str | os.PathLike[str], *, salvage: bool = False) -> Transfer:
        """Add an export's scopes to this store: all of them, or none.

        Raises `InvalidInput` if the file was altered or cut short, and `Conflict` if this store
        holds another history under one of its scopes' names. With `salvage`, it takes all that
        verifies in a damaged file, and the result's `problems` say what it left out.
        """
        if salvage:
            return salvage_export(self._store, check_path(path))
        return archive.restore(self._ledger, check_path(path))

    def close(self) -> None:
        """Release the database. Every acknowledged write is already durable."""
        self._store.close()

    def now(self) -> datetime:
        """Internal: the time by the store's clock."""
        return self._ledger.now()

    def choose_zones(self, choose: Callable[[str | None], str | None]) -> None:
        """Internal: see each scope in the zone that `choose` gives for its own, and store none."""
        self._ledger.choose_zone = choose

    def ping(self) -> None:
        """Internal: raise `StorageError` unless the database answers."""
        with self._ledger.database.read() as sql:
            sql.value("SELECT 1 FROM evoca_format")

    def scopes_to_dream(self) -> list[str]:
        """Internal: the scopes in which a dream could find something new."""
        return scopes_with_news(self._ledger)

    def dream_if_due(self, scope: str, waited: timedelta, seconds: float) -> None:
        """Internal: apply dreams for about `seconds`, if a record has `waited` that long."""
        unattended.dream_if_due(Access(self._store, scope), waited, seconds)

    def dream_progress(self, scope: str) -> unattended.DreamProgress:
        """Internal: when the scope last recorded a turn, and last dreamt."""
        return unattended.progress(Access(self._store, scope))

    def restricted_scope(self, name: str, restrict: Callable[[Store], Store]) -> Scope:
        """Internal: a scope whose every read and write goes through the limits of `restrict`."""
        return Scope(Access(restrict(self._store), check_name(name, "a scope's name")))

    @property
    def database(self) -> Database:
        """Internal: for the tables that the server keeps outside the ledger: tokens and replies."""
        return self._ledger.database

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Memory({self._ledger.database.label!r})"

    def _start_with(self, policy: Policy) -> None:
        with self._ledger.write(STORE_SCOPE) as tx:
            current = stored_policy(tx.sql)
            in_use = current or tx.sql.value("SELECT 1 FROM scopes WHERE id <> ? LIMIT 1", tx.scope)
            if in_use and current != policy:
                raise Conflict(
                    f"this store's policy is {current or Policy()}, not the one given. Open it "
                    "without policy=, and call set_policy to change it"
                )
            set_policy(tx, policy)


def _check_policy(policy: object) -> Policy:
    if not isinstance(policy, Policy):
        raise InvalidInput(f"policy must be a Policy, not {brief(policy)}")
    return policy
