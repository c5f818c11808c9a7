import json
import os
import subprocess
import sys
import threading
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from evoca import Memory
from tests.runs import shop
from tests.runs.forked import Forked


@pytest.fixture
def local(clock):
    """A store on SQLite alone."""
    with Memory(":memory:", clock=clock) as memory:
        yield memory


class Payments(BaseHTTPRequestHandler):
    """Charges once for each idempotency key."""

    def do_POST(self):
        order = self.rfile.read(int(self.headers["Content-Length"])).decode()
        self.server.requests[order] += 1
        self.server.charges.setdefault(self.headers["Idempotency-Key"], order)
        self.send_response(204)
        self.end_headers()

    def log_message(self, *arguments):
        pass


class Shop:
    """The application in shop.py, its worker processes, and a payment service on loopback."""

    def __init__(self, target, folder):
        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Payments)
        self.server.charges, self.server.requests = {}, Counter()
        self.server.handle_error = lambda *_: None  # its clients are killed on purpose
        threading.Thread(target=self.server.serve_forever, args=(0.02,), daemon=True).start()
        self.folder, self.processes = folder, []
        self.settings = {
            "SHOP_DB": target,
            "SHOP_FOLDER": str(folder),
            "SHOP_PORT": str(self.server.server_port),
        }
        self.memory = shop.register(Memory(target), self.settings)

    def worker(self, *options, forked=False, **settings):
        clean = {k: v for k, v in os.environ.items() if not k.startswith("TEMPORAL")}
        env, log = clean | self.settings | settings, self.folder / "workers.log"
        arguments = ["worker", shop.__file__, *map(str, options)]
        if forked and hasattr(os, "fork"):
            process = Forked(arguments, env, log)
        else:
            with log.open("a") as errors:
                command = [sys.executable, "-m", "evoca", *arguments]
                process = subprocess.Popen(command, env=env, stderr=errors)
        self.processes.append(process)
        return process

    def calls(self):
        """Each call of a step's function, in any process."""
        files = Path(self.folder).glob("calls-*")
        lines = [line for file in files for line in file.read_text().splitlines()]
        return sorted(map(json.loads, lines), key=lambda call: call["at"])

    def charged(self):
        return Counter(self.server.charges.values())

    def close(self):
        for process in self.processes:
            process.kill()
            process.wait()
        self.server.shutdown()
        self.server.server_close()
        self.memory.close()


@pytest.fixture
def open_shop(tmp_path):
    shops = []

    def make(target):
        shops.append(Shop(target, tmp_path))
        return shops[-1]

    yield make
    for each in shops:
        each.close()
        log = tmp_path / "workers.log"
        assert not log.exists() or "Traceback" not in log.read_text()
