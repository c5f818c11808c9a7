"""Cut a document into passages, with the splitter that an imported note goes through."""

import re
import warnings
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from evoca.base.errors import InvalidInput
from evoca.base.limits import MAX_NAME
from evoca.base.private import without_private
from evoca.base.trust import Source
from evoca.exchange.documents.reading import HTML, TEXT
from evoca.exchange.files.front_matter import Markdown, clipped_from, split_markdown
from evoca.exchange.files.items import digest
from evoca.exchange.files.pages import stamp_of
from evoca.exchange.importers.notes import sections

_NOT_CONTENT = "title, script, style, template, noscript, svg, nav, [role=navigation], [hidden]"
_NOT_SHOWN = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden", re.I)


@dataclass(frozen=True)
class DocumentPassage:
    """A stretch of a file, short enough to recall on its own."""

    file: str
    heading: str
    """The document's title and the headings that lead to it, or nothing."""

    body: str
    origin: Source | None
    """The page that the file says it was clipped from."""

    @property
    def text(self) -> str:
        """What is remembered. The first line says where it stands."""
        place = f"{self.file} › {self.heading}" if self.heading else self.file
        return f"{place}\n\n{self.body}".strip()

    @cached_property
    def wording(self) -> str:
        """The same for the same words under the same heading, in any file and however wrapped."""
        return digest(ascii((self.heading, self.body.split(), self.origin)), 24)


def passages_of(file: str, text: str, place: Path) -> list[DocumentPassage]:
    """The file's passages, each wording once. Raises `InvalidInput`, which names `place`."""
    if "\0" in text:
        raise InvalidInput(f"{place}: it holds zero bytes, and so is not a text file")
    if stamp_of(text):
        raise InvalidInput(f"{place}: Evoca wrote it from memory; `evoca files sync` reads those")
    text = without_private(text)  # before a cut, or the HTML parser, can part it from its tags
    if file.lower().endswith(HTML):
        note = _from_html(text, place)
    elif file.lower().endswith(TEXT):
        note = Markdown(place, {}, text)
    else:
        note = split_markdown(text, place)
    titles, origin = [note.title()] if note.get("title") else [], clipped_from(note)
    found = {}
    for section in (*sections(note.properties()), *sections(note.body)):
        names = {name.casefold(): name[:MAX_NAME] for name in (*titles, *section.headings)}
        passage = DocumentPassage(file, " › ".join(names.values()), section.text, origin)
        found[passage.wording] = passage
    return list(found.values())


def _from_html(html: str, place: Path) -> Markdown:
    """What a reader of the page sees, less its menus."""
    from bs4 import BeautifulSoup, ParserRejectedMarkup, UnusualUsageWarning
    from markdownify import MarkdownConverter

    converter = MarkdownConverter(
        heading_style="atx",
        bullets="-",
        escape_asterisks=False,
        escape_underscores=False,
        table_infer_header=True,
        wrap=True,
        wrap_width=None,
        strip=["img"],
    )
    try:
        with warnings.catch_warnings(action="ignore", category=UnusualUsageWarning):
            page = BeautifulSoup(html, "html5lib")
        title = page.title.get_text() if page.title else ""
        for element in (*page.select(_NOT_CONTENT), *page.find_all(style=_NOT_SHOWN)):
            element.extract()
        for link in page.select(":is(h1, h2, h3, h4, h5, h6) a"):
            # A heading's link to itself is a sign such as ¶.
            link.unwrap() if any(map(str.isalnum, link.get_text())) else link.extract()
        return Markdown(place, {"title": title.strip()}, converter.convert_soup(page).strip())
    except (ParserRejectedMarkup, RecursionError):
        raise InvalidInput(f"{place}: its HTML is broken, or nested too deeply") from None
