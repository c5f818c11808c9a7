"""Read every file once before anything is stored, and give each turn its session and key.

A turn with no id is known by a hash of what it says, who said it, when and in which session, with a
count of the identical turns before it in the file. A longer or mended copy gives the old turns the
same keys, while a turn that was said twice gets two.

A message from ChatGPT, Claude or Claude Code is known by its id. Turns with neither session nor
time cannot be told from another chat's, so `session_for` judges their file by its opening.
"""

import hashlib
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path
from unicodedata import normalize

from evoca.base import secret_files
from evoca.base.clock import to_micros
from evoca.base.errors import InvalidInput
from evoca.base.limits import brief
from evoca.base.trust import Source, Trust
from evoca.core.gate.records import Write
from evoca.core.ledger.transaction import Snapshot
from evoca.exchange.importers.formats import read_items
from evoca.exchange.importers.inputs import InputFile, Options
from evoca.exchange.importers.items import (
    ImportedTurn,
    ImportProblem,
    SkillFile,
    Skip,
)
from evoca.kinds.episodes import TURN_ADDED, ToolCall, Turn, turn_seqs
from evoca.sessions.messages.anthropic import tool_input

SAMPLE = 50
"""How many of a file's first turns tell a copy from another chat."""


PROBLEMS_SHOWN = 10


@dataclass(slots=True)
class CheckedFile:
    """What one file holds."""

    document: InputFile
    format: str
    records: int = 0
    users: set[str] = field(default_factory=set)
    faults: list[ImportProblem] = field(default_factory=list)
    """The problems that keep the whole file out."""

    sample: list[ImportedTurn] = field(default_factory=list)
    """The first few turns that name no session."""


def check(document: InputFile, format: str, options: Options) -> CheckedFile:
    """Read the file through, or as far as its first few faults."""
    checked = CheckedFile(document, format)
    for item in read_items(document, format, options):
        if isinstance(item, ImportProblem):
            checked.faults += [item] if item.fatal else []
            if len(checked.faults) == PROBLEMS_SHOWN:
                break
        elif not isinstance(item, Skip):
            checked.records += 1
            if not isinstance(item, SkillFile) and item.user:
                checked.users.add(item.user)
            if isinstance(item, ImportedTurn) and not item.session and len(checked.sample) < SAMPLE:
                checked.sample.append(item)
    return checked


def owner_of(files: Iterable[CheckedFile], path: Path, scope: str, user: str | None) -> str | None:
    """Whose records to take: `user`'s, or else the scope's namesake's. Raises `InvalidInput`."""
    users = sorted({name for file in files for name in file.users})
    if user is None and len(users) < 2:
        return None
    if (user or scope) in users:
        return user or scope
    listed = ", ".join(map(brief, users[:PROBLEMS_SHOWN]))
    listed += ", …" if len(users) > PROBLEMS_SHOWN else ""
    if user is not None:
        raise InvalidInput(
            f"{path} has nothing of the user {brief(user)}; it names {listed or 'none'}"
        )
    raise InvalidInput(
        f"{path} holds the memories of {len(users):,} users ({listed}), and a scope is for one. "
        "Import it once for each, into a scope with that user's name or with --user"
    )


class TurnWriter:
    """Takes one file's turns in order. `session` is for those that name none."""

    def __init__(self, session: str, source: Source | None = None) -> None:
        self._session, self._source = session, source
        self._seen: dict[int, int] = {}
        self._secret_files: dict[tuple[str | None, str | None], str | None] = {}

    def write(self, entry: ImportedTurn) -> Write:
        """The write that adds the turn."""
        write = self._without_secret_files(entry).write(
            entry.session or self._session,
            source=entry.source or entry.turn.share_of(self._source),
            at=entry.at,
            key=entry.key or self._key(entry),
            metadata=entry.metadata,
            carries=entry.carries,
        )
        return capped_write(write, self._source)

    def _without_secret_files(self, entry: ImportedTurn) -> Turn:
        """The turn, less what it wrote to such a file or read from one. Its key is of the whole."""
        turn = entry.turn
        if turn.role == "tool":
            file = self._secret_files.get((entry.session, turn.answers))
            text = secret_files.result_to_record(turn.text, file)
            return turn if text == turn.text else replace(turn, text=text, parts=None)
        calls, inputs = [], {}
        for call in turn.calls:
            given = tool_input(call.arguments)
            self._secret_files[entry.session, call.id] = secret_files.file_shown_by(given)
            if (kept := secret_files.arguments_to_record(given)) != given:
                call = ToolCall(call.id, call.name, json.dumps(kept, ensure_ascii=False))
                inputs[call.id] = {"input": kept}
            calls.append(call)
        if not inputs:
            return turn
        parts = turn.parts and [part | inputs.get(str(part.get("id")), {}) for part in turn.parts]
        return replace(turn, calls=tuple(calls), parts=parts, item=None)

    def _key(self, entry: ImportedTurn) -> str:
        turn = entry.turn
        speaker = turn.speaker and normalize("NFC", turn.speaker)
        text = normalize("NFC", turn.text)
        fields = (
            # A dated turn is the same turn in whichever file it comes.
            entry.session or (None if entry.at else self._session),
            entry.at and to_micros(entry.at),
            entry.metadata.get("id"),
            (turn.role, speaker, text, turn.answers, [call.id for call in turn.calls]),
        )
        hashed = hashlib.blake2b(json.dumps(fields).encode(), digest_size=11)
        identity = int.from_bytes(hashed.digest())
        self._seen[identity] = repeats = self._seen.get(identity, 0) + 1
        return f"import:{identity:x}:{repeats}"


def capped_write(write: Write, source: Source | None) -> Write:
    """`write`, kept untrusted if the caller says that its whole file came from outside."""
    outside = source is not None and source.kind in ("web", "document")
    return replace(write, ceiling=Trust.UNTRUSTED) if outside else write


def session_for(
    snapshot: Snapshot, sample: Sequence[ImportedTurn], taken: dict[str, set[str]]
) -> str:
    """The session for turns that name none: an earlier import's, if this file is a copy of it.

    Two different chats may both hold an "ok", so a copy must share more than half of its opening.
    `taken` holds the openings of this import's other files, which are not stored yet.
    """
    opening = {write.key or "" for write in map(TurnWriter("").write, sample)}
    for number in count(1):
        session = f"import-{number}"
        if session in taken:
            size, shared = len(taken[session]), len(taken[session] & opening)
        else:
            size = len(turn_seqs(snapshot, session))
            writes = map(TurnWriter(session).write, sample if size else ())
            ids = [snapshot.new_id(TURN_ADDED, write.key) for write in writes]
            shared = len(snapshot.events_by_id(ids))
        if not size or 2 * shared > min(size, len(sample)):
            break
    taken.setdefault(session, set()).update(opening)
    return session
