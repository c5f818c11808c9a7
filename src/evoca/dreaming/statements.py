"""Take standing statements from what people said, for a closing session and for a dream alike.

Each is set beside the statements on the same matter, whether stored or found earlier in the same
pass. What counts is when they were said, and not the order in which they arrived.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from evoca.base.trust import Source, Trust
from evoca.core import index
from evoca.core.gate import records
from evoca.core.gate.kind import guard_of, select_records
from evoca.core.gate.records import Record, Write
from evoca.core.ledger.transaction import Snapshot
from evoca.core.storage.database import to_column
from evoca.dreaming.proposals import Evidence, ProposedWrite, extract_write, id_of
from evoca.kinds.bookkeeping import Reading
from evoca.kinds.episodes import REMEMBERED, is_speech
from evoca.kinds.profile import (
    ALWAYS_SHOWN,
    end_write,
    leaders,
    periods,
    root_of,
    same_owner,
    statement_write,
)
from evoca.language import changes
from evoca.language.keywords import index_terms, query_terms
from evoca.language.prose import own_sentences, sentences
from evoca.language.statements import LONGEST, Category, Said, find_statements

_LONGEST_NOTE = 1_000
"""A remembered text of more characters than this is a document, whose sentences are no orders."""

_COMPARED = 20
"""How many stored statements a new one is compared with, and how many of the same pass."""

_TURNS_LEANT_ON = 3
_MOST_UNCLEAR = 2
_CHANGE_IMPORTANCE = 50
_MODEL_IMPORTANCE = 70


@dataclass(slots=True)
class _Known:
    """A statement that is stored or proposed."""

    root: str
    text: str
    category: Category
    speaker: str | None
    metadata: Mapping[str, Any]
    source: Source
    trust: Trust
    turn: str
    """The id of the turn that said it, or its own if it was added directly."""
    last_said: datetime
    until: datetime | None = None


class StatementFinder:
    """Takes turns in order. A write's key names its turn, so no turn gives a statement twice."""

    def __init__(self) -> None:
        self._latest: dict[tuple[str | None, str | None], list[Record]] = {}
        self._known: dict[str, _Known] = {}
        self._proposed: dict[str, list[_Known]] = {}
        """The statements of this pass, under each of their terms."""
        self._taken: dict[str, str] = {}
        """The root of each saying of this pass, by its id."""
        self._wordings: dict[str, str] = {}
        """The root for which each proposal's text stands."""
        self._newest: datetime | None = None
        """The latest time of the turns that arrived before the one in hand."""

    def find(self, snapshot: Snapshot, turn: Record, reading: Reading) -> Iterator[ProposedWrite]:
        """The statements that one turn makes, less those taken before, and what they end."""
        if not _is_a_persons_own(turn):
            return
        before = self._turns_before(snapshot, turn)
        self._newest = max(self._newest or _newest_before(snapshot, turn), turn.at)
        found = find_statements(turn.data["text"], *(each.data["text"] for each in before))
        merged = _with_reading(found, turn.data["text"], reading)
        found = list(merged)
        for said, replaces in merged.items():
            yield from self._propose(snapshot, turn, said, before, replaces)
            if turn.at < self._newest:
                for later in _turns_after(snapshot, turn, said.text):
                    kept = find_statements(later.data["text"])
                    yield from self._passed_over(snapshot, later, kept)
        yield from self._passed_over(snapshot, turn, found)

    def _passed_over(
        self, snapshot: Snapshot, turn: Record, found: list[Said]
    ) -> Iterator[ProposedWrite]:
        """A sentence that is no statement alone is one if it changes a statement that holds."""
        for sentence in own_sentences(turn.data["text"]):
            text = sentence.text
            if len(text) > LONGEST or any(text in said.text for said in found):
                continue
            if not changes.tells_of_change(text):
                continue
            for old in self._related(snapshot, turn, text):
                is_changed = changes.bearing(text, old.text, old.category) in ("ends", "amends")
                if is_changed and _holds_at(old, turn.at):
                    # The end of a rule is no rule, and need not be in every context.
                    category = old.category if old.category == "preference" else "detail"
                    said = Said(text, category, _CHANGE_IMPORTANCE)
                    yield from self._propose(snapshot, turn, said, [])
                    break

    def _propose(
        self,
        snapshot: Snapshot,
        turn: Record,
        said: Said,
        before: list[Record],
        replaces: str | None = None,
    ) -> Iterator[ProposedWrite]:
        """The write that adds a statement, and those that end it or others, as one proposal."""
        speaker = turn.data.get("speaker")
        write = statement_write(
            said.text, said.category, speaker=speaker, importance=said.importance
        )
        write = replace(extract_write(turn, write, said.text), metadata=turn.metadata)
        if said.leans:
            leant_on = [each.id for each in before if said.text.split("\n")[0] in each.data["text"]]
            write = replace(write, derived_from=(*leant_on[-1:], turn.id))
        id = id_of(snapshot, write)
        if id in self._taken or snapshot.event(id) is not None:
            return
        origin = (turn.metadata, turn.source, turn.trust, turn.id)
        new = _Known(id, said.text, said.category, speaker, *origin, turn.at)
        if replaces:
            stored = (root_of(r) for r in records.find(snapshot, [replaces]) if r.live)
            replaces = self._taken.get(replaces) or next(stored, None)
        related = self._related(snapshot, turn, said.text, replaces)
        new, ended, unclear = self._settle(new, related, replaces)
        self._taken[id] = new.root

        data = dict(write.data)
        if new.root != id or new.until:  # else the gate looks for the same words
            data["repeats"] = new.root
        if unclear:
            data["unclear"] = unclear
        if gone := changes.withdrawn(said.text):
            data["withdraws"] = gone
        text = f"{new.category}: {f'{speaker}: ' if speaker else ''}{new.text}"
        for old, by in ended:
            text += f" (replaces: {old.text})" if by is new else f" (replaced by: {by.text})"
        # Proposals with one text are applied as one, which would join two statements.
        if self._wordings.setdefault(text.casefold(), new.root) != new.root:
            text += f" (said on {turn.at.date()})"
        evidence = (Evidence(turn.id, turn.at, said.text),)
        yield ProposedWrite("statement", text, replace(write, data=data), evidence)
        for old, by in ended:
            ending = _ending(old, by, write if by is new else None)
            yield ProposedWrite("statement", text, ending, evidence)

    def _settle(
        self, new: _Known, related: list[_Known], replaces: str | None
    ) -> tuple[_Known, list[tuple[_Known, _Known]], list[str]]:
        """The statement that `new` is or repeats, each ended one with its successor, and the roots
        of those that must be read together with it. `replaces` is the root that a model named.
        """
        at, ended, unclear, same = new.last_said, [], [], None
        earlier = [other for other in related if _holds_at(other, at)]
        later = sorted((o for o in related if o.last_said > at), key=lambda o: o.last_said)
        for old, by in [*((other, new) for other in earlier), *((new, other) for other in later)]:
            other = by if old is new else old
            bearing = changes.bearing(by.text, old.text, old.category)
            if old.root == replaces:
                bearing = _on_a_models_word(bearing, by.text, old.category)
            if bearing == "repeats" and _binds_as_much(other, new):
                same = same or other
            elif bearing == "ends" and by.trust >= old.trust and not (same and old is new):
                ended.append((old, by))
                old.until = by.last_said
                if old is new:
                    break
            elif bearing in ("ends", "amends", "unclear"):
                unclear.append((bearing == "unclear", other.root))
        if same:
            same.last_said = max(same.last_said, at)
            ended = [(old, same) for old, _ in ended]
        else:
            self._known[new.root] = new
            for term in index_terms(new.text).counts:
                self._proposed.setdefault(term, []).append(new)
        closest = sorted(unclear, key=lambda pair: pair[0])[:_MOST_UNCLEAR]
        return same or new, ended, [root for _, root in closest]

    def _related(
        self, snapshot: Snapshot, turn: Record, text: str, named: str | None = None
    ) -> list[_Known]:
        """The speaker's statements from other turns that share the rarest words with `text`."""
        query = changes.search_text(text)
        wanted = index.Filter(index.partitions(["statement"], Trust.AGENT))
        matches = index.Search(snapshot, query, wanted).best(_COMPARED)
        roots = [root_of(r) for r in records.load(snapshot, [match.seq for match in matches])]
        roots += [named] if named else []
        self._load(snapshot, [root for root in roots if root not in self._known])
        scores = Counter[str]()
        for stem in (stem for term in query_terms(query) for stem in term):
            holders = self._proposed.get(stem, [])
            for known in reversed(holders[-_COMPARED:]):
                scores[known.root] += 1 + 1_000 // len(holders)
        roots += [root for root, _ in scores.most_common(_COMPARED)]
        return [
            known
            for known in filter(None, map(self._known.get, dict.fromkeys(roots)))
            if known.speaker == turn.data.get("speaker")
            and known.turn != turn.id
            and known.category != "finding"
            and same_owner(known.metadata, turn.metadata)
        ]

    def _load(self, snapshot: Snapshot, roots: list[str]) -> None:
        times = periods(snapshot, roots)
        for record in leaders(snapshot, roots):
            data, root, cited = record.data, root_of(record), record.lineage.derived_from
            said = (data["text"], data["category"], data.get("speaker"), record.metadata)
            origin = (record.source, guard_of(record), cited[-1].id if cited else record.id)
            self._known[root] = _Known(root, *said, *origin, *times[root])

    def _turns_before(self, snapshot: Snapshot, turn: Record) -> list[Record]:
        """The speaker's last few turns in the session, oldest first."""
        if turn.session is None or turn.type == REMEMBERED:
            return []
        place = (turn.session, turn.data.get("speaker"))
        if (before := self._latest.get(place)) is None:
            statement = f"""SELECT seq FROM turns WHERE scope = ? AND session = ? AND seq < ?
                AND role = 'user' AND coalesce(speaker, '') = ?
                ORDER BY seq DESC LIMIT {_TURNS_LEANT_ON}"""
            values = (to_column(turn.session), turn.seq, to_column(place[1] or ""))
            found = select_records(snapshot, statement, *values)
            before = list(filter(_is_a_persons_own, reversed(found)))
        self._latest[place] = [*before, turn][-_TURNS_LEANT_ON:]
        return before


def _with_reading(found: list[Said], text: str, reading: Reading) -> dict[Said, str | None]:
    """Those `found` and a model's, each with the id of what it replaces. No sentence is in two."""
    merged: dict[Said, str | None] = dict.fromkeys(found)
    for start, end, category, replaces in reading.standing:
        said = Said(text[start:end], category, _MODEL_IMPORTANCE)
        parts = [part.strip() for part in sentences(said.text)]
        if same := next((s for s in merged if any(part in s.text for part in parts)), None):
            binds_more = category in ALWAYS_SHOWN and same.category not in ALWAYS_SHOWN
            said = replace(same, category=category) if binds_more else same
            replaces = merged.pop(same) or replaces
        merged[said] = replaces
    return merged


def _on_a_models_word(
    bearing: changes.Bearing | None, text: str, category: Category
) -> changes.Bearing:
    """How `text` bears on a statement that a model says it replaces, given the rules' `bearing`.

    A weak model names lines at random, and a wrong ending loses what someone said. So the words
    must show a change too, and only the rules end what binds. Otherwise the two are read together.
    """
    is_borne_out = bearing is not None or changes.tells_of_change(text)
    if is_borne_out and bearing != "repeats" and category not in ALWAYS_SHOWN:
        return "ends"
    return bearing or "unclear"


def _is_a_persons_own(turn: Record) -> bool:
    """Approval raises the trust of the agent's words, but does not make them a person's."""
    return (
        is_speech(turn)
        and turn.source.kind != "agent"
        and turn.trust >= Trust.USER
        and turn.data.get("role") != "assistant"
        and (turn.type != REMEMBERED or len(turn.data["text"]) <= _LONGEST_NOTE)
    )


def _holds_at(known: _Known, at: datetime) -> bool:
    return known.last_said <= at and (known.until is None or at < known.until)


def _binds_as_much(known: _Known, new: _Known) -> bool:
    """A rule that repeats a preference must not be lost in it."""
    return known.category in ALWAYS_SHOWN or new.category not in ALWAYS_SHOWN


def _ending(old: _Known, by: _Known, saying: Write | None) -> Write:
    """The write that ends `old`. It is an extract of the later turn, and so falls with that."""
    turn = saying.derived_from[-1] if saying else by.turn
    return replace(
        end_write(old.root, by=by.root),
        source=by.source,
        key=f"dream/{turn}/ends/{old.root}",
        at=saying.at if saying else by.last_said,
        derived_from=(turn,),
        extracted=True,
    )


def _newest_before(snapshot: Snapshot, turn: Record) -> datetime:
    statement = "SELECT seq FROM documents WHERE scope = ? AND seq < ? ORDER BY at DESC LIMIT 1"
    return next((record.at for record in select_records(snapshot, statement, turn.seq)), turn.at)


def _turns_after(snapshot: Snapshot, turn: Record, text: str) -> list[Record]:
    """The turns on the matter of `text` that were said after `turn`, yet arrived before it."""
    wanted = index.Filter(index.partitions(["episode"], Trust.USER), since=turn.at)
    matches = index.Search(snapshot, changes.search_text(text), wanted).best(_COMPARED)
    found = records.load(snapshot, [match.seq for match in matches if match.seq < turn.seq])
    return sorted(filter(_is_a_persons_own, found), key=lambda later: later.at)
