"""How a context is written: its fence, its headings and its lines.

Every line begins with a mark of ours, and stored text comes only after it, quoted, so that it
cannot pose as a heading or an item. `language.prose.RECALLED` knows a copy of these forms.
"""

import re
from collections.abc import Collection, Mapping, Sequence
from datetime import date
from typing import TypeAlias

from evoca.base.clock import MONTHS
from evoca.base.text import one_line, quoted
from evoca.base.trust import SOURCE_KINDS, Source

OPENING = "<memory>\nRecalled from memory, by §id."
CLOSING = "</memory>"

Label: TypeAlias = date | str
"""What the lines of a group have in common: their day, or their source in words."""

NOTE_WRITER = Source.agent("evoca")
"""The source of the notes that Evoca writes when a session closes."""

_ITEM = re.compile(r"§(\w+) ")
_DAY = re.compile(r"(### \d\d? \w{3})( \d+)?")
CITATION = re.compile(r" \[([a-z]{12})\]$", re.M)
"""How a line of a closing note names its turn."""

_NO_MARKS = str.maketrans("()§", "{}S")
_POSING = re.compile(rf"(?i)\W*(?:{'|'.join(SOURCE_KINDS)}|assistant|system|note$)")


def who(source: Source) -> str:
    """A person by name alone, and anything else by its kind first."""
    if source == NOTE_WRITER:
        return "note"
    kind = "assistant" if source.kind == "agent" else source.kind
    if source.name in (source.kind, kind):
        return kind
    # These marks in a name could end it, and begin a false remark or a false speaker.
    name = re.sub(r":(?!//)", "-", quoted(one_line(source.name, 60))).translate(_NO_MARKS)
    return name if kind == "user" and not _POSING.match(name) else f"{kind} {name}"


def line(short_id: str, speaker: str, remark: str, text: str) -> str:
    """One item. A line of a list has no `speaker`, since its heading says who."""
    said = quoted(text)
    if not remark and not speaker and said.lstrip().startswith("("):
        said = f"\\{said}"  # or it would pass for a remark
    label = " ".join(filter(None, (f"§{short_id}", speaker, remark and f"({remark})")))
    return f"{label}{':' * bool(speaker)} {said}"


def with_short_citations(note: str, short_ids: Mapping[str, str]) -> str:
    """A closing note that names its turns by their short ids."""
    return CITATION.sub(lambda cited: f" (§{short_ids.get(cited[1], cited[1])})", note)


def group_heading(label: Label, before: Label | None = None) -> str:
    """The heading of a day's lines or a source's. It gives a year that is not the one `before`."""
    if isinstance(label, str):
        return f"### {label}"
    day = f"### {label.day} {MONTHS['en'][label.month - 1][:3].title()}"
    return day if isinstance(before, date) and before.year == label.year else f"{day} {label.year}"


def section(title: str, groups: Sequence[tuple[Label, list[str]]], *, untrusted: bool) -> str:
    """Groups of lines under a title. The label of a lone group shares the title's line."""
    if len(groups) == 1:
        title, body = f"{title} ({groups[0][0]})", groups[0][1]
    else:
        body, before = [], None
        for label, lines in groups:
            body += [group_heading(label, before), *lines]
            before = label
    fenced = ["<untrusted>", *body, "</untrusted>"] if untrusted else body
    return "\n".join([f"\n## {title}", *fenced])


def with_only(text: str, short_ids: Collection[str], remarks: Sequence[str] = ()) -> str:
    """A context's text with these items alone, under their headings, after our own `remarks`."""
    kept = list(remarks)
    title: list[str] = []
    group: list[str] = []
    is_wanted, year = False, ""
    for each in text.split("\n"):
        if each.startswith("## "):
            title, group = ["", each], []
        elif each == "<untrusted>":
            title.append(each)
        elif each == "</untrusted>" and not title:
            kept.append(each)
        elif each.startswith("### "):
            # The heading that gave the year may be left out.
            day = _DAY.fullmatch(each)
            year = (day and day[2]) or year
            group = [f"{day[1]}{year}" if day else each]
        elif item := _ITEM.match(each):
            if is_wanted := item[1] in short_ids:
                kept += [*title, *group, each]
                title, group = [], []
        elif is_wanted and each.startswith("  | "):
            kept.append(each)
    return "\n".join([OPENING, *kept, CLOSING]) if kept else ""
