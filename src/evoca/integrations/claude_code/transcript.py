"""What Claude said between its tool calls, which only its transcript holds."""

import io
import json
import os
from pathlib import Path

from evoca.importers.claude_code_rules import is_reply
from evoca.importers.fields import Fields, fields_of, is_set, listed

_TAIL = 8_000_000


def remarks(path: str, prompt_id: str) -> list[str]:
    """Each text of Claude's since that prompt, in order; none if the file cannot be read.

    The format is Claude Code's own, and its last line may be half written, so a line that is not
    understood is passed over.
    """
    tail = _tail(Path(path)) if prompt_id else ""
    start = tail.find(json.dumps(prompt_id))
    if start < 0:
        return []
    said: list[str] = []
    current = None
    for entry in map(_entry, tail[tail.rfind("\n", 0, start) + 1 :].split("\n")):
        if entry.get("type") == "user":
            current = entry.get("promptid", current)
            # A fork copies its history under the id of its own first prompt.
            if current == prompt_id and "permissionmode" in entry:
                said.clear()
        elif is_reply(entry) and current == prompt_id:
            said += _texts(entry)
    return said


def _tail(path: Path) -> str:
    try:
        if not path.is_file():
            return ""
        with path.open("rb") as file:
            encoding = json.detect_encoding(file.read(4))
            file.seek(max(file.seek(0, os.SEEK_END) - _TAIL, 0))
            return io.TextIOWrapper(file, encoding, "replace").read()
    except (OSError, UnicodeError):
        return ""


def _entry(line: str) -> Fields:
    try:
        entry = fields_of(json.loads(line))
    except (ValueError, RecursionError):
        return {}
    return {} if is_set(entry.get("issidechain")) else entry


def _texts(entry: Fields) -> list[str]:
    blocks = listed(fields_of(entry.get("message")).get("content"))
    return [text for block in blocks if isinstance(text := fields_of(block).get("text"), str)]
