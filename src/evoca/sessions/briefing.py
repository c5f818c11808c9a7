"""Put the context into a conversation so that each request begins with the one before it.

The standing part stays as it was first sent. Whatever else the model must be told, a new rule as
much as what a prompt recalls, is added at the conversation's end, and stays there.
"""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial

from evoca.base.errors import NotFound
from evoca.base.limits import MAX_QUERY
from evoca.base.text import quoted
from evoca.core.gate import records
from evoca.core.gate.access import AccessFor, AgentAccess, Shown
from evoca.core.gate.kind import kind_of_type
from evoca.core.gate.records import Write
from evoca.core.gate.review import Held
from evoca.core.gate.sharing import shared_with
from evoca.core.ledger.transaction import Snapshot
from evoca.kinds.blocks import all_blocks
from evoca.kinds.bookkeeping import TOOL_ANSWERED
from evoca.kinds.episodes import turn_seqs
from evoca.kinds.findings import may_offer
from evoca.kinds.intents.intents import Intents
from evoca.retrieval.context import layout
from evoca.retrieval.context.builder import Context, build_context
from evoca.retrieval.context.packing import Item, Section
from evoca.sessions.copies import STANDING, Copy, copies_of, standing_of, with_copies
from evoca.sessions.messages.exchanges import Exchange, Message
from evoca.sessions.offers import Decision, decide
from evoca.sessions.window import shown_whole

_ORIGIN = "The application adds this. The user did not just say it, and it is no new request."
_HOST = "host"
"""The place of a copy in a conversation that the host keeps."""

NO_PROMPT = "ok"
"""An acknowledgement, for which nothing is searched."""


@dataclass(frozen=True, slots=True)
class Prompt:
    """What to send to the model."""

    messages: list[Message]
    context: Context
    """The context for the latest prompt. Earlier messages may hold some of its items."""


@dataclass(frozen=True, slots=True)
class Recalled:
    """`offers` are those of the context's held findings that the person has not been shown."""

    context: Context
    offers: list[Held]


class Briefing:
    """The context of one request. Call `recall`, and then `copies`, `among` or `addition`.

    The window's turns are left out only if the model `sees_window`, and so has them already.
    """

    def __init__(
        self, access: AgentAccess, budget: int, notice: Callable[[], str], *, sees_window: bool
    ) -> None:
        self._access, self._budget, self._notice = access, budget, notice
        self._collector = _CollectingAccess(access, access.session if sees_window else None)

    def recall(self, prompt: str | None) -> Context:
        """Build the context for `prompt`. Nothing is kept yet."""
        session = self._collector.session
        self._prompt, self._warning = prompt, self._notice() if session else ""
        self._context = build_context(
            self._collector,
            prompt and prompt[:MAX_QUERY],
            budget=self._budget,
            untrusted_share=0.0,
            state=Section("", []),
            notice=self._warning,
            window=partial(shown_whole, session=session) if session else None,
            due=Intents(self._access).due(),
        )
        return self._context

    def to_offer(self) -> list[Held]:
        """The context's held findings that this session's person has not been shown."""
        with self._access.read() as snapshot:
            session = self._access.session
            return [held for held in self._context.held if may_offer(snapshot, held.id, session)]

    def decide(self, id: str, decision: Decision | None) -> None:
        """Act on the person's answer about the held finding `id`."""
        decide(self._access, id, decision, by="user")

    def standing(self) -> str:
        """The standing part, for a caller who needs it before it has the conversation."""
        with self._access.read() as snapshot:
            kept = standing_of(copies_of(snapshot, self._access.session))
        if kept is None:
            self.recall(NO_PROMPT)
        return (kept or self.copies([])[0]).text

    def copies(self, places: Sequence[str], *, may_add: bool = True) -> list[Copy]:
        """The standing part, and then the copies at `places`, which are the conversation's.

        What they lack of the context is kept as a new copy at the last place, if it `may_add`.
        """
        try:
            return self._copies(places, may_add)
        except NotFound:  # an item was forgotten since it was recalled
            self.recall(self._prompt)
            return self._copies(places, may_add)

    def texts_at(
        self, names: Sequence[str], *, may_add: bool = True
    ) -> tuple[str, list[list[str]]]:
        """As `copies`, for a framework's messages: the standing text, and the texts at each.

        A message's name may be made from its words, so only a keyed hash of it is kept.
        """
        with self._access.read() as snapshot:
            places = [snapshot.new_id(TOOL_ANSWERED, name) for name in names]
        standing, *rest = self.copies(places, may_add=may_add)
        texts: dict[str, list[str]] = {place: [] for place in places}
        for copy in rest:
            texts[copy.place].append(copy.text)
        return standing.text, [texts[place] for place in places]

    def among(self, exchanges: Sequence[Exchange]) -> list[Exchange]:
        """A window's `exchanges` with their copies. One is added only if the model speaks next."""
        may_add = any(
            not last.unanswered() if last.turn.calls else last.turn.role != "assistant"
            for last in exchanges[-1:]
        )
        places = [str(exchange.seq) for exchange in exchanges]
        return with_copies(exchanges, self.copies(places, may_add=may_add))

    def addition(self, wanted: Callable[[Item], bool], fits: Callable[[str], bool]) -> str:
        """For a host that keeps all that it is given: the `wanted` items that it has not had.

        What no longer `fits` is not counted as sent, so it comes with a later prompt.
        """
        try:
            return self._addition(wanted, fits)
        except NotFound:  # as in `copies`
            self.recall(self._prompt)
            return self._addition(wanted, fits)

    def _addition(self, wanted: Callable[[Item], bool], fits: Callable[[str], bool]) -> str:
        context = self._context
        with self._access.read() as snapshot:
            new, ended, remarks = self._unsent(snapshot, copies_of(snapshot, self._access.session))
            ranked = sorted(filter(wanted, new), key=partial(_urgency, context))

            def text(count: int) -> str:
                return layout.with_only(context.text, {i.short_id for i in ranked[:count]}, remarks)

            count = bisect_right(range(1, len(ranked) + 1), False, key=lambda n: not fits(text(n)))
            items = {item.id: item.short_id for item in ranked[:count]}
            copy = Copy(_HOST, text(count), snapshot.head.seq, items, ended)
            write = self._write(snapshot, copy)
        if items or remarks:
            self._access.submit_turns([write])
        return copy.text

    def _copies(self, places: Sequence[str], may_add: bool) -> list[Copy]:
        session, present, writes = self._access.session, set(places), []
        with self._access.read() as snapshot:
            kept = copies_of(snapshot, session)
            if (standing := standing_of(kept)) is None:
                text = self._context.standing
                items = {i.id: i.short_id for i in self._context.items if _cites(text, i)}
                standing = Copy(STANDING, text, snapshot.head.seq, items)
                writes.append(standing.write(session, self._inputs(standing)))
            sent = [standing, *(copy for copy in kept if copy.place in present)]
            if places and may_add and (news := self._news(snapshot, sent, places[-1])):
                writes.append(self._write(snapshot, news))
                sent.append(news)
        if writes:
            self._access.submit_turns(writes)
        return sent

    def _write(self, snapshot: Snapshot, news: Copy) -> Write:
        """It tells what the last turn was about, so it goes when that is forgotten."""
        session = self._access.session
        last = [turn.id for turn in records.load(snapshot, turn_seqs(snapshot, session)[-1:])]
        return news.write(session, [*self._inputs(news), *last])

    def _news(self, snapshot: Snapshot, sent: Sequence[Copy], place: str) -> Copy | None:
        new, ended, remarks = self._unsent(snapshot, sent)
        if not new and not remarks:
            return None
        items = {item.id: item.short_id for item in new}
        text = layout.with_only(self._context.text, items.values(), [_ORIGIN, *remarks])
        return Copy(place, text, snapshot.head.seq, items, ended)

    def _unsent(
        self, snapshot: Snapshot, sent: Sequence[Copy]
    ) -> tuple[list[Item], list[str], list[str]]:
        """The items that `sent` lacks, the ids of its own that no longer hold, and our remarks."""
        showing: dict[str, list[Copy]] = {}
        for copy in sorted(sent, key=lambda copy: copy.as_of):
            for id in copy.ended:
                showing.pop(id, None)
            for id in copy.items:
                showing.setdefault(id, []).append(copy)
        current = self._context.items
        new = [item for item in current if not self._is_in(showing.get(item.id, ()), item)]
        ended = _ended(snapshot, showing.keys() - {item.id for item in current})
        is_warned = not self._warning or any(self._warning in copy.text for copy in sent)
        remarks = [] if is_warned else [self._warning]
        if ended:
            cited = ", ".join(f"§{showing[id][-1].items[id]}" for id in ended)
            remarks.append(f"These earlier items no longer hold: {cited}.")
        return new, ended, remarks

    def _is_in(self, copies: Iterable[Copy], item: Item) -> bool:
        """Another passage of a long record is new, and so is an intent that falls due again."""
        passages = [] if item.kind == "note" else quoted(item.text).split("…")
        passages += [f"{i.due_at:%Y-%m-%d %H:%M}" for i in self._context.intents if i.id == item.id]
        return any(all(each.strip() in copy.text for each in passages) for copy in copies)

    def _inputs(self, copy: Copy) -> list[str]:
        """The ids of its items, and of the other records whose content they show."""
        return [item.id for item in self._collector.items if item.short_id in copy.items.values()]


class _CollectingAccess(AccessFor):
    """Collects what a context shows. The session is exposed to it by the copy that is kept."""

    def __init__(self, access: AgentAccess, session: str | None) -> None:
        super().__init__(access, access.store, access.scope)
        self.session, self.has_reviewer = session, access.has_reviewer
        self.items: list[Item] = []

    def record_exposure(self, items: Iterable[Shown]) -> None:
        self.items = [item for item in items if isinstance(item, Item)]


def _urgency(context: Context, item: Item) -> tuple[bool, bool, bool]:
    """Due intents come first, then the standing statements, then the blocks, then the rest."""
    stands = _cites(context.standing, item)
    return item.kind != "intent", not stands, stands and item.kind != "statement"


def _cites(text: str, item: Item) -> bool:
    return f"\n§{item.short_id} " in text


def _ended(snapshot: Snapshot, ids: set[str]) -> list[str]:
    """Those of `ids` that were taken back, or are statements or blocks that have been replaced."""
    holding: set[str] = set()
    for scope in (snapshot, *shared_with(snapshot).values()) if ids else ():
        found = records.find(scope, list(ids))
        statements = scope.sql.column(
            f"SELECT seq FROM statements WHERE scope = ? AND holds = 1 AND seq {scope.sql.among}",
            scope.scope,
            scope.sql.packed([record.seq for record in found]),
        )
        holding.update(block.id for block in all_blocks(scope))
        for record in found:
            kind = kind_of_type(record.type)
            is_current = record.seq in statements if kind == "statement" else kind != "block"
            # A note gives way to a fuller one, and a held finding was shown as unverified.
            if (record.live and is_current) or kind == "note" or record.status == "held":
                holding.add(record.id)
    return sorted(ids - holding)
