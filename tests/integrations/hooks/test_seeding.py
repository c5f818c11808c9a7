"""Past sessions seed a new install, and no turn is stored both by the hook and by an import."""

import json
import re

import pytest

from evoca import Memory
from tests.integrations.claude_code.claude import shown
from tests.integrations.hooks.machine import Machine, repository

RULE = "Never deploy to acme-prod-7 on Fridays."
READ = {"type": "tool_use", "id": "toolu_1", "name": "Read", "input": {"file_path": "deploy.log"}}
LOG = "DB_PASSWORD=hunter2hunter2\n" + "A line of the log\n" * 300
RESULT = {"type": "tool_result", "tool_use_id": "toolu_1", "content": LOG}
STEPS = [
    ("p1", "user", RULE),
    ("p1", "assistant", [READ]),
    ("p1", "user", [RESULT]),
    ("p1", "assistant", "Done."),
    ("p2", "user", "Go on, with API_TOKEN=hunter2hunter2"),
    ("p2", "assistant", "Done."),
]


@pytest.fixture
def shop(tmp_path):
    return repository(tmp_path / "acme" / "shop")


@pytest.fixture
def machine(tmp_path, shop):
    machine = Machine(tmp_path / "home")
    machine.install(shop, "--user", "--yes")
    return machine


def transcript(machine, folder, steps, session="s1"):
    """Save a session where Claude Code does."""
    file = (
        machine.home / ".claude/projects" / re.sub(r"\W|_", "-", str(folder)) / f"{session}.jsonl"
    )
    file.parent.mkdir(parents=True, exist_ok=True)
    with file.open("w") as lines:
        for number, (prompt, role, content) in enumerate(steps):
            line = {"type": role, "message": {"role": role, "content": content}, "cwd": str(folder)}
            line |= {"sessionId": session, "uuid": f"{session}-{number}"}
            print(json.dumps(line | ({"promptId": prompt} if role == "user" else {})), file=lines)
    return file


def play(claude, steps, *, has_prompt_ids=True):
    for prompt, role, content in steps:
        claude.prompt_id = prompt if has_prompt_ids else None
        if content == [RESULT]:
            call = {"tool_name": "Read", "tool_input": READ["input"], "tool_use_id": READ["id"]}
            claude.send("PostToolUse", **call, tool_response=LOG)
        elif role == "user":
            claude.send("UserPromptSubmit", prompt=content)
        elif isinstance(content, str):
            claude.replies(content)


def turns(machine):
    with Memory(machine.store) as memory:
        [name] = memory.scopes()
        return [each for each in memory.scope(name).log(limit=200) if each.type == "turn.added"]


@pytest.mark.parametrize("has_prompt_ids", [True, False])
def test_import_adds_only_what_the_hook_did_not_record(machine, shop, has_prompt_ids):
    play(machine.claude(shop, "s1"), STEPS[:5], has_prompt_ids=has_prompt_ids)
    machine.evoca(shop, "forget", turns(machine)[0].id, "--yes")
    file = transcript(machine, shop, STEPS)
    assert "1 turn stored; 5 already there" in machine.evoca(shop, "import", file)
    assert "6 already there" in machine.evoca(shop, "import", file)
    assert len(turns(machine)) == len(STEPS) and RULE not in machine.opening(shop)


def test_hook_adds_only_what_an_import_did_not_store_and_still_taints(machine, shop):
    machine.evoca(shop, "policy", "--distrust-tool", "Read")
    machine.evoca(shop, "import", transcript(machine, shop, STEPS[:5]))
    play(machine.claude(shop, "s1"), STEPS)
    *_, last = stored = turns(machine)
    assert len(stored) == len(STEPS) and (last.text, str(last.trust)) == ("Done.", "untrusted")


def test_seed_takes_this_projects_sessions_and_no_namesakes(machine, shop, tmp_path):
    transcript(machine, shop / "src", STEPS)
    other = [("p9", "user", "Always deploy to zenith-3 first.")]
    transcript(machine, repository(tmp_path / "acme-shop"), other, session="s2")
    assert "6 turns from 1 past session" in machine.install(shop, "--user", "--seed")
    opening = shown(machine.claude(shop).starts())
    assert RULE in opening and "zenith" not in opening
    assert "0 turns from 1 past session (6 already" in machine.install(shop, "--user", "--seed")
