"""Read a Claude Code transcript, in which much that has the user's role is not the user's."""

import re
from collections.abc import Iterator

from evoca.errors import InvalidInput
from evoca.importers.claude_code_rules import fetched_by, is_reply, prompted_by
from evoca.importers.fields import (
    Fields,
    fields_of,
    is_set,
    listed,
    name_of,
    text_of,
    time_of,
    word_of,
)
from evoca.importers.inputs import Document
from evoca.importers.items import Item, Options, Problem
from evoca.importers.records import read_records
from evoca.importers.threads import UNREAD, Thread
from evoca.kinds.turns import UNNAMED_TOOL
from evoca.limits import brief
from evoca.trust import Source

_PROGRAM = Source.tool("claude-code")
"""The origin of what the program put before the model, where no tool is named."""

_SUBAGENT = Source.tool("subagent")
"""The origin of a subagent's report. What it had read is in a conversation that is left out."""

_SUBAGENT_TOOLS = ("Agent", "Task", "TaskOutput")
_BOOKKEEPING = "Claude Code's own bookkeeping"
_ADDED = "text that Claude Code added for the model"
_SUMMARY = "This session is being continued from a previous conversation"
_NOTICES = ("[Request interrupted by user", "Caveat: The messages below", "<local-command-caveat>")
_COMMAND = re.compile(r"<command-(name|args)>([^<]*)")
_OPENS_WITH_TAG = re.compile(r"<([a-z]+(?:[-_][a-z]+)+)[\s>]")
# These are set beside what the user typed. Any other tag at the start marks a whole message.
_ASIDE = re.compile(r"<(/?)(?:system-reminder|ide_[a-z_]+)>")
_SHELL = Source.tool("Bash")
_SENDERS = {"bash-stdout": _SHELL, "bash-stderr": _SHELL, "task-notification": _SUBAGENT}
_OWN = ("system-reminder", "local-command-", "command-", "bash-input", "ide_")
_FILES = ("file", "edited_text_file", "selected_lines_in_ide", "compact_file_reference")
_RELAYED = re.compile("mcp|agent|task|team|web")
# Attachments that hold nothing from outside.
_QUIET = (
    "todo", "todo_reminder", "task_reminder", "date_change", "plan_mode", "plan_mode_exit",
    "command_permissions", "skill_listing", "deferred_tools_delta", "token_usage",
)  # fmt: skip


def read_claude_code(document: Document, options: Options) -> Iterator[Item]:
    """The turns of the main conversation, in the order in which they were written."""
    # A resumed or forked session copies lines into a new file, so a line is known by its id alone.
    thread = Thread(f"claude-code:{name_of(document.name.stem)}", keys="claude-code")
    has_spoken = False
    for record in read_records(document):
        if isinstance(record, Problem):
            thread.saw(UNREAD)
            yield record
            continue
        line = fields_of(record.value)
        if not has_spoken and (session := name_of(line.get("sessionid"))):
            thread.session = f"claude-code:{session}"
        try:
            if not isinstance(record.value, dict):
                raise InvalidInput(f"a line is a JSON object, not {brief(record.value)}")
            at = time_of(line.get("timestamp"), options.date_order)
            thread.begin(name_of(line.get("uuid")), at)
            _add(thread, line, has_spoken)
        except InvalidInput as error:
            thread.saw(UNREAD)
            yield record.problem(error)
        has_spoken |= word_of(line.get("type")) == "assistant"
        yield from thread.take()


def _add(thread: Thread, line: Fields, has_spoken: bool) -> None:
    type, message = word_of(line.get("type")), fields_of(line.get("message"))
    blocks = _blocks(message.get("content"))
    opening = text_of(blocks[0].get("text")).lstrip() if blocks else ""
    if is_set(line.get("issidechain")):
        thread.skip("a subagent's side conversation")
    elif type == "attachment":
        _attachment(thread, fields_of(line.get("attachment")))
    elif type != "user" and not is_reply(line):
        thread.skip(_BOOKKEEPING)
    elif not message:
        raise InvalidInput(f'the {type} line has no "message"')
    elif type == "assistant":
        for block in blocks:
            thread.block("assistant", block)
            if origin := _relayed_by(block):
                thread.saw(origin)
    elif is_set(line.get("iscompactsummary")) or opening.startswith(_SUMMARY):
        # If the turns that it sums up are in another file, what they had read is unknown.
        thread.skip("a compaction summary", None if has_spoken else UNREAD)
    elif opening.startswith(_NOTICES):
        thread.skip(_BOOKKEEPING)
    elif is_set(line.get("ismeta")):
        thread.skip(_ADDED, _PROGRAM)
    else:
        has_result = any(word_of(block.get("type")) == "tool_result" for block in blocks)
        from_tool = has_result or "tooluseresult" in line or "sourcetooluseid" in line
        _incoming(thread, blocks, _is_human(line) and not from_tool)


def _relayed_by(call: Fields) -> Source | None:
    """The origin of what a call brings in, where trust in the tool's name does not cover that."""
    tool = name_of(call.get("name"))
    if tool in _SUBAGENT_TOOLS:
        return _SUBAGENT
    return fetched_by(tool, fields_of(call.get("input")).get("command"))


def _attachment(thread: Thread, attachment: Fields) -> None:
    type = word_of(attachment.get("type"))
    if type == "queued_command":  # sent while the model was at work
        typed = word_of(attachment.get("commandmode", "prompt")) == "prompt"
        _incoming(thread, _blocks(attachment.get("prompt")), typed and _is_human(attachment))
    elif type in _QUIET:
        thread.skip(_BOOKKEEPING)
    elif _RELAYED.search(type):
        thread.skip(_ADDED, Source.tool(type))
    else:
        thread.skip(_ADDED, Source.tool("Read") if type in _FILES else _PROGRAM)


def _is_human(fields: Fields) -> bool:
    origin = fields.get("origin", "human")
    return word_of(fields_of(origin).get("kind", origin)) == "human"


def _blocks(content: object) -> list[Fields]:
    return [{"text": b} if isinstance(b, str) else fields_of(b) for b in listed(content)]


def _incoming(thread: Thread, blocks: list[Fields], typed: bool) -> None:
    for block in blocks:
        if word_of(block.get("type", "text")) != "text":
            thread.block("user", block)
            continue
        text = text_of(block.get("text")).strip()
        tag = opened[1] if (opened := _OPENS_WITH_TAG.match(text)) else ""
        if typed and tag.startswith("command-"):
            _command(thread, text)
        elif typed and (not tag or _ASIDE.match(text)):
            _typed(thread, text)
        else:
            other = _PROGRAM if tag.startswith(_OWN) else UNNAMED_TOOL
            thread.say("tool", text, source=_SENDERS.get(tag, other))
        if tag == "bash-input" and (origin := fetched_by("Bash", text.partition(">")[2])):
            thread.saw(origin)


def _command(thread: Thread, text: str) -> None:
    """Of a slash command, only the arguments are the user's words."""
    parts = {name: value.strip() for name, value in reversed(_COMMAND.findall(text))}
    if parts.get("args"):
        thread.say("user", f"{parts.get('name', '')} {parts['args']}".strip())
    else:
        thread.skip(_BOOKKEEPING)
    if origin := prompted_by(parts.get("name", "")):
        thread.saw(origin)


def _typed(thread: Thread, text: str) -> None:
    """An aside may quote its own closing tag, so all from the first tag to the last is cut."""
    tags = list(_ASIDE.finditer(text))
    if not tags:
        thread.say("user", text)
        return
    start = 0 if tags[0][1] else tags[0].start()
    end = tags[-1].end() if tags[-1][1] else len(text)
    thread.say("tool", text[start:end], source=_PROGRAM)
    if rest := f"{text[:start]}{text[end:]}".strip():
        thread.say("user", rest)
