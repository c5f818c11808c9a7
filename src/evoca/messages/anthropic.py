"""Write exchanges as messages for Anthropic's Messages API."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

from evoca.kinds.turns import Part, ToolCall, Turn
from evoca.messages.parts import TEXT_PARTS
from evoca.messages.window import Exchange, Message, as_user_text, left_out

_DATA_URL = re.compile(r"data:([\w/+.-]+);base64,(.*)", re.S)


def messages(exchanges: Sequence[Exchange]) -> list[Message]:
    """Messages that begin with the user's and alternate. A system turn becomes fenced user text."""
    speakers = {e.turn.speaker for e in exchanges if e.turn.role == "user"} - {None}
    used: Counter[str] = Counter()
    written: list[Message] = []
    for exchange in exchanges:
        turn = exchange.turn
        if turn.role == "system":
            turn = as_user_text(turn, "instructions")
        ids = [_unique_id(call, used) for call in turn.calls]
        content = _with_calls(turn, ids) if turn.calls else _content(turn)
        if content and len(speakers) > 1 and turn.role == "user" and turn.speaker:
            content = _attributed(turn.speaker, content)
        _append(written, turn.role, content)
        results = sorted(exchange.results.items())
        _append(written, "user", [_result(ids[place], result) for place, result in results])
    if written and written[0]["role"] != "user":
        written.insert(0, {"role": "user", "content": "[The conversation begins.]"})
    return written


def _append(written: list[Message], role: str, content: str | list[Part]) -> None:
    if not content:
        return
    if written and written[-1]["role"] == role:
        written[-1]["content"] = [*_blocks(written[-1]["content"]), *_blocks(content)]
    else:
        written.append({"role": role, "content": content})


def _blocks(content: str | list[Part]) -> list[Part]:
    if isinstance(content, list):
        return content
    return [{"type": "text", "text": content}] if content else []


def _attributed(speaker: str, content: str | list[Part]) -> str | list[Part]:
    """These messages have no field for a name."""
    if isinstance(content, str):
        return f"{speaker}: {content}"
    return [*_blocks(f"{speaker}:"), *content]


def _unique_id(call: ToolCall, used: Counter[str]) -> str:
    """Some servers number their calls from zero in every turn; Anthropic refuses a repeat."""
    id = re.sub(r"[^\w-]", "_", call.id, flags=re.ASCII)
    used[id] += 1
    return id if used[id] == 1 else f"{id}_{used[id]}"


def _with_calls(turn: Turn, ids: list[str]) -> list[Part]:
    blocks = _blocks(_content(turn))
    own = sum(block["type"] == "tool_use" for block in blocks)
    added = [
        {"type": "tool_use", "name": call.name, "input": _input(call)}
        for call in turn.calls[: len(turn.calls) - own]
    ]
    # `calls` lists the message's own blocks last.
    remaining = iter([*ids[len(added) :], *ids[: len(added)]])
    return [
        {**block, "id": next(remaining)} if block["type"] == "tool_use" else block
        for block in (*blocks, *added)
    ]


def _input(call: ToolCall) -> dict[str, Any]:
    try:
        arguments = json.loads(call.arguments or "{}")
    except (ValueError, RecursionError):
        arguments = call.arguments
    return arguments if isinstance(arguments, dict) else {"input": arguments}


def _result(id: str, turn: Turn) -> Part:
    return {"type": "tool_result", "tool_use_id": id, "content": _content(turn), **turn.extra}


def _content(turn: Turn) -> str | list[Part]:
    """Blank text is dropped, because Anthropic refuses it."""
    if turn.parts is None:
        return turn.text if turn.text.strip() else ""
    parts = map(_part, turn.parts)
    return [part for part in parts if part["type"] != "text" or part["text"].strip()]


def _part(part: Part) -> Part:
    match part:
        case {"type": kind, "text": text} if kind in TEXT_PARTS[1:]:
            return {"type": "text", "text": text}
        case {"type": "refusal", "refusal": str(text)}:
            return {"type": "text", "text": text}
        case {"type": "image_url", "image_url": {"url": str(url)}}:
            return {"type": "image", "source": _source(url)}
        case {"type": "input_image", "image_url": str(url)}:
            return {"type": "image", "source": _source(url)}
        case {"type": "file", "file": {"file_data": str(url)}} if _DATA_URL.match(url):
            return {"type": "document", "source": _source(url)}
        case {"type": "file" | "input_audio" | "image_url" | "input_image" | "input_file"}:
            return left_out(part)
    return part


def _source(url: str) -> dict[str, str]:
    if data := _DATA_URL.match(url):
        return {"type": "base64", "media_type": data[1], "data": data[2]}
    return {"type": "url", "url": url}
