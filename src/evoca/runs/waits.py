"""Suspend a run until a time, or until a person acts. A waiting run is rows, and no thread."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from evoca.errors import InvalidInput
from evoca.kinds.runs.entries import ACTED, WAITED, WOKE
from evoca.limits import brief
from evoca.runs import values
from evoca.runs.checks import adapter_for, check_label, validated
from evoca.runs.replay import Replay

TIMEOUT = "timeout"


@dataclass(frozen=True, slots=True)
class Action:
    """How a wait ended. If its time ran out, `name` is `"timeout"`."""

    name: str
    data: Any = None
    """An instance of the action's type, if it has one."""

    by: str | None = None


def sleep(replay: Replay, name: str, seconds: float) -> None:
    """Halt the workflow, or go on if it has already slept here."""
    heading, past = replay.enter("sleep", name)
    if past is None:
        replay.recorder.append(WAITED, {**heading, "until": replay.time_after(seconds)})
        replay.recorder.halt()
    if past.latest.type == WAITED:  # a run is claimed only when it is due
        replay.recorder.append(WOKE, {"step": name})


def wait(
    replay: Replay, name: str, actions: object, timeout: float | None, details: object
) -> Action:
    """Halt the workflow, or return the action that ended this wait."""
    adapters = _adapters(actions)
    shown = values.as_json(details, "details")
    heading, past = replay.enter("wait", name)
    recorder = replay.recorder
    if past is None:
        entry = {**heading, "actions": _schemas(adapters)}
        entry |= {} if shown is None else {"details": shown}
        entry |= {} if timeout is None else {"until": replay.time_after(timeout)}
        recorder.append(WAITED, entry)
        recorder.halt()
    if past.latest.type != ACTED:
        if past.latest.type == WAITED:
            recorder.append(WOKE, {"step": name})
        return Action(TIMEOUT)

    action, data, by = (past.latest.data[field] for field in ("action", "data", "by"))
    if action not in adapters:
        replay.mismatch(past, f"the code no longer offers {action!r}, which {by} chose")
    if adapters[action] is None:
        return Action(action, None, by)
    try:
        return Action(action, validated(adapters[action], data, f"the data for {action!r}"), by)
    except InvalidInput as error:
        if recorder.replaying:
            replay.mismatch(past, str(error))
        # It passed the JSON Schema, but not the type's own validators: wait again, saying why.
        again = {"actions": _schemas(adapters), "refused": str(error)}
        recorder.append(WAITED, {**past.first.data, **again})
        recorder.halt()


def _schemas(adapters: Mapping[str, Any]) -> dict[str, Any]:
    return {name: adapter and adapter.json_schema() for name, adapter in adapters.items()}


def _adapters(actions: object) -> dict[str, Any]:
    if isinstance(actions, str) or not isinstance(actions, Iterable) or not actions:
        raise InvalidInput(f"actions must map names to types or None, not {brief(actions)}")
    types = actions if isinstance(actions, Mapping) else dict.fromkeys(actions)
    if TIMEOUT in types:
        raise InvalidInput(f"no action may be named {TIMEOUT!r}: a wait that times out gives that")
    return {
        check_label(name, "an action's name"): None
        if type is None
        else adapter_for(type, f"the type of the action {name!r}")
        for name, type in types.items()
    }
