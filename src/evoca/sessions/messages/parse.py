"""Read a provider's message, or a Responses item, into turns that keep all its parts.

A turn's `item` is the item with a blank in place of its body, which the turn holds as it would any
other: so the body is stored once, and compaction can cut it.
"""

import json
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from evoca.base import limits
from evoca.base.errors import InvalidInput
from evoca.base.limits import brief, check_json, check_name, check_text
from evoca.base.trust import Source
from evoca.kinds.episodes import Part, Role, ToolCall, Turn, check_role
from evoca.sessions.messages.parts import (
    ParsedTurn,
    attached,
    fetched,
    in_fields,
    label,
    read_content,
    read_parts,
    tool_name,
)

_BODIES = {
    "message": "content",
    "function_call": "arguments",
    "custom_tool_call": "input",
    "function_call_output": "output",
    "custom_tool_call_output": "output",
    "mcp_call": "output",
}
_FROM_HOST = (
    "reasoning_deadline", "compaction", "compaction_trigger", "additional_tools",
    "configuration_update", "current_time_reminder", "mcp_approval_response",
)  # fmt: skip
_BOOKKEEPING = ("reasoning", "mcp_approval_request", *_FROM_HOST)
"""Types that bring in nothing from outside. Any type that we do not know is taken to."""

_TOOLS = (
    "function", "custom_tool", "mcp", "mcp_list_tools", "web_search", "file_search", "tool_search",
    "code_interpreter", "image_generation", "computer", "shell", "local_shell", "apply_patch",
    "program", "clock", "video_read", "video_metadata",
)  # fmt: skip
"""The tools that we know, as their items' types name them. The policy can trust only these."""

_READ_HERE = {"role", "content", "name", "tool_calls", "tool_call_id", "annotations", "parsed"}
_ENCODED = re.compile(r'(?<=")[\w+/=:;,.-]{1000,}+(?=")')


def read_message(message: object) -> list[ParsedTurn]:
    """The turns of an OpenAI or Anthropic message, given as a dict or as the SDK's object.

    Each tool result inside a user message is a turn of its own. Raises `InvalidInput`.
    """
    fields = as_plain(message, "the message")
    if isinstance(fields, dict) and (is_item(fields) or _is_unknown_item(fields)):
        return [_item(fields)]
    if not isinstance(fields, dict) or "role" not in fields:
        raise InvalidInput(f"a message is a dict with a role and content, not {brief(message)}")
    role, content = check_role(fields["role"]), fields.get("content")
    if isinstance(content, list):
        parts = read_parts(content)
        results = [_tool_result(part) for part in parts if part["type"] == "tool_result"]
        if results:
            rest = [part for part in parts if part["type"] != "tool_result"]
            if rest:
                return [*results, _message(role, fields, rest)]
            results[0] = replace(results[0], carries=(*results[0].carries, *in_fields(fields)))
            return results
    elif content is None and role != "assistant":
        raise InvalidInput(f"a {role} message needs content")
    return [_message(role, fields, content)]


def read_item(item: object) -> ParsedTurn:
    """The turn of something known to be a Responses item, as a dict or the SDK's object."""
    fields = as_plain(item, "the item")
    if not isinstance(fields, dict):
        raise InvalidInput(f"an item is a dict with a type or a role, not {brief(item)}")
    return _item(fields)


def read_calls(calls: object) -> tuple[ToolCall, ...]:
    """Tool calls in either provider's form, or as plain `id`, `name` and `arguments`."""
    listed = as_plain(calls, "tool_calls")
    if listed is not None and not isinstance(listed, list):
        raise InvalidInput(f"tool_calls must be a list, not {brief(calls)}")
    return tuple(map(_call, listed or ()))


def is_item(fields: Mapping[str, Any]) -> bool:
    """Whether these fields can only be a Responses item. Anthropic's replies have no `status`."""
    kind = str(fields.get("type"))
    if kind == "message":
        return "status" in fields or "phase" in fields or _is_input(fields)
    endings = ("_call", "_output", "_list_tools", "_reference")
    return kind in (*_BOOKKEEPING, "program") or kind.endswith(endings)


def is_from_model(turn: Turn) -> bool:
    """Whether an item came in a response, as a hosted tool's result does, and not from the host."""
    kind = type_of(turn.item or {})
    if turn.role == "tool":
        return turn.answers is None and (kind == "tool_search_output" or "_output" not in kind)
    return turn.role == "assistant" and kind not in _FROM_HOST


def restored(turn: Turn) -> Part:
    """The item that a turn was read from, less what compaction has cut."""
    item = dict(turn.item or {})
    field = _BODIES.get(type_of(item), "")
    if item.get(field) == "":
        item[field] = turn.calls[0].arguments if turn.calls else turn.text
    elif item.get(field) == [] and turn.parts:
        item[field] = turn.parts
    elif item.get(field) == [] and turn.text:
        item[field] = [text_part(turn.text, spoken=turn.role == "assistant")]
    elif turn.role == "tool" and turn.text != _readable(item):
        item |= {name: None for name in ("results", "outputs") if name in item}
    return item


def text_part(text: str, *, spoken: bool) -> Part:
    """A part that holds `text`: the model's own if `spoken`."""
    if spoken:
        return {"type": "output_text", "text": text, "annotations": []}
    return {"type": "input_text", "text": text}


def type_of(fields: Mapping[str, Any]) -> str:
    """An item's type, which a message and a reference may leave out. Raises `InvalidInput`."""
    implied = "message" if "role" in fields else "item_reference" if "id" in fields else None
    if (kind := fields.get("type") or implied) is None:
        raise InvalidInput(f"an item needs a type or a role; {brief(fields)} has neither")
    return check_text(kind, "an item's type", limit=limits.MAX_NAME)


def _item(fields: dict[str, Any]) -> ParsedTurn:
    """The turn for an item of any type. Raises `InvalidInput`."""
    kind = type_of(fields)
    if kind == "message":
        return _message_item(fields)
    if kind in _BOOKKEEPING:
        return ParsedTurn(Turn("assistant", "", item=fields))
    field, id = _BODIES.get(kind, ""), fields.get("call_id")
    if kind == "local_shell_call_output":
        id = id or fields.get("id")
    body, tool = fields.get(field), kind.removesuffix("_output").removesuffix("_call")
    unknown = () if tool in _TOOLS else (Source.document(label(kind, "item")),)
    name = tool_name(fields, tool or "tool")
    if id and not kind.endswith("_output"):
        item = {**fields, field: ""} if isinstance(body, str) else fields
        arguments = body if isinstance(body, str) else _readable(fields)
        call = ToolCall(check_name(id, "call_id"), name, arguments)
        return ParsedTurn(Turn("assistant", "", calls=(call,), item=item), unknown)
    # A result with no call is a hosted tool's. The gate takes its speaker for the tool's name.
    speaker = None if id else name
    if not isinstance(body, str | list):
        turn = Turn("tool", _readable(fields), speaker, answers=id or None, item=fields)
        return ParsedTurn(turn, unknown)
    text, parts = read_content(body)
    item = {**fields, field: type(body)()}
    turn = Turn("tool", text, speaker, answers=id or None, parts=parts, item=item)
    return ParsedTurn(turn, tuple(fetched(parts or [])))


def _message_item(fields: dict[str, Any]) -> ParsedTurn:
    role, content = check_role(fields.get("role")), fields.get("content")
    text, parts = read_content(content)
    item = fields if content is None else {**fields, "content": type(content)()}
    turn = Turn(role, text, parts=parts, item=item)
    return ParsedTurn(turn, (*attached(parts or []), *in_fields(fields)))


def _is_input(message: Mapping[str, Any]) -> bool:
    parts = message["content"] if isinstance(message.get("content"), list) else []
    is_own = all(isinstance(p, dict) and str(p.get("type")).startswith("input_") for p in parts)
    return is_own and message.get("role") in ("user", "system", "developer")


def _readable(fields: Mapping[str, Any]) -> str:
    """What an item says, as JSON, without its ids and its encoded images."""
    said = {k: v for k, v in fields.items() if k not in ("type", "id", "call_id", "status")}
    return _ENCODED.sub("…", json.dumps(said, ensure_ascii=False))[: limits.MAX_TEXT]


def _is_unknown_item(fields: dict[str, Any]) -> bool:
    """Items of new types have ids. Without one, a block was most likely passed for its message."""
    is_block = str(fields.get("type")).endswith(("message", "tool_use", "tool_result"))
    return "type" in fields and "id" in fields and "role" not in fields and not is_block


def _message(role: Role, fields: dict[str, Any], content: object) -> ParsedTurn:
    text, parts = read_content(content)
    uses = [part for part in parts or () if part["type"] == "tool_use"]
    # An Anthropic response also has an id, a model and usage, which no request takes back.
    others = {} if fields.get("type") == "message" else fields
    extra = {k: v for k, v in others.items() if k not in _READ_HERE and v is not None}
    if fields["role"] == "developer":
        extra["role"] = "developer"
    turn = Turn(
        role,
        text or str(extra.get("refusal", "")),
        speaker=fields.get("name") or None,
        calls=read_calls(fields.get("tool_calls") or None) + read_calls(uses),
        answers=fields.get("tool_call_id") or None,
        parts=parts,
        extra={} if role == "tool" else extra,
    )
    return ParsedTurn(turn, (*attached(parts or []), *in_fields(fields)))


def _tool_result(block: Part) -> ParsedTurn:
    text, parts = read_content(block.get("content"))
    extra = {k: v for k, v in block.items() if k not in ("type", "tool_use_id", "content")}
    extra = {k: v for k, v in extra.items() if v is not None}
    turn = Turn("tool", text, answers=block.get("tool_use_id"), parts=parts, extra=extra)
    return ParsedTurn(turn, tuple(fetched(parts or [])))


def _call(call: object) -> ToolCall:
    if not isinstance(call, dict):
        raise InvalidInput(f"a tool call is a dict with an id and a name, not {brief(call)}")
    nested = call.get("function") or call.get("custom")
    body = nested if isinstance(nested, dict) else call
    arguments: object = next(
        (body[key] for key in ("arguments", "input", "args") if key in body), {}
    )
    unusual = body is not call and not call.keys() <= {"id", "type", "function"}
    name = check_name(body.get("name"), "a tool call's name")
    # Either level may name the tool's server, and an empty field in one must not hide the other's.
    given = {key: value for level in (body, call) for key, value in level.items() if value}
    return ToolCall(
        check_name(call.get("id"), "a tool call's id"),
        tool_name({**given, "name": name}),
        arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False),
        call if unusual else None,
    )


def as_plain(value: object, what: str) -> Any:
    """`value`, which may hold an SDK's objects, as JSON types. Raises `InvalidInput`."""
    return check_json(_dumped(value, 0), what)


def _dumped(value: object, depth: int) -> object:
    """`value` with each SDK object in it replaced by its fields."""
    if depth > limits.MAX_NESTING:
        return value
    if dump := getattr(value, "model_dump", None):
        return dump(mode="json", by_alias=True, exclude_none=True)
    if isinstance(value, Mapping):
        return {key: _dumped(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_dumped(item, depth + 1) for item in value]
    return value
