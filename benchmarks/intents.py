"""Three measures of intents: `python -m benchmarks.intents scale|cases FILE|meaning`.

`scale` times a turn and `due()` beside 0, 10 and 10,000 intents. `cases` scores a JSON Lines file
of `when`, `speaker`, `text` and `fires`. `meaning` tries similarities with all-MiniLM-L6-v2 on the
model-labelled turns in intent_topics.json; it needs the `bench` extra and onnxruntime.
"""

import argparse
import json
import random
import tempfile
import time
import uuid
from pathlib import Path
from statistics import median

from evoca import InvalidInput, Memory, Scope

TURNS = 300
SENTENCES = [
    "Can you check how the project is going and tell the customer about the renewal?",
    "I paid invoice 99999 on Monday, but the topic came up again in our weekly meeting.",
    "Necesito ayuda con el riego del huerto antes de que termine la semana.",
]


def fill(scope: Scope, count: int) -> None:
    """Intents that share words with the turns, but that none of them fires."""
    for n in range(count):
        shapes = [
            {"mentions": [f"project {n}", f"topic{n}"]},
            {"when": f"when someone asks about the customer{n} renewal"},
            {"when": f"when Person{n} replies"},
            {"mentions": f"invoice {n}", "sender": "Ana"},
            {"every": "monday 09:00", "at": "2100-01-01"},
        ]
        scope.intents.add(f"task {n}", **shapes[n % len(shapes)])


def scale(target: str) -> None:
    with Memory(target) as memory:
        scopes = {count: memory.scope(uuid.uuid4().hex) for count in (0, 10, 10_000)}
        turns, dues = {count: [] for count in scopes}, {count: [] for count in scopes}
        for count, scope in scopes.items():
            fill(scope, count)
        # In turn, so that a busy machine slows all three alike.
        for text in random.Random(0).choices(SENTENCES, k=TURNS):
            for count, scope in scopes.items():
                session, start = scope.session("chat"), time.perf_counter()
                session.add(text, speaker="Ana")
                added = time.perf_counter()
                assert not scope.intents.due()
                turns[count].append(added - start)
                dues[count].append(time.perf_counter() - added)
        for scope in scopes.values():
            scope.erase()
    for name, times in (("add a turn", turns), ("due()", dues)):
        cells = "".join(f"{1000 * median(t):7.2f} ms with {n:,}" for n, t in times.items())
        print(f"{name:<11}{cells}   10,000 / 10: {median(times[10_000]) / median(times[10]):.2f}")


def cases(path: Path) -> None:
    listed, right = [json.loads(line) for line in path.read_text("utf-8").splitlines()], 0
    with Memory(":memory:") as memory:
        for number, case in enumerate(listed):
            scope = memory.scope(str(number))
            try:
                understood = scope.intents.add("act", when=case["when"]).reason
                scope.session().add(case["text"], speaker=case.get("speaker"))
                fired = bool(scope.intents.due())
            except InvalidInput:
                understood, fired = "refused", None
            right += fired == case["fires"]
            if fired != case["fires"]:
                print(f"wrong: {case} ({understood})")
    print(f"{right} of {len(listed)} right")


def meaning(embedder: str) -> None:
    """Each turn is about the topic that it is listed under, and about none of the others."""
    topics = json.loads(Path(__file__).with_name("intent_topics.json").read_text("utf-8"))
    turns = [(topic, text) for topic, texts in topics.items() for text in texts]
    with Memory(":memory:", embedder=embedder) as memory:
        for similarity in (False, 0.2, 0.25, 0.3, 0.35, 0.4):
            found = false = 0
            for topic, text in turns:
                scope = memory.scope(uuid.uuid4().hex)
                for each in topics:
                    scope.intents.add(each, mentions=each, by_meaning=similarity)
                scope.session().add(text)
                fired = {intent.then for intent in scope.intents.due()}
                found, false = found + (topic in fired), false + len(fired - {topic})
            print(
                f"{similarity or 'words':<6} fired on {found} of {len(turns)} turns on the topic, "
                f"and {false} of {len(turns) * (len(topics) - 1)} on others"
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    measures = parser.add_subparsers(dest="measure", required=True)
    measures.add_parser("scale").add_argument("--db", help="the store [default: a scratch file]")
    measures.add_parser("cases").add_argument("file", type=Path)
    measures.add_parser("meaning").add_argument("--embedder", default="default")
    arguments = parser.parse_args()
    if arguments.measure == "scale":
        with tempfile.TemporaryDirectory() as folder:
            scale(arguments.db or f"{folder}/intents.db")
    elif arguments.measure == "cases":
        cases(arguments.file)
    else:
        meaning(arguments.embedder)


if __name__ == "__main__":
    main()
