"""The prompt over a 50-step reconciliation: `python -m benchmarks.long_task [PLOT.svg]`.

One agent keeps every message; the other sends Evoca's context and window. The steps are scripted
and their ledger pages generated. Tokens are Evoca's default estimate, on both sides.
"""

import json
import random
import sys
from dataclasses import dataclass

from evoca import Memory, Policy, estimate_tokens

STEPS = 50
DECISION = "We decided to match payments by invoice number, never by amount."
BUG = "Open bug: the bank export drops cents on refunds."
WINDOW_BUDGET, CONTEXT_BUDGET = 3000, 700


@dataclass
class Step:
    naive: int
    evoca: int
    remembers: bool


def ledger_page(chance: random.Random, step: int) -> str:
    vendors = ("Northwind", "Fernwood", "AquaPalto", "Lemongrass", "Harbour Freight")
    rows = [
        f"INV-{step:02}{row:02} {chance.choice(vendors)} {chance.uniform(20, 9000):.2f} EUR "
        f"2026-03-{chance.randint(1, 28):02} {chance.choice(['paid', 'open', 'refunded'])}"
        for row in range(52)
    ]
    return "\n".join(rows)


def size(messages: list[dict]) -> int:
    return sum(
        4 + estimate_tokens(f"{m['content'] or ''}{json.dumps(m.get('tool_calls', ''))}")
        for m in messages
    )


def reconcile(memory: Memory) -> list[Step]:
    """What each agent would send after each step."""
    chance, steps, history = random.Random(0), [], []
    memory.set_policy(Policy(trusted_tools=["read_ledger"]))
    session = memory.scope("books").session(budget=WINDOW_BUDGET)

    def say(**message: object) -> None:
        history.append(message)
        session.add_message(message)

    say(role="system", content="You reconcile accounts. Cite invoice numbers.")
    say(role="user", content="Reconcile the March ledger against the bank statement.")
    for step in range(1, STEPS + 1):
        thought = f"Page {step - 1} balances. I will read page {step} next."
        function = {"name": "read_ledger", "arguments": json.dumps({"page": step})}
        call = {"id": f"call_{step}", "type": "function", "function": function}
        say(
            role="assistant",
            content=thought if step > 1 else f"{DECISION} {BUG}",
            tool_calls=[call],
        )
        say(role="tool", tool_call_id=call["id"], content=ledger_page(chance, step))
        context = session.context(f"Reconcile page {step}", budget=CONTEXT_BUDGET)
        window = session.window()
        kept = DECISION in str(window) and BUG in str(window)
        steps.append(Step(size(history), context.tokens + size(window), kept))
    return steps


def plot(steps: list[Step], path: str) -> None:
    from matplotlib import pyplot

    pyplot.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "evoca"})
    figure, axes = pyplot.subplots(figsize=(7, 3), layout="constrained")
    for label, colour, sizes in (
        ("Every message", "#b4513c", [step.naive for step in steps]),
        ("Evoca", "#23708c", [step.evoca for step in steps]),
    ):
        axes.plot(range(1, STEPS + 1), sizes, color=colour, linewidth=2)
        axes.text(STEPS + 0.7, sizes[-1], f"{label}\n{sizes[-1]:,}", color=colour, va="center")
    axes.set(xlabel="Step", ylabel="Prompt tokens", xlim=(0, STEPS + 10), ylim=(-4000, 100_000))
    axes.set_xticks(range(0, STEPS + 1, 10))
    axes.yaxis.set_major_formatter("{x:,.0f}")
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, metadata={"Date": None} if path.endswith(".svg") else None)


def main() -> None:
    with Memory(":memory:") as memory:
        steps = reconcile(memory)
    print(f"Every message: {steps[-1].naive:,} tokens at step {STEPS}")
    print(f"Evoca: {steps[-1].evoca:,} at step {STEPS}, {max(s.evoca for s in steps):,} at most")
    print(f"The decision and the bug are in {sum(s.remembers for s in steps)} of {STEPS} windows")
    if len(sys.argv) > 1:
        plot(steps, sys.argv[1])


if __name__ == "__main__":
    main()
