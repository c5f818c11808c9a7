"""What `state_fact` does: add, replace or end a value, and say which others hold beside it."""

import dataclasses
from datetime import datetime

from evoca.api.tools.results import ToolResult
from evoca.base.errors import InvalidInput, NotFound
from evoca.base.text import fenced, one_line
from evoca.core.gate.access import AgentAccess
from evoca.core.gate.records import Receipt, Write
from evoca.core.ledger.transaction import Snapshot
from evoca.kinds.facts import queries, writes
from evoca.kinds.facts.queries import Fact, resolve_self
from evoca.kinds.facts.timeline import vocabulary_of
from evoca.kinds.facts.values import Value, predicate_key

_MOST_LISTED = 5


def add(
    access: AgentAccess, subject: str, predicate: str, value: Value, since: str | None
) -> Receipt:
    """State a value."""
    with access.read() as snapshot:
        subject = resolve_self(snapshot, subject)
    return access.submit(writes.fact_write(subject, predicate, value, since=since))


def replace(
    access: AgentAccess, subject: str, predicate: str, value: Value, since: str | None
) -> Receipt:
    """State a value and end the others. If the gate holds one of these writes, it holds all."""
    with access.read() as snapshot:
        write = writes.fact_write(resolve_self(snapshot, subject), predicate, value, since=since)
        _, others = _holding(snapshot, subject, predicate, value)
        defined = vocabulary_of(snapshot).predicates.get(predicate_key(predicate))
    if defined and not defined.many:
        others = []  # the new value ends the old by itself
    elif defined and len(others) > 1:
        raise InvalidInput(
            f"{defined.name} has {len(others)} other values, so nothing was changed. End the old "
            "one with ended: true, and state the new one without replaces"
        )
    ids = tuple(fact.id for fact in others)
    all_writes = [write, *(_ending(fact, access.time(since)) for fact in others)]
    return access.submit_all([dataclasses.replace(each, changes=ids) for each in all_writes])[0]


def end(
    access: AgentAccess, subject: str, predicate: str, value: Value, since: str | None
) -> Receipt:
    """End a value. Raises `NotFound` if it does not hold."""
    with access.read() as snapshot:
        same, _ = _holding(snapshot, subject, predicate, value)
    if not same:
        raise NotFound("no such fact holds, so nothing was ended; recall gives its exact words")
    return access.submit(_ending(same[0], access.time(since)))


def also_holding(access: AgentAccess, subject: str, predicate: str, value: Value) -> ToolResult:
    """The latest of the predicate's other values, and how to replace them. It may be empty."""
    with access.read() as snapshot:
        _, others = _holding(snapshot, subject, predicate, value)
        if not others or not vocabulary_of(snapshot).predicate(predicate_key(predicate)).many:
            return ToolResult("")
    listed = sorted(others, key=lambda fact: fact.since)[-_MOST_LISTED:]
    access.record_exposure(listed)
    lines = "\n".join(f"- {one_line(str(fact), 160)}" for fact in listed)
    more = f", with {len(others) - len(listed)} more" if len(others) > len(listed) else ""
    how = "If the new value takes the place of this, call again with replaces: true."
    if len(others) > 1:
        how = "If the new value takes the place of one, call with that one and ended: true."
    text = f" This also holds{more}:\n{fenced('tool_result', lines)}\n{how}"
    return ToolResult(text, tuple(fact.id for fact in listed))


def _holding(
    snapshot: Snapshot, subject: str, predicate: str, value: Value
) -> tuple[list[Fact], list[Fact]]:
    """The predicate's facts that have this value, and those that have another."""
    names = queries.checked_names(resolve_self(snapshot, subject), predicate)
    same = queries.holding_spans(snapshot, *names, value)
    others = [span for span in queries.holding_spans(snapshot, *names) if span not in same]
    now = snapshot.now
    return queries.facts_of(snapshot, same, now), queries.facts_of(snapshot, others, now)


def _ending(fact: Fact, at: datetime | None) -> Write:
    """A fact that was stated after the date of its change ends now."""
    return writes.end_write(fact.id, at if at and at > fact.since else None)
