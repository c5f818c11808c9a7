"""Match a workflow's calls with its journal, and carry out the steps that it does not hold."""

import inspect
import json
import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, NoReturn

from evoca.base.credentials import Reach, redact
from evoca.base.errors import EvocaError, InvalidInput
from evoca.base.trust import Source
from evoca.core.gate.records import Record, Write
from evoca.core.storage.database import to_json
from evoca.runs import values
from evoca.runs.journal import RAISED, RETRIED, STEP_FAILED, STEP_SUCCEEDED, WAITED, WOKE
from evoca.runs.leases import Halt
from evoca.runs.recorder import Recorder

MAX_BACKOFF = 3600.0
MAX_MESSAGE = 4000

log = logging.getLogger("evoca.runs")


class StepFailed(EvocaError):
    """A step failed and has no retry left. A workflow gets the same one on every replay."""

    def __init__(self, step: str, error: str, message: str) -> None:
        super().__init__(step, error, message)
        self.step = step
        self.error = error
        """The name of the exception's class."""

        self.message = message

    def __str__(self) -> str:
        return f"the step {self.step!r} raised {self.error}: {self.message}"


@dataclass(slots=True)
class Operation:
    """One call that a workflow made on its run."""

    kind: str
    """step, effect, sleep or wait."""

    name: str
    first: Record
    latest: Record
    """The first and the last entry about it."""

    failures: int = 0

    @property
    def gave_up(self) -> bool:
        """Whether it is a step that has failed for the last time."""
        return self.latest.type == STEP_FAILED and self.latest.data["final"]

    def __str__(self) -> str:
        return f"the {self.kind} {self.name!r}"


def operations_in(links: Sequence[Record]) -> list[Operation]:
    """The operations that a journal records, in the order in which they were called."""
    operations: list[Operation] = []
    mismatched = False
    for record in links:
        data = record.data
        may_begin = record.type in (STEP_SUCCEEDED, STEP_FAILED, WAITED)
        if may_begin and data["place"] == len(operations):
            operations.append(Operation(data["kind"], data["step"], record, record))
        if record.type == RAISED:
            mismatched = data.get("mismatch", False)
        elif record.type == RETRIED:
            # A failure that the workflow went on from is part of its history, and must recur.
            if operations and operations[-1].gave_up and not mismatched:
                operations.pop()
        elif operations:
            operations[-1].latest = record
            operations[-1].failures += record.type == STEP_FAILED
    return operations


class Mismatch(Halt):
    """The code no longer does what the journal says that it did."""

    def __init__(self, message: str, step: str) -> None:
        super().__init__(f"{message}. Restore the code, and retry the run")
        self.step = step


class Replay:
    """Follows a workflow through its journal, one operation at a time."""

    def __init__(
        self, recorder: Recorder, operations: Sequence[Operation], stopping: Callable[[], bool]
    ) -> None:
        self.recorder = recorder
        self._operations = operations
        self._stopping = stopping

    def enter(self, kind: str, name: str) -> tuple[dict[str, object], Operation | None]:
        """Begin an operation: how its entries name it, and what the journal already has of it."""
        recorder = self.recorder
        if recorder.halted:
            raise Halt
        if recorder.in_step:
            raise InvalidInput(
                f"the {kind} {name!r} was called while a step was running; call it from the "
                "workflow itself, one operation at a time"
            )
        place = recorder.place
        past = self._operations[place] if place < len(self._operations) else None
        if past and (past.kind, past.name) != (kind, name):
            self.mismatch(past, f"the code now calls the {kind} {name!r} in its place")
        recorder.next_operation()
        return {"place": place, "kind": kind, "step": name}, past

    def check_may_run(self, kind: str) -> None:
        """Halt before a step's function is called, if the worker is stopping or was replaced."""
        lease = self.recorder.lease
        with self.recorder.guarded():
            if self._stopping():
                raise Halt
            lease.confirm()
            if kind == "effect":  # it cannot be discarded afterwards, so look for a cancellation
                with lease.store.ledger.read(lease.scope) as snapshot:
                    lease.fence(snapshot)

    def unreached(self) -> Operation | None:
        """The next operation in the journal that the workflow has not yet called."""
        return self._operations[self.recorder.place] if self.recorder.replaying else None

    def mismatch(self, past: Operation, difference: str) -> NoReturn:
        """Stop the run, naming the operation at which the code and the journal differ."""
        self.recorder.halt(Mismatch(f"the journal has {past}, but {difference}", past.name))

    def time_after(self, seconds: float) -> str:
        """The time that is `seconds` from now by the store's clock, as an entry holds it."""
        return (self.recorder.lease.store.ledger.now() + timedelta(seconds=seconds)).isoformat()


@dataclass(frozen=True, slots=True)
class Step:
    """A call of `run.step` or `run.effect`."""

    replay: Replay
    heading: Mapping[str, Any]
    """What each of its entries begins with."""

    past: Operation | None
    """What the journal already has of it."""

    function: Callable[..., object]
    source: Source | None
    retries: int
    backoff: float

    def outcome(self, call: Callable[[], object]) -> Any:
        """The step's result, from the journal or else from `call`. Raises `StepFailed`."""
        past, recorder = self.past, self.replay.recorder
        if past and past.latest.type == STEP_SUCCEEDED:
            data = past.latest.data
            try:
                return values.restore(data["result"], data.get("shape"), self.function)
            except InvalidInput as error:
                self.replay.mismatch(past, str(error))
        if past and past.gave_up:
            raise _failure(past.latest.data)
        if past and "until" in past.latest.data:
            recorder.append(WOKE, {"step": past.name})
        failures = past.failures if past else 0
        while True:
            self.replay.check_may_run(self.heading["kind"])
            try:
                with recorder.step(self.source) as writes:
                    result = call()
                    if inspect.isawaitable(result):
                        from evoca.runs.awaiting import StepLoop

                        result = recorder.lease.store.part(StepLoop).result_of(result)
            except Exception as error:  # noqa: BLE001 - whatever it raises is journalled
                self._record_failure(error, failures, final=failures >= self.retries)
                failures += 1
                continue
            try:
                return self._commit(result, writes)
            except Exception as error:  # noqa: BLE001 - the caller's validators run here too
                # Another attempt would be paid for, and refused in the same way.
                self._record_failure(error, failures, final=True)

    def _commit(self, result: object, writes: list[Write]) -> Any:
        """Journal `result`, and return it as a replay will: redacted, and rebuilt from JSON."""
        recorder, step = self.replay.recorder, self.heading["step"]
        classes: values.Classes = {}
        plain, shape = values.encode(result, f"the result of {step!r}", classes)
        stored = json.loads(to_json({"result": plain} | ({"shape": shape} if shape else {})))
        credentials: set[str] = set()
        reach = Reach.FORMATS if recorder.lease.policy.redact else Reach.PRIVATE
        stored = redact(stored, credentials, reach)
        if credentials:
            stored["redacted"] = sorted(credentials)
            log.warning("a credential was redacted from the result of the step %r", step)
        value = values.decode(stored["result"], stored.get("shape"), classes)
        data = recorder.append(STEP_SUCCEEDED, {**self.heading, **stored}, self.source, writes)
        if data["result"] is stored["result"]:
            return value
        return values.decode(data["result"], data.get("shape"), classes)

    def _record_failure(self, error: Exception, failures: int, *, final: bool) -> None:
        """Journal a failed attempt. Returns only if the next one may be made at once."""
        recorder = self.replay.recorder
        data = {**self.heading, **error_fields(error), "final": final}
        if self.backoff and not final:
            delay = min(self.backoff * 2 ** min(failures, 64), max(self.backoff, MAX_BACKOFF))
            data["until"] = self.replay.time_after(delay)
        stored = recorder.append(STEP_FAILED, data, self.source)
        if final:
            raise _failure(stored) from error
        log.warning("in the run %s, %s; it will be tried again", stored["run"], _failure(stored))
        if "until" in data:
            recorder.halt()


def error_fields(error: BaseException) -> dict[str, str]:
    """The fields in which an entry holds an exception."""
    return {"error": type(error).__name__, "message": str(error)[:MAX_MESSAGE]}


def _failure(data: Mapping[str, Any]) -> StepFailed:
    return StepFailed(data["step"], data["error"], data["message"])
