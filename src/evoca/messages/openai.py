"""Write exchanges as messages for OpenAI's Chat Completions."""

import re
from collections.abc import Sequence

from evoca.kinds.turns import Part, ToolCall, Turn
from evoca.messages.parts import TEXT_PARTS
from evoca.messages.window import Exchange, Message, left_out
from evoca.text.quoting import fenced

_OWN_MEDIA = ("image_url", "input_audio", "file")


def messages(exchanges: Sequence[Exchange]) -> list[Message]:
    """The messages. Reasoning and Anthropic's server-tool blocks have no counterpart, and go."""
    written: list[Message] = []
    for exchange in exchanges:
        turn = exchange.turn
        if turn.item is None or turn.text or turn.calls or turn.parts:
            written.append(_message(turn))
        written += [
            {"role": "tool", "tool_call_id": call.id, "content": chat_content(result)}
            for call, result in exchange.answered()
        ]
    return written


def _message(turn: Turn) -> Message:
    message: Message = {"role": turn.role, "content": chat_content(turn)}
    if turn.speaker:
        message["name"] = re.sub(r"[\s<|\\/>]", "_", turn.speaker)[:64]
    if turn.calls:
        message["tool_calls"] = [_call(call) for call in turn.calls]
        message["content"] = message["content"] or None
    message.update(turn.extra)
    if isinstance(audio := message.get("audio"), dict):
        message["audio"] = {"id": audio.get("id")}
    return message


def _call(call: ToolCall) -> Message:
    function = {"name": call.name, "arguments": call.arguments}
    return dict(call.original or {"id": call.id, "type": "function", "function": function})


def chat_content(turn: Turn) -> str | list[Part]:
    """A turn's content, in the parts that Chat Completions takes."""
    parts = [written for part in turn.parts or () if (written := _part(part, turn))]
    return parts or turn.text


def _part(part: Part, turn: Turn) -> Part | None:
    if part["type"] in TEXT_PARTS:
        return {"type": "text", "text": part["text"]}
    if turn.role == "assistant":
        return part if part["type"] == "refusal" else None
    if turn.role != "user":
        return left_out(part)
    return part if part["type"] in _OWN_MEDIA else _from_elsewhere(part)


def _from_elsewhere(part: Part) -> Part:
    match part:
        case {"type": "input_image", "image_url": str(url)}:
            return {"type": "image_url", "image_url": {"url": url}}
        case {"type": "image", "source": {"type": "url", "url": url}}:
            return {"type": "image_url", "image_url": {"url": url}}
        case {"type": kind, "source": {"type": "base64", "media_type": media, "data": data}}:
            url = f"data:{media};base64,{data}"
            if kind == "image":
                return {"type": "image_url", "image_url": {"url": url}}
            name = part.get("title") or "document.pdf"
            return {"type": "file", "file": {"filename": name, "file_data": url}}
        case {"type": "document", "source": {"type": "text", "data": str(text)}}:
            return {"type": "text", "text": fenced("untrusted", text)}
    return left_out(part)
