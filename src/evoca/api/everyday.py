"""List, get, update and trace a scope's memories, whatever their kind."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, Literal

from evoca.base.clock import Time, to_micros
from evoca.base.errors import Conflict, InvalidInput, NotFound
from evoca.base.limits import brief, check_content, check_count, check_metadata, check_text
from evoca.base.trust import Source, Trust
from evoca.core import index
from evoca.core.gate import records, sharing
from evoca.core.gate.access import Access
from evoca.core.gate.kind import kind_of_type, select_records
from evoca.core.gate.listing import Listing
from evoca.core.gate.records import Receipt, Record, Write
from evoca.core.gate.register import LISTED
from evoca.core.gate.short_ids import full_id
from evoca.core.gate.versions import new_version, versions
from evoca.core.ledger.transaction import Snapshot
from evoca.core.metadata import FEW, Where
from evoca.core.storage.database import Row, integers
from evoca.kinds import blocks, profile
from evoca.kinds.episodes import NOTE_WRITTEN, REMEMBERED, TURN_ADDED, is_speech
from evoca.kinds.facts import tables as fact_tables
from evoca.kinds.facts import writes as fact_writes
from evoca.kinds.facts.timeline import vocabulary_of
from evoca.kinds.intents import writes as intent_writes
from evoca.kinds.reflections import REFLECTED, reflection_write
from evoca.kinds.skills import tables as skills
from evoca.sessions.closing import close

KINDS = ("episode", *LISTED)

_TEXT_FIELDS = {
    REMEMBERED: "text",
    TURN_ADDED: "text",
    NOTE_WRITTEN: "text",
    REFLECTED: "lesson",
    blocks.BLOCK_SET: "text",
    intent_writes.ADDED: "then",
    skills.SKILL_ADDED: "body",
    profile.ADDED: "text",
    **dict.fromkeys(fact_writes.STATING, "object"),
}
"""The types of record that are memories, each with the field that an update changes."""

_RETIRED = ("episode", "reflection", "intent")
"""The kinds that have no rule of their own for which version holds."""

_SAME_ROW = "k.scope = listed.scope AND k.seq = listed.seq"


@dataclass(frozen=True, slots=True)
class MemoryRecord:
    """One version of a memory of any kind."""

    id: str
    kind: str
    text: str
    """What `update` replaces: a lesson without its task, an intent's action, a skill's body."""

    at: datetime
    source: Source
    trust: Trust
    metadata: dict[str, Any]
    status: Literal["current", "past", "held", "rejected", "revoked"]
    """A `past` one was replaced, retracted or ended."""

    name: str | None = None
    """A block's or a skill's name, or a lesson's task."""

    session: str | None = None
    role: str | None = None
    speaker: str | None = None

    def __repr__(self) -> str:
        status = "" if self.status == "current" else f", {self.status}"
        return f"MemoryRecord({self.id}, {self.kind}{status}, {self.at.date()}, {brief(self.text)})"


def list_records(
    access: Access,
    kinds: Iterable[str] | None,
    where: Mapping[str, Any] | None,
    since: Time | None,
    until: Time | None,
    limit: int,
    before: str | None,
) -> list[MemoryRecord]:
    """A page of the memories in effect, newest first: the first `limit` of each kind, merged."""
    chosen, wanted = check_kinds(kinds), Where.of(where)
    start, end = access.time(since), access.time(until)
    check_count(limit, "limit")
    bounds = [f"at >= {to_micros(start)}"] if start else []
    bounds += [f"at < {to_micros(end)}"] if end else []
    with access.read() as snapshot:
        if before is not None:
            bounds.append("(at, seq) < ({:d}, {:d})".format(*_place_of(snapshot, before)))
        keys = [key for kind in chosen for key in _keys(snapshot, kind, wanted, bounds)[0:limit]]
        found = records.load(snapshot, [seq for _, seq in sorted(keys, reverse=True)[:limit]])
    page = [_shown(record, is_current=True) for record in found]
    access.record_exposure(page)
    return page


def get_record(access: Access, id: str) -> MemoryRecord:
    """The memory with this id, whatever its status."""
    with access.read() as snapshot:
        record = _require(snapshot, id)
        found = _shown(record, is_current=_is_current(snapshot, record))
    access.record_exposure([found])
    return found


def record_history(access: Access, id: str) -> list[MemoryRecord]:
    """Every version of the memory that `id` is one of, oldest first."""
    with access.read() as snapshot:
        every = _versions(snapshot, _require(snapshot, id))
        found = [_shown(each, is_current=_is_current(snapshot, each)) for each in every]
    access.record_exposure(found)
    return found


def update_record(
    access: Access, id: str, text: str, metadata: object, source: Source | None, key: str | None
) -> Receipt:
    """Write the next version of a memory."""
    given = check_metadata(metadata)
    with access.transaction() as tx:
        old = _require(tx, id)
        write = replace(_reworded(old, check_text(text)), source=source, key=key, metadata=given)
        if key is None or tx.event(tx.new_id(write.type, key)) is None:
            _check_changeable(tx, old)
        if old.type == profile.ADDED:  # the profile keeps its own versions
            write = replace(write, metadata={**old.metadata, **given}, ceiling=old.trust)
        else:
            write = new_version(tx, old, write, retire=kind_of_type(old.type) in _RETIRED)
        # The host's edit leaves them the same person's or agent's words.
        is_host = source is None and access.stamp(write).source == Source.user()
        if is_host and old.type in (REMEMBERED, TURN_ADDED) and is_speech(old):
            write = replace(write, source=None if old.source.kind == "operator" else old.source)
        noted = [r.session for r in records.find(tx, write.retires) if r.type == NOTE_WRITTEN]
        [receipt] = access.submit_in(tx, [write])
    if receipt.status == "stored":
        for session in dict.fromkeys(noted):  # write its notes again, without the old text
            close(access.open_session(session), None)
    if old.type == TURN_ADDED and receipt.status == "stored":
        remark = "the turn has left its session's window, and the new text is a remembered one"
        return replace(receipt, reason="; ".join(filter(None, (receipt.reason, remark))))
    return receipt


def _reworded(old: Record, text: str) -> Write:
    """The write that says `text` where `old` says something else."""
    data = old.data
    if old.type == blocks.BLOCK_SET:
        return Write(old.type, {"name": data["name"], "text": text})
    check_content(text)
    if old.type == REFLECTED:
        return replace(reflection_write(data["task"], text), at=old.at)
    if old.type == skills.SKILL_ADDED:
        header = data.get("front_matter")
        return skills.skill_write(data["name"], data["description"], text, front_matter=header)
    if old.type == intent_writes.ADDED:
        then = check_content(text, "then", limit=intent_writes.MAX_THEN)
        return Write(old.type, {"then": then, "trigger": data["trigger"]}, at=old.at)
    if old.type == profile.ADDED:
        return profile.update_write(old.id, text)
    if old.type in fact_writes.STATING:
        lead = fact_writes.sentence({**data, "object": ""})
        if isinstance(data["object"], str) and text.casefold().startswith(lead.casefold()):
            return fact_writes.correction_write(old.id, text[len(lead) :])
        raise InvalidInput(
            f"{old.id} is a fact, and only its value can change: use facts.correct(id, value) if "
            "it was wrong, or facts.add(subject, predicate, value) if it has changed"
        )
    if old.type == NOTE_WRITTEN:
        raise InvalidInput(f"{old.id} is a closing note: use session.close(note) to write another")
    if data.get("role") in ("tool", "system") or data.get("calls"):
        raise InvalidInput(
            f"{old.id} is a tool's call or result or a system turn, which cannot be reworded: "
            "use session.pop() or forget(id)"
        )
    # A new turn would come last in its window, so a turn's new wording is a remembered text.
    kept = {name: data[name] for name in ("speaker", "about") if name in data}
    return Write(REMEMBERED, {**(kept if "role" in data else data), "text": text}, at=old.at)


def _check_changeable(snapshot: Snapshot, old: Record) -> None:
    if old.status == "held" and not old.retractions:
        raise Conflict(
            f"{old.id} waits for review: use review.approve(id, by=, text=) to reword it"
        )
    if not _is_current(snapshot, old):
        later = [each.id for each in _versions(snapshot, old) if _is_current(snapshot, each)]
        hint = f"; its current version is {later[-1]}" if later else ""
        raise Conflict(f"{old.id} is not in effect, so it cannot be updated{hint}")
    marked = "SELECT 1 FROM intent_marks WHERE scope = ? AND intent = ? LIMIT 1"
    if old.type == intent_writes.ADDED and snapshot.sql.row(marked, snapshot.scope, old.id):
        raise Conflict(
            f"the intent {old.id} has fired or been snoozed, which a new version would forget: "
            "use intents.cancel(id) and intents.add"
        )


def _keys(snapshot: Snapshot, kind: str, where: Where | None, bounds: list[str]) -> Listing[Row]:
    """The `(at, seq)` of one kind's memories in effect, newest first."""
    table = "documents" if kind == "episode" else "listed"
    order = {"at": int, "seq": int}
    values: list[object] = []
    if kind == "episode":
        wanted = index.Filter(index.partitions([kind], Trust.AGENT), where=where)
        passes, *values = wanted.narrowest(snapshot, table, FEW)
        tests = [passes]
        if values:
            order = {"at + 0": int, "seq": int}  # which keeps the planner off the index of times
    else:
        tests = [f"kind = '{kind}'", _holds(snapshot, kind, table)]
        tests += [where.condition(table)] if where else []
    if kind == "fact":
        tests.append(_stands_for_fact(where))
    elif kind == "statement":
        tests.append(f"EXISTS (SELECT 1 FROM statements k WHERE {_SAME_ROW} AND k.leads = 1)")
    tests += bounds
    return Listing(snapshot, table, " AND ".join(tests), values, order, list, descending=True)


def _holds(snapshot: Snapshot, kind: str, alias: str) -> str:
    """SQL that holds if the live record in a row of `alias` has not ended or been superseded."""
    now, same = to_micros(snapshot.now), f"k.scope = {alias}.scope AND k.seq = {alias}.seq"
    if kind == "fact":
        return f"""EXISTS (SELECT 1 FROM fact_evidence k JOIN fact_spans s
            ON s.scope = k.scope AND s.seq = k.span
            WHERE {same} AND s.outranked = 0 AND s.since + 0 <= {now} AND s.until + 0 > {now})"""
    if kind == "statement":
        return f"""EXISTS (SELECT 1 FROM statements k JOIN statements leader
            ON leader.root = k.root AND leader.scope = k.scope WHERE {same} AND leader.holds = 1)"""
    if kind == "intent":
        return f"""EXISTS (SELECT 1 FROM intent_states k
            WHERE {same} AND k.phase NOT IN ('done', 'cancelled') AND k.expires > {now})"""
    if kind == "block":
        current = records.find(snapshot, [block.id for block in blocks.all_blocks(snapshot)])
        return f"{alias}.seq IN ({integers(record.seq for record in current)})"
    if kind == "skill":
        return f"{alias}.seq IN ({integers(skills.current_seqs(snapshot))})"
    return "1 = 1"


def _stands_for_fact(where: Where | None) -> str:
    """A fact is listed once, however often it was stated: by its best record that passes."""
    if where is None:
        return f"""EXISTS (SELECT 1 FROM fact_evidence k JOIN fact_spans s
            ON s.scope = k.scope AND s.seq = k.span WHERE {_SAME_ROW} AND s.best = k.seq)"""
    return f"""NOT EXISTS (SELECT 1 FROM fact_evidence k JOIN fact_evidence other
        ON other.scope = k.scope AND other.span = k.span AND other.seq < k.seq
        WHERE {_SAME_ROW} AND {where.condition("other")})"""


def _is_current(snapshot: Snapshot, record: Record) -> bool:
    if not record.live:
        return False
    holds = _holds(snapshot, kind_of_type(record.type) or "", "r")
    statement = f"SELECT 1 FROM records r WHERE scope = ? AND seq = ? AND {holds}"
    return snapshot.sql.row(statement, snapshot.scope, record.seq) is not None


def _versions(snapshot: Snapshot, record: Record) -> list[Record]:
    if record.live and record.type == blocks.BLOCK_SET:
        history = blocks.block_history(snapshot, record.data["name"]).all()
        return records.find(snapshot, [block.id for block in history])
    if record.live and record.type == skills.SKILL_ADDED:
        every = records.load(snapshot, skills.version_seqs(snapshot, record.data["name"]))
        return [each for each in every if each.live]
    if record.live and record.type == profile.ADDED:
        return profile.versions_of(snapshot, record)
    if record.live and record.type in fact_writes.STATING:
        return _fact_versions(snapshot, record)
    return versions(snapshot, record)


def _fact_versions(snapshot: Snapshot, record: Record) -> list[Record]:
    """Each value that the fact has had in time, after any wordings that it corrected."""
    withdrawals = "SELECT seq FROM fact_changes WHERE scope = ? AND target = ? AND withdraws = 1"
    while later := [
        change
        for change in select_records(snapshot, withdrawals, record.id)
        if change.type == fact_writes.CORRECTED
    ]:
        record = later[-1]
    values = [record]
    for own in fact_tables.supported_by(snapshot, [record.seq]).values():
        spans = fact_tables.in_slot(snapshot, vocabulary_of(snapshot).slot_of(own))
        held = sorted(
            (s.since, s.seq, s.best) for s in spans if not s.outranked or s.seq == own.seq
        )
        values = records.load(snapshot, [best for _, _, best in held])
    found: list[Record] = []
    for value in reversed(values):
        found.append(value)
        while corrected := records.find(snapshot, found[-1].data.get("ids", ()))[:1]:
            found += corrected
    return found[::-1]


def _require(snapshot: Snapshot, id: str) -> Record:
    """The memory that `id` names: in full, or in short as a context cites it."""
    if check_text(id, "id").removeprefix("§").isalnum():  # a host's own "ord-17" is not "ord"
        id = full_id(snapshot, id)
    if snapshot.event(id) is None and sharing.owning_scopes(snapshot, [id]):
        raise NotFound(f"{id} is in a shared scope that this one only reads; ask that scope for it")
    record = records.require(snapshot, id)
    if record.type not in _TEXT_FIELDS:
        raise NotFound(f"{id} is not a memory: its type is {record.type}; `explain` shows it")
    return record


def _place_of(snapshot: Snapshot, id: str) -> tuple[int, int]:
    """Where a list goes on from. A forgotten record keeps only the time when it was stored."""
    event = snapshot.event(check_text(id, "before"))
    if event is None:
        raise NotFound(f"before must be the id of a listed record; this scope has no {brief(id)}")
    found = records.load(snapshot, [event.seq])
    return to_micros(found[0].at if found else event.recorded_at), event.seq


def _shown(record: Record, *, is_current: bool) -> MemoryRecord:
    data, kind = record.data, kind_of_type(record.type) or ""
    stored: Literal["current", "past"] = "current" if is_current else "past"
    return MemoryRecord(
        record.id,
        kind,
        fact_writes.sentence(data) if kind == "fact" else data[_TEXT_FIELDS[record.type]],
        record.at,
        record.source,
        record.trust,
        dict(record.metadata),
        stored if record.status == "stored" else record.status,
        data.get("name", data.get("task")),
        record.session,
        data.get("role"),
        data.get("speaker"),
    )


def check_kinds(kinds: object) -> list[str]:
    """The kinds that a list is asked for; for `None`, all. Raises `InvalidInput`."""
    if kinds is None:
        return list(KINDS)
    listed = list(kinds) if isinstance(kinds, Iterable) and not isinstance(kinds, str) else [kinds]
    for kind in listed:
        if kind not in KINDS:
            raise InvalidInput(f"kinds are {', '.join(KINDS)}; {brief(kind)} is not one")
    return [kind for kind in KINDS if kind in listed]
