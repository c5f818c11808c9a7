"""The two ways in which a caller is turned away."""

from evoca.errors import EvocaError


class Unauthenticated(EvocaError):
    """The secret is not that of a token in force."""


class Forbidden(EvocaError):
    """The token lacks the scope, the right or the trust that this needs."""
