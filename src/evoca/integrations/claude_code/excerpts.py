"""What is kept of a tool's arguments and result. A coding agent reads far more than it needs."""

import json
from collections.abc import Iterator, Mapping

from evoca.text.credentials import redact

RESULT_LENGTH = 2_000
ARGUMENT_LENGTH = 500

# Labels, encoded media, and an edit's copies of the file and of its own arguments.
_LEFT_OUT = {
    "type",
    "mimeType",
    "media_type",
    "base64",
    "originalFile",
    "structuredPatch",
    "oldString",
    "newString",
    "gitDiff",
}


def result_text(result: object) -> str:
    """The text in a result of any shape. That of an MCP tool comes out unchanged."""
    return "\n".join(filter(None, _strings(result)))


def is_only_text(result: object) -> bool:
    """Whether `result_text` gives all that there is in a result."""
    match result:
        case list(blocks):
            return all(map(is_only_text, blocks))
        case {"type": "text", "text": str(), **rest}:
            return not rest
    return isinstance(result, str)


def arguments_text(arguments: Mapping[str, object]) -> str:
    """The arguments as a JSON object, with each long value cut."""
    kept = {}
    for name, value in arguments.items():
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        kept[name] = excerpt(text, ARGUMENT_LENGTH) if len(text) > ARGUMENT_LENGTH else value
    return json.dumps(kept, ensure_ascii=False)


def excerpt(text: str, length: int) -> str:
    """The two ends of a long text, since a command says how it went in its last lines."""
    if len(text) > length:
        text = redact(text, set())  # the gate would not know half a credential
    if len(text) <= length:
        return text
    half = length // 2
    return f"{text[:half]}\n[{len(text) - 2 * half:,} characters left out]\n{text[-half:]}"


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from _strings(item)
    elif isinstance(value, dict):
        is_media = "mimeType" in value or "media_type" in value
        for name, item in value.items():
            if name not in _LEFT_OUT and not (is_media and name in ("data", "blob")):
                yield from _strings(item)
