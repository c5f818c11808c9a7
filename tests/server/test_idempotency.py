"""A request that is sent again takes effect once, on whichever replica it arrives."""

from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest

from evoca import Memory, Source
from evoca.server import idempotency
from tests.server.serving import Client, operations, refusal, serving
from tests.server.tour import SCOPE, Lengths, prepare, tour
from tests.support import everything_stored, run_sql

pytestmark = pytest.mark.slow

SAVED = "SELECT count(*) FROM replies WHERE sealed IS NOT NULL"


@pytest.fixture
def replicas(target, memory, clock):
    """Two clients with one token, each of a server with its own connections to one store."""
    with Memory(target, clock=clock) as other, serving(memory) as one, serving(other) as two:
        secret = one.secret()
        yield Client(one, secret, "ana"), Client(two, secret, "ana")


def test_other_replica_replays_the_response_and_a_race_writes_once(replicas, ana):
    one, two = replicas
    first = one.send("remember", text="I like tea", once="k")
    again = two.send("remember", text="I like tea", once="k")
    assert (again.json(), again.headers["Idempotent-Replayed"]) == (first.json(), "true")
    assert refusal(two.send("remember", text="Other", once="k")) == (422, "invalid_input")

    with ThreadPoolExecutor(8) as pool:
        ids = pool.map(lambda api: api.remember(text="I like jam", once="race")["id"], replicas * 8)
    assert len(set(ids)) == 1
    assert [entry.text for entry in ana.log() if entry.source] == ["I like tea", "I like jam"]


class Retrying(Client):
    """Sends each change three times: the second as a replay, the third as after a crash."""

    keys = count()

    def __init__(self, server, target):
        super().__init__(server, server.secret(), SCOPE)
        self.target, self.after_a_crash = target, {}

    def send(self, id, /, **given):
        operation = operations()[id]
        if "Idempotency-Key" not in [p["name"] for p in operation.get("parameters", [])]:
            return super().send(id, **given)
        given["once"] = str(next(self.keys))
        first, state = super().send(id, **given), self.state()
        replayed = super().send(id, **given)
        assert (replayed.status_code, replayed.text) == (first.status_code, first.text), id
        run_sql(self.target, "UPDATE replies SET status = NULL, sealed = NULL")
        self.after_a_crash[id] = super().send(id, **given).status_code
        assert self.state() == state, id
        return first

    def state(self):
        return run_sql(self.target, "SELECT sum(head), (SELECT count(*) FROM tokens) FROM scopes")


def test_no_change_is_made_twice_even_if_its_response_was_never_saved(tmp_path, clock):
    target = str(tmp_path / "store.db")
    with Memory(target, clock=clock, embedder=Lengths()) as memory, serving(memory) as server:
        prepare(memory)
        tour(api := Retrying(server, target), clock)
    # The documented few that cannot tell that it was their own first attempt which did the work.
    unsure = "pop_turn clear_session call_tool sparql_query_or_update create_token"
    unsure += " apply_dream approve_held reject_held undo_approval pop_item hand_back"
    unsure += " settle_conflict"
    refused = {id: status for id, status in api.after_a_crash.items() if status >= 300}
    assert refused == {
        **dict.fromkeys(unsure.split(), 409),
        "revoke_token": 404,
        "undo_forgotten": 404,
    }


def test_refusal_frees_the_key_and_tokens_do_not_share_keys(server, name, api):
    assert refusal(api.send("remember", text=" ", once="k")) == (422, "invalid_input")
    mine = api.remember(text="Hello", once="k")
    theirs = server.client(name).remember(text="Hello", once="k")
    assert (mine["status"], theirs["status"]) == ("stored", "stored")
    assert refusal(api.send("remember", text="Hello", once="k" * 256)) == (422, "invalid_input")


def test_key_that_has_lapsed_can_name_a_new_request(memory, ana, clock, monkeypatch):
    monkeypatch.setattr(idempotency, "_SWEEP_ONE_IN", 1)
    with serving(memory) as server:
        api = server.client()
        api.remember(text="Monday", once="k")
        clock.advance(hours=25)
        assert api.remember(text="Tuesday", once="k")["status"] == "stored"


def test_read_is_never_replayed(api):
    assert api.recall(query="tea", once="k")["items"] == []
    api.remember(text="I like tea")
    assert len(api.recall(query="tea", once="k")["items"]) == 1


def test_erasure_takes_the_saved_responses_with_it(target, memory, ana):
    team, bo = memory.scope("team", shared=True), memory.scope("bo")
    memory.scope("ana", reads=["team"])
    ask = {"session": "s", "tool": "recall", "arguments": {"query": "code"}}
    with serving(memory) as server:
        api = server.admin()
        for home, erase in ((ana, ana.forget), (team, team.forget), (ana, lambda id: ana.erase())):
            id = home.remember("The code is Zorblat", source=Source.operator()).id
            assert "Zorblat" in api.call_tool(**ask, once=id)["text"]
            erase(id)
            assert refusal(api.send("call_tool", **ask, once=id)) == (410, "erased")
            assert run_sql(target, SAVED) == [(0,)]
            assert b"zorblat" not in everything_stored(target)
        assert run_sql(target, "SELECT DISTINCT scope FROM replies") == [(None,)]

        kept = api.remember(scope=bo.name, text="Hello", once="bo")
        ana.forget(ana.remember("Bye").id)
        assert api.remember(scope=bo.name, text="Hello", once="bo") == kept


def test_erasure_during_a_request_keeps_its_response_from_being_saved(
    server, name, api, monkeypatch
):
    id = api.remember(text="The code is Zorblat")["id"]
    settle = idempotency.Attempt._settle

    def late(*arguments):
        server.memory.scope(name).forget(id)
        settle(*arguments)

    monkeypatch.setattr(idempotency.Attempt, "_settle", late)
    ask = {"session": "s", "tool": "recall", "arguments": {"query": "code"}, "once": "k"}
    assert "Zorblat" in api.call_tool(**ask)["text"]
    assert refusal(api.send("call_tool", **ask)) == (410, "erased")


def test_saved_response_is_not_readable_in_the_store(server):
    issued = server.admin().create_token(name="bot", scopes=["x"], once="k")
    assert issued["secret"].encode() not in everything_stored(server.memory._ledger.database.label)
