"""One event, as Claude Code gives it to a hook, with the text in it and where that came from."""

import json
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from evoca.base import secret_files
from evoca.base.credentials import redact
from evoca.base.decoding import as_text
from evoca.base.errors import InvalidInput
from evoca.base.limits import brief, check_name
from evoca.base.trust import Source
from evoca.exchange.importers import claude_code_rules as rules
from evoca.exchange.importers.fields import Fields, fields_of, is_set, listed, word_of

RESULTS = ("PostToolUse", "PostToolUseFailure")
SHOWN_CONTEXT = ("SessionStart", "UserPromptSubmit")
HANDLED = (*SHOWN_CONTEXT, "PreToolUse", *RESULTS, "Stop", "PreCompact", "SessionEnd")


UNSEEN = Source.document("history")
"""What a session read before the hook was there to see it."""


_ARGUMENT_LENGTH = 500

_EDIT_COPIES = {"originalFile", "structuredPatch", "oldString", "newString", "gitDiff"}
_LEFT_OUT = {"type", "mimeType", "media_type", "base64", *_EDIT_COPIES}
"""Labels, encoded media, and an edit's copies of the file and of its own arguments."""

_TAIL = 8_000_000
"""How many bytes are read from the end of a transcript."""


@dataclass(frozen=True, slots=True)
class Group:
    """Tools that are trusted together."""

    about: str
    tools: tuple[str, ...]
    suggested: bool


GROUPS = (
    Group(
        "the tools that read and edit local files",
        ("Edit", "Glob", "Grep", "LSP", "NotebookEdit", "Read", "Write"),
        suggested=True,
    ),
    Group(
        "the shell, except when it runs curl, wget, gh or the like",
        ("Bash", "BashOutput", "KillShell", "PowerShell"),
        suggested=True,
    ),
    Group(
        "Claude Code's own plans, questions, skills and subagents",
        (
            *("Agent", "AskUserQuestion", "CronCreate", "CronDelete", "CronList", "EnterPlanMode"),
            *("EnterWorktree", "ExitPlanMode", "ExitWorktree", "ListAgents", "ScheduleWakeup"),
            *("Skill", "Task", "TaskCreate", "TaskGet", "TaskList", "TaskOutput", "TaskStop"),
            *("TaskUpdate", "TodoWrite", "ToolSearch", "task-notification"),
        ),
        suggested=True,
    ),
    Group("the web, which anyone can write to", ("WebFetch", "WebSearch"), suggested=False),
)


@dataclass(frozen=True, slots=True)
class HookEvent:
    """The fields that Evoca reads. One that the event lacks is empty."""

    name: str
    session: str
    prompt_id: str = ""
    transcript: str = ""
    start: str = ""
    """How the session started: startup, resume, fork, clear or compact."""

    prompt: str = ""
    marks: Fields = field(default_factory=dict)
    """The prompt's other fields, which may say that no person typed it."""

    reply: str = ""
    tool: str = ""
    call_id: str = ""
    arguments: Mapping[str, Any] = field(default_factory=dict)
    result: object = None
    in_subagent: bool = False

    @classmethod
    def parse(cls, raw: bytes) -> Self:
        """The event in `raw`. Raises `InvalidInput`, naming what is wrong."""
        try:
            given = json.loads(raw)
        except (ValueError, RecursionError) as error:
            raise InvalidInput(f"the event on standard input is not JSON: {error}") from None
        if not isinstance(given, dict):
            raise InvalidInput(f"an event is a JSON object, not {brief(given)}")

        def text(name: str, *, needed: bool = False) -> str:
            value = given.get(name)
            if value is None and needed:
                raise InvalidInput(f"the event has no {name}")
            if value is not None and not isinstance(value, str):
                raise InvalidInput(f"the event's {name} must be a string, not {brief(value)}")
            return value or ""

        name, arguments = text("hook_event_name", needed=True), given.get("tool_input") or {}
        if name not in HANDLED:  # its fields may mean anything
            return cls(name, "")
        arguments = arguments if isinstance(arguments, dict) else {"input": arguments}
        result = given.get("error" if name == "PostToolUseFailure" else "tool_response")
        return cls(
            name,
            check_name(text("session_id", needed=True), "the event's session_id"),
            prompt_id=text("prompt_id"),
            transcript=text("transcript_path"),
            start=text("source") if name == "SessionStart" else "",
            prompt=text("prompt", needed=True) if name == "UserPromptSubmit" else "",
            marks=_marks(given) if name == "UserPromptSubmit" else {},
            reply=text("last_assistant_message"),
            tool=text("tool_name", needed="ToolUse" in name),
            call_id=text("tool_use_id"),
            arguments=arguments,
            result=_without_secret_files(result, arguments),
            in_subagent=bool(given.get("agent_id")),
        )


def origin_of(event: HookEvent) -> Source | None:
    """The source of what the event brings into the session, unless that is the user or nothing."""
    if event.name in RESULTS:
        return rules.fetched_by(event.tool, event.arguments.get("command")) or Source.tool(
            event.tool
        )
    # Of a prompt's parts, the last is the one that may have come from furthest away.
    origins = (origin for origin, _ in reversed(prompt_parts(event)) if origin)
    return next(origins, UNSEEN if event.start == "fork" else None)


def prompt_parts(event: HookEvent) -> list[tuple[Source | None, str]]:
    """Each part of the event's prompt, with its origin unless that is the user."""
    # Claude Code expands another server's prompt into text that no hook is shown.
    parts = rules.split_prompt(event.prompt, event.marks)
    return [(origin or rules.prompted_by(text), text) for origin, text in parts]


def is_by_hand(event: HookEvent) -> bool:
    """Whether the person chose a prompt's words. The model writes the suggestions they accept."""
    is_suggested = word_of(event.marks.get("promptsource")) == "suggestion_accepted"
    return not event.in_subagent and not is_suggested


def is_ours(event: HookEvent) -> bool:
    """Whether the tool's name says that it is Evoca's. This never raises a result's trust."""
    return event.tool.startswith("mcp__") and "evoca" in event.tool.rpartition("__")[0].lower()


def result_text(result: object) -> str:
    """The text in a result of any shape. That of an MCP tool comes out unchanged."""
    return "\n".join(filter(None, _strings(result)))


def is_only_text(result: object) -> bool:
    """Whether `result_text` gives all that there is in a result."""
    match result:
        case list(blocks):
            return all(map(is_only_text, blocks))
        case {"type": "text", "text": str(), **rest}:
            return not rest
    return isinstance(result, str)


def arguments_text(arguments: Mapping[str, object]) -> str:
    """The arguments as a JSON object, with each long value cut, and none of a secret file's."""
    kept = {}
    for name, value in secret_files.arguments_to_record(arguments).items():
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        kept[name] = excerpt(text, _ARGUMENT_LENGTH) if len(text) > _ARGUMENT_LENGTH else value
    return json.dumps(kept, ensure_ascii=False)


def excerpt(text: str, length: int) -> str:
    """The two ends of a long text, since a command says how it went in its last lines."""
    if len(text) > length:
        text = redact(text, set())  # the gate would not know half a credential
    if len(text) <= length:
        return text
    half = length // 2
    return f"{text[:half]}\n[{len(text) - 2 * half:,} characters left out]\n{text[-half:]}"


def replies_since(path: str, prompt_id: str) -> list[str]:
    """Each text of Claude's since that prompt, in order; none if the file cannot be read.

    The format is Claude Code's own, and its last line may be half written, so a line that is not
    understood is passed over.
    """
    tail = _read_tail(Path(path)) if prompt_id else ""
    start = tail.find(json.dumps(prompt_id))
    if start < 0:
        return []
    replies: list[str] = []
    current = None
    for entry in map(_parse_line, tail[tail.rfind("\n", 0, start) + 1 :].split("\n")):
        if entry.get("type") == "user":
            current = entry.get("promptid", current)
            # A fork copies its history under the id of its own first prompt.
            if current == prompt_id and "permissionmode" in entry:
                replies.clear()
        elif rules.is_reply(entry) and current == prompt_id:
            replies += _reply_texts(entry)
    return replies


def _without_secret_files(result: object, arguments: Mapping[str, Any]) -> object:
    text = result_text(result)
    kept = secret_files.result_to_record(text, secret_files.file_shown_by(arguments))
    return result if kept == text else kept


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from _strings(item)
    elif isinstance(value, dict):
        is_media = "mimeType" in value or "media_type" in value
        for name, item in value.items():
            if name not in _LEFT_OUT and not (is_media and name in ("data", "blob")):
                yield from _strings(item)


def _read_tail(path: Path) -> str:
    try:
        if not path.is_file():
            return ""
        with path.open("rb") as file:
            file.seek(max(file.seek(0, os.SEEK_END) - _TAIL, 0))
            return as_text(file, "replace").read()
    except (OSError, UnicodeError):
        return ""


def _parse_line(line: str) -> Fields:
    try:
        entry = fields_of(json.loads(line))
    except (ValueError, RecursionError):
        return {}
    return {} if is_set(entry.get("issidechain")) else entry


def _reply_texts(entry: Fields) -> list[str]:
    blocks = listed(fields_of(entry.get("message")).get("content"))
    return [text for block in blocks if isinstance(text := fields_of(block).get("text"), str)]


def _marks(given: Mapping[str, Any]) -> Fields:
    """An event may give as `source` what a transcript's line gives as `promptSource`."""
    return fields_of({"promptsource": given.get("source")}) | fields_of(given)
