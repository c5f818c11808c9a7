"""What the installed hook adds to each event: `python -m benchmarks.hook LOCOMO_FOLDER`.

Each event is a new process on a scope of 50,000 turns, run in turn with `evoca --version`. The
times are the processor's, which other work on the machine disturbs less.
"""

import argparse
import json
import os
import resource
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

from benchmarks.speed import queries_in, report, write_corpus

ROUNDS = 15
EVOCA = [sys.executable, "-P", "-m", "evoca"]


def events(number: int, prompt: str) -> dict[str, dict[str, object]]:
    return {
        "SessionStart": {"source": "startup"},
        "UserPromptSubmit": {"prompt": prompt},
        "PostToolUse": {"tool_name": "Read", "tool_use_id": f"{number}", "tool_response": prompt},
        "Stop": {"last_assistant_message": f"That was question {number}."},
        "SessionEnd": {},
    }


def seconds(command: list[str], home: Path, event: object = None) -> float:
    """The processor time of a command, run in a project of a user whose home is `home`."""
    env = {k: v for k, v in os.environ.items() if not k.startswith(("EVOCA_", "CLAUDE_", "XDG_"))}
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(
        command,
        input=json.dumps(event).encode(),
        cwd=home / "project",
        env=env | {"HOME": str(home)},
        stdout=subprocess.PIPE,
        check=True,
    )
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def prepare(home: Path, folder: Path) -> None:
    (home / "project").mkdir()
    turns = write_corpus(folder, 50_000, home / "turns.jsonl")
    seconds(["git", "init", "--quiet"], home)
    seconds([*EVOCA, "hook", "install", "claude", "--user", "--yes"], home)
    seconds([*EVOCA, "import", str(turns)], home)
    seconds([*EVOCA, "dream", "--apply"], home)


def measure(home: Path, prompts: list[str]) -> None:
    hooks = json.loads((home / ".claude/settings.json").read_text("utf-8"))["hooks"]
    times: dict[str, list[float]] = {}
    bare = []
    for number, prompt in enumerate(prompts):
        session = os.urandom(8).hex()
        bare.append(seconds([*EVOCA, "--version"], home))
        for name, fields in events(number, prompt).items():
            event = {"hook_event_name": name, "session_id": session, **fields}
            command = shlex.split(hooks[name][0]["hooks"][0]["command"])
            times.setdefault(name, []).append(seconds(command, home, event))
    for name, taken in times.items():
        report(name, median(taken), median(bare), "--version")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    with tempfile.TemporaryDirectory() as scratch:
        prepare(Path(scratch), folder)
        measure(Path(scratch), queries_in(folder)[:ROUNDS])


if __name__ == "__main__":
    main()
