"""One request from someone who is signed in, and the handler that answers it."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, NamedTuple

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from evoca import InvalidInput, Receipt, Scope, Source
from evoca.base.limits import MAX_COUNT, brief, check_name
from evoca.base.zones import zone_of
from evoca.server.auth.bounds import TokenHolder
from evoca.server.auth.passes import proof
from evoca.server.auth.tokens import Right
from evoca.server.console import rendering
from evoca.server.console.rendering import render, root_of

NOTICES = {
    "approved": "Approved. It is now in effect.",
    "rejected": "Rejected. It stays out of memory.",
    "session": "Approved what the agent wrote in this session.",
    "applied": "Applied.",
    "undone": "Undone. What this dream wrote is out of effect.",
    "saved": "Done.",
    "held": "That needs more trust than your token has, so it waits for review.",
    "queued": "Recorded. A worker will take the run on from here.",
}
"""An address names a notice, and holds no text for one: a link cannot put words on a page."""


@dataclass(frozen=True, slots=True)
class Visit:
    """A signed-in request. A bad parameter in its query raises `InvalidInput`, which names it."""

    request: Request
    caller: TokenHolder
    now: datetime
    cookie: str
    form: Mapping[str, list[str]]
    scope_name: str | None = None
    """Set once the token is known to cover it."""

    @property
    def csrf(self) -> str:
        """What each form must send back."""
        return proof(self.cookie, "form")

    @property
    def notice(self) -> str | None:
        """What the action that led here has to say."""
        return NOTICES.get(self.text("notice"))

    @property
    def source(self) -> Source:
        """Whom a change is recorded as. The token's bounds lower it to the token's trust."""
        return Source.operator(self.caller.name)

    def can(self, right: Right) -> bool:
        """Whether to offer what needs `right`."""
        return right in self.caller.rights

    def text(self, key: str) -> str:
        """A parameter of the query, or an empty string."""
        return self.request.query_params.get(key, "").replace("\r\n", "\n")

    def name(self, key: str) -> str:
        """A parameter that names something, and must be there."""
        return check_name(rendering.unpack(self.text(key)), f"the address's {key}")

    def number(self, key: str, default: int, *, least: int = 1, most: int = MAX_COUNT) -> int:
        """A parameter that is a whole number."""
        text = self.text(key).strip()
        if text and not (text.isdecimal() and len(text) < 10 and least <= int(text) <= most):
            raise InvalidInput(
                f"{key} must be a whole number from {least} to {most:,}, not {brief(text)}"
            )
        return int(text) if text else default

    def choice(self, key: str, among: Collection[str]) -> str | None:
        """A parameter that, if it is there, is one of a few words."""
        if (text := self.text(key)) and text not in among:
            raise InvalidInput(f"{key} is one of {', '.join(among)}, not {brief(text)}")
        return text or None

    @property
    def page(self) -> int:
        """Which page of a list is wanted."""
        return self.number("page", 1)

    def field(self, key: str) -> str:
        """A field of the form, or an empty string."""
        return self.form.get(key, [""])[0]

    def url(self, path: str, /, **query: object) -> str:
        """The address of a page of this scope."""
        return rendering.address(root_of(self.request), path, {"scope": self.scope_name, **query})

    def show(self, template: str, status: int = 200, /, **values: object) -> Response:
        """A page."""
        zone = zone_of(self.now) or "UTC"
        return render(self.request, template, status, visit=self, url=self.url, zone=zone, **values)

    def go(self, path: str, /, **query: object) -> Response:
        """Send the browser on, so that reloading repeats no action."""
        return RedirectResponse(self.url(path, **query), 303)


def notice_of(receipt: Receipt, stored: str = "saved") -> str:
    """The notice that says what became of a write."""
    return "held" if receipt.status == "quarantined" else stored


class Handler(NamedTuple):
    """A page or an action. It is handed a scope only if the token covers it, and has `right`."""

    method: Literal["GET", "POST"]
    path: str
    right: Right
    answer: Callable[[Visit, Scope], Response]
