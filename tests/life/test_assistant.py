"""The example assistant, over three starts, with the real client and a model on loopback."""

import io
import runpy
import sys
from pathlib import Path

import pytest

from evoca import Memory
from tests.core.models.server import Blocks, ModelServer, Status
from tests.integrations.frameworks.doors import use
from tests.sessions.test_findings import CAUSE, PROMPT, closed
from tests.support import PAGE

pytestmark = pytest.mark.slow

EXAMPLE = Path(__file__).parents[2] / "examples" / "assistant.py"


@pytest.fixture
def server(monkeypatch):
    with ModelServer(["Noted.\x1b[2J"]) as server:
        for name, value in server.env.items():
            monkeypatch.setenv(name, value)
        yield server


@pytest.fixture
def talk(server, tmp_path, monkeypatch, capsys):
    def talk(*lines):
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(sys, "argv", ["assistant", "anthropic:any", "--name", "Ana"])
        monkeypatch.setattr(sys, "stdin", io.StringIO("".join(f"{line}\n" for line in lines)))
        runpy.run_path(str(EXAMPLE), run_name="__main__")
        return capsys.readouterr().out

    return talk


def test_it_learns_a_fact_and_keeps_a_promise_across_starts(talk, server):
    first = talk("I live in Lyon", "When I mention Acme, remind me to send the invoice")
    assert "Noted: Ana lives in Lyon" in first and "\x1b" not in first

    second = talk("/context where do I live?", "Acme called")
    assert "in Lyon" in second
    assert "send the invoice" in str(server.requests[-1].body["messages"])
    assert "Due: send the invoice" in talk()


def test_prompt_stays_small_and_old_turns_are_recalled(talk, server):
    talk("The gate code is 7731", *(f"Filler number {n}" for n in range(9)), "The gate code?")
    request = server.requests[-1].body
    assert len(request["messages"]) == 7 and request["system"] == server.requests[0].body["system"]
    assert "7731" in str(request["messages"][-1]) and "7731" not in str(request["messages"][:-1])


def test_owner_is_asked_about_a_held_finding_when_it_matters(talk, server, tmp_path):
    with Memory(tmp_path / "assistant.db") as memory:
        closed(memory.scope("Ana"))
    said = talk(PROMPT, "keep")
    assert CAUSE in said and PAGE.name in said
    assert CAUSE in str(server.requests[-1].body["messages"])


def test_failing_model_loses_nothing(talk, server):
    server.script = [Status(400)]
    assert "The model failed" in (said := talk("I work at Acme"))
    assert "Noted: Ana works at Acme" in said


def test_owner_reviews_what_the_agent_could_not_change(talk, server):
    talk("I live in Lyon")
    change = {"subject": "Ana", "predicate": "lives_in", "object": "Oslo"}
    server.script = [Blocks([use("state_fact", change)]), "Done."]
    said = talk("Hello", "/review", "y", "/context where do I live?")
    assert "Keep it?" in said and "Ana lives in Oslo (since" in said
