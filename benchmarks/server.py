"""Two replicas on PostgreSQL, under load and failure: `python -m benchmarks.server`.

It starts its own database with `.ci/postgres`, and everything listens on loopback. The first period
is calm, and gives the figures. In the second, a replica is killed and started again, and then the
database is crashed and started again. It exits with 1 if an acknowledged write was lost or doubled,
or if the store does not verify.
"""

import argparse
import json
import random
import shlex
import socket
import subprocess
import sys
import tempfile
import threading
import time
import uuid
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from statistics import median, quantiles
from typing import Any

from evoca import Memory
from evoca.server.auth.tokens import Tokens

POSTGRES = Path(__file__).parents[1] / ".ci" / "postgres"
SCOPES = 8
MIX = {"turn": 3, "remember": 2, "recall": 3, "context": 2}
WORDS = "invoice garden flight dentist budget violin recipe meeting parcel harbour".split()  # noqa: SIM905
PATIENCE = 60
"""Seconds for which a client sends a request again."""


@dataclass(frozen=True)
class Done:
    """A request that was answered. `seconds` includes its retries."""

    kind: str
    at: float
    seconds: float
    failures: list[str]
    written: tuple[str, str, str] | None
    """The scope, the text and the id that was acknowledged."""

    repeated: bool
    """The server knew that it had already made this write."""


class Replica:
    """`evoca serve`, which can be killed and started again on the same port."""

    def __init__(self, url: str) -> None:
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self._command = [sys.executable, "-m", "evoca", "--db", url, "serve"]
        self.start()

    def start(self) -> None:
        command, quiet = [*self._command, "--port", str(self.port)], subprocess.DEVNULL
        self._process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=quiet)
        assert self._process.stdout
        if not self._process.stdout.readline().startswith(b"Serving"):
            sys.exit("a replica did not start")

    def cpu_seconds(self, secret: str) -> float:
        with closing(HTTPConnection("127.0.0.1", self.port, PATIENCE)) as connection:
            connection.request("GET", "/metrics", headers={"Authorization": f"Bearer {secret}"})
            metrics = connection.getresponse().read()
        return float(metrics.partition(b"\nprocess_cpu_seconds_total ")[2].split()[0])

    def kill(self) -> None:
        self._process.kill()
        self._process.communicate()


class Client:
    """One request at a time. After a failure it sends the same request to the other replica."""

    def __init__(self, number: int, secret: str, ports: list[int]) -> None:
        self._number, self._secret, self._scope = number, secret, f"user-{number % SCOPES}"
        self._random = random.Random(number)
        self._connections = [HTTPConnection("127.0.0.1", port, PATIENCE) for port in ports]

    def work(self, stop: threading.Event) -> list[Done]:
        done = []
        while not stop.is_set():
            [kind] = self._random.choices(list(MIX), list(MIX.values()))
            done.append(self._one(kind))
        return done

    def _one(self, kind: str) -> Done:
        key, words = uuid.uuid4().hex, " and the ".join(self._random.sample(WORDS, 2))
        text = f"We spoke of the {words}, under reference {key[:12]}."
        writes = kind in ("turn", "remember")
        path = f"sessions/chat-{self._number}/turns" if kind == "turn" else kind
        began, failures = time.monotonic(), []
        reply, replayed = self._post(
            path, {"text": text} if writes else {"query": words}, key, failures
        )
        ended = time.monotonic()
        written = (self._scope, text, reply["id"]) if writes else None
        repeated = replayed or reply.get("status") == "duplicate"
        return Done(kind, ended, ended - began, failures, written, repeated)

    def _post(self, path: str, body: object, key: str, failures: list[str]) -> tuple[Any, bool]:
        headers = {
            "Authorization": f"Bearer {self._secret}",
            "Content-Type": "application/json",
            "Idempotency-Key": key,
        }
        first, deadline = self._random.randrange(2), time.monotonic() + PATIENCE
        while time.monotonic() < deadline:
            connection = self._connections[(first + len(failures)) % 2]
            try:
                url = f"/v1/scopes/{self._scope}/{path}"
                connection.request("POST", url, json.dumps(body).encode(), headers)
                response = connection.getresponse()
                content = response.read()
            except (OSError, HTTPException):
                connection.close()
                failures.append("no answer")
            else:
                if response.status == 200:
                    return json.loads(content), "Idempotent-Replayed" in response.headers
                if response.status != 503:
                    raise RuntimeError(f"{path} gave {response.status}: {content!r}")
                failures.append("503")
            time.sleep(0.1 if len(failures) > 1 else 0)
        raise RuntimeError(f"{path} had no answer in {PATIENCE} s")


@contextmanager
def database() -> Iterator[tuple[str, Path]]:
    """A new server's URL and its folder."""
    with tempfile.TemporaryDirectory(prefix="evoca-") as folder:
        try:
            start = subprocess.run([POSTGRES, "start", folder], capture_output=True, text=True)
            if start.returncode:
                sys.exit(start.stderr)
            yield start.stdout.strip(), Path(folder)
        finally:
            subprocess.run([POSTGRES, "stop", folder], check=True)


def crash(folder: Path, pause: float) -> None:
    """Stop the database with no checkpoint, so that it has to recover from its log."""
    data = folder / "data"
    program, *settings = shlex.split((data / "postmaster.opts").read_text())
    control = [Path(program).with_name("pg_ctl"), "--silent", "-D", data, "-l", folder / "log"]
    owner: dict[str, Any] = {"user": data.stat().st_uid, "cwd": folder, "check": True}
    subprocess.run([*control, "-m", "immediate", "stop"], **owner)
    time.sleep(pause)
    subprocess.run([*control, "-o", shlex.join(settings), "start"], **owner)


def disturb(replica: Replica, folder: Path, pause: float) -> None:
    replica.kill()
    time.sleep(pause)
    replica.start()
    time.sleep(pause)
    crash(folder, pause)
    time.sleep(2 * pause)


def report(done: list[Done], calm: tuple[float, float], cpu: float, recovered: float) -> None:
    steady = [each for each in done if calm[0] <= each.at < calm[1]]
    print(f"{'calm period':12} {'a second':>9} {'p50 ms':>8} {'p95 ms':>8}")
    for kind in (*MIX, "all"):
        times = [each.seconds * 1000 for each in steady if kind in (each.kind, "all")]
        rate, p95 = len(times) / (calm[1] - calm[0]), quantiles(times, n=20)[-1]
        print(f"{kind:12} {rate:9.0f} {median(times):8.0f} {p95:8.0f}")
    print(f"the replicas used {cpu / len(steady) * 1000:.1f} ms of CPU for each request")
    rough = [each for each in done if each.at >= calm[1]]
    failures = Counter(failure for each in rough for failure in each.failures)
    times = [each.seconds * 1000 for each in rough]
    print(
        f"with failures: {len(rough) / (recovered - calm[1]):.0f} a second, "
        f"p95 {quantiles(times, n=20)[-1]:.0f} ms, slowest {max(times):.0f} ms; "
        f"sent again after {dict(failures)}; "
        f"{sum(each.repeated for each in rough)} of those writes had already been made"
    )


def audit(memory: Memory, done: list[Done]) -> bool:
    """Whether the store holds each acknowledged write once, holds no other, and verifies."""
    acknowledged = {each.written for each in done if each.written}
    stored = {
        (name, entry.text.removeprefix("user: "), entry.id)
        for name in memory.scopes()
        for entry in memory.scope(name).log(limit=1_000_000)
        if entry.type in ("turn.added", "episode.remembered")
    }
    lost, doubled = acknowledged - stored, stored - acknowledged
    verified = memory.verify(views=True)
    print(
        f"{len(acknowledged):,} writes acknowledged: {len(lost)} lost, {len(doubled)} doubled; "
        f"verify {'passes' if verified.ok else verified.problems}"
    )
    return bool(acknowledged) and not lost and not doubled and verified.ok


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clients", type=int, default=32)
    parser.add_argument("--seconds", type=float, default=20, help="the length of the calm period")
    options = parser.parse_args()
    with database() as (url, folder), Memory(url) as memory, ExitStack() as stack:
        secrets = [
            Tokens(memory).create(f"client-{n}", scopes=["user-*"]).secret
            for n in range(options.clients)
        ]
        replicas, stop = [], threading.Event()
        for _ in range(2):
            replicas.append(Replica(url))
            stack.callback(replicas[-1].kill)
        threads = stack.enter_context(ThreadPoolExecutor(options.clients))
        stack.callback(stop.set)
        ports = [replica.port for replica in replicas]
        clients = [threads.submit(Client(n, s, ports).work, stop) for n, s in enumerate(secrets)]

        time.sleep(2)  # to warm up
        cpu = -sum(replica.cpu_seconds(secrets[0]) for replica in replicas)
        began = time.monotonic()
        time.sleep(options.seconds)
        cpu += sum(replica.cpu_seconds(secrets[0]) for replica in replicas)
        calm = began, time.monotonic()
        disturb(replicas[0], folder, options.seconds / 8)
        stop.set()
        done = [each for client in clients for each in client.result()]
        report(done, calm, cpu, time.monotonic())
        if {failure for each in done for failure in each.failures} != {"no answer", "503"}:
            sys.exit("the clients did not meet both failures, so the run proves nothing")
        if not audit(memory, done):
            sys.exit(1)


if __name__ == "__main__":
    main()
