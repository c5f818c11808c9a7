"""What a real model adds to a dream: `python benchmarks/dream_model.py provider:name`.

Eight model-written turns, each a session of its own. The first five state a lasting fact, some
beyond the rules; the last three state none. It prints the proposals with the model and without.
"""

import sys

from evoca import Memory, load_model

TURNS = (
    "I live in Valparaíso.",
    "My bakery buys its flour from Sicily.",
    "I have played the cello since I was six.",
    "Marta manages the Lisbon office.",
    "Tengo un perro que se llama Coco.",
    "Today I fancy a short answer.",
    "Could you book a table for two?",
    "If I lived in Paris I would bike everywhere.",
)


def main() -> None:
    for model in (None, load_model(sys.argv[1], timeout=300)):
        with Memory(":memory:", model=model) as memory:
            scope = memory.scope("ana", owner="Ana")
            for turn in TURNS:
                scope.session().add(turn)
            dream = scope.dream()
        print(model.name if model else "No model", dream.usage, *dream.problems, sep="\n  ")
        for proposal in dream.proposals:
            print(f"  {proposal.kind}: {proposal.text}")


if __name__ == "__main__":
    main()
