"""What is submitted to the gate, and what comes back."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

from evoca.limits import check_content
from evoca.trust import Source, Trust, check_source

MAX_KEY = 8_000


@dataclass(frozen=True, slots=True)
class Write:
    """A proposed record. It is plain data, so it can wait in a buffer until its transaction."""

    type: str
    data: Mapping[str, Any]
    source: Source | None = None
    """Left out, it is the default of the scope, session or run that submits the write."""

    key: str | None = None
    at: datetime | None = None
    metadata: Mapping[str, Any] = field(default_factory=dict)
    session: str | None = None

    ceiling: Trust = Trust.OPERATOR
    """The record gets no more trust than this, whatever its source."""

    derived_from: tuple[str, ...] = ()
    """Ids of the records that its content came from. It takes the lowest trust among them."""

    extracted: bool = False
    """It rests on `derived_from` alone, so neither its source nor a session's taint lowers it."""

    saw: tuple[str, ...] = ()
    """Ids of records that its writer had read. The gate adds those of the session's window."""

    changes: tuple[str, ...] = ()
    """Ids of the records that it ends, alters or withdraws. It needs their trust, or is held."""

    carries: tuple[Source, ...] = ()
    """Origins of what is attached, such as a document. An untrusted one taints the session."""

    hold: str | None = None
    """A reason to hold it for review even if the gate would store it."""

    def __post_init__(self) -> None:
        check_source(self.source)
        if self.key is not None:
            check_content(self.key, "key", limit=MAX_KEY)


@dataclass(frozen=True, slots=True)
class Receipt:
    """What became of a write."""

    id: str
    status: Literal["stored", "quarantined", "duplicate", "pending"]
    trust: Trust
    reason: str | None = None
    """Why it was held, lowered or altered, or how it was understood."""

    redacted: bool = False
    """Whether a credential was taken out of it."""

    def __repr__(self) -> str:
        reason = f", {self.reason!r}" if self.reason else ""
        return f"Receipt({self.id}, {self.status}, trust={self.trust}{reason})"
