"""Match a workflow's calls with its journal, one after another."""

from collections.abc import Callable, Sequence
from datetime import timedelta
from typing import NoReturn

from evoca.errors import InvalidInput
from evoca.runs.claim import Halt
from evoca.runs.history import Operation
from evoca.runs.recorder import Recorder


class Mismatch(Halt):
    """The code no longer does what the journal says that it did."""

    def __init__(self, message: str, step: str) -> None:
        super().__init__(f"{message}. Restore the code, and retry the run")
        self.step = step


class Replay:
    """A position in a run's history."""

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

    def go_live(self, kind: str) -> None:
        """Halt before a step's function is called, if the worker is stopping or was replaced."""
        claim = self.recorder.claim
        with self.recorder.guarded():
            if self._stopping():
                raise Halt
            claim.confirm()
            if kind == "effect":  # it cannot be discarded afterwards, so look for a cancellation
                with claim.store.ledger.read(claim.scope) as snapshot:
                    claim.fence(snapshot)

    def unreached(self) -> Operation | None:
        """The next operation in the journal that the workflow has not yet called."""
        return self._operations[self.recorder.place] if self.recorder.replaying else None

    def mismatch(self, past: Operation, difference: str) -> NoReturn:
        """Stop the run, naming the operation at which code and journal part."""
        self.recorder.halt(Mismatch(f"the journal has {past}, but {difference}", past.name))

    def time_after(self, seconds: float) -> str:
        """The time that is `seconds` from now by the store's clock, as an entry holds it."""
        return (self.recorder.claim.store.ledger.now() + timedelta(seconds=seconds)).isoformat()
