"""An error, as a page in the console's own style."""

import logging

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from evoca import Conflict, InvalidInput, NotFound, PolicyError, StorageError
from evoca.auth.errors import Forbidden
from evoca.console.rendering import render
from evoca.console.visit import Visit
from evoca.errors import MissingExtra
from evoca.models.language import ModelError

_STATUSES = {
    InvalidInput: 400,
    Forbidden: 403,
    PolicyError: 403,
    NotFound: 404,
    Conflict: 409,
    MissingExtra: 501,
    ModelError: 502,
}
_TITLES = {
    403: "Not allowed",
    404: "Not found",
    409: "That is no longer possible",
    500: "Something went wrong",
    501: "Something is not installed",
    502: "The model did not answer",
    503: "The store is not answering",
}
_ROUTING = {
    404: "the console has no page at this address",
    405: "this address is for a form, and not a page to open, or the reverse",
}


def failure(request: Request, error: Exception, visit: Visit | None = None) -> Response:
    """The page for `error`. With a `visit`, it keeps the navigation."""
    status, cause = _explained(error)
    values = {"title": _TITLES.get(status, "That request was not understood"), "cause": cause}
    if visit:
        return visit.show("error", status, code=status, **values)
    return render(request, "error", status, code=status, **values)


def _explained(error: Exception) -> tuple[int, str]:
    if isinstance(error, HTTPException):
        return error.status_code, _ROUTING.get(error.status_code, error.detail)
    for kind, status in _STATUSES.items():
        if isinstance(error, kind):
            return status, str(error)
    if isinstance(error, StorageError):
        # Its message names the database's host or file, which is for the operator alone.
        logging.getLogger("evoca.console").error("the store failed", exc_info=error)
        return 503, "the database could not be reached. Try again in a moment"
    return 500, "this is a fault in Evoca. The server's log says where"
