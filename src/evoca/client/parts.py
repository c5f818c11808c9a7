"""The parts of a scope over HTTP: its kinds of memory, runs, review queue and dreams."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from functools import wraps
from typing import Any, Self

from evoca.api.forgotten import Forgotten
from evoca.base.errors import Conflict, NotFound
from evoca.client.routing import Arguments, Remote, route
from evoca.client.values import DAY, encoded, fields_of
from evoca.core.gate.erasure import Erasure
from evoca.core.gate.records import Receipt
from evoca.core.gate.review import Review
from evoca.dreaming.dream import Dream
from evoca.exchange.files.syncing import SyncedFiles
from evoca.kinds.blocks import Blocks
from evoca.kinds.facts.facts import Facts
from evoca.kinds.facts.timeline import Predicate
from evoca.kinds.intents.intents import Intents
from evoca.kinds.profile import Profile
from evoca.kinds.skills.skills import Skills
from evoca.runs.api import Runs


class RemoteBlocks(Remote, Blocks):
    set = route("PUT /blocks/{name}")
    edit = route("PATCH /blocks/{name}")
    get = route("GET /blocks/{name}")
    history = route("GET /blocks/{name}/history")
    list = route("GET /blocks")


class RemoteProfile(Remote, Profile):
    add = route("POST /profile")
    update = route("PUT /profile/{id}")
    end = route("POST /profile/{id}/end")
    get = route("GET /profile/{id}")
    history = route("GET /profile/{id}/history")
    list = route("GET /profile")


class RemoteFacts(Remote, Facts):
    add = route("POST /facts")
    get = route("GET /facts?typed=true")
    history = route("GET /facts/history?typed=true")
    conflicts = route("GET /facts/conflicts?typed=true")
    stale = route("GET /facts/stale?typed=true")
    end = route("POST /facts/{id}/end")
    correct = route("POST /facts/{id}/correct")
    retract = route("POST /facts/{id}/retract")
    settle = route("POST /facts/{id}/settle")
    define = route("PUT /predicates/{predicate}")
    merge = route("POST /merges")
    alias = Facts.alias
    unmerge = route("POST /merges/{id}/undo")
    entities = route("GET /entities")

    def predicates(self) -> list[Predicate]:
        return [
            Predicate(each["name"], each["many"], each["stale_after"] and each["stale_after"] * DAY)
            for each in self._place.ask("GET /predicates", {}, list[Any])
        ]


class RemoteSkills(Remote, Skills):
    add = route("POST /skills")
    get = route("GET /skills/{name}")
    list = route("GET /skills")
    history = route("GET /skills/{name}/history")
    diff = route("GET /skills/{name}/diff", field="diff")
    rollback = route("POST /skills/{name}/rollback")
    retire = route("POST /skills/{name}/retire")
    restore = route("POST /skills/{name}/restore")


class RemoteFiles(Remote, SyncedFiles):
    list = route("GET /files")
    read = route("GET /files/read", field="text")
    grep = route("GET /files/grep")


class RemoteIntents(Remote, Intents):
    @wraps(Intents.add)
    def add(self, then: str, **options: Any) -> Receipt:
        at = options.get("at")
        if isinstance(at, datetime) and at.tzinfo and options.get("timezone") is None:
            # An ISO time has only an offset, and a recurrence needs its zone's daylight saving.
            options["timezone"] = at.tzinfo
        receipt: Receipt = self._add(then, **options)
        return receipt

    _add = route("POST /intents")
    due = route("GET /intents/due")
    list = route("GET /intents")
    get = route("GET /intents/{id}")
    notify = route("POST /intents/notify")
    done = route("POST /intents/{id}/done")
    snooze = route("POST /intents/{id}/snooze")
    cancel = route("POST /intents/{id}/cancel")


def _before_as_cursor(_: object, given: Arguments) -> Arguments:
    cursor = given.pop("before", None)
    return given | {"cursor": cursor}


class RemoteRuns(Remote, Runs):
    get = route("GET /runs/{id}")
    list = route("GET /runs", _before_as_cursor)
    active = route("GET /active-runs")
    timeline = route("GET /runs/{id}/timeline")
    act = route("POST /runs/{id}/act?by")
    retry = route("POST /runs/{id}/retry?by")
    cancel = route("POST /runs/{id}/cancel?by")


def _source_as_text(_: object, given: Arguments) -> Arguments:
    source = given.get("source")
    if isinstance(source, dict):
        return given | {"source": "{kind}:{name}".format_map(source)}
    return given


class RemoteReview(Remote, Review):
    pending = route("GET /review", _source_as_text)
    get = route("GET /review/{id}")
    approve = route("POST /review/{id}/approve?by")
    reject = route("POST /review/{id}/reject?by")
    undo = route("POST /review/{id}/undo?by")
    approve_source = route("POST /review/approve?by")
    reject_source = route("POST /review/reject?by")
    approve_session = route("POST /sessions/{id}/approve?by")


class RemoteForgotten(Remote, Forgotten):
    list = route("GET /forgotten")
    undo = route("POST /forgotten/{id}/undo?by")

    def erase(
        self, id: str, *, dry_run: bool = False, seen: Iterable[str] | None = None
    ) -> Erasure:
        line = "POST /forgotten/{id}/preview" if dry_run else "POST /forgotten/{id}/erase"
        bound = {} if dry_run or seen is None else {"seen": encoded("seen", seen)}
        erased: Erasure = self._place.ask(line, {"id": id, **bound}, Erasure)
        return erased


class RemoteDream(Remote, Dream):
    _report: str

    @property
    def report(self) -> str:
        return self._report

    def apply(self, only: Iterable[str] | None = None, *, skip: Iterable[str] = ()) -> Self:
        choice = {
            "id": self.id,
            "only": None if only is None else sorted(self._check_ids(only)),
            "skip": sorted(self._check_ids(skip)),
        }
        return self if self.applied else self._ask("POST /dreams", choice)

    def undo(self) -> Self:
        try:
            return self._ask("POST /dreams/{id}/undo", {"id": self.id})
        except NotFound:
            raise Conflict(f"the dream {self.id} was not applied") from None

    def _ask(self, line: str, given: Arguments) -> Self:
        self._place.ask(line, given, self._become)
        return self

    def _become(self, answer: Mapping[str, Any]) -> Self:
        vars(self).update(fields_of(answer, Dream), _report=answer["report"])
        return self
