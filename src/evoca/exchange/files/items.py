"""The list items of a page: how one is written, and how it is found again in an edited file.

Each item ends with an anchor, which holds its record's id and a short hash of its text. The hash
tells an edited item from one that is merely old, with no copy of what was written.
"""

import hashlib
import re
import textwrap
from dataclasses import dataclass

from evoca.base.private import private_pieces
from evoca.base.text import printable
from evoca.core.gate.records import Record
from evoca.kinds.facts.queries import Fact

STRUCK = re.compile(r"(?<!\\)~~(.+)(?<!\\)~~", re.S)

_ANCHOR = re.compile(r"(?<!\S)\^([a-z]{12}-[0-9a-f]{6})\b")
_REMARK = re.compile(r" _\((?:(?! _\().)*\)_(?=\s*$)")
_BULLET = re.compile(r"\s*(?:[-*+]|\d{1,9}[.)])(?:\s+|$)")
_HEADING = re.compile(r"#+ ")
_ACTIVE = re.compile(
    r"\\(?=[!-/:-@\[-`{-~]|$)|[\[`]|<(?=\S)|(?<!\S)\^|_(?=\()|%(?=%)|~(?=~)|#(?=#* )", re.M
)
_SIGN = re.compile(r"[\\\[`<^_%~#]")  # what `_ACTIVE` can start with, and far quicker to find
_ESCAPE = re.compile(r"\\([!-/:-@\[-`{-~])")


def digest(text: str, length: int = 64) -> str:
    """A hash of `text`, in hexadecimal."""
    return hashlib.sha256(text.encode("utf-8", "surrogatepass")).hexdigest()[:length]


@dataclass(frozen=True, slots=True)
class PageItem:
    """One record, as a page shows it."""

    id: str
    body: str
    """Markdown, with stored text already escaped."""

    lead: str = ""
    """Our words before the record's own, such as the time and the speaker."""

    remark: str = ""
    nested: bool = False
    record: Record | None = None
    fact: Fact | None = None
    """With `record`, what an edit of the item acts on. With neither, it cannot be edited."""

    @property
    def text(self) -> str:
        """Its lines, which end with its anchor."""
        lines = item_lines(self.id, self.lead, self.body, self.remark)
        return textwrap.indent(lines, "  ") if self.nested else lines


@dataclass(frozen=True, slots=True)
class Passage:
    """An item, a heading or a paragraph, as a file has it."""

    text: str
    public: str | None = None
    """The same without what is private, by tags that may stand in other passages."""

    @property
    def anchor(self) -> str | None:
        """The anchor that a sync gave it, if it is an item of ours."""
        found = _ANCHOR.search(self.text)
        return found[1] if found else None

    @property
    def id(self) -> str | None:
        """The id in its anchor."""
        return self.anchor and self.anchor.partition("-")[0]

    @property
    def is_listed(self) -> bool:
        """Whether it is a list item."""
        return _BULLET.match(self.text) is not None

    @property
    def is_untouched(self) -> bool:
        """Whether it says what a sync wrote, however long ago."""
        return self.anchor == f"{self.id}-{_check(_ANCHOR.sub('', _unlisted(self.text)))}"

    @property
    def content(self) -> str:
        """What it says, without its bullet, our remark or its anchor."""
        before, *rest = _ANCHOR.split(_unlisted(self.public or self.text), maxsplit=1)
        if not rest:
            return before.strip()
        return f"{_REMARK.sub('', before).rstrip()}{rest[1]}".strip()


def _unlisted(text: str) -> str:
    if (bullet := _BULLET.match(text)) is None:
        return text
    first, end, rest = text[bullet.end() :].partition("\n")
    return f"{first}{end}{textwrap.dedent(rest)}"


def passages(body: str) -> list[Passage]:
    """The passages of a page. An item runs on through indented lines, up to its anchor."""
    found: list[list[str]] = []
    held: list[str] = []
    for line in body.split("\n"):
        if held and _continues(held, line):
            held.append(line)
        else:
            found.append(held := [line] if line.strip() else [])
    texts = ["\n".join(lines).rstrip() for lines in found if lines]
    return list(map(Passage, texts, private_pieces(body, texts)))


def item_lines(id: str, lead: str, body: str, remark: str) -> str:
    """The text of a list item, which ends with its anchor. The parts are those of `PageItem`."""
    content = f"{lead}{body} _({remark})_" if remark else f"{lead}{body}"
    first, _, rest = f"- {content} ^{id}-{_check(content)}".partition("\n")
    return f"{first}\n{textwrap.indent(rest, '  ')}" if rest else first


def anchor_of(item: str) -> str:
    """The name, as an Obsidian block, of the item with this text."""
    return item[-19:]


def id_of(item: str) -> str:
    """The record that the item with this text shows."""
    return item[-19:-7]


def escaped(text: str) -> str:
    """`text` as Markdown that holds no link, image, tag, heading, code or anchor."""
    plain = (text if text.isprintable() else printable(text)).strip()
    return _ACTIVE.sub(r"\\\g<0>", plain) if _SIGN.search(plain) else plain


def inline(text: str) -> str:
    """As `escaped`, on one line."""
    return escaped(_single_spaced(text))


def unescaped(text: str) -> str:
    """The inverse of `escaped`."""
    return _ESCAPE.sub(r"\1", text)


def _continues(held: list[str], line: str) -> bool:
    if _ANCHOR.search(held[-1]) or _HEADING.match(held[0]):
        return False
    if not line.strip():
        return _BULLET.match(held[0]) is not None
    if line[0].isspace():
        return True
    return bool(held[-1].strip()) and not _BULLET.match(line) and not _HEADING.match(line)


def _check(content: str) -> str:
    # Formatters wrap lines, swap the marks of emphasis, and add or drop escapes.
    return digest(_single_spaced(content.replace("\\", "").replace("*", "_")), 6)


def _single_spaced(text: str) -> str:
    # The plain space is the only printable one, and most texts need no splitting.
    return text.strip() if text.isprintable() and "  " not in text else " ".join(text.split())
