"""The kinds that together keep a scope's facts."""

from evoca.gate.kind import Kind
from evoca.kinds.facts.claims import Claims
from evoca.kinds.facts.rules import Definitions, Merges


def fact_kinds() -> list[Kind]:
    """One of each."""
    return [Claims(), Definitions(), Merges()]
