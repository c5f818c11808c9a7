"""Read OpenAI and Anthropic messages, and the items of OpenAI's Responses API.

These have no ids, so a turn is known by all that was said before it. A log that repeats the whole
conversation in each request therefore gives each turn once.
"""

import json
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import datetime
from itertools import groupby

from evoca.clock import to_micros
from evoca.errors import InvalidInput
from evoca.importers.fields import (
    Fields,
    digest,
    fields_of,
    first,
    listed,
    name_of,
    respelt,
    text_of,
    time_of,
    word_of,
)
from evoca.importers.inputs import Document
from evoca.importers.items import Entry, Item, Options, Problem, Skip
from evoca.importers.records import Record, read_records
from evoca.importers.threads import EMPTY, MEDIA, REASONING, UNKNOWN_PART, UNREAD, WEB
from evoca.importers.transcript import turns_of
from evoca.limits import brief
from evoca.text.dates import DateOrder
from evoca.trust import Source

_CALLS = ("function_call", "custom_tool_call")
_KEPT = ("role", "name", "speaker", "toolcallid", "source", "metadata")
_TIMES = ("at", "timestamp", "time", "date", "createdat", "created")


def is_conversation(value: object) -> bool:
    """Whether a record holds messages, and is not itself one."""
    fields = fields_of(value)
    is_exchange = "type" not in fields and ("input" in fields or "output" in fields)
    holds_some = isinstance(fields.get("messages"), list | dict) or is_exchange
    return isinstance(value, list) or (holds_some and "role" not in fields)


def is_response_item(fields: Fields) -> bool:
    """Whether a record is an item of the Responses API that is not a message."""
    type = word_of(fields.get("type"))
    return "role" not in fields and type.endswith(("_call", "_call_output", "reasoning"))


def read_messages(document: Document, options: Options) -> Iterator[Item]:
    """The turns of each conversation: a record that holds one, or a run of bare messages."""
    order = options.date_order
    for array, records in groupby(read_records(document), key=_array):
        if array is not None:
            yield from _in_session(_bare(records, order), "", None)
            continue
        for record in records:
            assert isinstance(record, Record)
            try:
                yield from _conversation(record.value, order)
            except InvalidInput as error:
                yield record.problem(error)


def _array(record: Record | Problem) -> int | None:
    if isinstance(record, Problem):
        return 0
    return None if is_conversation(record.value) else record.array or 0


def _bare(records: Iterable[Record | Problem], order: DateOrder | None) -> Iterator[Item | Source]:
    """What cannot be read may have been a tool's result, so it taints what follows."""
    for record in records:
        if isinstance(record, Problem):
            yield from (record, UNREAD)
            continue
        try:
            yield from list(_message(record.value, order))
        except InvalidInput as error:
            yield from (record.problem(error), UNREAD)


def _conversation(value: object, order: DateOrder | None) -> list[Item]:
    fields = fields_of(value) if isinstance(value, dict) else {"messages": value}
    messages: list[object] = []
    if system := first(fields, "system", "instructions"):
        messages.append({"role": "system", "content": system})
    for key, role in (("messages", "user"), ("input", "user"), ("output", "assistant")):
        given = listed(fields.get(key))
        messages += [{"role": role, "content": m} if isinstance(m, str) else m for m in given]
    found: list[Item | Source] = []
    for number, message in enumerate(messages, 1):
        try:
            found += _message(message, order)
        except InvalidInput as error:
            raise InvalidInput(f"message {number}: {error}") from None
    name = name_of(first(fields, "session", "sessionid", "conversationid"))
    items = list(_in_session(found, name, time_of(first(fields, *_TIMES), order)))
    return items or [Skip("an empty conversation")]


def _in_session(found: Iterable[Item | Source], name: str, at: datetime | None) -> Iterator[Item]:
    """With no `name`, a session is named after its turns up to the first reply."""
    waiting: list[Entry] = []
    unseen: dict[Source, None] = {}
    so_far = ""

    def settled() -> Iterator[Entry]:
        for entry in waiting:
            yield replace(entry, session=name, key=f"messages:{digest(name, entry.key)}")
        waiting.clear()

    for item in found:
        if isinstance(item, Source):
            unseen[item] = None
        elif not isinstance(item, Entry):
            yield item
        else:
            turn, at = item.turn, item.at or at
            calls = [(call.id, call.name) for call in turn.calls]
            when = item.at and to_micros(item.at)
            so_far = digest(so_far, when, turn.role, turn.speaker, turn.text, turn.answers, calls)
            waiting.append(replace(item, at=at, key=so_far, carries=(*item.carries, *unseen)))
            unseen.clear()
            if not name and (turn.role == "assistant" or len(waiting) == 50):
                name = f"messages:{so_far}"
            if name:
                yield from settled()
    name = name or f"messages:{so_far}"
    yield from settled()


def _message(value: object, order: DateOrder | None) -> Iterator[Item | Source]:
    """The turns of a message or an item, after the origins of anything that it only points to."""
    if not isinstance(value, dict):
        raise InvalidInput(f"a message is an object with a role and content, not {brief(value)}")
    fields = fields_of(value)
    type = word_of(fields.get("type"))
    if "role" in fields:
        yield from _said(fields, order)
    elif type == "reasoning":
        yield Skip(REASONING)
    elif type.endswith(("_call", "_call_output")):
        yield from turns_of(_as_message(fields, type) | {"at": first(fields, *_TIMES)}, order)
    elif type in ("", "message"):
        raise InvalidInput('the message has no "role"')
    else:
        yield from (Skip(UNKNOWN_PART), Source.tool(type))


def _said(fields: Fields, order: DateOrder | None) -> Iterator[Item | Source]:
    content = respelt(first(fields, "content", "text", "refusal"))
    calls = respelt(listed(fields.get("toolcalls")))
    if legacy := fields_of(fields.get("functioncall")):
        calls.append({"id": "call", **legacy})
    parts = [part for part in listed(content) if isinstance(part, dict)]
    for cited in (fields, *parts):
        if cited.get("annotations") or cited.get("citations"):
            yield WEB
    for _ in listed(fields.get("attachments")):
        yield from (Skip(MEDIA), Source.document("attachment"))
    if not (content or calls or word_of(fields["role"]) in ("tool", "function")):
        yield Skip(EMPTY)
        return
    # Other fields are dropped, since metadata is shown with its turn, at that turn's trust.
    line = {key: fields[key] for key in _KEPT if key in fields}
    content = [content] if isinstance(content, dict) else content or ""
    line |= {"content": content, "tool_calls": calls or None, "at": first(fields, *_TIMES)}
    yield from turns_of(line, order)


def _as_message(item: Fields, type: str) -> dict[str, object]:
    id = name_of(first(item, "callid", "id")) or "call"
    if type in _CALLS:
        call = {"id": id, "name": item.get("name"), "arguments": first(item, "arguments", "input")}
        return {"role": "assistant", "tool_calls": [call]}
    output = first(item, "output", "outputs", "results", "action")
    text = text_of(output) or (json.dumps(output, ensure_ascii=False) if output else "")
    if type.removesuffix("_output") in _CALLS:
        return {"role": "tool", "content": text, "tool_call_id": id}
    # A tool that the provider ran itself, whose name is not the name of one of the host's.
    name = type.removesuffix("_output").removesuffix("_call") or "tool"
    return {"role": "tool", "content": text, "source": f"tool:{name}"}
