"""`evoca serve`, as a process."""

import os
import re
import socket
import subprocess
import sys

import httpx
import pytest

from evoca import Conflict, Memory
from evoca.mcp.transports import listen
from evoca.server.auth.tokens import Tokens
from tests.server.serving import Client, Server, refusal

pytestmark = pytest.mark.slow

APP = """
import logging
from evoca import Memory

memory = Memory("store.db")

@memory.projection("broken")
def broken(scope):
    text = scope.recall("code")[0].text
    logging.getLogger("library").warning("reading %s", text)
    raise RuntimeError(text)
"""


def test_first_start_prints_a_way_in_and_the_log_holds_no_text(tmp_path):
    (tmp_path / "app.py").write_text(APP)
    process = subprocess.Popen(
        [sys.executable, "-m", "evoca", "serve", "app:memory", "--port", "0"],
        cwd=tmp_path,
        env={key: value for key, value in os.environ.items() if not key.startswith("EVOCA_")},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )
    try:
        secret, link, url = (process.stdout.readline().split()[-1] for _ in range(3))
        assert re.fullmatch(r"http://127\.0\.0\.1:\d+", url)
        with httpx.Client(base_url=url, follow_redirects=True, trust_env=False, timeout=60) as http:
            api = Client(Server(None, None, url, http), secret, "zorblat")
            api.remember(text="The code is Zorblat", once="Zorblat")

            assert http.get("/").status_code == 401
            page, _, sealed = link.partition("#")
            assert http.post(page, data={"link": sealed}).status_code == 200
            found = http.get("/console/search", params={"scope": "zorblat", "q": "code"})
            assert "Zorblat" in found.text

            failed = api.send("get_projection", name="broken")
            assert refusal(failed) == (500, "internal")
            assert "Zorblat" not in failed.text
            assert api.send("remember", Zorblat="Zorblat").status_code == 422
            assert api.send("sparql_query", query="Zorblat").status_code == 400
            assert http.request("ZORBLAT", "/Zorblat?Zorblat").status_code == 401
            with socket.create_connection(("127.0.0.1", http.base_url.port), 30) as connection:
                connection.sendall(b"Zorblat\r\n\r\n")
                assert b" 400 " in connection.recv(100)
    finally:
        process.terminate()
        log = process.communicate(timeout=60)[1]
    assert process.returncode == 0
    assert re.search(
        rf"request={failed.headers['X-Request-Id']} RuntimeError at .*app\.py:\d+", log
    )
    assert "POST /v1/scopes/{scope}/remember 200" in log
    assert "zorblat" not in log.lower()
    assert secret not in log
    with Memory(tmp_path / "store.db") as memory:
        assert Tokens(memory).create_first("owner") is None  # so a second start prints no token


def test_port_that_is_taken_is_named():
    with listen("127.0.0.1", 0) as taken, pytest.raises(Conflict, match="--port"):
        listen("127.0.0.1", taken.getsockname()[1])


def test_missing_extra_is_named(evoca_process, tmp_path):
    (tmp_path / "fastapi.py").write_text("raise ModuleNotFoundError('fastapi')")
    assert "the 'server' extra" in evoca_process("serve", status=1).stderr
    assert not (tmp_path / "evoca.db").exists()
