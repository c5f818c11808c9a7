"""A worker: start the runs that are due, and advance each under a lease until it stops.

With `until_idle`, it first waits for another worker's lease to be renewed or to lapse. In a
database outage, it keeps trying to commit a finished step for one lease.
"""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from typing import Any

from evoca.base.clock import to_micros
from evoca.base.errors import EvocaError, InvalidInput, StorageError
from evoca.base.limits import check_count
from evoca.core.gate.access import Store
from evoca.core.gate.records import Record
from evoca.runs import journal, values
from evoca.runs.leases import Address, Halt, Lease, LeaseKey, acquire, due_runs, held_runs
from evoca.runs.recorder import Recorder, RunAccess
from evoca.runs.registry import Registry
from evoca.runs.replay import Mismatch, Replay, StepFailed, error_fields, log, operations_in
from evoca.runs.run import Run
from evoca.runs.schedules import fire_schedules
from evoca.runs.values import Duration, check_seconds

POLL_SECONDS = 0.2
_BATCH = 32


class Worker:
    """A worker takes only runs of the workflows that this process has registered."""

    def __init__(
        self, store: Store, lease: Duration, concurrency: int, stop: threading.Event | None
    ) -> None:
        self.store = store
        self.lease_seconds = check_seconds(lease, "lease", least=0.05)
        self.concurrency = check_count(concurrency, "concurrency")
        self._registry = store.part(Registry)
        self._stopped = threading.Event()
        self._stop_asked = stop or self._stopped
        self._leases: set[Lease] = set()
        self._first_expiry: dict[LeaseKey, int] = {}
        if not self.workflows:
            raise InvalidInput("there is nothing to work on: register a @memory.workflow first")

    @property
    def workflows(self) -> list[str]:
        """The names of the workflows that it can run."""
        return list(self._registry.workflows)

    def stopping(self) -> bool:
        """Whether it should start no further step."""
        return any(e.is_set() for e in (self._stop_asked, self._stopped, self._registry.closed))

    def stop(self) -> None:
        """Start no further step."""
        self._stopped.set()

    def work(self, *, until_idle: bool) -> None:
        """Advance runs until told to stop or, with `until_idle`, until none can go on."""
        busy: dict[Future[object], Address] = {}
        with self.renewing(), ThreadPoolExecutor(self.concurrency, "evoca-run") as pool:
            try:
                while not self.stopping():
                    try:
                        if self._start_due(pool, busy):
                            continue
                        if until_idle and not busy and self._is_idle():
                            return
                    except EvocaError as error:
                        if until_idle:
                            raise
                        self.wait_out(error)
                    if busy:
                        wait(busy, POLL_SECONDS, FIRST_COMPLETED)
                    else:
                        self._stop_asked.wait(POLL_SECONDS)
            finally:
                self.stop()

    def due(self, *, timers_late_by: float = 0) -> dict[Address, str]:
        """Fire the schedules, and give some runs that are due and free, with their workflows."""
        fire_schedules(self.store, self.workflows)
        now = to_micros(self.store.ledger.now()) - int(timers_late_by * 1e6)
        with self.store.ledger.database.read() as sql:
            return due_runs(sql, self.workflows, now, _BATCH)

    def advance(self, address: Address) -> float | None:
        """Advance the run if it is due and free. Returns the seconds until it is worth another try.

        `None` means that no time will make it so: it has ended, or waits for a person.
        """
        lease = acquire(self.store, address, self.lease_seconds)
        if not isinstance(lease, Lease):
            return lease
        self._leases.add(lease)
        try:
            _advance(lease, self.stopping)
        except EvocaError:
            lease.held = False  # left to lapse, so that a damaged run does not block the queue
            raise
        finally:
            self._leases.discard(lease)
            lease.release()
        return 0

    def wait_out(self, error: Exception) -> None:
        """Report an outage, and pause before the next try."""
        if not self.stopping():
            log.warning("%s; trying again", error)
            self._stop_asked.wait(1)

    @contextmanager
    def renewing(self) -> Iterator[None]:
        """Renew the leases of the runs in progress, from one thread, while the block lasts."""
        done = threading.Event()

        def renew() -> None:
            while not done.wait(min(self.lease_seconds / 4, 1.0)):
                for lease in self._leases.copy():
                    with suppress(StorageError):  # the run's next commit reports it
                        if lease.held:
                            lease.renew()

        thread = threading.Thread(target=renew, name="evoca-leases", daemon=True)
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()

    def _start_due(self, pool: ThreadPoolExecutor, busy: dict[Future[object], Address]) -> bool:
        """Start advancing some due runs, and say whether there were any."""
        _drop_finished(busy)
        due = [address for address in self.due() if address not in busy.values()]
        for address in due:
            if len(busy) == self.concurrency:
                wait(busy, return_when=FIRST_COMPLETED)
                _drop_finished(busy)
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
        alive = [self._first_expiry.setdefault(key, end) != end for key, end in held.items()]
        return all(alive) and not self.due()


def _drop_finished(busy: dict[Future[object], Address]) -> None:
    for future in [future for future in busy if future.done()]:
        del busy[future]
        future.result()


def _advance(lease: Lease, stopping: Callable[[], bool]) -> None:
    """Replay the run, and go on from where its journal ends. It stops early if `stopping()`.

    Raises `StorageError` if the store fails. The run is then as its last commit left it.
    """
    with suppress(Halt):
        with lease.store.ledger.read(lease.scope) as snapshot:
            lease.fence(snapshot)
            links = journal.links_of(snapshot, lease.run)
            cut = journal.has_gap(snapshot, links)
        if cut:
            with lease.transaction() as tx:
                lease.store.gate.submit(tx, [journal.ending_write(lease.run, "failed", cut=True)])
            log.error("the run %s failed: %s", lease.run, journal.GAP_MESSAGE)
        else:
            _replay(lease, links, stopping)


def _replay(lease: Lease, links: list[Record], stopping: Callable[[], bool]) -> None:
    operations = operations_in(links)
    recorder = Recorder(lease, links, len(operations))
    with suppress(Halt):
        _run_to_end(Replay(recorder, operations, stopping), links[0])
    if isinstance(mismatch := recorder.halted, Mismatch):
        recorder.halted = None
        with suppress(Halt):
            _fail(recorder, mismatch, str(mismatch), step=mismatch.step, mismatch=True)
    if isinstance(recorder.halted, StorageError):
        raise recorder.halted


def _run_to_end(replay: Replay, start: Record) -> None:
    recorder, registry = replay.recorder, replay.recorder.lease.store.part(Registry)
    try:
        workflow = registry.workflow(start.data["workflow"])
        input = workflow.input_from(start.data["input"], start.data.get("shape"))
        run = Run(replay, journal.name_of(start), input, registry.open_scope(RunAccess(recorder)))
        result = workflow.function(run, input) if workflow.takes_input else workflow.function(run)
        if past := replay.unreached():
            replay.mismatch(past, "the code now returns before it")
        plain = values.as_json(result, "the workflow's result")
        recorder.append(journal.RETURNED, {"result": plain})
    except Exception as error:  # noqa: BLE001 - whatever the workflow raises fails this run alone
        message = "{error}: {message}".format(**error_fields(error))
        if past := replay.unreached():
            replay.mismatch(past, f"the code now raises before it ({message})")
        if isinstance(error, StepFailed):
            _fail(recorder, error, str(error), step=error.step)
        else:
            _fail(recorder, error, message)
    else:
        log.info("the run %s of %r completed", start.id, start.data["workflow"])


def _fail(recorder: Recorder, error: BaseException, message: str, **notes: Any) -> None:
    recorder.append(journal.RAISED, {"message": message, **notes})
    unexpected = None if isinstance(error, Mismatch | InvalidInput) else error
    log.error("the run %s failed: %s", recorder.lease.run, message, exc_info=unexpected)
