"""The context that a new session would get for a message, built without storing the message."""

from dataclasses import dataclass, replace

from evoca.api.scope import Scope
from evoca.core.gate.access import Access
from evoca.core.gate.sharing import count_out_of_reach
from evoca.core.ledger.transaction import Snapshot
from evoca.kinds.intents import firing, states
from evoca.kinds.intents.states import Intent
from evoca.language.matching import Text
from evoca.retrieval.context.builder import Context, build_context
from evoca.retrieval.context.packing import Item
from evoca.runs.projections import projection_section

_MORE_ROOM = 1_000
"""What was omitted is shown as far as this many more tokens would reach."""


@dataclass(frozen=True, slots=True)
class Preview:
    """A context, and what a person wants to know of it."""

    context: Context
    fired: frozenset[str]
    """The ids of the intents that the message itself would make due."""

    next_in: list[Item]
    """The omitted items that a somewhat larger budget would hold."""

    out_of_reach: int
    """How many shared scopes are left out because the caller's token does not cover them."""


class _NewSession(Access):
    """Reads as a session does before its first turn. Nothing that it reads taints anything."""

    def __init__(self, host: Access) -> None:
        super().__init__(host.store, host.scope)
        self.session = host.open_session(None).session


def preview(
    scope: Scope, message: str, speaker: str | None, budget: int, untrusted_share: float
) -> Preview:
    """The context for `speaker`'s `message`, as the first turn of a session. It writes nothing."""
    access = _NewSession(scope._access)
    with access.read() as snapshot:
        already, fired = _due(snapshot, message, speaker)
        out_of_reach = count_out_of_reach(snapshot)
    due = sorted(already + fired, key=lambda intent: (-intent.trust, intent.due_at))

    def within(tokens: int) -> Context:
        return build_context(
            access,
            message,
            budget=tokens,
            untrusted_share=untrusted_share,
            state=projection_section(access, ()),
            notice="",
            due=due,
            speaker=speaker,
        )

    context = within(budget)
    shown = {item.id for item in context.items}
    roomier = within(budget + _MORE_ROOM).items if context.omitted else []
    next_in = [item for item in roomier if item.id not in shown][: context.omitted]
    return Preview(context, frozenset(each.id for each in fired), next_in, out_of_reach)


def _due(
    snapshot: Snapshot, message: str, speaker: str | None
) -> tuple[list[Intent], list[Intent]]:
    """The intents that are due already, and those that the message would add."""
    text, now = Text(message), snapshot.now
    unended = states.select(snapshot, "phase NOT IN ('done', 'cancelled')")
    intents = states.load(snapshot, unended)
    met = {
        state.id for state in unended if message and firing.would_fire(state, text, speaker, now)
    }
    return [intent for intent in intents if intent.status == "due"], [
        replace(intent, status="due", due_at=now)
        for intent in intents
        if intent.id in met and intent.status == "waiting"
    ]
