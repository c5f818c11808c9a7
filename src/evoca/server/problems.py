"""The one shape of an error, and the status that each failure gets."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any

from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.responses import Response

from evoca.base import errors
from evoca.base.json_values import jsonable
from evoca.core.models.language import ModelError
from evoca.server.auth.bounds import UNAVAILABLE


@dataclass(frozen=True, slots=True)
class Problem:
    """`code` is for programs, and `message` for people."""

    code: str
    message: str


@dataclass(frozen=True, slots=True)
class Failure:
    """The body of every response with a status of 400 or more."""

    error: Problem


_CODES = {
    400: "invalid_input",
    401: "unauthenticated",
    408: "timeout",
    410: "erased",
    413: "too_large",
    422: "invalid_input",
    429: "rate_limited",
    500: "internal",
    501: "missing_extra",
    502: "model_failed",
    503: "unavailable",
}
"""Any other status has its standard name as its code, such as `not_found`."""


_STATUSES = {
    errors.Unauthenticated: 401,
    errors.Forbidden: 403,
    errors.PolicyError: 403,
    errors.NotFound: 404,
    errors.Conflict: 409,
    errors.InvalidInput: 422,
    errors.MissingExtra: 501,
    ModelError: 502,
    errors.StorageError: 503,
}
_MESSAGES = {
    500: "the server failed; its log has the place, under this X-Request-Id",
    503: UNAVAILABLE,
}
"""Sent in place of an error's own message, which may quote a request or say where the store is."""

_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}
_PROBLEMS_SHOWN = 5


def as_json(value: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    """A result as a response. ASCII carries every string, even one with a lone surrogate."""
    body = json.dumps(jsonable(value), separators=(",", ":"))
    return Response(body, status, headers, "application/json")


def status_of(error: Exception) -> int:
    """The HTTP status for one of Evoca's errors, in the API and the console; for any other, 500."""
    return next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), 500)


def response_for(error: Exception) -> Response:
    """What the client is told of `error`."""
    if isinstance(error, HTTPException):
        return _failure(error.status_code, str(error.detail), headers=error.headers)
    if isinstance(error, RequestValidationError):
        return _failure(422, "; ".join(map(_in_words, error.errors()[:_PROBLEMS_SHOWN])))
    status = status_of(error)
    code = "refused" if isinstance(error, errors.PolicyError) else ""
    return _failure(status, _MESSAGES.get(status) or str(error), code=code)


def _failure(
    status: int, message: str, *, code: str = "", headers: Mapping[str, str] | None = None
) -> Response:
    code = code or _CODES.get(status) or HTTPStatus(status).name.lower()
    return as_json(Failure(Problem(code, message)), status, headers or _HEADERS.get(status))


def _in_words(problem: Mapping[str, Any]) -> str:
    if isinstance(problem.get("input"), bytes):
        return "the body must be JSON, sent with Content-Type: application/json"
    if problem["type"] == "json_invalid":
        return "the body is not valid JSON"
    place = problem["loc"]
    named = ".".join(str(part)[:80] for part in place[1:] or place)
    return f"{named}: {str(problem['msg']).removeprefix('Value error, ')}"
