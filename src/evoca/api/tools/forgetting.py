"""What `forget` does: check that the user can have asked, retract, and tell the model the truth."""

from collections.abc import Sequence
from dataclasses import replace

from evoca.api.forgotten import settle
from evoca.api.tools.results import may_read
from evoca.base.errors import InvalidInput, NotFound
from evoca.base.limits import brief
from evoca.base.text import plural
from evoca.base.trust import Trust
from evoca.core.gate import records, sharing
from evoca.core.gate.access import Access, AgentAccess
from evoca.core.gate.erasure import same_as
from evoca.core.gate.records import Receipt, Record
from evoca.core.gate.short_ids import full_id, short_ids
from evoca.core.ledger.transaction import Snapshot
from evoca.kinds.forgetting import forgetting_write, forgettings, forgotten_ids, open_request
from evoca.sessions.reach import ForgettingReach, reach_of

MOST_NAMED = 20
"""How many records the model may name in answer to one message, over all its calls."""

MOST_TAKEN = 200
"""How many one call may take, with all that goes with them."""

_MOST_CITED = 8


def forget(access: AgentAccess, cited: Sequence[str]) -> str:
    """Take the records out of effect, or hold the request, and say which. Raises `NotFound`."""
    gate = access.store.gate
    with access.transaction() as tx:
        named = _named(access, tx, cited)
        same = records.find(tx, same_as(tx, gate.register, named))
    if not named:
        return "These are forgotten already."
    # It reads the whole scope, which must not keep other writers waiting.
    with access.read() as snapshot:
        request = open_request(snapshot, access.session)
        reach = reach_of(snapshot, gate.register, same, request)
    write = forgetting_write([record.id for record in named], reach.going, request)
    with access.transaction() as tx:
        hold = _reason_to_hold(tx, access.session, request, len(named), len(reach.going))
        stamped = access.stamp(replace(write, hold=hold))
        [receipt] = gate.submit(tx, [replace(stamped, ceiling=Trust.USER)])
        short = short_ids(tx, [record.id for record in (*reach.sources, *reach.holders)])
    if receipt.status == "quarantined":
        return _held(receipt, hold)
    remains = settle(Access(access.store, access.scope), [receipt.id])
    return _done(receipt, reach, short, is_in_a_folder=bool(remains))


def _named(access: AgentAccess, snapshot: Snapshot, cited: Sequence[str]) -> list[Record]:
    """The records that the model means, less those that are forgotten already."""
    gone = forgotten_ids(snapshot)
    found: dict[str, Record] = {}
    for letters in cited:
        if (id := full_id(snapshot, letters)) in gone:
            continue
        if own := [r for r in records.find(snapshot, [id]) if may_read(access, snapshot, r)]:
            found[id] = own[0]
        elif sharing.owning_scopes(snapshot, [id]):
            raise InvalidInput(
                f"{brief(letters)} is in a shared memory, which only its operator can change; "
                "nothing was forgotten"
            )
        else:
            raise NotFound(
                f"there is no record {brief(letters)}, so nothing was forgotten; recall gives ids"
            )
    return list(found.values())


def _reason_to_hold(
    snapshot: Snapshot, session: str, request: Record | None, named: int, going: int
) -> str | None:
    """The gate has reasons of its own: taint, an operator's record, and the policy's rules."""
    if request is None or request != open_request(snapshot, session):
        return "Evoca has no message from the user that this answers"
    if sharing.is_shared(snapshot):
        return "this memory is shared with others"
    earlier = [f for f in forgettings(snapshot, session) if f.data["request"] == request.id]
    if named + sum(len(each.data["forgets"]) for each in earlier) > MOST_NAMED:
        return f"at most {MOST_NAMED} records are forgotten for one message"
    if going > MOST_TAKEN:
        return f"more than {MOST_TAKEN} records would go"
    return None


def _held(receipt: Receipt, hold: str | None) -> str:
    reason = receipt.reason if receipt.trust == Trust.UNTRUSTED else hold or receipt.reason
    return (
        f"Held for a person to review as [{receipt.id}] ({reason}). Nothing has been forgotten: "
        "tell the user so. Do not repeat the call."
    )


def _done(
    receipt: Receipt, reach: ForgettingReach, short: dict[str, str], *, is_in_a_folder: bool
) -> str:
    def cite(found: Sequence[Record]) -> str:
        return ", ".join(f"§{short[record.id]}" for record in found[-_MOST_CITED:])

    lines = [
        f"Forgotten, as [{receipt.id}]: {plural(len(reach.going), 'record')}, including the user's "
        "message that asked for this. You will not be shown them again. They are not erased: the "
        "user can still have them erased for good, or brought back. Say so, without repeating them."
    ]
    if reach.sources:
        lines.append(
            f"The turn that it was drawn from remains, since it says more: {cite(reach.sources)}. "
            "To forget all that it says, call again with that id."
        )
    if reach.holders:
        lines.append(f"These hold some of the same words, and remain: {cite(reach.holders)}.")
    if is_in_a_folder:
        lines.append("A synced folder could not be changed, and may still show them.")
    return "\n".join(lines)
