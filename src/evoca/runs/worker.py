"""A worker: find due runs, and advance each under a lease that is renewed while it works."""

import threading
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress

from evoca.clock import to_micros
from evoca.errors import EvocaError, InvalidInput, StorageError
from evoca.gate.store import Store
from evoca.kinds.runs.leases import Address, Lease, due_runs, held_runs
from evoca.limits import check_count
from evoca.runs.advance import advance
from evoca.runs.checks import Duration, check_seconds
from evoca.runs.claim import Claim, claim_run
from evoca.runs.firing import fire_schedules
from evoca.runs.registry import Registry
from evoca.runs.steps import log

POLL_SECONDS = 0.2
BATCH = 32


class Worker:
    """It takes only runs of the workflows that this process has registered."""

    def __init__(
        self, store: Store, lease: Duration, concurrency: int, stop: threading.Event | None
    ) -> None:
        self.store = store
        self.lease = check_seconds(lease, "lease", least=0.05)
        self.concurrency = check_count(concurrency, "concurrency")
        self._registry = store.part(Registry)
        self._leaving = threading.Event()
        self._stop = stop or self._leaving
        self._claims: set[Claim] = set()
        self._lock = threading.Lock()
        self._first_expiry: dict[Lease, int] = {}
        if not self.workflows:
            raise InvalidInput("there is nothing to work on: register a @memory.workflow first")

    @property
    def workflows(self) -> list[str]:
        """The names of the workflows that it can run."""
        return list(self._registry.workflows)

    def stopping(self) -> bool:
        """Whether it should start no further step."""
        return any(e.is_set() for e in (self._stop, self._leaving, self._registry.closed))

    def leave(self) -> None:
        """Start no further step."""
        self._leaving.set()

    def work(self, *, until_idle: bool) -> None:
        """Advance runs until told to stop or, with `until_idle`, until none can go on."""
        busy: dict[Future[object], Address] = {}
        with self.renewing(), ThreadPoolExecutor(self.concurrency, "evoca-run") as pool:
            try:
                while not self.stopping():
                    try:
                        if self._round(pool, busy):
                            continue
                        if until_idle and not busy and self._is_idle():
                            return
                    except EvocaError as error:
                        if until_idle:
                            raise
                        self.outlast(error)
                    if busy:
                        wait(busy, POLL_SECONDS, FIRST_COMPLETED)
                    else:
                        self._stop.wait(POLL_SECONDS)
            finally:
                self.leave()

    def due(self, *, timers_late_by: float = 0) -> dict[Address, str]:
        """Fire the schedules, and give some runs that are due and free, with their workflows."""
        fire_schedules(self.store, self.workflows)
        now = to_micros(self.store.ledger.now()) - int(timers_late_by * 1e6)
        with self.store.ledger.database.read() as sql:
            return due_runs(sql, self.workflows, now, BATCH)

    def advance(self, address: Address) -> float | None:
        """Advance the run if it is due and free. Returns the seconds until it is worth another try.

        `None` means that no time will make it so: it has ended, or waits for a person.
        """
        claim = claim_run(self.store, address, self.lease)
        if not isinstance(claim, Claim):
            return claim
        with self._lock:
            self._claims.add(claim)
        try:
            advance(claim, self.stopping)
        except EvocaError:
            claim.held = False  # left to lapse, so that a damaged run does not block the queue
            raise
        finally:
            with self._lock:
                self._claims.discard(claim)
            claim.release()
        return 0

    def outlast(self, error: Exception) -> None:
        """Report an outage, and pause before the next try."""
        if not self.stopping():
            log.warning("%s; trying again", error)
            self._stop.wait(1)

    @contextmanager
    def renewing(self) -> Iterator[None]:
        """Renew the leases of the runs in hand, from one thread, for as long as the block lasts."""
        done = threading.Event()

        def renew() -> None:
            while not done.wait(min(self.lease / 4, 1.0)):
                with self._lock:
                    claims = [claim for claim in self._claims if claim.held]
                for claim in claims:
                    with suppress(StorageError):  # the run's next commit reports it
                        claim.renew()

        thread = threading.Thread(target=renew, name="evoca-leases", daemon=True)
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()

    def _round(self, pool: ThreadPoolExecutor, busy: dict[Future[object], Address]) -> bool:
        """Set some due runs going, and say whether there were any."""
        _collect(busy)
        due = [address for address in self.due() if address not in busy.values()]
        for address in due:
            if len(busy) == self.concurrency:
                wait(busy, return_when=FIRST_COMPLETED)
                _collect(busy)
            if self.stopping():
                break
            if self.concurrency == 1:
                self.advance(address)  # on the caller's thread, where its debugger and signals are
            else:
                busy[pool.submit(self.advance, address)] = address
        return bool(due)

    def _is_idle(self) -> bool:
        """Whether every lease has been seen renewed. One that has not may be a dead worker's."""
        with self.store.ledger.database.read() as sql:
            held = held_runs(sql, self.workflows)
        alive = [self._first_expiry.setdefault(lease, end) != end for lease, end in held.items()]
        return all(alive) and not self.due()


def _collect(busy: dict[Future[object], Address]) -> None:
    for future in [future for future in busy if future.done()]:
        del busy[future]
        future.result()
