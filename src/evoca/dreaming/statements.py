"""Take standing statements from what people said, for a closing session and for a dream alike."""

from collections.abc import Iterator
from dataclasses import replace

from evoca.base.trust import Trust
from evoca.core.gate.kind import select_records
from evoca.core.gate.records import Record
from evoca.core.ledger.transaction import Snapshot
from evoca.core.storage.database import to_column
from evoca.dreaming.proposals import Evidence, ProposedWrite, extract_write, id_of
from evoca.kinds.bookkeeping import Reading
from evoca.kinds.episodes import REMEMBERED, is_speech
from evoca.kinds.profile import statement_write
from evoca.language.statements import find_statements

_LONGEST_NOTE = 1_000
"""A remembered text of more characters than this is a document, whose sentences are no orders."""


class StatementFinder:
    """Takes turns in order. A write's key names its turn, so no turn gives a statement twice."""

    def __init__(self) -> None:
        self._latest: dict[tuple[str | None, str | None], Record] = {}

    def find(self, snapshot: Snapshot, turn: Record, reading: Reading) -> Iterator[ProposedWrite]:
        """The statements that one turn makes, less those that have been taken before."""
        if not _is_a_persons_own(turn):
            return
        speaker, before = turn.data.get("speaker"), self._turn_before(snapshot, turn)
        for said in find_statements(turn.data["text"], before.data["text"] if before else ""):
            write = statement_write(
                said.text, said.category, speaker=speaker, importance=said.importance
            )
            write = replace(extract_write(turn, write, said.text), metadata=turn.metadata)
            if said.leans and before:
                write = replace(write, derived_from=(before.id, turn.id))
            if snapshot.event(id_of(snapshot, write)) is None:
                text = f"{said.category}: {f'{speaker}: ' if speaker else ''}{said.text}"
                yield ProposedWrite(
                    "statement", text, write, (Evidence(turn.id, turn.at, said.text),)
                )

    def _turn_before(self, snapshot: Snapshot, turn: Record) -> Record | None:
        """The speaker's previous turn in the session."""
        if turn.session is None or turn.type == REMEMBERED:
            return None
        place = (turn.session, turn.data.get("speaker"))
        before, self._latest[place] = self._latest.get(place), turn
        if before is not None:
            return before
        statement = """SELECT seq FROM turns WHERE scope = ? AND session = ? AND seq < ?
            AND role = 'user' AND coalesce(speaker, '') = ? ORDER BY seq DESC LIMIT 1"""
        found = select_records(
            snapshot, statement, to_column(turn.session), turn.seq, to_column(place[1] or "")
        )
        return next(filter(_is_a_persons_own, found), None)


def _is_a_persons_own(turn: Record) -> bool:
    """Approval raises the trust of the agent's words, but does not make them a person's."""
    return (
        is_speech(turn)
        and turn.source.kind != "agent"
        and turn.trust >= Trust.USER
        and turn.data.get("role") != "assistant"
        and (turn.type != REMEMBERED or len(turn.data["text"]) <= _LONGEST_NOTE)
    )
