"""Read a Claude Code transcript, in which much that has the user's role is not the user's."""

import re
from collections.abc import Iterator

from evoca.base.errors import InvalidInput
from evoca.base.limits import brief
from evoca.base.trust import Source, Trust
from evoca.core.gate.policy import Policy
from evoca.exchange.files.front_matter import plain_key
from evoca.exchange.importers import claude_code_rules as rules
from evoca.exchange.importers.fields import (
    Fields,
    blocks_of,
    fields_of,
    is_set,
    name_of,
    text_of,
    time_of,
    word_of,
)
from evoca.exchange.importers.inputs import InputFile, Options
from evoca.exchange.importers.items import ImportProblem, Item, Skip
from evoca.exchange.importers.json_records import read_records
from evoca.exchange.importers.threads import OTHER_BRANCH, UNREAD, TurnBuilder, branch
from evoca.kinds.episodes import UNNAMED_TOOL
from evoca.sessions.messages.parts import label

_SUBAGENT = Source.tool("subagent")
"""The origin of a subagent's report. What it had read is in a conversation that is left out."""

_SUBAGENT_TOOLS = ("Agent", "Task", "TaskOutput")
_BOOKKEEPING = "Claude Code's own bookkeeping"
_ADDED = "text that Claude Code added for the model"
_SUMMARY = "This session is being continued from a previous conversation"
_NOTICES = ("[Request interrupted by user", "Caveat: The messages below", "<local-command-caveat>")
_COMMAND = re.compile(r"<command-(name|args)>([^<]*)")
_FILES = ("file", "edited_text_file", "selected_lines_in_ide", "compact_file_reference")
_RELAYED = re.compile("mcp|agent|task|team|web")
# Attachments that hold nothing from outside.
_QUIET = (
    "todo", "todo_reminder", "task_reminder", "date_change", "plan_mode", "plan_mode_exit",
    "command_permissions", "skill_listing", "deferred_tools_delta", "token_usage",
)  # fmt: skip


def read_claude_code(document: InputFile, options: Options) -> Iterator[Item]:
    """The turns of the main conversation, in the order written, less those that were rewound."""
    # A resumed or forked session copies lines into a new file, so a line is known by its id alone.
    builder = TurnBuilder(f"claude-code:{name_of(document.name.stem)}", keys="claude-code")
    rewound, has_spoken, has_rewound = _rewound(document), False, False
    pages = _TrustedPages(options.policy)
    for record in read_records(document):
        if isinstance(record, ImportProblem):
            builder.saw(UNREAD)
            yield record
            continue
        line = fields_of(record.value)
        if name_of(line.get("uuid")) in rewound:
            has_rewound = True
            yield Skip(OTHER_BRANCH)
            continue
        if not has_spoken and (session := name_of(line.get("sessionid"))):
            builder.session = f"claude-code:{session}"
        if word_of(line.get("type")) == "user" and not is_set(line.get("issidechain")):
            builder.prompt = name_of(line.get("promptid")) or builder.prompt
        try:
            if not isinstance(record.value, dict):
                raise InvalidInput(f"a line is a JSON object, not {brief(record.value)}")
            at = time_of(line.get("timestamp"), options.date_order)
            builder.begin(name_of(line.get("uuid")), at)
            _add(builder, line, has_spoken and not has_rewound, pages)
        except InvalidInput as error:
            builder.saw(UNREAD)
            yield record.problem(error)
        has_spoken |= word_of(line.get("type")) == "assistant"
        yield from builder.take()


class _TrustedPages:
    """The `WebFetch` calls whose URL the policy trusts."""

    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self._asked: dict[str, Source] = {}

    def note(self, call: Fields) -> None:
        id, url = name_of(call.get("id")), fields_of(call.get("input")).get("url")
        self._asked.pop(id, None)
        if call.get("name") == "WebFetch" and isinstance(url, str):
            page = Source.web(label(url, "web"))
            if self._policy.trust_of(page) > Trust.UNTRUSTED:
                self._asked[id] = page

    def origin_of(self, result: Fields, line: Fields) -> Source | None:
        page = self._asked.pop(name_of(result.get("tooluseid")), None)
        if page is None or is_set(result.get("iserror")):
            return None
        text = "\n".join(text_of(part.get("text")) for part in blocks_of(result.get("content")))
        return page if rules.came_from(page.name, text, line.get("tooluseresult")) else None


def _rewound(document: InputFile) -> set[str]:
    """The ids of each prompt that is not on the way to the last message, and of what followed it.

    Parallel tool calls branch too, but with no prompt. Where a link is broken, each part is judged
    alone.
    """
    parents: dict[str, str | None] = {}
    trees: dict[str, str] = {}
    leaves: dict[str, str] = {}
    prompts = set()
    for record in read_records(document):
        if isinstance(record, ImportProblem):
            continue
        line = fields_of(record.value)
        id, parent = name_of(line.get("uuid")), name_of(line.get("parentuuid"))
        if not id or id in parents or is_set(line.get("issidechain")):
            continue
        trees[id] = trees.get(parent, id)
        parents[id] = parent if parent in parents else None
        type = word_of(line.get("type"))
        if type == "user" and not _is_result(line) and not is_set(line.get("iscompactsummary")):
            prompts.add(id)
            if not parent and "parentuuid" in map(plain_key, record.value):  # it starts afresh
                trees[id] = f"start of {name_of(line.get('sessionid'))}"
        if type in ("user", "assistant"):
            leaves[trees[id]] = id
    shown = {id for leaf in leaves.values() for id in branch(parents, leaf) or ()}
    rewound = prompts - shown
    for id, above in parents.items():
        if above in rewound:
            rewound.add(id)
    return rewound


def _add(builder: TurnBuilder, line: Fields, has_history: bool, pages: _TrustedPages) -> None:
    type, message = word_of(line.get("type")), fields_of(line.get("message"))
    blocks = blocks_of(message.get("content"))
    opening = text_of(blocks[0].get("text")).lstrip() if blocks else ""
    if is_set(line.get("issidechain")):
        builder.skip("a subagent's side conversation")
    elif type == "attachment":
        _attachment(builder, fields_of(line.get("attachment")))
    elif type != "user" and not rules.is_reply(line):
        builder.skip(_BOOKKEEPING)
    elif not message:
        raise InvalidInput(f'the {type} line has no "message"')
    elif type == "assistant":
        for block in blocks:
            builder.block("assistant", block)
            pages.note(block)
            if origin := _relayed_by(block):
                builder.saw(origin)
    elif is_set(line.get("iscompactsummary")) or opening.startswith(_SUMMARY):
        # If the turns that it sums up are not all imported, what they had read is unknown.
        builder.skip("a compaction summary", None if has_history else UNREAD)
    elif opening.startswith(_NOTICES):
        texts = "\n".join(text_of(block.get("text")) for block in blocks)
        output = UNREAD if _is_result(line) else rules.attached_to(texts)
        builder.skip(_BOOKKEEPING, _sender(blocks, line) or output)
    elif is_set(line.get("ismeta")):
        builder.skip(_ADDED, _sender(blocks, line) or rules.PROGRAM)
    elif len(blocks) == 1 and (page := pages.origin_of(blocks[0], line)):
        builder.block("user", blocks[0], page)
    else:
        _incoming(builder, blocks, line, is_prompt=not _is_result(line))


def _is_result(line: Fields) -> bool:
    blocks = blocks_of(fields_of(line.get("message")).get("content"))
    has_result = any(word_of(block.get("type")) == "tool_result" for block in blocks)
    return has_result or "tooluseresult" in line or "sourcetooluseid" in line


def _sender(blocks: list[Fields], line: Fields) -> Source | None:
    """Who sent a line, if another agent did. A tag in one of its blocks counts for them all."""
    sender = rules.sent_by("\n".join(text_of(block.get("text")) for block in blocks), line)
    return _SUBAGENT if sender == Source.tool("task-notification") else sender


def _relayed_by(call: Fields) -> Source | None:
    """The origin of what a call brings in, where trust in the tool's name does not cover that."""
    tool = name_of(call.get("name"))
    if tool in _SUBAGENT_TOOLS:
        return _SUBAGENT
    return rules.fetched_by(tool, fields_of(call.get("input")).get("command"))


def _attachment(builder: TurnBuilder, attachment: Fields) -> None:
    type = word_of(attachment.get("type"))
    if type == "queued_command":  # sent while the model was at work
        is_prompt = word_of(attachment.get("commandmode", "prompt")) == "prompt"
        _incoming(builder, blocks_of(attachment.get("prompt")), attachment, is_prompt=is_prompt)
    elif type in _QUIET:
        builder.skip(_BOOKKEEPING)
    elif _RELAYED.search(type):
        builder.skip(_ADDED, Source.tool(type))
    else:
        builder.skip(_ADDED, Source.tool("Read") if type in _FILES else rules.PROGRAM)


def _incoming(builder: TurnBuilder, blocks: list[Fields], line: Fields, *, is_prompt: bool) -> None:
    sender = _sender(blocks, line)
    for block in blocks:
        text = text_of(block.get("text")).strip()
        if word_of(block.get("type", "text")) != "text":
            builder.block("user", block)
        elif sender:
            builder.say("tool", text, source=sender)
        elif is_prompt and rules.is_typed(line) and text.startswith("<command-"):
            _command(builder, text)
        else:
            for origin, part in rules.split_prompt(text, line):
                source = origin or (None if is_prompt else UNNAMED_TOOL)
                builder.say("tool" if source else "user", part, source=source)
        command = text.partition(">")[2] if text.startswith("<bash-input>") else ""
        if web := rules.fetched_by("Bash", command):
            builder.saw(web)


def _command(builder: TurnBuilder, text: str) -> None:
    """Of a slash command, only the arguments are the user's words."""
    parts = {name: value.strip() for name, value in reversed(_COMMAND.findall(text))}
    if parts.get("args"):
        builder.say("user", f"{parts.get('name', '')} {parts['args']}".strip())
    else:
        builder.skip(_BOOKKEEPING)
    for origin in filter(None, (rules.prompted_by(parts.get("name", "")), rules.attached_to(text))):
        builder.saw(origin)
