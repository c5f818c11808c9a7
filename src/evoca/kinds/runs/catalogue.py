"""The kinds that durable runs need."""

from evoca.gate.kind import Kind
from evoca.kinds.runs.journal import Journals
from evoca.kinds.runs.leases import Leases
from evoca.kinds.runs.schedules import Schedules


def run_kinds() -> list[Kind]:
    """One of each."""
    return [Journals(), Schedules(), Leases()]
