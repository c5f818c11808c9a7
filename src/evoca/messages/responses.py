"""Write exchanges as input items for OpenAI's Responses API."""

from collections.abc import Sequence

from evoca.kinds.turns import Part, Turn
from evoca.messages.items import restored, text_part
from evoca.messages.openai import chat_content
from evoca.messages.window import Exchange, Message, left_out


def messages(exchanges: Sequence[Exchange]) -> list[Message]:
    """The items, in the order in which they were added: this API pairs calls by their ids."""
    placed: list[tuple[int, list[Message]]] = []
    seq = 0
    for exchange in exchanges:
        seq = exchange.seqs[0] if exchange.seqs else seq
        placed.append((seq, items_of(exchange.hosted or exchange.turn)))
        results = list(exchange.results.values())
        recorded = dict(zip(exchange.seqs[1:], results, strict=False))
        placed += [(at, items_of(result)) for at, result in recorded.items()]
        if exchange.turn.item is None:  # an item's open call may yet be approved, and answered
            placed += [(seq, items_of(placeholder)) for placeholder in results[len(recorded) :]]
    items = [item for _, some in sorted(placed, key=lambda pair: pair[0]) for item in some]
    if any(not exchange.seqs for exchange in exchanges):
        _detach_from_evicted(items)
    return items


def items_of(turn: Turn) -> list[Message]:
    """One turn's items: its own, if it was read from one."""
    if turn.item is not None:
        return [restored(turn)]
    if turn.role == "tool":
        return [{"type": "function_call_output", "call_id": turn.answers, "output": turn.text}]
    content = turn.text if turn.role == "assistant" else chat_content(turn)
    parts = content if isinstance(content, str) else list(map(_part, content))
    return [
        *([{"role": turn.role, "content": parts}] if parts or not turn.calls else []),
        *(
            {"type": "function_call", "call_id": c.id, "name": c.name, "arguments": c.arguments}
            for c in turn.calls
        ),
    ]


def _detach_from_evicted(items: list[Message]) -> None:
    """The API refuses an item whose `id` ties it to reasoning that has left the window."""
    for item in items:
        if item.get("type") == "reasoning":
            return
        if item.get("type") in ("message", "function_call", "custom_tool_call"):
            item.pop("id", None)


def _part(part: Part) -> Part:
    match part:
        case {"type": "text", "text": text}:
            return text_part(text, spoken=False)
        case {"type": "image_url", "image_url": {"url": url}}:
            detail = part["image_url"].get("detail", "auto")
            return {"type": "input_image", "image_url": url, "detail": detail}
        case {"type": "file", "file": dict(file)}:
            return {"type": "input_file", **file}
    return _part(left_out(part))
