"""A terminal assistant that remembers you, with any model that Pydantic AI knows.

pip install '.[llm]'                             # in the clone; and set the provider's key
python examples/assistant.py anthropic:claude-opus-5-6 --name Ana

Try "I moved to Lyon in May" and "when I mention Acme, remind me to send the invoice". Leave with
Ctrl-D, and start it again. `/context` shows what the model would be told, and `/review` what waits
for your approval.
"""

import argparse
from contextlib import suppress
from datetime import datetime

from pydantic_ai import Agent, AgentRunError

from evoca import Held, Memory, Scope, Session
from evoca.integrations.pydantic_ai import EvocaCapability

INSTRUCTIONS = """You are a brief personal assistant with a lasting memory. Use its tools to keep
the user's reminders and preferences. When an intent is due, act on it and then mark it done."""


def show(text: object) -> None:
    """Print text that a model wrote, less any control code that a terminal would obey."""
    print("".join(c for c in str(text) if c.isprintable() or c in "\n\t"))


def review(scope: Scope) -> None:
    for held in scope.review.pending():
        show(f"{held.source} wrote: {held.text}\n({held.reason})")
        decide = scope.review.approve if input("Keep it? [y/N] ") == "y" else scope.review.reject
        decide(held.id, by=scope.name)
    show("Nothing waits for review.")


async def ask(held: Held) -> str:
    show(f"After reading {', '.join(map(str, held.tainted_by))}, I once noted:\n{held.text}")
    answer = input("Type keep or drop, or press Enter for not now: ").strip().lower()
    return answer if answer in ("keep", "drop") else "later"


def converse(model: str, scope: Scope, chat: Session) -> None:
    memory = EvocaCapability(chat, on_held=ask)
    agent = Agent(model, instructions=INSTRUCTIONS, capabilities=[memory])

    @agent.instructions(name="time", on_change="append")  # rewriting it would defeat the cache
    def time() -> str:
        return f"It is {datetime.now().astimezone():%A %Y-%m-%d %H:%M %z}."

    recent = []
    while True:
        command, _, rest = (line := input("> ").strip()).partition(" ")
        if command == "/context":
            show(scope.context(rest or None).text or "Nothing yet.")
        elif command == "/review":
            review(scope)
        elif line:
            try:
                result = agent.run_sync(line, message_history=[m for each in recent for m in each])
            except AgentRunError as error:
                show(f"The model failed, but what you said is saved: {error}")
            else:
                recent.append(result.new_messages())
                if len(recent) == 10:  # seldom, for the cache; recall brings back what goes
                    del recent[:-3]
                show(result.output)


def main() -> None:
    parser = argparse.ArgumentParser(description="A terminal assistant that remembers you.")
    parser.add_argument("model", help="such as openai:gpt-6.1-sol or ollama:qwen3")
    parser.add_argument("--name", default="user")
    parser.add_argument("--db", default="assistant.db")
    arguments = parser.parse_args()

    with Memory(arguments.db) as memory:
        scope = memory.scope(arguments.name, owner=arguments.name)
        for intent in scope.intents.due():
            show(f"Due: {intent.then}")
        with scope.session() as chat, suppress(EOFError, KeyboardInterrupt):
            converse(arguments.model, scope, chat)
        for proposal in scope.dream(apply=True).proposals:
            show(f"Noted: {proposal.text} ({proposal.status})")


if __name__ == "__main__":
    main()
