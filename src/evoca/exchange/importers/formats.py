"""The formats by name, how to tell a file's format, and which files of a folder to read.

An export, a Claude Code project, a workspace and a skill each lie beside files that came from
outside: uploads, saved tool results, downloads. Those must not be taken for the user's own notes.
"""

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from itertools import islice
from pathlib import PurePosixPath
from typing import TypeAlias

from evoca.base.errors import InvalidInput
from evoca.base.limits import MAX_PAYLOAD
from evoca.exchange.files.intents import parse_intents
from evoca.exchange.importers.chatgpt import read_chatgpt
from evoca.exchange.importers.claude import is_memory, read_claude
from evoca.exchange.importers.claude_code import read_claude_code
from evoca.exchange.importers.fields import Fields, fields_of, word_of
from evoca.exchange.importers.inputs import IN_EXPORT, MARKDOWN, InputFile, Options
from evoca.exchange.importers.items import ImportedRecord, ImportProblem, Item, SkillFile, Skip
from evoca.exchange.importers.json_records import JsonRecord, read_records
from evoca.exchange.importers.mem0 import read_mem0
from evoca.exchange.importers.messages import is_conversation, is_response_item, read_messages
from evoca.exchange.importers.notes import read_note, read_openclaw_note
from evoca.exchange.importers.transcript import read_transcript
from evoca.kinds.skills.folders import read_skill
from evoca.language.triggers import Trigger

JSON = (".json", ".jsonl", ".ndjson")
OPENCLAW_MEMORY = ("MEMORY.md", "USER.md", "DREAMS.md", "memory")

_SAMPLE = 50
_JSON = re.compile(r'\{|\[\s*[\[\]{"]')
_MARKDOWN = re.compile(r"---[ \t]*\n|#{1,6} ")
_BOOKKEEPING = ("file-history-snapshot", "queue-operation")
_TURN = ("text", "content", "message", "role", "toolcalls")
_NATIVE = ("text", "message", "key", "session", "sessionid", "conversation", "conversationid")

_CONVERSATIONS = re.compile(r"conversations.*\.json", re.I)
_ALIKE = ({"transcript", "messages"}, {"notes", "openclaw"})
_UNKNOWN = Skip("a file in no format that is read")
_IN_PROJECT = Skip("a file that Claude Code keeps beside its transcripts")

_Verdict: TypeAlias = str | Skip | ImportProblem


def choose(
    found: InputFile | list[InputFile], format: str | None
) -> Iterator[tuple[InputFile, str] | Skip | ImportProblem]:
    """Each file with its format, or why it is left. With a `format`, no other is read."""
    if isinstance(found, InputFile):
        if (name := format or detect(found)) is None:
            raise InvalidInput(
                f"{found.path}: cannot tell what format this is. If it is one of "
                f"{', '.join(FORMATS)}, name it with --format"
            )
        yield found, name
        return
    layout = _Layout(found, format)
    for document in found:
        verdict = layout.verdict(document)
        if not isinstance(verdict, str):
            yield verdict
        elif format is not None and {format, verdict} in _ALIKE:
            yield document, format
        elif format in (None, verdict, "openclaw"):
            yield document, verdict
        else:
            yield Skip("a file in another format than the one named")


def detect(document: InputFile, *, named: bool = True) -> str | None:
    """The name of the format, if it is one of ours. Raises `InvalidInput` for a broken file.

    A `.json` file that the caller has not `named` needs more than a text to pass for a transcript.
    """
    if document.name.name.lower() == "skill.md":
        return "skills"
    if document.suffix in MARKDOWN:
        return "openclaw" if _is_agents_memory(document) else "notes"
    opening = next(document.pieces(), "").lstrip("\ufeff \t\n")
    if not opening and document.suffix == ".json":
        raise InvalidInput(f"{document.path}: the file is empty")
    if _JSON.match(opening) or document.suffix in JSON or not opening:
        return _detect_json(document, named or document.suffix != ".json")
    return "notes" if _MARKDOWN.match(opening) else None


def read_items(document: InputFile, format: str, options: Options) -> Iterator[Item]:
    """All that `document` holds. A fault that stops the reader is its last item."""
    try:
        yield from FORMATS[format](document, options)
    except InvalidInput as error:
        yield ImportProblem(str(error), fatal=True)


def _is_agents_memory(document: InputFile) -> bool:
    """Whether a note lies in an OpenClaw workspace, of which only a part is being imported."""
    path = document.path.absolute()
    tops = (top for top in (path, *path.parents) if top.name in OPENCLAW_MEMORY)
    return not document.zipped and any(top.with_name("SOUL.md").is_file() for top in tops)


def _detect_json(document: InputFile, is_expected: bool) -> str | None:
    """The first record that fits one format alone decides. A plain turn fits two."""
    turns, problem, is_empty = None, None, True
    for record in islice(read_records(document), _SAMPLE):
        is_empty = False
        if isinstance(record, ImportProblem):
            problem = problem or record
            continue
        fields = fields_of(record.value)
        if "evoca" in fields and "events" in fields:
            raise InvalidInput(f"{document.path} is an Evoca export; load it with `evoca restore`")
        if format := _detect_record(record, fields):
            return format
        is_spoken = is_expected or not fields.keys().isdisjoint(("role", "speaker", "session"))
        if turns is None and is_spoken and not fields.keys().isdisjoint(_TURN):
            is_message = "role" in fields and fields.keys().isdisjoint(_NATIVE)
            turns = "messages" if is_message and record.array is not None else "transcript"
    if problem and not turns:
        raise InvalidInput(problem.message)
    return "transcript" if is_empty and is_expected else turns


def _detect_record(record: JsonRecord, fields: Fields) -> str | None:
    type = word_of(fields.get("type"))
    if "chatmessages" in fields or is_memory(fields):
        return "claude"
    if isinstance(fields.get("mapping"), dict) and "text" not in fields:
        return "chatgpt"
    has_message = type in ("user", "assistant") and isinstance(fields.get("message"), dict)
    if has_message or type in _BOOKKEEPING or "leafuuid" in fields or "issidechain" in fields:
        return "claude-code"
    if record.document.name.name.lower() == "intents.json" or record.wrapper == "intents":
        return "intents"
    if record.wrapper == "memories" or (record.wrapper == "relations" and "relationship" in fields):
        return "mem0"
    if "text" in fields or "content" in fields:  # a turn may have any other field
        return None
    if "then" in fields and "role" not in fields:
        return "intents"
    stored = fields | fields_of(fields.get("payload"))
    if isinstance(fields.get("memory"), str) or {"data", "hash"} <= stored.keys():
        return "mem0"
    return "messages" if is_response_item(fields) or is_conversation(record.value) else None


def _read_skill(document: InputFile, options: Options) -> Iterator[Item]:
    if document.zipped:
        yield ImportProblem(
            f"{document.path}: skills are read from a folder; unzip the archive first"
        )
    else:
        yield SkillFile(document.path, read_skill(document.path).name)


def _read_intents(document: InputFile, options: Options) -> Iterator[Item]:
    for entry in parse_intents(document.text(MAX_PAYLOAD), document.path, options.date_order):
        if entry.ended:
            yield Skip("an intent that has ended")
            continue
        write = entry.write(options.now, options.source)
        trigger = Trigger.of(write.data["trigger"])
        # It would fall due at once, and an import fires no intent.
        is_past = trigger.on_time and trigger.at and not trigger.every and trigger.at < options.now
        yield Skip("an intent whose time has passed") if is_past else ImportedRecord(write)


class _Layout:
    """The folders that belong to a program."""

    def __init__(self, documents: list[InputFile], format: str | None) -> None:
        self._format = format
        self._detected: dict[PurePosixPath, _Verdict] = {}
        self._exports: set[PurePosixPath] = set()
        self._projects: set[PurePosixPath] = set()
        self._skills = {d.name.parent for d in documents if d.name.name.lower() == "skill.md"}
        self._workspaces = _workspaces(documents)
        for document in documents:
            if document.unread or format in ("notes", "openclaw"):
                continue
            if _CONVERSATIONS.fullmatch(document.name.name):
                # Even a broken one, or one that is not understood, marks its folder as an export.
                verdict = self._detect(document)
                if not isinstance(verdict, str) or verdict in ("chatgpt", "claude"):
                    self._exports.add(document.name.parent)
            elif document.suffix == ".jsonl" and self._detect(document) == "claude-code":
                self._projects.add(document.name.parent)

    def verdict(self, document: InputFile) -> _Verdict:
        """The format to read `document` in, or why it is left."""
        name = document.name
        if document.unread:
            return Skip(document.unread)
        if self._format == "notes":
            return "notes" if document.suffix in (*MARKDOWN, ".txt") else _UNKNOWN
        if inner := _below(name, self._exports):
            return self._in_export(document, inner)
        if (inner := _below(name, self._skills)) and str(inner).lower() != "skill.md":
            return Skip("a file beside a SKILL.md")
        if inner := _below(name, self._workspaces):
            return self._in_workspace(document, inner)
        if inner := _below(name, self._projects):
            if "tool-results" in inner.parts or document.suffix in MARKDOWN:
                return _IN_PROJECT
            if len(inner.parts) > 1 and self._detect(document) != "claude-code":
                return _IN_PROJECT
        if document.suffix == ".zip":
            return Skip("an archive, which is read only if you name it")
        return self._detect(document)

    def _in_export(self, document: InputFile, inner: PurePosixPath) -> _Verdict:
        if _CONVERSATIONS.fullmatch(str(inner)):
            return self._detect(document)
        is_memory = str(inner).lower() == "memories.json" and self._detect(document) == "claude"
        return "claude" if is_memory else Skip(IN_EXPORT)

    def _in_workspace(self, document: InputFile, inner: PurePosixPath) -> _Verdict:
        top = inner.parts[0].lower()
        if top in map(str.lower, OPENCLAW_MEMORY) and document.suffix in MARKDOWN:
            return "openclaw"
        if inner.name.lower() == ("skill.md" if top == "skills" else "intents.json"):
            return self._detect(document)
        return Skip("a file of the workspace that is not its memory")

    def _detect(self, document: InputFile) -> _Verdict:
        if document.name not in self._detected:
            try:
                is_read = document.suffix in (*MARKDOWN, *JSON)
                format = is_read and detect(document, named=self._format is not None)
                self._detected[document.name] = format or _UNKNOWN
            except InvalidInput as error:
                self._detected[document.name] = ImportProblem(str(error))
        return self._detected[document.name]


def _workspaces(documents: list[InputFile]) -> set[PurePosixPath]:
    """Folders laid out as OpenClaw's: its persona, or a long-term memory beside daily notes."""
    names = {document.name for document in documents}
    daily = {folder.parent for name in names for folder in name.parents if folder.name == "memory"}
    return {
        name.parent
        for name in names
        if name.name == "SOUL.md"
        or (name.name in ("MEMORY.md", "USER.md", "DREAMS.md") and name.parent in daily)
        or (name.name == "MEMORY.md" and name.with_name("USER.md") in names)
    }


def _below(name: PurePosixPath, folders: Collection[PurePosixPath]) -> PurePosixPath | None:
    """`name` from the outermost of `folders` that holds it, if one does."""
    top = next((folder for folder in reversed(name.parents) if folder in folders), None)
    return None if top is None else name.relative_to(top)


FORMATS: Mapping[str, Callable[[InputFile, Options], Iterator[Item]]] = {
    "transcript": read_transcript,
    "messages": read_messages,
    "chatgpt": read_chatgpt,
    "claude": read_claude,
    "claude-code": read_claude_code,
    "mem0": read_mem0,
    "notes": read_note,
    "openclaw": read_openclaw_note,
    "skills": _read_skill,
    "intents": _read_intents,
}
