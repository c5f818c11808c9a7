"""Items of OpenAI's Responses API. Each is one turn, and comes back exactly as it went in.

A turn's `item` is the item with a blank in place of its body, which the turn holds as it would any
other: so the body is stored once, and compaction can cut it.
"""

import json
import re
from collections.abc import Mapping
from typing import Any

from evoca.errors import InvalidInput
from evoca.kinds.turns import Part, ToolCall, Turn, check_role
from evoca.limits import MAX_NAME, MAX_TEXT, brief, check_name, check_text
from evoca.messages.parts import Reading, attached, read_content

_BODIES = {
    "message": "content",
    "function_call": "arguments",
    "custom_tool_call": "input",
    "function_call_output": "output",
    "custom_tool_call_output": "output",
    "mcp_call": "output",
}
_BOOKKEEPING = (
    "reasoning", "reasoning_deadline", "compaction", "compaction_trigger", "additional_tools",
    "configuration_update", "current_time_reminder", "mcp_approval_request",
    "mcp_approval_response",
)  # fmt: skip
"""Types that bring in nothing from outside. Any type that we do not know is taken to."""

_ENCODED = re.compile(r'(?<=")[\w+/=:;,.-]{1000,}+(?=")')


def is_item(fields: Mapping[str, Any]) -> bool:
    """Whether these fields can only be a Responses item. Anthropic's replies have no `status`."""
    kind = str(fields.get("type"))
    if kind == "message":
        return "status" in fields
    return kind in _BOOKKEEPING or kind.endswith(("_call", "_output", "_list_tools", "_reference"))


def item_reading(fields: dict[str, Any]) -> Reading:
    """The turn for an item of any type. Raises `InvalidInput`."""
    kind = _type(fields)
    if kind == "message":
        return _message(fields)
    if kind in _BOOKKEEPING:
        return Reading(Turn("assistant", "", item=fields))
    field, id = _BODIES.get(kind, ""), fields.get("call_id")
    body = fields.get(field)
    if id and not kind.endswith("_output"):
        item = {**fields, field: ""} if isinstance(body, str) else fields
        arguments = body if isinstance(body, str) else _readable(fields)
        call = ToolCall(check_name(id, "call_id"), _tool(fields), arguments)
        return Reading(Turn("assistant", "", calls=(call,), item=item))
    # A result with no call is a hosted tool's. The gate takes its speaker for the tool's name.
    speaker = None if id else _tool(fields)
    if not isinstance(body, str | list):
        return Reading(Turn("tool", _readable(fields), speaker, answers=id or None, item=fields))
    text, parts = read_content(body)
    item = {**fields, field: type(body)()}
    return Reading(Turn("tool", text, speaker, answers=id or None, parts=parts, item=item))


def restored(turn: Turn) -> Part:
    """The item that a turn was read from, less what compaction has cut."""
    item = dict(turn.item or {})
    field = _BODIES.get(_type(item), "")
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


def _type(fields: Mapping[str, Any]) -> str:
    implied = "message" if "role" in fields else "item_reference" if "id" in fields else None
    if (kind := fields.get("type") or implied) is None:
        raise InvalidInput(f"an item needs a type or a role; {brief(fields)} has neither")
    return check_text(kind, "an item's type", limit=MAX_NAME)


def _message(fields: dict[str, Any]) -> Reading:
    role, content = check_role(fields.get("role")), fields.get("content")
    text, parts = read_content(content)
    item = fields if content is None else {**fields, "content": type(content)()}
    return Reading(Turn(role, text, parts=parts, item=item), tuple(attached(parts or [])))


def _tool(fields: Mapping[str, Any]) -> str:
    """With its server or namespace, so that a remote tool cannot pass for a trusted local one."""
    name = fields.get("name") or _type(fields).removesuffix("_output").removesuffix("_call")
    owner = fields.get("server_label") or fields.get("namespace")
    return (f"{owner}__{name}" if owner else str(name))[:MAX_NAME] or "tool"


def _readable(fields: Mapping[str, Any]) -> str:
    """What an item says, as JSON, without its ids and its encoded images."""
    said = {k: v for k, v in fields.items() if k not in ("type", "id", "call_id", "status")}
    return _ENCODED.sub("…", json.dumps(said, ensure_ascii=False))[:MAX_TEXT]
