"""How dense and how quiet a context is: `python -m benchmarks.context FOLDER...`.

For each folder of labelled conversations, and a budget of 2,000 tokens: the evidence inside, the
share of real tokens that are not an item's own text, and what idle prompts bring back, before and
after a dream. Needs the `bench` extra, and downloads the tokenizers.
"""

import re
from collections import defaultdict
from statistics import mean

from tokenizers import Tokenizer

from benchmarks.labelled import conversations, open_memory, parse_arguments
from benchmarks.tokens import TOKENIZERS
from evoca import estimate_tokens

FRAME = re.compile(r"(?m)^(?:</?memory>|Recalled from memory.*|## [^(\n]*|\(\d+ more .*)")
"""The parts of a context that are neither an item's text nor its id, date or source."""

ACKNOWLEDGEMENTS = [
    "thanks, that works", "yes", "continue", "vale, gracias", "ok", "Great, thank you!",
    "go ahead", "Sounds good to me.", "no, that's all for now", "Perfect, that did the trick",
    "sí, sigue", "👍", "lgtm", "keep going", "Got it, makes sense", "yes please", "nope",
    "Awesome, much appreciated", "de acuerdo", "merci beaucoup",
]  # fmt: skip

UNRELATED = [
    "Write a bash script to rotate my logs",
    "Write a new haiku about early autumn rain",
    "What is the boiling point of ethanol?",
    "Explain how a jet engine works",
    "Translate 'good morning' into Finnish",
    "How do I descale a kettle?",
    "Who won the battle of Lepanto?",
    "What is the difference between a virus and a bacterium?",
    "Give me a limerick about a walrus",
    "Convert 70 Fahrenheit to Celsius",
    "Why does my bicycle chain keep slipping?",
    "How far away is the Andromeda galaxy?",
    "Can you help me pick a good drill for concrete walls?",
    "What are the rules of curling?",
    "¿Cuál es la capital de Mongolia?",
    "Summarise the plot of Moby Dick in two sentences",
    "I need to change a flat tyre, what do I do first?",
    "How do bees make honey?",
    "My dishwasher makes a grinding noise at the start of each cycle. It began last week, after a "
    "glass broke inside it. I cleaned the filter but nothing changed. What should I check next?",
    "What time zone is Reykjavik in?",
]


def main() -> None:
    arguments = parse_arguments(__doc__)
    tokenizers = {
        name.partition("/")[2]: Tokenizer.from_pretrained(name).compile() for name in TOKENIZERS
    }
    with open_memory(arguments) as memory:
        for folder in arguments.folders:
            scopes = list(conversations(memory, folder))
            report(folder.name, scopes, tokenizers)
            for scope, _ in scopes:
                scope.dream(apply=True)
            report(f"{folder.name}, after a dream", scopes, tokenizers)


def report(title: str, scopes: list, tokenizers: dict[str, Tokenizer]) -> None:
    evidence, contexts = [], defaultdict(list)
    for scope, questions in scopes:
        for question in questions:
            contexts["questions"].append(context := scope.context(question.text))
            evidence.append(question.share_in(item.metadata.get("id") for item in context.items))
        contexts["acknowledgements"] += map(scope.context, ACKNOWLEDGEMENTS)
        contexts["unrelated prompts"] += map(scope.context, UNRELATED)

    print(f"{title}: {100 * mean(evidence):.1f}% of the evidence is in the context")
    for label, built in contexts.items():
        episodes = mean(sum(item.kind == "episode" for item in each.items) for each in built)
        tokens = mean(estimate_tokens(each.recalled) for each in built)
        empty = mean(not each.recalled for each in built)
        print(
            f"  {label:<20}{episodes:5.1f} episodes{tokens:7.0f} recalled tokens{empty:6.0%} empty"
        )
    sample = [each for each in contexts["questions"][::5] if each.text]
    for name, tokenizer in tokenizers.items():
        whole = [real(tokenizer, each.text) for each in sample]
        own = sum(real(tokenizer, item.text) for each in sample for item in each.items)
        frame = sum(real(tokenizer, "\n".join(FRAME.findall(each.text))) for each in sample)
        lowest = min(each.tokens / n for each, n in zip(sample, whole, strict=True))
        print(
            f"  {name:<24}overhead {1 - own / sum(whole):.1%}, "
            f"or {1 - (own + frame) / sum(whole):.1%} less fences and titles, "
            f"estimate at least {lowest:.2f} of the real count"
        )


def real(tokenizer: Tokenizer, text: str) -> int:
    return len(tokenizer.encode(text, add_special_tokens=False).ids)


if __name__ == "__main__":
    main()
