"""Build one exported conversation's turns, so that what is left out still taints what follows."""

import json
from collections.abc import Iterator, Mapping
from datetime import datetime

from evoca.base.limits import MAX_TEXT
from evoca.base.private import private_pieces
from evoca.base.trust import Source
from evoca.exchange.importers.fields import (
    Fields,
    fields_of,
    first,
    listed,
    name_of,
    text_of,
    word_of,
)
from evoca.exchange.importers.items import ImportedTurn, Item, Skip
from evoca.kinds.episodes import UNNAMED_TOOL, Role, ToolCall, Turn
from evoca.sessions.messages.parts import fetched, tool_name

EMPTY = "an empty message"
REASONING = "the model's reasoning"
MEDIA = "an image, a sound or a file whose text is not in the export"
OTHER_BRANCH = "a message that was edited or regenerated"
UNKNOWN_PART = "a part of an unknown type"
WEB = Source.tool("web")
UNREAD = Source.document("unread")
"""The origin of what cannot be read, which may have been any tool's result."""


class TurnBuilder:
    """Makes turns of messages, in order. It keeps no title: a model wrote that from all it read."""

    def __init__(
        self, session: str, at: datetime | None = None, user: str | None = None, keys: str = ""
    ) -> None:
        self.session = session
        self._at, self._user, self._keys = at, user, keys or session
        self.prompt = ""
        """The program's id for the prompt that is being answered, if it gives one."""

        self._id, self._place = "", 0
        self._unseen: dict[Source, None] = {}
        self._items: list[Item] = []

    def begin(self, id: str, at: datetime | None) -> None:
        """Start a message. With no time, it takes that of the one before."""
        self._id, self._place, self._at = id, 0, at or self._at

    def say(
        self,
        role: Role,
        text: str,
        *,
        source: Source | None = None,
        calls: tuple[ToolCall, ...] = (),
        answers: str | None = None,
    ) -> None:
        """Add a turn, or several if the text is too long for one."""
        if not (text.strip() or calls or answers):
            self.skip(EMPTY, (source or UNNAMED_TOOL) if role == "tool" else None)
            return
        cut = [text[start : start + MAX_TEXT] for start in range(0, len(text) or 1, MAX_TEXT)]
        for number, piece in enumerate(private_pieces(text, cut) if cut[1:] else cut):
            turn = Turn(role, piece, calls=() if number else calls, answers=answers, imported=True)
            key = f"{self._keys}/{self._id}/{self._place}" if self._id else None
            metadata = {name: v for name, v in (("id", self._id), ("prompt", self.prompt)) if v}
            carries = tuple(self._unseen)
            self._items.append(
                ImportedTurn(
                    turn, self.session, self._at, metadata, key, source, carries, self._user
                )
            )
            self._place += 1
            self._unseen.clear()

    def call(self, id: str, name: str, arguments: object) -> None:
        """Add the model's request to run a tool."""
        text = json.dumps(arguments, ensure_ascii=False)
        self.say("assistant", "", calls=(ToolCall(id or "call", name or "tool", text),))

    def block(self, role: Role, block: Fields, page: Source | None = None) -> None:
        """Add one of Anthropic's content blocks. `page` is a result's origin, if that is known."""
        type = word_of(block.get("type", "text"))
        if type in ("text", "voice_note"):
            if block.get("citations"):
                self.saw(WEB)
            self.say(role, text_of(block.get("text")))
        elif type.endswith("tool_use") and role == "assistant":
            owner = name_of(first(block, "servername", "toolsetname"))
            name = tool_name({"type": type, "name": name_of(block.get("name")), "namespace": owner})
            self.call(name_of(block.get("id")), name, block.get("input", {}))
        elif type.endswith("tool_result"):
            # A remote tool's result is named by its call, which says whose tool it is.
            name = name_of(block.get("name")) if type == "tool_result" else ""
            text = "\n".join(_texts(block.get("content")))
            answers = name_of(block.get("tooluseid")) or "call"
            self.say("tool", text, source=Source.tool(name) if name else page, answers=answers)
        elif type in ("thinking", "redacted_thinking", "token_budget"):
            self.skip(REASONING)
        elif type == "image":
            self.skip(MEDIA, next(fetched([{**block, "type": type}]), None))
        else:
            reason = MEDIA if type == "document" else UNKNOWN_PART
            # A page chooses its own title, which must not pass for a trusted document's name.
            is_named = type == "document" and not any(fetched([{**block, "type": type}]))
            title = name_of(block.get("title")) if is_named else ""
            self.skip(reason, Source.document(title or type or "part"))

    def attach(self, file: object) -> None:
        """Add an attached file: its text as an untrusted turn or, failing that, its taint."""
        fields = fields_of(file)
        name = name_of(first(fields, "filename", "name")) or "attachment"
        if text := text_of(fields.get("extractedcontent")).strip():
            self.say("tool", text, source=Source.document(name))
        else:
            is_image = word_of(first(fields, "mimetype", "filekind")).startswith("image")
            is_image |= name.lower().endswith((".png", ".jpg", ".jpeg", ".gif", ".webp"))
            self.skip(MEDIA, None if is_image else Source.document(name))

    def saw(self, source: Source) -> None:
        """Note that the model read something that has no turn. The next turn carries it."""
        self._unseen[source] = None

    def skip(self, reason: str, source: Source | None = None) -> None:
        """Leave something out. `source` is its origin, if that was outside."""
        self._items.append(Skip(reason))
        if source:
            self.saw(source)

    def take(self) -> list[Item]:
        """What was added since the last call."""
        items, self._items = self._items, []
        return items


def branch(parents: Mapping[str, str | None], leaf: str) -> list[str] | None:
    """The ids from a tree's root down to `leaf`, or `None` if the links are broken."""
    path: dict[str, None] = {}
    node: str | None = leaf
    while node is not None:
        if node in path or node not in parents:
            return None
        path[node], node = None, parents[node]
    return list(reversed(path))


def _texts(content: object) -> Iterator[str]:
    for part in listed(content):
        fields = fields_of(part)
        found = (part, *map(fields.get, ("title", "url", "text", "stdout", "stderr")))
        yield from filter(None, map(text_of, found))
