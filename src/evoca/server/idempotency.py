"""`Idempotency-Key`: a request that is sent again, to any replica, takes effect once.

The first attempt claims the key in the store, and saves its response there. If it died between
the two, the next attempt runs again, and the gate finds the first one's records by their key.
"""

import hmac
import os
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from datetime import timedelta

from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from starlette.exceptions import HTTPException
from starlette.responses import Response

from evoca.api.memory import Memory
from evoca.base.clock import to_micros
from evoca.base.errors import Conflict, Forbidden, InvalidInput, NotFound, PolicyError, StorageError
from evoca.core.storage.database import to_column

KEPT = timedelta(hours=24)
MAX_KEY = 255
_NONCE = 12
_SWEEP_ONE_IN = 64
_REFUSALS = (InvalidInput, PolicyError, NotFound, Conflict, Forbidden)


class Attempt:
    """One try at a request whose response may quote `scope`.

    The request is stored as a hash and the response encrypted, both under the token's secret and
    the client's key, neither of which the store has. An erasure in `scope` deletes the response.
    """

    def __init__(self, memory: Memory, secret: str, key: str, scope: str, request: bytes) -> None:
        if not 0 < len(key) <= MAX_KEY:
            raise InvalidInput(f"an Idempotency-Key has 1 to {MAX_KEY} characters")
        root = hmac.digest(secret.encode(), key.encode(), "sha256")
        self._id = hmac.digest(root, b"id", "sha256")
        self._cipher = AESGCM(hmac.digest(root, b"cipher", "sha256"))
        self._memory, self._scope = memory, scope
        self.fingerprint = hmac.digest(root, b"request " + request, "sha256")
        self.is_first = True

    def answer(self, work: Callable[[], Response]) -> Response:
        """The saved response if there is one, or else that of `work`."""
        if saved := self._claim():
            return saved
        before = _current_attempt.set(self)
        try:
            response = work()
        except _REFUSALS:
            if self.is_first:  # a refusal wrote nothing, so it frees the key
                self._settle("DELETE FROM replies")
            raise
        finally:
            _current_attempt.reset(before)
        nonce = os.urandom(_NONCE)
        sealed = nonce + self._cipher.encrypt(nonce, response.body, None)
        # The scope is null if an erasure came while the response was being made.
        save = "UPDATE replies SET status = ?, sealed = CASE WHEN scope IS NOT NULL THEN ? END"
        self._settle(save, response.status_code, sealed)
        return response

    def _claim(self) -> Response | None:
        now = self._memory.now()
        # The commit of the request's own write makes every earlier commit durable too.
        with self._memory.database.write(durable=False) as sql:
            if self._id[0] % _SWEEP_ONE_IN == 0:
                sql.run("DELETE FROM replies WHERE began_at < ?", to_micros(now - KEPT))
            if sql.run(
                "INSERT INTO replies VALUES (?, ?, ?, ?, NULL, NULL) ON CONFLICT DO NOTHING",
                self._id,
                self.fingerprint,
                to_column(self._scope),
                to_micros(now),
            ):
                return None
            find = "SELECT fingerprint, status, sealed FROM replies WHERE request = ?"
            fingerprint, status, sealed = sql.row(find, self._id) or (self.fingerprint, None, None)
        self.is_first = False
        if fingerprint != self.fingerprint:
            raise InvalidInput("this Idempotency-Key was used for a different request")
        if status is None:
            return None
        if sealed is None:
            raise HTTPException(410, "this request took effect; an erasure has taken its response")
        body = self._cipher.decrypt(sealed[:_NONCE], sealed[_NONCE:], None)
        media_type = "application/json" if body else None
        return Response(body, status, {"Idempotent-Replayed": "true"}, media_type)

    def _settle(self, statement: str, *values: object) -> None:
        """Change the saved reply. A failure is ignored, since the client must get its response."""
        with suppress(StorageError), self._memory.database.write(durable=False) as sql:
            sql.run(f"{statement} WHERE status IS NULL AND request = ?", *values, self._id)


_current_attempt: ContextVar[Attempt | None] = ContextVar("attempt", default=None)


def once(attempt: Attempt | None, work: Callable[[], Response]) -> Response:
    """The response of `work`, by way of the request's attempt if it has a key."""
    return attempt.answer(work) if attempt else work()


def write_key() -> str | None:
    """The key under which the gate should store what this request writes, if it has one."""
    attempt = _current_attempt.get()
    # The gate keeps a key for ever, and a client may give its own to a new request after `KEPT`.
    return f"request:{attempt.fingerprint[:16].hex()}" if attempt else None


def only_once() -> None:
    """For a request that the gate cannot recognise: raise a 409 rather than risk it twice."""
    attempt = _current_attempt.get()
    if attempt and not attempt.is_first:
        raise HTTPException(
            409,
            "an earlier request with this Idempotency-Key is in progress, or was cut off, and may "
            "have taken effect. Try again; if this persists, check its effect and use a new key",
            {"Retry-After": "1"},
        )
