"""Every kind that a store holds. A new kind is listed here."""

from evoca.gate.kind import Kind
from evoca.kinds.episodes import Episodes
from evoca.kinds.owner import Owners
from evoca.kinds.runs.catalogue import run_kinds


def all_kinds() -> list[Kind]:
    """One of each."""
    return [
        Episodes(),
        Owners(),
        *run_kinds(),
    ]
