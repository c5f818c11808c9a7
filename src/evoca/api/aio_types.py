"""What a type checker is told of `Async`. Nothing imports this at run time.

Each line borrows a signature from the core, so the two cannot differ. A name that is not listed
here works all the same, as `Any`.
"""

from collections.abc import Callable
from datetime import datetime
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar

from evoca.api.aio_wrapper import Async, Call
from evoca.api.forgotten import Forgotten
from evoca.api.handle import Handle
from evoca.api.history import Past
from evoca.api.memory import Memory
from evoca.api.scope import Scope
from evoca.api.session import IsolatedSession, Session
from evoca.api.tools.toolbox import Tools
from evoca.core.gate.policy import Policy
from evoca.core.gate.review import Review
from evoca.dreaming.dream import Dream, Usage
from evoca.dreaming.entities import Recurring
from evoca.dreaming.proposals import Proposal
from evoca.exchange.documents.documents import Documents
from evoca.exchange.files.browsing import Files
from evoca.exchange.files.syncing import SyncedFiles
from evoca.kinds.blocks import Blocks
from evoca.kinds.facts.facts import Facts
from evoca.kinds.intents.intents import Intents
from evoca.kinds.profile import Profile
from evoca.kinds.skills.skills import Skills
from evoca.retrieval.graph.graph import Graph
from evoca.retrieval.recall.vectors import Vectors
from evoca.runs.api import Runs

P = ParamSpec("P")
T = TypeVar("T")


def _method(core: Callable[Concatenate[Any, P], T]) -> Callable[Concatenate[Any, P], Call[T]]:
    return _Returning[T].method(core)


class _Returning(Generic[T]):
    """For a method whose result is itself wrapped, as the type `T`."""

    @staticmethod
    def method(core: Callable[Concatenate[Any, P], Any]) -> Callable[Concatenate[Any, P], Call[T]]:
        return core


class AsyncBlocks(Async[Blocks]):
    set = _method(Blocks.set)
    edit = _method(Blocks.edit)
    get = _method(Blocks.get)
    history = _method(Blocks.history)
    list = _method(Blocks.list)


class AsyncProfile(Async[Profile]):
    add = _method(Profile.add)
    update = _method(Profile.update)
    end = _method(Profile.end)
    get = _method(Profile.get)
    history = _method(Profile.history)
    list = _method(Profile.list)


class AsyncSkills(Async[Skills]):
    add = _method(Skills.add)
    get = _method(Skills.get)
    list = _method(Skills.list)
    history = _method(Skills.history)
    diff = _method(Skills.diff)
    rollback = _method(Skills.rollback)
    retire = _method(Skills.retire)
    restore = _method(Skills.restore)
    import_folder = _method(Skills.import_folder)
    export_folder = _method(Skills.export_folder)


class AsyncIntents(Async[Intents]):
    add = _method(Intents.add)
    due = _method(Intents.due)
    list = _method(Intents.list)
    get = _method(Intents.get)
    notify = _method(Intents.notify)
    done = _method(Intents.done)
    snooze = _method(Intents.snooze)
    cancel = _method(Intents.cancel)


class AsyncFacts(Async[Facts]):
    add = _method(Facts.add)
    get = _method(Facts.get)
    history = _method(Facts.history)
    end = _method(Facts.end)
    correct = _method(Facts.correct)
    retract = _method(Facts.retract)
    define = _method(Facts.define)
    merge = _method(Facts.merge)
    alias = _method(Facts.alias)
    unmerge = _method(Facts.unmerge)
    conflicts = _method(Facts.conflicts)
    settle = _method(Facts.settle)
    stale = _method(Facts.stale)
    entities = _method(Facts.entities)
    predicates = _method(Facts.predicates)


class AsyncGraph(Async[Graph]):
    query = _method(Graph.query)
    query_text = _method(Graph.query_text)
    update = _method(Graph.update)
    import_file = _method(Graph.import_file)
    export = _method(Graph.export)
    push = _method(Graph.push)


class AsyncVectors(Async[Vectors]):
    status = _method(Vectors.status)
    catch_up = _method(Vectors.catch_up)
    reindex = _method(Vectors.reindex)


class AsyncFiles(Async[Files]):
    list = _method(Files.list)
    read = _method(Files.read)
    grep = _method(Files.grep)


class AsyncSyncedFiles(AsyncFiles):
    sync_folder = _method(SyncedFiles.sync_folder)


class AsyncDocuments(Async[Documents]):
    sync = _method(Documents.sync)  # type: ignore[assignment]


class AsyncReview(Async[Review]):
    pending = _method(Review.pending)
    get = _method(Review.get)
    approve = _method(Review.approve)
    reject = _method(Review.reject)
    undo = _method(Review.undo)
    approve_source = _method(Review.approve_source)
    reject_source = _method(Review.reject_source)
    approve_session = _method(Review.approve_session)


class AsyncForgotten(Async[Forgotten]):
    list = _method(Forgotten.list)
    erase = _method(Forgotten.erase)
    undo = _method(Forgotten.undo)


class AsyncRuns(Async[Runs]):
    start = _method(Runs.start)
    get = _method(Runs.get)
    list = _method(Runs.list)
    active = _method(Runs.active)
    timeline = _method(Runs.timeline)
    act = _method(Runs.act)
    retry = _method(Runs.retry)
    cancel = _method(Runs.cancel)
    schedule = _method(Runs.schedule)
    unschedule = _method(Runs.unschedule)
    schedules = _method(Runs.schedules)


class AsyncTools(Async[Tools]):
    names: Call[list[str]]
    openai = _method(Tools.openai)
    responses = _method(Tools.responses)
    anthropic = _method(Tools.anthropic)
    call = _method(Tools.call)


class AsyncDream(Async[Dream]):
    id: str
    at: datetime
    proposals: list[Proposal]
    applied: bool
    turns: int
    untrusted: int
    topics: list[str]
    rising: list[str]
    entities: list[Recurring]
    problems: list[str]
    warnings: list[str]
    usage: Usage
    report: Call[str]
    apply = _Returning["AsyncDream"].method(Dream.apply)
    undo = _Returning["AsyncDream"].method(Dream.undo)


class AsyncHandle(Async[T]):
    blocks: AsyncBlocks
    profile: AsyncProfile
    skills: AsyncSkills
    intents: AsyncIntents
    facts: AsyncFacts
    graph: AsyncGraph
    vectors: AsyncVectors
    files: AsyncFiles
    remember = _method(Handle.remember)
    recall = _method(Handle.recall)
    list = _method(Handle.list)
    get = _method(Handle.get)
    update = _method(Handle.update)
    history = _method(Handle.history)
    reflect = _method(Handle.reflect)
    reflections = _method(Handle.reflections)
    context = _method(Handle.context)


class AsyncPast(AsyncHandle[Past]):
    holdings = _method(Past.holdings)
    close = _method(Past.close)


class AsyncSession(AsyncHandle[Session]):
    id: str
    budget: int | None
    tokens: Call[int]
    pressure: Call[float]
    tainted: Call[bool]
    add = _method(Session.add)
    add_message = _method(Session.add_message)
    add_messages = _method(Session.add_messages)
    pop = _method(Session.pop)
    clear = _method(Session.clear)
    window = _method(Session.window)
    prompt = _method(Session.prompt)
    tools = _Returning[AsyncTools].method(Session.tools)
    compact = _method(Session.compact)
    close = _method(Session.close)
    outcome = _method(Session.outcome)
    isolated = _Returning["AsyncIsolatedSession"].method(Session.isolated)


class AsyncIsolatedSession(AsyncSession):
    hand_back = _method(IsolatedSession.hand_back)


class AsyncScope(AsyncHandle[Scope]):
    name: str
    review: AsyncReview
    forgotten: AsyncForgotten
    files: AsyncSyncedFiles
    documents: AsyncDocuments
    runs: AsyncRuns
    owner: Call[str | None]
    timezone: Call[str | None]
    shared: Call[bool]
    reads: Call[list[str]]
    session = _Returning[AsyncSession].method(Scope.session)
    sessions = _method(Scope.sessions)
    import_file = _method(Scope.import_file)
    dream = _Returning[AsyncDream].method(Scope.dream)
    dreams = _Returning[list[AsyncDream]].method(Scope.dreams)
    get_dream = _Returning[AsyncDream].method(Scope.get_dream)
    project = _method(Scope.project)
    log = _method(Scope.log)
    explain = _method(Scope.explain)
    as_of = _Returning[AsyncPast].method(Scope.as_of)
    diff = _method(Scope.diff)
    revoke = _method(Scope.revoke)
    forget = _method(Scope.forget)
    forget_matching = _method(Scope.forget_matching)
    export = _method(Scope.export)
    erase = _method(Scope.erase)


class MemoryCalls(Async[Memory]):
    scope = _Returning[AsyncScope].method(Memory.scope)
    scopes = _method(Memory.scopes)
    held_writes = _method(Memory.held_writes)
    waiting_runs = _method(Memory.waiting_runs)
    policy: Call[Policy]
    set_policy = _method(Memory.set_policy)
    verify = _method(Memory.verify)
    rebuild = _method(Memory.rebuild)
    export = _method(Memory.export)
    restore = _method(Memory.restore)
