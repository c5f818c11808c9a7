"""The holder of a token, and the only way from a token to a scope."""

from evoca.auth.bounds import BoundedStore, require
from evoca.auth.errors import Forbidden, Unauthenticated
from evoca.auth.tokens import EVERY_SCOPE, Right, Token, Tokens
from evoca.gate.access import Access
from evoca.limits import brief, check_name
from evoca.memory import Memory
from evoca.scope import Scope


class Caller:
    """Good for one request: it does not notice that its token has been revoked."""

    def __init__(self, memory: Memory, token: Token) -> None:
        self._memory = memory
        self.token = token
        self.name = token.name
        self.rights = token.rights

    def scopes(self) -> list[str]:
        """The scopes that it names, and those in the store that its patterns match, sorted."""
        named = {name for name in self.token.scopes if not name.endswith("*")}
        if len(named) < len(self.token.scopes):
            named.update(filter(self.token.covers, self._memory.scopes()))
        return sorted(named)

    def scope(self, name: str, right: Right) -> Scope:
        """The scope, held to the token's trust and rights. Raises `Forbidden`.

        The answer is the same whether or not the scope exists.
        """
        if not self.token.covers(name):
            raise Forbidden(f"the token is not bound to the scope {brief(name)}")
        require(self.token, right)
        store = BoundedStore(self._memory._store, self.token)
        return Scope(Access(store, check_name(name, "a scope's name")))

    def memory(self, right: Right) -> Memory:
        """The whole store, with no bounds, for a token of every scope. Raises `Forbidden`."""
        if EVERY_SCOPE not in self.token.scopes:
            raise Forbidden(f"this needs a token that is bound to every scope ({EVERY_SCOPE})")
        require(self.token, right)
        return self._memory

    def told(self, detail: str | None, outline: str) -> str | None:
        """`detail`, which may name a place on the server, for an administrator; else `outline`."""
        if detail is None or "admin" in self.rights:
            return detail
        return f"{outline}; a token with the right 'admin' is told more"

    def __repr__(self) -> str:
        return f"Caller({self.name!r})"


def authenticate(memory: Memory, secret: str) -> Caller:
    """The holder of `secret`. Raises `Unauthenticated`."""
    token = Tokens(memory).find(secret)
    if token is None:
        raise Unauthenticated("the token is unknown, revoked or expired")
    return Caller(memory, token)
