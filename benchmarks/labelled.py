"""Read labelled conversations, for the scripts that measure recall on them.

A folder holds transcripts, and `questions/NAME.jsonl` for each, whose lines give a `question`, its
`category` and the `metadata.id` of each `evidence` turn.

`docs/benchmarks.md` says where the data sets come from, and which parts its figures are from.
"""

import argparse
import json
import os
import pickle
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from evoca import Memory, Scope
from evoca.core.models.embedder import load_embedder


@dataclass(frozen=True)
class Question:
    text: str
    evidence: frozenset[str]
    category: str

    def share_in(self, ids: Iterable[str | None]) -> float:
        """The share of its evidence that is among `ids`."""
        return len(self.evidence.intersection(ids)) / len(self.evidence)


def questions_of(transcript: Path) -> list[Question]:
    rows = read_lines(transcript.parent / "questions" / transcript.name)
    return [Question(row["question"], frozenset(row["evidence"]), row["category"]) for row in rows]


def read_lines(path: Path) -> list[dict]:
    with path.open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def conversations(memory: Memory, folder: Path) -> Iterator[tuple[Scope, list[Question]]]:
    """Each conversation in a scope of its own, with its questions."""
    for transcript in sorted(folder.glob("*.jsonl")):
        scope = memory.scope(f"{folder.name}/{transcript.stem}")
        scope.import_file(transcript)
        yield scope, questions_of(transcript)


class Remembering:
    """An embedder that keeps its vectors in a file, so that a second run need not make them."""

    def __init__(self, choice: str, folder: str) -> None:
        self._embedder = load_embedder(choice)
        self.name = self._embedder.name
        self._path = Path(folder, f"{self.name.replace('/', '_')}.pk")
        self._known = pickle.loads(self._path.read_bytes()) if self._path.exists() else {}

    def embed(self, texts):
        if new := [text for text in texts if ("d", text) not in self._known]:
            self._known.update(zip([("d", t) for t in new], self._embedder.embed(new), strict=True))
        return [self._known["d", text] for text in texts]

    def embed_query(self, text):
        if ("q", text) not in self._known:
            self._known["q", text] = self._embedder.embed_query(text)
        return self._known["q", text]

    def save(self) -> None:
        self._path.write_bytes(pickle.dumps(self._known))


def parse_arguments(description: str) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--db", default=":memory:", help="the store to use")
    parser.add_argument("--embedder", help="default, or any other that Memory takes")
    arguments = parser.parse_args()
    for folder in arguments.folders:
        if not any(folder.glob("*.jsonl")):
            parser.error(f"{folder} holds no transcript")
    return arguments


@contextmanager
def embedder_for(choice: str | None) -> Iterator[object]:
    """The embedder for a run, if any. If `VECTOR_CACHE` names a folder, vectors are kept there."""
    cache = os.environ.get("VECTOR_CACHE")
    embedder = choice and (Remembering(choice, cache) if cache else load_embedder(choice))
    yield embedder
    if choice and cache:
        embedder.save()


@contextmanager
def open_memory(arguments: argparse.Namespace) -> Iterator[Memory]:
    """The store for a run."""
    with (
        embedder_for(arguments.embedder) as embedder,
        Memory(arguments.db, embedder=embedder) as memory,
    ):
        yield memory
