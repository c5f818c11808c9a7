"""An event: an envelope that is kept for ever, and a payload that can be erased."""

import hashlib
import json
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple, Self, TypeAlias

from evoca.base.clock import to_micros
from evoca.base.trust import Trust

Payload: TypeAlias = dict[str, Any]

GENESIS = bytes(32)
"""What the first event of a scope takes as the previous hash."""

SCOPE_CREATED = "scope.created"
SCOPE_ERASED = "scope.erased"
PAYLOADS_ERASED = "payloads.erased"


class Ref(NamedTuple):
    """A record, named by its scope's opaque id and its own id."""

    scope: str
    id: str


@dataclass(frozen=True, slots=True)
class Lineage:
    """What an event rests on."""

    derived_from: tuple[Ref, ...] = ()
    """Its content came from these. Erasure and revocation follow this edge."""

    saw: tuple[Ref, ...] = ()
    """These were in its writer's window. Only revocation follows this edge."""

    def encode(self) -> str:
        """The form that is stored and hashed."""
        if not (self.derived_from or self.saw):
            return ""
        return json.dumps([self.derived_from, self.saw], separators=(",", ":"))

    @classmethod
    def decode(cls, stored: str) -> "Lineage":
        """The inverse of `encode`."""
        return cls.from_lists(*json.loads(stored)) if stored else _NO_LINEAGE

    @classmethod
    def from_lists(cls, derived_from: list[list[str]], saw: list[list[str]]) -> Self:
        """A lineage from its two JSON lists of `[scope, id]` pairs."""
        return cls(tuple(Ref(*ref) for ref in derived_from), tuple(Ref(*ref) for ref in saw))


_NO_LINEAGE = Lineage()


@dataclass(slots=True)  # a frozen one takes four times as long to make, and reads make many
class Event:
    """One change to a scope, never altered. `payload` is `None` once it has been erased."""

    scope: str
    seq: int
    id: str
    type: str
    recorded_at: datetime
    trust: Trust
    lineage: Lineage
    payload: Payload | None

    @property
    def envelope(self) -> tuple[object, ...]:
        """Its columns as they are stored and hashed, from `seq` to `lineage`."""
        time = to_micros(self.recorded_at)
        return self.seq, self.id, self.type, time, int(self.trust), self.lineage.encode()

    def digest(self, previous: bytes, payload_hash: bytes) -> bytes:
        """The hash that chains this event to the one before it."""
        return envelope_hash(previous, payload_hash, self.scope, *self.envelope)


def envelope_hash(previous: bytes, payload_hash: bytes, *fields: object) -> bytes:
    """SHA-256 of the previous hash, the payload's hash, and the stored fields, a line each."""
    lines = "\n".join(map(str, fields)).encode("utf-8", "surrogatepass")
    return hashlib.sha256(previous + payload_hash + lines).digest()


def body_hash(body: str) -> bytes:
    """SHA-256 of a stored payload. Its salt is inside it, and is erased with it."""
    return hashlib.sha256(body.encode()).digest()
