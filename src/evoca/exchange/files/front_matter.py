"""A Markdown text's front matter and body, and whether it was clipped from a web page.

Clippers let people name the field that holds the address, so one under an unknown name counts.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from pathlib import Path
from typing import Any

from evoca.base.clock import DateOrder, parse_date, to_time
from evoca.base.errors import InvalidInput
from evoca.base.limits import brief
from evoca.base.trust import MAX_SOURCE_NAME, Source

DATE_KEYS = ("date", "at", "created", "created_at", "created_on", "timestamp", "fecha")
"""The keys under which people date a note, the likeliest first."""


_PLACEHOLDER = re.compile(r"\{\{.*\}\}|<%.*%>")
# Keys that date, place or display a note, and say nothing of its subject.
_HOUSEKEEPING = re.compile(
    r"title|tags?|u?u?id|(?:date)?(?:created|updated|modified)|last(?:mod|modified|updated)"
    r"|(?:updated|modified)(?:at|on)|css(?:class|classes)|publish|permalink|draft|layout|template"
    r"|source|(?:source)?url|image|cover|banner.*|icon|evoca.*|(?:excalidraw|kanban).*"
)

_ORIGIN = re.compile(
    r"source|url|uri$|link|href|origin|canonical|clip|^(?:from|via|site|domain|fuente|enlace)$"
)
# A picture, or where to find a person, a meeting or a piece of work.
_NO_ORIGIN = re.compile(
    r"evoca.*|(?:image|img|cover|banner|avatar|photo|icon|thumbnail|poster|website|homepage|github"
    r"|linkedin|twitter|mastodon|zoom|meet|meeting|repo|repository|ticket|issue|jira)(?:url|link)?"
)
_REST = r"[^\s<>\"'()\[\]]*+(?:\([^\s()]*+\)[^\s<>\"'()\[\]]*+)*+"
_URL = re.compile(rf"\b(?:https?|ftp|file):[/\\]{_REST}", re.I)
_DOMAIN = re.compile(
    rf"(?<![\w.-])(?:www\.|[\w-]++(?:\.[\w-]+){{0,8}}\.(?:(?:com|org|net|edu|gov|io)\b|[a-z]{{2,}}/))"
    rf"{_REST}",
    re.I,
)
_LINK = re.compile(r"\W*(?:(?:https?|ftp|file):\S+|\[.*\]\(.*\))\W*", re.I)
_OUTSIDE = re.compile(r"(?:web|document|tool)(?::|$)", re.I)
_TAG = re.compile(r"(?<![\w-])(?:web[_-]?clip(?:ping)?s?|clippings?|clipped)(?![\w-])", re.I)
# Logseq, Readwise and TOML front matter name the page in a line of the text.
_OPENING = re.compile(r"\W*(?:source|url|original|clipped from)[\w ]{0,12}[*_ ]*[:=](.*)", re.I)
_OPENING_LINES = 12


@dataclass(frozen=True, slots=True)
class Markdown:
    """One Markdown file. With no front matter, `fields` is empty and `body` is all of it."""

    path: Path
    fields: Mapping[str, Any]
    """JSON types, under the keys as they were typed. A date is still text."""

    body: str
    """Without the blank lines around it."""

    head: str = ""
    """The text of the front matter, with its two lines."""

    def key(self, *names: str) -> str | None:
        """The first of `names` that has a value, as the file spells it."""
        spelt = {plain_key(key): key for key, v in self.fields.items() if v not in (None, "", [])}
        return next((spelt[name] for name in map(plain_key, names) if name in spelt), None)

    def get(self, *names: str) -> Any:
        """The value of the first of `names` that has one, or `None`."""
        key = self.key(*names)
        return None if key is None else self.fields[key]

    def date(self, order: DateOrder | None = None) -> datetime | None:
        """The time that its fields date it at, if they do. Raises `InvalidInput`."""
        given = filter(None, map(self.key, DATE_KEYS))
        key = next((key for key in given if not _PLACEHOLDER.search(str(self.fields[key]))), None)
        if key is None:
            return None
        value = self.fields[key]
        while isinstance(value, list) and len(value) == 1:  # YAML reads [[2026-03-02]] as a list
            value = value[0]
        try:
            if isinstance(value, bool | list | dict):
                raise InvalidInput(f"{key} must be a date, not {brief(value)}")
            return to_time(parse_date(str(value).strip("[]"), order))
        except InvalidInput as error:
            raise self.fault(key, str(error)) from None

    def properties(self) -> str:
        """What the fields say of the note's subject, one to a line. With no body, tags count."""
        dates = set(map(plain_key, DATE_KEYS))
        said = {
            key: words
            for key, value in self.fields.items()
            if (words := _in_words(value)) and plain_key(key) not in dates
        }
        keys = [key for key in said if not _HOUSEKEEPING.fullmatch(plain_key(key))]
        if not self.body:
            keys += [key for key in said if plain_key(key) in ("tag", "tags")]
        return "\n".join(f"{' '.join(key.split())}: {said[key]}" for key in keys)

    def title(self) -> str:
        """Its `title`, or else its file's name."""
        return _in_words(self.get("title")) or self.path.stem

    def fault(self, key: str, cause: str) -> InvalidInput:
        """The error for a field, naming the file and the field's line."""
        found = re.search(rf"^\W*{re.escape(key)}\W*:", self.head, re.M)
        line = self.head.count("\n", 0, found.end() if found else 0) + 1
        return InvalidInput(f"{self.path}:{line}: {cause}")


def split_markdown(text: str, path: Path) -> Markdown:
    """`text`, which has plain line ends, as the content of `path`. Raises `InvalidInput`."""
    from evoca.base import fenced_yaml

    fields: Any = {}
    head = ""
    # A note may also open with a rule, and have prose before the next one.
    if (fenced := fenced_yaml.FENCED.match(text)) and _has_fields(fenced[2]):
        fields, head = fenced_yaml.load(fenced, path) or {}, fenced[0]
        if not isinstance(fields, dict):
            fields, head = {}, ""
    return Markdown(path, fields, fenced_yaml.trimmed(text[len(head) :]), head)


@lru_cache(maxsize=1024)
def plain_key(key: str) -> str:
    """`key` without case, spaces, hyphens or underscores, which is how keys are matched."""
    return re.sub(r"[\s_-]", "", key.casefold())


def own_fields(note: Markdown) -> dict[str, Any]:
    """The front matter without what a sync wrote, or what claims to be that."""
    return {k: v for k, v in note.fields.items() if not plain_key(k).startswith("evoca")}


def clipped_from(note: Markdown) -> Source | None:
    """The outside source that the note says it came from, if it says so in any way."""
    fields = list(_fields(dict(note.fields)))
    origins = [text for key, text in fields if _ORIGIN.search(key)]
    links = [text for _, text in fields if _LINK.fullmatch(text)]
    opening = note.body.split("\n", _OPENING_LINES)[:_OPENING_LINES]
    origins += [found[1] for line in opening if (found := _OPENING.match(line[:MAX_SOURCE_NAME]))]
    for pattern, texts in ((_URL, [*origins, *links]), (_DOMAIN, origins)):
        if found := next(filter(None, map(pattern.search, texts)), None):
            return Source.web(found[0].rstrip(".,;"))
    if named := next(filter(_OUTSIDE.match, origins), None):
        return Source.parse(named)
    labels = ("tags", "tag", "type", "category", "categories")
    if any(key.startswith("clipped") or (key in labels and _TAG.search(t)) for key, t in fields):
        return Source.document(note.path.name)
    return None


def _in_words(value: Any) -> str:
    """A field's value on one line, less what is empty or was never filled in."""
    if isinstance(value, dict):
        value = [f"{key}: {words}" for key, item in value.items() if (words := _in_words(item))]
    if isinstance(value, list):
        return ", ".join(filter(None, map(_in_words, value)))
    text = "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)
    return "" if _PLACEHOLDER.search(text[:200]) else " ".join(text.split())


def _has_fields(text: str) -> bool:
    """Whether the first line that is not blank or a comment has a key, or there is none."""
    lines = (line.strip() for line in text.split("\n"))
    first = next((line for line in lines if line and not line.startswith("#")), None)
    return not text.strip() if first is None else bool(re.match(r"[^:]{1,200}:(\s|$)", first))


def _fields(value: Any, key: str = "") -> Iterator[tuple[str, str]]:
    """Each text at any depth, with the keys that lead to it."""
    match value:
        case {"kind": str(kind), "name": str(name)} if _OUTSIDE.fullmatch(kind):
            yield key, f"{kind}:{name}"[:MAX_SOURCE_NAME]
        case dict():
            for name, item in value.items():
                if _ORIGIN.search(key) or not _NO_ORIGIN.fullmatch(plain_key(name)):
                    yield from _fields(item, key + plain_key(name))
        case list():
            for item in value:
                yield from _fields(item, key)
        case str() if value.strip():
            yield key, value.strip()[:MAX_SOURCE_NAME]
