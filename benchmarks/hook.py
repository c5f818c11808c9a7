"""What the Claude Code hook adds to each event: `python -m benchmarks.hook LOCOMO_FOLDER`.

Each event is a new process on a store of 10,000 turns, timed in turn with `evoca --version`.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks.speed import queries_in, report, seconds, write_corpus
from evoca import Memory, Policy

ROUNDS = 15


def events(number: int, prompt: str) -> dict[str, dict[str, object]]:
    return {
        "SessionStart": {"source": "startup"},
        "UserPromptSubmit": {"prompt": prompt},
        "PostToolUse": {"tool_name": "Read", "tool_use_id": f"{number}", "tool_response": prompt},
        "Stop": {"last_assistant_message": f"That was question {number}."},
        "SessionEnd": {},
    }


def evoca(*arguments: str, event: object = None) -> None:
    command = [sys.executable, "-m", "evoca", *arguments]
    subprocess.run(command, input=json.dumps(event).encode(), stdout=subprocess.PIPE, check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    times: dict[str, list[float]] = {}
    bare = []
    with tempfile.TemporaryDirectory() as scratch:
        target = str(Path(scratch, "store.db"))
        turns = Path(scratch, "turns.jsonl")
        with Memory(target, policy=Policy(trusted_tools=["Read"])) as memory:
            memory.scope("default").import_file(write_corpus(folder, 10_000, turns))
        for number, prompt in enumerate(queries_in(folder)[:ROUNDS]):
            bare.append(seconds(partial(evoca, "--version")))
            for name, fields in events(number, prompt).items():
                event = {"hook_event_name": name, "session_id": f"s{number}", **fields}
                run = partial(evoca, "hook", "--db", target, event=event)
                times.setdefault(name, []).append(seconds(run))
    for name, taken in times.items():
        report(name, median(taken), median(bare), "--version")


if __name__ == "__main__":
    main()
