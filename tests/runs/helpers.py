"""What the tests of runs share."""

import time


def finish(memory, function, given=None, *, id="r", **options):
    """Register `function`, start it in the scope "ana" if need be, and work until it is idle."""
    memory.workflow("flow", **options)(function)
    runs = memory.scope("ana").runs
    runs.start("flow", given, id=id)
    memory.work(until_idle=True)
    return runs.get(id)


def eventually(check, seconds=60):
    """The first true value of `check()`."""
    deadline = time.monotonic() + seconds
    while not (value := check()):
        assert time.monotonic() < deadline, "it never came true"
        time.sleep(0.02)
    return value
