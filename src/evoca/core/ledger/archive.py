"""Write a store out as JSON Lines, and read it into another, on either database."""

import json
import os
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import chain, groupby
from pathlib import Path
from typing import IO, Any, TypeAlias

from evoca.base.clock import from_micros, to_time
from evoca.base.decoding import read_lines
from evoca.base.errors import Conflict, EvocaError, InvalidInput, NotFound, StorageError
from evoca.base.limits import brief
from evoca.base.trust import Trust
from evoca.core.ledger import verify
from evoca.core.ledger.events import GENESIS, Event, Lineage, body_hash
from evoca.core.ledger.ledger import STORE_SCOPE, Ledger, find_head
from evoca.core.ledger.transaction import Head, Transaction
from evoca.core.ledger.verify import BAD_ROW_ERRORS, StoredEvent, check_chain, stored_events
from evoca.core.storage.database import Sql, to_column, to_json
from evoca.core.storage.migrations import FORMAT

ExtraFields: TypeAlias = Mapping[int, Mapping[str, object]]
"""Further fields for the lines of a scope's events, by `seq`. Only a salvage reads them."""

BAD_LINE_ERRORS = (EvocaError, RecursionError, *BAD_ROW_ERRORS)
"""What parsing raises for a line that is not as it was written."""

NOT_AN_EXPORT = "this is not an Evoca export. For a transcript, use `evoca import`"
_SALVAGE = "to take all that is sound, restore with salvage=True (--salvage)"


@dataclass(frozen=True, slots=True)
class Transfer:
    """What an export or a restore moved, and a sentence for each scope that it passed over."""

    scopes: int
    events: int
    skipped: tuple[str, ...] = ()
    problems: tuple[str, ...] = ()
    """The damage that an export found, or what a salvage left out and did for safety."""


@dataclass(frozen=True, slots=True)
class ExportLine:
    """One event of an export. `place` is its file and line, and `fields` its whole JSON object."""

    place: str
    event: Event
    payload_hash: bytes
    hash: bytes
    fields: dict[str, Any]


def export(
    ledger: Ledger, path: Path, extra: Callable[[Sql, Head], ExtraFields], scope: str | None = None
) -> Transfer:
    """Write one snapshot of one `scope`, or all, to `path`, which appears whole or not at all."""
    problems = []
    with export_file(path) as file, ledger.database.read() as sql:
        heads = _heads(sql, scope)
        total = sum(head.seq for _, head in heads)
        file.write(to_json({"evoca": FORMAT, "events": total}) + "\n")
        for name, head in heads:
            events = _written(file, stored_events(sql, head), name, head, extra(sql, head))
            problems += check_chain(events, name, head)
            for _ in events:  # the check stops when it has enough to say
                pass
    return Transfer(sum(1 for name, _ in heads if name), total, problems=tuple(problems))


@contextmanager
def export_file(path: Path) -> Iterator[IO[str]]:
    """A private file that becomes `path` if the block ends well. It replaces only an export."""
    if path.exists() and not _is_export(path):
        raise Conflict(f"{path} exists and is not an Evoca export; choose another name")
    partial = None
    try:
        descriptor, partial = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
        with os.fdopen(descriptor, "w", encoding="utf-8", newline="\n") as file:
            yield file
            file.flush()
            os.fsync(descriptor)
        Path(partial).replace(path)
    except OSError as error:
        raise StorageError(f"cannot write {path}: {error.strerror}") from None
    finally:
        if partial:
            Path(partial).unlink(missing_ok=True)


def restore(ledger: Ledger, path: Path) -> Transfer:
    """Add the scopes of an export, in one transaction, after checking every hash."""
    scopes, events, skipped = 0, 0, []
    with ledger.database.write(alone=True) as sql:
        for uid, group in groupby(_parsed_lines(path), key=lambda entry: entry.event.scope):
            first = next(group)
            entries, keys = chain([first], group), first.event.payload or {}  # noqa: B031
            name, head = keys.get("name"), Head(uid=uid, secret=keys.get("secret"))
            if reason := reason_to_skip(sql, uid, name, entries):
                skipped.append(reason)
                continue
            _checked_body(first, head)  # its keys must be sound before they are stored
            tx = begin_scope(ledger, sql, name, head)
            for entry in entries:
                tx.store(entry.event, entry.payload_hash, _checked_body(entry, head))
                if head.seq % 2000 == 0:
                    sql.flush()
            tx.finish()
            if problems := check_chain(stored_events(sql, head), name, head):
                raise InvalidInput(f"{first.place}: {problems[0]}; {_SALVAGE}")
            if name is not None:
                tx.replay()
            scopes, events = scopes + bool(name), events + head.seq
    return Transfer(scopes, events, tuple(skipped))


def parse_header(place: str, line: str) -> int | None:
    """How many events an export's first line promises, or `None` if `line` is not such a line.

    Raises `InvalidInput` if the export is from a newer Evoca.
    """
    try:
        header = json.loads(line)
        version, events = int(header["evoca"]), int(header["events"])
    except BAD_LINE_ERRORS:
        return None
    if version > FORMAT:
        raise InvalidInput(
            f"{place}: the export has format {version}, from a newer Evoca; upgrade to restore it"
        )
    return events


def parse_line(place: str, line: str) -> ExportLine:
    """The event that a line holds. Raises one of `BAD_LINE_ERRORS`."""
    fields = json.loads(line)
    payload = fields["payload"]
    event = Event(
        str(fields["scope"]),
        int(fields["seq"]),
        str(fields["id"]),
        str(fields["type"]),
        to_time(fields["recorded_at"]),
        Trust.of(fields["trust"]),
        Lineage.from_lists(fields["derived_from"], fields["saw"]),
        None if payload is None else dict(payload),
    )
    to_json(payload)  # refuses NaN, which the parser lets in
    hashes = bytes.fromhex(fields["payload_hash"]), bytes.fromhex(fields["hash"])
    return ExportLine(place, event, *hashes, fields)


def reason_to_skip(
    sql: Sql, uid: str, name: str | None, entries: Iterable[ExportLine]
) -> str | None:
    """Why the store needs none of a scope's lines. Raises `Conflict` if it cannot take them."""
    label = scope_in_words(name)
    if known := sql.value("SELECT id FROM scopes WHERE uid = ?", to_column(uid)):
        last = max(entries, key=lambda entry: entry.event.seq)
        stored = "SELECT hash FROM events WHERE scope = ? AND seq = ?"
        if sql.value(stored, known, last.event.seq) == last.hash:
            return f"{label} is already in this store"
    elif name is None or find_head(sql, name) is None:
        return None
    if name == STORE_SCOPE:
        return "this store keeps its own policy"
    raise Conflict(f"this store holds another history for {label}; restore into a new store")


def scope_in_words(name: str | None) -> str:
    """How a report names the scope of an export that has this name."""
    if name is None:
        return "an erased scope"
    return "the policy" if name == STORE_SCOPE else f"scope {brief(name)}"


def begin_scope(ledger: Ledger, sql: Sql, name: str | None, head: Head) -> Transaction:
    """A transaction on a new, empty scope that has the keys of `head`."""
    head.id = sql.value(
        "INSERT INTO scopes (uid, name, secret, head, hash) VALUES (?, ?, ?, 0, ?) RETURNING id",
        head.uid,
        None if name is None else to_column(name),
        head.secret,
        GENESIS,
    )
    return Transaction(sql, head, ledger.now(), ledger.views)


def _heads(sql: Sql, scope: str | None) -> list[tuple[str | None, Head]]:
    if scope is None:
        # The policy goes first, so that a file which is cut short still has it.
        return sorted(verify.stored_heads(sql), key=lambda pair: pair[0] != STORE_SCOPE)
    if (head := find_head(sql, scope)) is None:
        raise NotFound(f"the scope {brief(scope)} was never written to, so it has no export")
    return [(scope, head)]


def _is_export(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return file.read(9) in (b'{"evoca":', b"")
    except OSError:
        return False


def _written(
    file: IO[str], events: Iterable[StoredEvent], name: str | None, head: Head, extra: ExtraFields
) -> Iterator[StoredEvent]:
    """Each event, once its line is in the file."""
    # Some readers of JSON Lines break lines at these, too.
    breaks = {0x85: "\\u0085", 0x2028: "\\u2028", 0x2029: "\\u2029"}
    for event in events:
        fields = {**_fields(head, event), **extra.get(event.seq, {})}
        if event.seq <= 2 and name is not None:
            fields["heading"] = {"name": name, "secret": head.secret, "events": head.seq}
        file.write(to_json(fields).translate(breaks) + "\n")
        yield event


def _fields(head: Head, event: StoredEvent) -> dict[str, object]:
    """The JSON object for an event's line. A field that is too damaged to write is left out."""
    fields: dict[str, object] = {"scope": head.uid, "seq": event.seq}
    fields |= {"id": str(event.id), "type": str(event.type)}
    with suppress(*BAD_ROW_ERRORS):
        fields["recorded_at"] = from_micros(event.recorded_at).isoformat()
        fields["trust"] = str(Trust(event.trust))
    with suppress(*BAD_ROW_ERRORS):
        lineage = Lineage.decode(event.lineage)
        fields |= {"derived_from": lineage.derived_from, "saw": lineage.saw}
    with suppress(*BAD_ROW_ERRORS):
        fields |= {"payload_hash": event.payload_hash.hex(), "hash": event.hash.hex()}
    if event.body is None:
        return {**fields, "payload": None}
    if event.has_sound_body:
        return {**fields, "payload": json.loads(event.body)}
    return {**fields, "payload": None, "damaged": str(event.body)}


def _parsed_lines(path: Path) -> Iterator[ExportLine]:
    lines = ((f"{path}:{number}", line) for number, line in read_lines(path) if line.strip())
    count, (place, header) = 0, next(lines, (str(path), ""))
    if (expected := parse_header(place, header)) is None:
        raise InvalidInput(f"{place}: {NOT_AN_EXPORT}")
    for place, line in lines:
        try:
            entry = parse_line(place, line)
        except BAD_LINE_ERRORS as error:
            cause = f"it has no {error}" if isinstance(error, KeyError) else "it is malformed"
            raise InvalidInput(
                f"{place}: this is not an exported event ({cause}); {_SALVAGE}"
            ) from None
        count += 1
        yield entry
    if count != expected:
        raise InvalidInput(
            f"{path} holds {count} of its {expected} events; it is incomplete; {_SALVAGE}"
        )


def _checked_body(entry: ExportLine, head: Head) -> str | None:
    """The line's payload as it is stored, once the line is known to come next in the chain."""
    event = entry.event
    body = None if event.payload is None else to_json(event.payload)
    is_altered = body is not None and body_hash(body) != entry.payload_hash
    if event.seq != head.seq + 1:
        fault = f"expected event {head.seq + 1}, found {event.seq};"
    elif "damaged" in entry.fields:
        fault = f"event {event.seq} was damaged before it was exported;"
    elif is_altered or event.digest(head.hash, entry.payload_hash) != entry.hash:
        fault = (
            f"event {event.seq} was altered, if only in the order of its keys or the spelling of "
            "a value; use the file as it was written or,"
        )
    else:
        return body
    raise InvalidInput(f"{entry.place}: {fault} {_SALVAGE}")
