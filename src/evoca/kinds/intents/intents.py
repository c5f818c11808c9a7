"""`scope.intents`, and the kinds that hold intents: set something to do later, and close it."""

import builtins
from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime, timedelta
from types import MappingProxyType
from typing import get_args

from evoca.base.clock import Time, Zone, to_zone
from evoca.base.credentials import redact
from evoca.base.errors import Conflict, InvalidInput
from evoca.base.limits import MAX_NAME, brief, check_content, check_count, check_text
from evoca.base.trust import Source, Trust
from evoca.base.zones import to_the_minute
from evoca.core.gate.access import Access
from evoca.core.gate.kind import Kind
from evoca.core.gate.records import Receipt, Record, Write
from evoca.core.ledger.transaction import Snapshot, Transaction
from evoca.kinds.intents import firing, states, writes
from evoca.kinds.intents.states import Intent, Status
from evoca.kinds.intents.writes import CANCELLED, DONE, FIRED, NOTIFIED, PRIMED, SNOOZED, Duration
from evoca.language.triggers import Trigger


class Intents:
    """A scope's intents. One that has fired stays due until it is done, cancelled or expired."""

    def __init__(self, access: Access) -> None:
        self._access = access

    def add(
        self,
        then: str,
        *,
        when: str | None = None,
        mentions: str | Iterable[str] | None = None,
        sender: str | Iterable[str] | None = None,
        event: str | None = None,
        at: Time | timedelta | None = None,
        every: Duration | None = None,
        expires: Time | timedelta | None = None,
        timezone: Zone | None = None,
        standing: bool | None = None,
        cooldown: Duration | None = None,
        by_meaning: bool | float | None = None,
        source: Source | None = None,
        key: str | None = None,
    ) -> Receipt:
        """Do `then` once all the conditions hold. The receipt's `reason` says how they were read.

        `when` is an English or Spanish sentence; `mentions` and `sender` list alternatives. A
        `standing` intent is armed again after each completion and its `cooldown`. `by_meaning`, or
        a similarity in its place, lets the store's embedder match `mentions` too. Raises
        `InvalidInput`, with examples, for what cannot be understood.
        """
        write = writes.intent_write(
            then,
            self._access.now(),
            when=when,
            mentions=mentions,
            sender=sender,
            event=event,
            at=at,
            every=every,
            expires=expires,
            timezone=timezone,
            standing=standing,
            cooldown=cooldown,
            by_meaning=by_meaning,
            source=source,
            key=key,
        )
        receipt = self._access.submit(write)
        if receipt.status == "duplicate":
            return receipt
        trigger = write.data["trigger"]
        understood = f"due {Trigger.of(redact(trigger, set()) if receipt.redacted else trigger)}"
        if by_meaning and self._access.store.embedder is None:
            understood += "; with no embedder, only the words themselves are matched"
        return _with_remark(receipt, understood)

    def due(self) -> builtins.list[Intent]:
        """The intents to act on now: the most trusted first, then the longest due."""
        self._catch_up()
        with self._access.read() as snapshot:
            found = states.due(snapshot)
        self._access.record_exposure(found)
        return found

    def list(self, *, status: Status | None = None) -> builtins.list[Intent]:
        """Every intent, ended ones included, or those with one `status`; oldest first."""
        if status is not None and status not in get_args(Status):
            raise InvalidInput(
                f"status is one of {', '.join(get_args(Status))}, not {brief(status)}"
            )
        self._catch_up()
        with self._access.read() as snapshot:
            every = states.load(snapshot, states.select(snapshot))
        found = [intent for intent in every if status in (None, intent.status)]
        self._access.record_exposure(found)
        return found

    def get(self, id: str) -> Intent:
        """One intent. Raises `NotFound`, or `Conflict` if it waits for review."""
        self._catch_up()
        with self._access.read() as snapshot:
            found = states.load(snapshot, [states.require(snapshot, id)])
        self._access.record_exposure(found)
        return found[0]

    def notify(
        self, event: str, *, source: Source | None = None, key: str | None = None
    ) -> Receipt:
        """Say that `event` has happened. Through a session, it fires only the agent's intents."""
        data = {"event": check_content(event, "event", limit=MAX_NAME)}
        return self._access.submit(Write(NOTIFIED, data, source, key))

    def done(
        self,
        id: str,
        *,
        firing: int | None = None,
        source: Source | None = None,
        key: str | None = None,
    ) -> Receipt:
        """Complete an intent: a one-off ends, and a standing one is armed again.

        An agent may complete any that is due. From a tainted session the completion is held for
        review, and snoozes the intent for up to a day. Raises `NotFound`, or `Conflict` if it has
        ended, or stands and is not due, or is no longer at the `firing` that the caller saw.
        """
        write = _at_firing(writes.done_write(id, source, key), firing)
        self._catch_up()
        receipt = self._access.submit(write)
        if receipt.status == "quarantined" and (until := self.get(id).snoozed_until):
            return _with_remark(receipt, f"the intent is snoozed until {to_the_minute(until)}")
        return receipt

    def snooze(
        self,
        id: str,
        until: Time | timedelta = timedelta(hours=1),
        *,
        firing: int | None = None,
        source: Source | None = None,
        key: str | None = None,
    ) -> Receipt:
        """Keep an intent from being due `until` a time, or for a span such as `"2h"`.

        Words and naive times are read in the intent's zone, or else the scope's. It is held
        unless the caller has the intent's trust. Raises `NotFound`, or `Conflict` if it has ended
        or is no longer at that `firing`.
        """
        with self._access.read() as snapshot:
            known = states.find(snapshot, [check_text(id, "id")])
            own = known[0].trigger.timezone if known else "UTC"
            now = snapshot.now.astimezone(to_zone(snapshot.zone or own if own == "UTC" else own))
        end = writes.to_moment(until, now, "until")
        data = {"id": id, "until": end.isoformat()}
        write = Write(SNOOZED, data, source, key, changes=(id,))
        receipt = self._access.submit(_at_firing(write, firing))
        if receipt.status != "stored":
            return receipt
        return _with_remark(receipt, f"snoozed until {end.isoformat(' ', 'minutes')}")

    def cancel(self, id: str, *, source: Source | None = None, key: str | None = None) -> Receipt:
        """End an intent for good. It needs the same trust as `snooze`, and raises the same."""
        return self._access.submit(writes.cancel_write(id, source, key))

    def _catch_up(self) -> None:
        """Record the firings by meaning and by time, which no write causes."""
        firing.fire_by_meaning(self._access)
        with self._access.read() as snapshot:
            has_come = bool(firing.by_time(snapshot))
        if has_come:
            with self._access.transaction() as tx:
                self._access.store.gate.submit(tx, firing.by_time(tx))


class IntentStates(Kind):
    """The intents themselves. Each incoming turn is checked against them in its own transaction."""

    name = "intents"
    version = 2
    types = (writes.ADDED,)
    policy_class = "intent"
    editable = MappingProxyType({writes.ADDED: "then"})
    schema = states.SCHEMA

    def prepare(self, tx: Transaction, write: Write) -> Write:
        anchors = states.choose_anchors(tx, Trigger.of(write.data["trigger"]))
        return replace(write, data={**write.data, "anchors": anchors}) if any(anchors) else write

    def add(self, tx: Transaction, record: Record) -> None:
        states.add(tx, record)

    def remove(self, tx: Transaction, record: Record) -> None:
        states.remove(tx, record.id)

    def react(self, tx: Transaction, record: Record) -> Iterable[Write]:
        if record.type == NOTIFIED:
            return firing.by_event(tx, record)
        return firing.by_turn(tx, record) if firing.is_incoming(record) else ()

    def describe(self, record: Record) -> str:
        return f"{record.data['then']} ({Trigger.of(record.data['trigger'])})"

    def effect(self, snapshot: Snapshot, record: Record) -> str:
        return "Nothing changes: it has expired." if self.caveat(snapshot, record) else ""

    def caveat(self, snapshot: Snapshot, record: Record) -> str:
        end = Trigger.of(record.data["trigger"]).expires
        return "it has expired, and will never fall due" if end and end <= snapshot.now else ""


class IntentMarks(Kind):
    """What happens to an intent. A mark names it by id, and quotes nothing."""

    name = "intent marks"
    types = (FIRED, PRIMED, DONE, SNOOZED, CANCELLED)
    policy_class = "intent"
    bookkeeping = (FIRED, PRIMED)

    def prepare(self, tx: Transaction, write: Write) -> Write:
        if write.type in (FIRED, PRIMED):
            return write
        state = states.require(tx, write.data["id"])
        status, trigger = state.status(tx.now), state.trigger
        if status in ("done", "cancelled", "expired"):
            raise Conflict(f"the intent {state.id} has already ended: it is {status}")
        data, present = dict(write.data), state.firing(tx.now)
        if data.pop("firing", present) != present:
            since = "has fallen due again" if present else "is not due"
            raise Conflict(f"that firing is over, and the intent {state.id} {since}")
        if write.type != DONE:
            return replace(write, data=data)
        if status == "waiting" and trigger.standing:
            raise Conflict(f"the standing intent {state.id} is not due; to end it, cancel it")
        if again := trigger.ready_again(tx.now):
            data["until"] = again.isoformat()
        # Whoever does what is due may say so. To end it sooner takes the intent's own trust.
        if status == "due":
            return replace(write, data={**data, "due": True})
        return replace(write, data=data, changes=(state.id,))

    def add(self, tx: Transaction, record: Record) -> None:
        until = datetime.fromisoformat(record.data["until"]) if "until" in record.data else None
        states.mark(tx, record.data["id"], _sort(record), record.seq, until)

    def remove(self, tx: Transaction, record: Record) -> None:
        states.unmark(tx, record.data["id"], _sort(record), record.seq)

    def describe(self, record: Record) -> str:
        wording = {
            FIRED: "intent {id} fell due, by {by}",
            PRIMED: "intent {id} has had its {by}",
            DONE: "complete intent {id}",
            SNOOZED: "snooze intent {id} until {until}",
            CANCELLED: "cancel intent {id}",
        }
        return wording[record.type].format_map(record.data)

    def caveat(self, snapshot: Snapshot, record: Record) -> str:
        for state in states.find(snapshot, [record.data["id"]]):
            status = state.status(snapshot.now)
            if status == _sort(record) or (record.type, status) == (DONE, "waiting"):
                return ""
            return f"the intent is {status} all the same"
        return "the intent is no longer in effect"


class IntentNotices(Kind):
    """Events of the host. Like a turn, one from any origin may fire an intent."""

    name = "intent notices"
    types = (NOTIFIED,)
    policy_class = None
    least_trust = Trust.UNTRUSTED

    def describe(self, record: Record) -> str:
        return f"the event {record.data['event']}"


def _at_firing(write: Write, number: int | None) -> Write:
    if number is None:
        return write
    return replace(write, data={**write.data, "firing": check_count(number, "firing")})


def _with_remark(receipt: Receipt, remark: str) -> Receipt:
    return replace(receipt, reason=f"{receipt.reason}; {remark}" if receipt.reason else remark)


def _sort(mark: Record) -> str:
    """The sort under which a mark is stored: its type's last word, or what primed the intent."""
    return str(mark.data["by"]) if mark.type == PRIMED else mark.type.partition(".")[2]
