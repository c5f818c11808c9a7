"""`scope.documents`: keep a knowledge base current from a folder or a file."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from evoca.base.trust import Source, Trust, check_source
from evoca.core.gate.access import Access
from evoca.kinds.documents import collections_of

if TYPE_CHECKING:
    from evoca.exchange.documents.reading import DocumentTexts


@dataclass(frozen=True, slots=True)
class SyncedDocuments:
    """What a sync did. It counts passages, and its paths start at the folder."""

    files: int
    added: int
    updated: int
    """Those that took the place of an earlier version."""

    ended: int
    unchanged: int
    withheld: int
    """Those, new or not, that are untrusted, and so in no default read."""

    held: int
    """The passages and endings, new or not, that wait for review."""

    notices: list[str]
    """What is not in effect, and how to put it in effect."""

    problems: list[str]
    """Each file that could not be read or was refused, with the cause. Its passages stay."""

    skipped: dict[str, str]
    """What was passed over, with why."""

    @property
    def ok(self) -> bool:
        """Whether every file was taken in."""
        return not self.problems


class Documents:
    """A scope's documents. Their passages are remembered texts, which follow the files."""

    def __init__(self, access: Access) -> None:
        self._access = access

    def sync(
        self, path: str | os.PathLike[str], *, source: Source | None = None
    ) -> SyncedDocuments:
        """Bring memory into step with the Markdown, text and HTML at `path`, which is only read.

        With no `source`, each file is a document, and is withheld unless the policy trusts it. A
        bad file stops no other. Raises `InvalidInput`, and changes nothing, if `path` itself cannot
        be read.
        """
        from evoca.exchange.documents.reading import has_left, read_documents

        found = read_documents(path)
        left = [each for each in self.paths() if has_left(each, found.path)]
        return self.take(found, left, check_source(source))

    def paths(self, *, sent: bool = False) -> list[str]:
        """Internal: the paths that have been synced; with `sent`, only those of clients."""
        with self._access.read() as snapshot:
            return sorted(c.path for c in collections_of(snapshot) if c.was_sent or not sent)

    def take(
        self,
        found: "DocumentTexts",
        left: Sequence[str],
        source: Source | None,
        sender: Trust | None = None,
    ) -> SyncedDocuments:
        """Internal: sync texts that have been read, from which `left` may have moved.

        `sender` is the highest trust of the client that sent them. No path is opened.
        """
        from evoca.exchange.documents.syncing import DocumentSync

        found.check()
        return DocumentSync(self._access, found, source, sender).run(left)
