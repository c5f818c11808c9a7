"""What a real model adds to the rules: `python -m benchmarks.dream_model provider:name PATH...`

A path is an assistant's scenario (see `scenarios.py`). The user's turns are played with the model
and without, with a dream after each session. It prints what only one of the two memories holds, for
a person to judge, then how each does on the probes, and the cost.

To serve SmolLM2 on one core, with `ollama serve` running:

    hf download HuggingFaceTB/SmolLM2-1.7B-Instruct --local-dir hf --exclude "*/*"
    printf 'FROM ./hf\\nPARAMETER num_thread 1\\nPARAMETER num_predict 500\\n' > Modelfile
    ollama create smollm2 -q q8_0
    python -m benchmarks.dream_model ollama:smollm2 assistant.json --cache answers
"""

import argparse
import hashlib
import json
from collections import Counter
from datetime import UTC, datetime, timedelta
from pathlib import Path

from benchmarks.scenarios import holds
from evoca import Memory, Reply, Scope, load_model


class Cached:
    """A model whose answers are kept in a folder, so that a second run costs nothing."""

    def __init__(self, name: str, folder: Path) -> None:
        self.name, self._model, self._folder = name, load_model(name, timeout=900), folder
        folder.mkdir(parents=True, exist_ok=True)

    def ask(self, instructions, prompt, output):
        asked = json.dumps([self.name, instructions, prompt, output.model_json_schema()])
        file = self._folder / f"{hashlib.sha256(asked.encode()).hexdigest()}.json"
        if not file.exists():
            reply = self._model.ask(instructions, prompt, output)
            used = [reply.input_tokens, reply.output_tokens]
            kept = {"prompt": prompt, "answer": reply.output.model_dump(), "used": used}
            file.write_text(json.dumps(kept), "utf-8")
        kept = json.loads(file.read_text("utf-8"))
        return Reply(output.model_validate(kept["answer"]), *kept["used"])


def play(scenario: dict, model: Cached | None) -> tuple[set[str], Counter]:
    """All that the memory holds in the end, and the counts of its probes and its cost."""
    now = start = datetime.fromisoformat(scenario["start"]).replace(hour=9, tzinfo=UTC)
    counts, asked = Counter(), set()
    with Memory(":memory:", clock=lambda: now, model=model) as memory:
        scope = memory.scope("scenario", owner=scenario["owner"])
        for sitting in scenario["sessions"]:
            now, session = start + timedelta(days=sitting["day"] - 1), scope.session()
            for said in (turn["user"] for turn in sitting["turns"] if "user" in turn):
                now += timedelta(minutes=1)
                session.add(said)
            dream = scope.dream(apply=True)
            asked |= {
                f"{p.kind}: {p.text}" for p in dream.proposals if p.kind in ("intent", "conflict")
            }
            counts.update(
                {
                    "turns": dream.turns,
                    "calls": dream.usage.calls,
                    "failed calls": len(dream.problems),
                    "dreams with a warning": bool(dream.warnings),
                    "tokens in": dream.usage.input_tokens,
                    "tokens out": dream.usage.output_tokens,
                }
            )
        for probe in (probe for probe in scenario["probes"] if probe["should"]):
            text = scope.context(probe["prompt"]).text
            counts["probes"] += 1
            counts["shown"] += all(holds(text, wanted) for wanted in probe["should"])
            counts["stale"] += any(holds(text, old) for old in probe["should_not"])
        return asked | held(scope), counts


def held(scope: Scope) -> set[str]:
    statements = {f"{each.category}: {each.text!r}" for each in scope.profile.list()}
    return statements | {f"fact: {fact}" for fact in scope.facts.get()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("paths", nargs="+", type=Path)
    parser.add_argument("--cache", type=Path, required=True, help="a folder for the answers")
    parser.add_argument("--sessions", type=int, help="play only the first few")
    arguments = parser.parse_args()
    model = Cached(arguments.model, arguments.cache)
    for path in arguments.paths:
        scenario = json.loads(path.read_text("utf-8"))
        scenario["sessions"] = scenario["sessions"][: arguments.sessions]
        (by_rule, before), (by_model, after) = play(scenario, None), play(scenario, model)
        print(path.name)
        for sign, lines in (("+", by_model - by_rule), ("-", by_rule - by_model)):
            for line in sorted(lines):
                print(f"  {sign} {line}")
        for name in after:
            print(f"  {name}: {before[name]:,} by the rules, {after[name]:,} with the model")


if __name__ == "__main__":
    main()
