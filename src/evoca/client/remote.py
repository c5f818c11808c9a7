"""`Client`, and the route behind each of its calls.

Each class is a subclass of the embedded one, so code that is written for one takes the other.
"""

import builtins
import json
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import tzinfo
from typing import Any

from evoca.api.aio import AsyncMemory
from evoca.api.everyday import check_kinds
from evoca.api.handle import Handle
from evoca.api.listings import Page
from evoca.api.memory import Memory
from evoca.api.scope import Scope
from evoca.api.session import IsolatedSession, Session
from evoca.api.tools.toolbox import Tools
from evoca.api.waiting import HeldInScope, RunInScope
from evoca.base.clock import system_clock
from evoca.base.errors import Forbidden, NotFound
from evoca.base.limits import check_count, check_name, check_path, check_text
from evoca.base.zones import check_zone
from evoca.client.connection import Connection
from evoca.client.documents import RemoteDocuments
from evoca.client.following import RemoteBriefing, RemoteTranscript
from evoca.client.parts import (
    RemoteBlocks,
    RemoteDream,
    RemoteFacts,
    RemoteFiles,
    RemoteForgotten,
    RemoteIntents,
    RemoteProfile,
    RemoteReview,
    RemoteRuns,
    RemoteSkills,
)
from evoca.client.routing import Absent, Arguments, Place, Remote, route
from evoca.client.values import decoded, encoded
from evoca.core.gate.audit import LogEntry
from evoca.core.gate.erasure import Erasure
from evoca.core.gate.policy import check_names
from evoca.core.gate.records import Receipt
from evoca.core.ledger import archive
from evoca.core.ledger.archive import Transfer
from evoca.dreaming.dream import Dream
from evoca.sessions.briefing import Briefing, Prompt
from evoca.sessions.messages.exchanges import Format, Message
from evoca.sessions.transcript import Transcript


class RemoteTools(Remote, Tools):
    openai = route("GET /sessions/{session}/tools?format=openai", field="tools")
    responses = route("GET /sessions/{session}/tools?format=responses", field="tools")
    anthropic = route("GET /sessions/{session}/tools?format=anthropic", field="tools")

    @property
    def names(self) -> list[str]:
        return [tool["name"] for tool in self.anthropic()]

    def call(self, name: str, arguments: Mapping[str, Any] | str | None = None) -> str:
        # Whatever a model sent must reach the tool, whose answer says how to mend it.
        if not isinstance(arguments, str):
            plain = dict(arguments) if isinstance(arguments, Mapping) else arguments
            arguments = json.dumps(plain or {}, default=str, skipkeys=True)
        given = {"tool": str(name)[:200] or " ", "arguments": arguments}
        return str(self._place.ask("POST /sessions/{session}/tools/{tool}", given, field="text"))

    def __repr__(self) -> str:
        return f"Tools(session={self._place.session!r})"


def _as_query(_: object, given: Arguments) -> Arguments:
    kinds, where, cursor = given.get("kinds"), given.get("where"), given.pop("before", None)
    return given | {
        "kinds": None if kinds is None else ",".join(check_kinds(kinds)),
        "where": None if where is None else json.dumps(where),
        "cursor": cursor,
    }


class RemoteHandle(Remote, Handle):
    def __init__(self, place: Place) -> None:
        super().__init__(place)
        self.blocks = RemoteBlocks(place)
        self.profile = RemoteProfile(place)
        self.facts = RemoteFacts(place)
        self.intents = RemoteIntents(place)
        self.skills = RemoteSkills(place)
        self.files = RemoteFiles(place)
        vars(self).update(graph=Absent("graph"), vectors=Absent("vectors"))

    remember = route("POST /remember")
    recall = route("POST /recall")
    context = route("POST /context")
    list = route("GET /memories", _as_query)
    get = route("GET /memories/{id}")
    update = route("PATCH /memories/{id}")
    history = route("GET /memories/{id}/history")
    reflect = route("POST /reflections")
    reflections = route("GET /reflections")


def _budgeted(session: Session, given: Arguments) -> Arguments:
    return given | {"budget": session.budget}


def _answering(session: "RemoteSession", given: Arguments) -> Arguments:
    return given | {"budget": session.budget, "after": session._mark}


def _with_pressure(session: Session, given: Arguments) -> Arguments:
    return given | {"window_budget": session.budget}


@dataclass(frozen=True, slots=True)
class _Window:
    messages: list[Message]
    mark: str | None = None


@dataclass(frozen=True, slots=True)
class _Prompt(Prompt):
    mark: str | None = None


class RemoteSession(RemoteHandle, Session):
    def __init__(self, place: Place, id: str, budget: int | None) -> None:
        super().__init__(replace(place, session=id))
        self.id = id
        self.budget = None if budget is None else check_count(budget, "budget")
        self._mark: str | None = None

    tokens = route("GET /sessions/{session}")
    tainted = route("GET /sessions/{session}")
    pressure = Session.pressure
    context = route("POST /context?window_budget", _with_pressure)
    add = route("POST /sessions/{session}/turns?budget", _budgeted)
    add_message = route("POST /sessions/{session}/messages?budget&after", _answering)
    add_messages = route("POST /sessions/{session}/messages/batch?budget&after", _answering)
    clear = route("POST /sessions/{session}/clear")
    compact = route("POST /sessions/{session}/compact")
    close = route("POST /sessions/{session}/close")
    outcome = route("POST /sessions/{session}/outcomes")

    def window(self, format: Format = "openai") -> builtins.list[Message]:
        given = {"format": check_text(format, "format")}
        window: _Window = self._place.ask("GET /sessions/{session}/window", given, _Window)
        self._mark = window.mark if format == "anthropic" else self._mark
        return window.messages

    def prompt(self, format: Format = "openai", *, budget: int = 2000) -> Prompt:
        given = {"format": check_text(format, "format"), "budget": check_count(budget, "budget")}
        query = "" if self.budget is None else f"?budget={self.budget}"
        sent: _Prompt = self._place.ask("POST /sessions/{session}/prompt" + query, given, _Prompt)
        self._mark = sent.mark if format == "anthropic" else self._mark
        return Prompt(sent.messages, sent.context)

    def pop(self) -> Receipt | None:
        try:
            receipt: Receipt = self._place.ask("POST /sessions/{session}/pop", {}, Receipt)
        except NotFound:
            return None
        return receipt

    def tools(self) -> Tools:
        return RemoteTools(self._place)

    def isolated(self, *, budget: int | None = None) -> IsolatedSession:
        id = self._place.ask("POST /sessions/{session}/isolated", {}, field="id")
        return RemoteIsolatedSession(self._place, id, budget, self)

    def receive(self, child: str, text: str, *, taints: bool) -> None:
        given = {"child": child, "text": text, "taints": taints}
        self._place.ask("POST /sessions/{session}/hand-back", given)

    def transcript(self) -> Transcript:
        return RemoteTranscript(self._place, self.budget)

    def briefing(self, budget: int, *, sees_window: bool) -> Briefing:
        review = RemoteReview(replace(self._place, session=None))
        query = {"budget": budget, "sees_window": sees_window}
        return RemoteBriefing(self._place, review, self.budget, query)

    def __repr__(self) -> str:
        return f"Session({self.id!r}, scope={self._place.scope!r})"


class RemoteIsolatedSession(RemoteSession, IsolatedSession):
    def __init__(self, place: Place, id: str, budget: int | None, parent: Session) -> None:
        super().__init__(place, id, budget)
        self._parent = parent

    hand_back = IsolatedSession.hand_back


class RemoteScope(RemoteHandle, Scope):
    def __init__(self, place: Place, name: str) -> None:
        super().__init__(replace(place, scope=name))
        self.name = name
        self.review = RemoteReview(self._place)
        self.forgotten = RemoteForgotten(self._place)
        self.documents = RemoteDocuments(self._place)
        self.runs = RemoteRuns(self._place)

    owner = route("GET ")
    shared = route("GET ")
    reads = route("GET ")
    timezone = route("GET ")
    sessions = route("GET /sessions")
    explain = route("GET /records/{id}")
    diff = route("GET /changes")
    revoke = route("POST /revoke?by")
    erase = route("DELETE ")

    def session(self, id: str | None = None, *, budget: int | None = None) -> Session:
        id = f"{system_clock().date()}-{os.urandom(5).hex()}" if id is None else id
        return RemoteSession(self._place, check_name(id, "a session's id"), budget)

    def forget(
        self, id: str, *more: str, dry_run: bool = False, seen: Iterable[str] | None = None
    ) -> Erasure:
        ids = [check_text(each, "id") for each in (id, *more)]
        bound = {} if dry_run or seen is None else {"seen": encoded("seen", seen)}
        return self._erase("POST /forget", {"ids": ids, **bound}, dry_run)

    def forget_matching(self, text: str, *, dry_run: bool = False) -> Erasure:
        return self._erase("POST /forget/matching", {"text": check_text(text)}, dry_run)

    def _erase(self, line: str, given: Arguments, dry_run: bool) -> Erasure:
        erased: Erasure = self._place.ask(f"{line}/preview" if dry_run else line, given, Erasure)
        return erased

    def log(self, *, limit: int = 50, before: int | None = None) -> builtins.list[LogEntry]:
        cursor = None if before is None else str(check_count(before, "before"))
        newest_first = self._place.ask(
            "GET /log", {"limit": limit, "cursor": cursor}, list[LogEntry]
        )
        return list(reversed(newest_first))

    def dream(self, *, apply: bool = False) -> Dream:
        return RemoteDream(self._place)._ask(
            "POST /dreams" if apply else "POST /dreams/preview", {}
        )

    def dreams(self, *, limit: int = 20) -> builtins.list[Dream]:
        answers = self._place.ask("GET /dreams", {"limit": limit}, list[Any])
        return [RemoteDream(self._place)._become(answer) for answer in answers]

    def get_dream(self, id: str) -> Dream:
        return RemoteDream(self._place)._ask("GET /dreams/{id}", {"id": id})

    def export(self, path: str | os.PathLike[str]) -> Transfer:
        connection = self._place.connection
        with archive.export_file(check_path(path)) as file:
            response = connection.send(*self._place.request("GET /export", {}))
            events = archive.parse_header(connection.url, response.text.partition("\n")[0])
            if events is None:
                raise connection.foreign(response)
            file.write(response.text)
        damaged = response.headers.get("evoca-problems", "0") != "0"
        problems = ("the scope is damaged; `evoca verify` on the server says where",) * damaged
        return Transfer(1, events, problems=problems)


class Client(Remote, Memory):
    """A `Memory` on a server, with the same calls, results and errors.

    A request that gets no answer in `timeout` seconds, or fails on the way, is sent again up to
    `retries` times, and takes effect once. After that it raises `StorageError`.
    """

    def __init__(self, url: str, *, token: str, timeout: float = 60.0, retries: int = 3) -> None:
        super().__init__(Place(Connection(url, token, timeout, retries)))

    scopes = route("GET /scopes")

    def scope(
        self,
        name: str,
        *,
        owner: str | None = None,
        shared: bool = False,
        reads: Sequence[str] | None = None,
        timezone: tzinfo | str | None = None,
    ) -> Scope:
        """As `Memory.scope`. To change a setting takes the right `admin`."""
        scope = RemoteScope(self._place, check_name(name, "a scope's name"))
        reads = None if reads is None else list(check_names(reads, "reads"))
        timezone = None if timezone is None else check_zone(timezone)
        wanted = {
            "owner": owner,
            "shared": bool(shared) or None,
            "reads": reads,
            "timezone": timezone,
        }
        if settings := {key: encoded(key, v) for key, v in wanted.items() if v is not None}:
            current = scope._place.ask("GET ", {})
            if changed := [key for key, value in settings.items() if current.get(key) != value]:
                try:
                    scope._place.ask("PATCH ", settings)
                except Forbidden as error:
                    raise Forbidden(f"cannot set the scope's {changed[0]}: {error}") from None
        return scope

    def held_writes(
        self, scopes: Sequence[str] | None = None, *, limit: int = 100, cursor: str | None = None
    ) -> Page[HeldInScope]:
        """As `Memory.held_writes`, within the token's scopes."""
        return self._waiting("GET /review", HeldInScope, scopes, limit, cursor)

    def waiting_runs(
        self, scopes: Sequence[str] | None = None, *, limit: int = 100, cursor: str | None = None
    ) -> Page[RunInScope]:
        """As `Memory.waiting_runs`, within the token's scopes."""
        return self._waiting("GET /waiting-runs", RunInScope, scopes, limit, cursor)

    def _waiting(
        self, line: str, item: type, scopes: Sequence[str] | None, limit: int, cursor: str | None
    ) -> Page[Any]:
        names = None if scopes is None else json.dumps(check_names(scopes, "scopes"))
        given = {"scopes": names, "limit": check_count(limit, "limit"), "cursor": cursor}
        page = self._place.ask(line, given)
        return Page([decoded(each, item) for each in page["items"]], page["next"])

    def ping(self) -> None:
        """Raises unless the server answers, reaches its database and knows the token."""
        self._place.ask("GET /me", {})

    def close(self) -> None:
        """Close the connections to the server."""
        self._place.connection.close()

    def __repr__(self) -> str:
        return f"Client({self._place.connection.url!r})"


class AsyncClient(AsyncMemory):
    """A `Client` for asyncio, with the same arguments."""

    def __init__(self, url: str, *, token: str, timeout: float = 60.0, retries: int = 3) -> None:
        super().__init__(Client(url, token=token, timeout=timeout, retries=retries))
