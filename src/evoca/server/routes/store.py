"""The whole store: its scopes, policy, tokens, checks and backups."""

import json
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, Annotated, Literal

from fastapi import Depends, Query, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import Field

from evoca import HeldInScope, InvalidInput, Memory, Policy, RunInScope, Transfer
from evoca.api.listings import Page
from evoca.core.gate.policy import check_names
from evoca.server.auth.tokens import Issued, Right, Token, Tokens
from evoca.server.bodies import FILE_BODY, Body, When, as_file, without_folder
from evoca.server.idempotency import only_once
from evoca.server.routing import InScope, InStore, Name, Paged, RawBody, Routes, TrustName, Who

route = Routes("store", "/v1")
across = Routes("store", "/v1", across=True)
scoped = Routes("store")

_JSON_LINES = "application/x-ndjson"


class NewRule(Body):
    name: str
    sources: list[str] = Field(["*"])
    trust: TrustName | None = None
    kinds: list[str] | None = None
    predicates: list[str] | None = None
    blocks: list[str] | None = None
    metadata: list[str] | None = None
    max_size: int | None = None
    rate: str | None = None
    otherwise: Literal["refuse", "hold"] = "refuse"


class NewPolicy(Body):
    trusted_tools: list[str] = Field([])
    trusted_sources: list[str] = Field([])
    redact: bool = True
    rules: list[NewRule] = Field([])
    unverified: Literal["withhold", "label"] = "withhold"


class NewToken(Body):
    name: str
    scopes: list[str]
    rights: list[Right] = Field(["read", "write"])
    trust: TrustName | None = None
    expires: When | None = None


@dataclass(frozen=True, slots=True)
class Verified:
    """What a check of every hash chain found."""

    ok: bool
    scopes: int
    events: int
    problems: list[str]


@route("GET", "/me")
def get_own_token(caller: Who) -> Token:
    """What this token may do."""
    return caller.token


@route("GET", "/scopes")
def list_scopes(caller: Who, page: Paged) -> Page[str]:
    """The scopes that this token is bound to."""
    return page.of(caller.scopes())


_Names = Annotated[str, Query(description='JSON, such as ["customers/*"].')]


async def _among(caller: Who, scopes: _Names = '["*"]') -> list[str]:
    try:
        names = json.loads(scopes)
    except (ValueError, RecursionError):
        raise InvalidInput('scopes must be JSON, such as ["customers/*"]') from None
    return caller.token.among(check_names(names, "scopes"))


Among = Annotated[list[str], Depends(_among)]


@across("GET", "/review", "review")
def list_all_held(request: Request, scopes: Among, page: Paged) -> Page[HeldInScope]:
    """The writes that wait for review, in all the scopes that this token is bound to."""
    memory: Memory = request.app.state.memory
    return memory.held_writes(scopes, limit=page.limit, cursor=page.cursor)


@across("GET", "/waiting-runs", "read")
def list_waiting_runs(request: Request, scopes: Among, page: Paged) -> Page[RunInScope]:
    """The runs that wait, in all the scopes that this token is bound to."""
    memory: Memory = request.app.state.memory
    return memory.waiting_runs(scopes, limit=page.limit, cursor=page.cursor)


@route("GET", "/policy", "admin")
def get_policy(memory: InStore) -> Policy:
    """The policy in force."""
    return memory.policy


@route("PUT", "/policy", "admin")
def set_policy(memory: InStore, body: NewPolicy) -> Policy:
    """Put a policy in force, on every replica, from the next write on."""
    memory.set_policy(Policy.from_dict(body.model_dump()))
    return memory.policy


@route("GET", "/tokens", "admin")
def list_tokens(memory: InStore, page: Paged) -> Page[Token]:
    """Every token, oldest first."""
    return page.of(Tokens(memory).list())


@route("POST", "/tokens", "admin")
def create_token(memory: InStore, body: NewToken) -> Issued:
    """Issue a token. Its secret is not shown again."""
    only_once()
    return Tokens(memory).create(**body.keywords())


@route("DELETE", "/tokens/{id}", "admin")
def revoke_token(memory: InStore, id: Name) -> Token:
    """Revoke a token, on every replica at once."""
    return Tokens(memory).revoke(id)


@route("POST", "/verify", "admin")
def verify_store(memory: InStore, views: bool = False) -> Verified:
    """Check every hash chain and derived table. `views` also requires a complete search index."""
    found = memory.verify(views=views)
    return Verified(found.ok, found.scopes, found.events, found.problems)


@route("POST", "/rebuild", "admin")
def rebuild_store(memory: InStore) -> None:
    """Recreate every derived table. Writes wait until it is done."""
    memory.rebuild()


@route("GET", "/export", "admin", responses={200: {"content": {_JSON_LINES: {}}}})
def export_store(memory: InStore) -> Response:
    """The whole store as JSON Lines, from one snapshot. It holds no token.

    The header `Evoca-Problems` counts the damage that was found; `POST /verify` lists it.
    """
    return _download(memory.export)


@scoped("GET", "/export", "admin", responses={200: {"content": {_JSON_LINES: {}}}})
def export_scope(within: InScope) -> Response:
    """One scope as JSON Lines, which `POST /v1/restore` takes."""
    return _download(within.export)


@route("POST", "/restore", "admin", requestBody=FILE_BODY)
def restore_store(memory: InStore, content: RawBody, salvage: bool = False) -> Transfer:
    """Add an export's scopes to this store: all or none or, with `salvage`, all that verifies."""
    with as_file(content) as path:
        moved = memory.restore(path, salvage=salvage)
    return replace(moved, problems=tuple(without_folder(each, path) for each in moved.problems))


def _download(export: Callable[[Path], Transfer]) -> Response:
    # Nameless, so that it goes when it is closed, however the response ends.
    spool = tempfile.TemporaryFile()  # noqa: SIM115
    with tempfile.TemporaryDirectory(prefix="evoca-") as folder:
        moved = export(path := Path(folder, "export"))
        with path.open("rb") as file:
            spool.writelines(file)
    headers = {"Content-Length": str(spool.tell()), "Evoca-Problems": str(len(moved.problems))}
    return StreamingResponse(_chunks(spool), headers=headers, media_type=_JSON_LINES)


def _chunks(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        file.seek(0)
        while chunk := file.read(2**20):
            yield chunk
