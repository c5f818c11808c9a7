"""Read a provider's message into turns, keeping its parts, calls and provider blocks."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from evoca.errors import InvalidInput
from evoca.kinds.turns import Part, Role, ToolCall, Turn, check_role
from evoca.limits import MAX_NESTING, brief, check_json, check_name, check_text
from evoca.trust import MAX_SOURCE_NAME, Source

TEXT_PARTS = ("text", "input_text", "output_text")

_DOCUMENT_PARTS = ("document", "search_result", "file", "input_file")
_READ_HERE = {"role", "content", "name", "tool_calls", "tool_call_id", "annotations", "parsed"}


@dataclass(frozen=True, slots=True)
class Reading:
    """One turn of a message, and the origins of what is attached to it."""

    turn: Turn
    carries: tuple[Source, ...] = ()


def read_message(message: object) -> list[Reading]:
    """The turns of an OpenAI or Anthropic message, given as a dict or as the SDK's object.

    Each tool result inside a user message is a turn of its own. Raises `InvalidInput`.
    """
    fields = _plain(message, "the message")
    if not isinstance(fields, dict) or "role" not in fields:
        raise InvalidInput(f"a message is a dict with a role and content, not {brief(message)}")
    role, content = check_role(fields["role"]), fields.get("content")
    if isinstance(content, list):
        parts = _parts(content)
        results = [_tool_result(part) for part in parts if part["type"] == "tool_result"]
        if results:
            rest = [part for part in parts if part["type"] != "tool_result"]
            return results + ([_reading(role, fields, rest)] if rest else [])
    elif content is None and role != "assistant":
        raise InvalidInput(f"a {role} message needs content")
    return [_reading(role, fields, content)]


def read_calls(calls: object) -> tuple[ToolCall, ...]:
    """Tool calls in either provider's form, or as plain `id`, `name` and `arguments`."""
    listed = _plain(calls, "tool_calls")
    if listed is not None and not isinstance(listed, list):
        raise InvalidInput(f"tool_calls must be a list, not {brief(calls)}")
    return tuple(map(_call, listed or ()))


def _reading(role: Role, fields: dict[str, Any], content: object) -> Reading:
    text, parts = _content(content)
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
    return Reading(turn, (*_attached(parts or []), *_cited(fields.get("annotations"))))


def _tool_result(block: Part) -> Reading:
    text, parts = _content(block.get("content"))
    extra = {k: v for k, v in block.items() if k not in ("type", "tool_use_id", "content")}
    turn = Turn("tool", text, answers=block.get("tool_use_id"), parts=parts)
    return Reading(replace(turn, extra={k: v for k, v in extra.items() if v is not None}))


def _content(content: object) -> tuple[str, list[Part] | None]:
    if content is None or isinstance(content, str):
        return content or "", None
    if not isinstance(content, list):
        raise InvalidInput(f"content must be a string or a list of parts, not {brief(content)}")
    parts = _parts(content)
    texts = [check_text(p.get("text"), "a part's text") for p in parts if p["type"] in TEXT_PARTS]
    return "\n".join(texts), parts


def _parts(content: list[Any]) -> list[Part]:
    parts = [{"type": "text", "text": part} if isinstance(part, str) else part for part in content]
    for part in parts:
        if not isinstance(part, dict) or not isinstance(part.get("type"), str):
            raise InvalidInput(f"each part of a message needs a type; {brief(part)} has none")
    return parts


def _call(call: object) -> ToolCall:
    if not isinstance(call, dict):
        raise InvalidInput(f"a tool call is a dict with an id and a name, not {brief(call)}")
    nested = call.get("function") or call.get("custom")
    body = nested if isinstance(nested, dict) else call
    arguments: object = next(
        (body[key] for key in ("arguments", "input", "args") if key in body), {}
    )
    unusual = body is not call and not call.keys() <= {"id", "type", "function"}
    return ToolCall(
        check_name(call.get("id"), "a tool call's id"),
        check_name(body.get("name"), "a tool call's name"),
        arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False),
        call if unusual else None,
    )


def _attached(parts: list[Part]) -> Iterator[Source]:
    """Documents, and the results of tools that the provider ran itself."""
    tools = {str(part.get("id")): part.get("name") for part in parts if "name" in part}
    for part in parts:
        if part["type"] in _DOCUMENT_PARTS:
            yield Source.document(_label(part.get("title"), part["type"]))
        elif part["type"].endswith("_tool_result"):
            fallback = part["type"].removesuffix("_tool_result") or "tool"
            yield Source.tool(_label(tools.get(str(part.get("tool_use_id"))), fallback))


def _cited(annotations: object) -> Iterator[Source]:
    """OpenAI's search leaves only citations behind, but the model has read the pages."""
    for note in annotations if isinstance(annotations, list) else ():
        if isinstance(note, dict) and isinstance(cited := note.get("url_citation"), dict):
            yield Source.web(_label(cited.get("url"), "web"))


def _label(value: object, fallback: str) -> str:
    return (value.strip() if isinstance(value, str) else "")[:MAX_SOURCE_NAME] or fallback


def _plain(value: object, what: str) -> Any:
    return check_json(_dumped(value, 0), what)


def _dumped(value: object, depth: int) -> object:
    """`value` with each SDK object in it replaced by its fields."""
    if depth > MAX_NESTING:
        return value
    if dump := getattr(value, "model_dump", None):
        return dump(mode="json", by_alias=True, exclude_none=True)
    if isinstance(value, Mapping):
        return {key: _dumped(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_dumped(item, depth + 1) for item in value]
    return value
