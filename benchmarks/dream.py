"""A night's dream after a short and a long past: `python -m benchmarks.dream [--db URL]`.

Two scopes get 400 and 4,000 generated sessions, and dream over them. Each then has the same further
nights, in turn. The ratio is of the median time to dream and apply one night.
"""

import argparse
import json
import random
import statistics
import tempfile
import time
import uuid
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path

from evoca import Memory

SESSIONS_A_DAY = 13
NIGHTS = 9
TODAY = datetime(2026, 6, 1, tzinfo=UTC)

CITIES = ("Lyon", "Oslo", "Lima", "Quito", "Porto", "Leeds")
FIRMS = ("Acme", "Northwind", "Codelco", "Initech", "Fernwood")
THINGS = ("jazz", "chess", "cycling", "sushi", "pottery", "opera")
SUBJECTS = ("invoice", "irrigation plan", "audit", "contract", "budget", "roadmap")


def session(number: int) -> Iterator[dict[str, str]]:
    """Session 0 is today's first; earlier ones count down."""
    chance = random.Random(str(number))  # an integer seed loses its sign
    at = TODAY + timedelta(days=number / SESSIONS_A_DAY)
    speaker = f"Client {chance.randrange(40 + abs(number) // 10)}"
    subject = chance.choice(SUBJECTS)
    turns = (
        f"Good morning. Could you look at the {subject} for {chance.choice(FIRMS)}, item {number}?",
        f"Of course. The {subject} has {chance.randint(2, 40)} open points.",
        f"I live in {chance.choice(CITIES)}. I work at {chance.choice(FIRMS)}.",
        "Thank you, that helps.",
        f"I really love {chance.choice(THINGS)}. Send the {subject} to Marta, please.",
        "Done.",
    )
    for place, text in enumerate(turns):
        who = {"role": "assistant"} if place % 2 else {"speaker": speaker}
        yield {"session": str(number), "at": at.isoformat(), "text": text, **who}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--db", help="a PostgreSQL URL; by default, a SQLite file")
    arguments = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as folder,
        Memory(arguments.db or f"{folder}/m.db") as memory,
    ):

        def transcript(numbers: range) -> Path:
            path = Path(folder, "sessions.jsonl")
            path.write_text("\n".join(json.dumps(turn) for n in numbers for turn in session(n)))
            return path

        scopes = {past: memory.scope(f"{past}-{uuid.uuid4()}") for past in (400, 4000)}
        for past, scope in scopes.items():
            scope.import_file(transcript(range(-past, 0)))
            scope.dream(apply=True)
        times: dict[int, list[float]] = {past: [] for past in scopes}
        for night in range(NIGHTS):
            path = transcript(range(night * SESSIONS_A_DAY, (night + 1) * SESSIONS_A_DAY))
            for past, scope in scopes.items():
                scope.import_file(path)
                start = time.perf_counter()
                dream = scope.dream(apply=True)
                times[past].append(time.perf_counter() - start)
                assert dream.proposals
    short, long = (statistics.median(each) for each in times.values())
    print(f"400 earlier sessions: {short * 1000:.0f} ms; 4,000: {long * 1000:.0f} ms")
    print(f"ratio: {long / short:.2f}")


if __name__ == "__main__":
    main()
