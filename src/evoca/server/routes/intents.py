"""Intents: when X, do Y."""

from typing import Annotated

from pydantic import Field

from evoca import Intent, Receipt
from evoca.api.listings import Page
from evoca.kinds.intents.states import Status
from evoca.server.bodies import Written
from evoca.server.routing import Name, Paged, Reader, Routes, Writer

route = Routes("intents")

Moment = Annotated[str, Field(description="A time, a span such as 2h, or words such as tomorrow.")]


class NewIntent(Written):
    then: str
    when: str | None = None
    mentions: str | list[str] | None = None
    sender: str | list[str] | None = None
    event: str | None = None
    at: Moment | None = None
    every: str | None = None
    expires: Moment | None = None
    timezone: str | None = None
    standing: bool | None = None
    cooldown: str | None = None
    by_meaning: bool | float | None = None


class Notification(Written):
    event: str


class IntentFiring(Written):
    firing: int | None = None


class IntentSnooze(IntentFiring):
    until: Moment = "1h"


@route("GET", "/intents", "read")
def list_intents(handle: Reader, page: Paged, status: Status | None = None) -> Page[Intent]:
    """Every intent, or those with one status, oldest first."""
    return page.of_intents(handle, status)


@route("POST", "/intents", "write")
def add_intent(handle: Writer, body: NewIntent) -> Receipt:
    """Do `then` once all the conditions hold. The receipt says how they were read."""
    return handle.intents.add(**body.keywords())


@route("GET", "/intents/due", "read")
def list_due_intents(handle: Reader, page: Paged) -> Page[Intent]:
    """The intents to act on now."""
    return page.of(handle.intents.due())


@route("POST", "/intents/notify", "write")
def notify_intents(handle: Writer, body: Notification) -> Receipt:
    """Say that an event has happened, for the intents that wait for it."""
    return handle.intents.notify(**body.keywords())


@route("GET", "/intents/{id}", "read")
def get_intent(handle: Reader, id: Name) -> Intent:
    """One intent."""
    return handle.intents.get(id)


@route("POST", "/intents/{id}/done", "write")
def complete_intent(handle: Writer, id: Name, body: IntentFiring = IntentFiring()) -> Receipt:
    """Complete an intent: a one-off ends, and a standing one is armed again."""
    return handle.intents.done(id, **body.keywords())


@route("POST", "/intents/{id}/snooze", "write")
def snooze_intent(handle: Writer, id: Name, body: IntentSnooze = IntentSnooze()) -> Receipt:
    """Keep an intent from being due for a while."""
    return handle.intents.snooze(id, **body.keywords())


@route("POST", "/intents/{id}/cancel", "write")
def cancel_intent(handle: Writer, id: Name, body: Written = Written()) -> Receipt:
    """End an intent for good."""
    return handle.intents.cancel(id, **body.keywords())
