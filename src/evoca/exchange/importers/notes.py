"""Read a Markdown note as episodes: one for each section, short enough to recall on its own."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cache
from itertools import groupby, pairwise
from typing import TYPE_CHECKING, get_args

from evoca.base.clock import DateOrder, parse_date, split_date, to_micros, to_time
from evoca.base.errors import InvalidInput
from evoca.base.limits import MAX_NAME, MAX_PAYLOAD
from evoca.base.private import LEFT_OUT, private_pieces, without_private
from evoca.base.trust import Source, Trust
from evoca.exchange.files.front_matter import Markdown, clipped_from, split_markdown
from evoca.exchange.importers.fields import digest, fields_of, listed, text_of
from evoca.exchange.importers.inputs import InputFile, Options
from evoca.exchange.importers.items import ImportedRecord, ImportProblem, Item, Skip, history_write
from evoca.language.prose import cut_at_spaces, without_recalled

if TYPE_CHECKING:
    from markdown_it import MarkdownIt


_DREAMT = "written by OpenClaw's dreaming"
_OPENCLAW = Source.agent("openclaw")
_YEAR = re.compile(r"(?<!\d)(?:19|20)\d\d(?!\d)")
_AFTER_DATE = re.compile(r":? [-–—|] |: ")
_DREAM_REPORT = re.compile(r"# Dream of [^\n]*, \d{4}-\d\d-\d\d\n")
_DREAM_BLOCK = re.compile(
    r"(?:^## (?:Light|REM|Deep) Sleep\s*+)?<!--\s*openclaw:dreaming:(\w+):start\s*-->"
    r".*?(?:<!--\s*openclaw:dreaming:\1:end\s*-->|\Z)"
    r"|^## Promoted From Short-Term Memory\b.*?(?=^##? |\Z)",
    re.S | re.M,
)
# OpenClaw fences what it fetched. The text may quote the closing line, so the last one counts.
_FETCHED = re.compile(
    r"<<<EXTERNAL_UNTRUSTED_CONTENT(?:.*<<<END_EXTERNAL_UNTRUSTED_CONTENT[^>\n]*>*|.*)", re.S
)

LONGEST = 1_200

# A section's key is a hash of its text, so a note would be stored again if these cuts ever moved.
# That is why they do not follow the sentence rules of the language package, which may improve.
_CUT = re.compile(r"(?<=[.!?])(?<!\d\.)[ \t]+(?=\S)|(?<=[。！？])|\n\s*")
_RULE = re.compile(r" {0,3}(=+|-{3,}|\*{3,}|_{3,})")
_ITEM = re.compile(r"([-*+]|\d{1,9}[.)])(\s|$)")


def read_note(document: InputFile, options: Options) -> Iterator[Item]:
    """Each section of the note. A note that cannot be read or dated is one problem."""
    try:
        yield from list(_note(document, options))
    except InvalidInput as error:
        yield ImportProblem(str(error))


def read_openclaw_note(document: InputFile, options: Options) -> Iterator[Item]:
    """As `read_note`, for a workspace, whose notes the agent wrote."""
    return read_note(document, replace(options, source=options.source or _OPENCLAW))


@dataclass(frozen=True, slots=True)
class NoteSection:
    """A stretch of text, under the headings that lead to it. A heading may have none."""

    headings: tuple[str, ...]
    text: str


def sections(markdown: str) -> Iterator[NoteSection]:
    """Each section in order. A long one is cut between paragraphs or list items."""
    found = [
        (headings, [block for _, block in group if block])
        for headings, group in groupby(_blocks(markdown), key=lambda pair: pair[0])
    ]
    for (headings, blocks), (following, _) in zip(found, [*found[1:], ((), [])], strict=False):
        if blocks:
            yield from (NoteSection(headings, text) for text in _packed(blocks))
        elif headings and following[: len(headings)] != headings:
            yield NoteSection(headings, "")


def _note(document: InputFile, options: Options) -> Iterator[Item]:
    if document.name.name == "DREAMS.md" or "/memory/dreaming/" in f"/{document.path.as_posix()}":
        yield Skip(_DREAMT)
        return
    note = split_markdown(document.text(MAX_PAYLOAD), document.path)
    is_synced = any(key.startswith("evoca") for key in fields_of(dict(note.fields)))
    if is_synced or _DREAM_REPORT.match(note.body):
        yield Skip("written by Evoca")
        return
    body, dreamt = _DREAM_BLOCK.subn("", without_recalled(note.body))
    yield from [Skip(_DREAMT)] * dreamt
    if fetched := _FETCHED.search(body):
        body = body[: fetched.start()] + body[fetched.end() :]
    source = clipped_from(note) or options.source
    # Apart from the sections, so that a change to a property repeats none of them.
    writes: list[Item] = [
        *_episodes(document, note, note.properties(), source, options),
        *_episodes(document, note, body, source, options),
    ]
    if fetched:
        outside = Source.document(document.name.name)
        writes += _episodes(document, note, fetched[0], outside, options)
    yield from writes or [Skip("an empty note")]


def _episodes(
    document: InputFile, note: Markdown, body: str, source: Source | None, options: Options
) -> Iterator[ImportedRecord]:
    order = options.date_order
    dated = note.date(order=order) or _date_in_name(document, order)
    undated = min(document.modified or options.now, options.now)
    title = note.title()
    tags = [text_of(tag) for tag in listed(note.get("tags", "tag")) if text_of(tag)]
    metadata = {"file": str(document.name)} | ({"tags": tags} if tags else {})
    found, public = list(sections(body)), without_private(body)
    for section, kept in zip(found, private_pieces(body, (s.text for s in found)), strict=True):
        at = _date_in_headings(section.headings, order)
        if at is None or (dated and dated.date() == at.date()):
            at = dated
        # The title comes first even beside a heading: two notes may share all their headings.
        names = (title, *section.headings)
        if text := _under(names, section.text, at):
            key = f"note:{digest(text, at and to_micros(at))}"
            if public != body:
                shown = [name for name in names if name in public or name not in body]
                text = _under(shown, kept, at) or LEFT_OUT
            write = history_write(text, source, at or undated, key, metadata)
            # A clipped page can name any origin, so only the caller's word earns a source's trust.
            if source and source != options.source and source.kind in ("web", "document"):
                write = replace(write, ceiling=Trust.UNTRUSTED)
            yield ImportedRecord(write)


def _under(headings: Iterable[str], text: str, at: datetime | None) -> str:
    names = (_without_day(name[:MAX_NAME], at) for name in headings)
    trail = " › ".join({name.casefold(): name for name in names if name}.values())
    return f"{trail}\n\n{text}".strip()


def _without_day(name: str, at: datetime | None) -> str:
    """Left in the text, the day of writing would pass for the day of what is told."""
    for order in get_args(DateOrder):
        with suppress(InvalidInput):
            day, rest = split_date(name, order)
            if day and at and day.date() == at.date():
                return rest
    return name


def _date_in_name(document: InputFile, order: DateOrder | None) -> datetime | None:
    """From the file's name, or else with its folders, as in 2026/03/02.md."""
    stem, folders = document.name.stem, document.name.parent.parts[-2:]
    try:
        found = split_date(stem, order)[0] or split_date("/".join([*folders, stem]), order)[0]
    except InvalidInput as error:
        raise InvalidInput(f"{document.path}: in its name, {error}") from None
    return found and to_time(found)


def _date_in_headings(headings: tuple[str, ...], order: DateOrder | None) -> datetime | None:
    """A journal's entry has its own date. A heading that only mentions one may be a deadline."""
    for heading in reversed(headings):
        with suppress(InvalidInput):
            if _YEAR.search(heading):
                return to_time(parse_date(_AFTER_DATE.split(heading)[0].strip("[]"), order))
    return None


def _blocks(markdown: str) -> Iterator[tuple[tuple[str, ...], str]]:
    """Paragraphs, list items and blocks of code, each with the blank lines after it."""
    lines = [line.rstrip() for line in markdown.split("\n")]
    headings, code = _outline(lines)
    levels: dict[int, str] = {}
    block = ""
    for number, line in enumerate(lines):
        if number in headings:
            yield tuple(levels.values()), block
            level, title = headings[number]
            levels = {above: t for above, t in levels.items() if above < level} | {level: title}
            block = ""
            continue
        if number not in code:
            line = "" if _RULE.fullmatch(line) else line
            if _ITEM.match(line) or (line[:1].strip() and block.endswith("\n\n")):
                yield tuple(levels.values()), block
                block = ""
        if block or line:
            block += f"{line}\n"
    yield tuple(levels.values()), block[:-1]


def _outline(lines: list[str]) -> tuple[dict[int, tuple[int, str]], set[int]]:
    """The level and title of each heading by its line, and the lines inside fenced code."""
    headings, code = {}, set[int]()
    tokens = _parser().parse("\n".join(lines))
    for place, token in enumerate(tokens):
        first, end = token.map or (0, 0)
        if token.type == "fence":
            code.update(range(first + 1, end))
        elif token.type == "heading_open" and not token.level:
            *above, title = tokens[place + 1].content.split("\n")
            # A whole paragraph above a rule is not meant as a heading. One line between two is.
            is_framed = above and _RULE.fullmatch(above[-1]) and not _ITEM.match(title)
            if title and (is_framed or not above):
                headings[first + len(above)] = int(token.tag[1]), title.rstrip("#").strip() or title
    return headings, code


@cache
def _parser() -> "MarkdownIt":
    """It finds blocks only. With HTML off, a heading right under a tag is still a heading."""
    from markdown_it import MarkdownIt

    return MarkdownIt("commonmark", {"html": False}).disable(["normalize", "inline", "reference"])


def _packed(blocks: list[str]) -> Iterator[str]:
    """Filled from the start, so that adding to a section leaves its earlier parts as they were."""
    text = ""
    for piece in (piece for block in blocks for piece in _pieces(block)):
        if text.strip() and len(text) + len(piece.rstrip()) > LONGEST:
            yield text.strip()
            text = ""
        text += piece
    if text.strip():
        yield text.strip()


def _pieces(block: str) -> Iterator[str]:
    if len(block) <= LONGEST:
        yield block
        return
    cuts = [0, *(found.end() for found in _CUT.finditer(block)), len(block)]
    for start, end in pairwise(cuts):
        yield from cut_at_spaces(block[start:end], LONGEST)
