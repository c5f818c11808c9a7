"""Keep the private text and credentials in a person's file, which may be their only copy.

Memory holds a mark in their place, so a page that is written from memory lacks them.
"""

from pathlib import Path

from evoca.base.credentials import redact
from evoca.base.errors import InvalidInput
from evoca.base.private import MARK, private_passages, without_private
from evoca.exchange.files.document_edits import is_stored_as
from evoca.exchange.files.front_matter import split_markdown
from evoca.exchange.files.pages import stamp_of


def with_own_body(page: str, found: str, place: Path) -> str:
    """A note's or a block's `page`, with the body of the file `found` if only secrets differ."""
    if page == found or not MARK.search(page):
        return page
    try:
        ours, theirs = (split_markdown(text, place).body for text in (page, found))
    except InvalidInput:
        return page
    head, body, end = page.rpartition(ours) if ours else ("", "", "")
    return f"{head}{theirs}{end}" if body and is_stored_as(theirs, ours) else page


def lost_secrets(before: str, after: str, *, was_redacted: bool) -> str:
    """The private passages that a person's file has `before` and not `after`.

    If its change `was_redacted`, the lines that hold a credential are among them. Otherwise those
    may be lines of memory's own that are being forgotten.
    """
    if (stamp := stamp_of(before)) and stamp.is_untouched:
        return ""
    secrets = private_passages(before)
    if was_redacted:
        public = without_private(before)
        harmless = set(redact(public, set()).split("\n"))
        secrets += ["\n".join(line for line in public.split("\n") if line not in harmless)]
    return "".join(f"{each}\n\n" for each in secrets if each.strip() not in after)
