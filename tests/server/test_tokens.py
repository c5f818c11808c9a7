"""Creating, keeping and ending tokens."""

import json

import pytest

from evoca import InvalidInput, Memory, NotFound, Trust, Unauthenticated
from evoca.server.auth.bounds import authenticate
from evoca.server.auth.tokens import Tokens
from tests.support import everything_stored


def test_secret_is_in_no_store_export_or_repr(memory, target, tmp_path):
    issued = Tokens(memory).create("night bot", scopes=["ana"])
    caller = authenticate(memory, issued.secret)
    assert (caller.token, caller.token.trust, caller.rights) == (
        issued.token,
        Trust.USER,
        ("read", "write"),
    )
    memory.export(tmp_path / "all.jsonl")
    assert "night bot" not in (tmp_path / "all.jsonl").read_text()
    assert issued.secret.encode() not in everything_stored(target) + repr(issued).encode()


def test_secret_that_is_said_in_a_turn_is_redacted(api):
    assert api.add_turn(session="s", text=f"My token is {api.secret}")["redacted"]
    assert api.secret not in str(api.get_log())


def test_token_ends_when_it_expires_or_another_process_revokes_it(memory, target, clock):
    brief = Tokens(memory).create("brief", scopes=["ana"], expires="2026-06-16")
    other = Tokens(memory).create("other", scopes=["ana"])
    assert authenticate(memory, brief.secret).name == "brief"
    clock.advance(hours=12)
    with Memory(target) as replica:
        Tokens(replica).revoke(other.token.id)
    for issued in (brief, other):
        with pytest.raises(Unauthenticated):
            authenticate(memory, issued.secret)
    with pytest.raises(NotFound):
        Tokens(memory).revoke(other.token.id)


def test_erased_scope_leaves_its_tokens_and_a_pattern_stays(memory, target):
    issued = Tokens(memory).create("bot", scopes=["zorblat", "unwritten", "bo", "team-*"])
    assert memory.scope("unwritten").erase().records == 0
    for name in ("zorblat", "team-*"):
        memory.scope(name).remember("Hello")
        memory.scope(name).erase()
    assert authenticate(memory, issued.secret).token.scopes == ("bo", "team-*")
    assert b"zorblat" not in everything_stored(target)


@pytest.mark.parametrize(
    ("wrong", "says"),
    [
        ({"scopes": []}, "at least one scope"),
        ({"rights": ["delete"]}, "rights are some of"),
        ({"rights": ["review"], "trust": "agent"}, "approval gives operator trust"),
        ({"expires": "2001-01-01"}, "expired already"),
    ],
)
def test_token_that_makes_no_sense_is_refused(server, wrong, says):
    with pytest.raises(InvalidInput, match=says):
        Tokens(server.memory).create("bot", **{"scopes": ["ana"], **wrong})


def test_command_creates_lists_and_revokes(evoca, tmp_path):
    made = evoca(
        "token", "create", "bot", "--for", "team-*", "--rights", "read", "--trust", "agent"
    )
    [listed] = json.loads(evoca("token", "list", "--json").stdout)
    assert (listed["scopes"], listed["rights"], listed["trust"]) == (["team-*"], ["read"], "agent")
    with Memory(tmp_path / "evoca.db") as memory:
        assert authenticate(memory, made.stdout.strip()).token.id == listed["id"]
        evoca("token", "revoke", listed["id"])
        assert Tokens(memory).list() == []
