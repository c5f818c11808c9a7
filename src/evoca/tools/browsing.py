"""What the `browse` tool returns: a page of a listing, of a file or of matching lines."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from evoca.files.browsing import is_file, note_shown, pages_at, search
from evoca.gate.access import AgentAccess
from evoca.text.counting import plural
from evoca.text.quoting import fenced
from evoca.tools.reading import PAGE, Result

if TYPE_CHECKING:
    from evoca.files.pages import Page

_MATCH = 400


class _Line(NamedTuple):
    text: str
    page: "Page"
    number: int | None
    """Its place in the page, or `None` if it only names the page."""


def browsed(access: AgentAccess, path: str, pattern: str | None, offset: int) -> Result:
    """At most a page of text from `offset`, with the records that it shows."""
    pages = pages_at(access, path)
    if pattern:
        lines = (_Line(_cut(str(m)), page, m.line - 1) for page, m in search(pages, pattern))
    elif is_file(pages[0], path):
        lines = (_Line(text, pages[0], n) for n, text in enumerate(pages[0].text.split("\n")[:-1]))
    else:
        lines = (line for line in _listing(pages, is_root=not path.strip("/\\. ")))
    text, shown, place, end = "", set[str](), 0, offset + PAGE
    for line in lines:
        if place < end and (part := f"{line.text}\n"[max(offset - place, 0) : end - place]):
            text += part
            shown.update(
                line.page.ids[:1] if line.number is None else line.page.shows([line.number])
            )
        if (place := place + len(line.text) + 1) > end:
            break
    if not text:
        return Result("Nothing matches. Try a shorter pattern." if pattern else "There is no more.")
    note_shown(access, shown)
    more = f"\nFor more, call again with offset {end}." if place > end else ""
    return Result(fenced("tool_result", text) + more, tuple(sorted(shown)), verbatim=True)


def _listing(pages: list["Page"], *, is_root: bool) -> Iterator[_Line]:
    """Every file under a folder. At the root, a folder takes one line."""
    tops: dict[str, list[Page]] = {}
    for page in pages:
        tops.setdefault(page.path.partition("/")[0] if is_root else page.path, []).append(page)
    for top, (first, *others) in tops.items():
        count = f"{top}/ ({plural(len(others) + 1, 'file')})"
        yield _Line(top if top == first.path else count, first, None)


def _cut(line: str) -> str:
    """A long line's start, and its end, where its record's id is."""
    return line if len(line) <= _MATCH else f"{line[: _MATCH - 40]} … {line[-37:]}"
