"""A forgetting: the retraction that a model makes when its user asks for one.

It is an ordinary retraction that also `retires` other records, so the gate judges it, a reviewer
can approve a held one, and revoking it brings everything back. This module adds what the gate
cannot know when it judges: the rest of the exchange, which is still to be written.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import timedelta
from itertools import takewhile

from evoca.base.trust import EVOCA, Trust
from evoca.core.gate import records
from evoca.core.gate.kind import Kind, kind_of_type, select_records
from evoca.core.gate.lineage import children, descendants
from evoca.core.gate.records import Record, Write
from evoca.core.gate.register import RETRACTED, retraction_write
from evoca.core.gate.wording import words_of
from evoca.core.ledger.events import PAYLOADS_ERASED, Event
from evoca.core.ledger.transaction import Snapshot, Transaction
from evoca.core.storage.database import to_column
from evoca.kinds.bookkeeping import TOOL_ANSWERED
from evoca.kinds.episodes import NOTE_WRITTEN, TURN_ADDED

TOOL = "forget"

_ONE_REPLY = timedelta(minutes=10)
"""A reply may come in parts. What the agent says this long after the first is something else."""

_TURNS_READ = 400


class Forgettings(Kind):
    """Knows the forgettings among retractions, and takes out what is left over from each."""

    name = "forgettings"
    policy_class = None
    schema = (
        """CREATE TABLE forgettings (
            scope INTEGER NOT NULL, session TEXT NOT NULL, seq BIGINT NOT NULL,
            PRIMARY KEY (scope, session, seq)) WITHOUT ROWID""",
    )

    def apply(self, tx: Transaction, event: Event) -> None:
        payload = event.payload or {}
        if event.type == RETRACTED and "forgets" in payload.get("data", ()):
            tx.sql.insert("forgettings", (tx.scope, to_column(payload["session"]), event.seq))
            tx.memo.pop((Forgettings, payload["session"]), None)
        elif event.type == PAYLOADS_ERASED and payload:
            statement = f"DELETE FROM forgettings WHERE scope = ? AND seq {tx.sql.among}"
            tx.sql.run(statement, tx.scope, tx.sql.packed(payload["seqs"]))

    def react(self, tx: Transaction, record: Record) -> Iterator[Write]:
        if record.type == RETRACTED and "forgets" in record.data:
            yield from _retractions(record, left_over(tx, record))
        elif record.type == TURN_ADDED and _is_reply(record) and record.session:
            if (Forgettings, record.session) not in tx.memo:
                tx.memo[Forgettings, record.session] = _seqs(tx, record.session)
            for forgetting in records.load(tx, tx.memo[Forgettings, record.session]):
                if forgetting.live and record in _exchange(tx, forgetting):
                    yield from _retractions(forgetting, left_over(tx, forgetting))


def forgetting_write(named: Sequence[str], going: Iterable[str], request: Record | None) -> Write:
    """The write that takes out the records `named`, and the others that are `going` with them."""
    asked = request.id if request else None
    return Write(
        RETRACTED,
        {"id": named[0], "forgets": list(named), "request": asked},
        changes=tuple(named),
        retires=tuple(id for id in going if id != named[0]),
        asked_in=asked,
    )


def forgettings(snapshot: Snapshot, session: str | None = None) -> list[Record]:
    """The forgettings that are in effect, or those of one session, oldest first."""
    return [record for record in records.load(snapshot, _seqs(snapshot, session)) if record.live]


def retractions_of(snapshot: Snapshot, forgetting: Record) -> list[Record]:
    """The forgetting, and the retractions in effect that Evoca has made for it."""
    later = records.find_oldest_first(snapshot, children(snapshot, forgetting.id))
    own = (r for r in later if r.type == RETRACTED and r.live and r.source.kind == "operator")
    return [forgetting, *own]


def taken_by(snapshot: Snapshot, forgetting: Record) -> list[Record]:
    """The records that a forgetting keeps out of effect and that are not erased, oldest first."""
    ids = {retraction.data["id"] for retraction in retractions_of(snapshot, forgetting)}
    return records.find_oldest_first(snapshot, ids)


def forgotten_ids(snapshot: Snapshot) -> set[str]:
    """The ids of all that forgettings keep out of effect."""
    return {record.id for each in forgettings(snapshot) for record in taken_by(snapshot, each)}


def left_over(snapshot: Snapshot, forgetting: Record) -> list[str]:
    """The ids of what should have gone with a forgetting and has not, oldest first."""
    taken = {retraction.data["id"] for retraction in retractions_of(snapshot, forgetting)}
    roots = {*taken, *(turn.id for turn in _exchange(snapshot, forgetting))}
    reached = descendants(snapshot, map(snapshot.ref, roots)) - taken
    return [
        record.id
        for record in records.find_oldest_first(snapshot, reached)
        if record.status in ("stored", "held")
        and (kind_of_type(record.type) or record.type == TOOL_ANSWERED)
    ]


def is_extract(record: Record) -> bool:
    """Whether a record is a closing note of Evoca's, which closing its session writes again."""
    return record.type == NOTE_WRITTEN and bool(record.lineage.derived_from)


def open_request(snapshot: Snapshot, session: str) -> Record | None:
    """The user's turn that the agent is answering now, if it is answering one."""
    latest = _turns(snapshot, session, "seq > 0 ORDER BY seq DESC")
    steps = list(takewhile(_is_step, latest))
    if len(steps) == len(latest):
        return None
    request = latest[len(steps)]
    # The Responses API gives the words before a call as an item of their own.
    has_replied = any(
        _is_reply(turn) and ("item" not in turn.data or not later or not later.data.get("calls"))
        for turn, later in zip(steps, [None, *steps], strict=False)
    )
    is_forgotten = any(f.data["request"] == request.id for f in forgettings(snapshot, session))
    is_users = request.data["role"] == "user" and request.trust >= Trust.USER
    is_open = (request.live or is_forgotten) and not has_replied and "imported" not in request.data
    return request if is_users and is_open else None


def replies_to(snapshot: Snapshot, record: Record) -> list[Record]:
    """What the agent said in answer to a record, if that is a user's turn."""
    is_prompt = record.type == TURN_ADDED and record.data["role"] == "user"
    return list(filter(_is_reply, _steps_after(snapshot, record))) if is_prompt else []


def with_results(snapshot: Snapshot, turns: Iterable[Record]) -> list[Record]:
    """These turns, and the results of their calls, which no provider takes alone."""
    found = []
    for turn in turns:
        found.append(turn)
        if calls := {call["id"] for call in turn.data.get("calls", ())}:
            for step in _steps_after(snapshot, turn):
                found += [step] if step.data.get("answers") in calls else []
                calls -= {call["id"] for call in step.data.get("calls", ())}  # an id used again
    return found


def _exchange(snapshot: Snapshot, forgetting: Record) -> list[Record]:
    """The turns that answer a forgetting's request and go with it.

    The call and its result stay until there is a reply, since the model reads them to write it.
    """
    request = snapshot.event(forgetting.data["request"] or "")
    if request is None:
        return []
    steps = _steps_after(snapshot, replace(forgetting, seq=request.seq))
    replies = [turn for turn in steps if _is_reply(turn)]
    after = [turn for turn in replies if turn.seq > forgetting.seq]
    if not after:
        return []
    replies = [turn for turn in replies if turn.recorded_at <= after[0].recorded_at + _ONE_REPLY]
    secret = words_of(records.find(snapshot, forgetting.data["forgets"]))
    others = [
        turn
        for turn in steps
        if turn.seq < replies[-1].seq
        and turn.source.kind != "operator"
        and (_calls_the_tool(turn) or not secret.isdisjoint(words_of([turn])))
    ]
    return with_results(snapshot, [*replies, *others])


def _retractions(forgetting: Record, ids: Iterable[str]) -> list[Write]:
    writes = (retraction_write(id, source=EVOCA) for id in ids)
    return [replace(write, saw=(forgetting.id,)) for write in writes]


def _seqs(snapshot: Snapshot, session: str | None) -> list[int]:
    only, values = ("", []) if session is None else ("AND session = ?", [to_column(session)])
    statement = f"SELECT seq FROM forgettings WHERE scope = ? {only} ORDER BY seq"
    return snapshot.sql.column(statement, snapshot.scope, *values)


def _turns(snapshot: Snapshot, session: str, clause: str) -> list[Record]:
    """Some turns of a session. Unlike a window's, they include those that were retracted."""
    statement = f"""SELECT seq FROM records r WHERE scope = ? AND session = ?
        AND ? = (SELECT type FROM events e WHERE e.scope = r.scope AND e.seq = r.seq)
        AND {clause} LIMIT {_TURNS_READ:d}"""
    return select_records(snapshot, statement, to_column(session), TURN_ADDED)


def _steps_after(snapshot: Snapshot, start: Record) -> list[Record]:
    """What the agent and its tools add to the session after `start`, until someone else speaks."""
    later = _turns(snapshot, start.session or "", f"seq > {start.seq:d} ORDER BY seq")
    return list(takewhile(_is_step, later))


def _is_step(turn: Record) -> bool:
    return turn.data["role"] in ("assistant", "tool")


def _is_reply(turn: Record) -> bool:
    data = turn.data
    return data["role"] == "assistant" and bool(data["text"].strip()) and "calls" not in data


def _calls_the_tool(turn: Record) -> bool:
    """An MCP client puts the server's name before the tool's."""
    return any(call["name"].endswith(TOOL) for call in turn.data.get("calls", ()))
