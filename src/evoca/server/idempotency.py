"""`Idempotency-Key`: a request that is sent again, to any replica, takes effect once.

The first attempt claims the key in the store, and saves its response there. If it died between
the two, the next attempt runs again, and the gate finds the first one's records by their key.
"""

import hmac
import json
import os
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import timedelta

from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from starlette.responses import Response

from evoca.clock import to_micros
from evoca.errors import Conflict, InvalidInput
from evoca.memory import Memory

KEPT = timedelta(hours=24)
MAX_KEY = 255
_NONCE = 12
_SWEEP_ONE_IN = 64


class Attempt:
    """One try at a request.

    All that is stored is hashed or encrypted under the token's secret and the client's key, neither
    of which the store has. So a saved response keeps no text that an erasure would have to find.
    """

    def __init__(self, memory: Memory, secret: str, key: str, request: bytes) -> None:
        if not 0 < len(key) <= MAX_KEY:
            raise InvalidInput(f"an Idempotency-Key has 1 to {MAX_KEY} characters")
        root = hmac.digest(secret.encode(), key.encode(), "sha256")
        self.id = hmac.digest(root, b"id", "sha256")
        self._fingerprint = hmac.digest(root, b"request " + request, "sha256")
        self._cipher = AESGCM(hmac.digest(root, b"cipher", "sha256"))
        self._ledger = memory._ledger
        self.is_first = True

    def claim(self) -> Response | None:
        """The saved response, if there is one. Raises `InvalidInput` if the key was another's."""
        now = self._ledger.now()
        # The commit of the request's own write makes every earlier commit durable too.
        with self._ledger.database.write(durable=False) as sql:
            if self.id[0] % _SWEEP_ONE_IN == 0:
                sql.run("DELETE FROM replies WHERE began_at < ?", to_micros(now - KEPT))
            claim = "INSERT INTO replies VALUES (?, ?, ?, NULL) ON CONFLICT (request) DO NOTHING"
            if sql.run(claim, self.id, self._fingerprint, to_micros(now)):
                return None
            row = sql.row("SELECT fingerprint, sealed FROM replies WHERE request = ?", self.id)
        self.is_first = False
        fingerprint, sealed = row or (self._fingerprint, None)
        if fingerprint != self._fingerprint:
            raise InvalidInput("this Idempotency-Key was used for a different request")
        if sealed is None:
            return None
        head, _, body = self._cipher.decrypt(sealed[:_NONCE], sealed[_NONCE:], None).partition(
            b"\n"
        )
        status, media_type = json.loads(head)
        return Response(body, status, {"Idempotent-Replayed": "true"}, media_type)

    def settle(self, reply: "Reply") -> None:
        """Save a success. A refusal wrote nothing, so it frees the key. A failure may have."""
        if reply.status < 300:
            nonce, head = os.urandom(_NONCE), json.dumps([reply.status, reply.media_type]).encode()
            sealed = nonce + self._cipher.encrypt(nonce, head + b"\n" + reply.body, None)
            self._run("UPDATE replies SET sealed = ? WHERE sealed IS NULL AND request = ?", sealed)
        elif reply.status < 500 and self.is_first:
            self._run("DELETE FROM replies WHERE sealed IS NULL AND request = ?")

    def _run(self, statement: str, *values: object) -> None:
        with self._ledger.database.write(durable=False) as sql:
            sql.run(statement, *values, self.id)


@dataclass(frozen=True, slots=True)
class Reply:
    """A response, as it is saved."""

    status: int
    media_type: str | None
    body: bytes


attempt_in_hand: ContextVar[Attempt | None] = ContextVar("attempt", default=None)


def write_key() -> str | None:
    """The key under which the gate should store what this request writes, if it has one."""
    attempt = attempt_in_hand.get()
    return f"request:{attempt.id[:16].hex()}" if attempt else None


def only_once() -> None:
    """For a request that the gate cannot recognise: raise `Conflict` rather than risk it twice."""
    attempt = attempt_in_hand.get()
    if attempt and not attempt.is_first:
        raise Conflict(
            "an earlier request with this Idempotency-Key is in progress, or was cut off, and may "
            "have taken effect. Try again; if this persists, check its effect and use a new key"
        )
