"""One request from someone who is signed in, and the handler that answers it."""

import hashlib
import re
import secrets
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, NamedTuple
from urllib.parse import urlencode

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from evoca import Conflict, InvalidInput, Scope, Source
from evoca.api.reviewing import Reviewing
from evoca.base.limits import MAX_COUNT, brief, check_name
from evoca.base.zones import zone_of
from evoca.server.auth.bounds import TokenHolder
from evoca.server.auth.passes import proof
from evoca.server.auth.tokens import Right
from evoca.server.console import rendering
from evoca.server.console.notices import Notice
from evoca.server.console.rendering import render, root_of

OWN_PAGE = re.compile(r"[a-z]+(/[a-z]+)?(\?[!-~]*)?")
"""Where a form may lead: a page's bare name and its query, so never another site."""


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
    def notice(self) -> Notice | None:
        """What the action that led here has to say."""
        return Notice.decrypt(self.text("notice"), self.cookie)

    @property
    def place(self) -> str:
        """The page that the person is on, which each form sends back. It may be empty."""
        if self.request.method == "POST":
            place = self.field("place")
        else:
            page = self.request.scope["path"].removeprefix(f"{root_of(self.request)}/")
            place = f"{page}?{self.request.url.remove_query_params('notice').query}"
        return place if OWN_PAGE.fullmatch(place) and "?" in place else ""

    @property
    def source(self) -> Source:
        """Whom a change is recorded as. The token's bounds lower it to the token's trust."""
        return Source.operator(self.caller.name)

    @property
    def once(self) -> str:
        """A value for a form's address, which tells that form from the same one in another tab."""
        return secrets.token_hex(8)

    @property
    def key(self) -> str | None:
        """The key of the form's write, so that sending one form twice writes once."""
        sent = ascii((self.cookie, self.text("once"), sorted(self.form.items())))
        return hashlib.sha256(sent.encode()).hexdigest() if self.text("once") else None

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

    def go(self, path: str, notice: Notice | None = None, /, **query: object) -> Response:
        """Send the browser on, so that reloading repeats no action."""
        sealed = notice.encrypt(self.cookie) if notice else None
        return RedirectResponse(self.url(path, **query, notice=sealed), 303)

    def back(self, notice: Notice, path: str = "overview", /, **query: object) -> Response:
        """Return to where the form was, with `notice`. If the form does not say, go to `path`."""
        if not self.place:
            return self.go(path, notice, **query)
        sealed = urlencode({"notice": notice.encrypt(self.cookie)})
        return RedirectResponse(f"{root_of(self.request)}/{self.place}&{sealed}", 303)


class Handler(NamedTuple):
    """A page or an action. It is handed a scope only if the token covers it, and has `right`."""

    method: Literal["GET", "POST"]
    path: str
    right: Right
    respond: Callable[[Visit, Scope], Response]

    def answer(self, visit: Visit, scope: Scope) -> Response:
        """The response. An action that came too late leads back to its page, which says so."""
        try:
            return self.respond(visit, scope)
        except Conflict as error:
            if self.method == "GET" or not visit.place:
                raise
            cause = Reviewing(scope).in_words(str(error))
            return visit.back(Notice(f"Nothing was done: {cause}.", "warn"))
