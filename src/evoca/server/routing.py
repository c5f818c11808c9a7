"""Declare a route with the rights that it needs. There is no way to declare one without."""

import dataclasses
import inspect
import typing
from collections.abc import AsyncIterator, Callable, Collection, Mapping, Sequence
from datetime import timedelta
from decimal import Decimal
from functools import cache, partial, reduce, wraps
from operator import or_
from types import UnionType
from typing import Annotated, Any, Literal, TypeVar, get_args, get_origin, get_type_hints
from urllib.parse import unquote

from fastapi import Depends, FastAPI, Header, Path, Query, Request, Response
from fastapi.dependencies.models import Dependant
from pydantic import AfterValidator, create_model
from starlette.concurrency import run_in_threadpool

from evoca import Erasure
from evoca.api.handle import Handle
from evoca.api.listings import Paging
from evoca.api.memory import Memory
from evoca.api.scope import Scope
from evoca.api.session import Session
from evoca.base.errors import InvalidInput
from evoca.base.limits import brief, check_content
from evoca.base.trust import Trust
from evoca.core.ledger.ledger import STORE_SCOPE
from evoca.server.auth.bounds import TokenHolder, require
from evoca.server.auth.tokens import Right
from evoca.server.idempotency import Attempt, once
from evoca.server.problems import Failure, as_json

TrustName = Literal["untrusted", "agent", "user", "operator"]

_PLAIN: dict[object, Any] = {Trust: TrustName, timedelta: float, Decimal: str}


def response_type(hint: Any, within: Any = None) -> Any:
    """The type that describes, for OpenAPI, what `jsonable` makes of a value of type `hint`."""
    origin, parts = get_origin(hint), get_args(hint)
    if origin in (typing.Union, UnionType):
        return reduce(or_, (response_type(part, within) for part in parts))
    if origin in (list, tuple, Sequence):
        return list.__class_getitem__(response_type(parts[0], within))
    if origin in (dict, Mapping):
        return dict.__class_getitem__((str, response_type(parts[1], within)))
    if within is not None and hint is within:  # a tree
        return typing.ForwardRef(hint.__name__)
    if dataclasses.is_dataclass(origin or hint) or hasattr(hint, "_fields"):
        return _model(hint)
    return _PLAIN.get(hint, hint)


@cache
def _model(hint: Any) -> Any:
    record, given = get_origin(hint) or hint, get_args(hint)
    variables = dict(zip(getattr(record, "__parameters__", ()), given, strict=True))
    fields: dict[str, Any] = {
        name: (response_type(_filled(field, variables), record), ...)
        for name, field in get_type_hints(record).items()
        if not name.startswith("_")
    }
    name = "".join(part.__name__.title() if part is str else part.__name__ for part in given)
    return create_model(name + record.__name__, __doc__=record.__doc__, **fields)


def _filled(hint: Any, variables: Mapping[object, object]) -> Any:
    wanted = getattr(hint, "__parameters__", ()) if variables else ()
    return hint[tuple(variables[each] for each in wanted)] if wanted else hint


F = TypeVar("F", bound=Callable[..., Any])
Method = Literal["GET", "POST", "PUT", "PATCH", "DELETE"]

SCOPE = "/v1/scopes/{scope}"
MAX_LIMIT = 1_000

_FAILURES: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": response_type(Failure), "description": "Refused. Nothing was changed."},
    "5XX": {"model": response_type(Failure), "description": "Failed. Send it again with its key."},
}


def decoded(name: str) -> str:
    """A name from a path, where it is percent-encoded. Raises `InvalidInput`."""
    try:
        return unquote(name, errors="surrogatepass")
    except UnicodeDecodeError:
        raise InvalidInput("a name in a path is UTF-8, percent-encoded") from None


_Encoded = Annotated[str, Path(description="Any string, percent-encoded.")]
Name = Annotated[_Encoded, AfterValidator(decoded)]
Limit = Annotated[int, Query(ge=1, le=MAX_LIMIT)]


class Routes:
    """Routes under one tag. Those under `SCOPE` need a token for that scope; others, for all.

    With `across`, a route needs only its rights, and must itself keep to the token's scopes.
    `needs` are dependencies that each route has, after its rights have been checked.
    """

    def __init__(
        self, tag: str, prefix: str = SCOPE, *, needs: Sequence[Any] = (), across: bool = False
    ) -> None:
        self._across = across
        self._needs = needs
        self._tag = tag
        self._prefix = prefix
        self._routes: list[dict[str, Any]] = []

    def __call__(
        self, method: Method, path: str, *rights: Right, strict: bool = True, **documented: Any
    ) -> Callable[[F], F]:
        """Add the decorated function. With no `rights`, any token will do.

        A `strict` route refuses a query parameter that it does not know.
        """
        path = self._prefix + path
        checks = [
            _rights_check(path, rights, self._across),
            *([_known_parameters] if strict else []),
        ]

        def add(function: F) -> F:
            result = get_type_hints(function)["return"]
            changes = method != "GET" and rights != ("read",)
            route = {
                "path": path,
                "endpoint": _endpoint(function, changes),
                "methods": [method],
                "operation_id": function.__name__,
                "tags": [self._tag],
                "dependencies": [*map(Depends, checks), *self._needs],
                "responses": {**_FAILURES, **documented.pop("responses", {})},
                "openapi_extra": {"x-rights": rights, **documented},
            }
            self._routes.append(route | _response_options(result))
            return function

        return add

    def add_to(self, app: FastAPI) -> None:
        """Serve these routes from `app`."""
        for route in self._routes:
            app.add_api_route(**route)


def _response_options(result: Any) -> dict[str, Any]:
    if result is type(None):
        return {"response_model": None, "status_code": 204}
    if result is Response:
        return {"response_model": None, "response_class": Response}
    return {"response_model": response_type(result)}


def _endpoint(function: Callable[..., Any], changes: bool) -> Callable[..., Response]:
    """The endpoint. One that `changes` something takes an idempotency key."""
    signature = inspect.signature(function)

    def respond(arguments: dict[str, Any]) -> Response:
        result = function(**arguments)
        if signature.return_annotation is None:
            return Response(status_code=204)
        return result if isinstance(result, Response) else as_json(result)

    @wraps(function)
    def endpoint(_attempt: Attempt | None = None, **arguments: Any) -> Response:
        return once(_attempt, partial(respond, arguments))

    if changes:
        keyed = inspect.Parameter("_attempt", inspect.Parameter.KEYWORD_ONLY, annotation=Keyed)
        parameters = [*signature.parameters.values(), keyed]
        vars(endpoint)["__signature__"] = signature.replace(parameters=parameters)
    return endpoint


def _rights_check(path: str, rights: tuple[Right, ...], across: bool) -> Callable[..., Any]:
    # Not a `Name`: FastAPI skips a dependency whose argument is invalid, and runs the next one.
    async def of_scope(request: Request, scope: _Encoded) -> None:
        for right in rights:
            request.state.scope = request.state.caller.scope(decoded(scope), right)

    async def of_store(request: Request) -> None:
        for right in rights:
            request.state.memory = request.state.caller.memory(right)

    async def of_token(request: Request) -> None:
        for right in rights:
            require(request.state.caller.token, right)

    return of_token if across else of_scope if path.startswith(SCOPE) else of_store


def refuse_unknown(request: Request, known: Collection[str]) -> None:
    """Raise `InvalidInput` for a query parameter that would be dropped.

    A write that lost its `session` would get more trust than its sender meant it to.
    """
    for name in request.query_params:
        if name not in known:
            takes = ", ".join(sorted(known)) or "none"
            raise InvalidInput(f"there is no query parameter {brief(name)}; this takes {takes}")
        if len(request.query_params.getlist(name)) > 1:
            raise InvalidInput(f"the query parameter {name} is given more than once")


def parameters_of(request: Request) -> set[str]:
    """The query parameters that the request's route takes."""
    return _query_names(request.scope["route"].dependant)


async def _known_parameters(request: Request) -> None:
    refuse_unknown(request, parameters_of(request))


def _query_names(dependant: Dependant) -> set[str]:
    own = {parameter.alias for parameter in dependant.query_params}
    return own.union(*map(_query_names, dependant.dependencies))


def _from_state(name: str) -> Any:
    async def get(request: Request) -> Any:
        return getattr(request.state, name)

    return Depends(get)


async def _body(request: Request) -> bytes:
    return await request.body()


_Key = Annotated[
    str | None,
    Header(alias="Idempotency-Key", description="The same request and key take effect once."),
]


async def _attempt(request: Request, key: _Key = None) -> Attempt | None:
    if key is None:
        return None
    line = f"{request.method} {request.scope['path']}?".encode() + request.scope["query_string"]
    asked = line + b"\n" + await request.body()
    # The response to an erasure quotes nothing, and has to outlive that erasure.
    erases = request.scope["route"].response_model is response_type(Erasure)
    quotes = "scope" in request.path_params and not erases
    scope = request.state.scope.name if quotes else STORE_SCOPE
    return Attempt(request.app.state.memory, request.state.secret, key, scope, asked)


async def _paging(
    limit: Limit = 100,
    cursor: Annotated[str | None, Query(description="The `next` of the page before.")] = None,
) -> Paging:
    return Paging(limit, cursor or None)


Paged = Annotated[Paging, Depends(_paging)]
Keyed = Annotated[Attempt | None, Depends(_attempt)]
Who = Annotated[TokenHolder, _from_state("caller")]
InScope = Annotated[Scope, _from_state("scope")]
InStore = Annotated[Memory, _from_state("memory")]
RawBody = Annotated[bytes, Depends(_body)]

_Budget = Annotated[int | None, Query(description="Past this many tokens, it compacts itself.")]
_AsAgent = Annotated[
    str | None, Query(description="Act as this session's agent, with its trust and its taint.")
]


async def _session(within: InScope, session: Name) -> Session:
    return within.session(session)


async def _budgeted(within: InScope, session: Name, budget: _Budget = None) -> Session:
    return within.session(session, budget=budget)


async def _writer(within: InScope, session: _AsAgent = None) -> Handle:
    return within if session is None else within.session(session)


async def _reader(
    within: InScope,
    session: _AsAgent = None,
    as_of: Annotated[str | None, Query(description="Read the scope as it stood then.")] = None,
) -> AsyncIterator[Handle]:
    if as_of is None:
        yield await _writer(within, session)
    elif session is not None:
        raise InvalidInput("give session or as_of, not both")
    else:
        with await run_in_threadpool(within.as_of, as_of) as past:
            yield past


async def _reviewer(
    caller: Who,
    by: Annotated[str | None, Query(description="Who decided. The token is recorded too.")] = None,
) -> str:
    if by is None or by == caller.name:
        return caller.name
    return f"{check_content(by, 'by')} via {caller.name}"


Reviewer = Annotated[str, Depends(_reviewer)]
InSession = Annotated[Session, Depends(_session)]
Budgeted = Annotated[Session, Depends(_budgeted)]
Writer = Annotated[Handle, Depends(_writer)]
Reader = Annotated[Handle, Depends(_reader)]
