"""A scope's held writes as a person reads them."""

from collections import Counter
from dataclasses import dataclass, replace

from evoca.api.inspector import NumberedPage, paged
from evoca.api.quoting import ID, message_in_words, record_in_words
from evoca.api.scope import Scope
from evoca.core.gate import records
from evoca.core.gate.records import Record
from evoca.core.gate.review import Held, held_of, held_origins, rewording_of
from evoca.core.ledger.transaction import Snapshot
from evoca.kinds.facts.queries import Fact, displaced_by


@dataclass(frozen=True, slots=True)
class Card:
    """A held write, in which each record that it names is quoted in place of its id."""

    held: Held
    title: str
    displaced: list[Fact]
    """The facts that would stop holding."""

    lead: str
    wording: str | None
    """The part that a reviewer may reword, which follows `lead` in its sentence."""


@dataclass(frozen=True, slots=True)
class Queue:
    """A page of cards, and how many writes of each kind and from each source wait in all."""

    cards: NumberedPage[Card]
    kinds: Counter[str]
    sources: Counter[str]
    """A tainted write of the agent's counts for each untrusted source that its session had read."""


class Reviewing:
    """The reads behind the console's decisions."""

    def __init__(self, scope: Scope) -> None:
        self._access = scope._access
        self._register = self._access.store.gate.register

    def queue(self, kind: str, source: str, page: int, size: int) -> Queue:
        """The held writes, oldest first. A `kind` or `source` that none has narrows nothing."""
        with self._access.read() as snapshot:
            waiting = held_origins(snapshot)
            sources = Counter(str(each) for _, _, origins in waiting for each in origins)
            waiting = [w for w in waiting if source not in sources or source in map(str, w[2])]
            kinds = Counter(each for _, each, _ in waiting)
            seqs = [seq for seq, each, _ in waiting if kind not in kinds or each == kind]
            chosen = paged(seqs, page, size)
            cards = [self._card(snapshot, r) for r in records.load(snapshot, chosen.items)]
        return Queue(chosen.showing(cards), kinds, sources)

    def card(self, id: str) -> Card:
        """The card of one record, whatever its standing. Raises `NotFound`."""
        with self._access.read() as snapshot:
            return self._card(snapshot, records.require(snapshot, id))

    def standing(self, id: str) -> tuple[str, str]:
        """What became of a record, or of its rewording, and that one's text."""
        with self._access.read() as snapshot:
            record = records.require(snapshot, id)
            record = rewording_of(snapshot, record) or record
            standing = "approved" if record.live else record.standing
            return standing, record_in_words(snapshot, self._register, record)

    def in_words(self, message: str) -> str:
        """One of Evoca's messages, with each record that it names quoted in place of its id."""
        with self._access.read() as snapshot:
            return message_in_words(snapshot, self._register, message)

    def _card(self, snapshot: Snapshot, record: Record) -> Card:
        held = held_of(snapshot, self._register, record)
        text = record_in_words(snapshot, self._register, record)
        said = [line for line in held.change.split("\n") if not _is_quoted(line, text)]
        named = snapshot.events_by_id(ID.findall(held.reason))
        reason = ID.sub(lambda id: "what it acts on" if id[0] in named else id[0], held.reason)
        lead, wording = self._register.kind_of(record.type).wording(record) or ("", None)
        return Card(
            replace(held, text=text, reason=reason, change="\n".join(said)),
            "request to forget"
            if "forgets" in record.data
            else record.data.get("category", held.kind),
            displaced_by(snapshot, record),
            lead,
            wording,
        )


def _is_quoted(line: str, text: str) -> bool:
    """Whether a line of a change only names a record that `text` quotes in full."""
    return f"“{line.removeprefix('It acts on: ')}”" in text
