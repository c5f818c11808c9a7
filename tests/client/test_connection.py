"""The client on a bad network: a real server, behind a proxy that misbehaves as it is told to."""

import json
import socket
import subprocess
import sys
import threading
import time
import traceback
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

from evoca import (
    Client,
    Forbidden,
    InvalidInput,
    NotFound,
    Policy,
    PolicyError,
    Rule,
    Source,
    StorageError,
    Tools,
    Trust,
    Unauthenticated,
    Unsupported,
)
from evoca.client import connection
from tests.support import PAGE

pytestmark = pytest.mark.slow


class Relay(BaseHTTPRequestHandler):
    """Does the next thing in the proxy's `plan`, or else passes the request on."""

    def relay(self):
        proxy, body = self.server, self.rfile.read(int(self.headers.get("content-length", 0)))
        proxy.keys.append(self.headers["idempotency-key"])
        step = proxy.plan.pop(0) if proxy.plan else None
        if isinstance(step, tuple):
            status, headers = step
            page = f"<html>Sign in. You sent {self.headers['authorization']}</html>"
            return self.answer(status, {"content-type": "text/html", **headers}, page.encode())
        reply = proxy.http.request(
            self.command, self.path, content=body, headers=dict(self.headers)
        )
        content = json.dumps(step(reply.json())).encode() if callable(step) else reply.content
        if step != "drop":
            self.answer(reply.status_code, reply.headers, content)
        return None

    def answer(self, status, headers, content):
        self.send_response(status)
        for name, value in {**headers, "content-length": len(content)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_DELETE = relay

    def log_message(self, *arguments):
        pass


@pytest.fixture
def waits(monkeypatch):
    """The pauses between attempts, which take no time."""
    waits = []
    monkeypatch.setattr(connection, "time", SimpleNamespace(sleep=waits.append, time=time.time))
    return waits


@pytest.fixture
def proxy(server, name, waits):
    with ThreadingHTTPServer(("127.0.0.1", 0), Relay) as proxy:
        proxy.http, proxy.plan, proxy.keys, proxy.token = server.http, [], [], server.secret()
        proxy.url = f"http://127.0.0.1:{proxy.server_port}"
        threading.Thread(target=proxy.serve_forever, args=(0.01,)).start()
        with Client(proxy.url, token=proxy.token) as client:
            proxy.scope = client.scope(name)
            yield proxy
        proxy.shutdown()


def test_change_whose_reply_is_lost_is_made_once(proxy, server, name, waits):
    scope, stored = proxy.scope, server.memory.scope(name)
    proxy.plan += ["drop", "drop"]
    receipt = scope.remember("Once")
    assert (receipt.status, [each.id for each in stored.list()]) == ("stored", [receipt.id])
    assert len(proxy.keys) == 3 and len(set(proxy.keys)) == 1
    assert 0 < waits[0] <= 0.25 <= waits[1]

    session = scope.session("s")
    for change in (
        lambda: session.add_messages([{"role": "user", "content": "Same"}] * 3),
        session.pop,
        lambda: session.tools().call("remember", {"text": "By the tool"}),
        lambda: scope.forget(receipt.id),
    ):
        proxy.plan.append("drop")
        assert change()
    assert [each.text for each in stored.list()] == ["By the tool", "Same", "Same"]
    assert len(set(proxy.keys)) == 5


def test_tool_call_that_outlasts_the_timeout_is_waited_for(server, name, monkeypatch):
    call, finish, calls = Tools.call, threading.Event(), []

    def slow(*arguments):
        calls.append(finish.wait(30))
        return call(*arguments)

    def pause(seconds):
        if seconds == 1:  # the server has said that the first attempt is still running
            finish.set()
            time.sleep(0.05)

    monkeypatch.setattr(Tools, "call", slow)
    monkeypatch.setattr(connection, "FIRST_WAIT", 0)
    monkeypatch.setattr(connection, "time", SimpleNamespace(sleep=pause))
    with Client(server.url, token=server.secret(), timeout=0.3, retries=200) as client:
        answer = client.scope(name).session().tools().call("remember", {"text": "Slow"})
    assert calls == [True] and not answer.startswith("Error")
    assert len(server.memory.scope(name).list()) == 1


def test_retry_after_is_honoured_unless_it_is_too_long(proxy, waits):
    later = formatdate(time.time() + 30, usegmt=True)
    proxy.plan += [(429, {"retry-after": "7"}), (503, {"retry-after": later}), (502, {})]
    assert proxy.scope.list() == []
    assert waits[0] == 7 and 20 < waits[1] <= 30 and waits[2] <= 1
    proxy.plan.append((503, {"retry-after": "3600"}))
    with pytest.raises(StorageError, match="503"):
        proxy.scope.list()
    assert len(waits) == 3


def test_name_that_a_query_cannot_carry_is_refused(client, name):
    for session, task in (("s\udc80", "deploy"), ("s", "deploy " * 10_000)):
        with pytest.raises(InvalidInput, match=r"surrogate|too long"):
            client.scope(name).session(session).reflections(task)


def test_refusal_is_not_sent_again(proxy):
    with pytest.raises(NotFound):
        proxy.scope.get("nothing")
    assert len(proxy.keys) == 1


@pytest.mark.parametrize(("status", "attempts"), [(200, 1), (302, 1), (404, 1), (504, 4)])
def test_page_of_a_proxy_is_named_and_not_quoted(proxy, tmp_path, status, attempts):
    for call in (proxy.scope.list, lambda: proxy.scope.export(tmp_path / "out")):
        proxy.plan[:] = [(status, {"location": "/login"})] * attempts
        with pytest.raises(StorageError, match=f"{status} with text/html.*proxy") as caught:
            call()
        assert proxy.token not in "".join(traceback.format_exception(caught.value))
    assert len(proxy.keys) == 2 * attempts
    assert list(tmp_path.iterdir()) == []


def test_newer_servers_fields_are_ignored_and_other_json_is_named(proxy):
    proxy.plan.append(lambda receipt: {**receipt, "region": {"eu": 1}})
    assert proxy.scope.remember("Hi").trust is Trust.USER
    scope = proxy.scope
    for call in (scope.list, scope.context, scope.dream, scope.session().window):
        proxy.plan.append(lambda answer: {"hello": "world"})
        with pytest.raises(StorageError, match="did not answer as Evoca does"):
            call()


def test_server_that_is_down_or_silent_is_named(waits):
    with socket.socket() as mine:
        mine.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{mine.getsockname()[1]}"
        with Client(url, token="s3cret", timeout=0.02, retries=1) as client:
            for cause in ("Connect", "Timeout"):
                with pytest.raises(StorageError, match=f"no answer from {url} .*{cause}") as caught:
                    client.scopes()
                assert "s3cret" not in f"{traceback.format_exception(caught.value)} {client}"
                mine.listen()
    assert len(waits) == 2
    with pytest.raises(StorageError, match="closed"):
        client.scopes()


def test_token_is_held_to_its_bounds(server, name):
    server.memory.scope(name, owner="Ana")
    with Client(f"{server.url}/", token=server.secret([name], ["read", "write"]) + "\n") as client:
        assert client.scope(name, owner="Ana").remember("Hi").status == "stored"
        for call in (client.scope("other").list, lambda: client.scope(name, owner="Ben")):
            with pytest.raises(Forbidden):
                call()
    with Client(server.url, token="s3cret") as client, pytest.raises(Unauthenticated, match="unk"):
        client.scopes()
    with Client(f"{server.url}/v1", token=server.secret()) as client, pytest.raises(Unsupported):
        client.scope(name).get("anything")


def test_decision_names_the_token_whoever_it_is_said_to_be_by(client, name):
    scope = client.scope(name)
    held = scope.review.approve(scope.facts.add("Shop", "in", "Lyon", source=PAGE).id, by="Ana")
    assert "Ana via rita" in scope.explain(held.id).decisions[0]


def test_refusal_by_the_policy_is_a_policy_error(server, client, name):
    rule = Rule(name="short", sources=[f"user:{name}"], max_size=5)
    server.memory.set_policy(Policy(rules=[rule]))
    with pytest.raises(PolicyError, match="short"):
        client.scope(name).remember("Far too long", source=Source.user(name))


@pytest.mark.parametrize(
    ("url", "token"),
    [
        ("s3cret", "x"),
        ("127.0.0.1:8420", "x"),
        ("http://me:s3cret@127.0.0.1", "x"),
        ("http://127.0.0.1/console?token=s3cret", "x"),
        ("http://127.0.0.1", None),
        ("http://127.0.0.1", "s3cret\nmore"),
        ("http://127.0.0.1", "“s3cret”"),
    ],
)
def test_bad_address_or_token_is_refused_and_not_shown(url, token):
    with pytest.raises(InvalidInput, match=r"URL|token") as caught:
        Client(url, token=token)
    assert "s3cret" not in str(caught.value)


def test_client_needs_no_extra_and_the_library_no_httpx(server, name):
    program = f"""
import sys, evoca
assert "httpx" not in sys.modules
sys.modules.update(dict.fromkeys(["fastapi", "starlette", "uvicorn", "cryptography", "mcp"]))
evoca.Client({server.url!r}, token=sys.stdin.read()).scope({name!r}).remember("Hi")
"""
    subprocess.run([sys.executable, "-c", program], input=server.secret(), text=True, check=True)
    assert len(server.memory.scope(name).list()) == 1
