"""Check a window against each SDK's own types, and the rules that the types cannot express."""

from collections.abc import Iterator
from functools import cache

from pydantic import TypeAdapter


@cache
def _adapter(format):
    if format == "openai":
        from openai.types.chat import ChatCompletionMessageParam as Message
    else:
        from anthropic.types import MessageParam as Message
    return TypeAdapter(list[Message])


def _drain(value):
    """Pydantic checks an `Iterable` field only as it is read."""
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | Iterator):
        for item in value:
            _drain(item)


def accepted(session, format):
    """The session's window, once it has been found valid for the provider."""
    window = session.window(format)
    _drain(_adapter(format).validate_python(window))
    (_check_openai if format == "openai" else _check_anthropic)(window)
    return window


def _check_openai(window):
    owed = []
    for message in window:
        if message["role"] == "tool":
            owed.remove(message["tool_call_id"])
        else:
            assert not owed
            owed = [call["id"] for call in message.get("tool_calls", ())]


def _check_anthropic(window):
    owed, used = [], set()
    for place, message in enumerate(window):
        assert message["role"] == ("user", "assistant")[place % 2]
        assert message["content"]
        blocks = [] if isinstance(message["content"], str) else message["content"]
        results = [block["tool_use_id"] for block in blocks if block["type"] == "tool_result"]
        assert all(block["type"] == "tool_result" for block in blocks[: len(results)])
        assert results == owed or (place == len(window) - 1 and set(results) < set(owed))
        owed = [block["id"] for block in blocks if block["type"] == "tool_use"]
        assert used.isdisjoint(owed)
        used.update(owed)
