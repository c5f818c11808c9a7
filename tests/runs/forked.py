"""The command in a real process, forked from one that has already imported Evoca.

Importing is most of a short-lived worker's cost, and some tests go through dozens of workers.
"""

import multiprocessing
import os
import sys

from evoca.cli.main import main


def _run(arguments, env, log):
    os.environ.clear()
    os.environ.update(env)
    with log.open("a") as file:
        os.dup2(file.fileno(), 2)
    sys.argv = ["evoca", *arguments]
    main()


class Forked:
    """As much of `subprocess.Popen` as the tests use. The command's errors are added to `log`."""

    def __init__(self, arguments, env, log):
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload(["evoca.cli.main", "evoca.core.storage.postgres"])
        self._process = context.Process(target=_run, args=(arguments, env, log))
        self._process.start()
        self.pid = self._process.pid

    @property
    def returncode(self):
        return self._process.exitcode

    def wait(self, seconds=None):
        self._process.join(seconds)
        return self.returncode

    def kill(self):
        self._process.kill()

    def send_signal(self, number):
        os.kill(self.pid, number)
