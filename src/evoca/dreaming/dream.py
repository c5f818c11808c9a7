"""A dream: what it read, what it proposes, its report, and the way to apply or undo it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

from evoca.base.clock import to_micros
from evoca.base.errors import Conflict, NotFound
from evoca.base.limits import brief
from evoca.base.text import markdown, plural
from evoca.core.gate.access import Access
from evoca.core.gate.records import Write
from evoca.core.gate.register import APPROVED
from evoca.core.ledger.ledger import Ledger
from evoca.core.ledger.transaction import Snapshot
from evoca.core.storage.database import from_column, marks
from evoca.dreaming import proposals
from evoca.dreaming.entities import Recurring
from evoca.dreaming.facts import doubts
from evoca.dreaming.proposals import Proposal, ProposalKind
from evoca.kinds.bookkeeping import DreamPosition
from evoca.kinds.episodes import Episodes
from evoca.kinds.facts.writes import STATING
from evoca.kinds.reflections import OUTCOME_RECORDED

INPUTS = (*Episodes.types, OUTCOME_RECORDED, *STATING, APPROVED)
"""The types of event that can give a dream something to propose."""

_MOST_PASSED_OVER = 200
"""Past this many events of other types, a dream moves its mark, so as not to read them nightly."""


def has_news(snapshot: Snapshot, through: int) -> bool:
    """Whether the events past `through` are worth a dream, and so a new mark."""
    return snapshot.head.seq - through > _MOST_PASSED_OVER or bool(_inputs(snapshot, through))


def scopes_with_news(ledger: Ledger) -> list[str]:
    """The scopes with new input, with turns that a dream left unread, or with a fact gone stale."""
    now = to_micros(ledger.now())
    with ledger.database.read() as sql:
        names = sql.column(
            f"""SELECT s.name FROM scopes s LEFT JOIN dreams d ON d.scope = s.id
                AND (d.through, d.seq) = (
                    SELECT through, seq FROM dreams WHERE scope = s.id AND through > 0
                    ORDER BY through DESC, seq DESC LIMIT 1)
            WHERE s.name <> '' AND (
                d.unfinished = 1 OR s.head - coalesce(d.through, 0) > {_MOST_PASSED_OVER}
                OR EXISTS (
                    SELECT 1 FROM events e WHERE e.scope = s.id AND e.seq > coalesce(d.through, 0)
                    AND e.type IN ({marks(INPUTS)}))
                OR EXISTS (
                    SELECT 1 FROM fact_rules r WHERE r.scope = s.id AND EXISTS (
                        SELECT 1 FROM fact_spans f
                        WHERE f.predicate = r.predicate AND f.scope = r.scope
                        AND f.confirmed >= d.at - r.stale_after AND f.confirmed < ? - r.stale_after
                        AND f.since + 0 <= ? AND f.until + 0 > ?)))
            ORDER BY s.name""",
            *INPUTS,
            *[now] * 3,
        )
    return [from_column(name) for name in names]


def _inputs(snapshot: Snapshot, after: int) -> list[str]:
    statement = f"SELECT id FROM events WHERE scope = ? AND seq > ? AND type IN ({marks(INPUTS)})"
    return snapshot.sql.column(statement, snapshot.scope, after, *INPUTS)


MOST_LISTED = 200
"""How many proposals of each kind a report lists. `Dream.proposals` has them all."""

_HEADINGS: dict[ProposalKind, str] = {
    "statement": "Profile",
    "fact": "Facts",
    "merge": "Duplicates to merge",
    "intent": "Commitments",
    "skill": "Skills, to approve",
    "conflict": "Conflicts to settle",
    "stale": "Still true?",
}
_QUOTES = 2


@dataclass(frozen=True, slots=True)
class Usage:
    """What the model was asked in this dream. Turns that it had read before cost nothing."""

    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0


@dataclass(eq=False, repr=False)
class Dream:
    """Proposals drawn from what is new in a scope. `apply` and `undo` update their statuses."""

    _access: Access
    id: str
    at: datetime
    proposals: list[Proposal]
    applied: bool = False
    """Whether it was applied in full, so that the next dream begins where it ended."""

    turns: int = 0
    untrusted: int = 0
    """How many new turns it passed over as untrusted."""

    topics: list[str] = field(default_factory=list)
    rising: list[str] = field(default_factory=list)
    entities: list[Recurring] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    """Each failure of the model. The next dream asks it about those turns again."""

    usage: Usage = Usage()
    warnings: list[str] = field(default_factory=list)
    """What a person should mend, such as more rules than a context can hold."""

    _for_review: Sequence[Proposal] = ()
    """Tainted findings. The gate holds them, so they are not proposed and no report quotes them."""

    _began: DreamPosition | None = None
    """Where the last dream ended. A dream that is read back from the ledger has none."""

    _finish: Write | None = None
    """The write that marks where this one ends, made once no proposal is left undecided."""

    @property
    def report(self) -> str:
        """The dream for a person to read, in Markdown."""
        return _report(self, self._access.scope)

    def apply(self, only: Iterable[str] | None = None, *, skip: Iterable[str] = ()) -> "Dream":
        """Pass the proposals through the gate, and return this dream. Repeating it does no harm.

        With `only`, those proposals are applied, and the others stay proposed. Those in `skip` are
        passed over for good. Raises `NotFound` for an id that is not a proposal's.
        """
        skipped = self._check_ids(skip)
        wanted = {p.id for p in self.proposals} if only is None else self._check_ids(only)
        updated = {p.id: replace(p, status="skipped") for p in self._undecided() if p.id in skipped}
        chosen = [p for p in self._undecided() if p.id in wanted - skipped]
        updated |= {p.id: p for p in proposals.apply_proposals(self._access, self.id, chosen)}
        self.proposals = [updated.get(p.id, p) if p._writes else p for p in self.proposals]
        if self._finish and self._began and not self._undecided():
            proposals.apply_proposals(self._access, None, self._for_review)
            with self._access.transaction() as tx:
                # The new facts may have settled a doubt, or raised one.
                changes = [proposal for proposal in self.proposals if proposal._writes]
                self.proposals = [*changes, *doubts(tx, self._began)]
                own = {record.id for record in proposals.written_by(tx, self.id)}
                finish = self._finish
                # The mark passes the dream's own records, unless other input has come.
                if own.issuperset(_inputs(tx, finish.data["through"])):
                    finish = replace(finish, data={**finish.data, "through": tx.head.seq})
                self._access.store.gate.submit(tx, [finish])
            self._finish = None
        self.applied |= self._began is not None and not self._undecided()
        return self

    def undo(self) -> "Dream":
        """Retract all that it wrote, even after later dreams, and return this dream.

        Later dreams do not propose the same again. Raises `Conflict` if it was never applied.
        """
        if not proposals.undo(self._access, self.id) and not self.applied:
            raise Conflict(f"the dream {self.id} was not applied, so there is nothing to undo")
        self.proposals = [
            replace(p, status="undone") if p.status in ("stored", "quarantined") else p
            for p in self.proposals
        ]
        return self

    def __repr__(self) -> str:
        statuses = {proposal.status for proposal in self.proposals}
        state = "undone" if "undone" in statuses else "applied" if self.applied else "not applied"
        return f"Dream({self.id}, {self.turns} turns, {len(self.proposals)} proposals, {state})"

    def _undecided(self) -> list[Proposal]:
        return [proposal for proposal in self.proposals if proposal.status == "proposed"]

    def _check_ids(self, ids: Iterable[str]) -> set[str]:
        given = [ids] if isinstance(ids, str | Proposal) else list(ids)
        found = {each.id if isinstance(each, Proposal) else each for each in given}
        if unknown := found - {proposal.id for proposal in self.proposals}:
            raise NotFound(f"this dream has no proposal {brief(min(unknown, key=str))}")
        return found


def _report(dream: Dream, scope: str) -> str:
    week = {"Topics": dream.topics, "Rising": dream.rising}
    sections = {
        "Problems": [f"- {markdown(text, 400)}" for text in dict.fromkeys(dream.problems)],
        "Warnings": [f"- {markdown(text, 400)}" for text in dream.warnings],
        "The week": [
            f"- {key}: {', '.join(map(markdown, row))}" for key, row in week.items() if row
        ],
        **{heading: list(_listed(dream, kind)) for kind, heading in _HEADINGS.items()},
        "Names that recur": list(_names(dream)),
    }
    blocks = [f"# Dream of {markdown(scope)}, {dream.at.date()}", _summary(dream)]
    blocks += ["\n".join([f"## {title}\n", *lines]) for title, lines in sections.items() if lines]
    return "\n\n".join(blocks) + "\n"


def _summary(dream: Dream) -> str:
    statuses = {proposal.status for proposal in dream.proposals}
    parts = [f"Read {plural(dream.turns, 'new turn')}."] if dream.turns else []
    if dream.untrusted:
        parts.append(f"Passed over {dream.untrusted:,} as untrusted.")
    if dream.usage.calls:
        used = dream.usage
        parts.append(
            f"Model calls: {used.calls:,}, with {used.input_tokens:,} tokens in and "
            f"{used.output_tokens:,} out."
        )
    if dream.problems:
        parts.append(
            "The rules read the turns that the model failed on; it is asked again next time."
        )
    if not statuses:
        parts.append("Nothing to propose.")
    elif statuses & {"stored", "quarantined"}:
        parts.append(f"Applied{'' if dream.applied else ' in part'}, as the dream `{dream.id}`.")
    else:
        parts.append("Undone." if "undone" in statuses else "Nothing has been changed.")
    return " ".join(parts)


def _listed(dream: Dream, kind: ProposalKind) -> Iterator[str]:
    proposals = [proposal for proposal in dream.proposals if proposal.kind == kind]
    for proposal in proposals[:MOST_LISTED]:
        yield f"- **{markdown(proposal.text)}** `{proposal.id}`{_status_note(proposal)}"
        for each in proposal.evidence[:_QUOTES]:
            yield f"  - {each.at.date()}: “{markdown(each.quote, 160)}” `{each.id}`"
        if len(proposal.evidence) > _QUOTES:
            yield f"  - and {len(proposal.evidence) - _QUOTES} more"
    if len(proposals) > MOST_LISTED:
        yield f"- and {len(proposals) - MOST_LISTED:,} more"


def _status_note(proposal: Proposal) -> str:
    if proposal.status in ("proposed", "to confirm", "stored"):
        return ""
    status = "held for review" if proposal.status == "quarantined" else proposal.status
    return f" ({status}: {markdown(proposal.reason)})" if proposal.reason else f" ({status})"


def _names(dream: Dream) -> Iterator[str]:
    for entity in dream.entities:
        others = ", ".join(map(markdown, entity.alongside))
        together = f", often with {others}" if others else ""
        yield f"- {markdown(entity.name)}: {len(entity.turns)} turns{together}"
