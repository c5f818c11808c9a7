"""`scope.intents`: set something to do later, learn that it is due, and close it."""

import builtins
from collections.abc import Iterable
from dataclasses import replace
from datetime import timedelta
from typing import get_args

from evoca.clock import Time
from evoca.errors import InvalidInput
from evoca.gate.access import Access
from evoca.gate.writes import Receipt
from evoca.kinds.intents import firing, meaning, reading, states, writes
from evoca.kinds.intents.arguments import Span, to_moment
from evoca.kinds.intents.reading import Intent
from evoca.kinds.intents.states import Status
from evoca.kinds.intents.trigger import Trigger
from evoca.kinds.intents.zones import Zone, to_zone
from evoca.limits import brief, check_text
from evoca.text.credentials import redact
from evoca.trust import Source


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
        every: Span | None = None,
        expires: Time | timedelta | None = None,
        timezone: Zone | None = None,
        standing: bool | None = None,
        cooldown: Span | None = None,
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
        write = writes.intention(
            then,
            self._access.store.ledger.now(),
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
        return _remarked(receipt, understood)

    def due(self) -> builtins.list[Intent]:
        """The intents to act on now: the most trusted first, then the longest due."""
        self._catch_up()
        with self._access.read() as snapshot:
            found = reading.due(snapshot)
        self._access.showed(found)
        return found

    def list(self, *, status: Status | None = None) -> builtins.list[Intent]:
        """Every intent, ended ones included, or those with one `status`; oldest first."""
        if status is not None and status not in get_args(Status):
            raise InvalidInput(
                f"status is one of {', '.join(get_args(Status))}, not {brief(status)}"
            )
        self._catch_up()
        with self._access.read() as snapshot:
            every = reading.load(snapshot, states.select(snapshot))
        found = [intent for intent in every if status in (None, intent.status)]
        self._access.showed(found)
        return found

    def get(self, id: str) -> Intent:
        """One intent. Raises `NotFound`, or `Conflict` if it waits for review."""
        self._catch_up()
        with self._access.read() as snapshot:
            found = reading.load(snapshot, [reading.require(snapshot, id)])
        self._access.showed(found)
        return found[0]

    def notify(
        self, event: str, *, source: Source | None = None, key: str | None = None
    ) -> Receipt:
        """Say that `event` has happened. Through a session, it fires only the agent's intents."""
        return self._access.submit(writes.notification(event, source, key))

    def done(self, id: str, *, source: Source | None = None, key: str | None = None) -> Receipt:
        """Complete an intent: a one-off ends, and a standing one is armed again.

        An agent may complete any that is due. From a tainted session the completion is held for
        review, and snoozes the intent for up to a day. Raises `NotFound`, or `Conflict` if it has
        ended, or stands and is not due.
        """
        write = writes.completion(id, source, key)
        self._catch_up()
        receipt = self._access.submit(write)
        if receipt.status == "quarantined" and (until := self.get(id).snoozed_until):
            return _remarked(receipt, f"the intent is snoozed until {until:%Y-%m-%d %H:%M} UTC")
        return receipt

    def snooze(
        self,
        id: str,
        until: Time | timedelta = timedelta(hours=1),
        *,
        source: Source | None = None,
        key: str | None = None,
    ) -> Receipt:
        """Keep an intent from being due `until` a time, or for a span such as `"2h"`.

        Words and times with no zone are read in the intent's. It is held unless the caller has the
        intent's trust. Raises `NotFound`, or `Conflict` if it has ended.
        """
        with self._access.read() as snapshot:
            known = states.find(snapshot, [check_text(id, "id")])
            now = snapshot.now.astimezone(to_zone(known[0].trigger.timezone if known else "UTC"))
        end = to_moment(until, now, "until")
        receipt = self._access.submit(writes.snoozing(id, end, source, key))
        if receipt.status != "stored":
            return receipt
        return _remarked(receipt, f"snoozed until {end.isoformat(' ', 'minutes')}")

    def cancel(self, id: str, *, source: Source | None = None, key: str | None = None) -> Receipt:
        """End an intent for good. It is held, and raises, as `snooze` is and does."""
        return self._access.submit(writes.cancellation(id, source, key))

    def _catch_up(self) -> None:
        """Record the firings that no write has: by meaning, and by time. Most calls find none."""
        meaning.catch_up(self._access)
        with self._access.read() as snapshot:
            has_come = bool(firing.by_time(snapshot))
        if has_come:
            with self._access.transaction() as tx:
                self._access.store.gate.submit(tx, firing.by_time(tx))


def _remarked(receipt: Receipt, remark: str) -> Receipt:
    return replace(receipt, reason=f"{receipt.reason}; {remark}" if receipt.reason else remark)
