"""Play a written scenario into a scope: a month with an assistant, or a coding agent's sessions.

A scenario is a JSON file of `sessions` and `probes`. An assistant's has an `owner`, a `start` and
sessions with a `day` and `turns`. A coding agent's sessions are lists of steps: a `user` or an
`assistant` turn, a `tool` with its `input` and `result`, or a call of a `memory_tool`.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path

from evoca import Memory, Policy, Scope, Session, Source

TRUSTED = ["Bash", "Read", "Edit", "Grep"]


@contextmanager
def played(path: Path, embedder=None, *, dream: bool = True) -> Iterator[tuple[Scope, list[dict]]]:
    """The scope on the day after the last session, and the scenario's probes."""
    scenario = json.loads(path.read_text("utf-8"))
    start = datetime.fromisoformat(scenario.get("start", "2026-03-01")).replace(hour=9, tzinfo=UTC)
    now = start
    with Memory(
        ":memory:", clock=lambda: now, embedder=embedder, policy=Policy(trusted_tools=TRUSTED)
    ) as memory:
        scope = memory.scope(path.stem, owner=scenario.get("owner"))
        for number, sitting in enumerate(scenario["sessions"], 1):
            is_chat = isinstance(sitting, dict)
            now = start + timedelta(days=(sitting["day"] if is_chat else number) - 1)
            with scope.session() as session:
                for place, step in enumerate(sitting["turns"] if is_chat else sitting):
                    now += timedelta(minutes=1)
                    _play(session, step, f"call_{number}_{place}")
            if dream:
                scope.dream(apply=True)
        now += timedelta(days=1)
        yield scope, scenario["probes"]


def _play(session: Session, step: dict, call_id: str) -> None:
    for role in ("user", "assistant"):
        if role in step:
            session.add(step[role], role=role)
    if name := step.get("tool") or step.get("memory_tool"):
        call = {"name": name, "arguments": json.dumps(step["input"])}
        calls = [{"id": call_id, "type": "function", "function": call}]
        session.add("", role="assistant", tool_calls=calls)
        result = step["result"] if "tool" in step else session.tools().call(name, step["input"])
        reads_github = step["input"].get("command", "").startswith("gh ")
        source = Source.tool("gh") if reads_github else None
        session.add(result, role="tool", tool_call_id=call_id, source=source)


def holds(text: str, phrase: str) -> bool:
    return phrase.casefold() in text.casefold()
