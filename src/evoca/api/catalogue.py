"""Every kind that a store holds. A new kind is listed here."""

from evoca.core.gate.kind import Kind
from evoca.core.gate.zones import Timezones
from evoca.kinds.blocks import BlockVersions
from evoca.kinds.bookkeeping import Answers, Dreams, Folders, Owners, Readings, VectorErasure
from evoca.kinds.documents import DocumentCollections
from evoca.kinds.entries import Entries
from evoca.kinds.episodes import Episodes, Notes
from evoca.kinds.facts.kinds import Claims, Definitions, Merges
from evoca.kinds.forgetting import Forgettings
from evoca.kinds.intents.firing import Comparisons
from evoca.kinds.intents.intents import IntentMarks, IntentNotices, IntentStates
from evoca.kinds.profile_tables import Statements
from evoca.kinds.reflections import Outcomes, Reflections
from evoca.kinds.skills.tables import Versions, Withdrawals
from evoca.runs.journal import Journals
from evoca.runs.leases import Leases
from evoca.runs.schedules import Schedules
from evoca.sessions.window import Compactions


def all_kinds() -> list[Kind]:
    """A new instance of each kind, in the order in which they are given an event."""
    return [
        Episodes(),
        BlockVersions(),
        Compactions(),
        Notes(),
        Entries(),
        VectorErasure(),
        Answers(),
        Readings(),
        Dreams(),
        Owners(),
        Timezones(),
        Folders(),
        DocumentCollections(),
        Statements(),
        Reflections(),
        Versions(),
        Withdrawals(),
        Outcomes(),
        IntentStates(),
        IntentMarks(),
        IntentNotices(),
        Comparisons(),
        Claims(),
        Definitions(),
        Merges(),
        Journals(),
        Schedules(),
        Leases(),
        Forgettings(),
    ]
