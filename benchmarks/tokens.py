"""The default token estimate against real tokenizers: `python -m benchmarks.tokens`.

Needs the `bench` extra, and downloads the tokenizers. A ratio above 1 means that it errs high.

The prose is five short model-written texts in each language, which were also used to set the
estimate. That is set to cover tokenizers trained mostly on English, so a multilingual model gets
less Chinese than its budget allows.
"""

import argparse
import json
import textwrap
from pathlib import Path

from tokenizers import Tokenizer

from evoca import Memory, estimate_tokens

TOKENIZERS = (
    "openai-community/gpt2",
    "HuggingFaceTB/SmolLM2-135M-Instruct",
    "FacebookAI/xlm-roberta-base",
)
SAMPLES = Path(__file__).with_name("token_samples.json")


def samples() -> dict[str, list[str]]:
    """Short texts in three languages, code from the standard library, and Evoca's own output."""
    texts: dict[str, list[str]] = json.loads(SAMPLES.read_text(encoding="utf-8"))
    sources = [Path(module.__file__ or "").read_text("utf-8") for module in (argparse, textwrap)]
    texts["Python"] = [text[i : i + 2000] for text in sources for i in range(0, 18000, 2000)]
    rows = [{"id": 48213 + n * 977, "amount": n * 17.35, "status": "open"} for n in range(60)]
    texts["JSON"] = [json.dumps(rows), json.dumps(rows, indent=2)]
    with Memory(":memory:") as memory:
        scope = memory.scope("sample")
        for text in texts["English"]:
            scope.remember(text)
        texts["A context"] = [scope.context().text]
    return texts


def main() -> None:
    tokenizers = [Tokenizer.from_pretrained(name).compile() for name in TOKENIZERS]
    print("| Text |", " | ".join(name.partition("/")[2] for name in TOKENIZERS), "|")
    print("|---" * (len(TOKENIZERS) + 1) + "|")
    for label, texts in samples().items():
        cells = []
        for tokenizer in tokenizers:
            real = [len(tokenizer.encode(text, add_special_tokens=False).ids) for text in texts]
            ours = [estimate_tokens(text) for text in texts]
            lowest = min(a / b for a, b in zip(ours, real, strict=True))
            cells.append(f"{sum(ours) / sum(real):.2f} ({lowest:.2f})")
        print(f"| {label} |", " | ".join(cells), "|")
    print("\nEstimate / real count over all samples; in brackets, the lowest single sample.")


if __name__ == "__main__":
    main()
