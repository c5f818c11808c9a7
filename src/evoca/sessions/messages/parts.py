"""What every provider's content is made of, and where each piece of it came from.

Only what is listed here is the user's or the model's own. Providers add blocks and fields faster
than we learn of them, so all else counts as a document, which no policy trusts by a tool's name.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from evoca.base.errors import InvalidInput
from evoca.base.limits import MAX_NAME, brief, check_text
from evoca.base.trust import MAX_SOURCE_NAME, Source
from evoca.kinds.episodes import Part, Turn

TEXT_PARTS = ("text", "input_text", "output_text")
THINKING_PARTS = ("thinking", "redacted_thinking")

_OWN_PARTS = (
    *TEXT_PARTS, *THINKING_PARTS, "refusal", "reasoning", "compaction", "fallback",
    "tool_use", "server_tool_use", "mcp_tool_use",
    "image", "image_url", "input_image", "audio", "audio_url", "input_audio", "output_audio",
)  # fmt: skip
_HOSTED_TOOLS = (
    "web_search", "web_fetch", "code_execution", "bash_code_execution",
    "text_editor_code_execution", "tool_search", "advisor",
)  # fmt: skip

# Fields are matched without case or underscores, as the importers give them.
_OWN_FIELDS = (
    "role", "content", "name", "toolcalls", "toolcallid", "functioncall", "refusal", "audio",
    "reasoning", "reasoningcontent", "reasoningdetails", "thinkingblocks", "parsed", "phase",
    "id", "type", "status", "model", "usage", "container", "stopreason", "stopsequence",
    "stopdetails", "diagnostics", "contextmanagement", "inputtransformations", "outputconfig",
    "cachecontrol", "promptcachebreakpoint", "logprobs",
)  # fmt: skip
_OWN_PART_FIELDS = (
    "type", "id", "text", "refusal", "thinking", "signature", "data", "parsed", "parsedoutput",
    "name", "input", "caller", "servername", "toolsetname",
    "source", "imageurl", "audio", "audiourl", "inputaudio", "fileid", "detail", "transformations",
    "cachecontrol", "promptcachebreakpoint", "logprobs",
)  # fmt: skip
_IDENTIFIER = re.compile(r"[\w.:+-]{0,64}", re.ASCII)


@dataclass(frozen=True, slots=True)
class ParsedTurn:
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
    """The origins of all that is not the speaker's own among a message's parts."""
    hosted = {
        str(part.get("id")): tool_name(part)
        for part in parts
        if part["type"] in ("server_tool_use", "mcp_tool_use")
    }
    for part in parts:
        kind = part["type"]
        if kind.endswith("_tool_result"):
            tool = kind.removesuffix("_tool_result")
            name = hosted.get(str(part.get("tool_use_id")), tool if tool in _HOSTED_TOOLS else "")
            # A hosted tool's name must be that of its result, or it could be a local tool's.
            is_hosted = tool in _HOSTED_TOOLS and name.startswith(tool)
            is_known = is_hosted or (tool == "mcp" and "__" in name)
            yield Source.tool(name) if is_known else Source.document(label(kind, "part"))
        elif kind not in _OWN_PARTS:
            yield from _attachment(part)
        elif kind not in ("compaction", "fallback", "reasoning"):
            yield from fetched([part])
            yield from in_fields(part, _OWN_PART_FIELDS)


def _attachment(part: Part) -> list[Source]:
    """A title is no proof of origin where a page chose it, or where the text comes from a URL."""
    if part["type"] == "search_result":
        return [Source.web(label(part.get("source"), "search_result"))]
    file = part["file"] if isinstance(part.get("file"), dict) else part
    name, links = label(part.get("title") or file.get("filename"), ""), list(fetched([part]))
    match part:
        case {"source": {"url": _}} | {"file_url": _} if links and not name:
            return links
    return [Source.document(name or label(part["type"], "part")), *links]


def in_fields(fields: Mapping[str, Any], own: tuple[str, ...] = _OWN_FIELDS) -> Iterator[Source]:
    """The origins of what a message cites, and of each unknown field that holds text."""
    for name, value in fields.items():
        if name in ("annotations", "citations") and isinstance(value, list):
            # A search may leave only citations behind, but the model has read the pages.
            yield from map(_cited, value)
        elif name.replace("_", "").lower() not in own and _holds_text(value):
            yield Source.document(label(name, "field"))


def tool_name(call: Mapping[str, Any], fallback: str = "tool") -> str:
    """With its server or toolset, so that a remote tool cannot pass for a trusted local one."""
    owners = map(call.get, ("server_name", "server_label", "toolset_name", "namespace"))
    owner = next(filter(None, owners), "mcp" if str(call.get("type")).startswith("mcp_") else "")
    name = label(call.get("name"), fallback)
    return (f"{owner}__{name}" if owner else name)[:MAX_NAME]


def label(value: object, fallback: str) -> str:
    """`value` as a source's name, if it can be one."""
    return (value.strip() if isinstance(value, str) else "")[:MAX_SOURCE_NAME] or fallback


def fetched(parts: list[Part]) -> Iterator[Source]:
    """What the provider fetches by its URL. Not even a trusted sender saw what it got."""
    for part in parts:
        match part:
            case {"source": {"content": list(inner)}}:  # a document that is made of parts
                yield from fetched([each for each in inner if isinstance(each, dict)])
        for value in map(part.get, ("source", "image_url", "audio_url", "file_url")):
            url = value.get("url") if isinstance(value, dict) else value
            is_link = isinstance(url, str) and not url.startswith("data:")
            if is_link and part.get("type") != "search_result":  # whose source is only a label
                yield Source.web(label(url, "web"))


def _cited(note: object) -> Source:
    match note:
        case {"url_citation": {"url": url}} | {"url": url} | (str() as url):
            return Source.web(label(url, "web"))
        case {"type": "search_result_location", "source": url}:
            return Source.web(label(url, "web"))
        case {"filename": name} | {"document_title": name} | {"title": name}:
            return Source.document(label(name, "file"))
    return Source.document("citation")


def _holds_text(value: object) -> bool:
    """A number, a flag, an id or a date is no text."""
    return not _IDENTIFIER.fullmatch(value) if isinstance(value, str) else _has_string(value)


def _has_string(value: object) -> bool:
    if isinstance(value, dict | list):
        return any(map(_has_string, value.values() if isinstance(value, dict) else value))
    return isinstance(value, str) and value != ""
