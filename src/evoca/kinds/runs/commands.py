"""What a caller may do to a run from outside. Each is checked under the scope's lock."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from evoca.errors import Conflict, InvalidInput, PolicyError
from evoca.gate.policy import policy_in
from evoca.gate.records import Record
from evoca.gate.writes import Write
from evoca.kinds.runs.entries import ACTED, CANCELLED, OPEN, RETRIED, until_of
from evoca.kinds.runs.reading import CUT, Found, find_run, is_cut, last_link, links_of
from evoca.ledger.snapshot import Snapshot
from evoca.ledger.transaction import Transaction
from evoca.limits import brief
from evoca.trust import Trust

COMMANDS = (ACTED, RETRIED, CANCELLED)


def prepare_command(tx: Transaction, write: Write) -> Write:
    """Tie a command to its run's journal. Raises `Conflict` if it is not valid now."""
    assert write.source is not None
    found = find_run(tx, write.data["run"])
    label = f"the run {brief(write.data['run'])}"
    data = {**write.data, "run": found.run, "by": write.data["by"] or write.source.name}
    if write.type == CANCELLED:
        if found.status not in OPEN:
            raise Conflict(f"{label} cannot be cancelled: its status is {found.status}")
        return replace(write, data=data, derived_from=(found.run,), changes=(found.run,))

    # It could not be held for review: by then the run may be somewhere else.
    if min(policy_in(tx).trust_of(write.source), write.ceiling) == Trust.UNTRUSTED:
        raise PolicyError(f"an untrusted source, or a tainted run, cannot decide for {label}")
    last = last_link(tx, found.run)
    if write.type == ACTED:
        data["data"] = _checked_action(tx, label, found, last, data)
    elif found.status != "failed":
        raise Conflict(f"only a failed run can be retried, and {label} is {found.status}")
    if is_cut(tx, links_of(tx, found.run) if write.type == RETRIED else [last]):
        raise Conflict(f"{label} cannot go on: {CUT}")
    return replace(write, data=data | {"step": last.data.get("step")}, derived_from=(last.id,))


def open_actions(snapshot: Snapshot, status: str, last: Record) -> dict[str, Any]:
    """The actions that are valid now, each with its JSON Schema, or `None` if it takes no data."""
    until = until_of(last)
    if status != "waiting" or (until is not None and until <= snapshot.now):
        return {}
    return dict(last.data.get("actions", {}))


def _checked_action(
    tx: Transaction, label: str, found: Found, last: Record, data: Mapping[str, Any]
) -> object:
    """The action's data, if the run takes that action now."""
    actions, action, step = open_actions(tx, found.status, last), data["action"], data["step"]
    if not actions:
        expired = found.status == "waiting" and "actions" in last.data
        cause = "its wait has timed out" if expired else f"it is {found.status}"
        raise Conflict(f"{label} takes no action now: {cause}")
    if step not in (None, last.data["step"]):
        raise Conflict(f"{label} waits at {brief(last.data['step'])}, not at {brief(step)}")
    if action not in actions:
        raise Conflict(f"{label} takes {' or '.join(actions)} now, not {brief(action)}")
    if actions[action] is not None:
        return _checked_data(action, actions[action], data["data"])
    if data["data"] is not None:
        raise InvalidInput(f"the action {brief(action)} takes no data")
    return None


def _checked_data(action: str, schema: Mapping[str, Any], data: object) -> object:
    from jsonschema import Draft202012Validator
    from jsonschema.exceptions import best_match
    from referencing import Registry

    # With a registry of its own, the validator fetches no reference from the network.
    validator = Draft202012Validator(schema, registry=Registry())
    given: Any = {} if data is None and schema.get("type") == "object" else data
    if error := best_match(validator.iter_errors(given)):
        place = ".".join(map(str, error.absolute_path))
        raise InvalidInput(
            f"the data for {brief(action)} is not valid: {place and f'{place}: '}"
            f"{error.message[:200]}"
        )
    return given
