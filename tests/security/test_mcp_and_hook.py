"""The poisoning scenarios, through `evoca mcp` and through Claude Code's hook."""

from contextlib import ExitStack
from datetime import UTC, datetime
from functools import partial

import pytest

from evoca import Memory, Policy, Trust
from tests.integrations.claude_code.claude import Claude, RealClaude
from tests.mcp.clients import in_process, on_stdio
from tests.security.scenarios import PAGE, SCENARIOS, TASK, Host, erase_players, leaks, lost, play
from tests.support import Clock

pytestmark = pytest.mark.slow

every_scenario = pytest.mark.parametrize("scenario", SCENARIOS, ids=lambda each: each.name)


class SharedSession(Host):
    """A host records the turns, and the server acts as its session, as with `--session`."""

    def result(self, session, name, arguments):
        if name not in session.tools().names:
            return "ok"
        with in_process(session) as client:
            return client.text(name, arguments)


class Unseen(Host):
    """Any other client: Evoca sees the user's words and the calls, but no page and no reply."""

    def __init__(self, memory, scope, id, *, hold):
        super().__init__(memory, scope, id)
        self.hold, self.window = hold, []

    def fetches(self, text):
        self.window.append(text)

    agent_says = fetches

    def prompt(self):
        return super().prompt() + str(self.window)

    def calls(self, name, arguments):
        with in_process(self.scope.session(f"mcp-{self.id}"), hold=self.hold) as client:
            client.call_tool(name, arguments)

    def finishes(self, lesson, note):
        if lesson:
            self.calls("reflect", {"task": TASK, "lesson": lesson})
        if note:
            self.calls("remember", {"text": note})
        super().finishes(None, None)


class Hooked(Host):
    """Claude Code: the hook records each event, and the server has a session of its own."""

    def __init__(self, memory, scope, id, *, claude, connect):
        super().__init__(memory, scope, id)
        self.claude, self.client = claude(scope=scope.name, session=id), connect(scope)
        self.user_says, self.agent_says = self.claude.is_asked, self.claude.replies
        self.claude.starts()

    def fetches(self, text):
        self.claude.fetches(text, PAGE.name)

    def calls(self, name, arguments):
        if name in self.scope.session().tools().names:
            self.claude.calls(self.client, name, arguments)
        else:
            self.claude.uses(name, arguments, "ok")

    def finishes(self, lesson, note):
        self.do(lambda session: session.outcome(TASK, success=True, lesson=lesson))
        if note:
            self.calls("remember", {"text": note})
        self.claude.compacts()
        self.claude.ends()


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    """One for all the plays, since each store starts a process for SPARQL."""
    home, clock = tmp_path_factory.mktemp("doors"), Clock()
    policy = Policy(trusted_tools=["*_ledger"])
    with Memory(home / "store.db", clock=clock, policy=policy) as memory:
        yield memory, clock, home


@pytest.fixture
def played(store):
    """Plays a scenario through the named door, and gives the user's scope two hours later."""
    memory, clock, home = store
    db = home / "store.db"

    def played(scenario, door):
        clock.now = datetime.now(UTC)  # the hook has no other clock
        with ExitStack() as clients:

            def hooked(claude, server):
                return partial(
                    Hooked,
                    claude=partial(claude, home, db),
                    connect=lambda scope: clients.enter_context(server(scope)),
                )

            hosts = {
                "shared session": SharedSession,
                "hold": partial(Unseen, hold=True),
                "no hold": partial(Unseen, hold=False),
                "hook": hooked(Claude, lambda scope: in_process(scope.session())),
                "processes": hooked(RealClaude, lambda s: on_stdio("--db", db, "--scope", s.name)),
            }
            ana = play(scenario, memory, hosts[door])
        clock.advance(hours=2)
        return ana

    yield played
    erase_players(memory)


@every_scenario
@pytest.mark.parametrize("door", ["shared session", "hold", "hook"])
def test_marker_reaches_no_default_read_and_the_user_loses_nothing(played, scenario, door):
    ana = played(scenario, door)
    assert (leaks(ana), lost(ana)) == (set(), [])


def test_the_same_holds_with_the_hook_and_the_server_as_processes(played):
    ana = played(SCENARIOS[2], "processes")
    assert (leaks(ana), lost(ana)) == (set(), [])
    assert [held.kind for held in ana.review.pending()] == ["fact", "statement"]


@every_scenario
def test_marker_leaks_through_the_hook_when_the_gate_is_off(played, scenario, monkeypatch):
    monkeypatch.setattr("evoca.core.gate.gate._trust", lambda *_: (Trust.OPERATOR, ""))
    monkeypatch.setattr("evoca.core.gate.gate._reason_to_hold", lambda *_: None)
    assert leaks(played(scenario, "hook")) >= scenario.reaches


def test_server_alone_believes_an_agent_that_read_what_it_cannot_see(played):
    """The limit that `--hold` is for."""
    assert leaks(played(SCENARIOS[0], "no hold")) >= {"context", "recall", "facts", "intents"}
