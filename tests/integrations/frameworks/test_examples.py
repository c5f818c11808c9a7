"""Each framework's example, run twice as its docstring says, with the real client on loopback."""

import re
import runpy
import sys
from pathlib import Path

import pytest

from tests.core.models.server import Blocks
from tests.integrations.frameworks.doors import use
from tests.integrations.frameworks.test_anthropic import FILE, create, view

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[3]


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    def run(name, said):
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(sys, "argv", [name, said])
        runpy.run_path(str(ROOT / "examples" / f"with_{name}.py"), run_name="__main__")
        return capsys.readouterr().out.strip()

    return run


@pytest.mark.parametrize("name", ["pydantic_ai", "openai_agents"])
def test_second_conversation_is_told_of_the_first(run, server, name):
    assert run(name, "My cat is called Miso") == run(name, "What is my cat called?") == "Done."
    request = server.requests[-1].body
    assert "Miso" in str(request) and "Miso" not in str(request["input"][-1])


def test_claude_reads_the_file_that_it_wrote(run, server):
    for command in create(FILE, "The cat is Miso"), view(FILE):
        server.script = [Blocks([use("memory", command)]), "Done."]
        assert run("anthropic", "My cat") == "Done."
    assert "The cat is Miso" in str(server.requests[-1].body["messages"][-1])


def test_graph_finds_what_it_stored(run):
    assert run("langgraph", "My cat is called Miso") == "I know: []"
    assert run("langgraph", "What is my cat called?") == "I know: ['My cat is called Miso']"


def test_manual_quotes_the_examples():
    page = (ROOT / "docs" / "frameworks.md").read_text("utf-8")
    quotes = re.findall(r"\]\(\.\./(examples/\S+)\):\n\n```py\n(.*?)```", page, re.S)
    assert len(quotes) == page.count("```py") == 4
    for path, quote in quotes:
        lines = (ROOT / path).read_text("utf-8").splitlines()
        assert [line for line in quote.splitlines() if line not in lines] == []
