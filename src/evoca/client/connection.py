"""Requests to the server: timeouts, retries that take effect once, and failures as errors."""

import os
import random
import time
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

import httpx

from evoca.base import errors
from evoca.base.errors import EvocaError, InvalidInput, StorageError
from evoca.base.limits import check_content, check_count, check_text
from evoca.core.models.language import ModelError
from evoca.runs.values import check_seconds

FIRST_WAIT = 0.25
LONGEST_WAIT = 60.0

_ERRORS: dict[str, type[EvocaError]] = {
    "invalid_input": InvalidInput,
    "too_large": InvalidInput,
    "unauthenticated": errors.Unauthenticated,
    "forbidden": errors.Forbidden,
    "refused": errors.PolicyError,
    "not_found": errors.NotFound,
    "method_not_allowed": errors.Unsupported,
    "conflict": errors.Conflict,
    "erased": errors.Conflict,
    "missing_extra": errors.MissingExtra,
    "model_failed": ModelError,
}
"""By the server's code. Any other failure is a `StorageError`, as a lost database is."""

_TRANSIENT = (408, 429, 502, 503, 504)


class Connection:
    """A pool of connections to one server, which threads can share."""

    def __init__(self, url: str, token: str, timeout: float, retries: int) -> None:
        address = _address(url)
        self.url = str(address).rstrip("/")
        self._token = check_content(token, "the token").strip()
        if not (self._token.isascii() and self._token.isprintable()):
            raise InvalidInput("the token holds a character that none has; copy it again")
        self._retries = check_count(retries, "retries", least=0)
        self._http = httpx.Client(
            headers={"Authorization": f"Bearer {self._token}"},
            timeout=check_seconds(timeout, "timeout", least=0.001),
            verify=address.scheme == "https",  # certificates are slow to load
        )

    def send(self, method: str, path: str, body: str | None = None) -> httpx.Response:
        """The successful response. Every attempt has the same key, so a change is made once."""
        if self._http.is_closed:
            raise StorageError("this client is closed")
        headers = {"Idempotency-Key": os.urandom(16).hex(), "Content-Type": "application/json"}
        for attempt in range(self._retries + 1):
            wait = min(FIRST_WAIT * 2 ** min(attempt, 10), LONGEST_WAIT) * random.uniform(0.5, 1)
            try:
                response = self._http.request(
                    method, self.url + path, content=body, headers=headers
                )
            except httpx.InvalidURL:
                raise InvalidInput("an argument is too long to send in a URL") from None
            except httpx.RequestError as error:
                failure: EvocaError = StorageError(
                    f"no answer from {self.url} ({type(error).__name__}: {self._hidden(error)}); "
                    "check the address, and that `evoca serve` is running there"
                )
            else:
                if response.is_success:
                    return response
                failure, asked = self._failure(response), _retry_after(response)
                transient = response.status_code in _TRANSIENT and type(failure) is StorageError
                if not (transient or asked) or asked > LONGEST_WAIT:
                    break
                wait = max(wait, asked)
            if attempt < self._retries:
                time.sleep(wait)
        raise failure

    def json(self, method: str, path: str, body: str | None = None) -> Any:
        """The content of the successful response; `None` if it has none."""
        response = self.send(method, path, body)
        try:
            return None if response.status_code == 204 else response.json()
        except ValueError:
            raise self.foreign(response) from None

    def foreign(self, response: httpx.Response) -> StorageError:
        """The error for another program's response. Its body may echo the token, so is left out."""
        media = response.headers.get("content-type", "no content type").partition(";")[0]
        return StorageError(
            f"{self.url} answered {response.status_code} with {self._hidden(media)}, which is not "
            "Evoca's answer; check the address, and any proxy or sign-in page in front of it"
        )

    def close(self) -> None:
        """Close the connections."""
        self._http.close()

    def _failure(self, response: httpx.Response) -> EvocaError:
        try:
            problem = response.json()["error"]
            kind = _ERRORS.get(problem["code"], StorageError)
            message = self._hidden(problem["message"])
        except (ValueError, LookupError, TypeError):
            return self.foreign(response)
        if message.startswith(errors.NO_ROUTE):
            return errors.Unsupported(
                f"{self.url} has no route for this call; check the address, or upgrade the server"
            )
        if kind is StorageError:
            request = response.headers.get("x-request-id", "unknown")
            message = f"{self.url} answered {response.status_code}: {message} (request {request})"
        return kind(message)

    def _hidden(self, text: object) -> str:
        return str(text).replace(self._token, "[token]")


def _address(url: str) -> httpx.URL:
    """The error does not quote `url`, which may be a token, or a link that holds one."""
    with suppress(httpx.InvalidURL, UnicodeError):
        address = httpx.URL(check_text(url, "the URL").strip())
        extra = address.userinfo or address.query or address.fragment
        if address.scheme in ("http", "https") and address.host and not extra:
            return address
    raise InvalidInput(
        "the URL must be a server's address, such as http://127.0.0.1:8420, with no password "
        "and no query"
    )


def _retry_after(response: httpx.Response) -> float:
    """The seconds for which the response asks a client to wait, as a number or up to a date."""
    asked = response.headers.get("retry-after", "")
    try:
        if asked.isdecimal():
            return float(asked)
        return max(parsedate_to_datetime(asked).timestamp() - time.time(), 0)
    except ValueError:
        return 0
