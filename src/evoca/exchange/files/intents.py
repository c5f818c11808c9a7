"""The file `intents.json`: write it, read one that a person typed, and take in their changes."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from evoca.base.clock import DateOrder, parse_date, to_time
from evoca.base.errors import InvalidInput
from evoca.base.limits import brief, check_content, check_metadata
from evoca.base.trust import Source
from evoca.core.gate.records import Write
from evoca.core.ledger.transaction import Snapshot
from evoca.exchange.files.front_matter import plain_key
from evoca.exchange.files.intake import NOT_TAKEN, EditedFile, Intake, Leftover, Leftovers
from evoca.exchange.files.items import digest
from evoca.exchange.files.pages import STAMP_KEY, TreeFile, blank_stamp, with_revision
from evoca.kinds.intents import states, writes
from evoca.kinds.intents.states import Intent
from evoca.language.triggers import Trigger, in_words

# Each field, then its other names.
_CONDITIONS = {
    "when": "when trigger condition if cuando",
    "mentions": "mentions mention keywords keyword",
    "sender": "sender senders from",
    "event": "event",
    "at": "at due dueat duedate date time remindat",
    "every": "every repeat recurrence cron",
    "expires": "expires expiresat expiry until",
    "timezone": "timezone tz zone",
    "standing": "standing",
    "cooldown": "cooldown",
    "by_meaning": "bymeaning",
}
_NAMES = {
    **_CONDITIONS,
    "then": "then action do text task reminder intent entonces",
    "id": "id",
    "status": "status state done completed",
    "added": "added addedat created createdat",
    # What a sync writes for the reader. A file cannot choose its own origin.
    "": "ended source trust",
}
_FIELDS = {alias: field for field, names in _NAMES.items() for alias in names.split()}
_YES, _NO = ("true", "yes", "1"), ("false", "no", "0")
_ENDINGS = {
    **dict.fromkeys(("done", "completed", "complete", "finished", *_YES), "done"),
    **dict.fromkeys(("cancelled", "canceled"), "cancelled"),
    "expired": "expired",
}
_OPEN = ("waiting", "due", "snoozed", "pending", "active", "open", "todo", *_NO)

INTENTS = "intents.json"
ENDED = ("done", "cancelled", "expired")


@dataclass(frozen=True, slots=True)
class IntentEntry:
    """One intent as a file gives it."""

    place: str
    """The file and the entry's number, to start a message with."""

    then: str
    conditions: Mapping[str, Any]
    """Arguments of `Intents.add`."""

    id: str | None
    ended: str | None
    """`done`, `cancelled` or `expired`, if the file says so."""

    added: datetime | None
    metadata: Mapping[str, Any]
    """The fields that have no meaning here."""

    @property
    def fingerprint(self) -> str:
        """The same for the same intent, whatever its place, spelling of keys or dates, or day."""
        return digest(ascii((self.then, sorted((k, str(v)) for k, v in self.conditions.items()))))

    def write(self, now: datetime, source: Source | None = None) -> Write:
        """The write that adds it, with a key. Raises `InvalidInput`, naming the entry.

        Times in words count from when the file says that it was added, or else from `now`.
        """
        key = f"intents.json/{source.kind if source else 'user'}/{self.fingerprint}"
        try:
            write = writes.intent_write(
                self.then, self.added or now, source=source, key=key, **self.conditions
            )
        except InvalidInput as error:
            raise InvalidInput(f"{self.place}: {error}") from None
        return replace(write, metadata=self.metadata)


def parse_intents(text: str, path: Path, order: DateOrder | None = None) -> list[IntentEntry]:
    """Each intent in the text of `path`. Raises `InvalidInput`, naming the place and the cause."""
    entries, problems = [], []
    for number, given in enumerate(listed_in(text, path), 1):
        place = f"{path}: intent {number}"
        try:
            entries.append(read_entry(given, place, order))
        except InvalidInput as error:
            problems.append(f"{place}: {error}")
    if problems:
        raise InvalidInput("\n".join(problems))
    return entries


def listed_in(text: str, path: Path) -> list[Any]:
    """The entries of a file, unchecked. Raises `InvalidInput`."""
    try:
        given = json.loads(text, strict=False) if text.strip() else []
    except json.JSONDecodeError as error:
        raise InvalidInput(
            f"{path}:{error.lineno}: this is not JSON ({error.msg}, column {error.colno})"
        ) from None
    except (RecursionError, ValueError):
        raise InvalidInput(f"{path}: it is nested too deeply, or has a number too long") from None
    if isinstance(given, dict):
        given = next((v for key, v in given.items() if plain_key(key) == "intents"), [given])
    if not isinstance(given, list):
        raise InvalidInput(f'{path}: intents are a list, such as [{{"when": "…", "then": "…"}}]')
    return given


def read_entry(given: object, place: str, order: DateOrder | None) -> IntentEntry:
    """One entry, checked. Raises `InvalidInput`, whose message leaves `place` to the caller."""
    if not isinstance(given, dict):
        raise InvalidInput(f'an intent is an object with a "when" and a "then", not {brief(given)}')
    fields, others = _fields(given)
    if "then" not in fields:
        raise InvalidInput('it has no "then", which says what to do')
    status = str(fields.get("status", "waiting")).strip().lower()
    if status not in _ENDINGS and status not in _OPEN:
        raise InvalidInput(f"status is waiting, done or cancelled, not {brief(fields['status'])}")
    conditions = {k: _condition(k, v, order) for k, v in fields.items() if k in _CONDITIONS}
    if isinstance(conditions.get("when"), datetime) and "at" not in conditions:
        conditions["at"] = conditions.pop("when")
    return IntentEntry(
        place,
        check_content(fields["then"], "then", limit=writes.MAX_THEN).strip(),
        conditions,
        str(fields["id"]) if "id" in fields else None,
        _ENDINGS.get(status),
        to_time(parse_date(str(fields["added"]), order)) if "added" in fields else None,
        check_metadata(others),
    )


def take_intents(intake: Intake, file: EditedFile) -> Leftovers:
    """Take in each entry on its own, and return those that were not. Raises if it is not JSON."""
    with intake.access.read() as snapshot:
        intents, now = {each.id: each for each in all_intents(snapshot)}, snapshot.now
    leftovers = Leftovers()
    for given in listed_in(file.text, file.place):
        try:
            id = given.get("id") if isinstance(given, dict) else None
            if isinstance(id, str) and intake.any_withdrawn([id]):
                intake.base(file, id)
                continue
            entry = read_entry(given, "", intake.order)
            if entry.id in intents:
                # Our own entry names its zone, unless that is UTC.
                _take_edited(
                    intake, file, given, entry, intents[entry.id or ""], now.astimezone(UTC)
                )
            elif not (entry.id and _was_ours(intake, file, given, entry)):
                _take_new(intake, file, entry, list(intents.values()), now)
        except NOT_TAKEN as error:
            leftovers.parts.append(Leftover.of(_dumped(given).rstrip(), error))
    return leftovers


def intents_page(snapshot: Snapshot) -> TreeFile:
    """The file `intents.json`, oldest intent first."""
    intents = all_intents(snapshot)
    content = {"intents": list(map(entry_of, intents)), STAMP_KEY: blank_stamp(snapshot, "intents")}
    return TreeFile(INTENTS, with_revision(_dumped(content)), tuple(each.id for each in intents))


def all_intents(snapshot: Snapshot) -> list[Intent]:
    """The intents in effect, ended ones included, oldest first."""
    return sorted(states.load(snapshot, states.select(snapshot)), key=lambda each: each.added_at)


def entry_of(intent: Intent) -> dict[str, Any]:
    """An intent as the file lists it. Falling due does not change that; only a decision does."""
    return {
        "id": intent.id,
        "then": intent.then,
        **_conditions(intent.trigger),
        "status": intent.status if intent.status in ENDED else "open",
        # It tells a status that the store gave from one that a person typed.
        **({"ended": True} if intent.status in ENDED else {}),
        "added": intent.added_at.isoformat(timespec="seconds"),
        "source": str(intent.source),
        "trust": str(intent.trust),
    }


def with_entries(text: str, entries: Sequence[str]) -> str:
    """The file's `text` with these entries: each in place of the one with its id, or last."""
    content = json.loads(text)
    places = {entry["id"]: place for place, entry in enumerate(content["intents"])}
    for entry in map(json.loads, entries):
        place = places.pop(str(entry.get("id")), None) if isinstance(entry, dict) else None
        if place is None:
            content["intents"].append(entry)
        else:
            content["intents"][place] = entry
    return _dumped(content)


def _fields(given: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The values under our names, and the rest. The conditions may be an object of their own."""
    pairs: list[tuple[str, Any]] = []
    for key, value in given.items():
        is_group = _FIELDS.get(plain_key(key)) == "when" and isinstance(value, dict)
        pairs += value.items() if is_group else [(key, value)]
    fields: dict[str, Any] = {}
    others: dict[str, Any] = {}
    for key, value in sorted(pairs, key=lambda pair: plain_key(pair[0]) not in _NAMES):
        field = _FIELDS.get(plain_key(key))
        if field == "" or value in (None, "", []):
            continue
        if field and field not in fields:
            fields[field] = value
        else:
            others[key] = value
    return fields, others


def _condition(name: str, value: Any, order: DateOrder | None) -> Any:
    """A value as `Intents.add` takes it, in one spelling. What is wrong is left for that to say."""
    if name in ("when", "at", "expires") and any(map(str.isdigit, str(value))):
        with suppress(InvalidInput):
            return parse_date(str(value), order)
    if name in ("standing", "by_meaning") and str(value).lower() in (*_YES, *_NO):
        return str(value).lower() in _YES
    if name in ("cooldown", "every") and type(value) in (int, float) and 0 <= value < 1e10:
        return timedelta(seconds=value)
    if name in ("mentions", "sender") and isinstance(value, str):
        return [value.strip()]
    return value.strip() if isinstance(value, str) else value


def _was_ours(intake: Intake, file: EditedFile, given: Any, entry: IntentEntry) -> bool:
    """Whether its id is that of an intent which is no longer in effect. An edit is then kept."""
    with intake.access.read() as snapshot:
        event = snapshot.event(entry.id or "")
    if event is None or event.type != writes.ADDED:
        return False
    base = intake.base(file, event.id)
    if base and base.data["then"].strip() != entry.then:
        intake.conflict(file, _dumped(given), base.id)
    return True


def _take_new(
    intake: Intake, file: EditedFile, entry: IntentEntry, intents: list[Intent], now: datetime
) -> None:
    if entry.ended:
        raise InvalidInput(f"this intent is new, but already {entry.ended}; open it, or delete it")
    identity = ("intent", entry.fingerprint)
    # The same words again are a new request once the first has ended.
    ended = [each.id for each in intents if each.then == entry.then and each.status in ENDED]
    occasion = ended[-1] if ended and intake.is_recent(file) else ""
    write = writes.intent_write(entry.then, entry.added or now, **entry.conditions)
    intake.take(file, identity, [replace(write, metadata=entry.metadata)], occasion)


def _take_edited(
    intake: Intake, file: EditedFile, given: Any, entry: IntentEntry, intent: Intent, now: datetime
) -> None:
    was = read_entry(entry_of(intent), "", None)
    same_trigger = not entry.conditions or _triggers(entry) == _triggers(was)
    identity = (intent.id, entry.fingerprint, entry.ended)
    if same_trigger and entry.then == was.then:
        if given.get("ended") and was.ended and not entry.ended:
            raise InvalidInput("an intent that has ended cannot be opened again; add a new one")
        if entry.ended and not (was.ended or given.get("ended")):
            end = writes.done_write if entry.ended == "done" else writes.cancel_write
            occasion = f"{intent.due_at}" if intake.is_recent(file) and intent.due_at else ""
            intake.take(file, identity, [end(intent.id)], occasion)
    elif was.ended or entry.ended:
        if not (intake.was_withdrawn(file, identity) or intake.earlier(identity)):
            intake.conflict(file, _dumped(given), intent.id)
    else:
        trigger = intent.trigger
        if not same_trigger:
            old, trigger = trigger, writes.build_trigger(now, **entry.conditions)
            if entry.conditions.get("mentions") == was.conditions.get("mentions", ()):
                # The file cannot tell one phrase from two that must both be there.
                trigger = replace(trigger, mentions=old.mentions, language=old.language)
        data = {"then": entry.then, "trigger": trigger.data()}
        new = Write(writes.ADDED, data, metadata=entry.metadata, derived_from=(intent.id,))
        intake.take(file, identity, [writes.cancel_write(intent.id), new])


def _triggers(entry: IntentEntry) -> dict[str, Any]:
    """Its conditions, with times that compare equal however they are spelt."""
    return {
        name: to_time(value) if isinstance(value, datetime) else value
        for name, value in entry.conditions.items()
    }


def _conditions(trigger: Trigger) -> dict[str, Any]:
    every = trigger.every
    conditions = {
        "mentions": [" and ".join(phrases) for phrases in trigger.mentions],
        "by_meaning": trigger.similarity,
        "sender": list(trigger.senders),
        "event": trigger.event,
        "at": trigger.at and trigger.at.isoformat(timespec="seconds"),
        "every": every and (every.cron or str(every).removeprefix("every ")),
        "expires": trigger.expires and trigger.expires.isoformat(timespec="seconds"),
        "timezone": trigger.timezone != "UTC" and trigger.timezone,
        "standing": trigger.standing and not every,
        "cooldown": trigger.cooldown and in_words(trigger.cooldown),
    }
    return {name: value for name, value in conditions.items() if value}


def _dumped(content: object) -> str:
    text = json.dumps(content, indent=2, ensure_ascii=False)
    return f"{text}\n".encode("utf-8", "backslashreplace").decode()
