"""Addresses, and templates as responses. Whatever is stored comes out as text."""

import json
import re
import zlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime
from difflib import SequenceMatcher
from functools import cache, partial
from itertools import groupby, pairwise
from pathlib import Path
from typing import Literal, TypeAlias
from urllib.parse import quote, unquote, urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined, pass_context
from jinja2.runtime import Context
from starlette.requests import Request
from starlette.responses import HTMLResponse

from evoca import Fact, Held
from evoca.base.errors import InvalidInput
from evoca.base.limits import brief
from evoca.base.text import plural, printable
from evoca.base.zones import as_given, local
from evoca.retrieval.context.layout import CITATION

LineKind: TypeAlias = Literal["added", "removed", "same", "note"]
_WORDS = re.compile(r"\w+|\W")
_LONGEST_COMPARED = 2_000
"""Comparing two lines word by word takes quadratic time."""


@dataclass(frozen=True, slots=True)
class DiffLine:
    """One line, in parts. Each part says whether it is what changed."""

    kind: LineKind
    parts: tuple[tuple[str, bool], ...]


def of_change(held: Held, displaced: Sequence[Fact]) -> list[DiffLine]:
    """What approving a write would alter: sentences, and lines that come and go."""
    if displaced:
        gone = [_plain("removed", str(fact)) for fact in displaced]
        return _with_words_marked([*gone, _plain("added", held.text)])
    kinds: dict[str, LineKind] = {"+ ": "added", "- ": "removed"}
    return _with_words_marked(
        _plain(kinds[line[:2]], line[2:]) if line[:2] in kinds else _plain("note", line)
        for line in held.change.splitlines()
    )


def of_unified(diff: str) -> list[DiffLine]:
    """A unified diff, less its headings. A gap between two hunks becomes a note."""
    kinds: dict[str, LineKind] = {"+": "added", "-": "removed", " ": "same"}
    return _with_words_marked(
        _plain(kinds[line[0]], line[1:]) if line[0] in kinds else _plain("note", "⋯")
        for line in diff.splitlines()[3:]
    )


def _plain(kind: LineKind, text: str) -> DiffLine:
    return DiffLine(kind, ((text, False),))


def _with_words_marked(lines: Iterable[DiffLine]) -> list[DiffLine]:
    """Where removed lines are followed by added ones, compare them in pairs."""
    runs = [list(run) for _, run in groupby(lines, key=lambda line: line.kind)]
    for old, new in pairwise(runs):
        if (old[0].kind, new[0].kind) == ("removed", "added"):
            for place in range(min(len(old), len(new))):
                old[place], new[place] = _compared(old[place], new[place])
    return [line for run in runs for line in run]


def _compared(old: DiffLine, new: DiffLine) -> tuple[DiffLine, DiffLine]:
    texts = old.parts[0][0], new.parts[0][0]
    if max(map(len, texts)) > _LONGEST_COMPARED:
        return old, new
    before, after = (_WORDS.findall(text) for text in texts)
    matcher = SequenceMatcher(None, before, after)
    if matcher.ratio() < 0.6:  # marking nearly every word would help nobody
        return old, new
    steps = matcher.get_opcodes()
    went = tuple(("".join(before[i:j]), tag != "equal") for tag, i, j, _, _ in steps if i < j)
    came = tuple(("".join(after[i:j]), tag != "equal") for tag, _, _, i, j in steps if i < j)
    return replace(old, parts=went), replace(new, parts=came)


_NAMES = frozenset(
    {"scope", "entity", "predicate", "session", "skill", "run", "action", "step", "source"}
)
STATIC = Path(__file__).with_name("static")


def render(request: Request, template: str, status: int = 200, /, **values: object) -> HTMLResponse:
    """The page. Controls and invisible characters, which could hide text, are shown as escapes."""
    page = _templates().get_template(f"{template}.html")
    root = root_of(request)
    html = page.render(
        {"root": root, "static": partial(_static, root), "visit": None, "zone": "UTC", **values}
    )
    return HTMLResponse(printable(html), status)


def root_of(request: Request) -> str:
    """The path at which the console is mounted."""
    return str(request.scope.get("root_path", ""))


def address(root: str, page: str, query: Mapping[str, object]) -> str:
    """The path and query of `page`. A value that is `None` or empty is left out."""
    given = {
        key: pack(str(value)) if key in _NAMES else str(value)
        for key, value in query.items()
        if value is not None and value != ""
    }
    return f"{root}/{page}{'?' if given else ''}{urlencode(given, errors='replace')}"


def pack(name: str) -> str:
    """`name` with escapes for what a form would alter: line breaks, NUL, lone surrogates."""
    return "".join(
        char if char.isprintable() and char != "%" else quote(char, errors="surrogatepass")
        for char in name
    )


def unpack(packed: str) -> str:
    """The inverse of `pack`. Raises `InvalidInput`."""
    try:
        return unquote(packed, errors="surrogatepass")
    except UnicodeDecodeError:
        raise InvalidInput(f"the name {brief(packed)} has an escape that is not UTF-8") from None


def _static(root: str, name: str) -> str:
    return f"{root}/static/{name}?v={_checksum(name):x}"


@cache
def _checksum(name: str) -> int:
    """A file's address changes with its content, so that a browser may keep it."""
    return zlib.crc32((STATIC / name).read_bytes())


@pass_context
def _day(page: Context, time: datetime | int) -> str:
    day = date.fromordinal(time) if isinstance(time, int) else on_its_day(time, page["zone"])
    return f"{day.day} {day:%b} {day.year}"


@pass_context
def _moment(page: Context, time: datetime) -> str:
    there = local(time, page["zone"])
    return f"{_day(page, there.toordinal())}, {there:%H:%M}"


def on_its_day(time: datetime, zone: str) -> datetime:
    """`time` where its day is counted. In a scope with no zone, the console's days are UTC's."""
    return time.astimezone(UTC) if zone == "UTC" else as_given(time, zone)


def _clip(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most - 1].rstrip()}…"


def _noun(type: str) -> str:
    """An event's type in words. One that only adds a record is named for that record."""
    return type.removesuffix(".added").replace(".", " ").replace("_", " ")


def _sentence(text: str) -> str:
    return f"{text[:1].upper()}{text[1:]}{'' if text.endswith(('.', '?')) else '.'}"


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    templates.filters |= {
        "change": of_change,
        "clip": _clip,
        "counted": plural,
        "day": _day,
        "iso": lambda day: date.fromordinal(day).isoformat(),
        "json": partial(json.dumps, indent=2, ensure_ascii=False),
        "moment": _moment,
        "noun": _noun,
        "number": "{:,}".format,
        "pack": pack,
        "sentence": _sentence,
        "uncited": partial(CITATION.sub, ""),
    }
    return templates
