"""Create, list and revoke tokens. The store keeps a hash of each secret, and never the secret."""

import builtins
import hashlib
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, TypeAlias, get_args

from evoca.api.memory import Memory
from evoca.base.clock import Time, from_micros, optional_time, to_micros
from evoca.base.errors import InvalidInput, NotFound
from evoca.base.limits import MAX_NAME, brief, check_content, check_name
from evoca.base.trust import Trust
from evoca.core.gate.policy import check_names
from evoca.core.storage.database import Row, Sql, from_column, to_column

Right: TypeAlias = Literal["read", "write", "review", "admin"]
RIGHTS: tuple[Right, ...] = get_args(Right)
EVERY_SCOPE = "*"
PREFIX = "evoca_"


@dataclass(frozen=True, slots=True)
class Token:
    """What the holder of a secret may do."""

    id: str
    name: str
    scopes: tuple[str, ...]
    """One that ends in `*` stands for every name that begins so."""

    trust: Trust
    """The most that its writes get, and the most that they can overrule."""

    rights: tuple[Right, ...]
    created_at: datetime
    expires_at: datetime | None

    def covers(self, scope: str) -> bool:
        """Whether it is bound to the scope with this name."""
        return any(
            scope.startswith(each[:-1]) if each.endswith("*") else scope == each
            for each in self.scopes
        )

    def among(self, names: Sequence[str]) -> list[str]:
        """The names and prefixes that match just the scopes that both it and `names` match."""
        pairs = [pair for a in names for b in self.scopes for pair in ((a, b), (b, a))]
        return [
            narrow
            for narrow, wide in pairs
            if narrow == wide
            or (wide.endswith("*") and narrow.removesuffix("*").startswith(wide[:-1]))
        ]


@dataclass(frozen=True, slots=True)
class Issued:
    """A new token, with the only copy of its secret."""

    token: Token
    secret: str

    def __repr__(self) -> str:
        return f"Issued({self.token!r})"


class Tokens:
    """A store's tokens. Every process sees a change at once."""

    def __init__(self, memory: Memory) -> None:
        self._memory = memory

    def create(
        self,
        name: str,
        *,
        scopes: Sequence[str],
        rights: Sequence[str] = ("read", "write"),
        trust: Trust | str | None = None,
        expires: Time | None = None,
    ) -> Issued:
        """Issue a token. `review` includes `read`, and `admin` includes every right.

        `trust` is `user` by default. An approval gives operator trust, so a token that may review
        has it. Raises `InvalidInput`.
        """
        until = optional_time(expires)
        check_content(name, "a token's name", limit=MAX_NAME)
        names = sorted({check_name(s, "a scope's name") for s in check_names(scopes, "scopes")})
        if not names:
            raise InvalidInput(f"a token needs at least one scope, or {EVERY_SCOPE} for all")
        held = _with_included(rights)
        usual = Trust.OPERATOR if "review" in held else Trust.USER
        highest = usual if trust is None else Trust.of(trust)
        if "review" in held and highest < Trust.OPERATOR:
            raise InvalidInput(
                f"a token with {highest} trust cannot have the right to review or administer, "
                "because an approval gives operator trust"
            )
        now = self._memory.now()
        if until is not None and until <= now:
            raise InvalidInput(f"the token would have expired already, at {until.isoformat()}")
        token = Token(secrets.token_hex(6), name, tuple(names), highest, held, now, until)
        with self._memory.database.write() as sql:
            return _issue(sql, token)

    def create_first(self, name: str) -> Issued | None:
        """Internal: issue a token that may do everything, unless the store has one already."""
        if self.list():
            return None
        now = self._memory.now()
        token = Token(secrets.token_hex(6), name, (EVERY_SCOPE,), Trust.OPERATOR, RIGHTS, now, None)
        with self._memory.database.write(alone=True) as sql:  # replicas may start together
            return None if _load(sql) else _issue(sql, token)

    def list(self) -> builtins.list[Token]:
        """Every token that has not been revoked, oldest first."""
        with self._memory.database.read() as sql:
            return _load(sql)

    def find(self, secret: str) -> Token | None:
        """Internal: the token with this secret, if it is in force."""
        if not isinstance(secret, str) or not secret.startswith(PREFIX) or not secret.isascii():
            return None
        with self._memory.database.read() as sql:
            found = _load(sql, "WHERE t.hash = ?", _hash(secret))
        now = self._memory.now()
        return next((t for t in found if t.expires_at is None or now < t.expires_at), None)

    def hash_of(self, id: str) -> bytes | None:
        """Internal: the stored hash of a token's secret, unless the token was revoked."""
        with self._memory.database.read() as sql:
            hash = sql.value("SELECT hash FROM tokens WHERE id = ?", id)
        return None if hash is None else bytes(hash)

    def revoke(self, id: str) -> Token:
        """Delete the token with this id, and return what it was. Raises `NotFound`."""
        column = to_column(check_name(id, "a token's id"))
        with self._memory.database.write() as sql:
            found = _load(sql, "WHERE t.id = ?", column)
            if not found:
                raise NotFound("no token has that id; `evoca token list` shows the ids")
            sql.run("DELETE FROM tokens WHERE id = ?", column)
            sql.run("DELETE FROM token_scopes WHERE token = ?", column)
        return found[0]


def _with_included(rights: Sequence[str]) -> tuple[Right, ...]:
    given = set(check_names(rights, "rights"))
    if not given or not given <= set(RIGHTS):
        raise InvalidInput(f"rights are some of {', '.join(RIGHTS)}, not {brief(rights)}")
    if "review" in given:
        given.add("read")
    return tuple(right for right in RIGHTS if right in given or "admin" in given)


def _hash(secret: str) -> bytes:
    """A secret has 192 random bits, so a slow or salted hash would add nothing."""
    return hashlib.sha256(secret.encode()).digest()


def _issue(sql: Sql, token: Token) -> Issued:
    secret = PREFIX + secrets.token_hex(24)
    identity = (token.id, _hash(secret), to_column(token.name))
    times = (to_micros(token.created_at), token.expires_at and to_micros(token.expires_at))
    sql.insert("tokens", (*identity, int(token.trust), " ".join(token.rights), *times))
    sql.insert("token_scopes", *[(token.id, to_column(scope)) for scope in token.scopes])
    return Issued(token, secret)


def _load(sql: Sql, condition: str = "", *values: object) -> list[Token]:
    scopes: dict[Row, list[str]] = {}
    rows = sql.rows(
        f"""SELECT t.id, t.name, t.trust, t.rights, t.created_at, t.expires_at, s.name
        FROM tokens t LEFT JOIN token_scopes s ON s.token = t.id {condition}
        ORDER BY t.created_at, t.id, s.name""",
        *values,
    )
    for *token, scope in rows:
        scopes.setdefault(tuple(token), []).extend([] if scope is None else [from_column(scope)])
    return [
        Token(
            id,
            from_column(name),
            tuple(names),
            Trust(trust),
            tuple(rights.split()),
            from_micros(created),
            None if expires is None else from_micros(expires),
        )
        for (id, name, trust, rights, created, expires), names in scopes.items()
    ]
