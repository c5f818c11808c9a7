"""Make chat that comes in bursts: `python -m benchmarks.bursts FOLDER NEW_FOLDER`.

Each sentence of a labelled conversation becomes a message. The labels name whole turns, so two
messages stand for one: its longest, and the one that shares most words with the question.
"""

import json
import re
import sys
from pathlib import Path

from benchmarks.labelled import read_lines
from evoca.language.terms import text_terms


def split(transcript: Path, folder: Path) -> None:
    messages: dict[str, list[dict]] = {}
    for turn in read_lines(transcript):
        id, sentences = turn["metadata"]["id"], re.split(r"(?<=[.!?])\s+", turn["text"].strip())
        messages[id] = [
            turn | {"text": text, "metadata": {"id": f"{id}/{n}"}}
            for n, text in enumerate(sentences)
        ]
    questions = read_lines(transcript.parent / "questions" / transcript.name)
    for question in questions:
        asked, evidence = set(text_terms(question["question"])), set()
        for id in question["evidence"]:
            parts = sorted(messages[id], key=lambda message: -len(message["text"]))
            closest = max(parts, key=lambda m, a=asked: len(a.intersection(text_terms(m["text"]))))
            evidence |= {parts[0]["metadata"]["id"], closest["metadata"]["id"]}
        question["evidence"] = sorted(evidence)
    write(folder / transcript.name, [message for parts in messages.values() for message in parts])
    write(folder / "questions" / transcript.name, questions)


def write(path: Path, rows: list[dict]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{json.dumps(row)}\n" for row in rows), encoding="utf-8")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    for transcript in Path(sys.argv[1]).glob("*.jsonl"):
        split(transcript, Path(sys.argv[2]))
