"""An application for real worker processes to run, and to die in.

With SHOP_CRASH_AT=n the process ends abruptly at the nth boundary that it reaches: just before or
just after any commit, or either side of the work of any step.
"""

import itertools
import json
import os
import threading
import time
import uuid
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path

from evoca import Memory

CRASHED = 9
_reached = itertools.count(1)


def boundary():
    crash_at = os.environ.get("SHOP_CRASH_AT")
    on_main = threading.current_thread() is threading.main_thread()  # so, not a lease's renewal
    if crash_at and on_main and next(_reached) == int(crash_at):
        os._exit(CRASHED)


def crash_around_commits(database):
    write = database.write

    @contextmanager
    def crashing(**options):
        with write(**options) as sql:
            yield sql
            sql.flush()
            boundary()
        boundary()

    database.write = crashing


def register(memory, settings):
    folder = Path(settings["SHOP_FOLDER"])

    def called(run, step):
        call = {"run": run.id, "step": step, "pid": os.getpid(), "at": time.time()}
        with (folder / f"calls-{os.getpid()}").open("a") as file:
            file.write(json.dumps(call) + "\n")
        time.sleep(float(settings.get("SHOP_DELAY", 0)))

    @memory.workflow("order")
    def order(run):
        def quote():
            called(run, "quote")
            nonce = uuid.uuid4().hex
            run.scope.remember(f"quoted {run.id} {nonce}")
            boundary()
            return nonce

        def pay(idempotency_key):
            called(run, "pay")
            boundary()
            with closing(HTTPConnection("127.0.0.1", int(settings["SHOP_PORT"]))) as service:
                service.request("POST", "/", run.id, {"Idempotency-Key": idempotency_key})
                assert service.getresponse().status == 204
            run.scope.session(run.id).add("paid", role="assistant")
            boundary()

        run.scope.session(run.id).add("buy it")
        nonce = run.step("quote", quote)
        run.sleep("cool off", 0)
        run.wait("review", ["approve"])
        run.effect("pay", pay)
        return nonce

    @memory.workflow("slow")
    def slow(run):
        def hold():
            called(run, "hold")
            while not (folder / "go").exists():
                time.sleep(0.01)
            run.scope.remember(f"held by {os.getpid()}")
            return os.getpid()

        run.step("first", called, run, "first")
        holder = run.step("hold", hold)
        run.step("last", called, run, "last")
        return holder

    @memory.workflow("nap")
    def nap(run):
        run.sleep("nap", 1)
        return run.wait("review", ["approve"], timeout=1).name

    return memory


if "SHOP_DB" in os.environ:
    memory = register(Memory(os.environ["SHOP_DB"]), os.environ)
    crash_around_commits(memory._ledger.database)
