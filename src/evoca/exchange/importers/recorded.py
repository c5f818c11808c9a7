"""Know the turns of a Claude Code transcript that the hook recorded as they happened.

Such a turn is given the key that the hook gave it. The gate then counts it as a duplicate, even if
it was stored as an excerpt or has since been forgotten, and it still taints what follows it.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from evoca.core.gate.access import Access
from evoca.core.storage.database import to_column
from evoca.exchange.importers.items import ImportedTurn
from evoca.kinds.episodes import TURN_ADDED
from evoca.sessions.transcript import hook_key

_PROGRAM = "claude-code"


class RecordedTurns:
    """Takes one transcript's turns in order."""

    def __init__(self, access: Access) -> None:
        self._access = access
        self._places: dict[str, dict[str, list[int | None]]] = {}

    def keyed(self, entry: ImportedTurn) -> ImportedTurn:
        """The turn, with the hook's key if the hook has recorded it."""
        session, turn = (entry.session or "").removeprefix(f"{_PROGRAM}:"), entry.turn
        if session not in self._places:
            self._places[session] = self._places_in(session)
        if not (places := self._places[session]):
            return entry
        if turn.calls or turn.answers:
            call = ("result", turn.answers) if turn.answers else ("call", turn.calls[0].id)
            return self._first_found(entry, session, [call]) or entry
        role, text = turn.role, turn.text.strip()
        named = [(role, entry.metadata.get("prompt", ""), text)]
        unnamed = [(role, place, text) for place in places[role]]
        return self._first_found(entry, session, named) or (
            self._first_found(entry, session, unnamed) or entry
        )

    def _first_found(
        self, entry: ImportedTurn, session: str, parts: Sequence[tuple[object, ...]]
    ) -> ImportedTurn | None:
        with self._access.read() as snapshot:
            keys = [hook_key(_PROGRAM, session, *each) for each in parts]
            by_id = {snapshot.new_id(TURN_ADDED, key): key for key in keys}
            found = next(iter(snapshot.events_by_id(list(by_id))), None)
        return replace(entry, key=by_id[found]) if found else None

    def _places_in(self, session: str) -> dict[str, list[int | None]]:
        """With no prompt id, the hook knows a turn by the last one before it in another role."""
        with self._access.read() as snapshot:
            statement = "SELECT seq, role FROM turns WHERE scope = ? AND session = ? ORDER BY seq"
            rows = snapshot.sql.rows(statement, snapshot.scope, to_column(session))
        places: dict[str, list[int | None]] = defaultdict(list)
        for (seq, before), (_, role) in pairwise([(None, None), *rows]):
            if role != before:
                places[role].append(seq)
        return places
