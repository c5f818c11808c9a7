"""Declare a route with the rights that it needs. There is no way to declare one without."""

import inspect
from collections.abc import AsyncIterator, Callable, Collection, Sequence
from functools import partial, wraps
from typing import Annotated, Any, Literal, TypeVar, get_type_hints
from urllib.parse import unquote

from fastapi import Depends, FastAPI, Header, Path, Query, Request, Response
from fastapi.dependencies.models import Dependant
from pydantic import AfterValidator
from starlette.concurrency import run_in_threadpool

from evoca.auth.caller import Caller
from evoca.auth.tokens import Right
from evoca.errors import InvalidInput
from evoca.handle import Handle
from evoca.ledger.ledger import STORE_SCOPE
from evoca.limits import brief
from evoca.memory import Memory
from evoca.scope import Scope
from evoca.server.idempotency import Attempt, once
from evoca.server.problems import Failure, as_json
from evoca.server.schemas import described
from evoca.session import Session

F = TypeVar("F", bound=Callable[..., Any])
Method = Literal["GET", "POST", "PUT", "PATCH", "DELETE"]

SCOPE = "/v1/scopes/{scope}"

_FAILURES: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": described(Failure), "description": "Refused. Nothing was changed."},
    "5XX": {"model": described(Failure), "description": "Failed. Send it again with its key."},
}


def decoded(name: str) -> str:
    """A name from a path, where it is percent-encoded. Raises `InvalidInput`."""
    try:
        return unquote(name, errors="surrogatepass")
    except UnicodeDecodeError:
        raise InvalidInput("a name in a path is UTF-8, percent-encoded") from None


_Encoded = Annotated[str, Path(description="Any string, percent-encoded.")]
Name = Annotated[_Encoded, AfterValidator(decoded)]


class Routes:
    """Routes under one tag. Those under `SCOPE` need a token for that scope; others, for all.

    `needs` are dependencies that each route has, after its rights have been checked.
    """

    def __init__(self, tag: str, prefix: str = SCOPE, *, needs: Sequence[Any] = ()) -> None:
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
        checks = [_guard(path, rights), *([_known_parameters] if strict else [])]

        def add(function: F) -> F:
            result = get_type_hints(function)["return"]
            changes = method != "GET" and rights != ("read",)
            responses = {**_FAILURES, **documented.pop("responses", {})}
            self._routes.append(
                {
                    "path": path,
                    "endpoint": _answering(function, changes),
                    "methods": [method],
                    "operation_id": function.__name__,
                    "tags": [self._tag],
                    "dependencies": [*map(Depends, checks), *self._needs],
                    "responses": responses,
                    "openapi_extra": {"x-rights": rights, **documented},
                    **_shape(result),
                }
            )
            return function

        return add

    def add_to(self, app: FastAPI) -> None:
        """Serve these routes from `app`."""
        for route in self._routes:
            app.add_api_route(**route)


def _shape(result: Any) -> dict[str, Any]:
    if result is type(None):
        return {"response_model": None, "status_code": 204}
    if result is Response:
        return {"response_model": None, "response_class": Response}
    return {"response_model": described(result)}


def _answering(function: Callable[..., Any], changes: bool) -> Callable[..., Response]:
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


def _guard(path: str, rights: tuple[Right, ...]) -> Callable[..., Any]:
    # Not a `Name`: FastAPI skips a dependency whose argument is invalid, and runs the next one.
    async def of_scope(request: Request, scope: _Encoded) -> None:
        for right in rights:
            request.state.scope = request.state.caller.scope(decoded(scope), right)

    async def of_store(request: Request) -> None:
        for right in rights:
            request.state.memory = request.state.caller.memory(right)

    return of_scope if path.startswith(SCOPE) else of_store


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
    quotes = "scope" in request.path_params and request.method != "DELETE"
    scope = request.state.scope.name if quotes else STORE_SCOPE
    return Attempt(request.app.state.memory._ledger, request.state.secret, key, scope, asked)


Keyed = Annotated[Attempt | None, Depends(_attempt)]
Who = Annotated[Caller, _from_state("caller")]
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


InSession = Annotated[Session, Depends(_session)]
Budgeted = Annotated[Session, Depends(_budgeted)]
Writer = Annotated[Handle, Depends(_writer)]
Reader = Annotated[Handle, Depends(_reader)]
