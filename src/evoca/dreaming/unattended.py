"""Dream a little at a time, for a host that has no nightly job and only moments to spare."""

import time
from datetime import datetime, timedelta
from typing import NamedTuple

from evoca.core.gate.access import Access
from evoca.core.ledger.transaction import Snapshot
from evoca.dreaming import dreamer
from evoca.dreaming.dream import has_news
from evoca.kinds.bookkeeping import DreamPosition, last_dream_position

_STEP = 100
"""How many records one dream reads. Time is checked between dreams."""

_LONGEST_PAST = 1_000
"""An older store's first dream reads all its past again, in one step."""


class DreamProgress(NamedTuple):
    """When a scope last recorded a turn, and last dreamt."""

    recorded: datetime | None
    dreamt: datetime | None
    is_behind: bool
    """Whether its next dream is too long to run unattended."""


def dream_if_due(access: Access, waited: timedelta, seconds: float) -> None:
    """If a record has `waited` for a dream, apply dreams until none is left or time is up."""
    end = time.monotonic() + seconds
    while _is_due(access, waited):
        dreamer.dream(access, _STEP).apply()
        if time.monotonic() >= end:
            return


def progress(access: Access) -> DreamProgress:
    """How far the scope has come."""
    with access.read() as snapshot:
        mark = last_dream_position(snapshot)
        last = snapshot.sql.value("SELECT max(seq) FROM turns WHERE scope = ?", snapshot.scope)
        return DreamProgress(last and _recorded_at(snapshot, last), mark.at, _is_behind(mark))


def _is_due(access: Access, waited: timedelta) -> bool:
    with access.read() as snapshot:
        mark = last_dream_position(snapshot)
        if _is_behind(mark) or not has_news(snapshot, mark.through):
            return False
        return _recorded_at(snapshot, mark.through + 1) <= snapshot.now - waited


def _is_behind(mark: DreamPosition) -> bool:
    return not mark.profiled and mark.through > _LONGEST_PAST


def _recorded_at(snapshot: Snapshot, seq: int) -> datetime:
    return snapshot.events_by_seq([seq])[seq].recorded_at
