"""The errors of Evoca. Each message names the cause and, where there is one, the remedy."""

import re
import shlex


class EvocaError(Exception):
    """The base of every error that Evoca raises on purpose."""

    place: int | None = None
    """Internal: which of several writes the gate refused, counting from 0."""


class InvalidInput(EvocaError, ValueError):
    """An argument or a file is malformed, ambiguous or past a limit. Nothing was written."""


class PolicyError(EvocaError):
    """The gate refused a write. Nothing was written."""


class NotFound(EvocaError, LookupError):
    """The scope holds nothing with that id or name."""


class Conflict(EvocaError):
    """The request is well formed, but the present state does not allow it."""


class Unauthenticated(EvocaError):
    """The secret is not that of a token in force."""


class Forbidden(EvocaError):
    """The token lacks the scope, the right or the trust that this needs."""


class Unsupported(EvocaError, NotImplementedError):
    """The call is not available over HTTP, or not from this server."""


NO_ROUTE = "no route has this path"
"""How a server's message begins when it lacks the route, and not the record."""


class StorageError(EvocaError):
    """The database, or the server in front of it, could not be opened, read or written."""

    summary: str | None = None
    """The message without its detail, if it has one that may quote stored text."""

    @classmethod
    def detailed(cls, summary: str, detail: object) -> "StorageError":
        """Internal: the error that gives `detail`, such as a driver's words, after `summary`."""
        error = cls(f"{summary} ({detail})")
        error.summary = summary
        return error


class DamagedStore(StorageError):
    """The database answered, but what it holds is not as it was written."""


class MissingExtra(EvocaError, ImportError):
    """A feature needs an optional dependency that is not installed."""

    @classmethod
    def named(cls, extra: str, feature: str) -> "MissingExtra":
        """The error for a `feature` that needs `extra`.

        Evoca is in no package index, so its name would fetch nothing or a stranger's package. The
        extra's own packages can be installed wherever Evoca came from.
        """
        remedy = f"run pip install '.[{extra}]' in a clone of Evoca"
        if packages := _packages_of(extra):
            remedy += f", or from anywhere: pip install {shlex.join(packages)}"
        return cls(f"{feature} needs the '{extra}' extra: {remedy}")


def _packages_of(extra: str) -> list[str]:
    """The requirements that `extra` adds. There are none to read if Evoca was never installed."""
    from importlib.metadata import distributions

    condition = re.compile(rf'(;| and) extra == "{extra}"$')
    listed = next((each.requires for each in distributions(name="evoca")), None) or []
    quoted = (line.replace("'", '"') for line in listed)
    return [condition.sub("", line) for line in quoted if condition.search(line)]
