"""Fit the ranking's weights: `python -m benchmarks.fit FOLDER... [--embedder default]`.

The weights maximise the likelihood of each question's evidence under a softmax over its candidates.
It prints them for `retrieval/recall/search.py`, with recall@10 when each conversation is ranked by
weights that were fitted without it, and when each whole folder is. Those in use were fitted on
LoCoMo and BEAM and, for no embedder, on LoCoMo as `benchmarks.bursts` splits it too.

The signals themselves were chosen on all the data. A whole folder scores low when it is left out,
in part because LoCoMo has no assistant and BEAM no named speakers, so neither can teach the other's
signals.

There is one plain vector for each turn because, with MiniLM, centring, whitening, and vectors for
sentences or pairs of turns each gain under a point on LoCoMo. Spreading hits across sessions, or
favouring turns that share a name with the best hits, gains nothing on it.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from statistics import mean

import numpy as np

from benchmarks.labelled import Question, conversations, open_memory, parse_arguments
from evoca import Memory, Trust
from evoca.core import index
from evoca.core.gate import records
from evoca.retrieval.recall.search import JudgedPool, best_of, judge, score
from evoca.retrieval.recall.signals import Signals

RIDGE = 0.5
RECENT = 0.1
"""Recency is worth this share of `words`. It is set: these questions favour no time."""


@dataclass
class Case:
    folder: str
    conversation: str
    question: Question
    pool: JudgedPool
    ids: dict[int, str]

    def __post_init__(self) -> None:
        absent = [0.0] * len(self.pool.entries)
        self.signals = np.array(
            [self.pool.signals.get(n, absent) for n in Signals._fields], float
        ).T
        self.signals[:, Signals._fields.index("recent")] = 0
        self.labels = np.array(
            [self.question.share_in([self.ids[e.seq]]) for e in self.pool.entries]
        )

    def recall(self, weights: Signals, depth: int = 10) -> float:
        best = best_of(score(self.pool, weights)[0], depth)
        return self.question.share_in(self.ids[entry.seq] for entry in best)


def gather_cases(memory: Memory, folders) -> list[Case]:
    cases, wanted = [], index.Filter(index.partitions(["episode"], Trust.AGENT))
    for folder in folders:
        for scope, questions in conversations(memory, folder):
            scope.vectors.catch_up()
            with scope._access.read() as snapshot:
                turns = records.load(snapshot, range(1, snapshot.head.seq + 1))
                ids = {turn.seq: turn.metadata.get("id") for turn in turns}
                for question in questions:
                    pool = judge(scope._access.store, snapshot, question.text, wanted, 10)
                    cases.append(Case(folder.name, scope.name, question, pool, ids))
    return cases


def fit(cases: list[Case]) -> Signals:
    """Newton's method. A folder counts by the root of its size, and no weight is negative."""
    cases = [case for case in cases if case.labels.any()]
    sizes = Counter(case.folder for case in cases)
    labels = np.concatenate(
        [c.labels * (max(sizes.values()) / sizes[c.folder]) ** 0.5 for c in cases]
    )
    signals = np.concatenate([case.signals for case in cases])
    counts = np.array([len(case.labels) for case in cases])
    starts = counts.cumsum() - counts
    masses = np.add.reduceat(labels, starts)
    weights = np.zeros(signals.shape[1])
    for step in (0.4, 0.4, 0.4, 1, 1, 1, 1, 1):
        odds = np.exp(signals @ weights)
        chances = odds / np.repeat(np.add.reduceat(odds, starts), counts)
        means = np.add.reduceat(signals * chances[:, None], starts)
        expected = chances * np.repeat(masses, counts)
        slope = signals.T @ (labels - expected) - RIDGE * weights
        curve = (signals.T * expected) @ signals - (means.T * masses) @ means
        weights += step * np.linalg.solve(curve + RIDGE * np.eye(len(weights)), slope)
    fitted = Signals(*weights.clip(0).round(1).tolist())
    return fitted._replace(recent=round(RECENT * fitted.words, 1))


def held_out(cases: list[Case], group: Callable[[Case], str]) -> list[float]:
    """Each case's recall under weights that were fitted without its group."""
    weights = {name: fit([c for c in cases if group(c) != name]) for name in set(map(group, cases))}
    return [case.recall(weights[group(case)]) for case in cases]


def main() -> None:
    arguments = parse_arguments(__doc__)
    with open_memory(arguments) as memory:
        cases = gather_cases(memory, arguments.folders)
    weights = fit(cases)
    print(f"Signals({', '.join(f'{n}={w}' for n, w in weights._asdict().items() if w)},)")
    rows = {
        "fitted on everything": [case.recall(weights) for case in cases],
        "conversation held out": held_out(cases, lambda case: case.conversation),
    }
    if arguments.folders[1:]:
        rows["folder held out"] = held_out(cases, lambda case: case.folder)
    for label, shares in rows.items():
        for folder in arguments.folders:
            own = [s for s, case in zip(shares, cases, strict=True) if case.folder == folder.name]
            print(f"{label:<24}{folder.name:<12}{100 * mean(own):5.1f}")


if __name__ == "__main__":
    main()
