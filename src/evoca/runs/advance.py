"""The one operation of every worker: advance a claimed run until it finishes or waits."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from evoca.errors import InvalidInput, StorageError
from evoca.gate.records import Record
from evoca.kinds.runs.entries import RAISED, RETURNED, name_of
from evoca.kinds.runs.reading import CUT, is_cut, links_of
from evoca.runs import values
from evoca.runs.access import RunAccess
from evoca.runs.claim import Claim, Halt
from evoca.runs.history import operations_in
from evoca.runs.recorder import Recorder, ending
from evoca.runs.registry import Registry
from evoca.runs.replay import Mismatch, Replay
from evoca.runs.run import Run
from evoca.runs.steps import StepFailed, described, log


def advance(claim: Claim, stopping: Callable[[], bool]) -> None:
    """Replay the run, and go on from where its journal ends. It stops early if `stopping()`.

    Raises `StorageError` if the store fails. The run is then as its last commit left it.
    """
    with suppress(Halt):
        with claim.store.ledger.read(claim.scope) as snapshot:
            claim.fence(snapshot)
            links = links_of(snapshot, claim.run)
            cut = is_cut(snapshot, links)
        if cut:
            with claim.transaction() as tx:
                claim.store.gate.submit(tx, [ending(claim.run, "failed", cut=True)])
            log.error("the run %s failed: %s", claim.run, CUT)
        else:
            _replay(claim, links, stopping)


def _replay(claim: Claim, links: list[Record], stopping: Callable[[], bool]) -> None:
    operations = operations_in(links)
    recorder = Recorder(claim, links, len(operations))
    with suppress(Halt):
        _finish(Replay(recorder, operations, stopping), links[0])
    if isinstance(mismatch := recorder.halted, Mismatch):
        recorder.halted = None
        with suppress(Halt):
            _fail(recorder, mismatch, str(mismatch), step=mismatch.step, mismatch=True)
    if isinstance(recorder.halted, StorageError):
        raise recorder.halted


def _finish(replay: Replay, start: Record) -> None:
    recorder = replay.recorder
    try:
        result = _call(replay, start)
        if past := replay.unreached():
            replay.mismatch(past, "the code now returns before it")
        recorder.append(RETURNED, {"result": values.as_json(result, "the workflow's result")})
    except Exception as error:  # noqa: BLE001 - whatever the workflow raises fails this run alone
        message = "{error}: {message}".format(**described(error))
        if past := replay.unreached():
            replay.mismatch(past, f"the code now raises before it ({message})")
        if isinstance(error, StepFailed):
            _fail(recorder, error, str(error), step=error.step)
        else:
            _fail(recorder, error, message)
    else:
        log.info("the run %s of %r completed", start.id, start.data["workflow"])


def _call(replay: Replay, start: Record) -> object:
    registry = replay.recorder.claim.store.part(Registry)
    workflow = registry.workflow(start.data["workflow"])
    input = workflow.input_from(start.data["input"], start.data.get("shape"))
    run = Run(replay, name_of(start), input, registry.open_scope(RunAccess(replay.recorder)))
    return workflow.function(run, input) if workflow.takes_input else workflow.function(run)


def _fail(recorder: Recorder, error: BaseException, message: str, **notes: Any) -> None:
    recorder.append(RAISED, {"message": message, **notes})
    expected = isinstance(error, Mismatch | InvalidInput)
    log.error(
        "the run %s failed: %s", recorder.claim.run, message, exc_info=None if expected else error
    )
