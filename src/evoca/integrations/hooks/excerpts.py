"""What is recorded of a tool's arguments and result, whatever their shape."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from evoca.base import secret_files
from evoca.base.credentials import redact

_ARGUMENT_LENGTH = 500

_EDIT_COPIES = {"originalFile", "structuredPatch", "oldString", "newString", "gitDiff"}
_LEFT_OUT = {"type", "mimeType", "media_type", "base64", *_EDIT_COPIES}
"""Labels, encoded media, and an edit's copies of the file and of its own arguments."""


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
    """The arguments as a JSON object, with each long value cut, and none of a secret file's."""
    kept = {}
    for name, value in secret_files.arguments_to_record(arguments).items():
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        kept[name] = excerpt(text, _ARGUMENT_LENGTH) if len(text) > _ARGUMENT_LENGTH else value
    return json.dumps(kept, ensure_ascii=False)


def excerpt(text: str, length: int) -> str:
    """The two ends of a long text, since a command says how it went in its last lines."""
    if len(text) > length:
        text = redact(text, set())  # the gate would not know half a credential
    if len(text) <= length:
        return text
    half = length // 2
    return f"{text[:half]}\n[{len(text) - 2 * half:,} characters left out]\n{text[-half:]}"


def without_secret_files(result: object, arguments: Mapping[str, Any]) -> object:
    """The result, or its text with a note in place of what it shows of a secret file."""
    text = result_text(result)
    kept = secret_files.result_to_record(text, secret_files.file_shown_by(arguments))
    return result if kept == text else kept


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
