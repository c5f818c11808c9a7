"""Call a step's function until it has a journalled outcome, or give that outcome back."""

import inspect
import json
import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from evoca.errors import EvocaError, InvalidInput
from evoca.gate.writes import Write
from evoca.kinds.runs.entries import STEPPED, STUMBLED, WOKE
from evoca.runs import values
from evoca.runs.history import Operation
from evoca.runs.replay import Replay
from evoca.storage.columns import to_json
from evoca.text.credentials import redact
from evoca.trust import Source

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


@dataclass(frozen=True, slots=True)
class Step:
    """A call of `run.step` or `run.effect`."""

    replay: Replay
    heading: Mapping[str, Any]
    """What each of its entries begins with."""

    function: Callable[..., object]
    source: Source | None
    retries: int
    backoff: float

    def outcome(self, past: Operation | None, call: Callable[[], object]) -> Any:
        """The step's result, from the journal or else from `call`. Raises `StepFailed`."""
        if past and past.latest.type == STEPPED:
            data = past.latest.data
            try:
                return values.restore(data["result"], data.get("shape"), self.function)
            except InvalidInput as error:
                self.replay.mismatch(past, str(error))
        if past and past.gave_up:
            raise _failure(past.latest.data)
        if past and "until" in past.latest.data:
            self.replay.recorder.append(WOKE, {"step": past.name})
        failures = past.failures if past else 0
        while True:
            self.replay.go_live(self.heading["kind"])
            try:
                result, writes = self._attempt(call)
            except Exception as error:  # noqa: BLE001 - whatever it raises is journalled
                self._stumble(error, failures, final=failures >= self.retries)
                failures += 1
                continue
            try:
                return self._commit(result, writes)
            except Exception as error:  # noqa: BLE001 - the caller's validators run here too
                # Another attempt would be paid for, and refused in the same way.
                self._stumble(error, failures, final=True)

    def _attempt(self, call: Callable[[], object]) -> tuple[object, list[Write]]:
        recorder = self.replay.recorder
        with recorder.step(self.source) as writes:
            result = call()
            if inspect.isawaitable(result):
                from evoca.runs.awaiting import StepLoop

                result = recorder.claim.store.part(StepLoop).result_of(result)
        return result, writes

    def _commit(self, result: object, writes: list[Write]) -> Any:
        """Journal `result`, and return it as a replay will: redacted, and rebuilt from JSON."""
        recorder, step = self.replay.recorder, self.heading["step"]
        classes: values.Classes = {}
        plain, shape = values.encode(result, f"the result of {step!r}", classes)
        stored = json.loads(to_json({"result": plain} | ({"shape": shape} if shape else {})))
        credentials: set[str] = set()
        if recorder.claim.policy.redact:
            stored = redact(stored, credentials)
        if credentials:
            stored["redacted"] = sorted(credentials)
            log.warning("a credential was redacted from the result of the step %r", step)
        value = values.decode(stored["result"], stored.get("shape"), classes)
        data = recorder.append(STEPPED, {**self.heading, **stored}, self.source, writes)
        if data["result"] is stored["result"]:
            return value
        return values.decode(data["result"], data.get("shape"), classes)

    def _stumble(self, error: Exception, failures: int, *, final: bool) -> None:
        """Journal a failed attempt. Returns only if the next one may be made at once."""
        recorder = self.replay.recorder
        data = {**self.heading, **described(error), "final": final}
        if self.backoff and not final:
            rest = min(self.backoff * 2 ** min(failures, 64), max(self.backoff, MAX_BACKOFF))
            data["until"] = self.replay.time_after(rest)
        stored = recorder.append(STUMBLED, data, self.source)
        if final:
            raise _failure(stored) from error
        log.warning("in the run %s, %s; it will be tried again", stored["run"], _failure(stored))
        if "until" in data:
            recorder.halt()


def described(error: BaseException) -> dict[str, str]:
    """An exception, as an entry holds it."""
    return {"error": type(error).__name__, "message": str(error)[:MAX_MESSAGE]}


def _failure(data: Mapping[str, Any]) -> StepFailed:
    return StepFailed(data["step"], data["error"], data["message"])
