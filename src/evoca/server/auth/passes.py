"""Passes: a token's secret, encrypted to be kept in a cookie or a sign-in link.

The key comes from the token's stored hash. So every replica can open a pass with no state of its
own, and none can once the token is revoked. A pass is no use as a bearer token, and the store
alone is not enough to forge one, since it does not hold the secret.
"""

import base64
import hmac
import re
from dataclasses import dataclass
from datetime import timedelta

from cryptography.fernet import Fernet, InvalidToken

from evoca import Memory
from evoca.base.errors import Unauthenticated
from evoca.server.auth.bounds import authenticate, require
from evoca.server.auth.tokens import Tokens

_PASS = re.compile(r"(\w{1,64})\.([\w-]{1,512})", re.ASCII)


@dataclass(frozen=True, slots=True)
class PassKind:
    """What a pass is for, and how long it lasts. A pass for one use does not open as another."""

    use: str
    life: timedelta

    def encrypt(self, memory: Memory, secret: str) -> str:
        """A pass that holds `secret`. Raises `Unauthenticated`, and `Forbidden`.

        Any page may show memory, even one that answers a write, so the token must be able to read.
        """
        token = authenticate(memory, secret).token
        require(token, "read")
        sealed = self._cipher(memory, token.id).encrypt_at_time(secret.encode(), _now(memory))
        return f"{token.id}.{sealed.decode().rstrip('=')}"

    def decrypt(self, memory: Memory, sealed: str) -> str:
        """The secret in a pass. Raises `Unauthenticated`."""
        if not (match := _PASS.fullmatch(sealed)):
            raise self._refusal()
        id, body = match.groups()
        padded, life = body + "=" * (-len(body) % 4), int(self.life.total_seconds())
        try:
            return self._cipher(memory, id).decrypt_at_time(padded, life, _now(memory)).decode()
        except InvalidToken:
            raise self._refusal() from None

    def _cipher(self, memory: Memory, id: str) -> Fernet:
        if (hash := Tokens(memory).hash_of(id)) is None:
            raise self._refusal()
        key = hmac.digest(hash, f"console {self.use}".encode(), "sha256")
        return Fernet(base64.urlsafe_b64encode(key))

    def _refusal(self) -> Unauthenticated:
        return Unauthenticated(f"the {self.use} has expired, was revoked, or is for another store")


COOKIE = PassKind("sign-in", timedelta(hours=12))
LINK = PassKind("link", timedelta(hours=1))


def proof(cookie: str, use: str) -> str:
    """A value that only a page served to the holder of `cookie` can know."""
    return hmac.new(cookie.encode(), use.encode(), "sha256").hexdigest()[:32]


def proves(given: str, cookie: str, use: str) -> bool:
    """Whether `given` is that proof."""
    return given.isascii() and hmac.compare_digest(given, proof(cookie, use))


def _now(memory: Memory) -> int:
    return int(memory.now().timestamp())
