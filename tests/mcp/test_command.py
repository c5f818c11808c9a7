"""`evoca mcp` as a real process, driven by the SDK's client on each transport."""

import subprocess
import sys

import httpx
import pytest

from evoca import Conflict, Memory, Trust
from evoca.mcp.transports import listen
from tests.mcp.clients import connect, on_stdio


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    """A server's URL, and its scope."""
    db = tmp_path_factory.mktemp("http") / "store.db"
    command = [sys.executable, "-m", "evoca", "mcp", "--http", "--port=0", f"--db={db}"]
    with subprocess.Popen([*command, "--scope=ana"], stderr=subprocess.PIPE, text=True) as server:
        try:
            said = server.stderr.readline()
            assert said.startswith("Serving MCP at http://127.0.0.1:"), said
            with Memory(db) as memory:
                yield said.split()[-1], memory.scope("ana")
        finally:
            server.terminate()
        assert "Traceback" not in server.stderr.read()


def drive(client, scope, word):
    """Write through the server and read beside it, and then the other way round."""
    offered = {tool.name: tool.input_schema for tool in client.list_tools().tools}
    own = {tool["name"]: tool["input_schema"] for tool in scope.session().tools().anthropic()}
    assert offered == {**own, "context": offered["context"]}

    assert client.text("remember", {"text": f"The {word} is in 北京"}).startswith("Saved")
    [hit] = scope.recall(word)
    assert (hit.text, hit.trust) == (f"The {word} is in 北京", Trust.AGENT)

    scope.facts.add("Ana", "likes", f"{word} tea")
    assert f"{word} tea" in client.text("recall", {"query": "tea"})
    assert [each.uri for each in client.list_resources().resources] == ["evoca://context"]
    assert f"The {word} is in 北京" in client.resource(f"evoca://context?query={word}")
    assert client.call_tool("remember", {}).is_error


@pytest.mark.slow
def test_client_drives_the_server_on_stdio(tmp_path):
    target = tmp_path / "store.db"
    with on_stdio("--db", target, "--scope", "ana") as client, Memory(target) as memory:
        drive(client, memory.scope("ana"), "kettle")
        # A query runs in a child process, which must keep off the protocol's streams.
        assert "kettle" in client.text("query_graph", {"sparql": "SELECT ?o { ?s p:likes ?o }"})


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_client_drives_the_server_over_http(served, mode):
    url, scope = served
    with connect(url, mode=mode) as client:
        drive(client, scope, mode)


@pytest.mark.slow
def test_hold_and_session_options_reach_the_gate(tmp_path):
    db = tmp_path / "store.db"
    with on_stdio("--db", db, "--hold", "--session", "desk", mode="legacy") as client:
        assert client.text("remember", {"text": "The code is 4471"}).startswith("Held")
    with Memory(db) as memory:
        [held] = memory.scope("default").review.pending()
        assert (held.text, held.session) == ("The code is 4471", "desk")


@pytest.mark.parametrize(
    ("headers", "status"),
    [({}, 200), ({"Origin": "https://example.com"}, 403), ({"Host": "example.com"}, 421)],
)
def test_web_page_cannot_use_the_port(served, headers, status):
    ping = {"jsonrpc": "2.0", "id": 1, "method": "ping"}
    headers = {"Accept": "application/json, text/event-stream", **headers}
    assert httpx.post(served[0], json=ping, headers=headers, trust_env=False).status_code == status


def test_bad_request_is_refused_and_no_stream_is_opened(served):
    headers = {"Accept": "application/json, text/event-stream", "Content-Type": "application/json"}
    with httpx.Client(headers=headers, trust_env=False) as client:
        assert client.post(served[0], content=b"{").status_code == 400
        assert client.get(served[0]).status_code == 405


def test_address_that_is_not_loopback_is_refused_and_no_store_is_made(evoca, tmp_path):
    assert "evoca serve" in evoca("mcp", "--http", "--host=0.0.0.0", "--port=0", status=1).stderr
    assert list(tmp_path.iterdir()) == []


def test_port_in_use_is_named():
    with listen("localhost", 0) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(Conflict, match=f"port {port}"):
            listen("localhost", port)


def test_options_that_contradict_each_other_are_wrong_usage(evoca):
    assert "need --http" in evoca("mcp", "--port=0", status=2).stderr
    assert "choose one" in evoca("mcp", "--hold", "--read-only", status=2).stderr


@pytest.mark.slow
def test_missing_extra_is_named(evoca_process, tmp_path):
    (tmp_path / "mcp_types.py").write_text("raise ImportError")
    assert "the 'mcp' extra" in evoca_process("mcp", status=1).stderr
