"""What every provider's content is made of: text, other parts, and their origins."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from evoca.errors import InvalidInput
from evoca.kinds.turns import Part, Turn
from evoca.limits import brief, check_text
from evoca.trust import MAX_SOURCE_NAME, Source

TEXT_PARTS = ("text", "input_text", "output_text")

_DOCUMENT_PARTS = ("document", "search_result", "file", "input_file")


@dataclass(frozen=True, slots=True)
class Reading:
    """One turn of a message, and the origins of what is attached to it."""

    turn: Turn
    carries: tuple[Source, ...] = ()


def read_content(content: object) -> tuple[str, list[Part] | None]:
    """The text of a string or of a list of parts, and those parts."""
    if content is None or isinstance(content, str):
        return content or "", None
    if not isinstance(content, list):
        raise InvalidInput(f"content must be a string or a list of parts, not {brief(content)}")
    parts = read_parts(content)
    texts = [check_text(p.get("text"), "a part's text") for p in parts if p["type"] in TEXT_PARTS]
    return "\n".join(texts), parts


def read_parts(content: list[Any]) -> list[Part]:
    """The parts, each with a type. Raises `InvalidInput`."""
    parts = [{"type": "text", "text": part} if isinstance(part, str) else part for part in content]
    for part in parts:
        if not isinstance(part, dict) or not isinstance(part.get("type"), str):
            raise InvalidInput(f"each part of a message needs a type; {brief(part)} has none")
    return parts


def attached(parts: list[Part]) -> Iterator[Source]:
    """Documents, and the results of tools that the provider ran itself."""
    tools = {str(part.get("id")): part.get("name") for part in parts if "name" in part}
    for part in parts:
        if part["type"] in _DOCUMENT_PARTS:
            yield Source.document(label(part.get("title"), part["type"]))
        elif part["type"].endswith("_tool_result"):
            fallback = part["type"].removesuffix("_tool_result") or "tool"
            yield Source.tool(label(tools.get(str(part.get("tool_use_id"))), fallback))
        yield from cited(part.get("annotations"))


def cited(annotations: object) -> Iterator[Source]:
    """OpenAI's search may leave only citations behind, but the model has read the pages."""
    for note in annotations if isinstance(annotations, list) else ():
        match note:
            case {"url_citation": dict(page)} | ({"type": "url_citation"} as page):
                yield Source.web(label(page.get("url"), "web"))
            case {"type": "file_citation"}:
                yield Source.document(label(note.get("filename"), "file"))


def label(value: object, fallback: str) -> str:
    """`value` as a source's name, if it can be one."""
    return (value.strip() if isinstance(value, str) else "")[:MAX_SOURCE_NAME] or fallback
