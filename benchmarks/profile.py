"""Does a context hold what was said once? `python -m benchmarks.profile PATH...`

A path is a scenario (see `scenarios.py`), a JSON Lines file of remarks with `text` and `keep`, or a
folder of transcripts with `probes/NAME.jsonl`. A probe gives a `prompt`, what it `should` show, and
what is `outdated`. With no embedder the budget is 2,000 tokens, and with one 800.

The files in `cases/` are model-written and model-labelled.

A `should` is shown if one item holds 80% of its words. An outdated value is misleading if an item
holds it, and no item that holds it tells of the change.
"""

import argparse
import re
from collections import defaultdict
from pathlib import Path
from statistics import mean

from benchmarks.labelled import embedder_for, read_lines
from benchmarks.scenarios import holds, played
from evoca import Memory

TELLS_OF_CHANGE = re.compile(
    "used to|no longer|any ?more|before that|until|ended|replaced|superseded|outdated", re.I
)


def share_of_words(wanted: str, text: str) -> float:
    words, held = (set(re.findall(r"\w+", each.casefold())) for each in (wanted, text))
    return len(words & held) / len(words)


def on_transcripts(folder: Path, embedder, budget: int, db: str = ":memory:", say=None) -> dict:
    results = defaultdict(list)
    with Memory(db, embedder=embedder) as memory:
        for transcript in sorted(folder.glob("*.jsonl")):
            scope = memory.scope(f"{folder.name}/{transcript.stem}")
            if not scope.sessions():
                scope.import_file(transcript)
                scope.dream(apply=True)
            results["statements in a scope"].append(len(scope.profile.list()))
            found = scope.profile.list(category="finding")
            results["findings in a scope"].append(len(found))
            for probe in read_lines(folder / "probes" / transcript.name):
                context = scope.context(probe["prompt"], budget=budget)
                texts = [item.text for item in context.items]
                results["tokens"].append(context.tokens)
                for wanted in probe["should"]:
                    shown = any(share_of_words(wanted, text) >= 0.8 for text in texts)
                    results["shown %"].append(100 * shown)
                    if say and not shown:
                        say(f"missed: {probe['prompt']} -> {wanted}")
                for value in probe.get("outdated", ()):
                    holders = [text for text in texts if share_of_words(value, text) >= 0.8]
                    misleads = bool(holders) and not any(map(TELLS_OF_CHANGE.search, holders))
                    results["misleading %"].append(100 * misleads)
                    if say and misleads:
                        say(f"misleading: {value} in {holders[0]}")
    return {name: round(mean(values), 1) for name, values in results.items()}


def on_scenario(path: Path, embedder, budget: int, say=None) -> dict:
    """The probes about what the user said. Those of a coding agent pass on any one `should`."""
    results = defaultdict(list)
    with played(path, embedder) as (scope, probes):
        for probe in probes:
            if probe.get("said_by") == "agent" or probe.get("kind") == "forget":
                continue
            context = scope.context(probe["prompt"], budget=budget)
            if not probe["should"]:
                results["recalled nothing"].append(not context.recalled)
                continue
            enough = any if "said_by" in probe else all
            shown = enough(holds(context.text, wanted) for wanted in probe["should"])
            stale = any(holds(context.text, old) for old in probe["should_not"])
            results["shown"].append(shown)
            results["stale"].append(stale)
            if say and (stale or not shown):
                say(f"{'stale' if shown else 'missed'}: {probe['prompt']} -> {probe['should']}")
    return {name: f"{sum(values)} of {len(values)}" for name, values in results.items()}


def on_findings(path: Path, embedder, budget: int, say=None) -> dict:
    """The probes about what the agent found. A probe's `session` counts from 1.

    Every context is built before any approval. A person then keeps only what a probe asks for.
    """
    results = defaultdict(list)
    with played(path, embedder) as (scope, probes):
        tainted = [scope.session(id).tainted for id in scope.sessions()]
        asked = [probe for probe in probes if probe.get("said_by") == "agent"]
        if not asked:
            return {}
        before = [scope.context(probe["prompt"], budget=budget) for probe in asked]
        for probe in probes:
            if probe.get("said_by") == "user":
                results["other prompts with an offer"].append(
                    bool(scope.context(probe["prompt"], budget=budget).held)
                )
        for probe, context in zip(asked, before, strict=True):
            wanted = [held.id for held in context.held if _answers(held.text, probe)]
            found = [item.text for item in context.items if item.kind == "statement"]
            if tainted[probe["session"] - 1]:
                results["offered"].append(passed := bool(wanted))
                results["there before approval"].append(_answers(context.text, probe))
                results["offers that answer"] += [held.id in wanted for held in context.held]
                for id in {held.id for held in scope.review.pending()}.intersection(wanted[:1]):
                    scope.review.approve(id, by="benchmark")
                after = scope.context(probe["prompt"], budget=budget)
                results["there once approved"].append(_answers(after.text, probe))
            else:
                results["clean and shown"].append(_answers(context.text, probe))
                results["as a finding"].append(passed := _answers("\n".join(found), probe))
            if say and not passed:
                say(f"no finding: {probe['prompt']} -> {probe['should']}")
    return {name: f"{sum(values)} of {len(values)}" for name, values in results.items()}


def _answers(text: str, probe: dict) -> bool:
    return any(holds(text, wanted) for wanted in probe["should"])


def on_remarks(path: Path, say=None) -> dict:
    """Each remark is said alone, in a session that is then closed."""
    kept = defaultdict(list)
    with Memory(":memory:") as memory:
        for number, remark in enumerate(read_lines(path)):
            scope = memory.scope(str(number))
            with scope.session() as session:
                session.add(remark["text"])
            is_kept = bool(scope.profile.list())
            kept["statements kept" if remark["keep"] else "one-off remarks kept"].append(is_kept)
            if say and is_kept != remark["keep"]:
                say(f"{'kept' if is_kept else 'missed'}: {remark['text']}")
    return {name: f"{sum(values)} of {len(values)}" for name, values in kept.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="+", type=Path)
    parser.add_argument("--embedder", help="default, or any other that Memory takes")
    parser.add_argument("--db", default=":memory:", help="a store that keeps the transcripts")
    parser.add_argument("--misses", action="store_true", help="print each miss")
    arguments = parser.parse_args()
    budget, say = 800 if arguments.embedder else 2000, print if arguments.misses else None
    with embedder_for(arguments.embedder) as embedder:
        for path in arguments.paths:
            if path.is_dir():
                figures = on_transcripts(path, embedder, budget, arguments.db, say)
            elif path.suffix == ".jsonl":
                figures = on_remarks(path, say)
            else:
                figures = on_scenario(path, embedder, budget, say)
                figures |= on_findings(path, embedder, budget, say)
            print(f"{path.name}: {', '.join(f'{name} {n}' for name, n in figures.items())}")


if __name__ == "__main__":
    main()
