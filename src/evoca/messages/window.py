"""Arrange a session's turns as every provider needs them: each tool result right after its call."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

from evoca.gate.records import Record
from evoca.kinds.turns import Part, ToolCall, Turn
from evoca.text.quoting import Tag, fenced
from evoca.trust import Trust

Format: TypeAlias = Literal["openai", "anthropic", "responses"]
Message: TypeAlias = dict[str, Any]

NO_RESULT = "[No result was recorded for this call.]"


@dataclass(slots=True)
class Exchange:
    """A turn and, if it made calls, their results by the position of the call."""

    turn: Turn
    results: dict[int, Turn] = field(default_factory=dict)
    seqs: list[int] = field(default_factory=list)
    """The records that it is made of."""

    hosted: Turn | None = None
    """The result, unfenced, of a tool that OpenAI ran itself. It needs no call before it there."""

    def answered(self) -> list[tuple[ToolCall, Turn]]:
        """Each call that has a result, with it, in the order of the calls."""
        return [(self.turn.calls[place], self.results[place]) for place in sorted(self.results)]


def arrange(turns: Sequence[Record]) -> list[Exchange]:
    """The exchanges of a window.

    Calls at the very end stay open, so that the host can answer them. Earlier calls with no result
    get a placeholder, since no provider would take them bare.
    """
    exchanges: list[Exchange] = []
    open_calls: dict[str | None, list[tuple[Exchange, int]]] = {}
    for record in turns:
        turn = Turn.of(record.data)
        if waiting := open_calls.get(turn.answers):
            exchange, place = waiting.pop()
            exchange.results[place] = turn
            exchange.seqs.append(record.seq)
            continue
        hosted = turn if turn.item and turn.role == "tool" and not turn.answers else None
        exchanges.append(Exchange(_in_its_place(turn, record.trust), {}, [record.seq], hosted))
        for place, call in reversed(list(enumerate(turn.calls))):
            open_calls.setdefault(call.id, []).append((exchanges[-1], place))
    for exchange in exchanges[:-1]:
        for place, call in enumerate(exchange.turn.calls):
            exchange.results.setdefault(place, Turn("tool", NO_RESULT, answers=call.id))
    return exchanges


def as_user_text(turn: Turn, tag: Tag) -> Turn:
    """The turn as a user turn whose text is fenced, lest it pass for the user's words."""
    text = fenced(tag, turn.text)
    media = [part for part in turn.parts or () if "text" not in part]
    parts: list[Part] | None = [{"type": "text", "text": text}, *media] if media else None
    return Turn("user", text, pinned=turn.pinned, parts=parts)


def left_out(part: Part) -> Part:
    """A text part that stands for one which this provider cannot take."""
    return {"type": "text", "text": f"[An attachment of type {part['type']} is not shown.]"}


def _in_its_place(turn: Turn, trust: Trust) -> Turn:
    if turn.role == "tool":
        return as_user_text(turn, "tool_result")
    if turn.role != "assistant" and trust == Trust.UNTRUSTED:
        return as_user_text(turn, "untrusted")
    if turn.role == "system" and trust < Trust.OPERATOR:
        return as_user_text(turn, "instructions")
    return turn
