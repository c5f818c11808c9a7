"""The kinds that keep skills."""

from evoca.gate.kind import Kind
from evoca.kinds.outcomes import Outcomes
from evoca.kinds.skills.tables import Versions, Withdrawals


def skill_kinds() -> list[Kind]:
    """Versions, what takes them out of use, and the outcomes that score them."""
    return [Versions(), Withdrawals(), Outcomes()]
