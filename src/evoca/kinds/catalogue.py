"""Every kind that a store holds. A new kind is listed here."""

from evoca.gate.kind import Kind
from evoca.kinds.episodes import Episodes
from evoca.kinds.facts.catalogue import fact_kinds
from evoca.kinds.owner import Owners


def all_kinds() -> list[Kind]:
    """One of each."""
    return [
        Episodes(),
        Owners(),
        *fact_kinds(),
    ]
