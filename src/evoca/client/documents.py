"""`scope.documents` over HTTP: the files are read here, and the server is sent their text."""

from collections.abc import Sequence
from dataclasses import asdict

from evoca.base.trust import Source, Trust
from evoca.client.routing import Remote
from evoca.client.values import encoded
from evoca.exchange.documents.documents import Documents, SyncedDocuments
from evoca.exchange.documents.reading import DocumentTexts


class RemoteDocuments(Remote, Documents):
    sync = Documents.sync

    def paths(self, *, sent: bool = False) -> list[str]:
        """Internal: the paths that clients have synced."""
        return list(self._place.ask("GET /documents", {}, list[str]))

    def take(
        self,
        found: DocumentTexts,
        left: Sequence[str],
        source: Source | None,
        sender: Trust | None = None,
    ) -> SyncedDocuments:
        """Internal: send the texts. The token decides the sender's trust."""
        given = asdict(found) | {"left": list(left), "source": encoded("source", source)}
        synced: SyncedDocuments = self._place.ask("POST /documents", given, SyncedDocuments)
        return synced
