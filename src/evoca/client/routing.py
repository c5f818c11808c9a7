"""Turn a line such as `GET /blocks/{name}` into a method with the embedded one's signature."""

import inspect
import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import wraps
from typing import Any, NoReturn, get_origin, get_type_hints
from urllib.parse import quote, urlencode

from evoca.base.errors import InvalidInput, NotFound, StorageError, Unsupported
from evoca.base.limits import MAX_COUNT, check_count, check_text
from evoca.client.connection import Connection
from evoca.client.values import decoded, encoded

Arguments = dict[str, Any]

PAGE = 1_000
_NOT_TEXT = ("limit", "budget", "window_budget", "strict", "version", "old", "new")
"""The parameters of a URL that take a number or a boolean."""


@dataclass(frozen=True, slots=True)
class Place:
    """Where an object's calls go: a server, and perhaps a scope and a session in it."""

    connection: Connection
    scope: str | None = None
    session: str | None = None

    def request(self, line: str, given: Mapping[str, Any]) -> tuple[str, str, str | None]:
        """The method, URL and body for a route's `line` and its encoded arguments.

        An argument goes in the path if the line has `{name}`, in the query if it has `?name` or is
        a GET, and else in the body. `?name=value` is sent as it stands.
        """
        method, _, target = line.partition(" ")
        path, _, listed = target.partition("?")
        query: Arguments = dict(each.partition("=")[::2] for each in listed.split("&") if each)
        body = dict(given)
        if "{session}" in path:
            body["session"] = self.session
        elif self.session is not None:
            query["session"] = self.session
        path = re.sub(r"{(\w+)}", lambda name: _in_path(name[1], body.pop(name[1])), path)
        query = {name: fixed or body.pop(name, None) for name, fixed in query.items()}
        if method == "GET":
            query, body = query | body, {}
        query = {
            name: value if name in _NOT_TEXT else check_text(value, name)
            for name, value in query.items()
            if value is not None
        }
        within = "" if self.scope is None else f"/scopes/{_in_path('scope', self.scope)}"
        try:
            url = f"/v1{within}{path}?{urlencode(query)}".rstrip("?")
        except UnicodeEncodeError:  # the server would read another name
            raise InvalidInput("a name with a lone surrogate cannot be sent in a query") from None
        return method, url, json.dumps(body) if body else None

    def ask(self, line: str, given: Mapping[str, Any], hint: Any = Any, field: str = "") -> Any:
        """The route's answer, or one `field` of it, as a `hint`. A list is read to its end."""
        try:
            if get_origin(hint) in (list, Sequence) and not field:
                return decoded(self._items(line, given), hint)
            answer = self.connection.json(*self.request(line, given))
            return decoded(answer[field] if field else answer, hint)
        except (KeyError, TypeError):
            raise StorageError(
                f"{self.connection.url} did not answer as Evoca does; check the address, or "
                "upgrade the server"
            ) from None

    def _items(self, line: str, given: Mapping[str, Any]) -> list[Any]:
        if not line.startswith("GET"):
            return list(self.ask(line, given, field="items"))
        items: list[Any] = []
        most = check_count(given.get("limit", MAX_COUNT), "limit")
        while True:
            page = self.ask(line, {**given, "limit": min(most - len(items), PAGE)})
            items += page["items"]
            if page["next"] is None or len(items) >= most:
                return items
            given = {**given, "cursor": page["next"]}


def _in_path(what: str, name: object) -> str:
    if not (text := check_text(name, what)):
        raise (NotFound if what == "id" else InvalidInput)(f"the {what} is empty")
    # A part that is just dots would be resolved as a folder.
    return quote(text, safe="", errors="surrogatepass").replace(".", "%2E")


@dataclass(frozen=True, slots=True)
class _Route:
    line: str
    field: str
    prepare: Callable[[Any, Arguments], Arguments] | None

    def __set_name__(self, owner: type, name: str) -> None:
        member = getattr(super(owner, owner), name.lstrip("_"))
        if isinstance(member, property):
            setattr(owner, name, property(self._method(member.fget, field=name)))
        else:
            setattr(owner, name, self._method(member, self.field))

    def _method(self, embedded: Any, field: str) -> Callable[..., Any]:
        signature, hints = inspect.signature(embedded), get_type_hints(embedded)
        limit = signature.parameters.get("limit")

        @wraps(embedded)
        def call(remote: Remote, /, *arguments: object, **options: object) -> Any:
            # Defaults are left to the server, so an older one is sent nothing that it lacks.
            _, *bound = signature.bind(remote, *arguments, **options).arguments.items()
            given = {name: encoded(name, value, hints.get(name)) for name, value in bound}
            if limit and limit.default:
                given.setdefault("limit", limit.default)
            given = self.prepare(remote, given) if self.prepare else given
            return remote._place.ask(self.line, given, hints["return"], field)

        return call


def route(
    line: str, prepare: Callable[[Any, Arguments], Arguments] | None = None, *, field: str = ""
) -> Any:
    """In a `Remote` class: the inherited method or property, by way of this route.

    `prepare` changes the encoded arguments, where the route's differ. `field` is the part of the
    answer that is the result; for a property, it is the property's name. Assigned to `_name`, it
    is there for a `name` of the class's own to call.
    """
    return _Route(line, field, prepare)


class Remote:
    """Mixed in before an embedded class. Each call that is given no route raises `Unsupported`."""

    def __init__(self, place: Place) -> None:
        self._place = place

    def __init_subclass__(cls) -> None:
        for name in dir(cls):
            owner = next((base for base in cls.__mro__ if name in vars(base)), Remote)
            if name[0] != "_" and not issubclass(owner, Remote):
                refuse = _refusal(f"{owner.__name__}.{name}")
                is_property = isinstance(vars(owner)[name], property)
                setattr(cls, name, property(refuse) if is_property else refuse)


class Absent:
    """A part of a scope, such as its graph, that has no call over HTTP."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, call: str) -> Callable[..., NoReturn]:
        if call[0] == "_":
            raise AttributeError(call)
        return _refusal(f"{self._name}.{call}")()


_IN_PROCESS = "it runs Python functions in the process that opens the store"
_ON_DISK = "it works on folders of the machine that opens the store"
_WHY = {
    **dict.fromkeys(("workflow", "work", "projection", "project"), _IN_PROCESS),
    **dict.fromkeys(("sync_folder", "import_folder", "export_folder"), _ON_DISK),
    "as_of": "it makes a private copy of the store; a route that reads takes ?as_of=",
    "entry_store": "Anthropic's memory tool and LangGraph's store edit within one transaction",
}
_NOT_WRAPPED = "Client has no call for it, though /openapi.json may list a route"


def _refusal(name: str) -> Callable[..., NoReturn]:
    why = _WHY.get(name.partition(".")[2], _NOT_WRAPPED)

    def refuse(*arguments: object, **options: object) -> NoReturn:
        """Internal: it is not available over HTTP."""
        raise Unsupported(
            f"{name} is not available over HTTP: {why}. Call it on a Memory that opens the store"
        )

    return refuse
